#include "graph/denominator.h"

#include "base/macros.h"
#include "chain/den_graph.h"
#include "chain/phone_lm.h"
#include "chainlat/units.h"
#include "fst/builder.h"
#include "graph/expand_units.h"
#include "graph/transcript.h"
#include "graph/unit_lm.h"
#include "lang/kaldi_system.h"

enum { DEFAULT_ORDER = 2, KALDI_ORDER = 4, KALDI_EXTRA_STATES = 2000 };
// CTC's rule for repeats needs an arc for each pair of units, whatever the order.
enum { MAX_CTC_UNITS = 1025 };
// Biphones need a state for each pair, and two outputs.
enum { MAX_BIPHONE_UNITS = 600 };

typedef struct {
  chl_units *units;
  const char *const *transcripts;
  size_t count;
  chl_random random;
  chl_spellings spellings;
  chl_ints drawn;
  chl_unit_counts unit_counts;
  chl_phone_counts phone_counts;
} maker;

static chl_status draw(maker *m, size_t index) {
  return chl_draw_units(&m->drawn, &m->spellings, &m->random, m->units, m->transcripts[index]);
}

static chl_status make_kaldi_denominator(maker *m, int32_t order) {
  chl_training_graphs *training = m->units->training;
  m->phone_counts.options = (chl_phone_lm_options){order, CHL_MIN(order, 3), KALDI_EXTRA_STATES};
  for (size_t i = 0; i < m->count; i++) {
    CHL_TRY(draw(m, i));
    for (size_t j = 0; j < m->drawn.size; j++) {
      m->drawn.data[j] = training->kaldi->phones.data[m->drawn.data[j]];
    }
    CHL_TRY(chl_phone_counts_add(&m->phone_counts, m->drawn.data, m->drawn.size));
  }
  chl_phone_lm_summary summary;
  CHL_TRY(chl_estimate_phone_lm(&training->denominator, &summary, &m->phone_counts));
  CHL_TRY(
      chl_make_den_graph(&training->denominator, &training->kaldi->tree, &training->kaldi->model));
  return chl_units_prepare_normalizer(m->units);
}

// One state with a free loop for every column. As a denominator it is the softmax's divisor.
static chl_status make_free_loop(chl_fst *out, int32_t num_columns) {
  chl_builder builder = {0};
  chl_builder_set_final(&builder, chl_builder_add_state(&builder), CHL_WEIGHT_ONE);
  for (int32_t label = 1; label <= num_columns; label++) {
    chl_builder_add_arc(&builder, 0, (chl_arc){label, label, 0, CHL_WEIGHT_ONE});
  }
  return chl_builder_finish(out, &builder);
}

static chl_status make_exact_denominator(maker *m, int32_t order) {
  chl_training_graphs *training = m->units->training;
  CHL_TRY(chl_unit_counts_begin(&m->unit_counts, chl_units_count(m->units), order));
  for (size_t i = 0; i < m->count; i++) {
    CHL_TRY(draw(m, i));
    chl_unit_counts_add(&m->unit_counts, chl_span_of(&m->drawn));
  }
  CHL_TRY(chl_estimate_unit_lm(&training->unit_lm, &m->unit_counts, m->units->blank));
  chl_fst *denominator = &training->denominator;
  CHL_TRY(chl_expand_dense_units(denominator, &training->unit_lm, m->units));
  for (size_t i = 0; i < chl_fst_num_arcs(denominator); i++) {
    denominator->arcs[i].olabel = denominator->arcs[i].ilabel;
  }
  return CHL_OK;
}

static chl_status make(maker *m, int32_t order) {
  chl_training_graphs *training = m->units->training;
  const bool is_ctc = m->units->topology == CHL_UNITS_CTC;
  const int32_t num_units = chl_units_count(m->units);
  if (order < CHL_NO_UNIT_LM || order > CHL_MAX_UNIT_LM_ORDER) {
    return chl_fail(CHL_INVALID, "the order of the units' LM is %d; it can be at most %d", order,
                    CHL_MAX_UNIT_LM_ORDER);
  }
  if (order == CHL_NO_UNIT_LM && !is_ctc) {
    return chl_fail(CHL_INVALID, "a chain model needs an LM of its units: only CTC can do without");
  }
  if (training->kaldi != NULL) return make_kaldi_denominator(m, order > 0 ? order : KALDI_ORDER);
  if (is_ctc && order != CHL_NO_UNIT_LM && num_units > MAX_CTC_UNITS) {
    return chl_fail(CHL_LIMIT,
                    "CTC with an LM takes at most %d units, not %d; use plain CTC or monophones",
                    MAX_CTC_UNITS, num_units);
  }
  if (m->units->has_left_context && num_units > MAX_BIPHONE_UNITS) {
    return chl_fail(CHL_LIMIT, "biphones take at most %d units, not %d; use monophones or CTC",
                    MAX_BIPHONE_UNITS, num_units);
  }
  if (order != CHL_NO_UNIT_LM) return make_exact_denominator(m, order > 0 ? order : DEFAULT_ORDER);
  CHL_TRY(make_free_loop(&training->unit_lm, num_units));
  return make_free_loop(&training->denominator, num_units);
}

chl_status chl_make_denominator(chl_units *units, const char *const *transcripts, size_t count,
                                int32_t lm_order) {
  maker m = {.units = units, .transcripts = transcripts, .count = count};
  const chl_status status = make(&m, lm_order);
  chl_spellings_clear(&m.spellings);
  chl_vec_clear(&m.drawn);
  chl_unit_counts_clear(&m.unit_counts);
  chl_phone_counts_clear(&m.phone_counts);
  return status;
}
