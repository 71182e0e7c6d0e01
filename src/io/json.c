#include "io/json.h"

#include "base/json_escape.h"

void chl_output_json_string(chl_output *out, const char *text) {
  chl_output_char(out, '"');
  while (*text != '\0') {
    char escaped[CHL_JSON_ESCAPE_SIZE];
    chl_output_write(out, escaped, chl_json_escape(escaped, &text));
  }
  chl_output_char(out, '"');
}
