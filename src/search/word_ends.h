// What a token's word costs: the look-ahead while it is spelled, and the LM's score, the bonus and
// the boosts when it ends.
#ifndef CHL_SEARCH_WORD_ENDS_H
#define CHL_SEARCH_WORD_ENDS_H

#include "base/macros.h"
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
  float lm_weight, word_bonus;
  float unknown_cost;  // Infinite if only the vocabulary's and the boosted words can be found.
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

static inline uint32_t chl_hash_on(uint32_t hash, uint32_t item) {
  hash = (hash + item + 1) * 0x9e3779b1U;
  return hash ^ hash >> 15;
}

// The fields of a token that one more unit of its word changes.
typedef struct {
  int32_t node, boost_node, letters;
  uint32_t spelling_hash;
  float spelling_cost;
  float lookahead;  // Infinite if no word goes on so.
} chl_word_step;

static inline void chl_step_down(chl_word_step *step, const chl_word_scorer *scorer,
                                 int32_t symbol) {
  if (step->node != CHL_OFF_TREE) {
    step->node = chl_tree_child(&scorer->vocabulary->tree, step->node, symbol);
  }
  if (step->boost_node != CHL_OFF_TREE) {
    step->boost_node = chl_tree_child(&scorer->boost->tree, step->boost_node, symbol);
  }
}

static inline chl_word_step chl_extend_word(const chl_word_scorer *scorer, const chl_token *from,
                                            int32_t unit) {
  const chl_vocabulary *vocabulary = scorer->vocabulary;
  chl_word_step step = {from->state.node,    from->state.boost_node, from->state.letters,
                        from->spelling_hash, from->spelling_cost,    0};
  if (!vocabulary->is_spelled) {
    chl_step_down(&step, scorer, unit);
  } else {
    for (const uint8_t *byte = vocabulary->texts.data[unit]; *byte != 0; byte++) {
      chl_step_down(&step, scorer, *byte);
      step.spelling_hash = chl_hash_on(step.spelling_hash, *byte);
      if (vocabulary->lm == NULL) {
        step.letters = (int32_t)step.spelling_hash;
      } else {
        step.spelling_cost += chl_letter_cost(&vocabulary->letters, &step.letters, *byte);
      }
    }
  }
  float least = scorer->unknown_cost + step.spelling_cost;
  if (step.node != CHL_OFF_TREE) {
    least = CHL_MIN(least, vocabulary->tree.nodes.data[step.node].lookahead);
  }
  step.lookahead = chl_weighted(scorer->lm_weight, least);
  if (step.boost_node != CHL_OFF_TREE) {
    const float boosted =
        scorer->lm_weight * scorer->boost->tree.nodes.data[step.boost_node].lookahead -
        scorer->boost->advances.data[step.boost_node];
    step.lookahead = CHL_MIN(step.lookahead, boosted);
  }
  return step;
}

// Replaces `scorer->ended` with a token at the root for each word that `from` has spelled, with the
// word and its cost on the link. Those sure to cost over `limit` may be left out.
CHL_MUST_USE chl_status chl_end_word(chl_word_scorer *scorer, const chl_token *from, float limit);

// For a token at the root.
float chl_end_sentence_cost(chl_word_scorer *scorer, const chl_token *token);

#endif
