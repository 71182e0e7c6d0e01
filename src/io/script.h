// An scp list has a key and a location on each line.
#ifndef CHL_IO_SCRIPT_H
#define CHL_IO_SCRIPT_H

#include "base/intern.h"
#include "io/codec.h"
#include "io/file_guard.h"
#include "io/lines.h"

// Moves to the next line, or returns CHL_END. The key is then field 0.
CHL_MUST_USE chl_status chl_script_next(const char **location, chl_lines *lines);

// Fetches an entry's object. If `permissive`, damage is a warning and gives CHL_END.
CHL_MUST_USE chl_status chl_script_fetch(void *object, chl_fetcher *fetcher, const char *key,
                                         const char *location, bool permissive);

// Guards as inputs the files that a list refers to, and goes back to its start. Does nothing for a
// list that can be read only once.
CHL_MUST_USE chl_status chl_script_guard_files(chl_file_guard *guard, chl_lines *lines);

// A whole list, to look keys up in. A zeroed one is empty.
typedef struct {
  chl_intern keys;
  chl_sizes starts;  // Of each key's location.
  chl_chars locations;
  chl_file_guard guard;
} chl_script;

// Refuses a repeated key.
CHL_MUST_USE chl_status chl_script_load(chl_script *script, const char *rxfilename, uint32_t flags);
// Guards as inputs the list and the files that it refers to, until the script is cleared.
CHL_MUST_USE chl_status chl_script_guard(chl_script *script, const char *rxfilename);
// Returns NULL if the key is absent.
const char *chl_script_find(const chl_script *script, const char *key);
void chl_script_clear(chl_script *script);

#endif
