// The denominator laid out for the CPU kernels: den_matrix.h with its states renumbered, and both
// matrices cut into slices of a few rows that a kernel sums side by side.
#ifndef CHL_LOSS_CPU_PLAN_H
#define CHL_LOSS_CPU_PLAN_H

#include "loss/den_graph.h"
#include "loss/den_state.h"

enum {
  CHL_SLICE_ROWS = 4,
  // Columns are stored multiplied by this, so that an x86 address can scale them to any width.
  CHL_COLUMN_UNIT = 8,
};

// One entry of each row of a slice. Rows that have run out have a weight of zero.
typedef struct {
  uint32_t columns[CHL_SLICE_ROWS];
  float weights[CHL_SLICE_ROWS];
} chl_slice_entry;

typedef struct {
  int32_t length;  // Its entries follow those of the slice before.
  int32_t rows[CHL_SLICE_ROWS];
  chl_den_state states[CHL_SLICE_ROWS];
} chl_slice;

typedef struct {
  chl_slice *slices;
  chl_slice_entry *entries;
} chl_sliced_matrix;

typedef struct {
  int32_t num_states, num_pdfs;  // Unreachable states pad num_states to whole slices.
  float *initial;
  chl_sliced_matrix incoming;  // W.
  chl_sliced_matrix outgoing;  // W'. Its rows come in the order of their numbers.
  const chl_den_graph *graph;  // Set instead of the matrices for a graph that has no such form.
} chl_cpu_plan;

// The graph must outlive the plan.
CHL_MUST_USE chl_status chl_cpu_plan_init(chl_cpu_plan *out, const chl_den_graph *graph);
void chl_cpu_plan_clear(chl_cpu_plan *plan);

#endif
