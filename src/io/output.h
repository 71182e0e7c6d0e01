// Buffered writing to what Kaldi calls a wxfilename: a file, "-" or "| command"; or to memory.
// Bytes stay in memory until committed, so a record that fails half way is never written. An output
// remembers its first failure: write a whole record, then check once.
#ifndef CHL_IO_OUTPUT_H
#define CHL_IO_OUTPUT_H

#include <stdbool.h>

#include "base/vec.h"

// A zeroed output collects text in `buffer`.
typedef struct {
  chl_bytes buffer;
  uint64_t flushed;  // Bytes that went before `buffer`.
  bool binary;
  chl_status status;
  struct chl_output_sink *sink;
} chl_output;

// `flags` is 0 or CHL_ALLOW_COMMANDS. A file that is open as an input is refused. A file keeps its
// old contents until bytes are written out, or it is closed without a failure. From then until it
// is closed, a reader finds it unfinished: see io/unfinished.h.
CHL_MUST_USE chl_status chl_output_open(chl_output *out, const char *wxfilename, uint32_t flags);

// Never marks the file as unfinished, so that others can read it as it grows.
void chl_output_allow_following(chl_output *out);

// Ends a record, writing the buffer out if it has grown large. Returns the output's status.
CHL_MUST_USE chl_status chl_output_commit(chl_output *out);
CHL_MUST_USE chl_status chl_output_flush(chl_output *out);

// Takes back what was written since `offset`, none of which may have been committed.
void chl_output_retract(chl_output *out, uint64_t offset);

// For messages: the path, the command, "standard output" or "memory".
const char *chl_output_name(const chl_output *out);

// Makes the output end with the marker of an unfinished file once it is closed. Write nothing more.
void chl_output_abandon(chl_output *out);

// Closes the output and frees its buffer. If `status` is a failure, drops what was not committed
// and returns it, keeping its message; otherwise returns any failure of the output or its command.
CHL_MUST_USE chl_status chl_output_close(chl_output *out, chl_status status);

// Appends `size` bytes for the caller to fill. Returns NULL, and remembers, if memory ran out.
static inline uint8_t *chl_output_extend(chl_output *out, size_t size) {
  if (chl_vec_reserve(&out->buffer, out->buffer.size + size + 1) != CHL_OK) {
    out->status = CHL_NOMEM;
    return NULL;
  }
  out->buffer.size += size;
  return out->buffer.data + out->buffer.size - size;
}

static inline void chl_output_write(chl_output *out, const void *bytes, size_t size) {
  uint8_t *room = chl_output_extend(out, size);
  if (room != NULL && size > 0) memcpy(room, bytes, size);
}

static inline void chl_output_char(chl_output *out, char c) { chl_output_write(out, &c, 1); }

static inline void chl_output_text(chl_output *out, const char *text) {
  chl_output_write(out, text, strlen(text));
}

static inline uint64_t chl_output_offset(const chl_output *out) {
  return out->flushed + out->buffer.size;
}

// Numbers as bare text; reals as "%.*g".
void chl_output_int(chl_output *out, int64_t value);
void chl_output_real(chl_output *out, double value, int digits);
// As printf in the C locale.
void chl_output_printf(chl_output *out, const char *format, ...) CHL_PRINTF(2, 3);

#endif
