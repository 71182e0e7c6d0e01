#include "io/text.h"

#include <stdio.h>

#include "base/macros.h"
#include "base/number.h"
#include "base/utf8.h"

chl_status chl_word_copy(chl_chars *out, chl_word word) {
  CHL_TRY(chl_vec_reserve(out, word.length + 1));
  memcpy(out->data, word.text, word.length);
  out->data[word.length] = '\0';
  out->size = word.length;
  return CHL_OK;
}

chl_status chl_expect_char(chl_input *in, char wanted) {
  if (chl_skip_space(in) != wanted) return chl_unexpected(in, (char[]){'"', wanted, '"', '\0'});
  in->next++;
  return CHL_OK;
}

chl_status chl_expect_file_end(chl_input *in, const char *wanted) {
  if (in->binary || !in->holds_one_object || chl_skip_space(in) == CHL_INPUT_EOF) return CHL_OK;
  return chl_unexpected(in, wanted);
}

chl_status chl_skip_byte_order_mark(chl_input *in) {
  const int first = chl_input_peek(in);
  if (first < 0xef || chl_input_fill(in, 3) < 3) return CHL_OK;
  if (memcmp(in->next, "\xff\xfe", 2) == 0 || memcmp(in->next, "\xfe\xff", 2) == 0) {
    return chl_fail(CHL_FORMAT, "the text is UTF-16; convert it to UTF-8");
  }
  if (memcmp(in->next, "\xef\xbb\xbf", 3) == 0) in->next += 3;
  return CHL_OK;
}

// Asks for only one byte more at a time, so as not to wait on a pipe for the next record.
static inline chl_word peek_while(chl_input *in, bool (*belongs)(int)) {
  size_t length = 0, buffered = (size_t)(in->end - in->next);
  do {
    const size_t limit = CHL_MIN(buffered, (size_t)CHL_MAX_WORD);
    while (length < limit && belongs(in->next[length])) length++;
  } while (length == buffered && (buffered = chl_input_fill(in, length + 1)) > length);
  return (chl_word){length > 0 ? (const char *)in->next : "", length};
}

static bool in_word(int c) { return !chl_is_space(c); }

// Letters count, so that "12abc" is refused whole and "inf" is taken.
static bool in_number(int c) {
  return chl_is_digit(c) || c == '.' || c == '-' || c == '+' ||
         ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

chl_word chl_peek_word(chl_input *in) { return peek_while(in, in_word); }

static chl_word peek_number(chl_input *in) {
  chl_skip_space(in);
  return peek_while(in, in_number);
}

chl_status chl_scan_int32(int32_t *out, chl_input *in) {
  const chl_word word = peek_number(in);
  if (!chl_parse_int32(out, word.text, word.length)) return chl_unexpected(in, "a 32-bit integer");
  in->next += word.length;
  return CHL_OK;
}

chl_status chl_scan_float(float *out, chl_input *in) {
  const chl_word word = peek_number(in);
  if (!chl_parse_float(out, word.text, word.length)) return chl_unexpected(in, "a number");
  in->next += word.length;
  return CHL_OK;
}

// The length of the printable UTF-8 character at `bytes`, or 0.
static size_t printable_length(const uint8_t *bytes, size_t size) {
  if (bytes[0] < 0x80) return bytes[0] >= ' ' && bytes[0] != 0x7f;
  char ended[5] = {0};  // The longest character, and a zero.
  const char *next = memcpy(ended, bytes, CHL_MIN(size, sizeof ended - 1));
  return chl_next_letter(&next) == CHL_NOT_UTF8 ? 0 : (size_t)(next - ended);
}

const char *chl_quote(char out[CHL_QUOTE_SIZE], chl_word word) {
  enum { SHOWN = 60 };
  const uint8_t *bytes = (const uint8_t *)word.text;
  size_t read = 0, written = 0;
  out[written++] = '"';
  while (read < word.length && written < SHOWN) {
    const size_t length = printable_length(bytes + read, word.length - read);
    if (length == 0) written += (size_t)snprintf(out + written, 5, "\\x%02x", bytes[read++]);
    for (size_t i = 0; i < length; i++) out[written++] = word.text[read++];
  }
  snprintf(out + written, 5, "%s\"", read < word.length ? "..." : "");
  return out;
}

chl_status chl_unexpected(chl_input *in, const char *wanted) {
  const int next = chl_input_peek(in);
  if (next == CHL_INPUT_EOF) return chl_context(chl_input_ended(in), "expected %s", wanted);
  if (!in->binary && (next == '\n' || next == '\r')) {
    in->next++;
    return chl_fail(CHL_FORMAT, "expected %s, found the end of the line", wanted);
  }
  chl_word word = chl_peek_word(in);
  if (word.length == 0) word = (chl_word){(const char *)in->next, 1};
  char quoted[CHL_QUOTE_SIZE];
  chl_quote(quoted, word);
  in->next++;  // Puts chl_input_line on the line of the fault.
  return chl_fail(CHL_FORMAT, "expected %s, found %s", wanted, quoted);
}
