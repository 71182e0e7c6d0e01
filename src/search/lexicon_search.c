#include "search/lexicon_search.h"

#include "search/beam.h"
#include "search/outputs.h"
#include "search/successors.h"

struct successor_sink {
  chl_token_set set;
};

static inline float sink_cutoff(const successor_sink *sink) { return sink->set.cutoff; }
static inline chl_token *sink_draft(successor_sink *sink) {
  return chl_token_set_draft(&sink->set);
}
static inline void sink_offer(successor_sink *sink) { chl_token_set_offer(&sink->set); }

struct chl_lexicon_search {
  const chl_vocabulary *vocabulary;
  chl_expansion frame;
  successor_sink tokens;
  CHL_VEC(chl_likely_unit) lists;  // Room for the frame's two.
  chl_floats costs;
  chl_cached_score cache[1 << CHL_LM_CACHE_BITS];
};

chl_status chl_lexicon_search_new(chl_lexicon_search **out, const chl_vocabulary *vocabulary,
                                  chl_trellis *trellis) {
  chl_lexicon_search *search = *out = chl_alloc_zeroed(1, sizeof *search);
  if (search == NULL) return CHL_NOMEM;
  search->vocabulary = vocabulary;
  search->tokens.set.trellis = trellis;
  return CHL_OK;
}

void chl_lexicon_search_free(chl_lexicon_search *search) {
  if (search == NULL) return;
  chl_token_set_clear(&search->tokens.set);
  chl_vec_clear(&search->lists);
  chl_vec_clear(&search->costs);
  chl_free(search);
}

static chl_silence_costs weigh_silence(const chl_units *units, float weight) {
  if (units->silence == CHL_NO_UNIT) return (chl_silence_costs){0};
  chl_silence_costs costs = {.edge = chl_weighted(weight, -logf(units->edge_silence)),
                             .no_edge = chl_weighted(weight, -log1pf(-units->edge_silence)),
                             .inner = chl_weighted(weight, -logf(units->inner_silence)),
                             .no_inner = chl_weighted(weight, -log1pf(-units->inner_silence))};
  costs.entry = fminf(costs.edge, costs.inner);
  return costs;
}

chl_expansion chl_expansion_for(const chl_vocabulary *vocabulary,
                                const chl_search_options *options) {
  enum { MIN_LIKELY = 64 };
  const chl_units *units = vocabulary->units;
  const bool is_plain = vocabulary->is_spelled && vocabulary->lm == NULL;
  const bool has_separators = units->separator != CHL_NO_UNIT || units->has_pieces;
  const float unknown_cost = is_plain ? 0 : options->unknown_cost;
  return (chl_expansion){
      .scorer = {.lexicon = chl_lexicon_tables_of(vocabulary),
                 .lm_weight = options->lm_weight,
                 .word_bonus = options->word_bonus,
                 .unknown_cost = vocabulary->is_spelled ? unknown_cost : INFINITY},
      .silence = weigh_silence(units, options->lm_weight),
      .token_beam = options->token_beam,
      .max_likely = CHL_MAX(options->max_active, MIN_LIKELY),
      .needs_separator = is_plain || (!options->unspaced && has_separators)};
}

chl_status chl_lexicon_search_start(chl_lexicon_search *search, const chl_search_options *options,
                                    const chl_boost *boost) {
  const chl_vocabulary *vocabulary = search->vocabulary;
  const chl_units *units = vocabulary->units;
  search->frame = chl_expansion_for(vocabulary, options);
  search->frame.scorer.boost = chl_boost_tables_of(boost);
  search->frame.scorer.cache = search->cache;
  const chl_token first = {.state = {.history = vocabulary->lm != NULL ? vocabulary->lm->start : 0,
                                     .boost_node = boost != NULL ? CHL_TREE_ROOT : CHL_OFF_TREE,
                                     .unit = units->blank,
                                     .column = units->blank,
                                     .is_opening = units->topology == CHL_UNITS_CHAIN}};
  return chl_token_set_start(&search->tokens.set, &first, options);
}

chl_token_set *chl_lexicon_search_tokens(chl_lexicon_search *search) { return &search->tokens.set; }

static chl_status keep_likeliest(chl_lexicon_search *search) {
  chl_likely_units *likely = &search->frame.likely;
  const int32_t count = likely->count;
  CHL_TRY(chl_vec_resize(&search->costs, (size_t)count));
  for (int32_t i = 0; i < count; i++) search->costs.data[i] = likely->units[i].cost;
  chl_quota quota =
      chl_quota_of(search->costs.data, (size_t)count, (size_t)search->frame.max_likely);
  likely->count = 0;
  for (int32_t i = 0; i < count; i++) {
    if (!chl_quota_admits(&quota, likely->units[i].cost)) continue;
    likely->units[likely->count++] = likely->units[i];
  }
  return CHL_OK;
}

static chl_status list_likely_units(chl_lexicon_search *search) {
  chl_expansion *frame = &search->frame;
  const int32_t columns = frame->scorer.lexicon.num_columns;
  CHL_TRY(chl_vec_reserve(&search->lists, 2 * (size_t)columns));
  chl_likely_unit *likely = search->lists.data, *parting = likely + columns;
  const float floor = chl_likely_floor(frame);
  int32_t count = 0;
  for (int32_t unit = 0; unit < columns; unit++) {
    likely[count].unit = unit;
    count += frame->scores[unit] > floor;
  }
  frame->likely = (chl_likely_units){likely, 0};
  frame->parting = (chl_likely_units){parting, 0};
  for (int32_t i = 0; i < count; i++) {
    const int32_t unit = likely[i].unit;
    if (!frame->scorer.lexicon.units[unit].is_tried) continue;
    likely[frame->likely.count++] = (chl_likely_unit){unit, chl_column_cost(frame, unit)};
  }
  if (frame->likely.count > frame->max_likely) CHL_TRY(keep_likeliest(search));
  for (int32_t i = 1; i < frame->likely.count; i++) {
    for (int32_t j = i; j > 0 && likely[j].cost < likely[j - 1].cost; j--) {
      CHL_SWAP(likely[j], likely[j - 1]);
    }
  }
  for (int32_t i = 0; i < frame->likely.count; i++) {
    if (chl_may_follow_word(frame, likely[i].unit)) parting[frame->parting.count++] = likely[i];
  }
  return CHL_OK;
}

chl_status chl_lexicon_search_advance(chl_lexicon_search *search, const float *scores) {
  chl_expansion *frame = &search->frame;
  const bool is_ctc = frame->scorer.lexicon.is_ctc;
  frame->scores = scores;
  const float highest = chl_highest_output(scores, frame->scorer.lexicon.num_columns);
  frame->best_score = highest > -INFINITY ? highest : 0;
  if (is_ctc) CHL_TRY(list_likely_units(search));
  CHL_TRY(chl_token_set_open(&search->tokens.set));
  const chl_token_array *active = &search->tokens.set.active;
  for (size_t i = 0; i < active->size; i++) {
    if (is_ctc) {
      expand_ctc(&search->tokens, frame, &active->data[i]);
    } else {
      expand_chain(&search->tokens, frame, &active->data[i]);
    }
  }
  return chl_token_set_close(&search->tokens.set);
}

int32_t chl_lexicon_search_pending_word(const chl_lexicon_search *search, size_t index) {
  const chl_word_scorer *scorer = &search->frame.scorer;
  const chl_token *token = &search->tokens.set.active.data[index];
  if (token->state.node == CHL_TREE_ROOT) return 0;
  int32_t word = search->vocabulary->is_spelled ? CHL_SPELLED_WORD : 0;
  float least = INFINITY;
  const chl_endings endings = chl_find_endings(scorer, token, INFINITY);
  for (int32_t i = 0; i < endings.count; i++) {
    chl_token ended;
    if (!chl_end_word(&ended, scorer, token, &endings, i) || !(ended.cost < least)) continue;
    word = ended.link.word;
    least = ended.cost;
  }
  return word;
}

chl_status chl_lexicon_search_finish(chl_lexicon_search *search) {
  chl_token_set *set = &search->tokens.set;
  CHL_TRY(chl_token_set_open(set));
  for (size_t i = 0; i < set->active.size; i++) {
    expand_to_end(&search->tokens, &search->frame, &set->active.data[i]);
  }
  CHL_TRY(chl_token_set_close(set));
  return chl_trellis_end(set->trellis, NULL);
}
