#ifndef CHL_LANG_PHONE_GRAPH_H
#define CHL_LANG_PHONE_GRAPH_H

#include "fst/fst.h"
#include "io/symbols.h"

// Reads a graph in OpenFst's text form whose inputs are the names of phones, such as the
// unk_fst.txt of Kaldi's make_unk_lm.sh. Outputs become epsilons. The result is connected, and one
// with no path is refused. Failures name the file and line.
CHL_MUST_USE chl_status chl_read_phone_graph(chl_fst *out, const char *rxfilename,
                                             const chl_symbols *phones);

#endif
