/* Keeps Fortran from ending the process.

   Each loaded library has its own copy of this file. A STOP or a run-time error jumps back to
   odyssey_guard, which returns what happened. RUNTIME names the part for one compiler's run-time
   library. */

#define _GNU_SOURCE
#include <setjmp.h>
#include <stdint.h>
#include <stdio.h>

enum { END_OF_FILE = -1, END_OF_RECORD = -2 };
enum { DEEPEST = 16, MOST_UNITS = 256 };
static jmp_buf escape;
static char why[512], io_message[256];
static int depth; /* of the I/O statements that have begun, and so hold locks */
static int units;
static int32_t opened[MOST_UNITS]; /* during this call */

static void abandon(void); /* leaves the run-time library with no unit locked, none half read */
static void flush_output(void); /* so that the caller sees what was written */
static void swap_exits(void); /* takes over a shared run-time library's exits, or gives them back */

#define FAIL(...) (snprintf(why, sizeof why, __VA_ARGS__), abandon(), longjmp(escape, 1))

static void fail_in_io(const char *file, int line, const char *message, int length) {
  while (length > 0 && message[length - 1] == ' ') length--;
  FAIL("At line %d of file %s: %.*s", line, file, length, message);
}

#include RUNTIME

const char *odyssey_guard(void (*shim)(long long *, long long *), long long *action, long long *at) {
  depth = units = why[0] = 0;
  swap_exits();
  if (!setjmp(escape)) shim(action, at);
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
