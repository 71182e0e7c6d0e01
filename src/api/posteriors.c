// The posteriors of a lattice's arcs and frames.
#include "lat/posteriors.h"

#include "chainlat/lattice.h"
#include "fst/sort.h"
#include "hmm/transition_model.h"
#include "lat/forward_backward.h"

typedef struct {
  chl_fst sorted;
  chl_ints order;  // The lattice's state for each of `sorted`.
  chl_path_sums sums;
} arc_scratch;

static chl_status find_arc_posteriors(double *posteriors, arc_scratch *s, const chl_fst *lattice) {
  if (chl_fst_is_empty(lattice)) return chl_fail(CHL_INVALID, "the lattice has no path");
  CHL_TRY(chl_fst_check_costs(lattice));
  CHL_TRY(chl_fst_top_order(&s->order, lattice));
  CHL_TRY(chl_fst_copy(&s->sorted, lattice));
  CHL_TRY(chl_fst_sort_states(&s->sorted, s->order.data));
  CHL_TRY(chl_path_sums_init(&s->sums, &s->sorted, 1, 1));
  CHL_TRY(chl_forward_backward(&s->sums, &s->sorted));
  for (int32_t state = 0; posteriors != NULL && state < lattice->num_states; state++) {
    size_t original = lattice->arc_begin[s->order.data[state]];
    for (size_t i = s->sorted.arc_begin[state]; i < s->sorted.arc_begin[state + 1]; i++) {
      posteriors[original++] = chl_arc_posterior(&s->sums, &s->sorted, state, &s->sorted.arcs[i]);
    }
  }
  return CHL_OK;
}

chl_status chl_lattice_arc_posteriors(double *posteriors, double *log_total,
                                      const chl_fst *lattice) {
  arc_scratch s = {0};
  const chl_status status = find_arc_posteriors(posteriors, &s, lattice);
  *log_total = s.sums.total;
  chl_fst_clear(&s.sorted);
  chl_vec_clear(&s.order);
  chl_path_sums_clear(&s.sums);
  return status;
}

// Makes transition-ids pdf + 1, since 0 would be epsilon.
static chl_status relabel(int32_t *ids, size_t count, const chl_transition_model *model) {
  CHL_TRY(chl_check_transition_ids(model, ids, count));
  for (size_t i = 0; i < count; i++) ids[i] = chl_transition_of(model, ids[i])->pdf + 1;
  return CHL_OK;
}

static chl_status relabel_lattice(chl_fst *lattice, const chl_transition_model *model) {
  if (lattice->kind == CHL_FST_COMPACT_LATTICE) {
    return relabel(lattice->strings.symbols.data, lattice->strings.symbols.size, model);
  }
  for (size_t i = 0; i < chl_fst_num_arcs(lattice); i++) {
    int32_t *label = &lattice->arcs[i].ilabel;
    if (*label != CHL_EPSILON) CHL_TRY(relabel(label, 1, model));
  }
  return CHL_OK;
}

static chl_status list_entries(chl_frame_posterior **out, size_t *count, const chl_sparse *frames,
                               int32_t first_id) {
  *out = chl_alloc(frames->entries.size, sizeof **out);
  if (*out == NULL) return CHL_NOMEM;
  *count = frames->entries.size;
  for (size_t frame = 0; frame < frames->ends.size; frame++) {
    for (size_t i = chl_sparse_begin(frames, frame); i < frames->ends.data[frame]; i++) {
      const chl_sparse_entry entry = frames->entries.data[i];
      (*out)[i] = (chl_frame_posterior){(int32_t)frame, entry.index - first_id, entry.value};
    }
  }
  return CHL_OK;
}

chl_status chl_lattice_frame_posteriors(chl_frame_posterior **out, size_t *count,
                                        const chl_fst *lattice, const chl_transition_model *model) {
  *out = NULL;
  *count = 0;
  chl_fst copy = {0};
  chl_posteriors posteriors = {0};
  chl_status status = chl_fst_copy(&copy, lattice);
  if (status == CHL_OK && model != NULL) status = relabel_lattice(&copy, model);
  if (status == CHL_OK) status = chl_lattice_posteriors(&posteriors, &copy);
  if (status == CHL_OK) status = list_entries(out, count, &posteriors.frames, model != NULL);
  chl_posteriors_clear(&posteriors);
  chl_fst_clear(&copy);
  return status;
}
