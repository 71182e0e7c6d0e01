#include "commands/egs/outline.h"

#include "io/json.h"

static void new_line(const cli_outline *outline) {
  if (chl_output_offset(outline->out) > 0) chl_output_char(outline->out, '\n');
  for (int i = outline->json ? 0 : 1; i < outline->depth; i++) chl_output_text(outline->out, "  ");
}

static void write_text(const cli_outline *outline, const char *text) {
  (outline->json ? chl_output_json_string : chl_output_text)(outline->out, text);
}

static void write_name(cli_outline *outline, const char *name) {
  if (outline->json && outline->has_items) chl_output_char(outline->out, ',');
  outline->has_items = true;
  new_line(outline);
  write_text(outline, name);
  chl_output_char(outline->out, ':');
}

void cli_outline_open(cli_outline *outline, const char *name) {
  if (name != NULL) write_name(outline, name);
  if (outline->json) chl_output_text(outline->out, name != NULL ? " {" : "{");
  outline->depth++;
  outline->has_items = false;
}

void cli_outline_close(cli_outline *outline) {
  outline->depth--;
  outline->has_items = true;
  if (outline->json) {
    new_line(outline);
    chl_output_char(outline->out, '}');
  }
  if (outline->depth == 0) chl_output_char(outline->out, '\n');
}

void cli_outline_item(cli_outline *outline, const char *name) {
  write_name(outline, name);
  chl_output_char(outline->out, ' ');
}

void cli_outline_int(cli_outline *outline, const char *name, int64_t value) {
  cli_outline_item(outline, name);
  chl_output_int(outline->out, value);
}

void cli_outline_text(cli_outline *outline, const char *name, const char *text) {
  cli_outline_item(outline, name);
  write_text(outline, text);
}
