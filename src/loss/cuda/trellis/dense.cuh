// The dense strategy, for a matrix that is mostly one full rectangle, as that of a bigram over
// hundreds of tokens is. A team of blocks runs one direction of eight sequences. Each block owns
// some rows, and at every time, or *turn*, reads the floats that all the others have sent.
// matrix_row.cuh has the arithmetic.
//
// There is no barrier between blocks, as one would take longer than the product. No value is
// negative, so its sign bit carries a tag that changes each time its place is written, and a reader
// polls the values themselves. Two places take turns. A block overwrites one only after it has read
// every block's sums of the turn between, which they send once they have finished with that place.
#include "loss/cuda/quads.cuh"
#include "loss/cuda/trellis/dense_layout.h"
#include "loss/cuda/trellis/matrix_row.cuh"

constexpr uint32_t TAG_BIT = 0x80000000;

// The memory starts as zeros, so the first two turns set the bit.
DEVICE uint32_t turn_tag(int32_t turn) { return turn & 2 ? 0 : TAG_BIT; }
DEVICE uint32_t tagged(float value, int32_t turn) {
  return (__float_as_uint(value) & ~TAG_BIT) | turn_tag(turn);
}

template <bool BACKWARD>
struct DenseRecursion {
  static constexpr int SEQUENCES = CHL_DENSE_SEQUENCES,
                       ROWS_AT_ONCE = CHL_DENSE_THREADS / SEQUENCES;
  const chl_gpu_job &job;
  const chl_trellis &trellis;
  const chl_dense_plan &plan;
  int32_t place_in_pass, sequence, frames;  // Of this thread's sequence; -1 frames if it has none.
  Sweep sweep;                              // Of the team's longest.

  const chl_dense_direction &matrix = plan.directions[BACKWARD];
  const int32_t n = trellis.num_states, team_size = gridDim.x, rank = blockIdx.x;
  const int32_t num_lines = chl_dense_lines(n, team_size), own = threadIdx.x % SEQUENCES;
  const chl_dense_share share = chl_share_dense(&matrix, n, team_size);
  const int32_t first_tile = rank * share.tiles;
  const int32_t num_tiles = max(min(share.tiles, matrix.num_tiles - first_tile), 0);
  const int32_t dense_rows = CHL_DENSE_TILE_ROWS * share.tiles;
  int32_t turn = 0;
  TimeScalars time = {};

  // This thread's place in the first line of an array in shared memory.
  DEVICE float *lines(int32_t offset) const {
    return reinterpret_cast<float *>(shared_memory() + offset) + own;
  }
  DEVICE uint32_t *floats(int32_t of_turn) const {
    return plan.floats + (int64_t{2} * blockIdx.y + (of_turn & 1)) * num_lines * SEQUENCES;
  }
  DEVICE unsigned long long *full(bool kept, int32_t of_turn, int32_t state) const {
    const int64_t array = int64_t{4} * blockIdx.y + 2 * (kept && BACKWARD) + (of_turn & 1);
    return reinterpret_cast<unsigned long long *>(plan.full) + (array * n + state) * SEQUENCES +
           own;
  }

  // The state of the block's `row`th row, or -1. Its tiles come first, then its sparse rows.
  DEVICE int32_t state_of(int32_t row) const {
    const bool dense = row < dense_rows;
    const int32_t state = dense
                              ? CHL_DENSE_TILE_ROWS * first_tile + row
                              : matrix.num_dense_rows + rank * share.sparse_rows + row - dense_rows;
    return row < dense_rows + share.sparse_rows && state < (dense ? matrix.num_dense_rows : n)
               ? state
               : -1;
  }

  // Copies the lines of the turn before to shared memory, as soon as they are there.
  DEVICE void receive() const {
    constexpr int LOADS = 4;
    const uint4 *from = reinterpret_cast<const uint4 *>(floats(turn - 1));
    uint4 *to = reinterpret_cast<uint4 *>(shared_memory());
    const uint32_t tag = turn_tag(turn - 1);
    const int32_t count = num_lines * SEQUENCES / 4;
    for (int32_t first = threadIdx.x; first < count; first += LOADS * CHL_DENSE_THREADS) {
      uint4 words[LOADS];
#pragma unroll
      for (int k = 0; k < LOADS; k++) {
        if (first + k * CHL_DENSE_THREADS < count) {
          words[k] = relaxed_load(from + first + k * CHL_DENSE_THREADS);
        }
      }
#pragma unroll
      for (int k = 0; k < LOADS; k++) {
        const int32_t i = first + k * CHL_DENSE_THREADS;
        for (uint4 w = words[k]; i < count; w = relaxed_load(from + i)) {
          w = {w.x ^ tag, w.y ^ tag, w.z ^ tag, w.w ^ tag};
          to[i] = w;
          if (((w.x | w.y | w.z | w.w) & TAG_BIT) == 0) break;
          keep_polling();
        }
      }
    }
    __syncthreads();
  }

  // A thread multiplies four rows by eight sequences. `weights` are those of the block's tiles.
  DEVICE void multiply(const float4 *weights) const {
    constexpr int STEP = CHL_DENSE_STEP_BYTES / sizeof(float4);
    const float4 *vector =
        reinterpret_cast<float4 *>(shared_memory()) + 2 * (matrix.first_column + quarter_index());
    for (int32_t item = warp_index(); item < num_tiles * share.slices; item += CHL_DENSE_WARPS) {
      const int32_t tile = item / share.slices, slice = item % share.slices;
      const float4 *w = weights + tile * matrix.num_steps * STEP + lane_index();
      const int32_t end = (slice + 1) * matrix.num_steps / share.slices;
      GroupSums low = {}, high = {};
#pragma unroll 4
      for (int32_t step = slice * matrix.num_steps / share.slices; step < end; step++) {
        const float4 weight = w[STEP * step];
        low.add(weight, vector[2 * CHL_DENSE_STEP_COLUMNS * step]);
        high.add(weight, vector[2 * CHL_DENSE_STEP_COLUMNS * step + 1]);
      }
      const int32_t row =
          CHL_DENSE_TILE_ROWS * tile + 4 * (lane_index() % QUARTER_LANES) + quarter_index();
      float4 *to = reinterpret_cast<float4 *>(shared_memory() + share.products) +
                   2 * (slice * dense_rows + row);
      to[0] = low.own_row();
      to[1] = high.own_row();
    }
  }

  // Adds the sums of `count` lines, and the tops of the `count` after them. Each quarter of the
  // warp takes every fourth.
  DEVICE RowSums add_lines(const float *first, int32_t count) const {
    RowSums sums = {};
    for (int32_t i = quarter_index(); i < count; i += 4) {
      sums.sum += first[SEQUENCES * i];
      sums.top = max(sums.top, __float_as_int(first[SEQUENCES * (count + i)]));
    }
    return add_quarters(sums);
  }

  DEVICE static RowSums add_quarters(RowSums sums) {
#pragma unroll
    for (int mask = QUARTER_LANES; mask < CHL_WARP; mask *= 2) {
      sums = {sums.sum + exchange(sums.sum, mask), max(sums.top, exchange(sums.top, mask))};
    }
    return sums;
  }

  // Returns compute(sent, kept), which reads full values of the turn before, once all that it read
  // had arrived. Checking afterwards lets its loads overlap.
  template <typename Compute>
  DEVICE Extended with_full_values(Compute compute) const {
    for (;; keep_polling()) {
      uint32_t stale = 0;
      const auto fetch = [&](bool kept, int32_t state) {
        const unsigned long long bits = relaxed_load(full(kept, turn - 1, state));
        const uint32_t mantissa = static_cast<uint32_t>(bits) ^ turn_tag(turn - 1);
        stale |= mantissa & TAG_BIT;
        return Extended{__uint_as_float(mantissa),
                        __uint_as_float(static_cast<uint32_t>(bits >> 32))};
      };
      const Extended result = compute([&](int32_t state) { return fetch(false, state); },
                                      [&](int32_t state) { return fetch(true, state); });
      if (stale == 0) return result;
    }
  }

  DEVICE void send_full(bool kept, int32_t state, Extended value) const {
    const unsigned long long exponent = __float_as_uint(value.exponent);
    relaxed_store(full(kept, turn, state), exponent << 32 | tagged(value.mantissa, turn));
  }

  DEVICE Extended compute_row(const MatrixRow<BACKWARD> &row, int32_t place, int32_t state) const {
    float product = 0;
    if (place < dense_rows) {
      const float *parts = lines(share.products) + SEQUENCES * place;
#pragma unroll 4
      for (int32_t slice = 0; slice < share.slices; slice++) {
        product += parts[SEQUENCES * dense_rows * slice];
      }
    }
    const int32_t begin = matrix.begin[state];
    for (int32_t e = begin; e < matrix.sparse_end[state]; e++) {
      product += matrix.entries[e].weight * lines(0)[SEQUENCES * matrix.entries[e].column];
    }
    Extended value;
    if (row.from_floats(value, time, product, lines(share.kept)[SEQUENCES * place])) return value;
    return with_full_values([&](auto sent, auto kept) {
      Extended sum = extended_zero();
      const int32_t end = matrix.begin[state + 1];
#pragma unroll 4
      for (int32_t e = begin; e < end; e++) {
        sum = sum + weighted(matrix.entries[e].weight, sent(matrix.entries[e].column));
      }
      return row.in_full(sum, kept(state), full_leak<BACKWARD>(job, trellis, time, sent, kept));
    });
  }

  // The outputs for a row's entry and loop. A sequence that is over, or has not begun, has none.
  DEVICE float2 load_outputs(int32_t state) const {
    if (state < 0 || sweep.t > frames || sweep.t == 0) return {};
    const chl_den_state *row = trellis.states[BACKWARD] + state;
    return {load_output(job, sequence, sweep.t - 1, row->entry_pdf),
            load_output(job, sequence, sweep.t - 1, row->loop_pdf)};
  }

  DEVICE void finish_row(int32_t place, float2 y, Extended *stored, RowSums &sums) const {
    const int32_t state = state_of(place);
    if (state < 0) return;
    const MatrixRow<BACKWARD> row = {load_state(trellis.states[BACKWARD] + state),
                                     {extended_emission(job, y.x), extended_emission(job, y.y)}};
    Extended value = extended_zero();
    if (sweep.t <= frames) {
      value = sweep.starts(frames) ? row.first_value()
              : turn == 0          ? stored[state]
                                   : compute_row(row, place, state);
      stored[state] = value;
    }
    const RowMessage message = row.message(value, time.scale, sums);
    relaxed_store(floats(turn) + SEQUENCES * state + own, tagged(message.sent, turn));
    lines(share.kept)[SEQUENCES * place] = message.kept;
    send_full(false, state, message.full_sent);
    if (BACKWARD) send_full(true, state, message.full_kept);
  }

  DEVICE void send_sums(RowSums sums) const {
    float *warp_sums = lines(share.warp_sums);
    sums = add_quarters(sums);
    if (quarter_index() == 0) {
      warp_sums[SEQUENCES * warp_index()] = sums.sum;
      warp_sums[SEQUENCES * (CHL_DENSE_WARPS + warp_index())] = __int_as_float(sums.top);
    }
    __syncthreads();
    if (warp_index() != 0) return;
    sums = add_lines(warp_sums, CHL_DENSE_WARPS);
    if (quarter_index() != 0) return;
    uint32_t *to = floats(turn) + SEQUENCES * (n + rank) + own;
    relaxed_store(to, tagged(sums.sum, turn));
    relaxed_store(to + SEQUENCES * team_size, tagged(__int_as_float(sums.top), turn));
  }

  DEVICE void run() {
    const TrellisSlots slots(job, trellis, place_in_pass);
    const int32_t first_row = threadIdx.x / SEQUENCES, first_state = state_of(first_row);
    const int32_t tile_bytes = CHL_DENSE_STEP_BYTES * matrix.num_steps;
    const char *weights = reinterpret_cast<const char *>(matrix.weights) + first_tile * tile_bytes;
    for (int32_t at = 16 * threadIdx.x; plan.resident[BACKWARD] && at < num_tiles * tile_bytes;
         at += 16 * CHL_DENSE_THREADS) {
      copy_async(shared_address(share.weights + at), weights + at);
    }
    if (first_row == 0) lines(0)[SEQUENCES * num_lines] = 0;
    finish_copies();
    for (Extended *stored = nullptr; sweep.left > 0; sweep.advance(), turn++) {
      const float2 y = load_outputs(first_state);
      if (turn > 0) {
        receive();
        plan.resident[BACKWARD]
            ? multiply(reinterpret_cast<float4 *>(shared_memory() + share.weights))
            : multiply(reinterpret_cast<const float4 *>(weights));
        time.advance(add_lines(lines(0) + SEQUENCES * n, team_size),
                     job.options.leaky_hmm_coefficient);
        __syncthreads();
      }
      const bool active = sweep.t <= frames;
      const bool keeps_extras = active && rank == team_size - 1 && first_row == ROWS_AT_ONCE - 1;
      if (keeps_extras && !BACKWARD && turn > 0) {
        stored[n + CHL_SLOT_LEAK] = with_full_values(
            [&](auto sent, auto kept) { return full_leak<false>(job, trellis, time, sent, kept); });
      }
      stored = slots.at(sweep);
      const bool resumes = active && turn == 0 && !sweep.starts(frames);
      if (resumes) time.scale = stored[n + CHL_SLOT_SCALE].exponent;
      if (!active || sweep.starts(frames)) time.scale = 0;
      if (keeps_extras && !resumes) stored[n + CHL_SLOT_SCALE] = {1, time.scale};
      RowSums sums = {};
      for (int32_t row = first_row; row < dense_rows + share.sparse_rows; row += ROWS_AT_ONCE) {
        finish_row(row, row == first_row ? y : load_outputs(state_of(row)), stored, sums);
      }
      send_sums(sums);
    }
  }
};

// The grid is [team size, teams * directions], launched cooperatively. The bound is above the
// launch's threads, to leave registers for the numerator's blocks.
KERNEL(chl_dense_recursions, CHL_DENSE_THREADS + CHL_NUMERATOR_THREADS, const chl_gpu_job job,
       const chl_gpu_pass pass, const chl_trellis trellis, const chl_dense_plan plan) {
  if (pass.num_sequences == 0) return;  // A trial launch.
  const int32_t team = blockIdx.y / pass.directions;
  const int32_t place = CHL_DENSE_SEQUENCES * team + threadIdx.x % CHL_DENSE_SEQUENCES;
  const int32_t sequence = pass.first_sequence + place;
  const int32_t frames =
      place < pass.num_sequences ? chl_sequence_frames(&job.call, job.num_pdfs, sequence) : -1;
  const Sweep sweep(job, pass, blockIdx.y % pass.directions == 1, warp_max(frames));
  if (sweep.backward) {
    DenseRecursion<true>{job, trellis, plan, place, sequence, frames, sweep}.run();
  } else {
    DenseRecursion<false>{job, trellis, plan, place, sequence, frames, sweep}.run();
  }
}
