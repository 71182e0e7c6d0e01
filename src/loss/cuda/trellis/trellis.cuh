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
  int32_t stride, interval;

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
    return betas + int64_t{chl_beta_slot(t, interval)} * stride;
  }
  DEVICE Extended *at(const Sweep &sweep) const {
    return (sweep.backward ? betas : alphas) + int64_t{sweep.slot()} * stride;
  }
};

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
    constexpr int LOADS = 4;
    chl_squares row = {};
    for (int32_t first = lane_index(); first < job.num_pdfs; first += LOADS * CHL_WARP) {
      uint32_t bits[LOADS];
#pragma unroll
      for (int k = 0; k < LOADS; k++) {
        const int32_t pdf = first + k * CHL_WARP;
        bits[k] = pdf < job.num_pdfs ? load_output_bits(job, sequence, t, pdf) : 0;
      }
#pragma unroll
      for (int k = 0; k < LOADS; k++) add_square(row, output_of(job, bits[k]));
    }
    all += row.all;
    excess += row.excess;
  }
  double *room = reinterpret_cast<double *>(shared_memory());
  const chl_squares sums = {static_cast<float>(block_sum(all, room)),
                            static_cast<float>(block_sum(excess, room))};
  if (threadIdx.x == 0) pass.squares[int64_t{pass.num_squares} * blockIdx.x + share] = sums;
}

// Blocks along x take sequences, and those along y share the frames, a few at a time. Shared memory
// holds each frame's totals, then the histograms.
struct DerivativeWriter {
  static constexpr int FRAMES = CHL_DERIVATIVE_FRAMES;
  const chl_gpu_job &job;
  const chl_gpu_pass &pass;
  const chl_histograms &layout;
  const int32_t window = layout.window;
  const int32_t sequence = pass.first_sequence + blockIdx.x;
  const Outcome outcome = read_outcome(job, pass, sequence);
  const uint32_t totals = pinned(shared_address(0));

  DEVICE int32_t &total(int k, bool of_numerator) const {
    return shared_at<int32_t>(totals + 4 * (2 * k + of_numerator));
  }
  DEVICE int32_t &sum(int copy, int k, int32_t place) const {
    return shared_at<int32_t>(totals + 4 * (FRAMES * 2 + copy * layout.pitch + k * window + place));
  }
  DEVICE void add(int k, uint32_t place, int32_t posterior) const {
    if (posterior != 0 && place < uint32_t(window))
      atomicAdd(&sum(threadIdx.x & (layout.copies - 1), k, place), posterior);
  }

  // Leaves the denominator's posteriors less the numerator's in the sums, for `count` frames.
  //
  // Rounding leaves a common factor of about 1 + 1e-7 on each kind. That matters where both are
  // near one and the derivative is their tiny difference, so the numerator's are first brought to
  // the total of the denominator's.
  template <typename Posteriors>
  DEVICE void gather(int32_t t, int count, int32_t first_pdf, Posteriors posteriors) const {
    int32_t own[FRAMES] = {};
    posteriors(t, count, [&](int k, int32_t pdf, int32_t posterior) {
      own[k] += posterior;
      add(k, pdf - first_pdf, posterior);
    });
#pragma unroll
    for (int k = 0; k < FRAMES; k++) {
      const int32_t den = warp_sum(own[k]);
      if (lane_index() == 0) atomicAdd(&total(k, false), den);
    }
    const int k = threadIdx.x % FRAMES, thread = threadIdx.x / FRAMES,
              threads = blockDim.x / FRAMES;
    if (k < count) {
      outcome.for_each_posterior(t + k, thread, threads, [&](int32_t, int32_t posterior) {
        if (posterior != 0) atomicAdd(&total(k, true), posterior);
      });
    }
    __syncthreads();
    if (k < count) {
      const float num = max(total(k, true), 1), excess = (total(k, false) - total(k, true)) / num;
      outcome.for_each_posterior(t + k, thread, threads, [&](int32_t pdf, int32_t posterior) {
        add(k, pdf - first_pdf, -posterior - __float2int_rn(excess * posterior));
      });
    }
    __syncthreads();
  }

  DEVICE void write_row(int32_t t, int k, int32_t first_pdf) const {
    const chl_tensor &derivative = job.call.derivative;
    const bool used = t < outcome.frames;
    const float weight = outcome.frame_weight(t), unit = used ? 1.0f / total(k, false) : 0;
    const int64_t row = row_start(derivative, sequence, t) + first_pdf;
    for (int32_t i = threadIdx.x; i < min(window, job.num_pdfs - first_pdf); i += blockDim.x) {
      const float y = used && outcome.penalised ? load_output(job, sequence, t, first_pdf + i) : 0;
      int32_t excess = 0;
      for (int copy = 0; copy < layout.copies; copy++) excess += sum(copy, k, i);
      store_element(derivative, row + i,
                    weight * (chl_penalty_derivative(&job.options, y) - unit * excess));
    }
  }

  // posteriors(t, count, use) must call use(k, pdf, fixed-point posterior) for this thread's share
  // of the denominator's frames t + k, for k up to `count`, in an unrolled loop.
  template <typename Posteriors>
  DEVICE void run(Posteriors posteriors) const {
    for (int32_t t = pass.begin + FRAMES * blockIdx.y; t < pass.end; t += FRAMES * gridDim.y) {
      const int count = min(min(outcome.frames, pass.end) - t, int{FRAMES});
      for (int32_t first = 0; first < job.num_pdfs; first += window) {
        for (int32_t i = threadIdx.x; i < 2 * FRAMES + layout.copies * layout.pitch;
             i += blockDim.x) {
          shared_at<int32_t>(totals + 4 * i) = 0;
        }
        __syncthreads();
        if (count > 0) gather(t, count, first, posteriors);
        for (int k = 0; k < min(pass.end - t, int{FRAMES}); k++) write_row(t + k, k, first);
        __syncthreads();
      }
    }
  }
};

// The posteriors of den_matrix.h: each state's is split between its entry and its loop.
KERNEL(chl_matrix_derivative, 3 * CHL_RESULT_THREADS, const chl_gpu_job job,
       const chl_gpu_pass pass, const chl_trellis trellis, const chl_histograms layout) {
  constexpr int FRAMES = DerivativeWriter::FRAMES;
  const DerivativeWriter writer = {job, pass, layout};
  const TrellisSlots slots(job, trellis, blockIdx.x);
  writer.run([&](int32_t t, int count, auto use) {
    Extended scale = reciprocal(job.totals[writer.sequence]);
    scale.mantissa *= CHL_POSTERIOR_ONE;
    // Frames past `count` repeat the last, so that all the loads can start at once.
    const Extended *alphas[FRAMES + 1] = {slots.alpha(t)}, *betas[FRAMES];
    const Extended leak = extended(job.options.leaky_hmm_coefficient);
#pragma unroll
    for (int k = 0; k < FRAMES; k++) {
      alphas[k + 1] = slots.alpha(t + min(k + 1, count));
      betas[k] = slots.beta(t + min(k + 1, count));
    }
    for (int32_t i = threadIdx.x; i < trellis.num_states; i += blockDim.x) {
      const chl_den_state state = trellis.states[0][i];
      const int32_t place = trellis.beta_places[i];
      const bool splits = state.loop_pdf != state.entry_pdf;
      Extended alpha[FRAMES + 1] = {splits ? alphas[0][i] : Extended{}}, beta[FRAMES];
      uint32_t bits[FRAMES] = {};
#pragma unroll
      for (int k = 0; k < FRAMES; k++) {
        alpha[k + 1] = alphas[k + 1][i];
        beta[k] = betas[k][place];
        if (splits && k < count)
          bits[k] = load_output_bits(job, writer.sequence, t + k, state.loop_pdf);
      }
      const Extended loop_prob = extended(state.loop_prob), initial = extended(state.initial);
#pragma unroll
      for (int k = 0; k < FRAMES; k++) {
        const Extended ahead = beta[k] * scale;
        const int32_t whole = __float2int_rn(to_float(alpha[k + 1] * ahead, 0) + dither(i));
        if (k >= count || whole == 0) continue;
        int32_t looped = 0;
        if (splits) {
          const Extended total = alphas[k][trellis.num_states + CHL_SLOT_TOTAL];
          const Extended loop = extended_emission(job, output_of(job, bits[k])) * loop_prob *
                                (alpha[k] + leak * total * initial);
          looped = __float2int_rn(to_float(loop * ahead, 0) + dither(i));
          use(k, state.loop_pdf, looped);
        }
        use(k, state.entry_pdf, whole - looped);
      }
    }
  });
}

#endif
