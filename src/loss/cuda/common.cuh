// Small device functions that several kernels use.
#ifndef CHL_LOSS_CUDA_COMMON_CUH
#define CHL_LOSS_CUDA_COMMON_CUH

#include "gpu/elements.cuh"
#include "gpu/warp.cuh"
#include "loss/checkpoints.h"
#include "loss/cuda/job.h"
#include "loss/sequence.h"

DEVICE float component(float4 v, int k) { return k == 0 ? v.x : k == 1 ? v.y : k == 2 ? v.z : v.w; }
DEVICE float4 splat(float s) { return {s, s, s, s}; }
DEVICE float4 operator+(float4 a, float4 b) { return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }
DEVICE float4 operator-(float4 a, float4 b) { return {a.x - b.x, a.y - b.y, a.z - b.z, a.w - b.w}; }
DEVICE float4 operator*(float4 a, float4 b) { return {a.x * b.x, a.y * b.y, a.z * b.z, a.w * b.w}; }
DEVICE float4 operator*(float s, float4 v) { return splat(s) * v; }

// Has the value computed here and now; see `pinned`.
DEVICE float4 settled(float4 v) { return {pinned(v.x), pinned(v.y), pinned(v.z), pinned(v.w)}; }

// Place k of the result is place k ^ `bits` of `v`.
DEVICE float4 swizzled(float4 v, int bits) {
  if (bits & 1) v = {v.y, v.x, v.w, v.z};
  return bits & 2 ? float4{v.z, v.w, v.x, v.y} : v;
}

// Sums over four lanes that lie `stride` apart. The kth of them gets the sum of place k.
DEVICE float scatter_sum(float4 v, int stride) {
  v = swizzled(v, lane_index() / stride);
  return v.x + exchange(v.y, stride) + (exchange(v.z, 2 * stride) + exchange(v.w, 3 * stride));
}

// x(t, pdf) of an output. The clamp also turns a NaN into a number, which keeps it from spreading;
// the sums of squares catch it.
DEVICE float emission(float y, chl_squares &squares) {
  const float clamped = chl_clamp_output(y);
  squares.all += y * y;
  squares.excess += (y - clamped) * (y - clamped);
  return quick_exp(clamped);
}

DEVICE float scale_for(float total) { return total > 1e-37f ? 1 / total : 0; }

DEVICE float *sequence_scales(const chl_gpu_job &job, int32_t sequence) {
  return job.scales + sequence * (job.call.shape.frames + int64_t{1});
}

// What to add to a state's or an arc's posterior before rounding it. Most are under half a unit
// when the network fits, and would all be lost. Steps of the golden ratio cover [-1/2, 1/2] evenly,
// so that sums come out right; a zero stays zero.
DEVICE float dither(uint32_t index) { return static_cast<int32_t>(index * 0x9e3779b9u) * 0x1p-32f; }

DEVICE int32_t to_fixed(float posterior, uint32_t index) {
  return __float2int_rn(posterior * CHL_POSTERIOR_ONE + dither(index));
}

// What writing a sequence's derivatives needs to know, once it has its result.
struct Outcome {
  int32_t frames;  // Zero if it failed.
  int32_t form, num_columns;
  bool penalised;
  float weight;
  const float *deriv_weights;  // Null if all are one.
  const int32_t *frame_columns, *column_pdfs;
  const chl_column_cell *columns;

  DEVICE float frame_weight(int32_t t) const {
    return t >= frames ? 0 : deriv_weights != nullptr ? weight * deriv_weights[t] : weight;
  }

  // Calls use(pdf, fixed-point posterior) for this thread's share of the numerator's frame `t`.
  template <typename Use>
  DEVICE void for_each_posterior(int32_t t, int thread, int threads, Use use) const {
    if (t >= frames) return;
    const chl_frame_span span = chl_span_at(form, frame_columns, num_columns, t);
    for (int32_t column = span.begin + thread; column < span.end; column += threads) {
      use(column_pdfs[column], columns[span.offset + column].posterior);
    }
  }
};

DEVICE chl_column_cell *column_cells(double *cells, const chl_packed_sequence &sizes) {
  return reinterpret_cast<chl_column_cell *>(cells + chl_all_cells(&sizes)) -
         chl_column_cells(&sizes);
}

DEVICE Outcome read_outcome(const chl_gpu_job &job, int32_t sequence) {
  const chl_sequence_result result = job.call.results[sequence];
  if (result.status != CHL_SEQUENCE_OK) return {};
  const chl_numerator n = chl_packed_numerator(job.call.packed, sequence);
  return {result.frames,
          n.sizes.form,
          n.sizes.num_columns,
          result.l2_term != 0 || result.out_of_range_term != 0,
          n.sizes.weight,
          n.sizes.num_deriv_weights > 0 ? n.deriv_weights : nullptr,
          n.frame_columns,
          n.column_pdfs,
          column_cells(job.cells + n.sizes.first_cell * 3 * (job.call.shape.frames + 3), n.sizes)};
}

// `excess` is the denominator's posterior less the numerator's; `penalty` is a derivative.
DEVICE float derivative_of(float frame_weight, int32_t excess, float penalty) {
  return frame_weight * (penalty - excess * (1 / CHL_POSTERIOR_ONE));
}

DEVICE int32_t &residual(const chl_gpu_job &job, int32_t sequence, int32_t t) {
  return job.residuals[int64_t{sequence} * job.call.shape.frames + t];
}

#endif
