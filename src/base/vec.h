// Growable arrays. A zeroed one is empty. The macros may evaluate the array and the count more than
// once, and every one that can allocate evaluates to a chl_status.
#ifndef CHL_BASE_VEC_H
#define CHL_BASE_VEC_H

#include <stdint.h>
#include <string.h>

#include "base/alloc.h"

#define CHL_VEC(type)      \
  struct {                 \
    type *data;            \
    size_t size, capacity; \
  }

typedef CHL_VEC(char) chl_chars;
typedef CHL_VEC(uint8_t) chl_bytes;
typedef CHL_VEC(int32_t) chl_ints;
typedef CHL_VEC(size_t) chl_sizes;
typedef CHL_VEC(float) chl_floats;
typedef CHL_VEC(double) chl_doubles;

// The untyped halves of the macros below; `vec` points to a CHL_VEC.
CHL_MUST_USE chl_status chl_vec_grow(void *vec, size_t capacity, size_t item_size);
CHL_MUST_USE chl_status chl_vec_grow_zeroed(void *vec, size_t size, size_t item_size);
CHL_MUST_USE chl_status chl_vec_add_items(void *vec, const void *items, size_t count,
                                          size_t item_size);

#define chl_vec_reserve(vec, count) \
  ((size_t)(count) <= (vec)->capacity ? CHL_OK : chl_vec_grow(vec, count, sizeof *(vec)->data))

// New items are uninitialised.
#define chl_vec_resize(vec, count) \
  (chl_vec_reserve(vec, count) != CHL_OK ? CHL_NOMEM : ((vec)->size = (count), CHL_OK))

#define chl_vec_resize_zeroed(vec, count) chl_vec_grow_zeroed(vec, count, sizeof *(vec)->data)

#define chl_vec_push(vec, ...)                     \
  (chl_vec_reserve(vec, (vec)->size + 1) != CHL_OK \
       ? CHL_NOMEM                                 \
       : ((vec)->data[(vec)->size] = (__VA_ARGS__), (vec)->size++, CHL_OK))

// `items` must not point into the array.
#define chl_vec_append(vec, items, count) chl_vec_add_items(vec, items, count, sizeof *(vec)->data)

#define chl_vec_assign(vec, items, count) ((vec)->size = 0, chl_vec_append(vec, items, count))

#define chl_vec_clear(vec) (chl_free((vec)->data), (void)memset(vec, 0, sizeof *(vec)))

#endif
