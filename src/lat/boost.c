#include "lat/boost.h"

#include "base/sort.h"
#include "lat/prepare.h"
#include "lat/times.h"

// `begin` is the place of the frames in the reference.
static chl_status boost_weight(chl_weight *weight, chl_span frames, chl_span reference,
                               int32_t begin, const chl_boosting *boosting) {
  const chl_transition_model *model = boosting->model;
  const chl_span silence = boosting->silence_phones;
  CHL_TRY(chl_check_transition_ids(model, frames.data, frames.size));
  double errors = 0;
  for (size_t i = 0; i < frames.size; i++) {
    const int32_t phone = chl_transition_of(model, frames.data[i])->phone;
    if (phone == chl_transition_of(model, reference.data[(size_t)begin + i])->phone) continue;
    errors +=
        chl_sorted_ints_contain(silence.data, silence.size, phone) ? boosting->silence_error : 1;
  }
  weight->graph = (float)(weight->graph - boosting->factor * errors);
  return CHL_OK;
}

static chl_status boost(chl_fst *lattice, int32_t *times, chl_span reference,
                        const chl_boosting *boosting) {
  int32_t num_frames;
  CHL_TRY(chl_lattice_state_times(times, &num_frames, lattice));
  if ((size_t)num_frames != reference.size) {
    return chl_fail(CHL_INVALID, "the lattice has %d frames, but its alignment has %zu", num_frames,
                    reference.size);
  }
  for (int32_t s = 0; s < lattice->num_states; s++) {
    for (chl_arc *arc = chl_arcs_begin(lattice, s); arc != chl_arcs_end(lattice, s); arc++) {
      CHL_TRY(
          boost_weight(&arc->weight, chl_arc_frames(lattice, arc), reference, times[s], boosting));
    }
    if (!chl_fst_is_final(lattice, s)) continue;
    CHL_TRY(boost_weight(&lattice->final[s], chl_final_frames(lattice, s), reference, times[s],
                         boosting));
  }
  return CHL_OK;
}

chl_status chl_lattice_boost(chl_fst *lattice, chl_span reference, const chl_boosting *boosting) {
  CHL_TRY(chl_context(chl_check_transition_ids(boosting->model, reference.data, reference.size),
                      "its alignment"));
  CHL_TRY(chl_lattice_prepare(lattice));
  int32_t *times = chl_alloc((size_t)lattice->num_states, sizeof *times);
  if (times == NULL) return CHL_NOMEM;
  const chl_status status = boost(lattice, times, reference, boosting);
  chl_free(times);
  return status;
}
