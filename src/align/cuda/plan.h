// What the host and the alignment kernel tell each other. A job is one utterance, for one block.
#ifndef CHL_ALIGN_CUDA_PLAN_H
#define CHL_ALIGN_CUDA_PLAN_H

#include "align/align_arc.h"
#include "align/filler_rules.h"
#include "chainlat/loss.h"
#include "lang/column_pair.h"

// A move is a byte that tells which of the arcs into a state was best.
enum { CHL_MAX_ARCS_IN = 256 };

// The arcs are reversed: a state has those that enter it, in the order of their sources, and their
// `next` is the source.
typedef struct {
  int32_t first_arc, end_arc;  // Counted from the job's first.
  float final_cost;
  int32_t label_column;  // That of the label with this state's number.
} chl_reversed_state;

typedef struct {
  int32_t sequence, frames;
  int32_t num_states, start;
  bool has_wildcards;
  int32_t num_loop_paths;                        // In its scratch, for a chain model's wildcards.
  uint64_t first_state, first_arc, first_frame;  // In the plan's arrays.
  uint64_t scratch_offset;
} chl_align_job;

// Of chl_units, with the aligner's `column_units`. The two tables are for a chain model only.
typedef struct {
  bool is_ctc, has_left_context;
  int32_t count, num_columns, blank, separator, silence;
  float unit_cost;
  const chl_column_pair *columns;
  const int32_t *column_units;
} chl_cuda_units;

typedef struct {
  chl_tensor outputs;
  chl_cuda_units units;
  const chl_reversed_state *states;
  const chl_align_arc *arcs;

  // These two have an entry for each block.
  const chl_align_job *jobs;
  double *costs;  // Of the best path. Infinite if the job is left to the CPU.

  // These have one for each frame of each job. See chl_path_context.
  int32_t *labels;
  float *best, *own;
  chl_filler_cost *filler;

  // A job has two costs for each state, its loop's paths, and a move for each frame and state.
  char *scratch;
} chl_align_plan;

#endif
