// Alphas are logarithms in double precision, so no path is lost however long or improbable the
// utterance.
//
// The backward pass needs no betas. A state's occupancy at time t + 1 is shared among the arcs that
// enter it, each in proportion to its term of the state's alpha; an arc's share is its posterior,
// and adds to the occupancy of its source at time t.
#include "loss/cpu/numerator.h"

#include <math.h>
#include <string.h>

#include "base/macros.h"
#include "base/tensor.h"

// Occupancy is only ever shared out, so leaving some behind changes no posterior by more than that.
// Most states of a long utterance have far less than this, which is itself far below rounding.
static const double negligible_occupancy = 1e-15;

_Static_assert(sizeof(chl_column_cell) == sizeof(double), "a cell has 8 bytes");

chl_cpu_numerator chl_cpu_numerator_of(const chl_loss_call *call, int32_t sequence, int32_t frames,
                                       void *cells) {
  chl_cpu_numerator n = {.graph = chl_packed_numerator(call->packed, sequence), .frames = frames};
  n.log_alpha = (double *)cells + n.graph.sizes.first_cell;
  n.occupancy = n.log_alpha + chl_state_cells(&n.graph.sizes);
  n.columns = (chl_column_cell *)(n.occupancy + 2 * (int64_t)n.graph.sizes.num_states);
  return n;
}

// In a loop of its own, so that the cache misses overlap.
static void gather_outputs(const chl_cpu_numerator *n, const chl_tensor *outputs,
                           int32_t sequence) {
  for (int32_t t = 0; t < n->frames; t++) {
    const void *row = chl_tensor_row(outputs, sequence, t);
    const chl_frame_span columns = chl_columns_at(&n->graph, t);
    for (int32_t c = columns.begin; c < columns.end; c++) {
      const float output = chl_element_get(row, outputs->type, (size_t)n->graph.column_pdfs[c]);
      n->columns[columns.offset + c] = (chl_column_cell){output, 0};
    }
  }
}

static double arc_term(const chl_packed_arc *arc, const double *log_alpha,
                       const chl_column_cell *columns) {
  return log_alpha[arc->state] + arc->log_prob + columns[arc->column].output;
}

static void forward_frame(const chl_cpu_numerator *n, const chl_log_table *table, int32_t t) {
  const chl_numerator *graph = &n->graph;
  const chl_frame_span states = chl_states_at(graph, t + 1);
  const double *log_alpha = n->log_alpha + chl_states_at(graph, t).offset;
  const chl_column_cell *columns = n->columns + chl_columns_at(graph, t).offset;
  const chl_packed_arc *arc = graph->in_arcs + graph->in_begin[states.begin];
  for (int32_t s = states.begin; s < states.end; s++) {
    const chl_packed_arc *end = graph->in_arcs + graph->in_begin[s + 1];
    double sum = arc != end ? arc_term(arc++, log_alpha, columns) : -INFINITY;
    while (arc != end) sum = chl_table_log_add(table, sum, arc_term(arc++, log_alpha, columns));
    n->log_alpha[states.offset + s] = sum;
  }
}

double chl_numerator_forward(const chl_cpu_numerator *n, const chl_log_table *table,
                             const chl_tensor *outputs, int32_t sequence) {
  if (n->graph.sizes.form == CHL_NUMERATOR_ABSENT) return 0;
  gather_outputs(n, outputs, sequence);
  const chl_frame_span first = chl_states_at(&n->graph, 0);
  for (int32_t s = first.begin; s < first.end; s++) n->log_alpha[s] = s == 0 ? 0 : -INFINITY;
  for (int32_t t = 0; t < n->frames; t++) forward_frame(n, table, t);
  const chl_frame_span last = chl_states_at(&n->graph, n->frames);
  double sum = -INFINITY;
  for (int32_t s = last.begin; s < last.end; s++) {
    sum = chl_table_log_add(table, sum, n->log_alpha[last.offset + s] + n->graph.final[s]);
  }
  return sum;
}

static double *occupancy_at(const chl_cpu_numerator *n, int32_t t) {
  return n->occupancy + (int64_t)(t % 2) * n->graph.sizes.num_states;
}

// Returns the total occupancy at time t. It is one but for rounding, which `scale` undoes.
static double backward_frame(const chl_cpu_numerator *n, int32_t t, double scale) {
  const chl_numerator *graph = &n->graph;
  const chl_frame_span sources = chl_states_at(graph, t), states = chl_states_at(graph, t + 1);
  const double *log_alpha = n->log_alpha + sources.offset, *later = occupancy_at(n, t + 1);
  chl_column_cell *columns = n->columns + chl_columns_at(graph, t).offset;
  double *occupancy = occupancy_at(n, t), total = 0;
  for (int32_t s = sources.begin; s < sources.end; s++) occupancy[s] = 0;
  for (int32_t s = states.begin; s < states.end; s++) {
    if (later[s] < negligible_occupancy) continue;
    for (int32_t a = graph->in_begin[s]; a < graph->in_begin[s + 1]; a++) {
      const chl_packed_arc *arc = &graph->in_arcs[a];
      const double gap = arc_term(arc, log_alpha, columns) - n->log_alpha[states.offset + s];
      const double share = scale * later[s] * expf((float)gap);
      occupancy[arc->state] += share;
      columns[arc->column].posterior += (float)share;
      total += share;
    }
  }
  return total;
}

void chl_numerator_backward(const chl_cpu_numerator *n, double log_prob) {
  if (n->graph.sizes.form == CHL_NUMERATOR_ABSENT) return;
  const chl_frame_span last = chl_states_at(&n->graph, n->frames);
  double *occupancy = occupancy_at(n, n->frames), total = 1;
  for (int32_t s = last.begin; s < last.end; s++) {
    occupancy[s] = expf((float)(n->log_alpha[last.offset + s] + n->graph.final[s] - log_prob));
  }
  for (int32_t t = n->frames - 1; t >= 0; t--) total = backward_frame(n, t, 1 / total);
}
