// The porters' work: outputs become emissions, and posteriors become the derivative.
//
// Tensors have a row for each sequence and lines have a place for each, so both are transposes. A
// thread takes four pdfs of four sequences, and a warp 16 pdfs of all 32, which fills the 32-byte
// sectors on both sides.
#ifndef CHL_LOSS_CUDA_TEAM_PORTERS_CUH
#define CHL_LOSS_CUDA_TEAM_PORTERS_CUH

#include "loss/cuda/team_member.cuh"

// Four neighbouring elements of a tensor, or as many as the row has left.
struct Four {
  const chl_tensor &tensor;
  bool aligned;  // Every such run in the tensor can be moved as one word.

  DEVICE Four(const chl_tensor &of, int32_t num_pdfs) : tensor(of) {
    const uint64_t start = reinterpret_cast<uint64_t>(of.data) / (of.type == CHL_FLOAT32 ? 4 : 2);
    aligned = ((start | of.sequence_stride | of.frame_stride | num_pdfs) & 3) == 0;
  }

  // Outputs and derivatives are touched once, so they are marked to leave the caches first.
  DEVICE uint4 load(int64_t index, int count) const {
    if (!aligned) {
      return {load_bits(tensor, index), count > 1 ? load_bits(tensor, index + 1) : 0,
              count > 2 ? load_bits(tensor, index + 2) : 0, count > 3 ? load_bits(tensor, index + 3) : 0};
    }
    if (tensor.type == CHL_FLOAT32) return __ldcs(static_cast<const uint4 *>(tensor.data) + (index >> 2));
    const uint2 halves = __ldcs(static_cast<const uint2 *>(tensor.data) + (index >> 2));
    return {halves.x, halves.y, 0, 0};
  }

  DEVICE void convert(float (&values)[4], uint4 loaded) const {
    uint32_t bits[4] = {loaded.x, loaded.y, loaded.z, loaded.w};
    if (tensor.type == CHL_FLOAT32) {
      for (int i = 0; i < 4; i++) values[i] = __uint_as_float(bits[i]);
      return;
    }
    const uint32_t halves[4] = {loaded.x, loaded.x >> 16, loaded.y, loaded.y >> 16};
    for (int i = 0; i < 4; i++) values[i] = from_bits(tensor, aligned ? halves[i] : bits[i]);
  }

  DEVICE void store(int64_t index, int count, const float (&v)[4]) const {
    if (!aligned) {
#pragma unroll
      for (int i = 0; i < 4; i++) {
        if (i < count) store_element(tensor, index + i, v[i]);
      }
    } else if (tensor.type == CHL_FLOAT32) {
      __stcs(static_cast<float4 *>(tensor.data) + (index >> 2), float4{v[0], v[1], v[2], v[3]});
    } else {
      __stcs(static_cast<uint2 *>(tensor.data) + (index >> 2),
             uint2{to_half_bits(tensor, v[0]) | to_half_bits(tensor, v[1]) << 16,
                   to_half_bits(tensor, v[2]) | to_half_bits(tensor, v[3]) << 16});
    }
  }
};

struct Porter {
  const Member &member;
  const Four outputs;

  DEVICE explicit Porter(const Member &owner)
      : member(owner), outputs(owner.job.call.outputs, owner.job.num_pdfs) {}

  DEVICE static int quad() { return lane_index() / 4; }
  DEVICE int number() const { return CHL_TEAM_PORTERS * member.rank() + porter_index(); }
  DEVICE int32_t sequence(int k) const { return member.first_sequence() + 4 * quad() + k; }

  // Calls use(first pdf, how many of the four exist) for each of this thread's runs of pdfs.
  template <typename Use>
  DEVICE void for_each_run(Use use) const {
    if (quad() >= member.num_quads()) return;
    const int32_t num_pdfs = member.job.num_pdfs, stride = 16 * CHL_TEAM_PORTERS * member.plan.team_size;
#pragma unroll 1
    for (int32_t pdf = 16 * number() + 4 * (lane_index() % 4); pdf < num_pdfs; pdf += stride) {
      use(pdf, num_pdfs - pdf);
    }
  }

  // Past the end of a sequence, the outputs read as zeros.
  DEVICE uint4 load_outputs(int k, int32_t t, int32_t pdf, int count) const {
    if (t >= header().frames[4 * quad() + k]) return {};
    return outputs.load(row_start(outputs.tensor, sequence(k), t) + pdf, count);
  }

  DEVICE void store_emissions(const Lines<float4> &lines, const uint4 (&loaded)[4], int32_t pdf,
                              int count, chl_squares (&squares)[4]) const {
    float y[4][4];
#pragma unroll
    for (int k = 0; k < 4; k++) outputs.convert(y[k], loaded[k]);
#pragma unroll
    for (int i = 0; i < 4; i++) {
      const float4 x = {emission(y[0][i], squares[0]), emission(y[1][i], squares[1]),
                        emission(y[2][i], squares[2]), emission(y[3][i], squares[3])};
      if (i < count) lines[pdf + i] = x;
    }
  }

  DEVICE void write_emissions(int32_t t, chl_squares (&squares)[4]) const {
    const Lines<float4> lines = member.emissions(t, quad());
    for_each_run([&](int32_t pdf, int count) {
      uint4 loaded[4];
#pragma unroll
      for (int k = 0; k < 4; k++) loaded[k] = load_outputs(k, t, pdf, count);
      store_emissions(lines, loaded, pdf, count, squares);
    });
  }

  DEVICE void write_squares(const chl_squares (&squares)[4]) const {
#pragma unroll
    for (int k = 0; k < 4; k++) {
      const chl_squares sum = {warp_sum(squares[k].all, 4), warp_sum(squares[k].excess, 4)};
      const int64_t row = sequence(k) - member.pass.first_sequence;
      if (lane_index() % 4 == 0 && row < member.pass.num_sequences) {
        member.pass.squares[row * member.pass.num_squares + number()] = sum;
      }
    }
  }

  DEVICE void clear_posteriors(int32_t t) const {
    const Lines<int4> lines = member.posteriors<int4>(t, quad());
    for_each_run([&](int32_t pdf, int count) {
      for (int i = 0; i < min(count, 4); i++) lines[pdf + i] = {};
    });
  }

  // Posteriors are added two sequences at a time, as 64-bit numbers. A negative sum in the low half
  // has borrowed one from the high half.
  DEVICE static int32_t posterior_of(int4 sums, int k) {
    const int32_t low = k < 2 ? sums.x : sums.z, high = k < 2 ? sums.y : sums.w;
    return k % 2 == 0 ? low : high + (low < 0);
  }

  DEVICE void store_derivative(const int4 (&sums)[4], int32_t t, int32_t pdf, int count) const {
    const Four derivative(member.job.call.derivative, member.job.num_pdfs);
    const Outcome *outcomes = header().outcomes + 4 * quad();
    uint4 loaded[4] = {};
#pragma unroll
    for (int k = 0; k < 4; k++) {
      if (outcomes[k].penalised) loaded[k] = load_outputs(k, t, pdf, count);
    }
#pragma unroll
    for (int k = 0; k < 4; k++) {
      const float weight = outcomes[k].frame_weight(t);
      float values[4];
      outputs.convert(values, loaded[k]);
#pragma unroll
      for (int i = 0; i < 4; i++) {
        values[i] = derivative_of(member.job, weight, posterior_of(sums[i], k), values[i]);
      }
      if (4 * quad() + k < member.num_sequences()) {
        derivative.store(row_start(derivative.tensor, sequence(k), t) + pdf, count, values);
      }
    }
  }

  // Writes the emissions of frame `ahead` and the derivative of frame `behind`, if the pass has them,
  // and clears the latter's posteriors. Doing both together halves the waiting for loads.
  DEVICE void serve_backward(int32_t ahead, int32_t behind) const {
    const bool emits = ahead >= member.pass.begin, derives = behind < member.pass.end;
    const Lines<float4> emissions = member.emissions(ahead, quad());
    const Lines<int4> posteriors = member.posteriors<int4>(behind, quad());
    for_each_run([&](int32_t pdf, int count) {
      uint4 loaded[4] = {};
      int4 sums[4] = {};
#pragma unroll
      for (int i = 0; i < 4; i++) {
        if (derives && i < count) sums[i] = posteriors[pdf + i];
        if (emits) loaded[i] = load_outputs(i, ahead, pdf, count);
      }
      chl_squares unused[4] = {};
      if (emits) store_emissions(emissions, loaded, pdf, count, unused);
      if (!derives) return;
      store_derivative(sums, behind, pdf, count);
#pragma unroll
      for (int i = 0; i < 4; i++) {
        if (i < count) posteriors[pdf + i] = {};
      }
    });
  }
};

#endif
