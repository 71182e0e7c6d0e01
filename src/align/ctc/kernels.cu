// The CTC aligner on CUDA: one launch, with a block for each sequence and a thread for each place.
// A thread keeps its two scores in registers and hands A[i] to its neighbour through shared memory,
// so a frame costs one barrier. If there are more places than threads, the block sweeps the frames
// once for each strip of places, and leaves the last place's scores for the next strip.
#include "align/ctc/trellis.h"
#include "gpu/primitives.cuh"

constexpr int TILE = CHL_MOVES_PER_WORD;

// What a thread needs for a tile of frames. It is loaded a tile ahead, which hides the latency.
struct Tile {
  float blank[TILE], target[TILE], edge[TILE];
};

struct Strip {
  int32_t place, column;
  bool may_skip;
  const float *edge_in;  // For the first thread, unless this is the first strip.
  float *edge_out;       // For the last thread.
};

DEVICE Tile load_tile(const chl_ctc_align_call &call, const chl_ctc_sequence &sequence,
                      const Strip &strip, int32_t begin) {
  Tile tile;
#pragma unroll
  for (int i = 0; i < TILE; i++) {
    const bool exists = begin + i < sequence.frames;
    const float *row = sequence.log_probs + (begin + i) * call.log_probs.frame_stride;
    tile.blank[i] = exists ? row[call.blank] : 0;
    tile.target[i] = exists ? row[strip.column] : 0;
    tile.edge[i] = exists && strip.edge_in != nullptr ? strip.edge_in[begin + i] : -INFINITY;
  }
  return tile;
}

// Leaves the place's moves in `moves`, and its last scores in `blank` and `target`. Returns false
// if it met a NaN or plus infinity.
DEVICE bool sweep(float &blank, float &target, uint32_t *moves, const chl_ctc_align_call &call,
                  const chl_ctc_sequence &sequence, const Strip &strip) {
  float *handed = reinterpret_cast<float *>(shared_memory());  // A row for odd frames and for even.
  bool is_usable = true;
  blank = strip.place == 0 ? 0 : -INFINITY;
  target = -INFINITY;
  Tile next = load_tile(call, sequence, strip, 0);
  for (int32_t begin = 0; begin < sequence.frames; begin += TILE) {
    const Tile tile = next;
    next = load_tile(call, sequence, strip, begin + TILE);
    uint32_t word = 0;
#pragma unroll
    for (int i = 0; i < TILE; i++) {
      if (begin + i >= sequence.frames) break;
      float *row = handed + i % 2 * blockDim.x;
      row[threadIdx.x] = target;
      if (strip.edge_out != nullptr) strip.edge_out[begin + i] = target;
      __syncthreads();
      const float left = threadIdx.x == 0 ? tile.edge[i] : row[threadIdx.x - 1];
      const float skipped = strip.may_skip ? left : -INFINITY;
      const uint32_t both = chl_blank_move(blank, left) | chl_target_move(target, blank, skipped)
                                                              << 2;
      word |= both << 4 * i;
      target = fmaxf(fmaxf(target, blank), skipped) + tile.target[i];
      blank = fmaxf(blank, left) + tile.blank[i];
      is_usable = is_usable && tile.target[i] < INFINITY && tile.blank[i] < INFINITY;
    }
    if (strip.place <= sequence.length) {
      moves[int64_t{begin / TILE} * (sequence.length + 1) + strip.place] = word;
    }
  }
  return is_usable;
}

DEVICE void go_back(const chl_ctc_align_call &call, const chl_ctc_sequence &sequence,
                    const uint32_t *moves, chl_trellis_state state) {
  for (int32_t frame = sequence.frames - 1; frame >= 0; frame--) {
    const uint32_t word = moves[int64_t{frame / TILE} * (sequence.length + 1) + state.place];
    sequence.labels[frame] = state.is_blank ? call.blank : sequence.targets[state.place];
    chl_move_back(&state, word >> (4 * (frame % TILE) + (state.is_blank ? 0 : 2)) & 3);
  }
}

// Every thread gets the status.
DEVICE int32_t align(const chl_ctc_align_call &call, const chl_ctc_sequence &sequence) {
  if (!chl_lengths_fit(&call, &sequence)) return CHL_SEQUENCE_BAD_SHAPE;
  const int32_t length = sequence.length, threads = blockDim.x;
  bool is_wrong = false;
  for (int32_t i = threadIdx.x; i < length; i += threads) {
    is_wrong = is_wrong || !chl_is_target(&call, sequence.targets[i]);
  }
  float *ends = reinterpret_cast<float *>(shared_memory()) + 2 * threads;  // A[L - 1] and B[L].
  if (threadIdx.x == 0) ends[0] = -INFINITY;
  if (__syncthreads_or(is_wrong)) return CHL_SEQUENCE_BAD_SHAPE;

  const int64_t move_words = chl_cuda_move_words(&call), frames = call.frames;
  uint32_t *moves =
      static_cast<uint32_t *>(call.workspace) + blockIdx.x * (move_words + 2 * frames);
  float *edges = reinterpret_cast<float *>(moves + move_words);
  for (int32_t first = 0, turn = 0; first <= length; first += threads, turn = 1 - turn) {
    Strip strip;
    strip.place = first + threadIdx.x;
    strip.column = strip.place < length ? sequence.targets[strip.place] : call.blank;
    strip.may_skip = strip.place > 0 && strip.place < length &&
                     strip.column != sequence.targets[strip.place - 1];
    strip.edge_in = threadIdx.x == 0 && first > 0 ? edges + turn * frames : nullptr;
    const bool hands_on = strip.place == first + threads - 1 && strip.place < length;
    strip.edge_out = hands_on ? edges + (1 - turn) * frames : nullptr;
    float blank, target;
    const bool is_usable = sweep(blank, target, moves, call, sequence, strip);
    if (strip.place == length - 1) ends[0] = target;
    if (strip.place == length) ends[1] = blank;
    if (!__syncthreads_and(is_usable)) return CHL_SEQUENCE_NOT_FINITE;
  }
  const bool is_blank = ends[1] > ends[0];
  if (!is_blank && ends[0] == -INFINITY) return CHL_SEQUENCE_NO_PATH;
  if (threadIdx.x == 0) go_back(call, sequence, moves, {length - !is_blank, is_blank});
  __syncthreads();
  return CHL_SEQUENCE_OK;
}

// Shared memory is 2 * blockDim.x + 2 floats.
KERNEL(chl_ctc_align_kernel, IF_EMULATED(64, 512), const chl_ctc_align_call call) {
  const chl_ctc_sequence sequence = chl_ctc_sequence_of(&call, blockIdx.x);
  const int32_t status = align(call, sequence);
  if (threadIdx.x == 0) call.statuses[blockIdx.x] = status;
  for (int32_t frame = threadIdx.x; frame < call.frames; frame += blockDim.x) {
    chl_finish_frame(&call, &sequence, status, frame);
  }
}
