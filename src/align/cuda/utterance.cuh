// What a block of the alignment kernel works on.
#ifndef CHL_ALIGN_CUDA_UTTERANCE_CUH
#define CHL_ALIGN_CUDA_UTTERANCE_CUH

#include "align/cuda/plan.h"
#include "search/cuda/outputs.cuh"

// A job's share of the plan's arrays.
struct Utterance {
  Outputs outputs;
  int32_t num_states, start;
  const chl_reversed_state *states;
  const chl_align_arc *arcs;
  int32_t *labels;
  float *best, *own;
  chl_filler_cost *filler;
  double *costs;  // Of each state: a row for after an even number of frames, and one for odd.
  chl_loop_path *loop_paths;
  uint8_t *moves;

  DEVICE Utterance(const chl_align_plan &plan, const chl_align_job &job)
      : outputs{plan.outputs, row_start(plan.outputs, job.sequence, 0), job.frames,
                plan.units.num_columns},
        num_states(job.num_states),
        start(job.start),
        states(plan.states + job.first_state),
        arcs(plan.arcs + job.first_arc),
        labels(plan.labels + job.first_frame),
        best(plan.best + job.first_frame),
        own(plan.own + job.first_frame),
        filler(plan.filler + job.first_frame),
        costs(reinterpret_cast<double *>(plan.scratch + job.scratch_offset)),
        loop_paths(reinterpret_cast<chl_loop_path *>(costs + 2 * num_states)),
        moves(reinterpret_cast<uint8_t *>(loop_paths + job.num_loop_paths)) {}

  DEVICE double *costs_after(int32_t frames) const { return costs + frames % 2 * num_states; }
  DEVICE uint8_t *moves_of(int32_t frame) const { return moves + int64_t{frame} * num_states; }
};

// The twin of chl_align_frame.
struct Frame {
  Scores scores;
  double best;
  chl_filler_cost filler;

  DEVICE double cost(int32_t column) const {
    if (column >= 0) return best - scores[column];
    if (column == CHL_ANY_COLUMN) return filler.any;
    return column == CHL_PAUSE_COLUMN ? filler.pause : INFINITY;
  }
};

// The least of some costs and, of equals, the lowest index. Offer them in ascending order of index.
struct Cheapest {
  double cost = INFINITY;
  int32_t index = 0;

  DEVICE void offer(double offered, int32_t at) {
    if (offered < cost) *this = {offered, at};
  }

  // Over all threads.
  DEVICE Cheapest in_block(Scans &block) const {
    const double least = block.least<double>(cost, INFINITY).all;
    return {least, block.least<int32_t>(cost == least ? index : INT32_MAX, INT32_MAX).all};
  }
};

#endif
