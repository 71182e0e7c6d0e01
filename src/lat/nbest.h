// N-best lists: paths of a lattice, each as a linear compact lattice.
#ifndef CHL_LAT_NBEST_H
#define CHL_LAT_NBEST_H

#include "base/random.h"
#include "fst/paths.h"

// How paths are ranked. The paths that come out have the lattice's own costs.
typedef struct {
  float lm_scale, acoustic_scale;
  float word_penalty;  // Added to each word's graph cost after scaling.
} chl_ranking;

// Makes the costs those by which paths are ranked.
void chl_apply_ranking(chl_fst *lattice, chl_ranking ranking);

// A zeroed list is empty.
typedef CHL_VEC(chl_fst) chl_path_list;

void chl_path_list_clear(chl_path_list *nbest);

// The best path, arc for arc and of the lattice's kind; empty if there is none.
CHL_MUST_USE chl_status chl_lattice_best_path(chl_fst *path, const chl_fst *lattice,
                                              chl_ranking ranking);

// Up to `n` paths of a lattice of either kind, best first. If `unique`, only the best for each word
// sequence. They have the shape that Kaldi gives them: an arc with no word joins the one before,
// and for n > 1 a wordless arc comes first and the final weight joins the last arc.
CHL_MUST_USE chl_status chl_lattice_nbest(chl_path_list *out, const chl_fst *lattice,
                                          chl_ranking ranking, int32_t n, bool unique);

// `n` paths with no costs, drawn by taking each way out of a state with equal chance. The lattice
// loses its costs and its dead ends.
CHL_MUST_USE chl_status chl_lattice_random_paths(chl_path_list *out, chl_fst *lattice, int32_t n,
                                                 chl_random *random);

// Which of the symbols of a linear lattice are its transition-ids.
static inline const chl_ints *chl_path_alignment(const chl_path_symbols *symbols,
                                                 const chl_fst *path) {
  return path->kind == CHL_FST_COMPACT_LATTICE ? &symbols->string : &symbols->input;
}

// The linear compact lattice that has word i on frame i, and `costs` as its final weight.
CHL_MUST_USE chl_status chl_lattice_from_linear(chl_fst *out, chl_span alignment, chl_span words,
                                                chl_weight costs);

#endif
