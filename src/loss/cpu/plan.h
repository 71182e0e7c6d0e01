// The denominator laid out for the CPU kernels: the matrices of den_matrix.h in the groups of
// row_groups.h, with the states renumbered in the order that the forward pass meets them. That pass
// does too little arithmetic to hide the cache misses of scattered writes.
#ifndef CHL_LOSS_CPU_PLAN_H
#define CHL_LOSS_CPU_PLAN_H

#include "loss/den_graph.h"
#include "loss/row_groups.h"

enum {
  // A "place" is a state's or pdf's number times this. An x86 address multiplies an index by at
  // most 8, so one instruction can then turn a place into an offset for up to 16 lanes.
  CHL_PLACE_UNIT = 8,
  // The array of groups ends in this many spare ones, for prefetches to read.
  CHL_PLAN_LOOKAHEAD = 4,
  CHL_BUNDLE_ENTRIES = 3,
};

// A column of the matrix, and its weight in each row of a group.
typedef struct {
  uint32_t column;
  float weights[CHL_GROUP_ROWS];
} chl_cpu_entry;

// One cache line of a group's entries. Entries with no weight pad the group's last.
typedef struct {
  chl_cpu_entry entries[CHL_BUNDLE_ENTRIES];
  uint32_t upcoming;  // A column to prefetch: one that is needed soon, and has not been for long.
} chl_cpu_bundle;

// A row's place and its chl_den_state.
typedef struct {
  uint32_t place, entry_pdf, loop_pdf;
  float loop_prob, initial, entry_leak;
} chl_cpu_row;

typedef struct {
  uint32_t length;  // Its bundles follow those of the group before.
  chl_cpu_row rows[CHL_GROUP_ROWS];
} chl_cpu_group;

typedef struct {
  size_t num_groups;
  chl_cpu_group *groups;
  chl_cpu_bundle *bundles;
} chl_cpu_matrix;

typedef struct {
  int32_t num_states, num_pdfs;  // Unreachable states pad num_states to whole groups.
  int32_t num_columns;           // The states, and then any hubs: the length of an alpha or a g.
  float *initial, *final;
  float *final_by_row;                        // In the order of `outgoing`'s rows.
  chl_cpu_matrix incoming, outgoing;          // The states' rows of W and W'.
  chl_cpu_matrix hub_incoming, hub_outgoing;  // Those of the hubs of hubs.h.
  const chl_den_graph *graph;
  bool by_arcs;  // The graph has no matrix form, so the matrices are empty.
} chl_cpu_plan;

// The graph must outlive the plan.
CHL_MUST_USE chl_status chl_cpu_plan_init(chl_cpu_plan *out, const chl_den_graph *graph);
void chl_cpu_plan_clear(chl_cpu_plan *plan);

#endif
