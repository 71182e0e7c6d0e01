#include "align/compiled.h"

#include "align/viterbi.h"
#include "hmm/expand.h"
#include "hmm/self_loops.h"
#include "prof/range.h"

// As in Kaldi, whose recipes' narrow beams count on it.
enum { MIN_ACTIVE = 20 };

typedef struct {
  chl_align_graph graph;
  chl_align_costs costs;
  chl_viterbi_path path;
} scratch;

// Choosing between a state's self-loop and leaving has one scale, and choosing the way out another.
static float transition_cost(const chl_transition_model *model, int32_t id,
                             const chl_compiled_options *options) {
  const chl_transition *transition = chl_transition_of(model, id);
  if (transition->is_self_loop) return options->self_loop_scale * -transition->log_prob;
  const float leaving = chl_cost_of_leaving(model, chl_self_loop_of(model, id));
  return options->self_loop_scale * leaving +
         options->transition_scale * (-transition->log_prob - leaving);
}

static chl_status add_arcs(chl_align_graph *out, const chl_fst *graph, int32_t state,
                           int32_t offset, const chl_transition_model *model,
                           const chl_compiled_options *options) {
  for (const chl_arc *arc = chl_arcs_begin(graph, state); arc < chl_arcs_end(graph, state); arc++) {
    chl_align_arc added = {arc->next + offset, CHL_NO_COLUMN, arc->ilabel, arc->weight.graph};
    if (arc->ilabel == CHL_EPSILON) {
      out->has_epsilons = true;
    } else {
      added.column = chl_transition_of(model, arc->ilabel)->pdf;
      added.cost += transition_cost(model, arc->ilabel, options);
    }
    if (added.cost < INFINITY) CHL_TRY(chl_vec_push(&out->arcs, added));
  }
  return CHL_OK;
}

// A careful graph goes on from its final states into a copy that has none.
static chl_status convert(chl_align_graph *out, const chl_fst *graph,
                          const chl_transition_model *model, const chl_compiled_options *options) {
  if (chl_fst_num_arcs(graph) + (size_t)graph->num_states > INT32_MAX / 2) {
    return chl_fail(CHL_LIMIT, "the graph has over 2^30 states and arcs");
  }
  out->start = graph->start;
  out->has_epsilons = options->careful;
  for (int32_t copy = 0; copy <= options->careful; copy++) {
    for (int32_t state = 0; state < graph->num_states; state++) {
      chl_align_state added = {.first_arc = (int32_t)out->arcs.size,
                               .final_cost = copy == 0 ? graph->final[state].graph : INFINITY};
      CHL_TRY(add_arcs(out, graph, state, copy * graph->num_states, model, options));
      if (options->careful && added.final_cost < INFINITY) {
        const int32_t again = graph->num_states + graph->start;
        CHL_TRY(
            chl_vec_push(&out->arcs, (chl_align_arc){again, CHL_NO_COLUMN, 0, added.final_cost}));
      }
      added.end_arc = (int32_t)out->arcs.size;
      CHL_TRY(chl_vec_push(&out->states, added));
    }
  }
  return CHL_OK;
}

static chl_status check(const chl_fst *graph, const chl_transition_model *model,
                        const chl_outputs *outputs) {
  if (chl_fst_is_empty(graph)) return chl_fail(CHL_INVALID, "its graph is empty");
  if (outputs->frames == 0) return chl_fail(CHL_INVALID, "it has no frames");
  CHL_TRY(chl_fst_check_costs(graph));
  CHL_TRY(chl_check_transition_labels(graph, model));
  char owner[sizeof model->origin.text + 32];
  snprintf(owner, sizeof owner, "the pdfs of the model%s", model->origin.text);
  return chl_outputs_check_columns(outputs, model->num_pdfs, owner);
}

static chl_status search(chl_compiled_alignment *out, scratch *work,
                         const chl_compiled_options *options) {
  chl_viterbi_options beams = {.beam = options->beam,
                               .min_active = MIN_ACTIVE,
                               .max_active = INT32_MAX,
                               .ceiling = INFINITY};
  CHL_TRY(chl_align_costs_prepare(&work->costs));
  CHL_TRY(chl_viterbi(&work->path, &work->graph, &work->costs, &beams));
  out->was_retried = work->path.cost == INFINITY && options->retry_beam != 0;
  if (out->was_retried) {
    beams.beam = options->retry_beam;
    CHL_TRY(chl_viterbi(&work->path, &work->graph, &work->costs, &beams));
  }
  const int32_t frames = work->costs.outputs.frames;
  if (work->path.cost == INFINITY) {
    return chl_fail(CHL_INVALID, "no path of %d frames reaches the end of its graph with beam %g",
                    frames, beams.beam);
  }
  out->score = work->costs.best_total - work->path.cost;
  CHL_TRY(chl_vec_resize(&out->transition_ids, (size_t)frames));
  for (size_t i = 0; i < work->path.runs.size; i++) {
    const chl_label_run run = work->path.runs.data[i];
    for (int32_t frame = run.begin; frame < run.end; frame++) {
      out->transition_ids.data[frame] = run.label;
    }
  }
  return CHL_OK;
}

chl_status chl_align_compiled(chl_compiled_alignment *out, const chl_fst *graph,
                              const chl_transition_model *model, chl_outputs outputs,
                              const chl_compiled_options *options) {
  CHL_BLOCK_RANGE("align");
  CHL_TRY(check(graph, model, &outputs));
  scratch work = {.costs = {.outputs = outputs, .scale = options->acoustic_scale}};
  chl_status status = convert(&work.graph, graph, model, options);
  if (status == CHL_OK) status = search(out, &work, options);
  chl_align_graph_clear(&work.graph);
  chl_align_costs_clear(&work.costs);
  chl_vec_clear(&work.path.runs);
  return status;
}
