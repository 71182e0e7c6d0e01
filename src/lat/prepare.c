#include "lat/prepare.h"

#include "fst/connect.h"
#include "fst/sort.h"
#include "lat/convert.h"

static chl_status connect_by_finite_arcs(chl_fst *lattice) {
  const size_t num_arcs = chl_fst_num_arcs(lattice);
  bool *is_finite = chl_alloc(num_arcs, sizeof *is_finite);
  if (is_finite == NULL) return CHL_NOMEM;
  bool all_finite = true;
  for (size_t i = 0; i < num_arcs; i++) {
    is_finite[i] = !chl_weight_is_zero(lattice->arcs[i].weight);
    all_finite &= is_finite[i];
  }
  const chl_status status = chl_fst_filter_arcs(lattice, all_finite ? NULL : is_finite);
  chl_free(is_finite);
  return status;
}

chl_status chl_lattice_trim(chl_fst *lattice) {
  if (chl_fst_is_empty(lattice)) return chl_fail(CHL_INVALID, "the lattice is empty");
  CHL_TRY(chl_fst_check_costs(lattice));
  CHL_TRY(connect_by_finite_arcs(lattice));
  return chl_fst_is_empty(lattice) ? chl_fail(CHL_INVALID, CHL_NO_PATH_MESSAGE) : CHL_OK;
}

chl_status chl_lattice_prepare(chl_fst *lattice) {
  CHL_TRY(chl_lattice_trim(lattice));
  return chl_fst_top_sort(lattice);
}

// Trimming comes first, since dead ends would change which arcs conversion joins.
chl_status chl_lattice_prepare_compact(chl_fst *lattice) {
  CHL_TRY(chl_lattice_trim(lattice));
  CHL_TRY(chl_lattice_convert(lattice, CHL_FST_COMPACT_LATTICE));
  return chl_fst_top_sort(lattice);
}

static bool is_plain_end(const chl_fst *lattice, int32_t state) {
  return chl_weight_is_one(lattice->final[state]) &&
         chl_arcs_begin(lattice, state) == chl_arcs_end(lattice, state);
}

chl_status chl_lattice_join_final_states(chl_fst *lattice) {
  size_t num_finals = 0;
  bool all_plain = true;
  for (int32_t s = 0; s < lattice->num_states; s++) {
    if (!chl_fst_is_final(lattice, s)) continue;
    num_finals++;
    all_plain = all_plain && is_plain_end(lattice, s);
  }
  if (num_finals == 1 && all_plain) return CHL_OK;

  const int32_t end = lattice->num_states;
  chl_fst joined = {0};
  CHL_TRY(
      chl_fst_allocate(&joined, lattice->kind, end + 1, chl_fst_num_arcs(lattice) + num_finals));
  size_t size = 0;
  for (int32_t s = 0; s < end; s++) {
    joined.arc_begin[s] = size;
    for (const chl_arc *arc = chl_arcs_begin(lattice, s); arc != chl_arcs_end(lattice, s); arc++) {
      joined.arcs[size++] = *arc;
    }
    if (chl_fst_is_final(lattice, s)) {
      joined.arcs[size++] = (chl_arc){CHL_EPSILON, CHL_EPSILON, end, lattice->final[s]};
    }
    joined.final[s] = CHL_WEIGHT_ZERO;
  }
  joined.arc_begin[end] = joined.arc_begin[end + 1] = size;
  joined.final[end] = CHL_WEIGHT_ONE;
  joined.start = lattice->start;
  joined.strings = lattice->strings;
  lattice->strings = (chl_strings){0};
  chl_fst_move(lattice, &joined);
  return CHL_OK;
}
