#include "fst/push.h"

#include <float.h>

#include "base/macros.h"
#include "fst/distance.h"

enum { MAX_POWER_STEPS = 200 };
// Iterating on P + SHIFT * I breaks the tie between the eigenvalues of a periodic graph.
static const double SHIFT = 0.1;
static const double SUM_TOLERANCE = 1e-6;

static void reweight(chl_fst *fst, const double *potential) {
  for (int32_t s = 0; s < fst->num_states; s++) {
    if (potential[s] == INFINITY) continue;
    for (chl_arc *arc = chl_arcs_begin(fst, s); arc != chl_arcs_end(fst, s); arc++) {
      arc->weight = chl_tropical((float)(arc->weight.graph + potential[arc->next] - potential[s]));
    }
    fst->final[s] = chl_tropical((float)(fst->final[s].graph - potential[s]));
  }
}

chl_status chl_fst_push(chl_fst *fst, chl_push_total total) {
  if (chl_fst_is_empty(fst)) return CHL_OK;
  chl_doubles potential = {0};
  const chl_status status = chl_fst_costs_to_end(&potential, fst);
  if (status == CHL_OK) {
    if (total == CHL_KEEP_TOTAL) potential.data[fst->start] = 0;
    reweight(fst, potential.data);
  }
  chl_vec_clear(&potential);
  return status;
}

// An entry of P, a third of the size of an arc: the power method is bound by memory.
typedef struct {
  int32_t column;
  float probability;
} entry;

typedef struct {
  const chl_fst *fst;
  entry *entries;  // One for each arc.
  double *ending, *v, *next_v;
} power_method;

// Replaces v with (P + SHIFT * I) v, scaled to a maximum of 1. Returns the ratio of the largest to
// the smallest sum that the old v gave, or NaN if a sum overflowed.
static double power_step(power_method *p) {
  const chl_fst *fst = p->fst;
  double least = INFINITY, most = 0, scale = 0;
  for (int32_t s = 0; s < fst->num_states; s++) {
    double sum = p->ending[s] * p->v[fst->start];
    for (size_t i = fst->arc_begin[s]; i < fst->arc_begin[s + 1]; i++) {
      sum += p->entries[i].probability * p->v[p->entries[i].column];
    }
    if (!isfinite(sum)) return NAN;
    least = CHL_MIN(least, sum / p->v[s]);
    most = CHL_MAX(most, sum / p->v[s]);
    p->next_v[s] = sum + SHIFT * p->v[s];
    scale = CHL_MAX(scale, p->next_v[s]);
  }
  for (int32_t s = 0; s < fst->num_states; s++) p->v[s] = CHL_MAX(p->next_v[s] / scale, DBL_MIN);
  return least > 0 ? most / least : INFINITY;
}

static chl_status push_stochastic(chl_fst *fst, chl_arena *arena) {
  const size_t num_states = (size_t)fst->num_states, num_arcs = chl_fst_num_arcs(fst);
  power_method p = {.fst = fst,
                    .entries = chl_arena_array(arena, entry, num_arcs),
                    .ending = chl_arena_array(arena, double, num_states),
                    .v = chl_arena_array(arena, double, num_states),
                    .next_v = chl_arena_array(arena, double, num_states)};
  CHL_TRY(arena->status);
  for (size_t i = 0; i < num_arcs; i++) {
    p.entries[i] = (entry){fst->arcs[i].next, expf(-fst->arcs[i].weight.graph)};
  }
  for (size_t s = 0; s < num_states; s++) {
    p.ending[s] = expf(-fst->final[s].graph);
    p.v[s] = 1;
  }
  for (int step = 0; step < MAX_POWER_STEPS; step++) {
    const double ratio = power_step(&p);
    if (isnan(ratio)) return chl_fail(CHL_INVALID, "a cost is too negative to be a probability");
    if (ratio <= 1 + SUM_TOLERANCE) break;
  }
  double *potential = p.next_v;
  for (size_t s = 0; s < num_states; s++) potential[s] = log(p.v[fst->start]) - log(p.v[s]);
  reweight(fst, potential);
  return CHL_OK;
}

chl_status chl_fst_push_stochastic(chl_fst *fst) {
  if (chl_fst_is_empty(fst)) return CHL_OK;
  chl_arena arena = {0};
  const chl_status status = push_stochastic(fst, &arena);
  chl_arena_clear(&arena);
  return status;
}
