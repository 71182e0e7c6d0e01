// Every step takes one frame, so no link is an epsilon: a word ends together with the separator,
// the silence or the first unit of the next word that shows it to have ended.
//
// A token's cost includes a look-ahead, the least that its word is expected to cost, which is
// exchanged for the true cost at the word's end. Links carry its changes, so they add up rightly.
#include "search/lexicon_search.h"

#include "base/macros.h"
#include "search/beam.h"
#include "search/tokens.h"
#include "search/word_ends.h"

// What minus infinity costs beside a frame's best score, so that some token always survives.
#define MAX_FRAME_COST 1000.0F

// A unit that may come in this frame, and its cost beside the best.
typedef struct {
  int32_t unit;
  float cost;
} likely_unit;

typedef CHL_VEC(likely_unit) likely_units;

// The weighted costs of a chain model's optional silence.
typedef struct {
  float edge, no_edge, inner, no_inner;
  float entry;  // The lesser of edge and inner: what is charged before it is known which it is.
} silence_costs;

struct chl_lexicon_search {
  const chl_vocabulary *vocabulary;
  const chl_units *units;
  chl_word_scorer scorer;
  chl_token_set tokens;
  silence_costs silence;
  float token_beam;
  bool needs_separator;  // Words cannot simply follow one another.

  const float *scores;  // Of this frame.
  float best_score;
  likely_units likely, parting;  // Cheapest first. The latter are those that may follow a word.
  chl_floats costs;
};

chl_status chl_lexicon_search_new(chl_lexicon_search **out, const chl_vocabulary *vocabulary,
                                  chl_trellis *trellis) {
  chl_lexicon_search *search = *out = chl_alloc_zeroed(1, sizeof *search);
  if (search == NULL) return CHL_NOMEM;
  search->vocabulary = search->scorer.vocabulary = vocabulary;
  search->units = vocabulary->units;
  search->tokens.trellis = trellis;
  return CHL_OK;
}

void chl_lexicon_search_free(chl_lexicon_search *search) {
  if (search == NULL) return;
  chl_word_scorer_clear(&search->scorer);
  chl_token_set_clear(&search->tokens);
  chl_vec_clear(&search->likely);
  chl_vec_clear(&search->parting);
  chl_vec_clear(&search->costs);
  chl_free(search);
}

static silence_costs weigh_silence(const chl_units *units, float weight) {
  if (units->silence == CHL_NO_UNIT) return (silence_costs){0};
  silence_costs costs = {.edge = chl_weighted(weight, -logf(units->edge_silence)),
                         .no_edge = chl_weighted(weight, -log1pf(-units->edge_silence)),
                         .inner = chl_weighted(weight, -logf(units->inner_silence)),
                         .no_inner = chl_weighted(weight, -log1pf(-units->inner_silence))};
  costs.entry = fminf(costs.edge, costs.inner);
  return costs;
}

chl_status chl_lexicon_search_start(chl_lexicon_search *search, const chl_search_options *options,
                                    const chl_boost *boost) {
  const chl_vocabulary *vocabulary = search->vocabulary;
  const chl_units *units = search->units;
  const bool is_plain = vocabulary->is_spelled && vocabulary->lm == NULL;
  chl_word_scorer_start(&search->scorer, options, boost);
  search->silence = weigh_silence(units, options->lm_weight);
  search->token_beam = options->token_beam + (boost != NULL ? boost->largest_share : 0);
  search->needs_separator =
      is_plain || (!options->unspaced && (units->separator != CHL_NO_UNIT || units->has_pieces));
  const chl_token first = {.state = {.history = vocabulary->lm != NULL ? vocabulary->lm->start : 0,
                                     .boost_node = boost != NULL ? CHL_TREE_ROOT : CHL_OFF_TREE,
                                     .unit = units->blank,
                                     .column = units->blank,
                                     .is_opening = units->topology == CHL_UNITS_CHAIN}};
  return chl_token_set_start(&search->tokens, &first, options);
}

static float column_cost(const chl_lexicon_search *search, int32_t column) {
  const float cost = search->best_score - search->scores[column];
  return CHL_MIN(cost, MAX_FRAME_COST);
}

// Drafts the token that emits the first column and charges `graph`, and then holds `unit`. Returns
// NULL if it would be beyond the beam.
static inline chl_token *draft(chl_lexicon_search *search, const chl_token *from, int32_t unit,
                               chl_column_pair columns, float graph) {
  const float acoustic = column_cost(search, columns.first), cost = from->cost + (graph + acoustic);
  if (!(cost < search->tokens.cutoff)) return NULL;
  chl_token *token = chl_token_set_draft(&search->tokens);
  *token = *from;
  token->state.unit = unit;
  token->state.column = columns.later;
  token->cost = cost;
  token->link.graph = from->link.graph + graph;
  token->link.acoustic = acoustic - search->best_score;
  token->link.input = columns.first + 1;
  return token;
}

// Stays at the same place in the tree.
static inline void stay(chl_lexicon_search *search, const chl_token *from, int32_t unit,
                        chl_column_pair columns, float graph) {
  if (draft(search, from, unit, columns, graph) != NULL) chl_token_set_offer(&search->tokens);
}

// Goes down the trees by a unit.
static void descend(chl_lexicon_search *search, const chl_token *from, int32_t unit,
                    chl_column_pair columns, float graph) {
  const chl_word_step step = chl_extend_word(&search->scorer, from, unit);
  chl_token *token = draft(search, from, unit, columns, graph + (step.lookahead - from->lookahead));
  if (token == NULL) return;
  token->state.node = step.node;
  token->state.boost_node = step.boost_node;
  token->state.letters = step.letters;
  token->state.is_opening = false;
  token->spelling_hash = step.spelling_hash;
  token->spelling_cost = step.spelling_cost;
  token->lookahead = step.lookahead;
  chl_token_set_offer(&search->tokens);
}

// The most that the look-ahead can fall with the token's next unit.
static float slack_of(const chl_lexicon_search *search, const chl_token *token) {
  return token->state.boost_node != CHL_OFF_TREE ? search->scorer.boost->largest_share : 0;
}

// CTC.

static chl_column_pair own_column(int32_t unit) { return (chl_column_pair){unit, unit}; }

static float highest(const float *scores, int32_t count) {
  float lanes[4] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
  int32_t i = 0;
  for (; i + 4 <= count; i += 4) {
    for (int lane = 0; lane < 4; lane++) lanes[lane] = CHL_MAX(scores[i + lane], lanes[lane]);
  }
  for (; i < count; i++) lanes[0] = CHL_MAX(scores[i], lanes[0]);
  const float high = CHL_MAX(CHL_MAX(lanes[0], lanes[1]), CHL_MAX(lanes[2], lanes[3]));
  return high > -INFINITY ? high : 0;
}

// Bounds the work of a frame in which thousands of pieces are equally likely.
static chl_status keep_likeliest(chl_lexicon_search *search, size_t limit) {
  likely_units *likely = &search->likely;
  CHL_TRY(chl_vec_resize(&search->costs, likely->size));
  for (size_t i = 0; i < likely->size; i++) search->costs.data[i] = likely->data[i].cost;
  chl_quota quota = chl_quota_of(search->costs.data, likely->size, limit);
  size_t kept = 0;
  for (size_t i = 0; i < likely->size; i++) {
    if (chl_quota_admits(&quota, likely->data[i].cost)) likely->data[kept++] = likely->data[i];
  }
  likely->size = kept;
  return CHL_OK;
}

static chl_status list_likely_units(chl_lexicon_search *search) {
  enum { MIN_LIMIT = 64 };
  const chl_units *units = search->units;
  CHL_TRY(chl_vec_reserve(&search->likely, units->num_columns));
  CHL_TRY(chl_vec_reserve(&search->parting, units->num_columns));
  likely_unit *likely = search->likely.data;
  float floor = search->best_score - search->token_beam;
  // If no word has the likely units, any that beats the blank is a better way to go on.
  if (search->scorer.unknown_cost == INFINITY) floor = fminf(floor, search->scores[units->blank]);
  size_t count = 0;
  for (int32_t unit = 0; unit < units->num_columns; unit++) {
    likely[count].unit = unit;
    count += search->scores[unit] > floor;
  }
  search->likely.size = search->parting.size = 0;
  for (size_t i = 0; i < count; i++) {
    const int32_t unit = likely[i].unit;
    const bool is_mute =
        search->vocabulary->is_spelled && *search->vocabulary->texts.data[unit] == 0;
    if (unit == units->blank || (is_mute && unit != units->separator)) continue;
    likely[search->likely.size++] = (likely_unit){unit, column_cost(search, unit)};
  }
  const size_t limit = CHL_MAX(search->tokens.max_active, MIN_LIMIT);
  if (search->likely.size > limit) CHL_TRY(keep_likeliest(search, limit));
  for (size_t i = 1; i < search->likely.size; i++) {
    for (size_t j = i; j > 0 && likely[j].cost < likely[j - 1].cost; j--) {
      CHL_SWAP(likely[j], likely[j - 1]);
    }
  }
  for (size_t i = 0; i < search->likely.size; i++) {
    const int32_t unit = likely[i].unit;
    if (!search->needs_separator || unit == units->separator ||
        units->info.data[unit].begins_word) {
      search->parting.data[search->parting.size++] = likely[i];
    }
  }
  return CHL_OK;
}

// From between words. After a separator any unit may come, as after a blank.
static void begin_ctc_word(chl_lexicon_search *search, const chl_token *from,
                           const likely_units *choices) {
  const chl_units *units = search->units;
  const float least = from->cost - slack_of(search, from);
  for (size_t i = 0; i < choices->size; i++) {
    const int32_t unit = choices->data[i].unit;
    if (least + choices->data[i].cost > search->tokens.cutoff) break;
    if (unit == units->separator) {
      stay(search, from, units->blank, (chl_column_pair){unit, units->blank}, 0);
    } else if (unit != from->state.unit) {
      descend(search, from, unit, own_column(unit), 0);
    }
  }
}

static void continue_ctc_word(chl_lexicon_search *search, const chl_token *from) {
  const chl_units *units = search->units;
  const float least = from->cost - slack_of(search, from);
  for (size_t i = 0; i < search->likely.size; i++) {
    const int32_t unit = search->likely.data[i].unit;
    if (least + search->likely.data[i].cost > search->tokens.cutoff) break;
    const bool parts_words = unit == units->separator || units->info.data[unit].begins_word;
    if (unit == from->state.unit || (parts_words && search->vocabulary->is_spelled)) continue;
    descend(search, from, unit, own_column(unit), 0);
  }
}

static chl_status expand_ctc(chl_lexicon_search *search, const chl_token *from) {
  const int32_t blank = search->units->blank;
  stay(search, from, blank, own_column(blank), 0);
  if (from->state.unit != blank)
    stay(search, from, from->state.unit, own_column(from->state.unit), 0);
  if (search->likely.size == 0) return CHL_OK;
  if (from->state.node == CHL_TREE_ROOT) {
    begin_ctc_word(search, from, &search->likely);
    return CHL_OK;
  }
  continue_ctc_word(search, from);
  if (search->parting.size == 0) return CHL_OK;
  const float limit = search->tokens.cutoff - search->parting.data[0].cost;
  CHL_TRY(chl_end_word(&search->scorer, from, limit));
  for (size_t i = 0; i < search->scorer.ended.size; i++) {
    begin_ctc_word(search, &search->scorer.ended.data[i], &search->parting);
  }
  return CHL_OK;
}

// Chain. A token at the root is in silence, or has not yet taken a frame.

static void try_chain_unit(chl_lexicon_search *search, const chl_token *from, int32_t unit,
                           float graph) {
  const chl_column_pair columns = chl_chain_columns(search->units, from->state.unit, unit);
  const float least = from->cost + graph - slack_of(search, from);
  if (least + column_cost(search, columns.first) > search->tokens.cutoff) return;
  descend(search, from, unit, columns, graph);
}

static void try_chain_children(chl_lexicon_search *search, const chl_token *from, float graph) {
  const chl_prefix_tree *tree = &search->vocabulary->tree;
  const int32_t node = from->state.node, boost_node = from->state.boost_node;
  if (node != CHL_OFF_TREE) {
    const chl_tree_node *nodes = tree->nodes.data;
    for (int32_t i = nodes[node].first_child; i < nodes[node + 1].first_child; i++) {
      try_chain_unit(search, from, nodes[i].symbol, graph);
    }
  }
  if (boost_node == CHL_OFF_TREE) return;
  const chl_tree_node *nodes = search->scorer.boost->tree.nodes.data;
  for (int32_t i = nodes[boost_node].first_child; i < nodes[boost_node + 1].first_child; i++) {
    if (node == CHL_OFF_TREE || chl_tree_child(tree, node, nodes[i].symbol) == CHL_OFF_TREE) {
      try_chain_unit(search, from, nodes[i].symbol, graph);
    }
  }
}

static void enter_silence(chl_lexicon_search *search, const chl_token *from, float graph) {
  const int32_t silence = search->units->silence;
  if (silence == CHL_NO_UNIT) return;
  stay(search, from, silence, chl_chain_columns(search->units, from->state.unit, silence), graph);
}

static chl_status expand_chain(chl_lexicon_search *search, const chl_token *from) {
  const silence_costs *silence = &search->silence;
  if (from->state.unit == CHL_NO_UNIT) {
    enter_silence(search, from, silence->edge);
    try_chain_children(search, from, silence->no_edge);
    return CHL_OK;
  }
  stay(search, from, from->state.unit, own_column(from->state.column), 0);
  if (from->state.node == CHL_TREE_ROOT) {
    try_chain_children(search, from, from->state.is_opening ? 0 : silence->inner - silence->entry);
    return CHL_OK;
  }
  try_chain_children(search, from, 0);
  CHL_TRY(chl_end_word(&search->scorer, from, search->tokens.cutoff));
  for (size_t i = 0; i < search->scorer.ended.size; i++) {
    const chl_token *ended = &search->scorer.ended.data[i];
    if (ended->cost - slack_of(search, ended) > search->tokens.cutoff) continue;
    enter_silence(search, ended, silence->entry);
    try_chain_children(search, ended, silence->no_inner);
  }
  return CHL_OK;
}

chl_status chl_lexicon_search_advance(chl_lexicon_search *search, const float *scores) {
  const bool is_ctc = search->units->topology == CHL_UNITS_CTC;
  search->scores = scores;
  search->best_score = highest(scores, search->units->num_columns);
  if (is_ctc) CHL_TRY(list_likely_units(search));
  CHL_TRY(chl_token_set_open(&search->tokens));
  const chl_token_array *active = &search->tokens.active;
  for (size_t i = 0; i < active->size; i++) {
    CHL_TRY(is_ctc ? expand_ctc(search, &active->data[i]) : expand_chain(search, &active->data[i]));
  }
  return chl_token_set_close(&search->tokens);
}

chl_status chl_lexicon_search_pending_word(int32_t *word, chl_lexicon_search *search,
                                           size_t index) {
  const chl_token *token = &search->tokens.active.data[index];
  *word = 0;
  if (token->state.node == CHL_TREE_ROOT) return CHL_OK;
  if (search->vocabulary->is_spelled) *word = CHL_SPELLED_WORD;
  CHL_TRY(chl_end_word(&search->scorer, token, INFINITY));
  float least = INFINITY;
  for (size_t i = 0; i < search->scorer.ended.size; i++) {
    const chl_token *ended = &search->scorer.ended.data[i];
    if (ended->cost < least) *word = ended->link.word;
    least = fminf(least, ended->cost);
  }
  return CHL_OK;
}

// Tokens with the same words meet in one state, where their alignments may be summed.
static void end_sentence(chl_lexicon_search *search, const chl_token *from, float silence_cost) {
  const float graph = silence_cost + chl_end_sentence_cost(&search->scorer, from);
  if (!(from->cost + graph < search->tokens.cutoff)) return;
  chl_token *token = chl_token_set_draft(&search->tokens);
  *token = *from;
  token->state = (chl_token_state){.history = (int32_t)from->words_hash};
  token->cost += graph;
  token->link.graph += graph;
  chl_token_set_offer(&search->tokens);
}

chl_status chl_lexicon_search_finish(chl_lexicon_search *search) {
  const silence_costs *silence = &search->silence;
  CHL_TRY(chl_token_set_open(&search->tokens));
  for (size_t i = 0; i < search->tokens.active.size; i++) {
    const chl_token *token = &search->tokens.active.data[i];
    if (token->state.node == CHL_TREE_ROOT) {
      end_sentence(search, token, token->state.is_opening ? 0 : silence->edge - silence->entry);
      continue;
    }
    CHL_TRY(chl_end_word(&search->scorer, token, INFINITY));
    for (size_t j = 0; j < search->scorer.ended.size; j++) {
      end_sentence(search, &search->scorer.ended.data[j], silence->no_edge);
    }
  }
  CHL_TRY(chl_token_set_close(&search->tokens));
  return chl_trellis_end(search->tokens.trellis, NULL);
}
