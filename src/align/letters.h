// The characters of UTF-8 text: their case, and which are punctuation.
#ifndef CHL_ALIGN_LETTERS_H
#define CHL_ALIGN_LETTERS_H

#include <stdbool.h>

#include "base/vec.h"

enum { CHL_NOT_UTF8 = -1 };

// Returns the code of the character at `*text` and moves past it; or CHL_NOT_UTF8, and moves one
// byte. The text must end in a zero.
int32_t chl_next_letter(const char **text);
CHL_MUST_USE chl_status chl_append_letter(chl_chars *text, int32_t letter);

int32_t chl_capital_letter(int32_t letter);
int32_t chl_small_letter(int32_t letter);

// Marks that are not read aloud. Signs that are, such as "%" and "&", do not count.
bool chl_is_punctuation(int32_t letter);
bool chl_is_apostrophe(int32_t letter);

#endif
