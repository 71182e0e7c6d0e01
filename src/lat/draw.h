// A picture of a lattice in Graphviz's DOT language: words, posteriors and the best path.
#ifndef CHL_LAT_DRAW_H
#define CHL_LAT_DRAW_H

#include "base/options.h"
#include "fst/fst.h"
#include "io/output.h"
#include "io/symbols.h"

typedef struct {
  float acoustic_scale, lm_scale;
  int32_t max_arcs;
} chl_draw_options;

extern const chl_option chl_draw_option_table[];

// Adds the text to the output's buffer. A word that `words` lacks, or any if that is NULL, is shown
// as its id. The lattice may be of either kind, and is left compact, prepared and scaled. Fails as
// chl_lattice_prepare does.
CHL_MUST_USE chl_status chl_lattice_draw(chl_output *out, chl_fst *lattice, const char *title,
                                         const chl_symbols *words, const chl_draw_options *options);

#endif
