// The plain strategy: the recursions of den_graph.h arc by arc, in the numbers of extended.cuh. It
// takes any graph on any GPU, and is the twin that the fast kernels can be read against.
//
// The trellis holds the alphas after the leak, and the betas before it. The last time has no leak:
// it would only multiply the score by 1 + leak, which the results add.
#include "loss/cuda/trellis/plain_layout.h"
#include "loss/cuda/trellis/trellis.cuh"

constexpr int PLAIN_LANES = 8;  // For each state.

DEVICE Extended arc_weight(const chl_gpu_job &job, int32_t sequence, int32_t t, chl_plain_arc arc) {
  return extended(arc.prob) * extended_emission(job, load_output(job, sequence, t, arc.pdf));
}

DEVICE void plain_step(const chl_gpu_job &job, const chl_plain_plan &plan, int32_t sequence,
                       const Sweep &sweep, int32_t num_states, const Extended *before,
                       Extended *now) {
  const int32_t frame = sweep.backward ? sweep.t : sweep.t - 1;
  const int64_t *begin = sweep.backward ? plan.begin[1] : plan.begin[0];
  const chl_plain_arc *arcs = sweep.backward ? plan.arcs[1] : plan.arcs[0];
  for (int32_t first = warp_index() * (CHL_WARP / PLAIN_LANES); first < num_states;
       first += blockDim.x / PLAIN_LANES) {
    const int32_t state = first + lane_index() / PLAIN_LANES, lane = lane_index() % PLAIN_LANES;
    Extended sum = extended_zero();
    if (state < num_states) {
      for (int64_t a = begin[state] + lane; a < begin[state + 1]; a += PLAIN_LANES) {
        sum = sum + before[arcs[a].state] * arc_weight(job, sequence, frame, arcs[a]);
      }
    }
    sum = warp_sum(sum, PLAIN_LANES);
    if (state < num_states && lane == 0) now[state] = normalised(sum);
  }
}

// Forward, every state leaks to the initial probabilities. Backward is the transpose of that.
DEVICE void plain_leak(float leak, const float *initial, bool backward, int32_t num_states,
                       Extended *values) {
  Extended sum = extended_zero();
  for (int32_t state = threadIdx.x; state < num_states; state += blockDim.x) {
    sum = sum + values[state] * extended(backward ? initial[state] : 1);
  }
  sum = extended(leak) * block_sum(sum, reinterpret_cast<Extended *>(shared_memory()));
  for (int32_t state = threadIdx.x; state < num_states; state += blockDim.x) {
    values[state] = normalised(values[state] + sum * extended(backward ? 1 : initial[state]));
  }
}

// The grid is [sequences, directions].
KERNEL(chl_plain_recursions, IF_EMULATED(64, CHL_MAX_BLOCK_THREADS), const chl_gpu_job job,
       const chl_gpu_pass pass, const chl_trellis trellis, const chl_plain_plan plan) {
  const int32_t sequence = pass.first_sequence + blockIdx.x, num_states = trellis.num_states;
  const int32_t frames = chl_sequence_frames(&job.call, job.num_pdfs, sequence);
  const float leak = job.options.leaky_hmm_coefficient;
  const TrellisSlots slots(job, trellis, blockIdx.x);
  const Extended *before = nullptr;
  for (Sweep sweep(job, pass, blockIdx.y == 1, frames); sweep.left > 0; sweep.advance()) {
    Extended *now = slots.at(sweep);
    const bool starts = sweep.starts(frames), is_new = starts || before != nullptr;
    for (int32_t state = threadIdx.x; starts && state < num_states; state += blockDim.x) {
      now[state] = extended(sweep.backward ? trellis.final[state] : plan.initial[state]);
    }
    if (before != nullptr) plain_step(job, plan, sequence, sweep, num_states, before, now);
    __syncthreads();
    if (is_new && leak > 0 && sweep.t < frames) {
      plain_leak(leak, plan.initial, sweep.backward, num_states, now);
      __syncthreads();
    }
    before = now;
  }
}

KERNEL(chl_plain_derivative, CHL_MAX_BLOCK_THREADS, const chl_gpu_job job, const chl_gpu_pass pass,
       const chl_trellis trellis, const chl_histograms layout, const chl_plain_plan plan) {
  const DerivativeWriter writer = {job, pass, layout};
  const TrellisSlots slots(job, trellis, blockIdx.x);
  writer.run([&](int32_t first, int count, auto use) {
    const Extended scale = reciprocal(job.totals[writer.sequence]);
#pragma unroll
    for (int k = 0; k < DerivativeWriter::FRAMES; k++) {
      const int32_t t = first + k;
      const Extended *alpha = slots.alpha(t), *beta = slots.beta(t + 1);
      for (int32_t state = threadIdx.x / PLAIN_LANES; k < count && state < trellis.num_states;
           state += blockDim.x / PLAIN_LANES) {
        const Extended behind = alpha[state] * scale;
#pragma unroll 1
        for (int64_t a = plan.begin[1][state] + threadIdx.x % PLAIN_LANES;
             a < plan.begin[1][state + 1]; a += PLAIN_LANES) {
          const chl_plain_arc arc = plan.arcs[1][a];
          const Extended paths =
              behind * arc_weight(job, writer.sequence, t, arc) * beta[arc.state];
          use(k, arc.pdf, to_fixed(to_float(paths, 0), static_cast<uint32_t>(a)));
        }
      }
    }
  });
}
