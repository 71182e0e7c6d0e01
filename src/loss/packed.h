// The layout of a packed minibatch: a header, a table of sequences, then each sequence's arrays.
//
// A numerator has no epsilons and starts at state 0. Its arcs name a "column" instead of a pdf, so
// that its scores and posteriors are small dense arrays. There are two forms:
//   - synchronous, as in constrained supervision: each state and column belongs to one frame, and
//     they are numbered in order of frame;
//   - cyclic: every state and column may be in use at every frame.
#ifndef CHL_LOSS_PACKED_H
#define CHL_LOSS_PACKED_H

#include "chainlat/loss.h"
#include "gpu/portable.h"

// A new layout needs a new number, and a step in python/chainlat/_packed_layouts.py for old
// pickles.
enum { CHL_PACKED_MAGIC = 0x6c686332 };

typedef struct {
  int32_t magic, num_sequences, num_pdfs, unused;
} chl_packed_header;

enum {
  CHL_NUMERATOR_SYNCHRONOUS,
  CHL_NUMERATOR_CYCLIC,
  CHL_NUMERATOR_ABSENT,  // Scores zero and has no posteriors: for timing the denominator alone.
};

typedef struct {
  int64_t first_word;  // Of its arrays, in 4-byte words after the table.
  int64_t first_cell;  // The sum of chl_sequence_cells over the sequences before it.
  int32_t form, frames;
  int32_t num_states, num_arcs, num_columns;
  int32_t state_width, column_width;  // The most in use at one time, up to `frames`.
  int32_t num_deriv_weights;          // `frames`, or 0 if all are one.
  float weight;
  int32_t unused;
} chl_packed_sequence;

typedef struct {
  int32_t state;  // The source of an incoming arc, the destination of an outgoing one.
  int32_t column;
  float log_prob;
} chl_packed_arc;

// One sequence's arrays, in the order that they are stored.
typedef struct {
  chl_packed_sequence sizes;
  const float *deriv_weights;
  const int32_t *frame_states;   // Synchronous only: the first state of each of frames + 2 times.
  const int32_t *frame_columns;  // Synchronous only: the first column of each of frames + 1.
  const int32_t *column_pdfs;
  const float *final;  // Log-probabilities.
  const int32_t *in_begin, *out_begin;
  const chl_packed_arc *in_arcs, *out_arcs;
} chl_numerator;

CHL_PORTABLE chl_numerator chl_numerator_at(const chl_packed_sequence *sizes,
                                            const int32_t *words) {
  const int64_t tables = sizes->form == CHL_NUMERATOR_SYNCHRONOUS;
  chl_numerator n;
  n.sizes = *sizes;
  n.deriv_weights = (const float *)words;
  n.frame_states = words + sizes->num_deriv_weights;
  n.frame_columns = n.frame_states + tables * (sizes->frames + (int64_t)2);
  n.column_pdfs = n.frame_columns + tables * (sizes->frames + (int64_t)1);
  n.final = (const float *)(n.column_pdfs + sizes->num_columns);
  n.in_begin = n.column_pdfs + sizes->num_columns + sizes->num_states;
  n.out_begin = n.in_begin + sizes->num_states + 1;
  n.in_arcs = (const chl_packed_arc *)(n.out_begin + sizes->num_states + 1);
  n.out_arcs = n.in_arcs + sizes->num_arcs;
  return n;
}

CHL_PORTABLE int64_t chl_sequence_words(const chl_packed_sequence *s) {
  const int64_t tables = s->form == CHL_NUMERATOR_SYNCHRONOUS ? 2 * (int64_t)s->frames + 3 : 0;
  return s->num_deriv_weights + tables + s->num_columns + 3 * (int64_t)s->num_states + 2 +
         6 * (int64_t)s->num_arcs;
}

CHL_PORTABLE const chl_packed_sequence *chl_packed_table(const void *packed) {
  return (const chl_packed_sequence *)((const chl_packed_header *)packed + 1);
}

CHL_PORTABLE chl_numerator chl_packed_numerator(const void *packed, int32_t sequence) {
  const chl_packed_sequence *table = chl_packed_table(packed);
  const int32_t *words =
      (const int32_t *)(table + ((const chl_packed_header *)packed)->num_sequences);
  return chl_numerator_at(&table[sequence], words + table[sequence].first_word);
}

// The states in use at one time, or the columns at one frame.
typedef struct {
  int32_t begin, end;
} chl_index_range;

CHL_PORTABLE chl_index_range chl_span_at(int32_t form, const int32_t *firsts, int32_t count,
                                         int32_t t) {
  chl_index_range span = {0, count};
  if (form == CHL_NUMERATOR_SYNCHRONOUS) {
    span.begin = firsts[t];
    span.end = firsts[t + 1];
  }
  return span;
}

CHL_PORTABLE chl_index_range chl_states_at(const chl_numerator *n, int32_t t) {
  return chl_span_at(n->sizes.form, n->frame_states, n->sizes.num_states, t);
}

CHL_PORTABLE chl_index_range chl_columns_at(const chl_numerator *n, int32_t t) {
  return chl_span_at(n->sizes.form, n->frame_columns, n->sizes.num_columns, t);
}

// The values that a sequence has at one time. A back end multiplies the minibatch's sum, which is
// chl_batch_shape's numerator_cells, by the number of times that it keeps.
CHL_PORTABLE int64_t chl_sequence_cells(const chl_packed_sequence *s) {
  return (int64_t)s->state_width + s->column_width;
}

CHL_PORTABLE float chl_deriv_weight(const chl_numerator *n, int32_t t) {
  return n->sizes.num_deriv_weights > 0 ? n->deriv_weights[t] : 1.0f;
}

#endif
