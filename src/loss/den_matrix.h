// The denominator in the form that the fast back ends use. It has the same score as the graph.
//
// States with the same outgoing arcs and final probability are merged; then states are split until
// each is entered by one pdf, apart from one self-loop. A frame is then a product with a constant
// sparse matrix W, and pdfs and posteriors are touched once a state instead of once an arc. For
// state j, write xe and xl for x(t, entry_pdf) and x(t, loop_pdf), and s for loop_prob.
//
// Forward, with total(t) = sum_j a(t, j) and r(t) = 1 / total(t) to keep the values in range:
//
//   a(0, j)     = initial(j)
//   a(t + 1, j) = xe * (r(t) * (W a(t))(j) + leak * entry_leak(j))
//               + xl * s * (r(t) * a(t, j) + leak * initial(j))
//   log p       = sum over t = 0 .. frames of log total(t) + log(1 + leak)
//
// The leak is a rank-one term, so its product with W is a constant: entry_leak = W initial. Hence
// total(t) is not needed until after the product.
//
// Backward, with b(t, j) = d log p / d a(t, j), g(t, j) = xe * b(t + 1, j), and
// h(t, j) = xl * s * b(t + 1, j):
//
//   b(frames, i) = r(frames)
//   b(t, i)      = r(t) * ((W' g(t))(i) + h(t, i) + leak * d(t))
//   d(t)         = sum_j entry_leak(j) * g(t, j) + initial(j) * h(t, j)
//
// Frame t's posterior of state j's loop is h(t, j) * (r(t) * a(t, j) + leak * initial(j)), and that
// of its entry is a(t + 1, j) * b(t + 1, j) less the loop's.
//
// An exact graph has no leak, total(frames) = sum_j a(frames, j) * final(j), and
// b(frames, i) = r(frames) * final(i).
#ifndef CHL_LOSS_DEN_MATRIX_H
#define CHL_LOSS_DEN_MATRIX_H

#include "loss/den_graph.h"
#include "loss/den_state.h"
#include "loss/sparse.h"

typedef struct {
  int32_t num_states, num_pdfs;
  chl_den_state *states;
  chl_sparse incoming;  // W: row j lists the states that enter j, each once, in rising order.
  chl_sparse outgoing;  // W'.
  chl_arena arena;
} chl_den_matrix;

// Splitting copies a state's outgoing arcs for each pdf that enters it. Graphs made by Kaldi grow
// by about 1%. One that would grow to many times its size, and past a size at which that matters,
// is refused with CHL_LIMIT: a back end then works arc by arc on the graph.
CHL_MUST_USE chl_status chl_den_matrix_init(chl_den_matrix *out, const chl_den_graph *graph);
void chl_den_matrix_clear(chl_den_matrix *matrix);

#endif
