#include <stdlib.h>

#include "base/utf8.h"
#include "io/text.h"
#include "lang/token_list.h"

static chl_status read_hex(uint32_t *out, chl_input *in) {
  char digits[5] = {0};
  CHL_TRY(chl_input_read(in, digits, 4));
  if (strspn(digits, "0123456789abcdefABCDEF") != 4) {
    return chl_fail(CHL_FORMAT, "expected four hexadecimal digits after \\u");
  }
  *out = (uint32_t)strtoul(digits, NULL, 16);
  return CHL_OK;
}

// What follows "\u", with the second half of a surrogate pair.
static chl_status read_code_point(chl_chars *text, chl_input *in) {
  uint32_t code, low = 0;
  CHL_TRY(read_hex(&code, in));
  if (code >> 10 == 0xD800 >> 10 && chl_input_get(in) == '\\' && chl_input_get(in) == 'u') {
    CHL_TRY(read_hex(&low, in));
  }
  if (low >> 10 == 0xDC00 >> 10) code = 0x10000 + ((code & 0x3FF) << 10) + (low & 0x3FF);
  if (code == 0 || code >> 11 == 0xD800 >> 11) {
    return chl_fail(CHL_FORMAT, "\\u%04x is not a character that a token can have", code);
  }
  return chl_append_letter(text, (int32_t)code);
}

static chl_status read_string(chl_chars *text, chl_input *in) {
  static const char escapes[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
  CHL_TRY(chl_expect_char(in, '"'));
  text->size = 0;
  for (int c; (c = chl_input_get(in)) != '"';) {
    if (c == CHL_INPUT_EOF) return chl_input_ended(in);
    if (c < ' ') return chl_fail(CHL_FORMAT, "a token lacks its closing quotation mark");
    if (c == '\\') {
      c = chl_input_get(in);
      if (c == 'u') {
        CHL_TRY(read_code_point(text, in));
        continue;
      }
      const char *escape = c > 0 ? strchr(escapes, c) : NULL;
      if (escape == NULL) return chl_fail(CHL_FORMAT, "a backslash begins no escape of JSON's");
      c = (unsigned char)meanings[escape - escapes];
    }
    CHL_TRY(chl_vec_push(text, (char)c));
  }
  return CHL_OK;
}

static chl_status read_members(chl_token_list *out, chl_input *in, chl_chars *name) {
  CHL_TRY(chl_vec_reserve(name, 1));
  CHL_TRY(chl_expect_char(in, '{'));
  for (bool more = chl_skip_space(in) != '}'; more;) {
    CHL_TRY(read_string(name, in));
    CHL_TRY(chl_expect_char(in, ':'));
    if (chl_skip_space(in) == '{') {
      return chl_fail(CHL_FORMAT, "\"%.*s\" holds an object; give a file with one vocabulary alone",
                      (int)name->size, name->data);
    }
    int32_t column;
    CHL_TRY(chl_scan_int32(&column, in));
    CHL_TRY(chl_token_list_add(out, name->data, name->size, column));
    more = chl_skip_space(in) == ',';
    in->next += more;
  }
  CHL_TRY(chl_expect_char(in, '}'));
  return chl_expect_file_end(in, "the end of the file");
}

chl_status chl_read_vocab_json(chl_token_list *out, chl_input *in) {
  chl_chars name = {0};
  const chl_status status = read_members(out, in, &name);
  chl_vec_clear(&name);
  return status;
}
