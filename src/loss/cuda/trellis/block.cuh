// The block strategy: one block runs one direction of one sequence, so a frame costs a barrier
// within the block and none between blocks. It suits small graphs, whose whole matrix stays in
// shared memory; a larger one is read from L2 at every frame. matrix_row.cuh has the arithmetic.
#include "loss/cuda/trellis/block_layout.h"
#include "loss/cuda/trellis/matrix_row.cuh"

template <typename T>
DEVICE T *shared_array(int32_t offset) {
  return reinterpret_cast<T *>(shared_memory() + offset);
}

template <typename T>
DEVICE const T *nearest_copy(const chl_block_array &array) {
  if (array.shared_offset == CHL_NOT_IN_SHARED) return static_cast<const T *>(array.data);
  for (int32_t at = 16 * threadIdx.x; at < array.bytes; at += 16 * blockDim.x) {
    copy_async(shared_address(array.shared_offset + at),
               static_cast<const char *>(array.data) + at);
  }
  return shared_array<T>(array.shared_offset);
}

template <bool BACKWARD>
struct BlockRecursion {
  const chl_gpu_job &job;
  const chl_trellis &trellis;
  const chl_block_plan &plan;
  int32_t sequence, frames;
  Sweep sweep;

  const chl_block_direction &layout = plan.directions[BACKWARD];
  const int32_t n = trellis.num_states;
  const chl_block_slice *const slices = nearest_copy<chl_block_slice>(layout.slices);
  const chl_den_state *const states = nearest_copy<chl_den_state>(layout.states);
  const float4 *const weights = nearest_copy<float4>(layout.weights) + lane_index();
  const uint2 *const columns = nearest_copy<uint2>(layout.columns) + lane_index();
  TimeScalars time = {};

  // Arrays for two times take turns: `ahead` is 0 for the time before, and 1 for this one.
  DEVICE int turn(int ahead) const { return (sweep.t + ahead) & 1; }
  DEVICE RowSums *warp_sums(int ahead) const {
    return shared_array<RowSums>(0) + CHL_WARP * turn(ahead);
  }
  DEVICE float *sent(int ahead) const {
    return shared_array<float>(CHL_BLOCK_HEADER_BYTES) + n * turn(ahead);
  }
  DEVICE float *kept() const {
    return BACKWARD ? shared_array<float>(CHL_BLOCK_HEADER_BYTES) + 2 * n : sent(0);
  }
  DEVICE Extended *full(int array, int ahead) const {
    return plan.full + (int64_t{6} * blockIdx.x + 2 * array + turn(ahead)) * n;
  }
  DEVICE Extended *full_sent(int ahead) const {
    if (layout.full_sent_offset == CHL_NOT_IN_SHARED) return full(BACKWARD, ahead);
    return shared_array<Extended>(layout.full_sent_offset) + n * turn(ahead);
  }
  DEVICE Extended *full_kept(int ahead) const {
    return BACKWARD ? full(2, ahead) : full_sent(ahead);
  }

  DEVICE Extended leak_in_full() const {
    return full_leak<BACKWARD>(
        job, trellis, time, [&](int32_t i) { return full_sent(0)[i]; },
        [&](int32_t i) { return full_kept(0)[i]; });
  }

  DEVICE float multiply(const chl_block_slice &slice) const {
    const float *vector = sent(0);
    const float4 *w = weights + CHL_WARP * slice.first_step;
    const uint2 *c = columns + CHL_WARP * slice.first_step;
    float even = 0, odd = 0;
#pragma unroll 2
    for (int32_t step = 0; step < slice.num_steps; step++, w += CHL_WARP, c += CHL_WARP) {
      const float4 weight = *w;
      const uint2 column = *c;
      even += weight.x * vector[column.x & 0xffff];
      odd += weight.y * vector[column.x >> 16];
      even += weight.z * vector[column.y & 0xffff];
      odd += weight.w * vector[column.y >> 16];
    }
    float sum = even + odd;
    for (int bit = 0; bit < slice.lane_bits; bit++) sum += exchange(sum, 1 << bit);
    return sum;
  }

  DEVICE Extended multiply_in_full(const chl_block_slice &slice) const {
    const Extended *vector = full_sent(0);
    Extended sum = extended_zero();
#pragma unroll 1
    for (int32_t step = slice.first_step; step < slice.first_step + slice.num_steps; step++) {
      const float4 weight = weights[CHL_WARP * step];
      const uint2 column = columns[CHL_WARP * step];
      const Extended terms[] = {weighted(weight.x, vector[column.x & 0xffff]),
                                weighted(weight.y, vector[column.x >> 16]),
                                weighted(weight.z, vector[column.y & 0xffff]),
                                weighted(weight.w, vector[column.y >> 16])};
      float top = sum.exponent;
#pragma unroll
      for (const Extended &term : terms) top = fmaxf(top, term.exponent);
      sum = {to_float(sum, top), top};
#pragma unroll
      for (const Extended &term : terms) sum.mantissa += to_float(term, top);
    }
    for (int bit = 0; bit < slice.lane_bits; bit++) sum = sum + exchange(sum, 1 << bit);
    return sum;
  }

  // Computes the slice's rows at this time, or at the sweep's first time finds them.
  template <bool FIRST>
  DEVICE void run_slice(const chl_block_slice slice, const Extended *x, Extended *stored,
                        RowSums &sums) const {
    const int place = lane_index() >> slice.lane_bits;
    const bool owns = place < slice.num_rows && place << slice.lane_bits == lane_index();
    const int32_t i = slice.first_row + min(place, slice.num_rows - 1);
    const chl_den_state state = load_state(states + i);
    const MatrixRow<BACKWARD> row = {state, {x[state.entry_pdf], x[state.loop_pdf]}};
    Extended value = {};
    if (FIRST) {
      if (owns) value = sweep.starts(frames) ? row.first_value() : stored[i];
    } else {
      const float own = owns ? kept()[i] : 0;
      const bool trusted = row.from_floats(value, time, multiply(slice), own);
      if (__any_sync(ALL_LANES, owns && !trusted)) {
        value = row.in_full(multiply_in_full(slice), full_kept(0)[i], leak_in_full());
      }
    }
    if (!owns) return;
    const RowMessage message = row.message(value, time.scale, sums);
    stored[i] = value;
    sent(1)[i] = message.sent;
    full_sent(1)[i] = message.full_sent;
    if (BACKWARD) {
      kept()[i] = message.kept;
      full_kept(1)[i] = message.full_kept;
    }
  }

  // Warps take the slices there and back again, which pairs long ones with short ones.
  template <bool FIRST>
  DEVICE void run_time(const Extended *x, Extended *stored) const {
    RowSums sums = {};
    int32_t gap = 2 * (num_warps() - warp_index()) - 1;
    for (int32_t k = warp_index(); k < layout.num_slices; k += gap, gap = 2 * num_warps() - gap) {
      run_slice<FIRST>(slices[k], x, stored, sums);
    }
    sums = add_lanes(sums);
    if (lane_index() == 0) warp_sums(1)[warp_index()] = sums;
    __syncthreads();
  }

  DEVICE RowSums add_lanes(RowSums sums) const {
    return {job.options.leaky_hmm_coefficient > 0 ? warp_sum(sums.sum) : 0, warp_max(sums.top)};
  }

  // Each time uses the emissions of the frame before it; time 0 has no use for any.
  DEVICE void stage_emissions(Extended *emissions, int32_t count) const {
    const auto get = [&](int32_t k, int32_t pdf) {
      const int32_t frame = sweep.t + k * sweep.step() - 1;
      return frame >= 0 ? load_output(job, sequence, frame, pdf) : 0;
    };
    stage_outputs(count, job.num_pdfs, get,
                  [&](uint32_t item, float y) { emissions[item] = extended_emission(job, y); });
  }

  DEVICE void run() {
    const TrellisSlots slots(job, trellis, blockIdx.x);
    Extended *const emissions = shared_array<Extended>(layout.emissions_offset);
    Extended *stored = slots.at(sweep);
    time.scale = sweep.starts(frames) ? 0 : stored[n + CHL_SLOT_SCALE].exponent;
    finish_copies();
    stage_emissions(emissions, 1);
    run_time<true>(emissions, stored);
    if (threadIdx.x == 0) stored[n + CHL_SLOT_SCALE] = {1, time.scale};
    sweep.advance();
    while (sweep.left > 0) {
      const int32_t count = min(layout.emission_frames, sweep.left);
      stage_emissions(emissions, count);
      for (int32_t k = 0; k < count; k++, sweep.advance()) {
        time.advance(add_lanes(lane_index() < num_warps() ? warp_sums(0)[lane_index()] : RowSums{}),
                     job.options.leaky_hmm_coefficient);
        // The last warp has the least work.
        const bool keeps_extras = threadIdx.x == blockDim.x - 1;
        if (keeps_extras && !BACKWARD) stored[n + CHL_SLOT_LEAK] = leak_in_full();
        stored = slots.at(sweep);
        if (keeps_extras) stored[n + CHL_SLOT_SCALE] = {1, time.scale};
        run_time<false>(emissions + k * job.num_pdfs, stored);
      }
    }
  }
};

// The grid is [sequences, directions].
KERNEL(chl_block_recursions, IF_EMULATED(96, CHL_MAX_BLOCK_THREADS), const chl_gpu_job job,
       const chl_gpu_pass pass, const chl_trellis trellis, const chl_block_plan plan) {
  const int32_t sequence = pass.first_sequence + blockIdx.x;
  const int32_t frames = chl_sequence_frames(&job.call, job.num_pdfs, sequence);
  const Sweep sweep(job, pass, blockIdx.y == 1, frames);
  if (sweep.left <= 0) return;
  if (sweep.backward) {
    BlockRecursion<true>{job, trellis, plan, sequence, frames, sweep}.run();
  } else {
    BlockRecursion<false>{job, trellis, plan, sequence, frames, sweep}.run();
  }
}
