// The CTC recursions: a block for each sequence and direction, and a thread for each pair of
// states.
//
// A frame's step is one exchange through shared memory, so its time is a latency. Everything else
// is kept off that path: log-probabilities are fetched a chunk ahead, and stores are not waited
// for. A target with more pairs than the block has threads is done in strips, each over its own
// frames.
#ifndef CHL_CTC_CUDA_RECURSION_CUH
#define CHL_CTC_CUDA_RECURSION_CUH

#include "ctc/cuda/layout.h"
#include "ctc/cuda/numbers.cuh"

// Where the labels of sequence n begin in job.labels. A negative length counts as zero.
DEVICE int64_t find_first_label(const chl_ctc_call &call, int32_t n) {
  if (!(call.flags & CHL_CTC_CONCATENATED)) return n * call.num_labels;
  int64_t sum = 0;
  for (int32_t m = threadIdx.x; m < n; m += blockDim.x) {
    sum += min(max(chl_ctc_integer(call.target_lengths, m), int64_t{0}), call.num_labels);
  }
  return block_sum(sum, reinterpret_cast<int64_t *>(shared_memory()));
}

// Checks the lengths and labels of sequence n, and in the forward direction copies the labels to
// job.labels. A sequence that fails has a loss of NaN, and neither frames nor labels.
DEVICE chl_ctc_sequence read_sequence(const chl_ctc_job &job, int32_t n, bool reversed) {
  const chl_ctc_call &call = job.call;
  const int64_t frames = chl_ctc_integer(call.input_lengths, n);
  const int64_t num_labels = chl_ctc_integer(call.target_lengths, n);
  const int64_t first_label = find_first_label(call, n);
  const bool concatenated = call.flags & CHL_CTC_CONCATENATED;
  const int64_t room = call.num_labels - (concatenated ? first_label : 0);
  bool is_bad = frames < 0 || frames > call.frames || num_labels < 0 || num_labels > room ||
                (concatenated && n == call.sequences - 1 && num_labels != room);
  const int64_t first_target = chl_ctc_first_target(&call, n, first_label);
  const bool copies = !reversed && call.targets.data != job.labels;
  for (int64_t i = threadIdx.x; i < num_labels && !is_bad; i += blockDim.x) {
    const int64_t label = chl_ctc_integer(call.targets, first_target + i);
    is_bad = !chl_ctc_is_label(&call, label);
    if (copies) job.labels[first_label + i] = static_cast<int32_t>(label);
  }
  if (__syncthreads_or(is_bad)) return {NAN, 0, 0, 0, 0, 0};
  return {0, 0, 0, first_label, static_cast<int32_t>(frames), static_cast<int32_t>(num_labels)};
}

// One thread's view of a recursion. Frames and labels are numbered in its direction.
template <typename Format>
struct Recursion {
  using Stored = typename Format::Stored;
  using Real = typename Format::Real;
  using Value = Scaled<Real>;

  const chl_ctc_job &job;
  const chl_ctc_sequence &sequence;
  const int32_t n;
  const bool reversed;
  const int32_t threads;  // That take part.

  DEVICE int32_t slack() const { return sequence.frames - sequence.num_labels; }
  DEVICE void meet() const { wait_at(1, threads); }

  // The blank stands in for the labels that do not exist.
  DEVICE int32_t label(int32_t i) const {
    if (i < 0 || i >= sequence.num_labels) return job.call.blank;
    const int64_t first = chl_ctc_first_target(&job.call, n, sequence.first_label);
    const int32_t place = reversed ? sequence.num_labels - 1 - i : i;
    return static_cast<int32_t>(chl_ctc_integer(job.call.targets, first + place));
  }

  DEVICE int64_t frame_step() const {
    return reversed ? -job.call.log_probs.frame_stride : job.call.log_probs.frame_stride;
  }

  // The log-probability of class `c` at frame 0.
  DEVICE const Stored *column(int32_t c) const {
    const chl_tensor &tensor = job.call.log_probs;
    return static_cast<const Stored *>(tensor.data) + c +
           row_start(tensor, n, reversed ? sequence.frames - 1 : 0);
  }

  DEVICE Value *boundary() const {
    return static_cast<Value *>(job.cells) + (2 * int64_t{n} + reversed) * job.call.frames;
  }

  // What a thread fetches for a chunk. Lane k of each warp has the blank of the chunk's frame k,
  // and thread k the label just before the strip, as it was before that frame.
  struct Fetched {
    Stored labels[CHL_CTC_CHUNK], blank;
    Value neighbour;
  };

  DEVICE Fetched fetch(const Stored *own_column, int32_t first_pair, int32_t begin) const {
    Fetched fetched = {{}, {}, zero_scaled<Real>()};
    const Stored *from = own_column + begin * frame_step();
#pragma unroll
    for (int k = 0; k < CHL_CTC_CHUNK; k++, from += frame_step()) {
      if (begin + k < sequence.frames) fetched.labels[k] = *from;
    }
    const int32_t t = begin + static_cast<int32_t>(threadIdx.x % CHL_CTC_CHUNK);
    if (t < sequence.frames) fetched.blank = column(job.call.blank)[t * frame_step()];
    if (threadIdx.x < CHL_CTC_CHUNK && first_pair > 0 && t <= first_pair + slack()) {
      fetched.neighbour = boundary()[t - 1];
    }
    return fetched;
  }

  // Runs the strip that begins at `first_pair`, and returns this thread's last blank. Past the last
  // frame a blank has probability 1 and a label 0, so that blank L becomes the likelihood.
  DEVICE Value run_strip(int32_t first_pair) const {
    const int32_t thread = threadIdx.x, i = first_pair + thread;
    const int32_t frames = sequence.frames, row_pairs = sequence.num_labels + 1;
    const bool is_last_strip = first_pair + threads >= row_pairs;
    const int32_t end = is_last_strip ? frames + 1 : first_pair + threads + slack();
    const bool may_skip = label(i) != label(i - 1);
    const Stored *own_column = column(label(i));

    // This thread stores the frames from i on, for as long as it is in the band.
    const bool stores = i < row_pairs && !(job.call.flags & CHL_CTC_LOSS_ONLY);
    const uint32_t stored_frames = stores ? min(slack() + 1, frames - i) : 0;
    const int32_t boundary_frames = thread == threads - 1 && !is_last_strip ? frames : 0;
    Pair<Real> *cell = static_cast<Pair<Real> *>(job.cells) + i + int64_t{first_pair} * row_pairs +
                       chl_ctc_first_pair(&job.call, n, sequence.first_label, reversed);

    // Shared memory has the strip's neighbour for each frame of the chunk, and then two slots for
    // each thread's label, which frames use in turn.
    Value *neighbours = reinterpret_cast<Value *>(shared_memory());
    Value *slots = neighbours + CHL_CTC_CHUNK + thread;

    Pair<Real> state = {i == 0 ? Value{1, 0} : zero_scaled<Real>(), zero_scaled<Real>()};
    Fetched next = fetch(own_column, first_pair, first_pair);
    for (int32_t begin = first_pair; begin < end; begin += CHL_CTC_CHUNK) {
      Value x[CHL_CTC_CHUNK];
#pragma unroll
      for (int k = 0; k < CHL_CTC_CHUNK; k++) {
        x[k] = exp_scaled(Format::widen(next.labels[k]));
        if (begin + k >= frames) x[k] = zero_scaled<Real>();
      }
      const Value blank_x = exp_scaled(Format::widen(next.blank));
      __syncwarp();
      if (thread < CHL_CTC_CHUNK) neighbours[thread] = next.neighbour;
      next = fetch(own_column, first_pair, begin + CHL_CTC_CHUNK);
#pragma unroll
      for (int k = 0; k < CHL_CTC_CHUNK; k++, cell += row_pairs) {
        const int32_t t = begin + k;
        const Value blank_now = {__shfl_sync(ALL_LANES, blank_x.mantissa, k),
                                 __shfl_sync(ALL_LANES, blank_x.exponent, k)};
        Value *slot = slots + k % 2 * threads;
        *slot = state.label;
        meet();
        const Value both = state.blank + *(thread == 0 ? neighbours + k : slot - 1);
        const Pair<Real> sums = {both, state.label + (may_skip ? both : state.blank)};
        state = {sums.blank * blank_now, sums.label * x[k]};
        if (static_cast<uint32_t>(t - i) < stored_frames) *cell = reversed ? sums : state;
        if (t < boundary_frames) boundary()[t] = state.label;
      }
      state = {normalised(state.blank), normalised(state.label)};
    }
    meet();
    return state.blank;
  }
};

template <typename Format>
DEVICE void run_recursion(const chl_ctc_job &job) {
  const int32_t n = blockIdx.x;
  const bool reversed = blockIdx.y == 1;
  chl_ctc_sequence sequence = read_sequence(job, n, reversed);
  if (sequence.frames == 0 || sequence.num_labels > sequence.frames) {
    if (sequence.num_labels > 0) chl_ctc_set_loss(&sequence, &job.call, INFINITY);
    if (threadIdx.x == 0 && !reversed) job.sequences[n] = sequence;
    return;
  }
  // Strips are as even as whole warps allow.
  const int32_t warps = sequence.num_labels / CHL_WARP + 1;
  const int32_t strips = (warps + num_warps() - 1) / num_warps();
  const int32_t threads = (warps + strips - 1) / strips * CHL_WARP;
  if (static_cast<int32_t>(threadIdx.x) >= threads) return;
  const Recursion<Format> recursion = {job, sequence, n, reversed, threads};
  for (int32_t first = 0; first <= sequence.num_labels; first += threads) {
    const auto blank = recursion.run_strip(first);
    if (reversed || first + static_cast<int32_t>(threadIdx.x) != sequence.num_labels) continue;
    chl_ctc_sequence finished = sequence;
    chl_ctc_set_likelihood(&finished, &job.call, blank.mantissa, blank.exponent,
                           Limits<typename Format::Real>::ZERO_EXPONENT);
    job.sequences[n] = finished;
  }
}

#endif
