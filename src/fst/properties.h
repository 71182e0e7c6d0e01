#ifndef CHL_FST_PROPERTIES_H
#define CHL_FST_PROPERTIES_H

#include "fst/fst.h"

// OpenFst's property bits, for a file's header. OpenFst trusts them, and works out for itself those
// left unset: here, the ones that one pass over the graph cannot settle.
CHL_MUST_USE chl_status chl_fst_properties(uint64_t *out, const chl_fst *fst);

#endif
