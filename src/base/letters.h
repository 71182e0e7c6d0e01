// Characters: their case, and which are white space or punctuation.
#ifndef CHL_BASE_LETTERS_H
#define CHL_BASE_LETTERS_H

#include <stdbool.h>

#include "base/utf8.h"

int32_t chl_capital_letter(int32_t letter);
int32_t chl_small_letter(int32_t letter);

typedef enum { CHL_AS_WRITTEN, CHL_CAPITALS, CHL_SMALL_LETTERS, CHL_NUM_CASES } chl_letter_case;

int32_t chl_letter_in_case(int32_t letter, chl_letter_case in_case);
// Replaces `out` with the text in that case, and a zero that `size` does not count. Bytes that are
// not UTF-8 are kept.
CHL_MUST_USE chl_status chl_text_in_case(chl_chars *out, const char *text, chl_letter_case in_case);
// "capitals" or "small letters".
const char *chl_case_name(chl_letter_case in_case);

// Moves `*text` past its next word, and returns that word's start; or NULL if none is left. Any of
// Unicode's white space parts words, as in Python's str.split.
const char *chl_next_written_word(const char **text);

// Marks that are not read aloud. Signs that are, such as "%" and "&", do not count.
bool chl_is_punctuation(int32_t letter);
bool chl_is_apostrophe(int32_t letter);

#endif
