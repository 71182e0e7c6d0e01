#ifndef CHL_FST_UNION_H
#define CHL_FST_UNION_H

#include "fst/builder.h"

// Adds the paths of `fst` to a builder that is empty or holds only what this function has added. As
// in OpenFst, the start of the first graph gets an epsilon arc to that of each later one.
void chl_builder_add_alternative(chl_builder *builder, const chl_fst *fst);

#endif
