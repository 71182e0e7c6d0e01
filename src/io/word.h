// Characters and words, whatever the locale.
#ifndef CHL_IO_WORD_H
#define CHL_IO_WORD_H

#include <stdbool.h>
#include <string.h>

static inline bool chl_is_space(int c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
static inline bool chl_is_digit(int c) { return c >= '0' && c <= '9'; }

// Borrowed text, with no terminator.
typedef struct {
  const char *text;
  size_t length;
} chl_word;

static inline bool chl_word_is(chl_word word, const char *text) {
  return strlen(text) == word.length && memcmp(word.text, text, word.length) == 0;
}

// Without the white space at either end.
static inline chl_word chl_word_trim(chl_word word) {
  for (; word.length > 0 && chl_is_space(word.text[0]); word.length--) word.text++;
  while (word.length > 0 && chl_is_space(word.text[word.length - 1])) word.length--;
  return word;
}

#endif
