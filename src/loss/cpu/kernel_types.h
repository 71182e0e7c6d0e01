// The vector code of the CPU back end: one frame's work for a block of sequences, a sequence to a
// lane. An array "over states" or "over pdfs" has `lanes` floats for each, and is aligned to them.
// No lane's value depends on another lane. The symbols are those of den_matrix.h.
#ifndef CHL_LOSS_CPU_KERNEL_TYPES_H
#define CHL_LOSS_CPU_KERNEL_TYPES_H

#include "chainlat/loss.h"
#include "loss/cpu/plan.h"

// Sixteen floats fill a cache line. Blocks of 32 or 64 sequences are no faster, since their arrays
// leave the cache. Arrays over pdfs have room for a whole multiple of this many pdfs.
enum { CHL_MAX_LANES = 16 };

// read_shifted makes a frame's largest x about 2 to this power, which leaves the most room below.
enum { CHL_PEAK_EXPONENT = 58 };

// A float for each lane. It is not aligned as a vector, since GCC misaligns such return values.
typedef struct {
  float of[CHL_MAX_LANES];
} chl_lanes;

// One frame of a tensor.
typedef struct {
  void *of[CHL_MAX_LANES];
  int32_t type, num_pdfs;
} chl_lane_rows;

typedef struct {
  chl_lanes squares, excess_squares;  // As in chl_sequence_sums.
  chl_lanes shift;                    // A whole number; zero unless from read_shifted.
} chl_output_sums;

typedef struct {
  chl_lanes scale;  // r(t).
  const chl_cpu_plan *plan;
  float leak;
  const float *x;  // Frame t.
  float *alpha;    // a(t). The hubs' values are written after it.
  float *next;     // Receives a(t + 1).
  float *kept;     // Unless NULL, receives it too, with `stride` floats a state; see below.
  size_t stride;
} chl_forward_step;

// Finds b(t) = r(t) * (W' g(t) + h(t)) + offset, and from it the terms of frame t - 1.
//
// Kept alphas have `stride` floats a state, which may be fewer than the lanes. Kernels move all the
// lanes even so, and may touch up to CHL_MAX_LANES floats past the last state.
typedef struct {
  chl_lanes scale, earlier_scale;  // r(t) and r(t - 1).
  chl_lanes offset;                // r(t) * leak * d(t), or r(t) where t is the last time.
  const chl_cpu_plan *plan;
  float leak;
  const float *x;                      // Frame t - 1.
  const float *alpha, *earlier_alpha;  // a(t) and a(t - 1), as kept.
  size_t stride;
  bool guarded;       // Whether the sum of the betas is wanted.
  float *g;           // g(t). The hubs' values are written after it.
  float *earlier_g;   // Receives g(t - 1). It may be `alpha`, if the stride is the lanes.
  float *h;           // h(t), which h(t - 1) replaces. In the order of plan->outgoing's rows.
  float *posteriors;  // Over pdfs; those of frame t - 1 are added.
} chl_backward_step;

typedef struct {
  chl_lanes d;          // d(t - 1).
  chl_lanes occupancy;  // The sum of a(t) * b(t): one, but for rounding.
  chl_lanes betas;      // The sum of b(t).
} chl_backward_sums;

// Writes scale * (posteriors - the penalties' derivative), and leaves zeros in `posteriors`.
typedef struct {
  chl_lanes scale;
  chl_lane_rows derivative;  // A lane with no row is not written.
  chl_lane_rows outputs;     // A lane with no row has no penalty.
  chl_loss_options options;
  float *posteriors;  // Over pdfs.
} chl_write_step;

typedef struct chl_cpu_kernels {
  int lanes;
  // Fills `x`, which is over pdfs, with exp(clamped output). Every lane needs a row.
  chl_output_sums (*read)(float *x, const chl_lane_rows *outputs);
  // Likewise with 2^CHL_PEAK_EXPONENT * exp(output - shift), where the output is clamped to `limit`
  // and the shift is the frame's largest, rounded up. An x that would underflow is raised instead.
  chl_output_sums (*read_shifted)(float *x, const chl_lane_rows *outputs, float limit);
  chl_lanes (*sum)(const float *array, size_t count);
  void (*write)(const chl_write_step *step);
  void (*keep)(float *kept, const float *alpha, size_t num_states, size_t stride);
  void (*restore)(float *alpha, const float *kept, size_t num_states, size_t stride);
  chl_lanes (*forward)(const chl_forward_step *step);  // Returns total(t + 1).
  chl_backward_sums (*backward)(const chl_backward_step *step);
} chl_cpu_kernels;

#endif
