// Aligning a lattice to words by their pronunciations, which needs no word-position phones.
#ifndef CHL_LAT_ALIGN_LEXICON_H
#define CHL_LAT_ALIGN_LEXICON_H

#include "base/options.h"
#include "fst/fst.h"
#include "hmm/transition_model.h"
#include "lat/alignment_lexicon.h"

typedef struct {
  int32_t partial_word_label;
  bool reorder;
  float max_expand;
  bool test;
} chl_align_lexicon_options;

extern const chl_option chl_align_lexicon_option_table[];

// Replaces `out` with a sorted compact lattice that has a path for each way in which a path of
// `lattice` divides into the lexicon's entries, and tells whether the best path had no such way.
// If no path divides, those that do until their last word are kept, and `fault` is a constant text;
// it is also one for a broken phone or an empty result, and otherwise NULL. `lattice` may be of
// either kind, and is left compact and prepared. Fails as chl_lattice_prepare and chl_lattice_recut
// do, and then leaves `out` empty.
CHL_MUST_USE chl_status chl_lattice_align_by_lexicon(chl_fst *out, const char **fault,
                                                     bool *lost_best_path, chl_fst *lattice,
                                                     const chl_transition_model *model,
                                                     const chl_alignment_lexicon *lexicon,
                                                     const chl_align_lexicon_options *options);

#endif
