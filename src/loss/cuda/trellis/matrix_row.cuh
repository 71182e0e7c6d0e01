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
// the scale follows the largest value of the time before. A row is computed from the floats. All
// that underflow can have taken from each of them is 2^-126, so a result well above that is right.
// Any other row is computed again from the full values. That is rare with a leak, which keeps every
// state near the largest, and common without one if the outputs are peaky.
#ifndef CHL_LOSS_CUDA_TRELLIS_MATRIX_ROW_CUH
#define CHL_LOSS_CUDA_TRELLIS_MATRIX_ROW_CUH

#include "loss/cuda/trellis/trellis.cuh"

// Underflow can have cost such a sum no more than 2^-54 of it, for each unit of weight in it.
constexpr float LEAST_FLOAT = 0x1p-72f;

DEVICE bool is_trusted(float sum, float least = LEAST_FLOAT) {
  return sum >= least && sum < INFINITY;
}

struct Emissions {
  Extended entry, loop;  // xe and xl, of the frame before the time.
};

// Over the floats of some rows: total or d, and the largest.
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
  chl_den_state state;
  Emissions x;

  // Returns whether the value can be trusted.
  DEVICE bool from_floats(Extended &value, const TimeScalars &time, float product,
                          float kept) const {
    if (BACKWARD) {
      const float sum = product + kept + time.leak;
      value = normalised({sum, time.old_scale});
      return is_trusted(sum);
    }
    const float entered = product + time.leak * state.entry_leak;
    const float looped = state.loop_prob * (kept + time.leak * state.initial);
    const float top = fmaxf(x.entry.exponent, x.loop.exponent);
    const float sum = to_float(x.entry, top) * entered + to_float(x.loop, top) * looped;
    value = normalised({sum, time.old_scale + top});
    // The smaller emission may have underflowed too.
    return is_trusted(sum, LEAST_FLOAT * (1 + entered + looped));
  }

  DEVICE Extended in_full(Extended product, Extended kept, Extended leak) const {
    const Extended s = extended(state.loop_prob);
    if (BACKWARD) return normalised(product + s * kept + leak);
    return normalised(x.entry * (product + leak * extended(state.entry_leak)) +
                      x.loop * s * (kept + leak * extended(state.initial)));
  }

  DEVICE Extended first_value() const { return extended(BACKWARD ? state.final : state.initial); }

  // `value` must be normalised.
  DEVICE RowMessage message(Extended value, float scale, RowSums &sums) const {
    RowMessage out = {0, 0, value, value};
    if (BACKWARD) out = {0, 0, x.entry * value, x.loop * value};
    out.sent = to_float(out.full_sent, scale);
    out.kept = BACKWARD ? state.loop_prob * to_float(out.full_kept, scale) : out.sent;
    sums.sum += BACKWARD ? state.entry_leak * out.sent + state.initial * out.kept : out.sent;
    sums.top = max(sums.top, __float_as_int(fmaxf(out.sent, out.kept)));
    return out;
  }
};

// A term of the product in full.
DEVICE Extended weighted(float weight, Extended sent) {
  return normalised({weight * sent.mantissa, sent.exponent});
}

// L of the time before, in full. sent(i) and kept(i) give that time's full values; they are needed
// only if nearly all probability has vanished within one frame.
template <bool BACKWARD, typename Sent, typename Kept>
DEVICE Extended full_leak(const chl_gpu_job &job, const chl_trellis &trellis,
                          const TimeScalars &time, Sent sent, Kept kept) {
  if (job.options.leaky_hmm_coefficient == 0) return extended_zero();
  Extended sum = normalised({time.sum, time.old_scale});
  if (!is_trusted(time.sum)) {
    sum = extended_zero();
#pragma unroll 1
    for (int32_t i = 0; i < trellis.num_states; i++) {
      const chl_den_state state = load_state(trellis.states[BACKWARD] + i);
      sum = sum + (BACKWARD ? extended(state.entry_leak) * sent(i) +
                                  extended(state.initial) * extended(state.loop_prob) * kept(i)
                            : sent(i));
    }
  }
  return extended(job.options.leaky_hmm_coefficient) * sum;
}

#endif
