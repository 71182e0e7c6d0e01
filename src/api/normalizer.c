// Normalising numerators that the caller has made.
#include "chain/den_graph.h"
#include "chain/normalize.h"
#include "chainlat/egs.h"

enum { MAX_STATES = 2000000 };

struct chl_numerator_normalizer {
  chl_normalizer prepared;
};

static chl_status prepare(chl_normalizer *normalizer, const chl_fst *graph, bool is_denominator) {
  CHL_TRY(chl_fst_require_tropical_acceptor(graph, "normalising"));
  CHL_TRY(chl_fst_check_costs(graph));
  CHL_TRY(chl_fst_copy(&normalizer->fst, graph));
  if (is_denominator) CHL_TRY(chl_make_normalization_fst(&normalizer->fst));
  return chl_normalizer_prepare(normalizer, 1);
}

chl_status chl_numerator_normalizer_new(chl_numerator_normalizer **out, const chl_fst *graph,
                                        bool is_denominator) {
  *out = chl_alloc_zeroed(1, sizeof **out);
  if (*out == NULL) return CHL_NOMEM;
  const chl_status status = prepare(&(*out)->prepared, graph, is_denominator);
  if (status != CHL_OK) {
    chl_numerator_normalizer_free(*out);
    *out = NULL;
  }
  return status;
}

void chl_numerator_normalizer_free(chl_numerator_normalizer *normalizer) {
  if (normalizer != NULL) chl_fst_clear(&normalizer->prepared.fst);
  chl_free(normalizer);
}

chl_status chl_numerator_normalize(chl_fst *out, const chl_fst *numerator,
                                   const chl_numerator_normalizer *normalizer) {
  chl_status status = chl_fst_copy(out, numerator);
  if (status == CHL_OK) status = chl_normalize_graph(out, &normalizer->prepared, MAX_STATES);
  if (status != CHL_OK) chl_fst_clear(out);
  return status;
}

chl_status chl_supervision_normalize(chl_supervision *out, const chl_supervision *supervision,
                                     const chl_numerator_normalizer *normalizer) {
  chl_status status = chl_supervision_check(supervision);
  if (status == CHL_OK) status = chl_supervision_copy(out, supervision);
  if (status == CHL_OK) status = chl_normalize_supervision(out, &normalizer->prepared, MAX_STATES);
  if (status != CHL_OK) chl_supervision_clear(out);
  return status;
}
