// Splitting text at white space.
#ifndef CHL_LANG_WORDS_H
#define CHL_LANG_WORDS_H

#include "io/text.h"

// Moves `*text` past its next word. Returns false if none is left.
static inline bool chl_next_word(chl_word *word, const char **text) {
  while (chl_is_space(**text)) ++*text;
  word->text = *text;
  while (**text != '\0' && !chl_is_space(**text)) ++*text;
  word->length = (size_t)(*text - word->text);
  return word->length > 0;
}

#endif
