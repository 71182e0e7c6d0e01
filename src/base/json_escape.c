#include "base/json_escape.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/utf8.h"

size_t chl_json_escape(char out[CHL_JSON_ESCAPE_SIZE], const char **text) {
  const uint8_t *bytes = (const uint8_t *)*text;
  const char *end = *text;
  const size_t length = chl_next_letter(&end) == CHL_NOT_UTF8 ? 0 : (size_t)(end - *text);
  if (length > 0 && bytes[0] >= ' ' && bytes[0] != '"' && bytes[0] != '\\') {
    memcpy(out, bytes, length);
    *text += length;
    return length;
  }
  ++*text;
  return (size_t)snprintf(out, CHL_JSON_ESCAPE_SIZE, "\\u%s%02x", length > 0 ? "00" : "dc",
                          bytes[0]);
}
