#include "base/json_escape.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

// The length of the UTF-8 sequence at `bytes`, or 0 if it is not valid (RFC 3629).
static size_t sequence_length(const uint8_t *bytes) {
  static const uint32_t least_code[] = {0, 0, 0x80, 0x800, 0x10000};
  if (bytes[0] < 0x80) return 1;
  if (bytes[0] < 0xc0 || bytes[0] >= 0xf8) return 0;
  const size_t length = bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
  uint32_t code = bytes[0] & (0x7fU >> length);
  for (size_t i = 1; i < length; i++) {
    if ((bytes[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (bytes[i] & 0x3fU);
  }
  if (code >= 0xd800 && code <= 0xdfff) return 0;
  return code >= least_code[length] && code <= 0x10ffff ? length : 0;
}

size_t chl_json_escape(char out[CHL_JSON_ESCAPE_SIZE], const char **text) {
  const uint8_t *bytes = (const uint8_t *)*text;
  const size_t length = sequence_length(bytes);
  if (length > 0 && bytes[0] >= ' ' && bytes[0] != '"' && bytes[0] != '\\') {
    memcpy(out, bytes, length);
    *text += length;
    return length;
  }
  ++*text;
  return (size_t)snprintf(out, CHL_JSON_ESCAPE_SIZE, "\\u%s%02x", length > 0 ? "00" : "dc",
                          bytes[0]);
}
