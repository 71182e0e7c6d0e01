// Buffered reading from what Kaldi calls an rxfilename: a file (gzipped or not), "file:offset",
// "-" or "command |"; or from memory.
#ifndef CHL_IO_INPUT_H
#define CHL_IO_INPUT_H

#include <stdbool.h>

#include "base/vec.h"

enum { CHL_INPUT_EOF = -1, CHL_INPUT_WINDOW = 1 << 16, CHL_MAX_LINE = 1 << 26 };

// A zeroed input is closed. A parser may consume [next, end) directly.
typedef struct {
  const uint8_t *next, *end;
  const uint8_t *begin;   // Of the buffer.
  uint64_t begin_offset;  // Where `begin` lies in the stream.
  bool binary;            // The mode of the object being read: see chl_read_header.
  bool holds_one_object;  // It is a whole file, not an archive or a place in one.
  chl_status status;      // The source's first failure. After one, the input looks ended.
  struct chl_input_source *source;
} chl_input;

// `flags` is 0 or CHL_ALLOW_COMMANDS.
CHL_MUST_USE chl_status chl_input_open(chl_input *in, const char *rxfilename, uint32_t flags);
// Borrows the bytes; needs no closing.
void chl_input_open_memory(chl_input *in, const void *bytes, size_t size);

// Closes the input and returns `status` if that is a failure, keeping its message; otherwise any
// failure of the source or its command.
CHL_MUST_USE chl_status chl_input_close(chl_input *in, chl_status status);
// Closes the input without asking whether its source failed. Leaves the error message alone.
void chl_input_abandon(chl_input *in);

// For messages: the path, the command, "standard input" or "memory".
const char *chl_input_name(const chl_input *in);

// The line, from 1, of the last byte consumed; 0 if that is unknown, as after binary data or a
// seek.
uint64_t chl_input_line(const chl_input *in);

// How much of a regular file has been read, from 0 to 1; negative for any other input.
double chl_input_fraction(const chl_input *in);

// Whether seeking is possible and cheap: memory, or a regular file that is not gzipped.
bool chl_input_is_seekable(chl_input *in);
// Moves to an offset in the stream. A gzipped file is read up to there; a pipe cannot go back.
CHL_MUST_USE chl_status chl_input_seek(chl_input *in, uint64_t offset);

// Tries to buffer `size` bytes, at most CHL_INPUT_WINDOW, and returns how many are buffered: fewer
// only at the end of the stream.
size_t chl_input_fill(chl_input *in, size_t size);

// The failure to return when bytes that must be there are not: the source's, or "ends early".
CHL_MUST_USE chl_status chl_input_ended(const chl_input *in);

static inline int chl_input_peek(chl_input *in) {
  return in->next != in->end || chl_input_fill(in, 1) > 0 ? *in->next : CHL_INPUT_EOF;
}

static inline int chl_input_get(chl_input *in) {
  return in->next != in->end || chl_input_fill(in, 1) > 0 ? *in->next++ : CHL_INPUT_EOF;
}

// Makes `size` bytes, at most CHL_INPUT_WINDOW, available at `next`.
CHL_MUST_USE static inline chl_status chl_input_require(chl_input *in, size_t size) {
  if ((size_t)(in->end - in->next) >= size || chl_input_fill(in, size) >= size) return CHL_OK;
  return chl_input_ended(in);
}

static inline uint64_t chl_input_offset(const chl_input *in) {
  return in->begin_offset + (uint64_t)(in->next - in->begin);
}

CHL_MUST_USE chl_status chl_input_read(chl_input *in, void *bytes, size_t size);
CHL_MUST_USE chl_status chl_input_skip(chl_input *in, uint64_t size);

// Replaces the contents of a CHL_VEC with `count` raw items. It grows only as bytes arrive, so a
// damaged count cannot cause a large allocation.
#define chl_input_read_vec(vec, in, count) chl_input_read_items(vec, in, count, sizeof *(vec)->data)
CHL_MUST_USE chl_status chl_input_read_items(void *vec, chl_input *in, uint64_t count,
                                             size_t item_size);

// Reads a line without its "\n" or "\r\n", followed by a zero that `line->size` does not count.
// Returns CHL_END if no byte is left, and CHL_FORMAT for one of over CHL_MAX_LINE bytes.
CHL_MUST_USE chl_status chl_input_read_line(chl_chars *line, chl_input *in);

#endif
