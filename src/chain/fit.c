#include "chain/fit.h"

#include "base/macros.h"
#include "fst/builder.h"
#include "fst/compose.h"
#include "fst/sort.h"

// Far beyond what real graphs reach.
enum { MAX_COMMON_STATES = 1 << 24 };

chl_status chl_fit_checker_init(chl_fit_checker *checker, const chl_fst *den_graph) {
  if (chl_fst_num_arcs(den_graph) == 0) {
    return chl_fail(CHL_INVALID, "the denominator graph has no arcs");
  }
  chl_builder builder = {0};
  chl_builder_ensure_states(&builder, den_graph->num_states);
  builder.start = chl_builder_add_state(&builder);
  checker->max_label = 0;
  for (int32_t s = 0; s < den_graph->num_states; s++) {
    chl_builder_set_final(&builder, s, CHL_WEIGHT_ONE);
    const chl_arc *end = chl_arcs_end(den_graph, s);
    for (const chl_arc *arc = chl_arcs_begin(den_graph, s); arc != end; arc++) {
      if (arc->ilabel == CHL_EPSILON) continue;
      chl_builder_add_arc(&builder, s, *arc);
      chl_builder_add_arc(&builder, builder.start, *arc);
      checker->max_label = CHL_MAX(checker->max_label, arc->ilabel);
    }
  }
  CHL_TRY(chl_builder_finish(&checker->graph, &builder));
  CHL_TRY(chl_fst_sort_arcs(&checker->graph, CHL_INPUT_LABELS));
  return chl_matcher_init(&checker->matcher, &checker->graph, CHL_NO_BACKOFF);
}

void chl_fit_checker_clear(chl_fit_checker *checker) {
  chl_fst_clear(&checker->graph);
  chl_sequence_graphs_clear(&checker->sequences);
  chl_fst_clear(&checker->common);
}

chl_status chl_check_fit(chl_fit_checker *checker, const chl_supervision *supervision) {
  if (checker->max_label > supervision->label_dim) {
    return chl_fail(CHL_INVALID, "the supervision has %d pdfs, but the graph needs at least %d",
                    supervision->label_dim, checker->max_label);
  }
  CHL_TRY(chl_unmerge_supervision(&checker->sequences, supervision));
  for (size_t n = 0; n < checker->sequences.graphs.size; n++) {
    const chl_fst *numerator = &checker->sequences.graphs.data[n];
    CHL_TRY(
        chl_fst_compose_with(&checker->common, numerator, &checker->matcher, MAX_COMMON_STATES));
    if (chl_fst_is_empty(&checker->common)) {
      return chl_fail(CHL_INVALID, "the graph can produce no label sequence of numerator %zu", n);
    }
  }
  return CHL_OK;
}
