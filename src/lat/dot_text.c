#include "lat/dot_text.h"

// Graphviz refuses a string with too long a line; a backslash and newline continue one.
enum { CHARACTERS_PER_LINE = 1000 };

// The bytes in the UTF-8 character at `text`, or 0 unless it is one that XML allows in a line.
static size_t printable_length(const uint8_t *text) {
  if (text[0] < 0x80) return text[0] >= 0x20 && text[0] != 0x7f;
  if (text[0] < 0xc0 || text[0] >= 0xf8) return 0;
  static const uint32_t lowest[] = {[2] = 0xa0, [3] = 0x800, [4] = 0x10000};
  const size_t length = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
  uint32_t code = text[0] & (0x7fU >> length);
  for (size_t i = 1; i < length; i++) {
    if ((text[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (text[i] & 0x3fU);
  }
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  const bool is_forbidden = is_surrogate || code == 0xfffe || code == 0xffff || code > 0x10ffff;
  return code < lowest[length] || is_forbidden ? 0 : length;
}

void chl_write_dot_text(chl_output *out, const char *text) {
  const uint8_t *next = (const uint8_t *)text;
  for (size_t count = 1; *next != 0; count++) {
    const size_t length = printable_length(next);
    if (length == 0) {
      chl_output_printf(out, "\\\\x%02x", *next);
    } else if (*next == '&') {  // Graphviz would expand an entity.
      chl_output_text(out, "&amp;");
    } else {
      if (*next == '"' || *next == '\\') chl_output_char(out, '\\');
      chl_output_write(out, next, length);
    }
    next += length == 0 ? 1 : length;
    if (count % CHARACTERS_PER_LINE == 0) chl_output_text(out, "\\\n");
  }
}
