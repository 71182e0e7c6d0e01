#include "lat/dot_text.h"

#include "base/utf8.h"

// Graphviz refuses a string with too long a line; a backslash and newline continue one.
enum { CHARACTERS_PER_LINE = 1000 };

// The bytes in the UTF-8 character at `text`, or 0 unless it is one that XML allows in a line.
static size_t printable_length(const uint8_t *text) {
  const char *end = (const char *)text;
  const int32_t code = chl_next_letter(&end);
  const bool is_control = code < 0x20 || (code >= 0x7f && code < 0xa0);  // Or not UTF-8.
  return is_control || code == 0xfffe || code == 0xffff ? 0 : (size_t)(end - (const char *)text);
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
