/* The last resort of gfortran.h. libgfortran also ends the process from inside its own routines, as
   when MATMUL's shapes differ or a shared library reaches a STOP. So for the length of a call, its
   own links to exit and abort point here. */

#if defined __GLIBC__ && defined __LP64__
#include <execinfo.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static struct { const char *name; void **link, *other; } endings[] = {{"exit"}, {"abort"}};
static struct link_map *libgfortran;
static pthread_t caller;

static struct link_map *library_of(void *code, Dl_info *info) {
  struct link_map *map;
  return dladdr1(code, info, (void **)&map, RTLD_DL_LINKMAP) ? map : NULL;
}

/* Not from another library's I/O statement, which would leave its unit locked for ever. */
static int may_escape(void) {
  void *frames[32];
  Dl_info info;
  const char *entry = NULL;
  int count = backtrace(frames, 32), k = 0;
  struct link_map *ours = library_of(may_escape, &info);
  while (k < count && library_of(frames[k] - 1, &info) == ours) k++;
  while (k < count && library_of(frames[k] - 1, &info) == libgfortran) entry = info.dli_sname, k++;
  if (k == count || !pthread_equal(caller, pthread_self())) return 0;
  if (library_of(frames[k] - 1, &info) == ours) return 1;
  return entry && (strstr(entry, "stop") || strstr(entry, "exit") || strstr(entry, "_error"));
}

static void in_place_of_exit(int status) {
  if (may_escape()) FAIL("libgfortran ended the run with status %d; see standard error", status);
  exit(status);
}

/* libgfortran describes only a thread's first error. It takes a second for a recursion. */
static void in_place_of_abort(void) {
  if (may_escape()) FAIL("libgfortran ended the run on an error");
  abort();
}

static uintptr_t dynamic_entry(long tag) {
  ElfW(Dyn) *entry = libgfortran->l_ld;
  while (entry->d_tag != DT_NULL && entry->d_tag != tag) entry++;
  return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

static void *dynamic_table(long tag) {
  uintptr_t place = dynamic_entry(tag);
  return (void *)(place < libgfortran->l_addr ? place + libgfortran->l_addr : place);
}

static void find_links(long table, long size) {
  ElfW(Rela) *links = dynamic_table(table);
  ElfW(Sym) *symbols = dynamic_table(DT_SYMTAB);
  const char *names = dynamic_table(DT_STRTAB);
  for (size_t k = 0; k < dynamic_entry(size) / sizeof *links; k++)
    for (int n = 0; n < 2; n++) {
      if (strcmp(names + symbols[ELF64_R_SYM(links[k].r_info)].st_name, endings[n].name)) continue;
      uintptr_t link = libgfortran->l_addr + links[k].r_offset, page = getpagesize();
      if (!mprotect((void *)(link & -page), page, PROT_READ | PROT_WRITE))
        endings[n].link = (void **)link;
    }
}

/* Called before a call, and again after it. */
static void swap_exits(void) {
  Dl_info info;
  if (!libgfortran && (libgfortran = library_of(_gfortran_flush_i4, &info))) {
    find_links(DT_JMPREL, DT_PLTRELSZ);
    find_links(DT_RELA, DT_RELASZ);
    endings[0].other = in_place_of_exit, endings[1].other = in_place_of_abort;
  }
  caller = pthread_self();
  for (int n = 0; n < 2; n++) {
    if (!endings[n].link) continue;
    void *old = *endings[n].link;
    *endings[n].link = endings[n].other;
    endings[n].other = old;
  }
}
#else
static void swap_exits(void) {}
#endif
