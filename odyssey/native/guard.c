/* Keeps Fortran from ending the process.

   Each loaded library has its own copy of this file, whose definitions stand in for libgfortran's.
   A STOP or a run-time error jumps back to odyssey_guard, which returns what happened. */

#define _GNU_SOURCE
#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* How every I/O statement's parameters start (st_parameter_common in libgfortran.h). */
typedef struct {
  int32_t flags, unit;
  const char *file;
  int32_t line;
  size_t message_length;
  char *message;
  int32_t *status;
} Io;
enum { HAS_ERR = 4, HAS_END = 8, HAS_EOR = 16, HAS_STATUS = 32, HAS_MESSAGE = 64 };
enum { END_OF_FILE = -1, END_OF_RECORD = -2 };

enum { DEEPEST = 16, MOST_UNITS = 256 };
static jmp_buf escape;
static char why[512], io_message[256];
static int32_t io_status;
static struct { Io *io; void (*finish)(Io *); } transfers[DEEPEST]; /* begun, so holding locks */
static int depth, units, has_transferred;
static int32_t opened[MOST_UNITS]; /* during this call */

extern void _gfortran_flush_i4(int32_t *);

#define GENUINE(name) \
  static void (*genuine)(Io *); \
  if (!genuine) genuine = (void (*)(Io *))dlsym(RTLD_NEXT, "_gfortran_st_" #name)

/* Leave libgfortran as the next call expects it: no unit locked, none half read. */
static void abandon(void) {
  GENUINE(close);
  while (depth > 0)
    if (--depth < DEEPEST) transfers[depth].finish(transfers[depth].io);
  while (units > 0) {
    Io close[4] = {{.flags = HAS_STATUS, .unit = opened[--units], .status = &io_status}};
    genuine(close);
  }
  longjmp(escape, 1);
}

#define FAIL(...) (snprintf(why, sizeof why, __VA_ARGS__), abandon())

const char *odyssey_guard(void (*shim)(long long *, long long *), long long *action, long long *at) {
  depth = units = has_transferred = why[0] = 0;
  if (!setjmp(escape)) shim(action, at);
  if (has_transferred) _gfortran_flush_i4(NULL); /* so that the caller sees what was written */
  return why[0] ? why : NULL;
}

void _gfortran_stop_string(const char *text, size_t length) {
  FAIL("STOP%s%.*s", length ? " " : "", (int)length, text ? text : "");
}
void _gfortran_stop_numeric(int code) { FAIL("STOP %d", code); }
void _gfortran_error_stop_string(const char *text, size_t n) { _gfortran_stop_string(text, n); }
void _gfortran_error_stop_numeric(int code) { _gfortran_stop_numeric(code); }
void _gfortran_exit_i4(int32_t *code) { FAIL("CALL EXIT(%d)", code ? *code : 0); }
void _gfortran_exit_i8(int64_t *code) { FAIL("CALL EXIT(%d)", code ? (int)*code : 0); }
void _gfortran_abort(void) { FAIL("CALL ABORT"); }

#define FAIL_FORMATTED(where) \
  char text[256]; \
  va_list values; \
  va_start(values, format); \
  vsnprintf(text, sizeof text, format, values); \
  va_end(values); \
  FAIL("%s: %s", where, text)

void _gfortran_runtime_error(const char *format, ...) { FAIL_FORMATTED("Run-time error"); }
void _gfortran_runtime_error_at(const char *at, const char *format, ...) { FAIL_FORMATTED(at); }
void _gfortran_os_error_at(const char *at, const char *format, ...) { FAIL_FORMATTED(at); }

/* An I/O error ends the process unless the statement asks for its status, so we ask. */
static void watch(Io *io) {
  if (io->flags & HAS_STATUS) return;
  io->flags |= HAS_STATUS;
  io->status = &io_status;
  if (io->flags & HAS_MESSAGE) return;
  io->flags |= HAS_MESSAGE;
  io->message = io_message;
  io->message_length = sizeof io_message;
}

static void judge(Io *io) {
  if (io->status != &io_status || !io_status) return;
  int handler = io_status == END_OF_FILE ? HAS_END : io_status == END_OF_RECORD ? HAS_EOR : HAS_ERR;
  io_status = 0;
  if (io->flags & handler) return;
  int length = (int)io->message_length;
  while (length > 0 && io->message[length - 1] == ' ') length--;
  FAIL("At line %d of file %s: %.*s", io->line, io->file, length, io->message);
}

#define STATEMENT(name) \
  void _gfortran_st_##name(Io *io) { GENUINE(name); watch(io); genuine(io); judge(io); }

#define TRANSFER(name) \
  static void finish_##name(Io *io) { GENUINE(name##_done); genuine(io); } \
  void _gfortran_st_##name(Io *io) { \
    GENUINE(name); \
    watch(io); \
    if (depth < DEEPEST) transfers[depth].io = io, transfers[depth].finish = finish_##name; \
    depth++; \
    has_transferred = 1; \
    genuine(io); \
  } \
  void _gfortran_st_##name##_done(Io *io) { depth--; finish_##name(io); judge(io); }

STATEMENT(backspace) STATEMENT(close) STATEMENT(endfile) STATEMENT(rewind)
TRANSFER(read) TRANSFER(write)

void _gfortran_st_open(Io *io) {
  GENUINE(open);
  watch(io);
  genuine(io);
  judge(io);
  if (units < MOST_UNITS) opened[units++] = io->unit;
}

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
