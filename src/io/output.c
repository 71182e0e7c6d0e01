#include "io/output.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "base/number.h"
#include "io/child.h"
#include "io/file_guard.h"
#include "io/names.h"
#include "io/progress_hooks.h"

enum { FLUSH_SIZE = 1 << 17 };

struct chl_output_sink {
  char *name;
  chl_name_kind kind;
  int fd;
  bool is_regular, is_terminal;
  bool started;      // A file's old contents are gone, or a pipe has been widened.
  size_t committed;  // Bytes of the buffer.
  chl_child child;
  chl_file_guard guard;
  chl_failure failure;
};

typedef struct chl_output_sink sink;

static atomic_int num_standard_outputs;

static chl_status system_failure(void) { return chl_fail(CHL_IO, "%s", strerror(errno)); }

static chl_status open_file(sink *to) {
  to->fd = open(to->name, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
  struct stat file;
  if (to->fd < 0 || fstat(to->fd, &file) != 0) return system_failure();
  to->is_regular = S_ISREG(file.st_mode);
  const char *extension = strrchr(to->name, '.');
  if (extension != NULL && strcmp(extension, ".gz") == 0) {
    chl_warn("%s will not be gzipped; for that, write to \"| gzip -c >%s\"", to->name, to->name);
  }
  return chl_guard_output(&to->guard, &file);
}

static void open_standard(sink *to) {
  to->fd = STDOUT_FILENO;
  to->is_terminal = isatty(to->fd);
  num_standard_outputs++;
  if (chl_progress.standard_output_opened != NULL) chl_progress.standard_output_opened();
}

static chl_status open_sink(sink *to, const chl_name *name, const char *wxfilename) {
  const char *shown = name->kind == CHL_NAME_STANDARD ? "standard output" : wxfilename;
  to->kind = name->kind;
  to->fd = -1;
  if (name->kind == CHL_NAME_STANDARD) open_standard(to);
  to->name = chl_copy_text(shown, strlen(shown));
  if (to->name == NULL) return CHL_NOMEM;
  switch (name->kind) {
    case CHL_NAME_FILE: return chl_context(open_file(to), "cannot write %s", to->name);
    case CHL_NAME_COMMAND: return chl_child_start(&to->child, &to->fd, name->text, STDIN_FILENO);
    default: return CHL_OK;
  }
}

chl_status chl_output_open(chl_output *out, const char *wxfilename, uint32_t flags) {
  *out = (chl_output){0};
  chl_name name;
  CHL_TRY(chl_parse_wxfilename(&name, wxfilename, flags));
  out->sink = chl_alloc_zeroed(1, sizeof *out->sink);
  if (out->sink == NULL) return CHL_NOMEM;
  const chl_status status = open_sink(out->sink, &name, wxfilename);
  return status == CHL_OK ? CHL_OK : chl_output_close(out, status);
}

const char *chl_output_name(const chl_output *out) {
  return out->sink != NULL ? out->sink->name : "memory";
}

static chl_status write_all(int fd, const uint8_t *bytes, size_t size) {
  while (size > 0) {
    const ssize_t count = write(fd, bytes, size);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return system_failure();
    bytes += count;
    size -= (size_t)count;
  }
  return CHL_OK;
}

// SIGPIPE would end the process, so this thread blocks it, and discards one that the write raised.
static chl_status write_to_pipe(int fd, const uint8_t *bytes, size_t size) {
  sigset_t pipe_signal, before;
  sigemptyset(&pipe_signal);
  sigaddset(&pipe_signal, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
  const chl_status status = write_all(fd, bytes, size);
  if (status != CHL_OK) sigtimedwait(&pipe_signal, NULL, &(struct timespec){0});
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return status;
}

// A flush does not fit a pipe of the usual 64 KiB, so each would put the writer to sleep. Pipes
// count against their user's quota, so only a busy one is widened, and no more than needed.
static void widen_pipe(sink *to) {
  enum { PIPE_SIZE = 2 * FLUSH_SIZE };
  const int size = fcntl(to->fd, F_GETPIPE_SZ);
  if (size > 0 && size < PIPE_SIZE) fcntl(to->fd, F_SETPIPE_SZ, PIPE_SIZE);
  to->started = true;
}

static chl_status write_to_sink(sink *to, const uint8_t *bytes, size_t size) {
  if (!to->is_regular) {
    if (!to->started && size >= FLUSH_SIZE) widen_pipe(to);
    return write_to_pipe(to->fd, bytes, size);
  }
  if (!to->started) {
    CHL_TRY(chl_guard_overwrite(&to->guard));
    if (ftruncate(to->fd, 0) != 0) return system_failure();
    to->started = true;
  }
  return write_all(to->fd, bytes, size);
}

// Writes what was committed and drops the rest.
static void drain(chl_output *out) {
  sink *to = out->sink;
  if (to->failure.status == CHL_OK) {
    chl_failure_keep(&to->failure, write_to_sink(to, out->buffer.data, to->committed));
  }
  if (to->failure.status != CHL_OK) out->status = to->failure.status;
  out->flushed += to->committed;
  out->buffer.size = to->committed = 0;
}

static chl_status current_status(const chl_output *out) {
  if (out->status == CHL_OK) return CHL_OK;
  if (out->sink != NULL && out->sink->failure.status != CHL_OK) {
    return chl_context(chl_failure_raise(&out->sink->failure), "cannot write %s", out->sink->name);
  }
  if (out->status != CHL_NOMEM) return out->status;
  return chl_fail(CHL_NOMEM, "out of memory while writing %s", chl_output_name(out));
}

static chl_status commit(chl_output *out, size_t flush_size) {
  if (out->sink != NULL && out->status == CHL_OK) {
    out->sink->committed = out->buffer.size;
    if (out->buffer.size >= flush_size) drain(out);
  }
  return current_status(out);
}

// Someone is watching, or the records of several outputs must keep their order in one stream.
static bool is_urgent(const sink *to) {
  return to->is_terminal || (to->kind == CHL_NAME_STANDARD && num_standard_outputs > 1);
}

chl_status chl_output_commit(chl_output *out) {
  return commit(out, out->sink != NULL && is_urgent(out->sink) ? 0 : FLUSH_SIZE);
}

chl_status chl_output_flush(chl_output *out) { return commit(out, 0); }

void chl_output_retract(chl_output *out, uint64_t offset) {
  out->buffer.size = (size_t)(offset - out->flushed);
}

// A command's own failure explains a broken pipe, so it takes the place of that.
static void close_sink(chl_output *out) {
  sink *to = out->sink;
  if (to->fd >= 0 && to->kind != CHL_NAME_STANDARD && close(to->fd) != 0) {
    chl_failure_keep(&to->failure, system_failure());
  }
  if (to->kind == CHL_NAME_STANDARD) num_standard_outputs--;
  chl_failure ending = {0};
  chl_child_wait(&to->child, &ending);
  if (ending.status != CHL_OK) to->failure = ending;
  if (to->failure.status != CHL_OK) out->status = to->failure.status;
  chl_file_guard_clear(&to->guard);
}

chl_status chl_output_close(chl_output *out, chl_status status) {
  chl_failure first = {0};
  chl_failure_keep(&first, status);
  sink *to = out->sink;
  if (to != NULL) {
    const bool complete = !chl_failed(status) && out->status == CHL_OK;
    if (complete) to->committed = out->buffer.size;
    if (complete || to->committed > 0) drain(out);
    close_sink(out);
  }
  chl_failure_keep(&first, current_status(out));
  if (to != NULL) chl_free(to->name);
  chl_free(to);
  chl_vec_clear(&out->buffer);
  *out = (chl_output){0};
  return chl_failure_raise(&first);
}

void chl_output_int(chl_output *out, int64_t value) {
  char *room = (char *)chl_output_extend(out, CHL_NUMBER_SIZE);
  if (room != NULL) out->buffer.size -= CHL_NUMBER_SIZE - chl_format_int(room, value);
}

void chl_output_real(chl_output *out, double value, int digits) {
  char *room = (char *)chl_output_extend(out, CHL_NUMBER_SIZE);
  if (room != NULL) out->buffer.size -= CHL_NUMBER_SIZE - chl_format_real(room, value, digits);
}

void chl_output_printf(chl_output *out, const char *format, ...) {
  const locale_t before = chl_use_c_locale();
  va_list arguments;
  va_start(arguments, format);
  const int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  // chl_output_extend leaves room for the terminator.
  char *room = length > 0 ? (char *)chl_output_extend(out, (size_t)length) : NULL;
  va_start(arguments, format);
  if (room != NULL) vsnprintf(room, (size_t)length + 1, format, arguments);
  va_end(arguments);
  uselocale(before);
}
