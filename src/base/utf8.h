// The code points of UTF-8 text (RFC 3629).
#ifndef CHL_BASE_UTF8_H
#define CHL_BASE_UTF8_H

#include "base/vec.h"

enum { CHL_NOT_UTF8 = -1 };

// Returns the code of the character at `*text` and moves past it; or CHL_NOT_UTF8, and moves one
// byte. The text must end in a zero.
int32_t chl_next_letter(const char **text);
CHL_MUST_USE chl_status chl_append_letter(chl_chars *text, int32_t letter);

#endif
