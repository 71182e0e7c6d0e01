// Small device functions that several kernels use.
#ifndef CHL_LOSS_CUDA_COMMON_CUH
#define CHL_LOSS_CUDA_COMMON_CUH

#include "gpu/elements.cuh"
#include "loss/cuda/extended.cuh"
#include "loss/sequence.h"

// Loading and converting are separate steps, so that several loads can be in flight.
DEVICE uint32_t load_output_bits(const chl_gpu_job &job, int32_t sequence, int32_t t, int32_t pdf) {
  const chl_tensor &outputs = job.call.outputs;
  const int64_t index = row_start(outputs, sequence, t) + pdf;
  return outputs.type == CHL_FLOAT32 ? static_cast<const uint32_t *>(outputs.data)[index]
                                     : static_cast<const uint16_t *>(outputs.data)[index];
}

DEVICE float output_of(const chl_gpu_job &job, uint32_t bits) {
  const chl_tensor &outputs = job.call.outputs;
  return outputs.type == CHL_FLOAT32 ? __uint_as_float(bits) : from_half_bits(outputs, bits);
}

DEVICE float load_output(const chl_gpu_job &job, int32_t sequence, int32_t t, int32_t pdf) {
  return output_of(job, load_output_bits(job, sequence, t, pdf));
}

DEVICE void add_square(chl_squares &squares, float y) {
  const float excess = y - chl_clamp_output(y);
  squares.all += y * y;
  squares.excess += excess * excess;
}

DEVICE float *sequence_scales(const chl_gpu_job &job, int32_t sequence) {
  return job.scales + sequence * (job.call.shape.frames + int64_t{1});
}

DEVICE int32_t &residual(const chl_gpu_job &job, int32_t sequence, int32_t t) {
  return job.residuals[int64_t{sequence} * job.call.shape.frames + t];
}

// What to add to a state's or an arc's posterior before rounding it. Most are under half a unit
// when the network fits, and would all be lost. Steps of the golden ratio cover [-1/2, 1/2] evenly,
// so that sums come out right; a zero stays zero.
DEVICE float dither(uint32_t index) { return static_cast<int32_t>(index * 0x9e3779b9u) * 0x1p-32f; }

DEVICE int32_t to_fixed(float posterior, uint32_t index) {
  return __float2int_rn(posterior * CHL_POSTERIOR_ONE + dither(index));
}

// One numerator's share of the workspace. Item i of a time is at slot * width + i - span.begin.
struct NumeratorCells {
  Extended *alpha, *beta;
  int32_t *posteriors;  // [frame - pass.begin][column], in fixed point.

  DEVICE NumeratorCells(const chl_gpu_job &job, const chl_packed_sequence &sizes) {
    const int32_t frames = job.call.shape.frames;
    const int64_t slots = chl_trellis_slots(frames, job.interval);
    alpha = job.cells + slots * sizes.first_cell;
    beta = alpha + chl_alpha_slots(frames, job.interval) * sizes.state_width;
    posteriors = reinterpret_cast<int32_t *>(alpha + slots * sizes.state_width);
  }
};

// What writing a sequence's derivatives in one pass needs to know, once it has its result.
struct Outcome {
  int32_t frames;  // Zero if it failed.
  int32_t form, column_width, first_frame;
  bool penalised;
  float weight;
  const float *deriv_weights;  // Null if all are one.
  const int32_t *frame_columns, *column_pdfs, *posteriors;

  DEVICE float frame_weight(int32_t t) const {
    return t >= frames ? 0 : deriv_weights != nullptr ? weight * deriv_weights[t] : weight;
  }

  // Calls use(pdf, fixed-point posterior) for this thread's share of the numerator's frame `t`.
  template <typename Use>
  DEVICE void for_each_posterior(int32_t t, int thread, int threads, Use use) const {
    if (t >= frames) return;
    const chl_index_range span = chl_span_at(form, frame_columns, column_width, t);
    const int32_t *frame = posteriors + int64_t{t - first_frame} * column_width;
    for (int32_t column = span.begin + thread; column < span.end; column += threads) {
      use(column_pdfs[column], frame[column - span.begin]);
    }
  }
};

DEVICE Outcome read_outcome(const chl_gpu_job &job, const chl_gpu_pass &pass, int32_t sequence) {
  const chl_sequence_result result = job.call.results[sequence];
  if (result.status != CHL_SEQUENCE_OK) return {};
  const chl_numerator n = chl_packed_numerator(job.call.packed, sequence);
  return {result.frames,
          n.sizes.form,
          n.sizes.column_width,
          pass.begin,
          result.l2_term != 0 || result.out_of_range_term != 0,
          n.sizes.weight,
          n.sizes.num_deriv_weights > 0 ? n.deriv_weights : nullptr,
          n.frame_columns,
          n.column_pdfs,
          NumeratorCells(job, n.sizes).posteriors};
}

#endif
