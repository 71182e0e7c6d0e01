#include "graph/unit_lm.h"

#include <stdlib.h>

#include "base/macros.h"
#include "fst/explorer.h"

enum {
  MAX_CELLS = 1 << 23,
  MAX_BIGRAM_UNITS = 600,   // A bigram has an arc for each pair of units.
  MAX_LONG_ARCS = 1 << 15,  // From the histories of two or more units.
};

chl_status chl_unit_counts_begin(chl_unit_counts *counts, int32_t num_units, int32_t order) {
  const size_t base = (size_t)num_units + 1;
  counts->num_units = num_units;
  counts->sizes[0] = 1;
  if (num_units > MAX_BIGRAM_UNITS) order = 1;
  for (int32_t n = 1; n <= order && counts->sizes[n - 1] * base <= MAX_CELLS; n++) {
    counts->order = n;
    counts->sizes[n] = counts->sizes[n - 1] * base;
    counts->counts[n] = chl_alloc_zeroed(counts->sizes[n], sizeof(double));
    if (counts->counts[n] == NULL) return CHL_NOMEM;
  }
  return CHL_OK;
}

void chl_unit_counts_add(chl_unit_counts *counts, chl_span units) {
  const uint32_t base = (uint32_t)counts->num_units + 1;
  const uint32_t num_histories = (uint32_t)counts->sizes[counts->order - 1];
  double *cells = counts->counts[counts->order];
  uint32_t history = 0;
  for (size_t i = 0; i < units.size; i++) {
    const uint32_t ngram = history * base + (uint32_t)units.data[i] + 1;
    cells[ngram]++;
    history = ngram % num_histories;
  }
  cells[(size_t)history * base]++;
}

void chl_unit_counts_clear(chl_unit_counts *counts) {
  for (size_t n = 0; n < CHL_COUNT(counts->counts); n++) chl_free(counts->counts[n]);
  *counts = (chl_unit_counts){0};
}

typedef struct {
  int32_t length;
  uint32_t number;
} history;

typedef struct {
  const chl_unit_counts *counts;
  size_t base;
  int32_t excluded;
  double threshold;  // A history of two or more units needs a higher count to be a state.
  chl_doubles totals, probabilities;
  chl_explorer states;
} estimator;

static const double *row_of(const estimator *e, history h) {
  return e->counts->counts[h.length + 1] + h.number * e->base;
}

static double total_of(const estimator *e, history h) {
  double total = 0;
  for (size_t digit = 0; digit < e->base; digit++) total += row_of(e, h)[digit];
  return total;
}

static history suffix_of(const estimator *e, history h, int32_t length) {
  return (history){length, (uint32_t)(h.number % e->counts->sizes[length])};
}

static int descending(const void *left, const void *right) {
  const double a = *(const double *)left, b = *(const double *)right;
  return (a < b) - (a > b);
}

static chl_status find_threshold(estimator *e) {
  for (history h = {2, 0}; h.length < e->counts->order; h.length++) {
    for (h.number = 0; h.number < e->counts->sizes[h.length]; h.number++) {
      const double total = total_of(e, h);
      if (total > 0) CHL_TRY(chl_vec_push(&e->totals, total));
    }
  }
  const size_t most = MAX_LONG_ARCS / e->base;
  if (e->totals.size <= most) return CHL_OK;
  qsort(e->totals.data, e->totals.size, sizeof *e->totals.data, descending);
  e->threshold = e->totals.data[most];
  return CHL_OK;
}

static history longest_state(const estimator *e, history h) {
  h = suffix_of(e, h, CHL_MIN(h.length, e->counts->order - 1));
  while (h.length > 1 && total_of(e, h) <= e->threshold) h = suffix_of(e, h, h.length - 1);
  return h;
}

static void find_probabilities(estimator *e, history h) {
  double *p = e->probabilities.data;
  const double uniform = 1 / ((double)e->base - (e->excluded >= 0));
  for (size_t digit = 0; digit < e->base; digit++) p[digit] = uniform;
  if (e->excluded >= 0) p[e->excluded + 1] = 0;
  for (int32_t length = 0; length <= h.length; length++) {
    const double *row = row_of(e, suffix_of(e, h, length));
    double total = 0, seen = 0;
    for (size_t digit = 0; digit < e->base; digit++) {
      total += row[digit];
      seen += row[digit] > 0;
    }
    for (size_t digit = 0; digit < e->base && total > 0; digit++) {
      p[digit] = (row[digit] + seen * p[digit]) / (total + seen);
    }
  }
}

// The exact denominator takes no cost over 80, which a huge corpus could give an unseen unit.
static float cost_of(double probability) {
  return probability > 0 ? (float)fmin(-log(probability), 60) : INFINITY;
}

static chl_status explore(estimator *e) {
  CHL_TRY(find_threshold(e));
  CHL_TRY(chl_vec_resize(&e->probabilities, e->base));
  const double *p = e->probabilities.data;
  history h = longest_state(e, (history){e->counts->order - 1, 0});
  int32_t state;
  CHL_TRY(chl_explorer_name(&state, &e->states, &h, sizeof h));
  for (; state < chl_explorer_count(&e->states); state++) {
    chl_explorer_key(&h, sizeof h, &e->states, state);
    find_probabilities(e, h);
    chl_builder_set_final(&e->states.builder, state, chl_tropical(cost_of(p[0])));
    for (int32_t digit = 1; (size_t)digit < e->base; digit++) {
      const history longer = {h.length + 1, (uint32_t)(h.number * e->base) + (uint32_t)digit};
      const history next = digit - 1 == e->excluded ? h : longest_state(e, longer);
      CHL_TRY(
          chl_explorer_add_arc(&e->states, state, digit, cost_of(p[digit]), &next, sizeof next));
    }
  }
  return CHL_OK;
}

chl_status chl_estimate_unit_lm(chl_fst *out, chl_unit_counts *counts, int32_t excluded) {
  for (int32_t n = counts->order; n > 1; n--) {
    for (size_t i = 0; i < counts->sizes[n]; i++) {
      counts->counts[n - 1][i % counts->sizes[n - 1]] += counts->counts[n][i];
    }
  }
  estimator e = {.counts = counts, .base = counts->sizes[1], .excluded = excluded};
  e.states.max_states = INT32_MAX;
  const chl_status status = explore(&e);
  chl_vec_clear(&e.totals);
  chl_vec_clear(&e.probabilities);
  return chl_explorer_finish(out, &e.states, status);
}
