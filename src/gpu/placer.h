// Laying out arrays in one block of a GPU's memory.
#ifndef CHL_GPU_PLACER_H
#define CHL_GPU_PLACER_H

#include <stddef.h>

#include "base/error.h"
#include "base/macros.h"

// Places arrays one after another in a block on the device. A zeroed one only measures them.
typedef struct {
  char *device;
  char *staging;  // If not NULL, they are written here for one upload later, and else uploaded now.
  size_t size;
  chl_status status;
} chl_placer;

// The bytes that an array takes up in such a block.
static inline size_t chl_placed_size(size_t bytes) { return CHL_ROUND_UP(bytes, 16); }

// Returns its address on the device. With no `items`, it only leaves space.
void *chl_place(chl_placer *placer, const void *items, size_t bytes);

#define CHL_PLACE_ARRAY(placer, items, count) chl_place(placer, items, (count) * sizeof *(items))
#define CHL_PLACE_VEC(placer, vec) CHL_PLACE_ARRAY(placer, (vec).data, (vec).size)

#endif
