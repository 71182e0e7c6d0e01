// The grammar of Kaldi's file names ("-", "file:offset", "command |") and table specifiers.
#ifndef CHL_IO_NAMES_H
#define CHL_IO_NAMES_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

typedef enum { CHL_NAME_FILE, CHL_NAME_STANDARD, CHL_NAME_COMMAND } chl_name_kind;

typedef struct {
  chl_name_kind kind;
  const char *text;  // The path or command: `length` bytes of the name that was parsed.
  size_t length;
  bool has_offset;
  uint64_t offset;
} chl_name;

// These refuse a command unless `flags` has CHL_ALLOW_COMMANDS.
CHL_MUST_USE chl_status chl_parse_rxfilename(chl_name *out, const char *text, uint32_t flags);
CHL_MUST_USE chl_status chl_parse_wxfilename(chl_name *out, const char *text, uint32_t flags);

// The length of a location, such as "a.ark:17[0:9]", without its range.
size_t chl_location_length(const char *location);

typedef struct {
  bool archive, script;
  bool text, flush, permissive, once, sorted, called_sorted, background;
  const char *files;  // What follows the colon.
} chl_specifier;

CHL_MUST_USE chl_status chl_parse_rspecifier(chl_specifier *out, const char *text);
CHL_MUST_USE chl_status chl_parse_wspecifier(chl_specifier *out, const char *text);

// Whether `text` is a specifier, for arguments that may also be plain file names.
bool chl_is_specifier(const char *text);

#endif
