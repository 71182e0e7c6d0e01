#include "chain/untimed.h"

#include "chain/overflow.h"
#include "fst/connect.h"
#include "fst/determinize.h"
#include "fst/epsilon.h"
#include "fst/map.h"
#include "fst/minimize.h"
#include "hmm/expand.h"

static chl_status draw_alignment(chl_supervision *supervision, const chl_transition_model *model,
                                 chl_random *random) {
  const chl_fst *fst = &supervision->fst;
  CHL_TRY(chl_vec_resize(&supervision->alignment_pdfs, (size_t)supervision->frames_per_sequence));
  for (int32_t t = 0, state = fst->start; t < supervision->frames_per_sequence; t++) {
    const size_t num_arcs = fst->arc_begin[state + 1] - fst->arc_begin[state];
    const chl_arc *arc = chl_arcs_begin(fst, state) + chl_random_below(random, num_arcs);
    supervision->alignment_pdfs.data[t] = chl_transition_of(model, arc->ilabel)->pdf;
    state = arc->next;
  }
  return CHL_OK;
}

// A self-loop on the first frame stays: it is all that remains of a phone that the cut divided.
static void erase_self_loops(chl_fst *fst, const chl_transition_model *model) {
  for (size_t i = fst->arc_begin[1]; i < chl_fst_num_arcs(fst); i++) {
    chl_arc *arc = &fst->arcs[i];
    if (chl_transition_of(model, arc->ilabel)->is_self_loop) {
      arc->ilabel = arc->olabel = CHL_EPSILON;
    }
  }
}

// Makes `fst` the graph of the one sequence.
static chl_status adopt_graph(chl_supervision *supervision, chl_fst *fst,
                              const chl_transition_model *model) {
  CHL_TRY(chl_check_no_overflow(fst));
  CHL_TRY(chl_vec_resize_zeroed(&supervision->sequence_fsts, 1));
  chl_fst_move(&supervision->sequence_fsts.data[0], fst);
  supervision->label_dim = model->num_pdfs;
  return CHL_OK;
}

chl_status chl_make_unconstrained(chl_supervision *supervision, const chl_transition_model *model,
                                  chl_random *random, int32_t max_states) {
  chl_fst *fst = &supervision->fst;
  CHL_TRY(chl_check_transition_labels(fst, model));
  CHL_TRY(draw_alignment(supervision, model, random));
  erase_self_loops(fst, model);
  CHL_TRY(chl_fst_determinize(fst, max_states));
  CHL_TRY(chl_fst_minimize(fst));
  CHL_TRY(chl_add_self_loops(fst, model, CHL_FREE_TRANSITIONS, max_states));
  chl_relabel_to_pdfs(fst, model);
  CHL_TRY(chl_fst_determinize(fst, max_states));
  CHL_TRY(chl_fst_minimize(fst));
  if (chl_fst_is_empty(fst)) return chl_fail(CHL_INVALID, "every path has an infinite cost");
  return adopt_graph(supervision, fst, model);
}

// Kaldi's numerator takes state 0 to be the start.
static chl_status move_start_to_zero(chl_fst *fst) {
  if (chl_fst_is_empty(fst) || fst->start == 0) return CHL_OK;
  int32_t *new_ids = chl_alloc((size_t)fst->num_states, sizeof *new_ids);
  if (new_ids == NULL) return CHL_NOMEM;
  for (int32_t s = 0; s < fst->num_states; s++) new_ids[s] = s;
  new_ids[0] = fst->start;
  new_ids[fst->start] = 0;
  const chl_status status = chl_fst_renumber(fst, new_ids, NULL);
  chl_free(new_ids);
  return status;
}

chl_status chl_supervision_from_training_graph(chl_supervision *out, chl_fst *graph,
                                               const chl_transition_model *model,
                                               int32_t num_frames) {
  chl_supervision_clear(out);
  CHL_TRY(chl_check_transition_labels(graph, model));
  CHL_TRY(chl_fst_check_costs(graph));
  chl_fst_project(graph, CHL_INPUT_LABELS);
  CHL_TRY(chl_fst_remove_epsilons(graph));
  CHL_TRY(move_start_to_zero(graph));
  chl_relabel_to_pdfs(graph, model);
  *out = (chl_supervision){.weight = 1, .num_sequences = 1, .frames_per_sequence = num_frames};
  return adopt_graph(out, graph, model);
}

// A breadth-first search. `depths` counts from 1, so that 0 marks a state not yet seen.
static chl_status check_fits(const chl_fst *fst, int32_t num_frames, chl_arena *arena) {
  int32_t *depths = chl_arena_array(arena, int32_t, fst->num_states);
  int32_t *queue = chl_arena_array(arena, int32_t, fst->num_states);
  CHL_TRY(arena->status);
  int32_t count = 0;
  if (!chl_fst_is_empty(fst)) depths[queue[count++] = fst->start] = 1;
  for (int32_t i = 0; i < count; i++) {
    const int32_t state = queue[i], needed = depths[state] - 1;
    if (chl_fst_is_final(fst, state)) {
      if (needed <= num_frames) return CHL_OK;
      return chl_fail(CHL_INVALID, "too short for its transcript, which needs %d frames and has %d",
                      needed, num_frames);
    }
    for (const chl_arc *arc = chl_arcs_begin(fst, state); arc != chl_arcs_end(fst, state); arc++) {
      if (depths[arc->next] == 0) depths[queue[count++] = arc->next] = depths[state] + 1;
    }
  }
  return chl_fail(CHL_INVALID, "the graph is empty");
}

chl_status chl_check_fits_frames(const chl_fst *fst, int32_t num_frames) {
  chl_arena arena = {0};
  const chl_status status = check_fits(fst, num_frames, &arena);
  chl_arena_clear(&arena);
  return status;
}
