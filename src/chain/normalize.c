#include "chain/normalize.h"

#include "base/macros.h"
#include "chain/frames.h"
#include "chain/overflow.h"
#include "fst/add_parallel.h"
#include "fst/compose.h"
#include "fst/determinize.h"
#include "fst/epsilon.h"
#include "fst/map.h"
#include "fst/minimize.h"

enum { DEAD_END_ALLOWANCE = 10 };

chl_status chl_normalizer_prepare(chl_normalizer *normalizer, float scale) {
  chl_fst *fst = &normalizer->fst;
  if (!chl_fst_is_acceptor(fst)) {
    return chl_fail(CHL_INVALID, "a normalisation FST must be an acceptor");
  }
  CHL_TRY(chl_fst_check_costs(fst));
  if (scale != 1) chl_fst_scale(fst, scale, 0);
  if (chl_fst_has_epsilons(fst)) CHL_TRY(chl_fst_remove_epsilons_adding(fst));
  if (chl_fst_is_empty(fst)) return chl_fail(CHL_INVALID, "the normalisation FST is empty");
  normalizer->max_label = 0;
  for (size_t i = 0; i < chl_fst_num_arcs(fst); i++) {
    normalizer->max_label = CHL_MAX(normalizer->max_label, fst->arcs[i].ilabel);
  }
  CHL_TRY(chl_fst_sort_arcs(fst, CHL_INPUT_LABELS));
  return chl_matcher_init(&normalizer->matcher, fst, CHL_NO_BACKOFF);
}

static chl_status require_path(const chl_fst *fst, const chl_normalizer *normalizer) {
  if (!chl_fst_is_empty(fst)) return CHL_OK;
  return chl_fail(CHL_INVALID, "the normalisation FST%s allows none of the numerator's paths",
                  normalizer->origin.text);
}

static chl_status add_costs(chl_fst *fst, const chl_normalizer *normalizer, int32_t max_states) {
  const int64_t max_pairs = CHL_MIN((int64_t)max_states * DEAD_END_ALLOWANCE, INT32_MAX);
  CHL_TRY(chl_fst_compose_with(fst, fst, &normalizer->matcher, (int32_t)max_pairs));
  return require_path(fst, normalizer);
}

static chl_status normalize_constrained(chl_fst *fst, int32_t num_frames,
                                        const chl_normalizer *normalizer, int32_t max_states) {
  if (chl_count_layers(NULL, fst) != num_frames) {
    chl_fst layered = {0};
    CHL_TRY(chl_make_layered(&layered, fst, num_frames, false));
    chl_fst_move(fst, &layered);
  }
  CHL_TRY(chl_fst_determinize(fst, max_states));
  CHL_TRY(chl_fst_minimize(fst));
  CHL_TRY(add_costs(fst, normalizer, max_states));
  CHL_TRY(chl_fst_determinize(fst, max_states));
  CHL_TRY(require_path(fst, normalizer));
  return chl_fst_minimize(fst);
}

// Two paths of a training graph with the same pdfs would count the denominator's probability twice,
// so parallel arcs do not add here.
static chl_status normalize_cyclic(chl_fst *fst, const chl_normalizer *normalizer,
                                   int32_t max_states) {
  CHL_TRY(chl_fst_remove_epsilons(fst));
  return add_costs(fst, normalizer, max_states);
}

chl_status chl_normalize_supervision(chl_supervision *supervision, const chl_normalizer *normalizer,
                                     int32_t max_states) {
  if (supervision->num_sequences != 1) {
    return chl_fail(CHL_INVALID, "%d sequences are merged; normalise examples before merging them",
                    supervision->num_sequences);
  }
  if (normalizer->max_label > supervision->label_dim) {
    return chl_fail(
        CHL_INVALID,
        "the supervision has %d pdfs but the normalisation FST%s uses pdf %d: they come "
        "from different trees",
        supervision->label_dim, normalizer->origin.text, normalizer->max_label - 1);
  }
  const bool constrained = chl_supervision_is_constrained(supervision);
  chl_fst *fst = constrained ? &supervision->fst : &supervision->sequence_fsts.data[0];
  CHL_TRY(chl_fst_check_costs(fst));
  CHL_TRY(constrained
              ? normalize_constrained(fst, supervision->frames_per_sequence, normalizer, max_states)
              : normalize_cyclic(fst, normalizer, max_states));
  return chl_check_no_overflow(fst);
}

chl_status chl_normalize_graph(chl_fst *fst, const chl_normalizer *normalizer, int32_t max_states) {
  CHL_TRY(chl_fst_require_tropical_acceptor(fst, "normalising"));
  CHL_TRY(chl_fst_check_costs(fst));
  CHL_TRY(chl_fst_remove_epsilons_adding(fst));
  CHL_TRY(add_costs(fst, normalizer, max_states));
  return chl_check_no_overflow(fst);
}
