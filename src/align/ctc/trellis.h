// The best path of one target sequence through CTC's trellis (Graves et al., 2006).
//
// Place i, from 0 to the number of targets L, has two scores: B[i] for the blank before target i,
// and A[i] for the target itself. With p a frame's log-probabilities,
//
//   B'[i] = max(B[i], A[i - 1]) + p[blank]
//   A'[i] = max(A[i], B[i], A[i - 1] if the two targets differ) + p[target i]
//
// from B[0] = 0. The path ends at A[L - 1] or B[L]. Of equal scores the first named wins, and sums
// are in float, so that the CPU and CUDA agree to the bit. This file is what they share.
#ifndef CHL_ALIGN_CTC_TRELLIS_H
#define CHL_ALIGN_CTC_TRELLIS_H

#include <math.h>

#include "chainlat/align.h"
#include "gpu/portable.h"

// Where a path was on the frame before.
enum { CHL_MOVE_STAY = 0, CHL_MOVE_FROM_BLANK = 1, CHL_MOVE_FROM_TARGET = 2 };

// `left` is A[i - 1], or minus infinity if the move from it is not allowed.
CHL_PORTABLE int chl_blank_move(float blank, float left) {
  return left > blank ? CHL_MOVE_FROM_TARGET : CHL_MOVE_STAY;
}

CHL_PORTABLE int chl_target_move(float target, float blank, float left) {
  if (left > target && left > blank) return CHL_MOVE_FROM_TARGET;
  return blank > target ? CHL_MOVE_FROM_BLANK : CHL_MOVE_STAY;
}

typedef struct {
  int32_t place;
  bool is_blank;
} chl_trellis_state;

CHL_PORTABLE void chl_move_back(chl_trellis_state *state, int move) {
  if (move == CHL_MOVE_FROM_TARGET) state->place--;
  if (move != CHL_MOVE_STAY) state->is_blank = move == CHL_MOVE_FROM_BLANK;
}

// One of a call's sequences.
typedef struct {
  int32_t frames, length;
  const int32_t *targets;
  const float *log_probs;
  int32_t *labels;
  float *scores;
} chl_ctc_sequence;

CHL_PORTABLE chl_ctc_sequence chl_ctc_sequence_of(const chl_ctc_align_call *call, int64_t index) {
  chl_ctc_sequence sequence;
  sequence.frames = call->input_lengths != NULL ? call->input_lengths[index] : call->frames;
  sequence.length = call->target_lengths != NULL ? call->target_lengths[index] : call->target_width;
  sequence.targets = call->targets + index * call->target_width;
  sequence.log_probs =
      (const float *)call->log_probs.data + index * call->log_probs.sequence_stride;
  sequence.labels = call->labels + index * call->frames;
  sequence.scores = call->scores + index * call->frames;
  return sequence;
}

CHL_PORTABLE bool chl_lengths_fit(const chl_ctc_align_call *call,
                                  const chl_ctc_sequence *sequence) {
  return sequence->frames >= 0 && sequence->frames <= call->frames && sequence->length >= 0 &&
         sequence->length <= call->target_width;
}

CHL_PORTABLE bool chl_is_target(const chl_ctc_align_call *call, int32_t column) {
  return column >= 0 && column < call->columns && column != call->blank;
}

// Completes a frame's results, given the labels of a path if the status is CHL_SEQUENCE_OK.
CHL_PORTABLE void chl_finish_frame(const chl_ctc_align_call *call, const chl_ctc_sequence *sequence,
                                   int32_t status, int32_t frame) {
  if (status != CHL_SEQUENCE_OK) {
    sequence->labels[frame] = -1;
    sequence->scores[frame] = -INFINITY;
  } else if (frame >= sequence->frames) {
    sequence->labels[frame] = call->blank;
    sequence->scores[frame] = 0;
  } else {
    const float *row = sequence->log_probs + frame * call->log_probs.frame_stride;
    sequence->scores[frame] = row[sequence->labels[frame]];
  }
}

// On CUDA a word holds one place's moves for this many frames, four bits each.
enum { CHL_MOVES_PER_WORD = 8 };

// On CUDA a sequence's workspace has this many words of moves, and then two scores for each frame.
CHL_PORTABLE int64_t chl_cuda_move_words(const chl_ctc_align_call *call) {
  return ((int64_t)call->frames / CHL_MOVES_PER_WORD + 1) * ((int64_t)call->target_width + 1);
}

#endif
