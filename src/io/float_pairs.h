#ifndef CHL_IO_FLOAT_PAIRS_H
#define CHL_IO_FLOAT_PAIRS_H

#include "io/codec.h"

extern const chl_codec chl_float_pairs_codec;  // chl_floats, two for each pair: "0 1.5 ; 1.5 4"

#endif
