// Public structs that begin with their own size, so that later releases can add fields.
#ifndef CHL_BASE_SIZED_H
#define CHL_BASE_SIZED_H

#include <stddef.h>

#include "base/error.h"

// Copies a caller's struct, zeroing the fields that it is too old to have. `last_field` is the last
// one that `type` had when first released. A newer caller's extra fields must be zero.
#define chl_read_sized(out, given, type, last_field) \
  chl_copy_sized(out, sizeof(type), given,           \
                 offsetof(type, last_field) + sizeof(((type *)0)->last_field), #type)

CHL_MUST_USE chl_status chl_copy_sized(void *out, size_t size, const void *given, size_t least,
                                       const char *name);

#endif
