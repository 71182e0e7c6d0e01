// The numerator: a block for each sequence, a thread for each state of the current frame.
//
// It works on log-probabilities, so nothing underflows. They are doubles, since they grow with the
// length, but only their differences go through exp and log, and those are floats.
#include "loss/cuda/common.cuh"

// log(sum of exp(term)), in one pass.
struct LogSum {
  double top = -INFINITY;
  float sum = 0;  // Of exp(term - top).

  DEVICE void add(double term) {
    if (term == -INFINITY) return;
    const float gap = static_cast<float>(term - top), ratio = __expf(-fabsf(gap));
    sum = gap > 0 ? sum * ratio + 1 : sum + ratio;
    if (gap > 0) top = term;
  }

  DEVICE double value() const { return top + logf(sum); }
};

struct Numerator {
  chl_numerator graph;
  int32_t frames;
  double *alpha;  // For each state at each time.
  double *betas;  // For each state at two times.
  chl_column_cell *columns;
  bool one_warp;  // The graph is narrow, so only the first warp runs the recursions.

  DEVICE int threads() const { return one_warp ? CHL_WARP : blockDim.x; }

  DEVICE void synchronise() const {
    if (one_warp) {
      __syncwarp();
    } else {
      __syncthreads();
    }
  }

  DEVICE double score(const chl_packed_arc &arc, const chl_frame_span &frame) const {
    return static_cast<double>(arc.log_prob) + columns[frame.offset + arc.column].output;
  }
};

// Fetches every output that the recursions will need, all at once.
DEVICE void gather_outputs(const Numerator &n, const chl_tensor &outputs, int32_t sequence) {
  constexpr int LANES = 8;
  const int lanes = n.graph.sizes.form == CHL_NUMERATOR_SYNCHRONOUS ? LANES : CHL_WARP;
  for (int32_t t = threadIdx.x / lanes; t < n.frames; t += blockDim.x / lanes) {
    const chl_frame_span span = chl_columns_at(&n.graph, t);
    const int64_t row = row_start(outputs, sequence, t);
    for (int32_t column = span.begin + threadIdx.x % lanes; column < span.end; column += lanes) {
      n.columns[span.offset + column] = {load_element(outputs, row + n.graph.column_pdfs[column]),
                                         0};
    }
  }
}

DEVICE double numerator_forward(const Numerator &n) {
  const chl_numerator &graph = n.graph;
  chl_frame_span before = chl_states_at(&graph, 0);
  for (int32_t state = threadIdx.x; state < before.end; state += n.threads()) {
    n.alpha[state] = state == 0 ? 0 : -INFINITY;
  }
  for (int32_t t = 0; t < n.frames; t++) {
    const chl_frame_span now = chl_states_at(&graph, t + 1), frame = chl_columns_at(&graph, t);
    n.synchronise();
    for (int32_t state = now.begin + threadIdx.x; state < now.end; state += n.threads()) {
      LogSum sum;
      const int32_t end = graph.in_begin[state + 1];
      for (int32_t a = graph.in_begin[state]; a < end; a++) {
        const chl_packed_arc arc = graph.in_arcs[a];
        sum.add(n.alpha[before.offset + arc.state] + n.score(arc, frame));
      }
      n.alpha[now.offset + state] = sum.value();
    }
    before = now;
  }
  n.synchronise();
  // Each warp finds the same total.
  LogSum total;
  for (int32_t state = before.begin + lane_index(); state < before.end; state += CHL_WARP) {
    total.add(n.alpha[before.offset + state] + graph.final[state]);
  }
  double top = total.top;
  for (int mask = 1; mask < CHL_WARP; mask *= 2) top = fmax(top, exchange(top, mask));
  return top +
         logf(warp_sum(total.sum == 0 ? 0 : total.sum * expf(static_cast<float>(total.top - top))));
}

DEVICE void numerator_backward(const Numerator &n, double log_prob) {
  const chl_numerator &graph = n.graph;
  const int64_t num_states = graph.sizes.num_states;
  const chl_frame_span last = chl_states_at(&graph, n.frames);
  for (int32_t state = last.begin + threadIdx.x; state < last.end; state += n.threads()) {
    n.betas[n.frames % 2 * num_states + state] = graph.final[state];
  }
  for (int32_t t = n.frames; t-- > 0;) {
    const chl_frame_span now = chl_states_at(&graph, t), frame = chl_columns_at(&graph, t);
    const double *next_beta = n.betas + (t + 1) % 2 * num_states;
    n.synchronise();
    for (int32_t state = now.begin + threadIdx.x; state < now.end; state += n.threads()) {
      const double behind = n.alpha[now.offset + state] - log_prob;
      LogSum sum;
      const int32_t end = graph.out_begin[state + 1];
      for (int32_t a = graph.out_begin[state]; a < end; a++) {
        const chl_packed_arc arc = graph.out_arcs[a];
        const double ahead = next_beta[arc.state] + n.score(arc, frame);
        sum.add(ahead);
        const int32_t posterior = to_fixed(__expf(static_cast<float>(behind + ahead)), a);
        if (posterior != 0) atomicAdd(&n.columns[frame.offset + arc.column].posterior, posterior);
      }
      n.betas[t % 2 * num_states + state] = sum.value();
    }
  }
}

// Inlined once for shared and once for global memory, so that each gets its own instructions.
DEVICE void run_numerator(const chl_gpu_job &job, const chl_packed_sequence &sizes, int32_t frames,
                          const int32_t *words, double *cells) {
  const int32_t sequence = blockIdx.x;
  const int64_t times = sizes.form == CHL_NUMERATOR_SYNCHRONOUS ? sizes.frames : 1;
  const Numerator n = {chl_numerator_at(&sizes, words),
                       frames,
                       cells,
                       cells + chl_state_cells(&sizes),
                       column_cells(cells, sizes),
                       sizes.num_states <= CHL_WARP * times};
  gather_outputs(n, job.call.outputs, sequence);
  __syncthreads();
  if (static_cast<int>(threadIdx.x) >= n.threads()) return;
  const double log_prob = numerator_forward(n);
  if (threadIdx.x == 0) job.numerator_scores[sequence] = log_prob;
  const bool wanted =
      job.call.derivative.data != nullptr || job.call.xent_derivative.data != nullptr;
  if (wanted && isfinite(log_prob)) numerator_backward(n, log_prob);
}

// The recursions wait on one load after another, so a graph that fits is run from shared memory.
KERNEL(chl_numerator_kernel, CHL_NUMERATOR_THREADS, const chl_gpu_job job,
       const int32_t shared_bytes) {
  const int32_t sequence = blockIdx.x,
                frames = chl_sequence_frames(&job.call, job.num_pdfs, sequence);
  if (frames < 0) return;
  const chl_numerator graph = chl_packed_numerator(job.call.packed, sequence);
  const chl_packed_sequence &sizes = graph.sizes;
  if (sizes.form == CHL_NUMERATOR_ABSENT) {
    if (threadIdx.x == 0) job.numerator_scores[sequence] = 0;
    return;
  }
  const int32_t *words = reinterpret_cast<const int32_t *>(graph.deriv_weights);
  double *cells = job.cells + sizes.first_cell * 3 * (job.call.shape.frames + 3);
  const int64_t num_cells = chl_all_cells(&sizes), num_words = chl_sequence_words(&sizes);
  if (8 * num_cells + 4 * num_words > shared_bytes) {
    run_numerator(job, sizes, frames, words, cells);
    return;
  }
  double *near_cells = reinterpret_cast<double *>(shared_memory());
  int32_t *near_words = reinterpret_cast<int32_t *>(near_cells + num_cells);
#pragma unroll 8
  for (int i = threadIdx.x; i < num_words; i += blockDim.x) near_words[i] = __ldg(words + i);
  __syncthreads();
  run_numerator(job, sizes, frames, near_words, near_cells);
  __syncthreads();
  for (int i = num_cells - chl_column_cells(&sizes) + threadIdx.x; i < num_cells; i += blockDim.x) {
    cells[i] = near_cells[i];
  }
}
