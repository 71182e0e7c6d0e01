// Gaps let a path leave its transcript after any word, and come back at the start of that word's
// successor or of any later one. In between it passes over frames and words:
//
//   cost of a gap = opening + CHL_SKIP_COST * words + the sum over its frames of min(pause, any)
//
// All gaps pay the same for a frame, so they need no tokens. With F(t) the sum of that up to frame
// t, a path that left before word w at frame t' and cost c is at word v >= w and frame t at
//
//   [c + opening - F(t') - CHL_SKIP_COST * w] + F(t) + CHL_SKIP_COST * v,
//
// and one number for each word, the least bracket so far, stands for them all.
//
// A token is pruned against the gap at its own word, not against the best token. During minutes of
// speech that the text lacks, the best token drifts ahead on chance matches, and the right one must
// outlive it however far behind it falls. Work is bounded by a window of words around an anchor,
// the end of the match that has gained most for the text that it used. The window reaches further
// ahead for as long as speech goes unexplained, which is how a missing chapter is crossed.
#ifndef CHL_ALIGN_GAPS_H
#define CHL_ALIGN_GAPS_H

#include <stdlib.h>

#include "align/frame_costs.h"
#include "align/traceback.h"

#define CHL_SKIP_COST 0.3

// A token may cost this much more than the gap at its word, by its distance from the anchor.
enum { CHL_NEAR_WORDS = 10, CHL_NEAR_BEAM = 20, CHL_FAR_BEAM = 2 };

typedef struct {
  double cost;
  int32_t history;
} chl_gap;

// The entries that begin with one column, in the order of their words.
typedef struct {
  int32_t column;
  size_t begin, end;
} chl_entry_group;

typedef struct {
  const chl_align_graph *graph;
  double opening, unit_worth;
  double passed;            // F(t).
  CHL_VEC(chl_gap) before;  // The bracket for each word, and for the end.
  int32_t first, last;      // The window, in which `before` is valid.
  int32_t anchor;
  double anchor_cost, unexplained;
  CHL_VEC(chl_word_entry) entries;
  CHL_VEC(chl_entry_group) groups;
  CHL_VEC(chl_word_entry) chosen;  // By chl_gaps_choose_entries.
} chl_gaps;

// `gaps` must be zeroed. Opens a gap before the first frame and word.
CHL_MUST_USE chl_status chl_gaps_begin(chl_gaps *gaps, chl_traceback *tree,
                                       const chl_align_graph *graph, const chl_align_costs *costs,
                                       double opening);
void chl_gaps_clear(chl_gaps *gaps);

// The cost of being in a gap before a word of the window.
static inline double chl_gap_cost(const chl_gaps *gaps, int32_t word) {
  return gaps->before.data[word].cost + gaps->passed + CHL_SKIP_COST * word;
}

// The most that a token at `word` may cost.
static inline double chl_gaps_bound(const chl_gaps *gaps, int32_t word) {
  if (word < gaps->first || word > gaps->last) return -INFINITY;
  const bool is_near = abs(word - gaps->anchor) <= CHL_NEAR_WORDS;
  return chl_gap_cost(gaps, word) + (is_near ? CHL_NEAR_BEAM : CHL_FAR_BEAM);
}

// The gap that passes over the rest of the words.
chl_gap chl_gap_to_end(const chl_gaps *gaps);

// A frame takes three steps. First this sets `chosen` to the entries that are worth trying.
CHL_MUST_USE chl_status chl_gaps_choose_entries(chl_gaps *gaps, const chl_align_frame *frame);
// Then the open gaps pass over the frame, and the window moves.
void chl_gaps_pass_frame(chl_gaps *gaps, const chl_align_frame *frame);
// Then each path that has ended the word before `word`, and `frames` frames, may open one.
CHL_MUST_USE chl_status chl_gaps_open(chl_gaps *gaps, chl_traceback *tree, int32_t word,
                                      int32_t frames, chl_gap path);

#endif
