// Sums over the paths of a topologically sorted graph, in the log semiring.
//
// With l(a) the log-likelihood of arc a and l(s) that of ending in state s,
//   alpha(start) = 0,  alpha(t) = log sum over a: s -> t of exp(alpha(s) + l(a)),
//   beta(s) = log (exp l(s) + sum over a: s -> t of exp(l(a) + beta(t))).
// The total is beta(start), and arc a: s -> t has posterior exp(alpha(s) + l(a) + beta(t) - total).
#ifndef CHL_LAT_FORWARD_BACKWARD_H
#define CHL_LAT_FORWARD_BACKWARD_H

#include "base/log_math.h"
#include "fst/fst.h"

// All are log-likelihoods. A zeroed struct is empty, and one that is used again keeps its memory.
typedef struct {
  chl_doubles arc;                 // l(a), by position in the graph's `arcs`.
  chl_doubles final, alpha, beta;  // By state.
  double total;
} chl_path_sums;

// Sets `arc` and `final` to the negated, scaled costs. The caller may then change them.
CHL_MUST_USE chl_status chl_path_sums_init(chl_path_sums *sums, const chl_fst *lattice,
                                           double graph_scale, double acoustic_scale);

// Sets `alpha`, `beta` and `total`, in linear time. Gives CHL_INVALID if the graph is not
// topologically sorted, has no complete path or a NaN cost, or has costs too large to tell its
// paths apart.
CHL_MUST_USE chl_status chl_forward_backward(chl_path_sums *sums, const chl_fst *lattice);

void chl_path_sums_clear(chl_path_sums *sums);

// `arc` leaves `state`.
static inline double chl_arc_posterior(const chl_path_sums *sums, const chl_fst *lattice,
                                       int32_t state, const chl_arc *arc) {
  return exp(sums->alpha.data[state] + sums->arc.data[arc - lattice->arcs] +
             sums->beta.data[arc->next] - sums->total);
}

static inline double chl_final_posterior(const chl_path_sums *sums, int32_t state) {
  return exp(sums->alpha.data[state] + sums->final.data[state] - sums->total);
}

#endif
