#include "lat/forward_backward.h"

#include "prof/range.h"

// A double of this size is rounded by up to 1e-5.
static const double largest_sum = 1e11;

static double log_likelihood(chl_weight weight, double graph_scale, double acoustic_scale) {
  if (chl_weight_is_zero(weight)) return -INFINITY;
  return -(graph_scale * weight.graph + acoustic_scale * weight.acoustic);
}

chl_status chl_path_sums_init(chl_path_sums *sums, const chl_fst *lattice, double graph_scale,
                              double acoustic_scale) {
  CHL_TRY(chl_vec_resize(&sums->arc, chl_fst_num_arcs(lattice)));
  CHL_TRY(chl_vec_resize(&sums->final, (size_t)lattice->num_states));
  for (size_t i = 0; i < sums->arc.size; i++) {
    sums->arc.data[i] = log_likelihood(lattice->arcs[i].weight, graph_scale, acoustic_scale);
  }
  for (size_t i = 0; i < sums->final.size; i++) {
    sums->final.data[i] = log_likelihood(lattice->final[i], graph_scale, acoustic_scale);
  }
  return CHL_OK;
}

static chl_status sum_forward(chl_path_sums *sums, const chl_fst *lattice) {
  double *alpha = sums->alpha.data;
  for (int32_t s = 0; s < lattice->num_states; s++) alpha[s] = -INFINITY;
  alpha[lattice->start] = 0;
  for (int32_t s = 0; s < lattice->num_states; s++) {
    for (size_t a = lattice->arc_begin[s]; a < lattice->arc_begin[s + 1]; a++) {
      const int32_t t = lattice->arcs[a].next;
      if (t <= s) return chl_fail(CHL_INVALID, "the lattice is not topologically sorted");
      alpha[t] = chl_log_add(alpha[t], alpha[s] + sums->arc.data[a]);
    }
  }
  return CHL_OK;
}

static void sum_backward(chl_path_sums *sums, const chl_fst *lattice) {
  double *beta = sums->beta.data;
  for (int32_t s = lattice->num_states - 1; s >= 0; s--) {
    double sum = sums->final.data[s];
    for (size_t a = lattice->arc_begin[s]; a < lattice->arc_begin[s + 1]; a++) {
      sum = chl_log_add(sum, sums->arc.data[a] + beta[lattice->arcs[a].next]);
    }
    beta[s] = sum;
  }
}

// With the total bounded below, and alphas and betas above, any state that has a much larger cost
// before or after it has no posterior, so its rounding does not matter.
static bool is_precise(const chl_path_sums *sums) {
  for (size_t s = 0; s < sums->alpha.size; s++) {
    const double alpha = sums->alpha.data[s], beta = sums->beta.data[s];
    if (alpha + beta > -INFINITY && (alpha > largest_sum || beta > largest_sum)) return false;
  }
  return sums->total >= -largest_sum;
}

chl_status chl_forward_backward(chl_path_sums *sums, const chl_fst *lattice) {
  CHL_BLOCK_RANGE("forward-backward");
  if (chl_fst_is_empty(lattice)) return chl_fail(CHL_INVALID, "the lattice is empty");
  CHL_TRY(chl_vec_resize(&sums->alpha, (size_t)lattice->num_states));
  CHL_TRY(chl_vec_resize(&sums->beta, (size_t)lattice->num_states));
  CHL_TRY(sum_forward(sums, lattice));
  sum_backward(sums, lattice);
  sums->total = sums->beta.data[lattice->start];
  if (sums->total == -INFINITY) return chl_fail(CHL_INVALID, "the lattice has no complete path");
  if (!isfinite(sums->total)) {
    return chl_fail(CHL_INVALID, "the lattice has a cost that is NaN or minus infinity");
  }
  if (is_precise(sums)) return CHL_OK;
  return chl_fail(CHL_INVALID,
                  "the lattice's costs are too large to give probabilities: they add up to over "
                  "%g in size",
                  largest_sum);
}

void chl_path_sums_clear(chl_path_sums *sums) {
  chl_vec_clear(&sums->arc);
  chl_vec_clear(&sums->final);
  chl_vec_clear(&sums->alpha);
  chl_vec_clear(&sums->beta);
  sums->total = 0;
}
