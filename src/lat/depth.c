#include "lat/depth.h"

#include "lat/prepare.h"
#include "lat/times.h"

chl_status chl_lattice_depth(chl_depth *out, chl_fst *lattice) {
  CHL_TRY(chl_lattice_prepare(lattice));
  int32_t *times = chl_alloc((size_t)lattice->num_states, sizeof *times);
  if (times == NULL) return CHL_NOMEM;
  const chl_status status = chl_lattice_state_times(times, &out->num_frames, lattice);
  chl_free(times);
  CHL_TRY(status);
  if (out->num_frames == 0) return chl_fail(CHL_INVALID, "the lattice has no transition-ids");
  size_t crossings = 0;
  for (int32_t state = 0; state < lattice->num_states; state++) {
    for (const chl_arc *arc = chl_arcs_begin(lattice, state); arc != chl_arcs_end(lattice, state);
         arc++) {
      crossings += chl_arc_frames(lattice, arc).size;
    }
    crossings += chl_final_frames(lattice, state).size;
  }
  out->depth = (float)crossings / (float)out->num_frames;
  return CHL_OK;
}
