// From the words that an oracle found to a path that has their costs and alignment.
#ifndef CHL_LAT_ORACLE_PATH_H
#define CHL_LAT_ORACLE_PATH_H

#include "lat/wildcards.h"

// The best path among those that spell `words` once wildcards are ignored, as a compact lattice.
// `lattice` is left compact and trimmed, with its final states joined.
CHL_MUST_USE chl_status chl_lattice_path_of_words(chl_fst *path, chl_fst *lattice, chl_span words,
                                                  const chl_intern *wildcards);

#endif
