/* The part of guard.c for libgfortran, whose definitions these stand in for. */

#include <dlfcn.h>
#include <stdarg.h>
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
enum { HAS_DEFINED_IO = 1 << 26 }; /* of a transfer, whose procedures may use its unit */

static _Thread_local int32_t io_status;
static _Thread_local struct { Io *io; void (*finish)(Io *); } transfers[DEEPEST];
static int has_transferred;

extern void _gfortran_flush_i4(int32_t *);

#include "library_exits.h"

#define GENUINE(name) \
  static void (*genuine)(Io *); \
  if (!genuine) genuine = (void (*)(Io *))dlsym(RTLD_NEXT, "_gfortran_st_" #name)

static void abandon(void) {
  GENUINE(close);
  while (depth > 0)
    if (--depth < DEEPEST) transfers[depth].finish(transfers[depth].io);
  while (units > 0) {
    Io close[4] = {{.flags = HAS_STATUS, .unit = opened[--units], .status = &io_status}};
    genuine(close);
  }
}

static void flush_output(void) {
  if (has_transferred) _gfortran_flush_i4(NULL);
  has_transferred = 0;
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
void _gfortran_pause_string(const char *text, size_t length) {
  FAIL("PAUSE%s%.*s", length ? " " : "", (int)length, text ? text : "");
}
void _gfortran_pause_numeric(int64_t code) { FAIL("PAUSE %d", (int)code); }
void _gfortran_os_error(const char *text) { FAIL("Run-time error: %s", text); }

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
  if (!(io->flags & handler)) fail_in_io(io->file, io->line, io->message, (int)io->message_length);
}

/* It would wait for ever for the unit's lock. An internal file has a negative unit. */
static void refuse_recursion(Io *io) {
  static const char message[] = "Recursive I/O on one unit";
  for (int k = 0; k < depth && k < DEEPEST; k++) {
    Io *outer = transfers[k].io;
    if (io->unit >= 0 && io->unit == outer->unit && !(outer->flags & HAS_DEFINED_IO))
      fail_in_io(io->file, io->line, message, sizeof message - 1);
  }
}

#define STATEMENT(name) \
  void _gfortran_st_##name(Io *io) { GENUINE(name); watch(io); genuine(io); judge(io); }

#define TRANSFER(name) \
  static void finish_##name(Io *io) { GENUINE(name##_done); genuine(io); } \
  void _gfortran_st_##name(Io *io) { \
    GENUINE(name); \
    refuse_recursion(io); \
    watch(io); \
    if (depth < DEEPEST) transfers[depth].io = io, transfers[depth].finish = finish_##name; \
    depth++; \
    has_transferred = 1; \
    genuine(io); \
  } \
  void _gfortran_st_##name##_done(Io *io) { depth--; finish_##name(io); judge(io); }

STATEMENT(backspace) STATEMENT(close) STATEMENT(endfile) STATEMENT(rewind)
STATEMENT(flush) STATEMENT(inquire) STATEMENT(wait_async)
TRANSFER(read) TRANSFER(write)

void _gfortran_st_open(Io *io) {
  GENUINE(open);
  watch(io);
  genuine(io);
  judge(io);
  if (units < MOST_UNITS) opened[units++] = io->unit;
}
