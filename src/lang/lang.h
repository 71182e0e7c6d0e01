// Kaldi's `lang`: a dictionary whose phones and words have labels.
#ifndef CHL_LANG_LANG_H
#define CHL_LANG_LANG_H

#include "fst/fst.h"
#include "io/symbols.h"
#include "lang/dictionary.h"

// Those of utils/prepare_lang.sh. A file's name is empty if there is none.
typedef struct {
  int32_t num_silence_states, num_speech_states;
  bool marks_positions, shares_silence;
  float silence_probability;
  const char *phone_table, *unknown_word_fst, *word_disambiguation;
  int32_t num_extra_disambiguation;
} chl_lang_options;

// A phone's place in a word, in the order in which Kaldi numbers a phone's forms.
typedef enum {
  CHL_OUTSIDE_WORD,  // Also the only form, if positions are not marked.
  CHL_WORD_BEGIN,
  CHL_WORD_END,
  CHL_WORD_INTERNAL,
  CHL_WORD_SINGLETON,
  CHL_NUM_POSITIONS
} chl_word_position;

typedef struct {
  int32_t labels[CHL_NUM_POSITIONS];  // Epsilon for a form that the phone does not have.
} chl_phone_forms;

typedef struct {
  chl_pronunciation details;
  int32_t word;
  int32_t phones;          // A string of the lang's `spellings`.
  int32_t disambiguation;  // n for #n, or 0 if it needs none.
} chl_lang_entry;

// A zeroed lang is empty.
typedef struct {
  chl_lang_options options;
  chl_dictionary dictionary;
  chl_symbols phones, words;
  CHL_VEC(chl_phone_forms) forms;   // By phone of the dictionary.
  CHL_VEC(chl_lang_entry) entries;  // In the order of the lexicon's lines.
  chl_strings spellings;
  int32_t oov;
  int32_t first_disambiguation;  // The label of the phone #0. Those of #1, #2, ... follow.
  int32_t silence_disambiguation, last_disambiguation;  // Labels too.
  chl_ints passed_phones, passed_words;  // #0 and the other symbols that G may use, on each side.
  chl_fst
      unknown_word;  // If not empty, the phones of the word `oov`, in place of #2 in "#1 #2 #3".
} chl_lang;

// Replaces `out`. `oov` is the word of the lexicon that stands for all others.
CHL_MUST_USE chl_status chl_lang_make(chl_lang *out, const char *dictionary_folder, const char *oov,
                                      const chl_lang_options *options);
void chl_lang_clear(chl_lang *lang);

static inline int32_t chl_lang_silence(const chl_lang *lang) {
  return lang->forms.data[lang->dictionary.optional_silence].labels[CHL_OUTSIDE_WORD];
}

#endif
