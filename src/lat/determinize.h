// Pruned determinisation: one path for each word sequence, with the weight and frames of its best.
#ifndef CHL_LAT_DETERMINIZE_H
#define CHL_LAT_DETERMINIZE_H

#include "base/options.h"
#include "fst/fst.h"

// A limit that is not positive does not apply.
typedef struct {
  float beam, delta, retry_cutoff;
  int32_t max_mem, max_states, max_arcs, max_loop;
} chl_determinize_options;

extern const chl_option chl_determinize_option_table[];

// Replaces an acyclic lattice of either kind with a compact one, connected and sorted, that has no
// wordless arcs. It has every word sequence within `*reached_beam` of the best, which is less than
// the beam asked for if a limit was reached. The best path is kept even if it breaks the limits.
CHL_MUST_USE chl_status chl_lattice_determinize(chl_fst *lattice, double *reached_beam,
                                                const chl_determinize_options *options);

#endif
