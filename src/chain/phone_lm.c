#include "chain/phone_lm.h"

#include <stdlib.h>

#include "chain/history_pruning.h"
#include "fst/builder.h"

const chl_option chl_phone_lm_option_table[] = {
    CHL_OPTION_IN(chl_phone_lm_options, order, "ngram-order", "4", 1, 100,
                  "The longest n-grams to count"),
    CHL_OPTION_IN(chl_phone_lm_options, no_prune_order, "no-prune-ngram-order", "3", 1, 100,
                  "Keep every n-gram up to this order; the tree's context width is a good value"),
    CHL_OPTION(chl_phone_lm_options, num_extra_states, "num-extra-lm-states", "1000",
               "States to keep beyond those that --no-prune-ngram-order needs"),
    {0},
};

typedef struct {
  chl_phone_counts *counts;
  CHL_VEC(chl_history) histories;
  chl_ints states;  // Of the graph, for each history that has followers.
  chl_builder builder;
} estimator;

static int by_phone(const void *a, const void *b) {
  return ((const chl_phone_count *)a)->phone - ((const chl_phone_count *)b)->phone;
}

static chl_status gather_followers(estimator *e) {
  CHL_TRY(chl_vec_resize_zeroed(&e->histories, (size_t)chl_intern_count(&e->counts->histories)));
  for (size_t i = 0; i < e->counts->slots.size; i++) {
    const chl_phone_ngram ngram = e->counts->slots.data[i];
    if (ngram.count == 0) continue;
    chl_history *history = &e->histories.data[ngram.history];
    CHL_TRY(chl_vec_push(&history->followers, (chl_phone_count){ngram.phone, ngram.count}));
    history->total += ngram.count;
  }
  chl_vec_clear(&e->counts->slots);
  for (chl_history *h = e->histories.data; h != e->histories.data + e->histories.size; h++) {
    if (h->total > 0)
      qsort(h->followers.data, h->followers.size, sizeof(chl_phone_count), by_phone);
  }
  return CHL_OK;
}

static chl_status prune(chl_phone_lm_summary *summary, estimator *e) {
  const chl_phone_counts *counts = e->counts;
  const size_t kept_length = (size_t)counts->options.no_prune_order - 1;
  int64_t max_states = counts->options.num_extra_states;
  for (int32_t id = 0; (size_t)id < e->histories.size; id++) {
    chl_history *history = &e->histories.data[id];
    size_t length;
    const int32_t *phones = chl_history_phones(&length, counts, id);
    history->suffix = history->prefix = CHL_NO_HISTORY;
    if (length > kept_length) {
      history->suffix = chl_find_history(counts, phones + 1, length - 1);
      history->prefix = chl_find_history(counts, phones, length - 1);
    }
    max_states += length == kept_length;
    summary->states_before_pruning += history->total != 0;
  }
  return chl_prune_histories(e->histories.data, (int32_t)e->histories.size, max_states);
}

// The state of the longest suffix of `phones` that is left in the model.
static chl_status find_state(int32_t *state, const estimator *e, const int32_t *phones,
                             size_t length) {
  for (size_t skip = 0; skip <= length; skip++) {
    const int32_t id = chl_find_history(e->counts, phones + skip, length - skip);
    if (id < 0 || e->histories.data[id].total == 0) continue;
    *state = e->states.data[id];
    return CHL_OK;
  }
  return chl_fail(CHL_INVALID, "pruning left a history with no state; keep more n-grams");
}

static chl_status add_follower(estimator *e, int32_t history, int32_t phone, float cost) {
  chl_arc arc = {phone, phone, CHL_NO_STATE, chl_tropical(cost)};
  if (phone == CHL_UTTERANCE_BOUNDARY) {
    chl_builder_set_final(&e->builder, e->states.data[history], arc.weight);
    return CHL_OK;
  }
  CHL_TRY(chl_extend_history(e->counts, history, phone));
  CHL_TRY(find_state(&arc.next, e, e->counts->scratch.data, e->counts->scratch.size));
  chl_builder_add_arc(&e->builder, e->states.data[history], arc);
  return CHL_OK;
}

static chl_status build(chl_phone_lm_summary *summary, estimator *e) {
  CHL_TRY(chl_vec_resize_zeroed(&e->states, e->histories.size));
  for (size_t id = 0; id < e->histories.size; id++) {
    if (e->histories.data[id].total != 0) e->states.data[id] = chl_builder_add_state(&e->builder);
  }
  CHL_TRY(e->builder.status);
  CHL_TRY(find_state(&e->builder.start, e, (const int32_t[]){CHL_UTTERANCE_BOUNDARY}, 1));
  double total_cost = 0;
  for (int32_t id = 0; (size_t)id < e->histories.size; id++) {
    const chl_history *history = &e->histories.data[id];
    summary->num_phones += history->total;
    for (size_t i = 0; i < history->followers.size; i++) {
      const chl_phone_count follower = history->followers.data[i];
      const double cost = 0 - log((double)follower.count / (double)history->total);
      total_cost += cost * (double)follower.count;
      CHL_TRY(add_follower(e, id, follower.phone, (float)cost));
    }
  }
  summary->perplexity = exp(total_cost / (double)summary->num_phones);
  return CHL_OK;
}

static chl_status estimate(chl_fst *lm, chl_phone_lm_summary *summary, estimator *e) {
  CHL_TRY(gather_followers(e));
  CHL_TRY(prune(summary, e));
  CHL_TRY(build(summary, e));
  return chl_builder_finish(lm, &e->builder);
}

chl_status chl_estimate_phone_lm(chl_fst *lm, chl_phone_lm_summary *summary,
                                 chl_phone_counts *counts) {
  *summary = (chl_phone_lm_summary){0};
  // Empty utterances give one n-gram, and any phone gives two.
  if (counts->num_ngrams < 2) return chl_fail(CHL_INVALID, "there are no phones to count");
  estimator e = {.counts = counts};
  const chl_status status = estimate(lm, summary, &e);
  for (size_t i = 0; i < e.histories.size; i++) chl_vec_clear(&e.histories.data[i].followers);
  chl_vec_clear(&e.histories);
  chl_vec_clear(&e.states);
  chl_builder_clear(&e.builder);
  return status;
}
