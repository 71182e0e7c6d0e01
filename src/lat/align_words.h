// Aligning a lattice to words: each arc gets one word, or one silence, with exactly its frames.
#ifndef CHL_LAT_ALIGN_WORDS_H
#define CHL_LAT_ALIGN_WORDS_H

#include "base/options.h"
#include "fst/fst.h"
#include "hmm/transition_model.h"
#include "lat/word_boundary.h"

typedef struct {
  int32_t silence_label, partial_word_label;
  bool reorder;
  float max_expand;
  bool test;
} chl_align_words_options;

extern const chl_option chl_align_words_option_table[];

// Replaces a lattice of either kind with a sorted compact one. If some path does not divide into
// words, as when decoding stopped in the middle of one, `fault` is a constant text that says why,
// and the result is the best that could be made, possibly empty; otherwise `fault` is NULL. Fails
// as chl_lattice_prepare and chl_lattice_recut do, or with CHL_INVALID for an unlisted phone.
CHL_MUST_USE chl_status chl_lattice_align_words(const char **fault, chl_fst *lattice,
                                                const chl_transition_model *model,
                                                const chl_word_boundaries *boundaries,
                                                const chl_align_words_options *options);

#endif
