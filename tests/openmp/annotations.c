/* Tells ThreadSanitizer of the order that libgomp gives, which it cannot see for itself.
   The linker's --wrap sends the calls of each NAME to __wrap_NAME. */

#include <sanitizer/tsan_interface.h>

#define WRAP(name, ...) void __real_##name(__VA_ARGS__); void __wrap_##name(__VA_ARGS__)

/* A thread may be at the next barrier before another has left this one, so two take turns. */
typedef struct { void (*work)(void *), *data; char end, barriers[2]; } Team;
static _Thread_local struct { Team *team; int barriers; } me;
static char pool; /* a thread is started before it can read where its team is */

static void member(void *given) {
  __tsan_acquire(&pool);
  __typeof__(me) before = me;
  me.team = given, me.barriers = 0;
  me.team->work(me.team->data);
  Team *team = me.team;
  me = before;
  __tsan_release(&team->end);
}

WRAP(GOMP_parallel, void (*work)(void *), void *data, unsigned threads, unsigned flags) {
  Team team = {work, data};
  if (!me.team) __tsan_release(&pool);
  __real_GOMP_parallel(member, &team, threads, flags);
  __tsan_acquire(&team.end);
}

WRAP(GOMP_barrier, void) {
  char *barrier = me.team ? &me.team->barriers[me.barriers++ % 2] : &pool;
  __tsan_release(barrier);
  __real_GOMP_barrier();
  __tsan_acquire(barrier);
}

static char unnamed, atomic;
#define LOCK(set, unset, lock) \
  WRAP(set, void *given) { __real_##set(given); __tsan_acquire(lock); } \
  WRAP(unset, void *given) { __tsan_release(lock); __real_##unset(given); }
LOCK(GOMP_critical_start, GOMP_critical_end, &unnamed)
LOCK(GOMP_critical_name_start, GOMP_critical_name_end, given)
LOCK(GOMP_atomic_start, GOMP_atomic_end, &atomic)
LOCK(omp_set_lock_, omp_unset_lock_, given)
