#include "search/word_ends.h"

#include "base/macros.h"

void chl_word_scorer_start(chl_word_scorer *scorer, const chl_search_options *options,
                           const chl_boost *boost) {
  const chl_vocabulary *vocabulary = scorer->vocabulary;
  scorer->boost = boost;
  scorer->lm_weight = options->lm_weight;
  scorer->word_bonus = options->word_bonus;
  scorer->unknown_cost = vocabulary->lm != NULL ? options->unknown_cost : 0;
  if (!vocabulary->is_spelled) scorer->unknown_cost = INFINITY;
}

void chl_word_scorer_clear(chl_word_scorer *scorer) { chl_vec_clear(&scorer->ended); }

static bool allows_unknown(const chl_word_scorer *scorer) {
  return scorer->unknown_cost < INFINITY;
}

static chl_lm_arc score_listed(chl_word_scorer *scorer, int32_t history, int32_t word) {
  const uint32_t hash = ((uint32_t)history * 0x85ebca6bU + (uint32_t)word) * 0x9e3779b1U;
  chl_cached_score *cached = &scorer->cache[hash >> (32 - CHL_LM_CACHE_BITS)];
  if (cached->history != history || cached->word_plus_one != word + 1) {
    *cached =
        (chl_cached_score){history, word + 1, chl_lm_score(scorer->vocabulary->lm, history, word)};
  }
  return cached->result;
}

static float backoff_cost(const chl_lm *lm, int32_t history) {
  float cost = 0;
  for (; history != CHL_LM_ROOT; history = lm->states[history].backoff) {
    cost += lm->states[history].backoff_cost;
  }
  return cost;
}

// Scores a word that the LM lacks, as if its unigram cost were `unigram`. It has the contexts of
// <unk> if there is one.
static chl_lm_arc score_unlisted(chl_word_scorer *scorer, int32_t history, float unigram) {
  const chl_lm *lm = scorer->vocabulary->lm;
  if (lm->unknown == CHL_NO_WORD || lm->arcs[lm->unknown].cost == INFINITY) {
    return (chl_lm_arc){backoff_cost(lm, history) + unigram, CHL_LM_ROOT};
  }
  chl_lm_arc arc = score_listed(scorer, history, lm->unknown);
  arc.cost += unigram - lm->arcs[lm->unknown].cost;
  return arc;
}

// `word` is the vocabulary's, or 0 for the one that the token has spelled.
static chl_lm_arc score(chl_word_scorer *scorer, const chl_token *token, int32_t word,
                        bool is_raised) {
  const chl_vocabulary *vocabulary = scorer->vocabulary;
  const int32_t history = token->state.history;
  if (vocabulary->lm == NULL) {
    // Prefixes that differ only before their last four words have one future, and may merge.
    return (chl_lm_arc){0, (int32_t)((uint32_t)history << 8 ^ token->spelling_hash)};
  }
  if (word > 0 && word <= vocabulary->lm->num_words) {
    chl_lm_arc arc = score_listed(scorer, history, word - 1);
    if (!is_raised) return arc;
    arc.cost = fminf(arc.cost, backoff_cost(vocabulary->lm, history) + CHL_BOOSTED_WORD_COST);
    return arc;
  }
  float unigram = INFINITY;
  if (word > 0) {
    unigram = chl_vocabulary_unigram_cost(vocabulary, word);
  } else if (allows_unknown(scorer)) {
    int32_t letters = token->state.letters;
    unigram = scorer->unknown_cost + token->spelling_cost +
              chl_letter_cost(&vocabulary->letters, &letters, 0);
  }
  return score_unlisted(scorer, history,
                        is_raised ? fminf(unigram, CHL_BOOSTED_WORD_COST) : unigram);
}

// `way` has the word for the link and the cost of its pronunciation; `boosted` is its number among
// the boosted words.
static chl_status add_ending(chl_word_scorer *scorer, const chl_token *from, chl_tree_word way,
                             chl_lm_arc scored, int32_t boosted) {
  chl_token token = *from;
  float graph = chl_weighted(scorer->lm_weight, scored.cost + way.cost) - scorer->word_bonus -
                from->lookahead;
  if (scorer->boost != NULL) graph -= chl_boost_step(scorer->boost, &token.state.phrase, boosted);
  token.state.history = scored.next;
  token.state.node = CHL_TREE_ROOT;
  token.state.boost_node = scorer->boost != NULL ? CHL_TREE_ROOT : CHL_OFF_TREE;
  token.state.letters = 0;
  token.cost += graph;
  token.lookahead = token.spelling_cost = 0;
  token.words_hash =
      chl_hash_on(chl_hash_on(from->words_hash, from->spelling_hash), (uint32_t)way.word);
  token.spelling_hash = 0;
  token.link.graph = graph;
  token.link.word = way.word;
  return chl_vec_push(&scorer->ended, token);
}

typedef struct {
  const chl_tree_word *begin, *end;
} word_range;

static word_range words_at(const chl_prefix_tree *tree, int32_t node) {
  const int32_t first = tree->nodes.data[node].first_word;
  const int32_t end = tree->nodes.data[node + 1].first_word;
  if (first == end) return (word_range){0};
  return (word_range){tree->words.data + first, tree->words.data + end};
}

static chl_status end_boosted_word(chl_word_scorer *scorer, const chl_token *from,
                                   chl_tree_word way) {
  const int32_t boosted = way.word;
  const chl_boosted_word *facts = &scorer->boost->words.data[boosted];
  if (facts->word == 0 && !facts->is_raised && !allows_unknown(scorer)) return CHL_OK;
  way.word = facts->word != 0 ? facts->word : chl_vocabulary_size(scorer->vocabulary) + 1 + boosted;
  return add_ending(scorer, from, way, score(scorer, from, facts->word, facts->is_raised), boosted);
}

static bool is_among(const chl_word_scorer *scorer, word_range boosted, int32_t word) {
  for (const chl_tree_word *way = boosted.begin; way != boosted.end; way++) {
    if (scorer->boost->words.data[way->word].word == word) return true;
  }
  return false;
}

chl_status chl_end_word(chl_word_scorer *scorer, const chl_token *from, float limit) {
  const chl_token_state *state = &from->state;
  scorer->ended.size = 0;
  // Even if the LM were sure of the word.
  if (scorer->boost == NULL && from->cost - from->lookahead - scorer->word_bonus > limit) {
    return CHL_OK;
  }
  word_range listed = {0}, boosted = {0};
  if (state->node != CHL_OFF_TREE) listed = words_at(&scorer->vocabulary->tree, state->node);
  if (scorer->boost != NULL && state->boost_node != CHL_OFF_TREE) {
    boosted = words_at(&scorer->boost->tree, state->boost_node);
  }
  for (const chl_tree_word *way = boosted.begin; way != boosted.end; way++) {
    CHL_TRY(end_boosted_word(scorer, from, *way));
  }
  for (const chl_tree_word *way = listed.begin; way != listed.end; way++) {
    if (is_among(scorer, boosted, way->word)) continue;
    CHL_TRY(add_ending(scorer, from, *way, score(scorer, from, way->word, false), CHL_NOT_BOOSTED));
  }
  if (listed.begin != NULL || boosted.begin != NULL || !allows_unknown(scorer)) return CHL_OK;
  return add_ending(scorer, from, (chl_tree_word){CHL_SPELLED_WORD, 0},
                    score(scorer, from, 0, false), CHL_NOT_BOOSTED);
}

float chl_end_sentence_cost(chl_word_scorer *scorer, const chl_token *token) {
  const chl_lm *lm = scorer->vocabulary->lm;
  float cost = scorer->boost != NULL ? scorer->boost->states.data[token->state.phrase].advance : 0;
  if (lm != NULL)
    cost += chl_weighted(scorer->lm_weight, chl_lm_final_cost(lm, token->state.history));
  return cost;
}
