// The public handles of a lang folder's files.
#ifndef CHL_API_LANG_FILES_H
#define CHL_API_LANG_FILES_H

#include "chainlat/lattice.h"
#include "io/symbols.h"
#include "lat/word_boundary.h"

struct chl_symbol_table {
  chl_symbols symbols;
};

struct chl_boundary_table {
  chl_word_boundaries phones;
};

#endif
