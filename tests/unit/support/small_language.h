// Five words, with each kind of unit to spell them, and some phrases to boost.
#ifndef TESTS_SUPPORT_SMALL_LANGUAGE_H
#define TESTS_SUPPORT_SMALL_LANGUAGE_H

#include "lang/units.h"

enum { NUM_WORDS = 5, NUM_LETTERS = 4, NUM_PRONUNCIATIONS = 7, NUM_PHRASES = 5 };

typedef struct {
  int32_t word;
  float probability;
  const char *phones;
} small_pronunciation;

extern const char *const WORDS[NUM_WORDS];
extern const char *const LETTERS[NUM_LETTERS];
extern const small_pronunciation PRONUNCIATIONS[NUM_PRONUNCIATIONS];
extern const char *const PHRASES[NUM_PHRASES];
extern const float WEIGHTS[NUM_PHRASES];

typedef enum { CTC_LETTERS, CTC_PIECES, CTC_PHONES, MONOPHONES, BIPHONES } unit_kind;

// May write the file "lexicon".
void make_units(chl_units *units, unit_kind kind);

#endif
