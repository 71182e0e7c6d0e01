// Characters: their case, and which are punctuation.
#ifndef CHL_ALIGN_LETTERS_H
#define CHL_ALIGN_LETTERS_H

#include <stdbool.h>

#include "base/utf8.h"

int32_t chl_capital_letter(int32_t letter);
int32_t chl_small_letter(int32_t letter);

// Marks that are not read aloud. Signs that are, such as "%" and "&", do not count.
bool chl_is_punctuation(int32_t letter);
bool chl_is_apostrophe(int32_t letter);

#endif
