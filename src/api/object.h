// What the files of the public data API share.
#ifndef CHL_API_OBJECT_H
#define CHL_API_OBJECT_H

#include "base/sized.h"
#include "chainlat/table.h"
#include "io/codec.h"

// Gives CHL_INVALID unless `type` is a CHL_TYPE_*.
CHL_MUST_USE chl_status chl_codec_of(const chl_codec **out, int32_t type);
// Also gives CHL_UNSUPPORTED for a type that can only be read.
CHL_MUST_USE chl_status chl_writing_codec_of(const chl_codec **out, int32_t type);

// Refuses the flags of a later release, rather than ignore what the caller asked for.
CHL_MUST_USE chl_status chl_check_known_flags(uint32_t flags, uint32_t known);

// Likewise, for a call that takes a file name or specifier.
CHL_MUST_USE static inline chl_status chl_check_flags(uint32_t flags) {
  return chl_check_known_flags(flags, CHL_ALLOW_COMMANDS);
}

// Checks the `size` of a caller's struct that is then used in place, as one can be until it grows.
#define chl_check_size(pointer)                                                               \
  chl_copy_sized((char[sizeof *(pointer)]){0}, sizeof *(pointer), pointer, sizeof *(pointer), \
                 "`" #pointer "`")

#endif
