// Arithmetic on "quads": one value for each of four sequences, in a float4.
#ifndef CHL_LOSS_CUDA_QUADS_CUH
#define CHL_LOSS_CUDA_QUADS_CUH

#include "gpu/warp.cuh"

constexpr int QUARTER_LANES = CHL_WARP / 4;

// Which quarter of its warp a thread is in.
DEVICE int quarter_index() { return lane_index() / QUARTER_LANES; }

DEVICE float component(float4 v, int k) { return k == 0 ? v.x : k == 1 ? v.y : k == 2 ? v.z : v.w; }
DEVICE float4 splat(float s) { return {s, s, s, s}; }
DEVICE float4 operator+(float4 a, float4 b) { return {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }
DEVICE float4 operator-(float4 a, float4 b) { return {a.x - b.x, a.y - b.y, a.z - b.z, a.w - b.w}; }
DEVICE float4 operator*(float4 a, float4 b) { return {a.x * b.x, a.y * b.y, a.z * b.z, a.w * b.w}; }
DEVICE float4 operator*(float s, float4 v) { return splat(s) * v; }

DEVICE float4 pinned_quad(float4 v) { return {pinned(v.x), pinned(v.y), pinned(v.z), pinned(v.w)}; }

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

// The products of four rows of a matrix, whose columns the quarters of a warp take in turn. A
// quarter's sums[k] is for row quarter ^ k, and the weights are stored in that order.
struct GroupSums {
  float4 sums[4];

  DEVICE void set(float4 weights, float4 value) {
    sums[0] = weights.x * value;
    sums[1] = weights.y * value;
    sums[2] = weights.z * value;
    sums[3] = weights.w * value;
  }

  DEVICE void add(float4 weights, float4 value) {
    sums[0] = weights.x * value + sums[0];
    sums[1] = weights.y * value + sums[1];
    sums[2] = weights.z * value + sums[2];
    sums[3] = weights.w * value + sums[3];
  }

  // Three exchanges bring each quarter the whole sum of its own row.
  DEVICE float4 own_row() const {
    return sums[0] + exchange(sums[2], 2 * QUARTER_LANES) +
           exchange(sums[1] + exchange(sums[3], 2 * QUARTER_LANES), QUARTER_LANES);
  }
};

#endif
