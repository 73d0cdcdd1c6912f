/* The part of guard.c for gfortran's OpenMP library, whose definitions these stand in for.

   No thread can jump out of a parallel region. So each has an escape of its own within it, and one
   that stops goes to the next barrier in place of its work. There the others see that, and escape
   too. The thread that started the region then stops in its turn. */

#include <limits.h>
#include <stdbool.h>

enum { STOPPED = 1, RECALLED = 2, MOST_HELD = 16 };

typedef struct {
  void (*work)(void *), *data, *broadcast;
  _Atomic long stopped; /* after how many barriers */
} Team;
typedef struct {
  Team *team;
  long barriers;
  bool is_ordered; /* it is in a loop whose threads wait for one another */
} Member;
static _Thread_local Member member;
static _Thread_local struct { void (*release)(void *), *lock; } held[MOST_HELD];
static _Thread_local int holds;

bool GOMP_single_start(void), GOMP_loop_ordered_runtime_next(long *, long *);
void GOMP_sections_end_nowait(void);
__attribute__((weak)) void odyssey_leave_team(void) {} /* unless odyssey_threads.f90 is linked */

#define NEXT(name) \
  static __typeof__(name) *_Atomic next; \
  if (!next) next = dlsym(RTLD_NEXT, #name)

static void release_locks(int kept) {
  while (holds > kept)
    if (holds > MOST_HELD) holds--;
    else held[holds - 1].release(held[holds - 1].lock);
}

static void escape_if_stopped(void) {
  if (member.team && member.team->stopped != LONG_MAX) longjmp(*escape, STOPPED);
}

static void wait_for_all(void) {
  void GOMP_barrier(void);
  NEXT(GOMP_barrier);
  next();
}

void GOMP_barrier(void) {
  wait_for_all();
  if (member.team && member.team->stopped <= member.barriers++) longjmp(*escape, RECALLED);
}

static void run_member(void *team) {
  jmp_buf here, *outer = escape;
  Member before = member;
  int kept = holds;
  member = (Member){team};
  escape = &here;
  switch (setjmp(here)) {
  case 0:
    member.team->work(member.team->data);
    wait_for_all();
    break;
  case STOPPED:
    member.team->stopped = member.barriers;
    release_locks(kept);
    for (long first, last; member.is_ordered && GOMP_loop_ordered_runtime_next(&first, &last);) {}
    wait_for_all();
  }
  if (member.team->stopped != LONG_MAX && !before.team) odyssey_leave_team();
  member = before;
  escape = outer;
}

/* They all take the work, its data, and at most six integers. */
#define PARALLEL(name) \
  void name(void (*work)(void *), void *data, long a, long b, long c, long d, long e, long f) { \
    NEXT(name); \
    Team team = {work, data, NULL, LONG_MAX}; \
    next(run_member, &team, a, b, c, d, e, f); \
    if (team.stopped != LONG_MAX) longjmp(*escape, STOPPED); \
  }
PARALLEL(GOMP_parallel) PARALLEL(GOMP_parallel_sections) PARALLEL(GOMP_parallel_loop_static)
PARALLEL(GOMP_parallel_loop_dynamic) PARALLEL(GOMP_parallel_loop_nonmonotonic_dynamic)
PARALLEL(GOMP_parallel_loop_guided) PARALLEL(GOMP_parallel_loop_nonmonotonic_guided)
PARALLEL(GOMP_parallel_loop_runtime) PARALLEL(GOMP_parallel_loop_nonmonotonic_runtime)
PARALLEL(GOMP_parallel_loop_maybe_nonmonotonic_runtime)

/* These have a barrier inside. */
void GOMP_loop_end_nowait(void) { NEXT(GOMP_loop_end_nowait); member.is_ordered = false; next(); }
void GOMP_loop_end(void) { GOMP_loop_end_nowait(); GOMP_barrier(); }
void GOMP_sections_end(void) { GOMP_sections_end_nowait(); GOMP_barrier(); }

void *GOMP_single_copy_start(void) {
  if (GOMP_single_start()) return NULL;
  GOMP_barrier();
  return member.team->broadcast;
}

void GOMP_single_copy_end(void *data) {
  if (member.team) member.team->broadcast = data;
  GOMP_barrier();
}

#define ORDERED(name) \
  bool name(long a, long b, long c, long d, long e, long f) { \
    NEXT(name); \
    member.is_ordered = true; \
    return next(a, b, c, d, e, f); \
  }
ORDERED(GOMP_loop_ordered_static_start) ORDERED(GOMP_loop_ordered_dynamic_start)
ORDERED(GOMP_loop_ordered_guided_start) ORDERED(GOMP_loop_ordered_runtime_start)

/* odyssey_threads.f90 calls this while it waits for another thread. */
void GOMP_taskyield(void) { escape_if_stopped(); }

#define LOCK(set, unset) \
  void unset(void *lock) { \
    NEXT(unset); \
    int k = --holds; \
    while (k > 0 && (k >= MOST_HELD || held[k].lock != lock)) k--; \
    if (holds < MOST_HELD) held[k] = held[holds]; \
    next(lock); \
  } \
  void set(void *lock) { \
    NEXT(set); \
    escape_if_stopped(); \
    next(lock); \
    if (holds < MOST_HELD) held[holds].release = unset, held[holds].lock = lock; \
    holds++; \
  }
LOCK(GOMP_critical_name_start, GOMP_critical_name_end)
LOCK(omp_set_lock_, omp_unset_lock_)

static void *unnamed;
void GOMP_critical_start(void) { GOMP_critical_name_start(&unnamed); }
void GOMP_critical_end(void) { GOMP_critical_name_end(&unnamed); }
