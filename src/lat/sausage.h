// Confusion networks ("sausages"): all the paths of a lattice, aligned with one hypothesis.
#ifndef CHL_LAT_SAUSAGE_H
#define CHL_LAT_SAUSAGE_H

#include "fst/fst.h"

// Times are in frames, averaged over paths.
typedef struct {
  int32_t word;  // 0 for no word.
  float posterior, begin, end;
} chl_timed_word;

typedef CHL_VEC(chl_timed_word) chl_timed_words;

typedef struct {
  size_t first, count;  // Its entries, most probable first. There is at least one.
  float begin, end;
} chl_bin;

typedef struct {
  CHL_VEC(chl_bin) bins;  // They do not overlap in time.
  chl_timed_words entries;
  double risk;          // The expected edit distance between the hypothesis and a path.
  bool band_is_narrow;  // Paths came near the edge of the band, so a wider one may do better.
} chl_sausage;

// Makes a bin for each slot of the hypothesis: a word, or 0 for a gap. The lattice must be compact,
// prepared, and have its final states joined. Each state is compared with `band` slots around its
// best, which is exact if there are fewer slots than that. Time is `band` times the arcs, and
// memory 8 * `band` bytes a state.
CHL_MUST_USE chl_status chl_lattice_sausage(chl_sausage *out, const chl_fst *lattice,
                                            chl_span slots, size_t band);
void chl_sausage_clear(chl_sausage *sausage);

#endif
