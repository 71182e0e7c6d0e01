// The CTC recursions: a block for each sequence and direction, and a thread for each pair of
// states.
//
// A frame's step is a short chain of dependent instructions, so all else is kept off that chain.
// Within a warp, a label reaches the next pair by a shuffle. Between warps it goes through shared
// memory a chunk of frames at a time: each warp runs one chunk behind the one before it, and the
// block meets only between chunks. Log-probabilities are fetched a chunk ahead. A target with more
// pairs than the block has threads is done in strips, which hand labels on through global memory.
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

// A warp's part of shared memory.
template <typename Real>
struct Mailbox {
  Pair<Real> inputs[CHL_CTC_CHUNK];  // The blank's emission, and the label before the warp's pairs.
  Scaled<Real> last_labels[2][CHL_CTC_CHUNK];  // Before each frame. Chunks use the halves in turn.
};

static_assert(sizeof(Mailbox<float>) == CHL_CTC_MAILBOX_REALS * sizeof(float));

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
  const int64_t frame_step;  // In log_probs.
  const int32_t threads;     // That take part.

  DEVICE int32_t slack() const { return sequence.frames - sequence.num_labels; }
  DEVICE void meet() const { wait_at(1, threads); }

  // The blank stands in for the labels that do not exist.
  DEVICE int32_t label(int32_t i) const {
    if (i < 0 || i >= sequence.num_labels) return job.call.blank;
    const int64_t first = chl_ctc_first_target(&job.call, n, sequence.first_label);
    const int32_t place = reversed ? sequence.num_labels - 1 - i : i;
    return static_cast<int32_t>(chl_ctc_integer(job.call.targets, first + place));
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

  // What a thread fetches for a chunk. Lane k has the blank of the chunk's frame k, and in the
  // first warp also the label before the strip, as it was before that frame. Past the last frame a
  // blank has probability 1 and a label 0, so that blank L becomes the likelihood.
  struct Fetched {
    Stored labels[CHL_CTC_CHUNK], blank;
    Value neighbour;
  };

  DEVICE Fetched fetch(const Stored *own_column, int32_t first_pair, int32_t begin) const {
    Fetched fetched = {{}, {}, zero_scaled<Real>()};
    const Stored *from = own_column + begin * frame_step;
#pragma unroll
    for (int k = 0; k < CHL_CTC_CHUNK; k++, from += frame_step) {
      fetched.labels[k] = begin + k < sequence.frames ? *from : Format::narrow(-INFINITY);
    }
    const int32_t t = begin + lane_index() % CHL_CTC_CHUNK;
    if (t < sequence.frames) fetched.blank = column(job.call.blank)[t * frame_step];
    if (threadIdx.x < CHL_CTC_CHUNK && first_pair > 0 && t <= first_pair + slack()) {
      fetched.neighbour = boundary()[t - 1];
    }
    return fetched;
  }

  DEVICE Mailbox<Real> &mailbox(int32_t warp) const {
    return reinterpret_cast<Mailbox<Real> *>(shared_memory())[warp];
  }

  DEVICE Value *last_labels(int32_t warp, uint32_t begin) const {
    return mailbox(warp).last_labels[begin / CHL_CTC_CHUNK % 2];
  }

  // Gives the warp's lanes the blank's emissions and the first lane's neighbours for a chunk.
  DEVICE void post_inputs(const Fetched &fetched, int32_t warp_pair, int32_t begin) const {
    const int32_t k = lane_index(), warp = warp_index();
    Pair<Real> input = {exp_scaled(Format::widen(fetched.blank)), fetched.neighbour};
    if (k < CHL_CTC_CHUNK && warp > 0 && begin + k <= warp_pair + slack()) {
      input.label = last_labels(warp - 1, begin)[k];
    }
    if (k < CHL_CTC_CHUNK) mailbox(warp).inputs[k] = input;
    __syncwarp();
  }

  // Runs the strip that begins at `first_pair`, and returns this thread's last blank.
  DEVICE Value run_strip(int32_t first_pair) const {
    const int32_t lane = lane_index(), warp = uniform(warp_index()), warps = threads / CHL_WARP;
    const int32_t warp_pair = first_pair + warp * CHL_WARP, i = warp_pair + lane;
    const int32_t frames = sequence.frames, row_pairs = sequence.num_labels + 1;
    const bool may_skip = label(i) != label(i - 1);
    const Stored *own_column = column(label(i));

    // A warp works from the frame of its first pair until the next warp's has left the band.
    const int32_t end = warp_pair < row_pairs ? min(warp_pair + CHL_WARP + slack(), frames) + 1 : 0;
    const int32_t strip_end = min(first_pair + threads + slack(), frames) + 1;
    const int32_t rounds = (strip_end - first_pair - 1) / CHL_CTC_CHUNK + warps;
    const bool feeds_next_strip = warp == warps - 1 && first_pair + threads < row_pairs;

    // This thread stores the frames from i on, for as long as it is in the band.
    const bool stores = i < row_pairs && !(job.call.flags & CHL_CTC_LOSS_ONLY);
    const uint32_t stored_frames = stores ? min(slack() + 1, frames - i) : 0;
    const int64_t first_cell = chl_ctc_first_pair(&job.call, n, sequence.first_label, reversed) +
                               int64_t{warp_pair} * row_pairs + i;
    char *cell = static_cast<char *>(job.cells) + first_cell * sizeof(Pair<Real>);

    Pair<Real> state = {i == 0 ? Value{1, 0} : zero_scaled<Real>(), zero_scaled<Real>()};
    Fetched next = fetch(own_column, first_pair, warp_pair);
    for (int32_t round = 0; round < rounds; round++, meet()) {
      const int32_t begin = first_pair + (round - warp) * CHL_CTC_CHUNK;
      if (begin < warp_pair || begin >= end) continue;
      // Waiting for one load waits for all that are in flight. So this chunk's values are used
      // before the next chunk's loads start.
      Value x[CHL_CTC_CHUNK];
#pragma unroll
      for (int k = 0; k < CHL_CTC_CHUNK; k++) x[k] = exp_scaled(Format::widen(next.labels[k]));
      post_inputs(next, warp_pair, begin);
      next = fetch(own_column, first_pair, begin + CHL_CTC_CHUNK);
      Value *handed_on = last_labels(warp, begin);
#pragma unroll
      for (int k = 0; k < CHL_CTC_CHUNK; k++) {
        const Pair<Real> input = mailbox(warp).inputs[k];
        if (lane == CHL_WARP - 1) handed_on[k] = state.label;
        const Value shuffled = {__shfl_up_sync(ALL_LANES, state.label.mantissa, 1),
                                __shfl_up_sync(ALL_LANES, state.label.exponent, 1)};
        const Value below = choose(lane == 0, input.label, shuffled);
        const Value skipping = {below.mantissa,
                                may_skip ? below.exponent : Limits<Real>::ZERO_EXPONENT};
        const Pair<Real> sums = {state.blank + below, state.label + state.blank + skipping};
        state = {sums.blank * input.blank, sums.label * x[k]};
        store_if(
            static_cast<uint32_t>(begin + k - i) < stored_frames,
            reinterpret_cast<Pair<Real> *>(strided(cell, sizeof state * k, row_pairs)),
            {choose(reversed, sums.blank, state.blank), choose(reversed, sums.label, state.label)});
      }
      cell = strided(cell, sizeof state * CHL_CTC_CHUNK, row_pairs);
      state = {normalised(state.blank), normalised(state.label)};
      __syncwarp();
      const int32_t t = begin + lane;
      if (feeds_next_strip && lane < CHL_CTC_CHUNK && t > 0 && t < end) {
        boundary()[t - 1] = handed_on[lane];
      }
    }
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
  const int64_t frame_step = job.call.log_probs.frame_stride * uniform(reversed ? -1 : 1);
  const Recursion<Format> recursion = {job, sequence, n, reversed, frame_step, threads};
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
