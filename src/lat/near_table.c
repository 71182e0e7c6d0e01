// Lists are hashed on their labels and strings, and on a weighted mean of their total costs, cut
// into cells of width 2 delta. The means of near lists differ by at most delta, so a near list lies
// in the same cell or in the closer neighbour.
#include "lat/near_table.h"

#include <float.h>

enum { NO_LIST = -1 };

typedef struct {
  uint64_t hash;
  double cell;
} bucket_key;

static bool is_near(const chl_near_table *table, int32_t id, const chl_near_items *list) {
  size_t size;
  const chl_near_item *items = chl_near_list(&size, table, id);
  if (size != list->size) return false;
  for (size_t i = 0; i < size; i++) {
    const chl_weight a = items[i].weight, b = list->data[i].weight;
    if (items[i].label != list->data[i].label || a.string != b.string ||
        fabsf(a.graph - b.graph) > table->delta ||
        fabs(chl_weight_cost(a) - chl_weight_cost(b)) > table->delta) {
      return false;
    }
  }
  return true;
}

static int32_t search_bucket(const chl_near_table *table, bucket_key key,
                             const chl_near_items *list) {
  const int32_t bucket = chl_intern_find(&table->buckets, &key, sizeof key);
  int32_t id = bucket < 0 ? NO_LIST : table->newest.data[bucket];
  while (id != NO_LIST && !is_near(table, id, list)) id = table->older.data[id];
  return id;
}

// Finds the list's own bucket, and the other where a near list may lie.
static void find_buckets(bucket_key keys[2], const chl_near_items *list, float delta) {
  uint64_t hash = list->size;
  double sum = 0, total_share = 1;
  for (size_t i = 0; i < list->size; i++) {
    const chl_near_item *item = &list->data[i];
    hash = (hash ^ ((uint64_t)item->label << 32 | (uint32_t)item->weight.string));
    hash = (hash ^ hash >> 29) * 0x9e3779b97f4a7c15U;
    const double share = 1 + (double)(hash >> 56);
    sum += share * chl_weight_cost(item->weight);
    total_share += share;
  }
  const double position = sum / total_share / (2.0 * delta + FLT_EPSILON);
  const double cell = floor(position) + 0.5;
  keys[0] = (bucket_key){hash, cell};
  keys[1] = (bucket_key){hash, position < cell ? cell - 1 : cell + 1};
}

chl_status chl_near_add(int32_t *id, chl_near_table *table, const chl_near_items *list) {
  bucket_key keys[2];
  find_buckets(keys, list, table->delta);
  for (int i = 0; i < 2; i++) {
    *id = search_bucket(table, keys[i], list);
    if (*id != NO_LIST) return CHL_OK;
  }
  *id = chl_near_count(table);
  if (*id == INT32_MAX) return chl_fail(CHL_LIMIT, "the lattice has too many states");
  int32_t bucket;
  CHL_TRY(chl_intern_add(&bucket, &table->buckets, &keys[0], sizeof keys[0]));
  if ((size_t)bucket == table->newest.size) CHL_TRY(chl_vec_push(&table->newest, NO_LIST));
  CHL_TRY(chl_vec_push(&table->older, table->newest.data[bucket]));
  table->newest.data[bucket] = *id;
  CHL_TRY(chl_vec_reserve(&table->items, 1));
  CHL_TRY(chl_vec_append(&table->items, list->data, list->size));
  return chl_vec_push(&table->ends, table->items.size);
}

size_t chl_near_bytes(const chl_near_table *table) {
  return table->items.size * sizeof(chl_near_item) + table->ends.size * sizeof(size_t) +
         (table->newest.size + table->older.size) * sizeof(int32_t) +
         chl_intern_bytes(&table->buckets);
}

void chl_near_clear(chl_near_table *table) {
  chl_vec_clear(&table->items);
  chl_vec_clear(&table->ends);
  chl_intern_clear(&table->buckets);
  chl_vec_clear(&table->newest);
  chl_vec_clear(&table->older);
}
