// Random problems for the loss, and running them on a back end.
#ifndef TESTS_SUPPORT_LOSS_CASE_H
#define TESTS_SUPPORT_LOSS_CASE_H

#include "base/random.h"
#include "fst/fst.h"
#include "loss/runner.h"

// Like Kaldi's: each state has a self-loop and is nearly always entered by the same pdf.
chl_fst random_chain_graph(chl_random *random, int32_t states, int32_t fan_out, int32_t pdfs);
// Any arc may have any pdf and destination; some states are dead ends or never entered.
chl_fst random_wild_graph(chl_random *random, int32_t states, int32_t fan_out, int32_t pdfs);
// Up to `width` states at each time, as in constrained supervision.
chl_fst random_layered_graph(chl_random *random, int32_t frames, int32_t width, int32_t pdfs,
                             bool epsilons);
// A row of states with self-loops, as in end-to-end supervision. It needs states - 1 frames.
chl_fst random_looped_graph(chl_random *random, int32_t states, int32_t pdfs);
// A transcript's graph in the CTC topology, with pdf 0 as the blank. It needs under 2 * labels
// frames.
chl_fst random_ctc_graph(chl_random *random, int32_t labels, int32_t pdfs);
// Words in the chain topology, with variants of unequal length and optional silence between them.
// It needs at most 5 * words frames.
chl_fst random_word_graph(chl_random *random, int32_t words, int32_t pdfs);

typedef struct {
  chl_random random;
  chl_fst den;
  int32_t pdfs;
  bool exact;
  chl_batch *batch;
  chl_floats outputs;      // [sequence][frame][pdf]
  const int32_t *lengths;  // Optional.
  chl_loss_options options;
  chl_runner_layout layout;
} loss_case;

// Takes the graph. Both derivatives are asked for, and the leaky-HMM coefficient is 0.1.
loss_case new_loss_case(chl_fst den, int32_t pdfs, uint64_t seed);
void clear_loss_case(loss_case *problem);

// Makes the denominator exact, with final costs on about half of its states.
void make_exact(loss_case *problem);

// Takes the graph.
void add_numerator(loss_case *problem, chl_fst numerator, int32_t frames, float weight,
                   const float *deriv_weights);
// Of every form, with weights. Unless `ragged`, each has all the frames.
void add_random_numerators(loss_case *problem, int32_t count, int32_t frames, bool ragged);
// Normal values that the layout's element type holds exactly.
void draw_outputs(loss_case *problem, float deviation);
// Replaces each row by its log-softmax.
void normalise_outputs(loss_case *problem);
float *output_row(const loss_case *problem, int32_t sequence, int32_t frame);

typedef struct {
  CHL_VEC(chl_sequence_result) results;
  chl_floats derivative, xent;  // [sequence][frame][pdf]
  size_t workspace_size;
} loss_answer;

// The workspace and the derivatives are filled with NaNs first.
loss_answer solve(const loss_case *problem, int32_t backend, int32_t num_threads);
void clear_answer(loss_answer *answer);

#endif
