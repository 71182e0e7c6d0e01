// What a token's word costs: the look-ahead while it is spelled, and the LM's score, the bonus and
// the boosts when it ends.
#ifndef CHL_SEARCH_WORD_ENDS_H
#define CHL_SEARCH_WORD_ENDS_H

#include "search/boost.h"
#include "search/tokens.h"

enum { CHL_LM_CACHE_BITS = 10 };

typedef struct {
  int32_t history, word_plus_one;
  chl_lm_arc result;
} chl_cached_score;

// A zeroed one needs its `vocabulary` before it is started.
typedef struct {
  const chl_vocabulary *vocabulary;
  const chl_boost *boost;  // Or NULL.
  float lm_weight, word_bonus, unknown_cost;
  bool allows_unknown;
  chl_token_array ended;
  // A word may end on any of several frames, and the LM is too large for the processor's caches.
  chl_cached_score cache[1 << CHL_LM_CACHE_BITS];
} chl_word_scorer;

// An infinite cost stays so, even at a weight of 0.
static inline float chl_weighted(float weight, float cost) {
  return cost < INFINITY ? weight * cost : INFINITY;
}

void chl_word_scorer_start(chl_word_scorer *scorer, const chl_search_options *options,
                           const chl_boost *boost);
void chl_word_scorer_clear(chl_word_scorer *scorer);

// Adds a unit to the token's word and sets its `lookahead`, but not its cost. Returns false if no
// word goes on so.
bool chl_extend_word(chl_token *token, const chl_word_scorer *scorer, int32_t unit);

// Replaces `scorer->ended` with a token at the root for each word that `from` has spelled, with the
// word and its cost on the link. Those sure to cost over `limit` may be left out.
CHL_MUST_USE chl_status chl_end_word(chl_word_scorer *scorer, const chl_token *from, float limit);

// For a token at the root.
float chl_end_sentence_cost(chl_word_scorer *scorer, const chl_token *token);

#endif
