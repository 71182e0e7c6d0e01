// What a frame of a search with no graph needs to expand its tokens, on the host or on a GPU.
#ifndef CHL_SEARCH_EXPANSION_H
#define CHL_SEARCH_EXPANSION_H

#include "search/word_ends.h"

// A unit that may come in this frame, and its cost beside the best.
typedef struct {
  int32_t unit;
  float cost;
} chl_likely_unit;

typedef struct {
  chl_likely_unit *units;  // Cheapest first.
  int32_t count;
} chl_likely_units;

// The weighted costs of a chain model's optional silence.
typedef struct {
  float edge, no_edge, inner, no_inner;
  float entry;  // The lesser of edge and inner: what is charged before it is known which it is.
} chl_silence_costs;

typedef struct {
  chl_word_scorer scorer;
  chl_silence_costs silence;
  float token_beam;
  int32_t max_likely;    // Bounds the work of a frame in which thousands of pieces are as likely.
  bool needs_separator;  // Words cannot simply follow one another.

  const float *scores;  // Of this frame.
  float best_score;
  chl_likely_units likely, parting;  // For CTC. The latter are those that may follow a word.
} chl_expansion;

CHL_PORTABLE float chl_column_cost(const chl_expansion *frame, int32_t column) {
  const float most = 1000;  // What minus infinity costs, so that some token always survives.
  const float cost = frame->best_score - frame->scores[column];
  return CHL_MIN(cost, most);
}

// A CTC unit is likely if it scores above this.
CHL_PORTABLE float chl_likely_floor(const chl_expansion *frame) {
  const float floor = frame->best_score - (frame->token_beam + frame->scorer.boost.largest_share);
  if (frame->scorer.unknown_cost < INFINITY) return floor;
  // If no word has the likely units, any that beats the blank is a better way to go on.
  return fminf(floor, frame->scores[frame->scorer.lexicon.blank]);
}

CHL_PORTABLE bool chl_may_follow_word(const chl_expansion *frame, int32_t unit) {
  return !frame->needs_separator || frame->scorer.lexicon.units[unit].parts_words;
}

#endif
