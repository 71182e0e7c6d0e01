#include "fst/breadth_first.h"

#include "fst/connect.h"

chl_status chl_fst_sort_breadth_first(chl_fst *fst) {
  if (chl_fst_is_empty(fst)) return CHL_OK;
  int32_t *new_ids = chl_alloc((size_t)fst->num_states, 2 * sizeof *new_ids);
  if (new_ids == NULL) return CHL_NOMEM;
  int32_t *queue = new_ids + fst->num_states, found = 1;
  for (int32_t s = 0; s < fst->num_states; s++) new_ids[s] = CHL_NO_STATE;
  new_ids[fst->start] = 0;
  queue[0] = fst->start;
  for (int32_t i = 0; i < found; i++) {
    const chl_arc *end = chl_arcs_end(fst, queue[i]);
    for (const chl_arc *arc = chl_arcs_begin(fst, queue[i]); arc != end; arc++) {
      if (new_ids[arc->next] != CHL_NO_STATE) continue;
      new_ids[arc->next] = found;
      queue[found++] = arc->next;
    }
  }
  const chl_status status = chl_fst_renumber(fst, new_ids, NULL);
  chl_free(new_ids);
  return status;
}
