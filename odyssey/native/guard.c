/* Keeps Fortran from ending the process.

   Each loaded library has its own copy of this file. A STOP or a run-time error jumps back to
   odyssey_guard, which returns what happened. RUNTIME names the part for one compiler's run-time
   library. */

#define _GNU_SOURCE
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { END_OF_FILE = -1, END_OF_RECORD = -2 };
enum { DEEPEST = 16, MOST_UNITS = 256 };
static _Thread_local jmp_buf *escape;
static _Atomic int failures;
static char why[512];
static _Thread_local char io_message[256];
static _Thread_local int depth; /* of the I/O statements that have begun, and so hold locks */
static _Thread_local int units;
static _Thread_local int32_t opened[MOST_UNITS]; /* during this call */

static void abandon(void); /* leaves the run-time library with no unit locked, none half read */
static void flush_output(void); /* so that the caller sees what was written */
static void swap_exits(void); /* takes over a shared run-time library's exits, or gives them back */

/* A thread that a linked library started has nowhere to go. */
static void leave(void) {
  abandon();
  if (escape) longjmp(*escape, 1);
  fprintf(stderr, "%s\n", why);
  _Exit(1);
}

#define FAIL(...) (failures++ || snprintf(why, sizeof why, __VA_ARGS__), leave())

static void fail_in_io(const char *file, int line, const char *message, int length) {
  while (length > 0 && message[length - 1] == ' ') length--;
  FAIL("At line %d of file %s: %.*s", line, file, length, message);
}

#include RUNTIME

#ifdef WITH_LIBGOMP
#include "libgomp.h"
#else
#define release_locks(kept)
#endif

const char *odyssey_guard(void (*shim)(long long *, long long *), long long *action, long long *at) {
  jmp_buf here;
  escape = &here;
  depth = units = failures = why[0] = 0;
  swap_exits();
  if (!setjmp(here)) shim(action, at);
  else release_locks(0);
  swap_exits();
  flush_output();
  return why[0] ? why : NULL;
}

/* Stands for the routines that only code out of the head's reach calls. */
void odyssey_absent(void) { FAIL("a routine is called but not defined"); }

/* NumPy has no quadruple precision, so Python holds such a number as the sum of two doubles. */
#ifdef __SIZEOF_FLOAT128__
typedef __float128 Quadruple;
#else
typedef long double Quadruple;
#endif

void odyssey_widen(long long address, double *high, double *low, long long n) {
  for (long long i = 0; i < n; i++) ((Quadruple *)address)[i] = (Quadruple)high[i] + low[i];
}

void odyssey_narrow(long long address, double *high, double *low, long long n) {
  for (long long i = 0; i < n; i++) {
    high[i] = ((Quadruple *)address)[i];
    low[i] = ((Quadruple *)address)[i] - high[i];
  }
}
