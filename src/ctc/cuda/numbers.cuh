// The element types of the CTC kernels, and numbers mantissa * 2^exponent as in ctc/job.h.
#ifndef CHL_CTC_CUDA_NUMBERS_CUH
#define CHL_CTC_CUDA_NUMBERS_CUH

#include <float.h>

#include "gpu/elements.cuh"
#include "gpu/warp.cuh"

// An element is `Stored` in the tensors, and computed with as a `Real`.
template <typename T>
struct Native {
  using Stored = T;
  using Real = T;
  static DEVICE T widen(T value) { return value; }
  static DEVICE T narrow(T value) { return value; }
};

struct Float16 {
  using Stored = uint16_t;
  using Real = float;
  static DEVICE float widen(uint16_t half) { return from_float16(half); }
  static DEVICE uint16_t narrow(float value) { return to_float16(value); }
};

struct BFloat16 {
  using Stored = uint16_t;
  using Real = float;
  static DEVICE float widen(uint16_t half) { return __uint_as_float(uint32_t{half} << 16); }
  static DEVICE uint16_t narrow(float value) {
    const uint32_t bits = __float_as_uint(value);
    return isnan(value) ? 0x7fc0 : static_cast<uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
  }
};

// Posteriors are summed as `Fixed` multiples of 1 / ONE, so that the order of atomic additions does
// not change the result.
template <typename Real>
struct Limits;

template <>
struct Limits<float> {
  using Fixed = uint32_t;
  static constexpr float ZERO_EXPONENT = -FLT_MAX, ONE = 0x1p30f;
};

template <>
struct Limits<double> {
  using Fixed = unsigned long long;
  static constexpr double ZERO_EXPONENT = -DBL_MAX, ONE = 0x1p62;
};

// Zero has ZERO_EXPONENT and any mantissa.
template <typename Real>
struct alignas(2 * sizeof(Real)) Scaled {
  Real mantissa, exponent;
};

template <typename Real>
struct alignas(16) Pair {
  Scaled<Real> blank, label;
};

template <typename Real>
DEVICE Scaled<Real> zero_scaled() {
  return {1, Limits<Real>::ZERO_EXPONENT};
}

template <typename Real>
DEVICE Scaled<Real> choose(bool first, Scaled<Real> a, Scaled<Real> b) {
  return {first ? a.mantissa : b.mantissa, first ? a.exponent : b.exponent};
}

DEVICE void store_if(bool wanted, Pair<float> *to, Pair<float> pair) {
  store_if(
      wanted, reinterpret_cast<float4 *>(to),
      float4{pair.blank.mantissa, pair.blank.exponent, pair.label.mantissa, pair.label.exponent});
}

DEVICE void store_if(bool wanted, Pair<double> *to, Pair<double> pair) {
  if (wanted) *to = pair;
}

DEVICE float power_of_two(float n) { return quick_exp2(n); }
DEVICE double power_of_two(double n) { return exp2(n); }
DEVICE float probability(float y) { return quick_exp(y); }
DEVICE double probability(double y) { return exp(y); }

template <typename Real>
DEVICE Scaled<Real> operator+(Scaled<Real> a, Scaled<Real> b) {
  const Real gap = a.exponent - b.exponent;
  const Real major = gap > 0 ? a.mantissa : b.mantissa, minor = gap > 0 ? b.mantissa : a.mantissa;
  return {fma(minor, power_of_two(-fabs(gap)), major), fmax(a.exponent, b.exponent)};
}

template <typename Real>
DEVICE Scaled<Real> operator*(Scaled<Real> a, Scaled<Real> b) {
  return {a.mantissa * b.mantissa, fmax(a.exponent + b.exponent, Limits<Real>::ZERO_EXPONENT)};
}

// Brings the mantissa near 1. A NaN stays one.
DEVICE Scaled<float> normalised(Scaled<float> a) {
  const uint32_t biased = __float_as_uint(a.mantissa) & 0x7f800000;
  const int32_t shift = static_cast<int32_t>(biased >> 23) - 127;
  return {a.mantissa * __uint_as_float(0x7f000000 - biased),
          a.exponent + static_cast<float>(shift)};
}

DEVICE Scaled<double> normalised(Scaled<double> a) {
  int shift = 0;
  const double mantissa = frexp(a.mantissa, &shift);
  return {mantissa, a.exponent + shift};
}

// As in base/simd/scaled.h. The hardware's exponential is not used: its error near 1 would add up
// over the confident frames of a trained model.
DEVICE Scaled<float> exp_scaled(float y) {
  const float n = __fadd_rn(fmaf(y, 1.44269504f, 0x1.8p23f), -0x1.8p23f);
  const float r = fabsf(n) >= 0x1p22f ? 0 : fmaf(n, 1.90465432e-9f, fmaf(n, -0.693147182f, y));
  const float high = fmaf(fmaf(fmaf(1 / 5040.f, r, 1 / 720.f), r, 1 / 120.f), r, 1 / 24.f);
  return {fmaf(fmaf(fmaf(fmaf(high, r, 1 / 6.f), r, 0.5f), r, 1.f), r, 1.f), n};
}

DEVICE Scaled<double> exp_scaled(double y) {
  const double n = rint(y * 1.4426950408889634);
  const double r = fma(n, -2.3190468138462996e-17, fma(n, -0.6931471805599453, y));
  return {fabs(n) >= 0x1p50 ? 1 : exp(r), n};
}

#endif
