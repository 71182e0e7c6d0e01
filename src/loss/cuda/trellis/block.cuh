// The block strategy: one block runs one direction of one sequence, so a frame costs a barrier
// within the block and none between blocks. It suits small graphs, whose whole matrix stays in
// shared memory; a larger one is read from L2 at every frame. matrix_row.cuh has the arithmetic.
//
// Issuing instructions limits the speed, so addresses are worked out once and kept in registers
// with `pinned`. A "full" value is an extended number, as opposed to a scaled float.
#include "loss/cuda/trellis/block_layout.h"
#include "loss/cuda/trellis/matrix_row.cuh"

// An array of the matrix, from the `first`th item on. A resident one is copied to shared memory.
template <typename T, bool RESIDENT>
struct BlockArray {
  const T *stored;
  uint32_t address;

  DEVICE BlockArray(const chl_block_array &array, int first)
      : stored(static_cast<const T *>(array.data) + first),
        address(pinned(shared_address(array.shared_offset + sizeof(T) * first))) {
    for (int32_t at = 16 * threadIdx.x; RESIDENT && at < array.bytes; at += 16 * blockDim.x) {
      copy_async(shared_address(array.shared_offset + at),
                 static_cast<const char *>(array.data) + at);
    }
  }

  DEVICE T operator[](uint32_t i) const {
    return RESIDENT ? shared_at<T>(address + sizeof(T) * i) : stored[i];
  }
};

template <bool BACKWARD, bool RESIDENT>
struct BlockRecursion {
  const chl_gpu_job &job;
  const chl_trellis &trellis;
  const chl_block_plan &plan;
  int32_t sequence, frames;
  Sweep sweep;

  const chl_block_direction &layout = plan.directions[BACKWARD];
  const int32_t n = trellis.num_states, warp = uniform(warp_index());
  const uint32_t lane = pinned(static_cast<uint32_t>(lane_index()));
  const BlockArray<chl_block_slice, true> slices{layout.slices, 0};
  const BlockArray<chl_block_row, RESIDENT> rows{layout.rows, 0};
  const BlockArray<float4, RESIDENT> weights{layout.weights, lane_index()};
  const BlockArray<uint2, RESIDENT> columns{layout.columns, lane_index()};

  // Addresses in shared memory. The forward pass needs no `kept`, as it would equal `sent`.
  TwoTimes<uint32_t> warp_sums = two_addresses(0, CHL_BLOCK_HEADER_BYTES / 2);
  TwoTimes<uint32_t> sent = two_addresses(CHL_BLOCK_HEADER_BYTES, 4 * (n + 1));
  const uint32_t kept = pinned(shared_address(CHL_BLOCK_HEADER_BYTES + 8 * (n + 1)));
  TwoTimes<Extended *> full_sent =
      two_arrays(layout.full_sent_offset == CHL_NOT_IN_SHARED
                     ? full_array(BACKWARD)
                     : reinterpret_cast<Extended *>(shared_memory() + layout.full_sent_offset));
  TwoTimes<Extended *> full_kept = two_arrays(full_array(2));
  Extended *stored = nullptr;  // This time's slot of the trellis.
  // Stores to global memory are slow. With a safe leak the full values are hardly ever read, so
  // they are not stored. The forward pass can read them from the trellis instead.
  const bool stores_full =
      !has_safe_leak(job) && (BACKWARD || layout.full_sent_offset != CHL_NOT_IN_SHARED);
  TimeScalars time = {};
  // The first steps of the warp's first slice stay in registers.
  static constexpr int HELD = 8;
  float4 held_weights[HELD] = {};
  uint2 held_columns[HELD] = {};

  DEVICE Extended *full_array(int index) const {
    return plan.full + (int64_t{3} * blockIdx.x + index) * 2 * (n + 1);
  }
  DEVICE TwoTimes<Extended *> two_arrays(Extended *first) const { return {first, first + n + 1}; }
  DEVICE Extended kept_in_full(int32_t i) const {
    return BACKWARD ? full_kept.before[i] : full_sent.before[i];
  }

  DEVICE Extended sum_in_full() const {
    return full_sum<BACKWARD>(
        job, trellis, time, [&](int32_t i) { return full_sent.before[i]; },
        [&](int32_t i) { return kept_in_full(i); });
  }

  DEVICE float sent_by(uint32_t pair, int half) const {
    return shared_at<float>(add_scaled_half(sent.before, pair, half, sizeof(float)));
  }

  DEVICE void add_step(float2 &sums, float4 weight, uint2 column) const {
    sums.x += weight.x * sent_by(column.x, 0);
    sums.y += weight.y * sent_by(column.x, 1);
    sums.x += weight.z * sent_by(column.y, 0);
    sums.y += weight.w * sent_by(column.y, 1);
  }

  // Loads those steps, and returns how many there are.
  DEVICE int hold_steps() {
    const chl_block_slice first = warp < layout.num_slices ? slices[warp] : chl_block_slice{};
    const uint32_t padding = n * 0x10001U;
#pragma unroll
    for (int k = 0; k < HELD; k++) {
      const uint32_t at = CHL_WARP * (first.first_step + k);
      held_weights[k] = k < first.num_steps ? weights[at] : float4{};
      held_columns[k] = k < first.num_steps ? columns[at] : uint2{padding, padding};
    }
    return uniform(min(first.num_steps, HELD));
  }

  DEVICE float multiply_held(int count) const {
    float2 sums = {};
#pragma unroll
    for (int k = 0; k < HELD; k++) {
      if (k >= HELD / 2 && k % 2 == 0 && k >= count) break;
      add_step(sums, held_weights[k], held_columns[k]);
    }
    return sums.x + sums.y;
  }

  // `held_product` is the sum of the first `num_held` steps.
  DEVICE float multiply(const chl_block_slice &slice, float held_product, int num_held) const {
    [[maybe_unused]] constexpr int PAIRS_IN_FLIGHT = RESIDENT ? 1 : 2;
    float2 sums = {held_product, 0};
    uint32_t at = CHL_WARP * (slice.first_step + num_held);
    const uint32_t end = CHL_WARP * (slice.first_step + slice.num_steps);
    if ((slice.num_steps - num_held) & 1) {
      add_step(sums, weights[at], columns[at]);
      at += CHL_WARP;
    }
#pragma unroll PAIRS_IN_FLIGHT
    for (; at != end; at += 2 * CHL_WARP) {
      add_step(sums, weights[at], columns[at]);
      add_step(sums, weights[at + CHL_WARP], columns[at + CHL_WARP]);
    }
    float sum = sums.x + sums.y;
#pragma unroll 1
    for (int mask = 1; mask < 1 << slice.lane_bits; mask *= 2) sum += exchange(sum, mask);
    return sum;
  }

  // Terms are taken in units of 2^-64 of the largest value, whatever its weight. That leaves room
  // for any weight but zero, and the padding reads a value of zero.
  DEVICE Extended multiply_in_full(const chl_block_slice &slice) const {
    constexpr float HEADROOM = 64;
    const Extended *vector = full_sent.before;
    Extended sum = extended_zero();
#pragma unroll 2
    for (int32_t step = slice.first_step; step < slice.first_step + slice.num_steps; step++) {
      const float4 weight = weights[CHL_WARP * step];
      const uint2 column = columns[CHL_WARP * step];
      const Extended a = vector[column.x & 0xffff], b = vector[column.x >> 16];
      const Extended c = vector[column.y & 0xffff], d = vector[column.y >> 16];
      const float top = fmaxf(fmaxf(a.exponent, b.exponent), fmaxf(c.exponent, d.exponent));
      const float unit = top - HEADROOM;
      sum = sum + normalised({weight.x * to_float(a, unit) + weight.y * to_float(b, unit) +
                                  weight.z * to_float(c, unit) + weight.w * to_float(d, unit),
                              unit});
    }
#pragma unroll 1
    for (int mask = 1; mask < 1 << slice.lane_bits; mask *= 2) sum = sum + exchange(sum, mask);
    return sum;
  }

  DEVICE MatrixRow<BACKWARD> load_row(int32_t i, uint32_t emissions) const {
    const chl_block_row row = rows[i];
    const auto x = [&](int half) {
      return shared_at<Extended>(add_scaled_half(emissions, row.pdfs, half, sizeof(Extended)));
    };
    return {row.loop_prob, row.initial, row.entry_leak, {x(0), x(1)}};
  }

  DEVICE void send(const MatrixRow<BACKWARD> &row, int32_t i, Extended value, RowSums &sums) const {
    const RowMessage message = row.message(value, time.scale, sums);
    shared_at<float>(sent.now + 4 * i) = message.sent;
    if (BACKWARD) shared_at<float>(kept + 4 * i) = message.kept;
    stored[i] = value;
    if (!stores_full) return;
    full_sent.now[i] = message.full_sent;
    if (BACKWARD) full_kept.now[i] = message.full_kept;
  }

  DEVICE void run_slice(const chl_block_slice slice, uint32_t emissions, float held_product,
                        int num_held, RowSums &sums) const {
    const int32_t place = lane >> slice.lane_bits;
    const bool owns = place < slice.num_rows && uint32_t(place) << slice.lane_bits == lane;
    const int32_t i = slice.first_row + (owns ? place : 0);
    const MatrixRow<BACKWARD> row = load_row(i, emissions);
    const float own = owns ? shared_at<float>((BACKWARD ? kept : sent.before) + 4 * i) : 0;
    Extended value;
    const bool trusted =
        row.from_floats(job, value, time, multiply(slice, held_product, num_held), own);
    if (__any_sync(ALL_LANES, owns && !trusted)) {
      value = row.in_full(job, multiply_in_full(slice), kept_in_full(i), sum_in_full());
    }
    if (owns) send(row, i, value, sums);
  }

  DEVICE RowSums add_lanes(RowSums sums) const { return {warp_sum(sums.sum), warp_max(sums.top)}; }

  DEVICE void end_time(RowSums sums) {
    sums = add_lanes(sums);
    if (lane == 0) shared_at<RowSums>(warp_sums.now + sizeof(RowSums) * warp) = sums;
    warp_sums.advance();
    sent.advance();
    full_sent.advance();
    if (BACKWARD) full_kept.advance();
    sweep.advance();
    __syncthreads();
  }

  // Each time uses the emissions of the frame before it; time 0 has no use for any.
  DEVICE void stage_emissions(uint32_t emissions, int32_t count) const {
    const auto load = [&](int32_t k, int32_t pdf) {
      const int32_t frame = sweep.t + k * sweep.step() - 1;
      return frame >= 0 ? load_output_bits(job, sequence, frame, pdf) : 0;
    };
    stage_outputs(job, count, job.num_pdfs, load, [&](uint32_t item, float y) {
      shared_at<Extended>(emissions + sizeof(Extended) * item) = extended_emission(job, y);
    });
  }

  // Makes the previous time's full values readable, if a row may need them. In the backward pass
  // every row's sum includes the leak term. So no row needs them if that term is far above
  // underflow and the scale has not jumped.
  DEVICE void find_full_values() {
    if (!BACKWARD) full_sent.before = stored;
    const bool all_trusted = is_trusted(time.leak) && time.scale - time.old_scale < 64;
    if (BACKWARD && !all_trusted) recompute_full_values();
  }

  DEVICE void recompute_full_values() const {
#pragma unroll 1
    for (int32_t i = threadIdx.x; i < n; i += blockDim.x) {
      const uint32_t pdfs = rows[i].pdfs;
      const auto x = [&](int32_t pdf) {
        return extended_emission(job, load_output(job, sequence, sweep.t, pdf));
      };
      full_sent.before[i] = x(pdfs & 0xffff) * stored[i];
      full_kept.before[i] = x(pdfs >> 16) * stored[i];
    }
    __syncthreads();
  }

  DEVICE void run_first_time(uint32_t emissions) {
    const bool starts = sweep.starts(frames);
    time.scale = starts ? 0 : stored[n + CHL_SLOT_SCALE].exponent;
    if (warp == 0) {
      shared_at<RowSums>(warp_sums.before + sizeof(RowSums) * lane) = {};
      shared_at<RowSums>(warp_sums.now + sizeof(RowSums) * lane) = {};
    }
    if (threadIdx.x == 0) {
      shared_at<float>(sent.before + 4 * n) = shared_at<float>(sent.now + 4 * n) = 0;
      full_sent.before[n] = full_sent.now[n] = extended_zero();
      stored[n + CHL_SLOT_ZERO] = extended_zero();
      if (starts) stored[n + CHL_SLOT_SCALE] = {1, 0};
    }
    finish_copies();
    stage_emissions(emissions, 1);
    RowSums sums = {};
    for (int32_t i = threadIdx.x; i < n; i += blockDim.x) {
      send(load_row(i, emissions), i, starts ? first_value<BACKWARD>(trellis, i) : stored[i], sums);
    }
    end_time(sums);
  }

  DEVICE void run() {
    const TrellisSlots slots(job, trellis, blockIdx.x);
    const uint32_t emissions = pinned(shared_address(layout.emissions_offset));
    const int32_t round = 2 * num_warps(), first_gap = round - 2 * warp - 1;
    const bool keeps_extras = threadIdx.x == blockDim.x - 1;
    stored = slots.at(sweep);
    run_first_time(emissions);
    const int num_held = hold_steps();
    while (sweep.left > 0) {
      const int32_t count = min(layout.emission_frames, sweep.left);
      stage_emissions(emissions, count);
      const uint32_t frame_bytes = sizeof(Extended) * job.num_pdfs;
#pragma unroll 1
      for (uint32_t x = emissions; x != emissions + count * frame_bytes; x += frame_bytes) {
        const float held_product = multiply_held(num_held);
        time.advance(add_lanes(shared_at<RowSums>(warp_sums.before + sizeof(RowSums) * lane)),
                     job.options.leaky_hmm_coefficient);
        if (!stores_full) find_full_values();
        if (keeps_extras && !BACKWARD) stored[n + CHL_SLOT_TOTAL] = sum_in_full();
        stored = pinned(slots.at(sweep));
        if (keeps_extras && !BACKWARD) stored[n + CHL_SLOT_ZERO] = extended_zero();
        if (keeps_extras) stored[n + CHL_SLOT_SCALE] = {1, time.scale};
        RowSums sums = {};
        // Slices are dealt to the warps in a zigzag, which pairs long ones with short ones.
#pragma unroll 1
        for (int32_t k = warp, gap = first_gap; k < layout.num_slices;
             k += gap, gap = round - gap) {
          run_slice(slices[k], x, k == warp ? held_product : 0, k == warp ? num_held : 0, sums);
        }
        end_time(sums);
      }
    }
  }
};

template <bool RESIDENT>
DEVICE void run_block(const chl_gpu_job &job, const chl_gpu_pass &pass, const chl_trellis &trellis,
                      const chl_block_plan &plan) {
  const int32_t sequence = pass.first_sequence + blockIdx.x;
  const int32_t frames = chl_sequence_frames(&job.call, job.num_pdfs, sequence);
  const auto sweep = [&](bool backward) { return Sweep(job, pass, backward, frames); };
  if (sweep(blockIdx.y == 1).left <= 0) return;
  if (blockIdx.y == 1) {
    BlockRecursion<true, RESIDENT>{job, trellis, plan, sequence, frames, sweep(true)}.run();
  } else {
    BlockRecursion<false, RESIDENT>{job, trellis, plan, sequence, frames, sweep(false)}.run();
  }
}

// The grid is [sequences, directions].
KERNEL(chl_block_resident, IF_EMULATED(96, CHL_BLOCK_THREADS), const chl_gpu_job job,
       const chl_gpu_pass pass, const chl_trellis trellis, const chl_block_plan plan) {
  run_block<true>(job, pass, trellis, plan);
}

KERNEL(chl_block_streamed, IF_EMULATED(96, CHL_BLOCK_THREADS), const chl_gpu_job job,
       const chl_gpu_pass pass, const chl_trellis trellis, const chl_block_plan plan) {
  run_block<false>(job, pass, trellis, plan);
}
