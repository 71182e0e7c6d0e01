// From a trellis to the denominator's score and the derivative. No frame waits for another here.
#ifndef CHL_LOSS_CUDA_TRELLIS_TRELLIS_CUH
#define CHL_LOSS_CUDA_TRELLIS_TRELLIS_CUH

#include "loss/cuda/sweep.cuh"
#include "loss/cuda/trellis/trellis_layout.h"

// x(t, pdf) of den_graph.h.
DEVICE Extended extended_emission(const chl_gpu_job &job, float y) {
  return extended_exp(job.exact ? y : chl_clamp_output(y));
}

// One sequence's part of the trellis.
struct TrellisSlots {
  Extended *alphas, *betas;
  int64_t stride;
  int32_t interval;

  DEVICE TrellisSlots(const chl_gpu_job &job, const chl_trellis &trellis, int32_t place_in_pass)
      : stride(trellis.num_states + CHL_SLOT_EXTRAS), interval(job.interval) {
    const int32_t frames = job.call.shape.frames;
    alphas = trellis.slots + place_in_pass * chl_trellis_slots(frames, interval) * stride;
    betas = alphas + chl_alpha_slots(frames, interval) * stride;
  }

  DEVICE const Extended *alpha(int32_t t) const {
    return alphas + chl_alpha_slot(t, interval) * stride;
  }
  DEVICE const Extended *beta(int32_t t) const {
    return betas + chl_beta_slot(t, interval) * stride;
  }
  DEVICE Extended *at(const Sweep &sweep) const {
    return (sweep.backward ? betas : alphas) + sweep.slot() * stride;
  }
};

// Three loads in place of six. Arrays of states are aligned.
DEVICE chl_den_state load_state(const chl_den_state *stored) {
  const float2 *pairs = reinterpret_cast<const float2 *>(stored);
  const float2 words[] = {pairs[0], pairs[1], pairs[2]};
  chl_den_state state;
  static_assert(sizeof words == sizeof state, "a state has six words");
  memcpy(&state, words, sizeof state);
  return state;
}

// The grid is [sequences, num_squares + 1]. A sequence's last block sums over its final states, and
// the others share the squares of its outputs.
KERNEL(chl_trellis_sums, CHL_RESULT_THREADS, const chl_gpu_job job, const chl_gpu_pass pass,
       const chl_trellis trellis) {
  const int32_t sequence = pass.first_sequence + blockIdx.x, share = blockIdx.y;
  const int32_t frames = chl_sequence_frames(&job.call, job.num_pdfs, sequence);
  if (share == pass.num_squares) {
    if (frames < 0) return;
    const Extended *alpha = TrellisSlots(job, trellis, blockIdx.x).alpha(frames);
    Extended sum = extended_zero();
    for (int32_t state = threadIdx.x; state < trellis.num_states; state += blockDim.x) {
      sum = sum + alpha[state] * extended(trellis.final[state]);
    }
    sum = block_sum(sum, reinterpret_cast<Extended *>(shared_memory()));
    // Beyond 2^24 exponents are rounded, and the posteriors would be wrong. The sequence fails.
    const bool in_range = fabsf(sum.exponent) < 0x1p23f;
    if (threadIdx.x == 0) job.totals[sequence] = in_range ? normalised(sum) : extended_zero();
    return;
  }
  double all = 0, excess = 0;
  for (int32_t t = share * num_warps() + warp_index(); t < frames;
       t += pass.num_squares * num_warps()) {
    chl_squares row = {};
#pragma unroll 4
    for (int32_t pdf = lane_index(); pdf < job.num_pdfs; pdf += CHL_WARP) {
      add_square(row, load_output(job, sequence, t, pdf));
    }
    all += row.all;
    excess += row.excess;
  }
  double *room = reinterpret_cast<double *>(shared_memory());
  const chl_squares sums = {static_cast<float>(block_sum(all, room)),
                            static_cast<float>(block_sum(excess, room))};
  if (threadIdx.x == 0) pass.squares[int64_t{pass.num_squares} * blockIdx.x + share] = sums;
}

// Blocks along x take sequences, and those along y share the frames. Shared memory holds a sum for
// each warp, then one for each of `window` pdfs; more pdfs than that take several rounds.
struct DerivativeWriter {
  const chl_gpu_job &job;
  const chl_gpu_pass &pass;
  int32_t window;
  const int32_t sequence = pass.first_sequence + blockIdx.x;
  const Outcome outcome = read_outcome(job, pass, sequence);
  unsigned long long *const room = reinterpret_cast<unsigned long long *>(shared_memory());
  int32_t *const sums = reinterpret_cast<int32_t *>(room + CHL_WARP);

  DEVICE void add(int32_t place, int32_t posterior) const {
    if (posterior != 0 && place >= 0 && place < window) atomicAdd(sums + place, posterior);
  }

  // Leaves the denominator's posteriors less the numerator's in `sums`, and returns their unit.
  //
  // Rounding leaves a common factor of about 1 + 1e-7 on each kind. That matters where both are
  // near one and the derivative is their tiny difference, so the numerator's are first brought to
  // the total of the denominator's.
  template <typename Posteriors>
  DEVICE float gather(int32_t t, int32_t first_pdf, Posteriors posteriors) const {
    uint32_t den = 0, num = 0;
    posteriors(t, [&](int32_t pdf, int32_t posterior) {
      den += posterior;
      add(pdf - first_pdf, posterior);
    });
    outcome.for_each_posterior(t, threadIdx.x, blockDim.x,
                               [&](int32_t, int32_t posterior) { num += posterior; });
    // A thread's `den` may be just under zero, so the halves are added, not joined.
    const unsigned long long both =
        block_sum((static_cast<unsigned long long>(num) << 32) + static_cast<int32_t>(den), room);
    den = static_cast<uint32_t>(both);
    num = static_cast<uint32_t>(both >> 32);
    const float excess = static_cast<int32_t>(den - num) / static_cast<float>(max(num, 1U));
    outcome.for_each_posterior(t, threadIdx.x, blockDim.x, [&](int32_t pdf, int32_t posterior) {
      add(pdf - first_pdf, -posterior - __float2int_rn(excess * posterior));
    });
    __syncthreads();
    return 1 / static_cast<float>(den);
  }

  // posteriors(t, use) must call use(pdf, fixed-point posterior) for this thread's share of the
  // denominator's frame.
  template <typename Posteriors>
  DEVICE void run(Posteriors posteriors) const {
    const chl_tensor &derivative = job.call.derivative;
    for (int32_t i = threadIdx.x; i < window; i += blockDim.x) sums[i] = 0;
    for (int32_t t = pass.begin + blockIdx.y; t < pass.end; t += gridDim.y) {
      const bool used = t < outcome.frames;
      const float weight = outcome.frame_weight(t);
      for (int32_t first = 0; first < job.num_pdfs; first += window) {
        __syncthreads();
        const float unit = used ? gather(t, first, posteriors) : 0;
        for (int32_t i = threadIdx.x; i < min(window, job.num_pdfs - first); i += blockDim.x) {
          const float y = used && outcome.penalised ? load_output(job, sequence, t, first + i) : 0;
          store_element(derivative, row_start(derivative, sequence, t) + first + i,
                        weight * (chl_penalty_derivative(&job.options, y) - unit * sums[i]));
          sums[i] = 0;
        }
      }
    }
  }
};

// The posteriors of den_matrix.h: each state's is split between its entry and its loop.
KERNEL(chl_matrix_derivative, CHL_MAX_BLOCK_THREADS, const chl_gpu_job job, const chl_gpu_pass pass,
       const chl_trellis trellis, const int32_t window) {
  const DerivativeWriter writer = {job, pass, window};
  const TrellisSlots slots(job, trellis, blockIdx.x);
  writer.run([&](int32_t t, auto use) {
    const Extended *before = slots.alpha(t), *after = slots.alpha(t + 1), *beta = slots.beta(t + 1);
    const Extended scale = reciprocal(job.totals[writer.sequence]);
    const Extended leak = before[trellis.num_states + CHL_SLOT_LEAK];
#pragma unroll 2
    for (int32_t i = threadIdx.x; i < trellis.num_states; i += blockDim.x) {
      const chl_den_state state = load_state(trellis.states[0] + i);
      const Extended ahead = beta[trellis.beta_places[i]] * scale;
      const int32_t whole = to_fixed(to_float(after[i] * ahead, 0), i);
      int32_t looped = 0;
      if (state.loop_pdf != state.entry_pdf && whole != 0) {
        const float y = load_output(job, writer.sequence, t, state.loop_pdf);
        const Extended loop = extended_emission(job, y) * extended(state.loop_prob) *
                              (before[i] + leak * extended(state.initial));
        looped = to_fixed(to_float(loop * ahead, 0), i);
        use(state.loop_pdf, looped);
      }
      use(state.entry_pdf, whole - looped);
    }
  });
}

#endif
