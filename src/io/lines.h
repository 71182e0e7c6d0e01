// Files that people type, a line at a time. Blank lines, byte-order marks, CRLF, tabs and outer
// spaces make no difference.
#ifndef CHL_IO_LINES_H
#define CHL_IO_LINES_H

#include "io/input.h"

typedef struct {
  chl_input in;
  uint64_t number;               // Of the current line, from 1.
  const char *text;              // The current line, trimmed; never empty.
  CHL_VEC(const char *) fields;  // The same, split at white space.
  chl_chars line, words;
} chl_lines;

// `flags` is 0 or CHL_ALLOW_COMMANDS.
CHL_MUST_USE chl_status chl_lines_open(chl_lines *lines, const char *rxfilename, uint32_t flags);
// Moves to the next line that is not blank, or returns CHL_END.
CHL_MUST_USE chl_status chl_lines_next(chl_lines *lines);
// Puts the file and the current line before the message of a failure.
CHL_MUST_USE chl_status chl_lines_locate(chl_status status, const chl_lines *lines);
// As chl_input_close.
CHL_MUST_USE chl_status chl_lines_close(chl_lines *lines, chl_status status);

// The current line from a field that exists to its end.
const char *chl_lines_rest(const chl_lines *lines, size_t field);
CHL_MUST_USE chl_status chl_lines_int32(int32_t *out, const chl_lines *lines, size_t field);

// Calls `visit` for each line that is not blank. Failures name the file and line.
typedef chl_status chl_line_visitor(void *context, const chl_lines *lines);
CHL_MUST_USE chl_status chl_read_lines(const char *rxfilename, uint32_t flags,
                                       chl_line_visitor *visit, void *context);

#endif
