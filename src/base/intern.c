#include "base/intern.h"

#include "base/interrupt.h"
#include "base/macros.h"

// Open addressing with linear probing, at most half full.
struct chl_intern_slot {
  uint32_t hash;
  int32_t id_plus_one;  // 0 marks a free slot.
};

static uint64_t mix(uint64_t hash, uint64_t word) {
  hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
  return hash ^ (hash >> 32);
}

uint64_t chl_hash(const void *bytes, size_t size) {
  const uint8_t *next = bytes;
  uint64_t hash = mix(0, size + 1), word;
  for (; size >= 8; size -= 8, next += 8) {
    memcpy(&word, next, 8);
    hash = mix(hash, word);
  }
  for (word = 0; size > 0; size--) word = word << 8 | next[size - 1];
  return mix(mix(hash, word), 0);
}

static size_t key_begin(const chl_intern *table, int32_t id) {
  return id == 0 ? 0 : CHL_ROUND_UP(table->ends.data[id - 1] + 1, 4);
}

const void *chl_intern_key(const chl_intern *table, int32_t id, size_t *size) {
  const size_t begin = key_begin(table, id);
  if (size != NULL) *size = table->ends.data[id] - begin;
  return table->keys.data + begin;
}

// The key's slot, or the free one where it belongs.
static struct chl_intern_slot *probe(const chl_intern *table, uint32_t hash, const void *key,
                                     size_t size) {
  for (size_t i = hash;; i++) {
    struct chl_intern_slot *slot = &table->slots[i & (table->num_slots - 1)];
    if (slot->id_plus_one == 0) return slot;
    if (slot->hash != hash) continue;
    size_t stored_size;
    const void *stored = chl_intern_key(table, slot->id_plus_one - 1, &stored_size);
    if (stored_size == size && (size == 0 || memcmp(stored, key, size) == 0)) return slot;
  }
}

static chl_status double_slots(chl_intern *table) {
  const size_t num_slots = CHL_MAX(2 * table->num_slots, 64);
  struct chl_intern_slot *slots = chl_alloc_zeroed(num_slots, sizeof *slots);
  if (slots == NULL) return CHL_NOMEM;
  for (size_t old = 0; old < table->num_slots; old++) {
    if (table->slots[old].id_plus_one == 0) continue;
    size_t i = table->slots[old].hash;
    while (slots[i & (num_slots - 1)].id_plus_one != 0) i++;
    slots[i & (num_slots - 1)] = table->slots[old];
  }
  chl_free(table->slots);
  table->slots = slots;
  table->num_slots = num_slots;
  return CHL_OK;
}

chl_status chl_intern_add(int32_t *id, chl_intern *table, const void *key, size_t size) {
  if (2 * table->ends.size >= table->num_slots) CHL_TRY(double_slots(table));
  const uint32_t hash = (uint32_t)chl_hash(key, size);
  struct chl_intern_slot *slot = probe(table, hash, key, size);
  if (slot->id_plus_one == 0) {
    if (table->ends.size == INT32_MAX) return chl_fail(CHL_LIMIT, "over 2^31 distinct items");
    // Algorithms that can blow up, such as determinisation, name their states here.
    if (table->ends.size % 1024 == 1023) CHL_TRY(chl_check_interrupt());
    const size_t begin = key_begin(table, chl_intern_count(table));
    CHL_TRY(chl_vec_resize(&table->keys, begin + size + 1));
    CHL_TRY(chl_vec_push(&table->ends, begin + size));
    if (size > 0) memcpy(table->keys.data + begin, key, size);
    table->keys.data[begin + size] = 0;
    *slot = (struct chl_intern_slot){hash, chl_intern_count(table)};
  }
  *id = slot->id_plus_one - 1;
  return CHL_OK;
}

int32_t chl_intern_find(const chl_intern *table, const void *key, size_t size) {
  if (table->num_slots == 0) return -1;
  return probe(table, (uint32_t)chl_hash(key, size), key, size)->id_plus_one - 1;
}

void chl_intern_reset(chl_intern *table) {
  // Wiping slots that were mostly free would make one large use slow every later small one.
  if (table->num_slots > 16 * table->ends.size + 1024) {
    chl_free(table->slots);
    table->slots = NULL;
    table->num_slots = 0;
  }
  if (table->slots != NULL) memset(table->slots, 0, table->num_slots * sizeof *table->slots);
  table->keys.size = table->ends.size = 0;
}

void chl_intern_clear(chl_intern *table) {
  chl_vec_clear(&table->keys);
  chl_vec_clear(&table->ends);
  chl_free(table->slots);
  *table = (chl_intern){0};
}
