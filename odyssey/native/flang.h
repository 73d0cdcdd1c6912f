/* The part of guard.c for flang's run-time library, as flang/Runtime/io-api.h and stop.h declare it.

   That library is static, so the linker's --wrap sends the calls of each NAME to __wrap_NAME here. */

#include <stdbool.h>

#define WRAP(type, name, ...) type __real_##name(__VA_ARGS__); type __wrap_##name(__VA_ARGS__)

WRAP(void, _FortranAStopStatement, int code) {
  if (code) FAIL("STOP %d", code);
  FAIL("STOP");
}
WRAP(void, _FortranAStopStatementText, const char *text, size_t n) { FAIL("STOP %.*s", (int)n, text); }
WRAP(void, _FortranAExit, int code) { FAIL("CALL EXIT(%d)", code); }
WRAP(void, _FortranAAbort, void) { FAIL("CALL ABORT"); }
WRAP(void, abort, void) { FAIL("Run-time error, which flang has described on standard error"); }
WRAP(void, _FortranAPauseStatement, void) { FAIL("PAUSE"); }
WRAP(void, _FortranAPauseStatementInt, int code) { FAIL("PAUSE %d", code); }
WRAP(void, _FortranAPauseStatementText, const char *text, size_t n) { FAIL("PAUSE %.*s", (int)n, text); }
static void swap_exits(void) {}

/* An I/O error ends the process unless the statement asks for its status, so we ask. */
typedef struct {
  void *cookie;
  const char *file;
  int line;
  bool has_status, has_err, has_end, has_eor; /* what the user's statement handles */
} Io;
static _Thread_local Io begun[DEEPEST];
static int32_t written[MOST_UNITS];
static int written_units;

void _FortranAioGetIoMsg(void *, char *, size_t);
void *_FortranAioBeginFlush(int, const char *, int);

static Io *watched(void *cookie) {
  return depth && begun[depth - 1].cookie == cookie ? &begun[depth - 1] : NULL;
}

WRAP(void, _FortranAioEnableHandlers, void *cookie, bool status, bool err, bool end, bool eor,
     bool message) {
  Io *io = watched(cookie);
  if (io) *io = (Io){cookie, io->file, io->line, status, err, end, eor};
  __real__FortranAioEnableHandlers(cookie, status, err, end, eor, message);
}

WRAP(int, _FortranAioEndIoStatement, void *cookie) {
  Io *io = watched(cookie);
  if (!io) return __real__FortranAioEndIoStatement(cookie);
  _FortranAioGetIoMsg(cookie, io_message, sizeof io_message);
  depth--;
  int status = __real__FortranAioEndIoStatement(cookie);
  bool has_label =
      status == END_OF_FILE ? io->has_end : status == END_OF_RECORD ? io->has_eor : io->has_err;
  if (status && !io->has_status && !has_label)
    fail_in_io(io->file, io->line, io_message, sizeof io_message);
  return status;
}

static void *lenient(void *cookie) {
  __real__FortranAioEnableHandlers(cookie, true, false, false, false, true);
  return cookie;
}

static void *watch(void *cookie, const char *file, int line) {
  if (depth == DEEPEST) return cookie;
  begun[depth++] = (Io){cookie, file, line};
  return lenient(cookie);
}

static void note(int32_t *list, int *count, int unit) {
  for (int k = 0; k < *count; k++)
    if (list[k] == unit) return;
  if (*count < MOST_UNITS) list[(*count)++] = unit;
}

#define BEGIN(name, noting) \
  WRAP(void *, name, int unit, const char *file, int line) { \
    noting; \
    return watch(__real_##name(unit, file, line), file, line); \
  }
#define BEGIN_FORMATTED(name, noting) \
  WRAP(void *, name, char *format, size_t n, void *array, int unit, const char *file, int line) { \
    noting; \
    return watch(__real_##name(format, n, array, unit, file, line), file, line); \
  }
#define WRITES note(written, &written_units, unit)

BEGIN(_FortranAioBeginBackspace, )
BEGIN(_FortranAioBeginClose, )
BEGIN(_FortranAioBeginEndfile, )
BEGIN(_FortranAioBeginRewind, )
BEGIN(_FortranAioBeginOpenUnit, note(opened, &units, unit))
BEGIN(_FortranAioBeginExternalListInput, )
BEGIN(_FortranAioBeginExternalListOutput, WRITES)
BEGIN(_FortranAioBeginUnformattedInput, )
BEGIN(_FortranAioBeginUnformattedOutput, WRITES)
BEGIN_FORMATTED(_FortranAioBeginExternalFormattedInput, )
BEGIN_FORMATTED(_FortranAioBeginExternalFormattedOutput, WRITES)

static void abandon(void) {
  while (depth > 0) __real__FortranAioEndIoStatement(begun[--depth].cookie);
  while (units > 0)
    __real__FortranAioEndIoStatement(lenient(__real__FortranAioBeginClose(opened[--units], "", 0)));
}

static void flush_output(void) {
  while (written_units > 0)
    __real__FortranAioEndIoStatement(lenient(_FortranAioBeginFlush(written[--written_units], "", 0)));
}
