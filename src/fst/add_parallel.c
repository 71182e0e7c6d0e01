#include "fst/add_parallel.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/log_math.h"
#include "fst/connect.h"
#include "fst/epsilon.h"
#include "fst/sum_epsilons.h"

static int by_label_and_destination(const void *left, const void *right) {
  const chl_arc *a = left, *b = right;
  if (a->ilabel != b->ilabel) return a->ilabel < b->ilabel ? -1 : 1;
  if (a->next != b->next) return a->next < b->next ? -1 : 1;
  return (a->weight.graph > b->weight.graph) - (a->weight.graph < b->weight.graph);
}

void chl_fst_add_parallel_arcs(chl_fst *fst) {
  if (chl_fst_num_arcs(fst) == 0) return;
  size_t kept = 0;
  for (int32_t state = 0; state < fst->num_states; state++) {
    const size_t begin = fst->arc_begin[state], end = fst->arc_begin[state + 1];
    qsort(fst->arcs + begin, end - begin, sizeof *fst->arcs, by_label_and_destination);
    fst->arc_begin[state] = kept;
    for (size_t i = begin; i < end;) {
      chl_arc arc = fst->arcs[i++];
      double log_sum = -arc.weight.graph;
      for (; i < end && fst->arcs[i].ilabel == arc.ilabel && fst->arcs[i].next == arc.next; i++) {
        log_sum = chl_log_add(log_sum, -fst->arcs[i].weight.graph);
      }
      arc.weight = chl_tropical((float)-log_sum);
      fst->arcs[kept++] = arc;
    }
  }
  fst->arc_begin[fst->num_states] = kept;
}

chl_status chl_fst_remove_epsilons_adding(chl_fst *fst) {
  if (chl_fst_is_empty(fst)) return chl_fst_connect(fst);
  chl_fst summed = {0};
  const chl_status status = chl_fst_sum_epsilons(&summed, fst);
  if (status == CHL_INVALID) {
    chl_warn("%s, so of alternative paths only the best is counted", chl_error_message());
    return chl_fst_remove_epsilons(fst);
  }
  CHL_TRY(status);
  chl_fst_move(fst, &summed);
  return chl_fst_connect(fst);
}
