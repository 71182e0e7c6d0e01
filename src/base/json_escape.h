// Text inside a JSON string (RFC 8259).
#ifndef CHL_BASE_JSON_ESCAPE_H
#define CHL_BASE_JSON_ESCAPE_H

#include <stddef.h>

enum { CHL_JSON_ESCAPE_SIZE = sizeof "\\u0000" };

// Writes the first character of `*text`, which must not be empty, moves `*text` past it, and
// returns the length written. A byte that is not part of valid UTF-8 becomes \udc80 to \udcff, from
// which Python's os.fsencode recovers it (PEP 383).
size_t chl_json_escape(char out[CHL_JSON_ESCAPE_SIZE], const char **text);

#endif
