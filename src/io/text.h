// Scanning text in an input, whatever the locale.
#ifndef CHL_IO_TEXT_H
#define CHL_IO_TEXT_H

#include "io/input.h"
#include "io/word.h"

enum { CHL_MAX_WORD = 16384, CHL_QUOTE_SIZE = 176 };

// Replaces `out` with the word and a zero that `out->size` does not count.
CHL_MUST_USE chl_status chl_word_copy(chl_chars *out, chl_word word);

// Skips white space and returns the next byte, unconsumed.
static inline int chl_skip_space(chl_input *in) {
  int c;
  while (chl_is_space(c = chl_input_peek(in))) in->next++;
  return c;
}

// The same, but stops at a newline. A carriage return with no newline after it is given as one.
static inline int chl_skip_blanks(chl_input *in) {
  int c;
  for (; chl_is_space(c = chl_input_peek(in)) && c != '\n'; in->next++) {
    if (c == '\r' && chl_input_fill(in, 2) >= 2 && in->next[1] != '\n') return '\n';
  }
  return c;
}

// Consumes blanks, and the newline if that is what follows. The end of the input counts as one.
static inline bool chl_accept_line_end(chl_input *in) {
  const int c = chl_skip_blanks(in);
  if (c == '\n') in->next++;
  return c == '\n' || c == CHL_INPUT_EOF;
}

// Consumes white space, then `wanted`.
CHL_MUST_USE chl_status chl_expect_char(chl_input *in, char wanted);

// For a text file that holds one object, which has been read: fails unless only white space is
// left.
CHL_MUST_USE chl_status chl_expect_file_end(chl_input *in, const char *wanted);

// Consumes a UTF-8 byte-order mark if one comes next, and refuses one of UTF-16.
CHL_MUST_USE chl_status chl_skip_byte_order_mark(chl_input *in);

// Lends the bytes before the next white space, unconsumed, until the input is next used. The word
// is cut at CHL_MAX_WORD bytes.
chl_word chl_peek_word(chl_input *in);

// Numbers as text, after any white space. What follows, such as "]" or ";", is left.
CHL_MUST_USE chl_status chl_scan_int32(int32_t *out, chl_input *in);
CHL_MUST_USE chl_status chl_scan_float(float *out, chl_input *in);

// The start of `word` in quotation marks, with unprintable bytes escaped. Returns `out`.
const char *chl_quote(char out[CHL_QUOTE_SIZE], chl_word word);

// Fails with "expected `wanted`, found ..." and whatever comes next.
CHL_MUST_USE chl_status chl_unexpected(chl_input *in, const char *wanted);

#endif
