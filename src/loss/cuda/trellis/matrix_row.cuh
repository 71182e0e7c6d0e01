// One row of den_matrix.h at one time, for the block and dense strategies. Neither direction may
// use the other's scales, since they run at once, and neither may underflow.
//
// A state *sends* a value to the product with the matrix, and *keeps* one for its self-loop. With
// L(t) = leak * total(t) forward, and leak * d(t) backward:
//
//   forward   a(t + 1) = xe * (W a(t) + L(t) * entry_leak) + xl * s * (a(t) + L(t) * initial)
//             It sends and keeps a(t + 1).
//   backward  b(t) = W' g(t) + h(t) + L(t)
//             It sends g(t - 1) = xe * b(t), and keeps h(t - 1) = xl * s * b(t).
//
// Every value is held twice: in full, as in extended.cuh, and as a float in units of 2^scale, where
// the scale follows the largest value of the time before. A row is computed from the floats.
// Underflow has changed each of them by at most 2^-126, so a result well above that is right, or
// "trusted". Any other row is computed again from the full values. That is rare with a leak, which
// keeps every state near the largest, and common without one if the outputs are peaky.
#ifndef CHL_LOSS_CUDA_TRELLIS_MATRIX_ROW_CUH
#define CHL_LOSS_CUDA_TRELLIS_MATRIX_ROW_CUH

#include "loss/cuda/trellis/trellis.cuh"

// In a sum of at least this, the relative error from underflow is at most 2^-54 times the row's
// total weight.
constexpr float LEAST_FLOAT = 0x1p-72f;

DEVICE bool is_trusted(float sum, float least = LEAST_FLOAT) {
  return sum >= least && sum < INFINITY;
}

DEVICE bool has_safe_leak(const chl_gpu_job &job) {
  return job.options.leaky_hmm_coefficient >= CHL_SAFE_LEAK;
}

struct Emissions {
  Extended entry, loop;  // xe and xl, of the frame before the time.
};

// Some rows' share of total(t) or d(t), and the largest of their floats.
struct __attribute__((aligned(8))) RowSums {
  float sum;
  int32_t top;  // As bits, which have the order of the floats.
};

// What all rows of one sequence share at one time.
struct TimeScalars {
  float old_scale, scale;
  float sum, leak;  // Of the time before, in its units: total or d, and L.

  DEVICE void advance(RowSums before, float coefficient) {
    old_scale = scale;
    scale += static_cast<float>((before.top >> 23) - 127);
    sum = before.sum;
    leak = coefficient > 0 ? coefficient * sum : 0;
  }
};

// What a row passes to the next time.
struct RowMessage {
  float sent, kept;
  Extended full_sent, full_kept;  // Backward, `full_kept` still lacks the factor s.
};

template <bool BACKWARD>
struct MatrixRow {
  float loop_prob, initial, entry_leak;
  Emissions x;

  // Computes the row in floats. Returns false if underflow may have made the value wrong.
  DEVICE bool from_floats(const chl_gpu_job &job, Extended &value, const TimeScalars &time,
                          float product, float kept) const {
    if (BACKWARD) {
      const float sum = product + kept + time.leak;
      value = normalised_positive({sum, time.old_scale});
      return is_trusted(sum);
    }
    const float entered = product + time.leak * entry_leak;
    const float looped = loop_prob * (kept + time.leak * initial);
    const float top = fmaxf(x.entry.exponent, x.loop.exponent);
    const float sum = to_float(x.entry, top) * entered + to_float(x.loop, top) * looped;
    value = normalised({sum, time.old_scale + top});
    if (has_safe_leak(job)) return true;
    // The smaller emission may have underflowed too.
    return is_trusted(sum, LEAST_FLOAT * (1 + entered + looped));
  }

  // `sum` is from full_sum.
  DEVICE Extended in_full(const chl_gpu_job &job, Extended product, Extended kept,
                          Extended sum) const {
    const Extended leak = extended(job.options.leaky_hmm_coefficient) * sum;
    const Extended s = extended(loop_prob);
    if (BACKWARD) return normalised(product + s * kept + leak);
    return normalised(x.entry * (product + leak * extended(entry_leak)) +
                      x.loop * s * (kept + leak * extended(initial)));
  }

  // `value` must be normalised.
  DEVICE RowMessage message(Extended value, float scale, RowSums &sums) const {
    RowMessage out = {0, 0, value, value};
    if (BACKWARD) out = {0, 0, x.entry * value, x.loop * value};
    out.sent = to_float(out.full_sent, scale);
    out.kept = BACKWARD ? loop_prob * to_float(out.full_kept, scale) : out.sent;
    sums.sum += BACKWARD ? entry_leak * out.sent + initial * out.kept : out.sent;
    sums.top = max(sums.top, __float_as_int(fmaxf(out.sent, out.kept)));
    return out;
  }
};

template <bool BACKWARD>
DEVICE Extended first_value(const chl_trellis &trellis, int32_t i) {
  const chl_den_state &state = trellis.states[BACKWARD][i];
  return extended(BACKWARD ? state.final : state.initial);
}

// The previous time's total or d as an extended number, or zero if there is no leak. sent(i) and
// kept(i) give that time's full values; they are needed only if nearly all probability has vanished
// within one frame.
template <bool BACKWARD, typename Sent, typename Kept>
DEVICE Extended full_sum(const chl_gpu_job &job, const chl_trellis &trellis,
                         const TimeScalars &time, Sent sent, Kept kept) {
  if (job.options.leaky_hmm_coefficient == 0) return extended_zero();
  const float rough = pinned(time.sum);  // Keeps this work out of the loops that seldom need it.
  Extended sum = normalised_positive({rough, time.old_scale});
  if (!is_trusted(rough)) {
    sum = extended_zero();
#pragma unroll 1
    for (int32_t i = 0; i < trellis.num_states; i++) {
      const chl_den_state state = trellis.states[BACKWARD][i];
      sum = sum + (BACKWARD ? extended(state.entry_leak) * sent(i) +
                                  extended(state.initial) * extended(state.loop_prob) * kept(i)
                            : sent(i));
    }
  }
  return sum;
}

#endif
