// Composition keeps no strings, so arcs go through it with their positions as input labels.
#include "lat/oracle_path.h"

#include "fst/compose.h"
#include "fst/paths.h"
#include "lat/convert.h"
#include "lat/nbest.h"
#include "lat/prepare.h"

typedef struct {
  chl_fst numbered, sentence;
} scratch;

static chl_status find_path(chl_fst *path, scratch *s, const chl_fst *lattice, chl_span words,
                            const chl_intern *wildcards) {
  CHL_TRY(chl_fst_copy(&s->numbered, lattice));
  for (size_t i = 0; i < chl_fst_num_arcs(lattice); i++) {
    chl_arc *arc = &s->numbered.arcs[i];
    arc->ilabel = (int32_t)i;
    if (chl_is_wildcard(wildcards, arc->olabel)) arc->olabel = CHL_EPSILON;
  }
  CHL_TRY(chl_lattice_from_linear(&s->sentence, (chl_span){0}, words, CHL_WEIGHT_ONE));
  CHL_TRY(chl_fst_compose(&s->numbered, &s->numbered, &s->sentence, INT32_MAX));
  CHL_TRY(chl_fst_best_path(path, &s->numbered));
  for (size_t i = 0; i < chl_fst_num_arcs(path); i++) {
    chl_arc *arc = &path->arcs[i];
    const chl_arc *original = &lattice->arcs[arc->ilabel];
    arc->ilabel = arc->olabel = original->olabel;
    CHL_TRY(chl_strings_add(&arc->weight.string, &path->strings,
                            chl_strings_get(&lattice->strings, original->weight.string)));
  }
  return CHL_OK;
}

chl_status chl_lattice_path_of_words(chl_fst *path, chl_fst *lattice, chl_span words,
                                     const chl_intern *wildcards) {
  CHL_TRY(chl_lattice_trim(lattice));
  CHL_TRY(chl_lattice_convert(lattice, CHL_FST_COMPACT_LATTICE));
  CHL_TRY(chl_lattice_join_final_states(lattice));
  scratch s = {0};
  const chl_status status = find_path(path, &s, lattice, words, wildcards);
  chl_fst_clear(&s.numbered);
  chl_fst_clear(&s.sentence);
  return status;
}
