// Scaling a lattice, and listing its paths.
#include "fst/paths.h"

#include <float.h>

#include "api/object.h"
#include "chainlat/lattice.h"
#include "fst/map.h"
#include "lat/nbest.h"

struct chl_nbest {
  chl_path_search *search;
  chl_fst path;
  chl_path_symbols symbols;
};

chl_status chl_lattice_scale(chl_fst *out, const chl_fst *lattice, double graph_scale,
                             double acoustic_scale, double word_penalty) {
  if (!isfinite(graph_scale) || !isfinite(acoustic_scale) || !(fabs(word_penalty) <= FLT_MAX)) {
    return chl_fail(CHL_INVALID, "scales and penalties must be finite");
  }
  if (out != lattice) CHL_TRY(chl_fst_copy(out, lattice));
  chl_fst_scale(out, graph_scale, acoustic_scale);
  chl_fst_add_word_penalty(out, (float)word_penalty);
  return CHL_OK;
}

chl_status chl_nbest_new(chl_nbest **out, const chl_fst *lattice) {
  *out = NULL;
  CHL_TRY(chl_fst_check_costs(lattice));
  chl_nbest *nbest = chl_alloc_zeroed(1, sizeof *nbest);
  if (nbest == NULL) return CHL_NOMEM;
  const chl_status status = chl_path_search_new(&nbest->search, lattice);
  if (status == CHL_OK) {
    *out = nbest;
  } else {
    chl_nbest_free(nbest);
  }
  return status;
}

chl_status chl_nbest_next(chl_path *out, chl_nbest *search) {
  CHL_TRY(chl_check_size(out));
  CHL_TRY(chl_path_search_next(&search->path, search->search));
  CHL_TRY(chl_fst_path_symbols(&search->symbols, &search->path));
  const chl_path_symbols *symbols = &search->symbols;
  const chl_ints *alignment = chl_path_alignment(symbols, &search->path);
  out->graph_cost = symbols->costs.graph;
  out->acoustic_cost = symbols->costs.acoustic;
  out->words = symbols->output.data;
  out->num_words = symbols->output.size;
  out->alignment = alignment->data;
  out->num_frames = alignment->size;
  return CHL_OK;
}

void chl_nbest_free(chl_nbest *search) {
  if (search == NULL) return;
  chl_path_search_free(search->search);
  chl_fst_clear(&search->path);
  chl_path_symbols_clear(&search->symbols);
  chl_free(search);
}
