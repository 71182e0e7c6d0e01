// Pronunciation dictionaries, in the forms of Kaldi, CMU and the Montreal Forced Aligner:
//   WORD[(2)] [probability [silence-after silence-before no-silence-before]] phone...
#ifndef CHL_LANG_LEXICON_H
#define CHL_LANG_LEXICON_H

#include "base/intern.h"
#include "base/origin.h"
#include "fst/weight.h"

typedef struct {
  int32_t word;
  int32_t length;
  size_t begin;       // In the lexicon's `symbols`.
  float probability;  // 1 if the file gives none.
  // The probability of silence after the word, or negative if the file gives none; then the factors
  // for silence, and for no silence, before it.
  float silence_after, silence_before, no_silence_before;
  uint32_t line;
} chl_pronunciation;

#define CHL_PLAIN_PRONUNCIATION ((chl_pronunciation){0, 0, 0, 1, -1, 1, 1, 0})

// A zeroed lexicon is empty. Words and phones are numbered from 0, as first met.
typedef struct {
  chl_intern words, phones;
  chl_ints symbols;
  CHL_VEC(chl_pronunciation) pronunciations;
  chl_sizes word_begin;  // Word w has pronunciations [word_begin[w], word_begin[w + 1]).
  chl_origin origin;
} chl_lexicon;

// How to take numbers that follow a word.
typedef enum {
  CHL_LEXICON_DETECT,  // As probabilities or as phones, whichever fits the whole file.
  CHL_LEXICON_PLAIN,   // Kaldi's lexicon.txt: all are phones, and words and comments stay as typed.
  CHL_LEXICON_PROBABILITY,  // Kaldi's lexiconp.txt: the same, after one probability.
  CHL_LEXICON_SILENCE,      // Kaldi's lexiconp_silprob.txt: the same, after four numbers.
} chl_lexicon_form;

// Whether graphs use the word as a symbol of their own, so that no lexicon may have it.
static inline bool chl_is_reserved_word(const char *word, size_t length) {
  return (length == 5 && memcmp(word, "<eps>", 5) == 0) ||
         (length == 2 && memcmp(word, "#0", 2) == 0);
}

// Replaces `out`. A repeated pronunciation counts once. Failures name the file and line.
CHL_MUST_USE chl_status chl_lexicon_read(chl_lexicon *out, const char *rxfilename,
                                         chl_lexicon_form form, uint32_t flags);

// For building one in memory: add pronunciations in any order, whose `word`, `begin` and `length`
// are set here, and then finish.
CHL_MUST_USE chl_status chl_lexicon_add(chl_lexicon *lexicon, const char *word, size_t word_length,
                                        chl_span phones, chl_pronunciation details);
CHL_MUST_USE chl_status chl_lexicon_finish(chl_lexicon *lexicon);

// Gives each phone Kaldi's suffix for its place in the word (_B, _I, _E or _S), where `names` has
// the name that results.
CHL_MUST_USE chl_status chl_mark_word_positions(chl_lexicon *lexicon, const chl_intern *names);

void chl_lexicon_clear(chl_lexicon *lexicon);

static inline chl_span chl_lexicon_phones(const chl_lexicon *lexicon,
                                          const chl_pronunciation *pronunciation) {
  return (chl_span){lexicon->symbols.data + pronunciation->begin, (size_t)pronunciation->length};
}

#endif
