// Gives dense ids to lists of weighted labels, and the same id to lists that differ only slightly
// in their costs.
#ifndef CHL_LAT_NEAR_TABLE_H
#define CHL_LAT_NEAR_TABLE_H

#include "base/intern.h"
#include "fst/weight.h"

// Strings are compared by id.
typedef struct {
  int32_t label;
  chl_weight weight;
} chl_near_item;

typedef CHL_VEC(chl_near_item) chl_near_items;

// Zero it and set `delta`: how far graph costs, and total costs, may differ. Costs must be finite.
typedef struct {
  float delta;
  chl_near_items items;  // Of all the lists.
  chl_sizes ends;        // Of each list.
  chl_intern buckets;
  chl_ints newest;  // For each bucket, its latest list.
  chl_ints older;   // For each list, the one before it in its bucket, or -1.
} chl_near_table;

static inline int32_t chl_near_count(const chl_near_table *table) {
  return (int32_t)table->ends.size;
}

// A list that is near none before it gets the id that chl_near_count had.
CHL_MUST_USE chl_status chl_near_add(int32_t *id, chl_near_table *table,
                                     const chl_near_items *list);

// Lends a list until the next is added.
static inline const chl_near_item *chl_near_list(size_t *size, const chl_near_table *table,
                                                 int32_t id) {
  const size_t begin = id == 0 ? 0 : table->ends.data[id - 1];
  *size = table->ends.data[id] - begin;
  return table->items.data + begin;
}

// The bytes that the table has filled.
size_t chl_near_bytes(const chl_near_table *table);
void chl_near_clear(chl_near_table *table);

#endif
