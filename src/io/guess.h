// Telling Kaldi's kinds of file apart by their first bytes, to explain a failure to read one.
#ifndef CHL_IO_GUESS_H
#define CHL_IO_GUESS_H

#include "io/input.h"

// The first byte of a binary OpenFst file.
enum { CHL_FST_FIRST_BYTE = 0xd6 };

// The first bytes of an object or file.
typedef struct {
  uint8_t bytes[256];
  size_t size;
  uint64_t offset;
} chl_head;

// Copies what comes next, without waiting for more than one byte.
void chl_head_take(chl_head *head, chl_input *in);

// If `status` is CHL_FORMAT, and reading failed near the head and not for want of bytes, adds to
// the message what the head looks like. Returns `status`.
CHL_MUST_USE chl_status chl_head_explain(chl_status status, const chl_head *head,
                                         const chl_input *in);

// What the head looks like, such as "a tree", or NULL.
const char *chl_head_guess(const chl_head *head);

#endif
