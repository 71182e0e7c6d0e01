// Every frame of an arc has the arc's posterior, so a compact lattice need not be expanded. A sweep
// through time keeps the arcs that cross the current frame.
#include "lat/posteriors.h"

#include <stdlib.h>

#include "base/intern.h"
#include "lat/forward_backward.h"
#include "lat/prepare.h"
#include "lat/times.h"

typedef struct {
  chl_span frames;  // Those still to come.
  double posterior;
} crossing;

typedef struct {
  chl_arena arena;
  chl_path_sums sums;
  CHL_VEC(crossing) crossings;
  chl_intern ids;      // The transition-ids of the current frame.
  chl_doubles totals;  // One for each of those.
} sweep;

static chl_status add_crossing(chl_posteriors *out, sweep *s, chl_span frames, chl_weight weight,
                               double posterior) {
  out->acoustic_log_likelihood -= posterior * weight.acoustic;
  if (frames.size == 0 || (float)posterior == 0) return CHL_OK;
  return chl_vec_push(&s->crossings, (crossing){frames, posterior});
}

static chl_status leave_state(chl_posteriors *out, sweep *s, const chl_fst *lattice,
                              int32_t state) {
  for (const chl_arc *arc = chl_arcs_begin(lattice, state); arc != chl_arcs_end(lattice, state);
       arc++) {
    CHL_TRY(add_crossing(out, s, chl_arc_frames(lattice, arc), arc->weight,
                         chl_arc_posterior(&s->sums, lattice, state, arc)));
  }
  if (!chl_fst_is_final(lattice, state)) return CHL_OK;
  return add_crossing(out, s, chl_final_frames(lattice, state), lattice->final[state],
                      chl_final_posterior(&s->sums, state));
}

static int compare_entries(const void *a, const void *b) {
  const chl_sparse_entry *x = a, *y = b;
  return (x->index > y->index) - (x->index < y->index);
}

static chl_status add_frame(chl_sparse *frames, sweep *s) {
  chl_intern_reset(&s->ids);
  s->totals.size = 0;
  const size_t first = frames->entries.size;
  size_t kept = 0;
  for (size_t i = 0; i < s->crossings.size; i++) {
    crossing arc = s->crossings.data[i];
    int32_t id;
    CHL_TRY(chl_intern_add(&id, &s->ids, arc.frames.data, sizeof(int32_t)));
    if ((size_t)id == s->totals.size) {
      CHL_TRY(chl_vec_push(&s->totals, 0));
      CHL_TRY(chl_vec_push(&frames->entries, (chl_sparse_entry){.index = arc.frames.data[0]}));
    }
    s->totals.data[id] += arc.posterior;
    arc.frames.data++;
    if (--arc.frames.size > 0) s->crossings.data[kept++] = arc;
  }
  s->crossings.size = kept;
  for (size_t i = 0; i < s->totals.size; i++) {
    frames->entries.data[first + i].value = (float)s->totals.data[i];
  }
  if (s->totals.size > 1) {
    qsort(frames->entries.data + first, s->totals.size, sizeof(chl_sparse_entry), compare_entries);
  }
  return chl_sparse_end_row(frames);
}

static chl_status sweep_frames(chl_posteriors *out, sweep *s, const chl_fst *lattice) {
  int32_t *times = chl_arena_array(&s->arena, int32_t, (size_t)lattice->num_states);
  int32_t *next_at_time = chl_arena_array(&s->arena, int32_t, (size_t)lattice->num_states);
  CHL_TRY(s->arena.status);
  int32_t num_frames;
  CHL_TRY(chl_lattice_state_times(times, &num_frames, lattice));
  int32_t *first_at_time = chl_arena_array(&s->arena, int32_t, (size_t)num_frames + 1);
  CHL_TRY(s->arena.status);
  for (int32_t t = 0; t <= num_frames; t++) first_at_time[t] = CHL_NO_STATE;
  for (int32_t state = 0; state < lattice->num_states; state++) {
    next_at_time[state] = first_at_time[times[state]];
    first_at_time[times[state]] = state;
  }

  CHL_TRY(chl_path_sums_init(&s->sums, lattice, 1, 1));
  CHL_TRY(chl_forward_backward(&s->sums, lattice));
  out->log_likelihood = s->sums.total;
  for (int32_t t = 0; t <= num_frames; t++) {
    for (int32_t state = first_at_time[t]; state != CHL_NO_STATE; state = next_at_time[state]) {
      CHL_TRY(leave_state(out, s, lattice, state));
    }
    if (t < num_frames) CHL_TRY(add_frame(&out->frames, s));
  }
  return CHL_OK;
}

chl_status chl_lattice_posteriors(chl_posteriors *out, chl_fst *lattice) {
  chl_sparse_reset(&out->frames, 0);
  out->log_likelihood = out->acoustic_log_likelihood = 0;
  CHL_TRY(chl_lattice_prepare(lattice));
  sweep s = {0};
  const chl_status status = sweep_frames(out, &s, lattice);
  chl_arena_clear(&s.arena);
  chl_path_sums_clear(&s.sums);
  chl_vec_clear(&s.crossings);
  chl_intern_clear(&s.ids);
  chl_vec_clear(&s.totals);
  return status;
}

void chl_posteriors_clear(chl_posteriors *posteriors) {
  chl_sparse_clear(&posteriors->frames);
  posteriors->log_likelihood = posteriors->acoustic_log_likelihood = 0;
}
