// Writing JSON.
#ifndef CHL_IO_JSON_H
#define CHL_IO_JSON_H

#include "io/output.h"

// Writes `text` in quotation marks. It is valid JSON for any bytes: see base/json_escape.h.
void chl_output_json_string(chl_output *out, const char *text);

#endif
