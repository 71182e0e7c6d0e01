#include "lat/frame_costs.h"

#include "fst/sort.h"
#include "lat/times.h"

// A decoder adds and removes an offset on each frame, which leaves errors well below this.
static const double TOLERANCE = 0.01;

typedef struct chl_frame_cost {
  double mean;
  size_t count;
} frame_cost;

static chl_status find_times(chl_frame_costs *table, chl_fst *lattice) {
  int32_t num_frames;
  CHL_TRY(chl_fst_top_sort(lattice));
  CHL_TRY(chl_vec_resize(&table->times, (size_t)lattice->num_states + 1));
  return chl_lattice_state_times(table->times.data, &num_frames, lattice);
}

static chl_status fail_on_costs(void) {
  return chl_fail(CHL_INVALID, "the lattice does not have its acoustic costs frame by frame");
}

static chl_status add_arc(chl_frame_costs *table, int32_t time, const chl_arc *arc) {
  const double cost = arc->weight.acoustic;
  if (chl_weight_is_zero(arc->weight)) return CHL_OK;
  if (arc->ilabel == CHL_EPSILON) return fabs(cost) <= TOLERANCE ? CHL_OK : fail_on_costs();
  const int32_t key[] = {time, arc->ilabel};
  int32_t id;
  CHL_TRY(chl_intern_add(&id, &table->keys, key, sizeof key));
  if ((size_t)id == table->costs.size) return chl_vec_push(&table->costs, (frame_cost){cost, 1});
  frame_cost *known = &table->costs.data[id];
  if (fabs(cost - known->mean) > TOLERANCE) return fail_on_costs();
  known->mean += (cost - known->mean) / (double)++known->count;
  return CHL_OK;
}

chl_status chl_frame_costs_collect(chl_frame_costs *table, chl_fst *lattice) {
  chl_intern_reset(&table->keys);
  table->costs.size = 0;
  if (lattice->kind != CHL_FST_LATTICE) return fail_on_costs();
  CHL_TRY(find_times(table, lattice));
  for (int32_t s = 0; s < lattice->num_states; s++) {
    if (table->times.data[s] == CHL_NO_TIME) continue;
    if (chl_fst_is_final(lattice, s) && fabsf(lattice->final[s].acoustic) > TOLERANCE) {
      return fail_on_costs();
    }
    for (const chl_arc *arc = chl_arcs_begin(lattice, s); arc != chl_arcs_end(lattice, s); arc++) {
      CHL_TRY(add_arc(table, table->times.data[s], arc));
    }
  }
  return CHL_OK;
}

chl_status chl_frame_costs_apply(chl_fst *lattice, chl_frame_costs *table) {
  CHL_TRY(find_times(table, lattice));
  for (int32_t s = 0; s < lattice->num_states; s++) {
    if (chl_fst_is_final(lattice, s)) lattice->final[s].acoustic = 0;
    for (chl_arc *arc = chl_arcs_begin(lattice, s); arc != chl_arcs_end(lattice, s); arc++) {
      const int32_t key[] = {table->times.data[s], arc->ilabel};
      const int32_t id = chl_intern_find(&table->keys, key, sizeof key);
      arc->weight.acoustic = id < 0 ? 0 : (float)table->costs.data[id].mean;
    }
  }
  return CHL_OK;
}

void chl_frame_costs_clear(chl_frame_costs *table) {
  chl_intern_clear(&table->keys);
  chl_vec_clear(&table->costs);
  chl_vec_clear(&table->times);
}
