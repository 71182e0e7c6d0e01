// Kaldi's dictionary folder: a lexicon, and the lists of its phones.
#ifndef CHL_LANG_DICTIONARY_H
#define CHL_LANG_DICTIONARY_H

#include "lang/lexicon.h"

// A zeroed dictionary is empty. The lines of a list of phones are strings 1, 2, ... of ids in
// `phones`.
typedef struct {
  chl_intern phones;  // Those of silence_phones.txt, then those of nonsilence_phones.txt.
  chl_strings lines;  // Of those two files.
  int32_t num_silence_phones, num_silence_lines;
  chl_strings questions;
  int32_t optional_silence;

  chl_lexicon lexicon;
  chl_ints phone_of;  // For each of the lexicon's phones, its id in `phones`.
  // Whether the lexicon gives each word its own probability of silence, and if so, what silprob.txt
  // says of the two ends of a sentence.
  bool has_silence_model;
  float silence_at_start, silence_before_end, no_silence_before_end;
} chl_dictionary;

// Replaces `out`, and checks that the files agree. Failures name the file and line.
//
// The lexicon is the first of lexiconp_silprob.txt, lexiconp.txt and lexicon.txt that exists. One
// that does not have Kaldi's form, or that has both WORD and WORD(2), is read as
// CHL_LEXICON_DETECT.
CHL_MUST_USE chl_status chl_dictionary_read(chl_dictionary *out, const char *folder);
void chl_dictionary_clear(chl_dictionary *dictionary);

static inline const char *chl_dictionary_phone(const chl_dictionary *dictionary, int32_t phone) {
  return chl_intern_key(&dictionary->phones, phone, NULL);
}

#endif
