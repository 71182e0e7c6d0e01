// Aligning the lattices of a search with no graph to their words.
//
// Determinising moves words away from their frames, and with no transition model nothing would tell
// where one ends. So the frame that follows a word is marked beforehand, in its label's low bits.
#ifndef CHL_SEARCH_WORD_CUTS_H
#define CHL_SEARCH_WORD_CUTS_H

#include "fst/fst.h"

typedef enum {
  CHL_NO_MARK,
  CHL_AFTER_WORD,
  CHL_AFTER_SILENT_WORD,  // One that is pronounced as silence.
} chl_frame_mark;

enum { CHL_FRAME_MARK_BITS = 2 };

static inline int32_t chl_mark_frame(int32_t input, chl_frame_mark mark) {
  return input == 0 ? 0 : input << CHL_FRAME_MARK_BITS | (int32_t)mark;
}

// Recuts a compact lattice of marked frames, so that each arc has a word with exactly its frames,
// or no word and silence; then removes the marks. `is_silent` goes by input label.
CHL_MUST_USE chl_status chl_cut_at_marks(chl_fst *lattice, const bool *is_silent);

#endif
