// A hash table from byte strings to dense ids. Ids follow the order of insertion, so whatever is
// built on them is repeatable. A zeroed table is empty.
#ifndef CHL_BASE_INTERN_H
#define CHL_BASE_INTERN_H

#include "base/vec.h"

typedef struct {
  chl_bytes keys;  // Each starts at a multiple of 4 and is followed by a zero byte.
  chl_sizes ends;
  struct chl_intern_slot *slots;
  size_t num_slots;
} chl_intern;

uint64_t chl_hash(const void *bytes, size_t size);

static inline int32_t chl_intern_count(const chl_intern *table) {
  return (int32_t)table->ends.size;
}

// A new key gets the id chl_intern_count had before the call. `key` must not point into the table.
CHL_MUST_USE chl_status chl_intern_add(int32_t *id, chl_intern *table, const void *key,
                                       size_t size);

// Returns -1 if the key is absent.
int32_t chl_intern_find(const chl_intern *table, const void *key, size_t size);

// Lends a key until the next insertion. It is aligned to 4 and ends in a zero byte that `size`,
// which may be NULL, does not count.
const void *chl_intern_key(const chl_intern *table, int32_t id, size_t *size);

// The bytes that the table has filled.
static inline size_t chl_intern_bytes(const chl_intern *table) {
  return table->keys.size + table->ends.size * sizeof(size_t) + table->num_slots * sizeof(uint64_t);
}

// Forgets the keys and keeps the memory.
void chl_intern_reset(chl_intern *table);
void chl_intern_clear(chl_intern *table);

#endif
