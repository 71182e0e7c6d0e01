// Alphas are logarithms in double precision, so no path is lost however long or improbable the
// utterance.
//
// The backward pass needs no betas. A state's occupancy at time t + 1 is shared among the arcs that
// enter it, each in proportion to its term of the state's alpha; an arc's share is its posterior,
// and adds to the occupancy of its source at time t.
#include "loss/cpu/log_numerator.h"

#include <math.h>
#include <string.h>

#include "base/macros.h"
#include "base/tensor.h"
#include "loss/checkpoints.h"

static double *alpha_at(const chl_log_numerator *n, int32_t t) {
  return n->log_alpha + chl_alpha_slot(t, n->interval) * n->task->graph.sizes.state_width;
}

static float *outputs_at(const chl_log_numerator *n, int32_t t) {
  return n->column_outputs + (int64_t)(t % n->interval) * n->task->graph.sizes.column_width;
}

static double *occupancy_at(const chl_log_numerator *n, int32_t t) {
  return n->occupancy + (int64_t)(t % 2) * n->task->graph.sizes.state_width;
}

// In a loop of its own, so that the cache misses overlap.
static void gather_outputs(const chl_log_numerator *n, int32_t begin, int32_t end) {
  for (int32_t t = begin; t < end; t++) {
    const void *row = chl_tensor_row(n->task->outputs, n->task->sequence, t);
    const chl_index_range columns = chl_columns_at(&n->task->graph, t);
    float *out = outputs_at(n, t);
    for (int32_t c = columns.begin; c < columns.end; c++) {
      *out++ = chl_element_get(row, n->task->outputs->type, (size_t)n->task->graph.column_pdfs[c]);
    }
  }
}

// What the arcs of a frame read.
typedef struct {
  const double *log_alpha;
  const float *outputs;
  int32_t first_state, first_column;
} frame;

static frame frame_at(const chl_log_numerator *n, int32_t t) {
  return (frame){alpha_at(n, t), outputs_at(n, t), chl_states_at(&n->task->graph, t).begin,
                 chl_columns_at(&n->task->graph, t).begin};
}

static double arc_term(const chl_packed_arc *arc, const frame *f) {
  return f->log_alpha[arc->state - f->first_state] + arc->log_prob +
         f->outputs[arc->column - f->first_column];
}

static void forward_frame(const chl_log_numerator *n, int32_t t) {
  const chl_numerator *graph = &n->task->graph;
  const chl_index_range states = chl_states_at(graph, t + 1);
  const frame f = frame_at(n, t);
  double *next = alpha_at(n, t + 1);
  const chl_packed_arc *arc = graph->in_arcs + graph->in_begin[states.begin];
  for (int32_t s = states.begin; s < states.end; s++) {
    const chl_packed_arc *end = graph->in_arcs + graph->in_begin[s + 1];
    double sum = arc != end ? arc_term(arc++, &f) : -INFINITY;
    while (arc != end) sum = chl_table_log_add(n->log_table, sum, arc_term(arc++, &f));
    *next++ = sum;
  }
}

static void forward_segment(const chl_log_numerator *n, int32_t begin) {
  const int32_t end = begin + CHL_MIN(n->interval, n->task->frames - begin);
  gather_outputs(n, begin, end);
  for (int32_t t = begin; t < end; t++) forward_frame(n, t);
}

static void place_arrays(chl_log_numerator *n) {
  const chl_packed_sequence *sizes = &n->task->graph.sizes;
  n->occupancy = n->task->memory;
  n->log_alpha = n->occupancy + 2 * (int64_t)sizes->state_width;
  n->column_outputs =
      (float *)(n->log_alpha + chl_alpha_slots(n->task->frames, n->interval) * sizes->state_width);
}

// Returns the log-probability, and leaves the occupancies of the last time.
static double end_forward(chl_log_numerator *n) {
  const chl_index_range last = chl_states_at(&n->task->graph, n->task->frames);
  const double *log_alpha = alpha_at(n, n->task->frames);
  const float *final = n->task->graph.final + last.begin;
  double log_prob = -INFINITY, *occupancy = occupancy_at(n, n->task->frames);
  for (int32_t i = 0; i < last.end - last.begin; i++) {
    log_prob = chl_table_log_add(n->log_table, log_prob, log_alpha[i] + final[i]);
  }
  for (int32_t i = 0; i < last.end - last.begin; i++) {
    occupancy[i] = expf((float)(log_alpha[i] + final[i] - log_prob));
  }
  n->total_occupancy = 1;
  return log_prob;
}

double chl_log_numerator_forward(chl_log_numerator *n) {
  place_arrays(n);
  double *first = alpha_at(n, 0);
  for (int32_t s = 0; s < chl_states_at(&n->task->graph, 0).end; s++)
    first[s] = s == 0 ? 0 : -INFINITY;
  for (int64_t t = 0; t < n->task->frames; t += n->interval) forward_segment(n, (int32_t)t);
  return end_forward(n);
}

void chl_log_numerator_backward_frame(chl_log_numerator *n, int32_t t) {
  const chl_numerator *graph = &n->task->graph;
  if (t + 1 < n->task->frames && (t + 1) % n->interval == 0)
    forward_segment(n, t + 1 - n->interval);
  const chl_index_range states = chl_states_at(graph, t + 1);
  const frame f = frame_at(n, t);
  const double *next_alpha = alpha_at(n, t + 1), *later = occupancy_at(n, t + 1);
  const double scale = 1 / n->total_occupancy;
  double *occupancy = occupancy_at(n, t), total = 0;
  memset(occupancy, 0, (size_t)graph->sizes.state_width * sizeof *occupancy);
  for (int32_t s = states.begin, i = 0; s < states.end; s++, i++) {
    if (later[i] < CHL_NEGLIGIBLE_OCCUPANCY) continue;
    for (int32_t a = graph->in_begin[s]; a < graph->in_begin[s + 1]; a++) {
      const chl_packed_arc *arc = &graph->in_arcs[a];
      const double share = scale * later[i] * expf((float)(arc_term(arc, &f) - next_alpha[i]));
      occupancy[arc->state - f.first_state] += share;
      n->task->posteriors[arc->column - f.first_column] += (float)share;
      total += share;
    }
  }
  n->total_occupancy = total;
}
