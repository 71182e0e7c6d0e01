#include "lat/times.h"

#include "base/macros.h"

static chl_status advance(int32_t *out, int32_t time, chl_span frames) {
  if (frames.size > (size_t)(INT32_MAX - time)) {
    return chl_fail(CHL_LIMIT, "the lattice has more than %d frames", INT32_MAX);
  }
  *out = time + (int32_t)frames.size;
  return CHL_OK;
}

chl_status chl_lattice_state_times(int32_t *times, int32_t *num_frames, const chl_fst *lattice) {
  *num_frames = 0;
  for (int32_t state = 0; state < lattice->num_states; state++) times[state] = CHL_NO_TIME;
  if (chl_fst_is_empty(lattice)) return CHL_OK;
  times[lattice->start] = 0;
  for (int32_t state = lattice->start; state < lattice->num_states; state++) {
    if (times[state] == CHL_NO_TIME) continue;
    int32_t end;
    for (const chl_arc *arc = chl_arcs_begin(lattice, state); arc != chl_arcs_end(lattice, state);
         arc++) {
      if (arc->next <= state) {
        return chl_fail(CHL_INVALID, "the lattice is not topologically sorted");
      }
      CHL_TRY(advance(&end, times[state], chl_arc_frames(lattice, arc)));
      if (times[arc->next] != CHL_NO_TIME && times[arc->next] != end) {
        return chl_fail(CHL_INVALID, "paths of %d and of %d frames meet in one state",
                        times[arc->next], end);
      }
      times[arc->next] = end;
    }
    if (chl_fst_is_final(lattice, state)) {
      CHL_TRY(advance(&end, times[state], chl_final_frames(lattice, state)));
      *num_frames = CHL_MAX(*num_frames, end);
    }
  }
  return CHL_OK;
}

chl_status chl_lattice_latest_times(int32_t *times, const chl_fst *lattice) {
  memset(times, 0, (size_t)lattice->num_states * sizeof *times);
  for (int32_t state = 0; state < lattice->num_states; state++) {
    const chl_arc *last = chl_arcs_end(lattice, state);
    for (const chl_arc *arc = chl_arcs_begin(lattice, state); arc != last; arc++) {
      int32_t end;
      CHL_TRY(advance(&end, times[state], chl_arc_frames(lattice, arc)));
      times[arc->next] = CHL_MAX(times[arc->next], end);
    }
  }
  return CHL_OK;
}
