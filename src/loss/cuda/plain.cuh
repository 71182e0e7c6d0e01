// The denominator arc by arc, with a block for each sequence and a warp for each state. It takes
// any graph on any GPU, and is the twin that the fast kernels can be read against.
//
// With a and r as in den_matrix.h, `beta` holds b(t) / r(t) without the leak's share.
#include "loss/cuda/common.cuh"
#include "loss/cuda/plain_layout.h"
#include "loss/den_state.h"

struct PlainSequence {
  const chl_gpu_job &job;
  const chl_plain_plan &plan;
  int32_t index;

  DEVICE float *alpha(int32_t t) const {
    const int64_t slots = chl_alpha_slots(job.call.shape.frames, job.interval);
    return plan.alpha + (slots * blockIdx.x + chl_alpha_slot(t, job.interval)) * plan.num_states;
  }
  DEVICE float *beta(int32_t t) const {
    return plan.beta + (int64_t{2} * blockIdx.x + t % 2) * plan.num_states;
  }
  DEVICE float *emissions() const { return plan.emissions + int64_t{job.num_pdfs} * blockIdx.x; }
  DEVICE int32_t *posteriors() const {
    return plan.posteriors + int64_t{job.num_pdfs} * blockIdx.x;
  }

  DEVICE float leaked(const float *a, float r, int32_t state) const {
    return r * a[state] + job.options.leaky_hmm_coefficient * plan.initial[state];
  }

  DEVICE void load_emissions(int32_t t, chl_squares &squares) const {
    const int64_t row = row_start(job.call.outputs, index, t);
    for (int32_t pdf = threadIdx.x; pdf < job.num_pdfs; pdf += blockDim.x) {
      emissions()[pdf] = emission(load_element(job.call.outputs, row + pdf), squares);
    }
  }
};

KERNEL(chl_plain_forward, IF_EMULATED(64, CHL_PLAIN_THREADS), const chl_gpu_job job,
       const chl_gpu_pass pass, const chl_plain_plan plan) {
  const PlainSequence s = {job, plan, pass.first_sequence + static_cast<int32_t>(blockIdx.x)};
  const int32_t end = min(pass.end, chl_sequence_frames(&job.call, job.num_pdfs, s.index));
  double *room = reinterpret_cast<double *>(shared_memory());
  float *scales = sequence_scales(job, s.index);
  if (pass.begin == 0) {
    for (int32_t i = threadIdx.x; i < plan.num_states; i += blockDim.x)
      s.alpha(0)[i] = plan.initial[i];
    if (threadIdx.x == 0) scales[0] = 1;
  }
  double all = 0, excess = 0;
  for (int32_t t = pass.begin; t < end; t++) {
    chl_squares squares = {};
    s.load_emissions(t, squares);
    all += squares.all;
    excess += squares.excess;
    __syncthreads();
    const float *before = s.alpha(t), r = scales[t];
    double total = 0;
    for (int32_t state = warp_index(); state < plan.num_states; state += num_warps()) {
      float sum = 0;
      for (int64_t a = plan.begin[state] + lane_index(); a < plan.begin[state + 1]; a += CHL_WARP) {
        const chl_plain_arc arc = plan.arcs[a];
        sum += s.leaked(before, r, arc.state) * arc.prob * s.emissions()[arc.pdf];
      }
      total += sum;
      sum = warp_sum(sum);
      if (lane_index() == 0) s.alpha(t + 1)[state] = sum;
    }
    total = block_sum(total, room);
    if (threadIdx.x == 0) scales[t + 1] = scale_for(static_cast<float>(total));
  }
  if (pass.recomputing) return;
  const chl_squares sums = {static_cast<float>(block_sum(all, room)),
                            static_cast<float>(block_sum(excess, room))};
  if (threadIdx.x == 0) pass.squares[blockIdx.x] = sums;
}

// Leaves the denominator's posteriors less the numerator's in s.posteriors().
DEVICE void plain_step_back(const PlainSequence &s, const Outcome &outcome, int32_t t) {
  const chl_plain_plan &plan = s.plan;
  const bool last = t + 1 == outcome.frames;
  const float *next = s.beta(t + 1), *scales = sequence_scales(s.job, s.index);
  chl_squares unused = {};
  s.load_emissions(t, unused);
  double d = 0;
  for (int32_t i = threadIdx.x; !last && i < plan.num_states; i += blockDim.x)
    d += plan.initial[i] * next[i];
  for (int32_t pdf = threadIdx.x; pdf < s.job.num_pdfs; pdf += blockDim.x) s.posteriors()[pdf] = 0;
  const float leak = s.job.options.leaky_hmm_coefficient *
                     static_cast<float>(block_sum(d, reinterpret_cast<double *>(shared_memory())));
  for (int32_t state = warp_index(); state < plan.num_states; state += num_warps()) {
    const float behind = s.leaked(s.alpha(t), scales[t], state);
    float sum = 0;
    for (int64_t a = plan.begin[state] + lane_index(); a < plan.begin[state + 1]; a += CHL_WARP) {
      const chl_plain_arc arc = plan.arcs[a];
      const float b = fminf(scales[t + 1] * (last ? 1 : next[arc.state] + leak), CHL_MAX_BETA);
      const float ahead = arc.prob * (s.emissions()[arc.pdf] * b);
      sum += ahead;
      atomicAdd(s.posteriors() + arc.pdf, to_fixed(behind * ahead, static_cast<uint32_t>(a)));
    }
    sum = fminf(warp_sum(sum), 1e38f);
    if (lane_index() == 0) s.beta(t)[state] = sum;
  }
  outcome.for_each_posterior(t, threadIdx.x, blockDim.x, [&](int32_t pdf, int32_t posterior) {
    atomicAdd(s.posteriors() + pdf, -posterior);
  });
  __syncthreads();
}

KERNEL(chl_plain_backward, IF_EMULATED(64, CHL_PLAIN_THREADS), const chl_gpu_job job,
       const chl_gpu_pass pass, const chl_plain_plan plan) {
  const PlainSequence s = {job, plan, pass.first_sequence + static_cast<int32_t>(blockIdx.x)};
  const Outcome outcome = read_outcome(job, s.index);
  const chl_tensor &outputs = job.call.outputs, &derivative = job.call.derivative;
  for (int32_t t = pass.end; t-- > pass.begin;) {
    const bool used = t < outcome.frames;
    if (used) plain_step_back(s, outcome, t);
    uint32_t total = 0;  // It wraps around.
    for (int32_t pdf = threadIdx.x; pdf < job.num_pdfs; pdf += blockDim.x) {
      const int32_t excess = used ? s.posteriors()[pdf] : 0;
      total += excess;
      const float y = used ? load_element(outputs, row_start(outputs, s.index, t) + pdf) : 0;
      store_element(
          derivative, row_start(derivative, s.index, t) + pdf,
          derivative_of(outcome.frame_weight(t), excess, chl_penalty_derivative(&job.options, y)));
    }
    total = warp_sum(total);
    if (lane_index() == 0) atomicAdd(&residual(job, s.index, t), static_cast<int32_t>(total));
  }
}
