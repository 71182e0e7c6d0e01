#include "base/utf8.h"

// The least code that takes 1, 2, 3 and 4 bytes.
static const int32_t LEAST_CODE[] = {0, 0x80, 0x800, 0x10000};

int32_t chl_next_letter(const char **text) {
  const uint8_t *bytes = (const uint8_t *)(*text)++;
  if (bytes[0] < 0x80) return bytes[0];
  const int extra = (bytes[0] >= 0xc0) + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
  int32_t code = bytes[0] & (0x7f >> extra), taken = 0;
  while (taken < extra && bytes[taken + 1] >> 6 == 2) code = code << 6 | (bytes[++taken] & 0x3f);
  const bool is_whole = extra > 0 && bytes[0] < 0xf8 && taken == extra && code >= LEAST_CODE[extra];
  if (!is_whole || code > 0x10ffff || code >> 11 == 0xd800 >> 11) return CHL_NOT_UTF8;
  *text += extra;
  return code;
}

chl_status chl_append_letter(chl_chars *text, int32_t letter) {
  static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
  int extra = (letter >= LEAST_CODE[1]) + (letter >= LEAST_CODE[2]) + (letter >= LEAST_CODE[3]);
  CHL_TRY(chl_vec_push(text, (char)(leads[extra] | letter >> 6 * extra)));
  while (extra-- > 0) CHL_TRY(chl_vec_push(text, (char)(0x80 | (letter >> 6 * extra & 0x3f))));
  return CHL_OK;
}
