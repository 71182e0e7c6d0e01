// The path of a lattice that is nearest to a reference transcript.
#ifndef CHL_LAT_ORACLE_H
#define CHL_LAT_ORACLE_H

#include "lat/edit_distance.h"
#include "lat/wildcards.h"

// A good `block_cells`: 64 MiB of distances.
enum { CHL_ORACLE_BLOCK_CELLS = 1 << 24 };

typedef struct {
  chl_ints words, reference;  // Both without wildcards.
  chl_word_errors errors;
} chl_oracle;

// The lattice may be of either kind, and cyclic. `wildcards` holds the int32_t words to ignore, on
// both sides. The result is exact. Time is about the arcs times the errors that
// chl_bound_oracle_errors does not foresee; distances beyond `block_cells` are worked out again
// instead of kept. For a confusion network with epsilons, see slot_distances.h. Fails as
// chl_lattice_trim does.
CHL_MUST_USE chl_status chl_lattice_oracle(chl_oracle *out, const chl_fst *lattice,
                                           chl_span reference, const chl_intern *wildcards,
                                           size_t block_cells);
void chl_oracle_clear(chl_oracle *oracle);

#endif
