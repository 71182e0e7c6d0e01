// The numerator, for any graph of packed.h, in the numbers of extended.cuh:
//
//   alpha(t + 1, j) = sum over arcs i -> j of alpha(t, i) * prob * exp(output(t, pdf))
//   beta(t, i)      = sum over arcs i -> j of prob * exp(output(t, pdf)) * beta(t + 1, j)
//
// The two are one recursion, over incoming or outgoing arcs. Each runs in a block of its own, with
// a thread for each state. Frames must follow one another, so latency sets the speed: all that a
// frame reads is kept in registers or shared memory if it fits. A second kernel then finds the
// posteriors of all frames in parallel.
#include "loss/cuda/sweep.cuh"

constexpr int ARC_BATCH = 3;  // As many as enter a state of a CTC graph.

// Some of a state's arcs. Their states and columns count from the first of their time.
struct ArcBatch {
  int32_t state[ARC_BATCH], column[ARC_BATCH];
  Extended prob[ARC_BATCH];

  // Repeats the last arc, with a probability of zero, if too few are left before `end`.
  DEVICE void load(const chl_packed_arc *arcs, int32_t first, int32_t end, int32_t first_state,
                   int32_t first_column) {
#pragma unroll
    for (int k = 0; k < ARC_BATCH; k++) {
      const chl_packed_arc arc = arcs[min(first + k, end - 1)];
      state[k] = arc.state - first_state;
      column[k] = arc.column - first_column;
      prob[k] = extended_exp(first + k < end ? arc.log_prob : -INFINITY);
    }
  }

  template <typename Values, typename Emission>
  DEVICE Extended sum(Values values, Emission x) const {
    Extended terms[ARC_BATCH];
    float top = -INFINITY, total = 0;
#pragma unroll
    for (int k = 0; k < ARC_BATCH; k++) {
      terms[k] = values(state[k]) * (prob[k] * x(column[k]));
      top = fmaxf(top, terms[k].exponent);
    }
#pragma unroll
    for (int k = 0; k < ARC_BATCH; k++) total += to_float(terms[k], top);
    return {total, top};
  }
};

struct NumeratorRecursion {
  const chl_gpu_job &job;
  const chl_numerator &graph;
  int32_t sequence, frames;
  Sweep sweep;
  Extended *const slots = sweep.backward ? NumeratorCells(job, graph.sizes).beta
                                         : NumeratorCells(job, graph.sizes).alpha;
  const int32_t *const arc_begin = sweep.backward ? graph.out_begin : graph.in_begin;
  const chl_packed_arc *const arcs = sweep.backward ? graph.out_arcs : graph.in_arcs;

  DEVICE Extended *stored() const {
    return slots + int64_t{sweep.slot()} * graph.sizes.state_width;
  }
  // The frame between this time and the one that the sweep has just left.
  DEVICE int32_t frame() const { return sweep.backward ? sweep.t : sweep.t - 1; }

  // Stores the values of the first time, and copies them to `copy` unless it is null.
  DEVICE void start(Extended *copy) const {
    const chl_index_range now = chl_states_at(&graph, sweep.t);
    for (int32_t i = threadIdx.x; i < now.end - now.begin; i += blockDim.x) {
      if (sweep.starts(frames)) {
        stored()[i] = extended_exp(sweep.backward ? graph.final[now.begin + i]
                                   : i == 0       ? 0
                                                  : -INFINITY);
      }
      if (copy != nullptr) copy[i] = stored()[i];
    }
    __syncthreads();
  }

  // Adds the terms of the arcs from `first` to `end`.
  template <typename Values, typename Emission>
  DEVICE Extended add_arcs(Extended sum, int32_t first, int32_t end, Values before, Emission x,
                           int32_t first_state, int32_t first_column) const {
#pragma unroll 1
    for (; first < end; first += ARC_BATCH) {
      ArcBatch batch;
      batch.load(arcs, first, end, first_state, first_column);
      sum = sum + batch.sum(before, x);
    }
    return sum;
  }

  // Calls put(i, value) for this thread's states, from the `first`th of this time on.
  template <typename Values, typename Emission, typename Put>
  DEVICE void compute(int32_t first, Values before, Emission x, Put put) const {
    const chl_index_range now = chl_states_at(&graph, sweep.t);
    const int32_t first_state = chl_states_at(&graph, sweep.t - sweep.step()).begin;
    const int32_t first_column = chl_columns_at(&graph, frame()).begin;
    for (int32_t state = now.begin + first + threadIdx.x; state < now.end; state += blockDim.x) {
      put(state - now.begin,
          normalised(add_arcs(extended_zero(), arc_begin[state], arc_begin[state + 1], before, x,
                              first_state, first_column)));
    }
  }

  // For a graph too wide for shared memory.
  DEVICE void run_in_global_memory() {
    start(nullptr);
    while (sweep.left > 1) {
      const auto before = [values = stored()](int32_t i) { return values[i]; };
      sweep.advance();
      const int32_t *pdfs = graph.column_pdfs + chl_columns_at(&graph, frame()).begin;
      const auto x = [&](int32_t column) {
        return extended_exp(load_output(job, sequence, frame(), pdfs[column]));
      };
      compute(0, before, x, [&](int32_t i, Extended value) { stored()[i] = value; });
      __syncthreads();
    }
  }

  DEVICE static Extended &item(uint32_t array, uint32_t i) {
    return shared_at<Extended>(array + sizeof(Extended) * i);
  }

  DEVICE void stage_emissions(uint32_t emissions, int32_t count) const {
    const auto load = [&](int32_t k, int32_t i) {
      const int32_t t = frame() + k * sweep.step();
      const chl_index_range span = chl_columns_at(&graph, t);
      return i < span.end - span.begin
                 ? load_output_bits(job, sequence, t, graph.column_pdfs[span.begin + i])
                 : 0;
    };
    stage_outputs(job, count, graph.sizes.column_width, load,
                  [&](uint32_t i, float y) { item(emissions, i) = extended_exp(y); });
  }

  // Shared memory holds the values of two times, and the emissions of `chunk` frames. In a cyclic
  // graph a thread has the same first state at every time, so it keeps that state's first arcs.
  DEVICE void run_in_shared_memory(int32_t chunk) {
    const int32_t width = graph.sizes.state_width, thread = threadIdx.x;
    const int32_t num_kept = graph.sizes.form == CHL_NUMERATOR_CYCLIC ? blockDim.x : 0;
    const uint32_t frame_bytes = sizeof(Extended) * graph.sizes.column_width;
    TwoTimes<uint32_t> values = two_addresses(0, sizeof(Extended) * width);
    const uint32_t emissions = pinned(shared_address(2 * sizeof(Extended) * width));
    const bool keeps = thread < min(num_kept, width);
    const int32_t first = keeps ? arc_begin[thread] : 0, end = keeps ? arc_begin[thread + 1] : 0;
    ArcBatch kept = {{}, {}, {extended_zero(), extended_zero(), extended_zero()}};
    if (first < end) kept.load(arcs, first, end, 0, 0);
    start(&item(values.before, 0));
    sweep.advance();
    while (sweep.left > 0) {
      const int32_t count = min(chunk, sweep.left);
      stage_emissions(emissions, count);
#pragma unroll 1
      for (uint32_t row = emissions; row != emissions + count * frame_bytes; row += frame_bytes) {
        const auto before = [&](int32_t i) { return item(values.before, i); };
        const auto x = [&](int32_t column) { return item(row, column); };
        const auto put = [&](int32_t i, Extended value) {
          item(values.now, i) = value;
          stored()[i] = value;
        };
        if (keeps) {
          const Extended sum = kept.sum(before, x);
          put(thread, normalised(add_arcs(sum, first + ARC_BATCH, end, before, x, 0, 0)));
        }
        if (num_kept < width) compute(num_kept, before, x, put);
        values.advance();
        sweep.advance();
        __syncthreads();
      }
    }
  }
};

// For the first warp, after the forward recursion.
DEVICE double numerator_score(const chl_gpu_job &job, const chl_numerator &graph, int32_t frames) {
  const chl_index_range last = chl_states_at(&graph, frames);
  const Extended *alpha = NumeratorCells(job, graph.sizes).alpha +
                          chl_alpha_slot(frames, job.interval) * graph.sizes.state_width;
  Extended sum = extended_zero();
  for (int32_t state = last.begin + lane_index(); state < last.end; state += CHL_WARP) {
    sum = sum + alpha[state - last.begin] * extended_exp(graph.final[state]);
  }
  return graph.sizes.form == CHL_NUMERATOR_ABSENT ? 0 : natural_log(warp_sum(sum));
}

// The grid is [sequences, directions].
KERNEL(chl_numerator_recursions, CHL_MAX_BLOCK_THREADS, const chl_gpu_job job,
       const chl_gpu_pass pass, const int32_t shared_bytes) {
  const int32_t sequence = pass.first_sequence + blockIdx.x;
  const int32_t frames = chl_sequence_frames(&job.call, job.num_pdfs, sequence);
  if (frames < 0) return;
  const chl_numerator graph = chl_packed_numerator(job.call.packed, sequence);
  NumeratorRecursion recursion = {
      job, graph, sequence, frames, {job, pass, blockIdx.y == 1, frames}};
  if (recursion.sweep.left > 0 && graph.sizes.state_width > 0) {
    const int32_t columns = graph.sizes.column_width;
    const int64_t room =
        shared_bytes / int{sizeof(Extended)} - int64_t{2} * graph.sizes.state_width;
    const int32_t chunk = room > 0 && columns > 0 ? static_cast<int32_t>(room) / columns : 0;
    chunk > 0 ? recursion.run_in_shared_memory(chunk) : recursion.run_in_global_memory();
  }
  if (blockIdx.y != 0 || pass.recomputing || warp_index() != 0) return;
  const double score = numerator_score(job, graph, frames);
  if (threadIdx.x == 0) job.numerator_scores[sequence] = score;
}

// One frame's posteriors, by one warp.
struct NumeratorFrame {
  const chl_gpu_job &job;
  const chl_numerator &graph;
  int32_t sequence, t;
  const NumeratorCells cells{job, graph.sizes};
  const int64_t width = graph.sizes.state_width;
  const chl_index_range now = chl_states_at(&graph, t), next = chl_states_at(&graph, t + 1);
  const Extended *const beta = cells.beta + chl_beta_slot(t + 1, job.interval) * width;

  DEVICE const Extended *alpha(int32_t time) const {
    return cells.alpha + chl_alpha_slot(time, job.interval) * width;
  }

  // The probability of all paths, through the states of time t + 1.
  DEVICE Extended sum_over_states() const {
    const Extended *ahead = alpha(t + 1);
    Extended sum = extended_zero();
#pragma unroll 4
    for (int32_t i = lane_index(); i < next.end - next.begin; i += CHL_WARP) {
      sum = sum + ahead[i] * beta[i];
    }
    return warp_sum(sum);
  }

  // Calls use(arc's number, its column, probability of the paths through it) for the state's
  // incoming arcs.
  template <typename Use>
  DEVICE void for_each_arc(int32_t state, Use use) const {
    const Extended *behind = alpha(t), ahead = beta[state - next.begin];
    const int32_t end = graph.in_begin[state + 1];
#pragma unroll 1
    for (int32_t first = graph.in_begin[state]; first < end; first += ARC_BATCH) {
      ArcBatch batch;
      batch.load(graph.in_arcs, first, end, now.begin, 0);
      uint32_t bits[ARC_BATCH];
      Extended paths[ARC_BATCH];
#pragma unroll
      for (int k = 0; k < ARC_BATCH; k++) {
        bits[k] = load_output_bits(job, sequence, t, graph.column_pdfs[batch.column[k]]);
        paths[k] = behind[batch.state[k]] * batch.prob[k];
      }
#pragma unroll
      for (int k = 0; k < ARC_BATCH; k++) {
        use(first + k, batch.column[k], paths[k] * extended_exp(output_of(job, bits[k])) * ahead);
      }
    }
  }

  DEVICE void write_posteriors(int32_t *posteriors) const {
    const chl_index_range columns = chl_columns_at(&graph, t);
    for (int32_t i = lane_index(); i < columns.end - columns.begin; i += CHL_WARP)
      posteriors[i] = 0;
    // Taking the total anew at each frame cancels the rounding that the recursions have gathered.
    Extended total = sum_over_states();
    // Most states are far from where the utterance can be at this time, and need no visit.
    float negligible = total.exponent - 48;
    if (fabsf(total.exponent) > 0x1p22f) {
      // Exponents this large are rounded, so the total must be summed from the same terms that it
      // will divide.
      negligible = -INFINITY;
      total = extended_zero();
      for (int32_t state = next.begin + lane_index(); state < next.end; state += CHL_WARP) {
        for_each_arc(state, [&](int32_t, int32_t, Extended paths) { total = total + paths; });
      }
      total = warp_sum(total);
    }
    const Extended scale = reciprocal(total);
    const Extended *ahead = alpha(t + 1);
    __syncwarp();
    for (int32_t i = lane_index(); i < next.end - next.begin; i += CHL_WARP) {
      if (ahead[i].exponent + beta[i].exponent < negligible) continue;
      for_each_arc(next.begin + i, [&](int32_t arc, int32_t column, Extended paths) {
        const int32_t posterior = to_fixed(to_float(paths * scale, 0), arc);
        if (posterior != 0) atomicAdd(posteriors + column - columns.begin, posterior);
      });
    }
  }
};

// Blocks along x take sequences, and those along y share the frames.
KERNEL(chl_numerator_posteriors, CHL_MAX_BLOCK_THREADS, const chl_gpu_job job,
       const chl_gpu_pass pass) {
  const int32_t sequence = pass.first_sequence + blockIdx.x;
  const int32_t end = min(pass.end, chl_sequence_frames(&job.call, job.num_pdfs, sequence));
  if (end <= pass.begin || !isfinite(job.numerator_scores[sequence])) return;
  const chl_numerator graph = chl_packed_numerator(job.call.packed, sequence);
  if (graph.sizes.form == CHL_NUMERATOR_ABSENT) return;
  for (int32_t t = pass.begin + blockIdx.y * num_warps() + warp_index(); t < end;
       t += gridDim.y * num_warps()) {
    const NumeratorFrame frame = {job, graph, sequence, t};
    frame.write_posteriors(frame.cells.posteriors +
                           int64_t{t - pass.begin} * graph.sizes.column_width);
  }
}
