#include "base/vec.h"

#include "base/macros.h"

// Every CHL_VEC has this layout. It is copied in and out, since the pointer types differ.
typedef CHL_VEC(uint8_t) any_vec;

static chl_status grow(any_vec *vec, size_t needed, size_t item_size) {
  if (needed <= vec->capacity) return CHL_OK;
  // The first allocation is exact, because many arrays never grow and some have large items.
  const size_t roomy = vec->capacity == 0 ? 0 : vec->capacity + vec->capacity / 2 + 8;
  const size_t capacity = CHL_MAX(needed, roomy);
  uint8_t *data = chl_realloc(vec->data, capacity, item_size);
  if (data == NULL) return CHL_NOMEM;
  vec->data = data;
  vec->capacity = capacity;
  return CHL_OK;
}

chl_status chl_vec_grow(void *vec, size_t capacity, size_t item_size) {
  any_vec copy;
  memcpy(&copy, vec, sizeof copy);
  CHL_TRY(grow(&copy, capacity, item_size));
  memcpy(vec, &copy, sizeof copy);
  return CHL_OK;
}

chl_status chl_vec_grow_zeroed(void *vec, size_t size, size_t item_size) {
  any_vec copy;
  memcpy(&copy, vec, sizeof copy);
  CHL_TRY(grow(&copy, size, item_size));
  if (size > copy.size) {
    memset(copy.data + copy.size * item_size, 0, (size - copy.size) * item_size);
  }
  copy.size = size;
  memcpy(vec, &copy, sizeof copy);
  return CHL_OK;
}

chl_status chl_vec_add_items(void *vec, const void *items, size_t count, size_t item_size) {
  if (count == 0) return CHL_OK;
  any_vec copy;
  memcpy(&copy, vec, sizeof copy);
  CHL_TRY(grow(&copy, count > SIZE_MAX - copy.size ? SIZE_MAX : copy.size + count, item_size));
  memcpy(copy.data + copy.size * item_size, items, count * item_size);
  copy.size += count;
  memcpy(vec, &copy, sizeof copy);
  return CHL_OK;
}
