// What a token's word costs: the look-ahead while it is spelled, and the LM's score, the bonus and
// the boosts when it ends. For the host and for kernels.
#ifndef CHL_SEARCH_WORD_ENDS_H
#define CHL_SEARCH_WORD_ENDS_H

#include "base/macros.h"
#include "search/boost_tables.h"
#include "search/token.h"

enum { CHL_LM_CACHE_BITS = 10 };

typedef struct {
  int32_t history, word_plus_one;
  chl_lm_arc result;
} chl_cached_score;

typedef struct {
  chl_lexicon_tables lexicon;
  chl_boost_tables boost;
  float lm_weight, word_bonus;
  float unknown_cost;  // Infinite if only the vocabulary's and the boosted words can be found.
  // A word may end on any of several frames, and the LM is too large for a processor's caches.
  chl_cached_score *cache;  // Or NULL.
} chl_word_scorer;

CHL_PORTABLE bool chl_has_lm(const chl_word_scorer *scorer) {
  return scorer->lexicon.lm.states != NULL;
}

CHL_PORTABLE bool chl_has_boost(const chl_word_scorer *scorer) {
  return scorer->boost.states != NULL;
}

// An infinite cost stays so, even at a weight of 0.
CHL_PORTABLE float chl_weighted(float weight, float cost) {
  return cost < INFINITY ? CHL_PRODUCT(weight, cost) : INFINITY;
}

CHL_PORTABLE uint32_t chl_hash_on(uint32_t hash, uint32_t item) {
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

CHL_PORTABLE void chl_step_down(chl_word_step *step, const chl_word_scorer *scorer,
                                int32_t symbol) {
  if (step->node != CHL_OFF_TREE) {
    step->node = chl_tree_child(scorer->lexicon.tree.nodes, step->node, symbol);
  }
  if (step->boost_node != CHL_OFF_TREE) {
    step->boost_node = chl_tree_child(scorer->boost.tree.nodes, step->boost_node, symbol);
  }
}

CHL_PORTABLE chl_word_step chl_extend_word(const chl_word_scorer *scorer, const chl_token *from,
                                           int32_t unit) {
  const chl_lexicon_tables *lexicon = &scorer->lexicon;
  chl_word_step step = {from->state.node,    from->state.boost_node, from->state.letters,
                        from->spelling_hash, from->spelling_cost,    0};
  if (!lexicon->is_spelled) {
    chl_step_down(&step, scorer, unit);
  } else {
    for (const uint8_t *byte = lexicon->texts + lexicon->units[unit].text; *byte != 0; byte++) {
      chl_step_down(&step, scorer, *byte);
      step.spelling_hash = chl_hash_on(step.spelling_hash, *byte);
      if (chl_has_lm(scorer)) {
        step.spelling_cost += chl_letter_cost(&lexicon->letters, &step.letters, *byte);
      } else {
        step.letters = (int32_t)step.spelling_hash;
      }
    }
  }
  float least = scorer->unknown_cost + step.spelling_cost;
  if (step.node != CHL_OFF_TREE) least = CHL_MIN(least, lexicon->tree.nodes[step.node].lookahead);
  step.lookahead = chl_weighted(scorer->lm_weight, least);
  if (step.boost_node != CHL_OFF_TREE) {
    const float expected = scorer->boost.tree.nodes[step.boost_node].lookahead;
    const float boosted =
        CHL_PRODUCT(scorer->lm_weight, expected) - scorer->boost.advances[step.boost_node];
    step.lookahead = CHL_MIN(step.lookahead, boosted);
  }
  return step;
}

// `word` is the LM's.
CHL_PORTABLE chl_lm_arc chl_score_listed(const chl_word_scorer *scorer, int32_t history,
                                         int32_t word) {
  if (scorer->cache == NULL) return chl_lm_follow(&scorer->lexicon.lm, history, word);
  const uint32_t hash = ((uint32_t)history * 0x85ebca6bU + (uint32_t)word) * 0x9e3779b1U;
  chl_cached_score *cached = &scorer->cache[hash >> (32 - CHL_LM_CACHE_BITS)];
  if (cached->history != history || cached->word_plus_one != word + 1) {
    cached->history = history;
    cached->word_plus_one = word + 1;
    cached->result = chl_lm_follow(&scorer->lexicon.lm, history, word);
  }
  return cached->result;
}

// The unigram cost of a word that the LM lacks: the lexicon's, or 0 for what the token has spelled.
CHL_PORTABLE float chl_unlisted_cost(const chl_word_scorer *scorer, const chl_token *token,
                                     int32_t word) {
  if (word > 0) return scorer->lexicon.unlisted_cost;
  if (scorer->unknown_cost == INFINITY) return INFINITY;
  int32_t letters = token->state.letters;
  return scorer->unknown_cost + token->spelling_cost +
         chl_letter_cost(&scorer->lexicon.letters, &letters, 0);
}

// `word` is the vocabulary's, or 0 for the one that the token has spelled. One that the LM lacks
// has the contexts of <unk>, if there is that.
CHL_PORTABLE chl_lm_arc chl_score_word(const chl_word_scorer *scorer, const chl_token *token,
                                       int32_t word, bool is_raised) {
  const chl_lm_automaton *lm = &scorer->lexicon.lm;
  const int32_t history = token->state.history, unknown = scorer->lexicon.lm_unknown;
  chl_lm_arc arc = {0, CHL_LM_ROOT};
  if (!chl_has_lm(scorer)) {
    // Prefixes that differ only before their last four words have one future, and may merge.
    arc.next = (int32_t)((uint32_t)history << 8 ^ token->spelling_hash);
    return arc;
  }
  const bool is_listed = word > 0 && word <= scorer->lexicon.num_lm_words;
  const bool has_arc = is_listed || (unknown != CHL_NO_WORD && lm->arcs[unknown].cost < INFINITY);
  if (has_arc) arc = chl_score_listed(scorer, history, is_listed ? word - 1 : unknown);
  if (is_listed) {
    if (!is_raised) return arc;
    arc.cost = fminf(arc.cost, chl_lm_backoff_cost(lm, history) + CHL_BOOSTED_WORD_COST);
    return arc;
  }
  float unigram = chl_unlisted_cost(scorer, token, word);
  if (is_raised) unigram = fminf(unigram, CHL_BOOSTED_WORD_COST);
  arc.cost +=
      has_arc ? unigram - lm->arcs[unknown].cost : chl_lm_backoff_cost(lm, history) + unigram;
  return arc;
}

// The words that a token may have spelled: the boosted ones, then the vocabulary's. If there are
// none, it may be one unknown word.
typedef struct {
  int32_t first_boosted, num_boosted, first_listed, num_listed;
  int32_t count;
} chl_endings;

// Those sure to cost over `limit` may be left out.
CHL_PORTABLE chl_endings chl_find_endings(const chl_word_scorer *scorer, const chl_token *from,
                                          float limit) {
  chl_endings endings = {0, 0, 0, 0, 0};
  // Even if the LM were sure of the word.
  if (!chl_has_boost(scorer) && from->cost - from->lookahead - scorer->word_bonus > limit) {
    return endings;
  }
  if (from->state.boost_node != CHL_OFF_TREE) {
    const chl_tree_node *node = &scorer->boost.tree.nodes[from->state.boost_node];
    endings.first_boosted = node->first_word;
    endings.num_boosted = node[1].first_word - node->first_word;
  }
  if (from->state.node != CHL_OFF_TREE) {
    const chl_tree_node *node = &scorer->lexicon.tree.nodes[from->state.node];
    endings.first_listed = node->first_word;
    endings.num_listed = node[1].first_word - node->first_word;
  }
  endings.count = endings.num_boosted + endings.num_listed;
  if (endings.count == 0 && scorer->unknown_cost < INFINITY) endings.count = 1;
  return endings;
}

typedef struct {
  chl_tree_word way;  // The word for the link, or 0 to pass this ending over, and its cost.
  int32_t word;       // As for chl_score_word.
  int32_t boosted;    // Its number among the boosted words, or CHL_NOT_BOOSTED.
  bool is_raised;
} chl_ending;

CHL_PORTABLE chl_ending chl_ending_at(const chl_word_scorer *scorer, const chl_endings *endings,
                                      int32_t index) {
  const chl_boost_tables *boost = &scorer->boost;
  chl_ending ending = {{CHL_SPELLED_WORD, 0}, 0, CHL_NOT_BOOSTED, false};
  if (index < endings->num_boosted) {
    ending.way = boost->tree.words[endings->first_boosted + index];
    ending.boosted = ending.way.word;
    ending.word = ending.way.word = boost->words[ending.boosted].word;
    ending.is_raised = boost->words[ending.boosted].is_raised;
    if (ending.word == 0 && (ending.is_raised || scorer->unknown_cost < INFINITY)) {
      ending.way.word = scorer->lexicon.num_words + 1 + ending.boosted;
    }
  } else if (endings->num_listed > 0) {
    ending.way = scorer->lexicon.tree.words[endings->first_listed + index - endings->num_boosted];
    ending.word = ending.way.word;
    for (int32_t i = 0; i < endings->num_boosted; i++) {
      const int32_t boosted = boost->tree.words[endings->first_boosted + i].word;
      if (boost->words[boosted].word == ending.word) ending.way.word = 0;
    }
  }
  return ending;
}

// Makes `out` the token at the root after an ending, with the word and its cost on the link.
// Returns false if that ending is not allowed, or repeats a boosted one.
CHL_PORTABLE bool chl_end_word(chl_token *out, const chl_word_scorer *scorer, const chl_token *from,
                               const chl_endings *endings, int32_t index) {
  const chl_ending ending = chl_ending_at(scorer, endings, index);
  if (ending.way.word == 0) return false;
  const chl_lm_arc scored = chl_score_word(scorer, from, ending.word, ending.is_raised);
  *out = *from;
  float graph = chl_weighted(scorer->lm_weight, scored.cost + ending.way.cost) -
                scorer->word_bonus - from->lookahead;
  if (chl_has_boost(scorer)) {
    graph -= chl_boost_step(&scorer->boost, &out->state.phrase, ending.boosted);
  }
  out->state.history = scored.next;
  out->state.node = CHL_TREE_ROOT;
  out->state.boost_node = chl_has_boost(scorer) ? CHL_TREE_ROOT : CHL_OFF_TREE;
  out->state.letters = 0;
  out->cost += graph;
  out->lookahead = out->spelling_cost = 0;
  out->words_hash =
      chl_hash_on(chl_hash_on(from->words_hash, from->spelling_hash), (uint32_t)ending.way.word);
  out->spelling_hash = 0;
  out->link.graph = graph;
  out->link.word = ending.way.word;
  return true;
}

// For a token at the root.
CHL_PORTABLE float chl_end_sentence_cost(const chl_word_scorer *scorer, const chl_token *token) {
  const int32_t end = scorer->lexicon.lm_sentence_end;
  const float unearned =
      chl_has_boost(scorer) ? scorer->boost.states[token->state.phrase].advance : 0;
  if (end == CHL_NO_WORD) return unearned;
  const chl_lm_arc arc = chl_lm_follow(&scorer->lexicon.lm, token->state.history, end);
  return unearned + chl_weighted(scorer->lm_weight, arc.cost);
}

#endif
