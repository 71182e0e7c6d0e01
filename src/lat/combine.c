#include "lat/combine.h"

#include "fst/union.h"
#include "lat/forward_backward.h"
#include "lat/prepare.h"

chl_status chl_lattice_normalize(chl_fst *lattice, double total) {
  CHL_TRY(chl_lattice_prepare_compact(lattice));
  chl_path_sums sums = {0};
  chl_status status = chl_path_sums_init(&sums, lattice, 1, 1);
  if (status == CHL_OK) status = chl_forward_backward(&sums, lattice);
  const double shift = sums.total - log(total);
  chl_path_sums_clear(&sums);
  CHL_TRY(status);
  for (int32_t s = 0; s < lattice->num_states; s++) {
    lattice->final[s].graph = (float)(lattice->final[s].graph + shift);
  }
  return CHL_OK;
}

chl_status chl_lattice_unite(chl_fst *out, const chl_fst *lattices, size_t count) {
  chl_builder builder = {.kind = CHL_FST_COMPACT_LATTICE};
  for (size_t i = 0; i < count; i++) chl_builder_add_alternative(&builder, &lattices[i]);
  return chl_builder_finish(out, &builder);
}
