// The CTC gradient from stored alphas and betas: a warp for each frame of each sequence. It sums
// the posteriors of a tile of classes in shared memory; blockIdx.y shares the tiles out.
#ifndef CHL_CTC_CUDA_GRADIENT_CUH
#define CHL_CTC_CUDA_GRADIENT_CUH

#include "ctc/cuda/layout.h"
#include "ctc/cuda/numbers.cuh"

template <typename Real>
struct FramePosteriors {
  using Fixed = typename Limits<Real>::Fixed;

  const int32_t *labels;
  const Pair<Real> *alphas, *betas;  // Blank i has betas[-i], and label i has betas[-i - 1].
  int32_t first, last;               // The pairs of the band.
  int32_t first_blank, last_label;
  Scaled<Real> inverse_likelihood;

  DEVICE FramePosteriors(const chl_ctc_job &job, int32_t n, int32_t t) {
    const chl_ctc_sequence sequence = job.sequences[n];
    const int32_t num_labels = sequence.num_labels, slack = sequence.frames - num_labels;
    const auto row = [&](bool reversed, int64_t frame) {
      return static_cast<const Pair<Real> *>(job.cells) + frame * (num_labels + 1) +
             chl_ctc_first_pair(&job.call, n, sequence.first_label, reversed);
    };
    labels = job.labels + sequence.first_label;
    alphas = row(false, t);
    betas = row(true, sequence.frames - 1 - t) + num_labels;
    first = max(t - slack, 0);
    last = min(t, num_labels);
    first_blank = t - slack + 1;
    last_label = min(t, num_labels - 1);
    inverse_likelihood = {1 / static_cast<Real>(sequence.mantissa),
                          -static_cast<Real>(sequence.exponent)};
  }

  // The cap matters only once exponents are too large to be exact.
  DEVICE Real posterior(Scaled<Real> alpha, Scaled<Real> beta) const {
    const Real scale = power_of_two(alpha.exponent + beta.exponent + inverse_likelihood.exponent);
    return fmin(alpha.mantissa * beta.mantissa * inverse_likelihood.mantissa * scale, Real{2});
  }

  // Adds to the sum of class `c`, counted from the tile's first, if the tile has it.
  static DEVICE void add(Fixed *tile, int32_t c, Real share) {
    const Fixed units = static_cast<Fixed>(share * Limits<Real>::ONE + Real{0.5});
    if (static_cast<uint32_t>(c) < CHL_CTC_TILE && units != 0) atomicAdd(tile + c, units);
  }

  // Adds the labels' posteriors to the tile. Returns their sum, and gives that of the blanks.
  DEVICE Real sum_all(Real &blanks, Fixed *tile, int32_t first_class) const {
    constexpr int BATCH = 4;  // Its loads are in flight together.
    Real blank_sum = 0, label_sum = 0;
    for (int32_t begin = first + lane_index(); begin <= last; begin += BATCH * CHL_WARP) {
      Pair<Real> alpha[BATCH], beta[BATCH];
      int32_t classes[BATCH];
#pragma unroll
      for (int k = 0; k < BATCH; k++) {
        const int32_t i = begin + k * CHL_WARP;
        alpha[k] = beta[k] = {zero_scaled<Real>(), zero_scaled<Real>()};
        if (i <= last) alpha[k] = alphas[i];
        if (i <= last && i >= first_blank) beta[k].blank = betas[-i].blank;
        if (i <= last_label) beta[k].label = betas[-i - 1].label;
        classes[k] = i <= last_label ? labels[i] : -1;
      }
#pragma unroll
      for (int k = 0; k < BATCH; k++) {
        const Real share = posterior(alpha[k].label, beta[k].label);
        add(tile, classes[k] - first_class, share);
        label_sum += share;
        blank_sum += posterior(alpha[k].blank, beta[k].blank);
      }
    }
    blanks = warp_sum(blank_sum);
    return warp_sum(label_sum);
  }

  // Reads only the labels that the tile has.
  DEVICE void add_labels(Fixed *tile, int32_t first_class) const {
    for (int32_t i = first + lane_index(); i <= last_label; i += CHL_WARP) {
      const int32_t c = labels[i] - first_class;
      if (static_cast<uint32_t>(c) >= CHL_CTC_TILE) continue;
      add(tile, c, posterior(alphas[i].label, betas[-i - 1].label));
    }
  }
};

template <typename Format, typename Real, typename Fixed>
DEVICE void write_tile(typename Format::Stored *to, const typename Format::Stored *from,
                       const Fixed *tile, int32_t count, Real unit, Real scale) {
  constexpr int BATCH = 8;
  for (int32_t begin = lane_index(); begin < count; begin += BATCH * CHL_WARP) {
    typename Format::Stored y[BATCH] = {};
#pragma unroll
    for (int k = 0; k < BATCH; k++) {
      if (begin + k * CHL_WARP < count) y[k] = from[begin + k * CHL_WARP];
    }
#pragma unroll
    for (int k = 0; k < BATCH; k++) {
      const int32_t c = begin + k * CHL_WARP;
      if (c >= count) break;
      const Real posterior = static_cast<Real>(tile[c]) * unit;
      to[c] = Format::narrow((probability(Format::widen(y[k])) - posterior) * scale);
    }
  }
}

template <typename Format>
DEVICE void write_gradient(const chl_ctc_job &job) {
  using Stored = typename Format::Stored;
  using Real = typename Format::Real;
  using Fixed = typename Limits<Real>::Fixed;
  const chl_ctc_call &call = job.call;
  const uint32_t row = blockIdx.x * CHL_CTC_ROWS + warp_index();
  const int32_t n = row / call.frames, t = row % call.frames;
  if (n >= call.sequences) return;
  const int32_t first_tile = blockIdx.y * CHL_CTC_TILE, tile_step = gridDim.y * CHL_CTC_TILE;
  Stored *to = static_cast<Stored *>(job.gradient.data) + row_start(job.gradient, n, t);

  const bool is_padding = t >= job.sequences[n].frames;
  if (is_padding || !isfinite(job.sequences[n].loss)) {
    const Stored value = Format::narrow(is_padding ? 0 : NAN);
    for (int32_t begin = first_tile; begin < call.classes; begin += tile_step) {
      const int32_t end = min(begin + CHL_CTC_TILE, call.classes);
      for (int32_t c = begin + lane_index(); c < end; c += CHL_WARP) to[c] = value;
    }
    return;
  }

  const Stored *from =
      static_cast<const Stored *>(call.log_probs.data) + row_start(call.log_probs, n, t);
  const Real scale = static_cast<Real>(chl_ctc_gradient_scale(&job, n));
  const int32_t tile_size = min(call.classes, int32_t{CHL_CTC_TILE});
  Fixed *tile = reinterpret_cast<Fixed *>(shared_memory()) + warp_index() * tile_size;
  const FramePosteriors<Real> frame(job, n, t);
  Real blanks = 0, unit = 0;
  for (int32_t begin = first_tile; begin < call.classes; begin += tile_step) {
    for (int32_t c = lane_index(); c < tile_size; c += CHL_WARP) tile[c] = 0;
    __syncwarp();
    if (begin == first_tile) {
      const Real labels = frame.sum_all(blanks, tile, begin);
      unit = 1 / (fmax(labels + blanks, Real{0x1p-60}) * Limits<Real>::ONE);
    } else {
      frame.add_labels(tile, begin);
    }
    if (lane_index() == 0) frame.add(tile, call.blank - begin, fmin(blanks, Real{2}));
    __syncwarp();
    write_tile<Format>(to + begin, from + begin, tile, min(call.classes - begin, tile_size), unit,
                       scale);
  }
}

#endif
