// Prints nested, named values, as indented text or as one JSON object.
#ifndef CLI_OUTLINE_H
#define CLI_OUTLINE_H

#include "io/output.h"

// Set `out` and `json`; the rest starts as zero.
typedef struct {
  chl_output *out;
  bool json;
  int depth;
  bool has_items;  // In the innermost open group.
} cli_outline;

// The outermost group has the name NULL.
void cli_outline_open(cli_outline *outline, const char *name);
void cli_outline_close(cli_outline *outline);

// Begins an item, for the caller to write its value to `out`.
void cli_outline_item(cli_outline *outline, const char *name);
void cli_outline_int(cli_outline *outline, const char *name, int64_t value);
void cli_outline_text(cli_outline *outline, const char *name, const char *text);

#endif
