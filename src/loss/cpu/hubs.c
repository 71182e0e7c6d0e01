// Rows that share most entries probably share the one of least hash (Broder, "On the resemblance
// and containment of documents", 1997). So only rows with the same least hash are compared.
#include "loss/cpu/hubs.h"

#include <stdlib.h>
#include <string.h>

#include "base/macros.h"

enum { NO_HUB = -1, LEAST_SHARED = 6, LEAST_PERCENT_SAVED = 15 };

typedef struct {
  uint64_t least_hash;
  int32_t row;
} keyed_row;

typedef struct {
  const chl_sparse *outgoing;
  keyed_row *rows;
  int32_t *hub_of;  // For each row.
  chl_sparse hubs;
  size_t saved;  // Entries.
} scratch;

static uint64_t hash_entry(chl_sparse_entry entry) {
  uint64_t key;
  memcpy(&key, &entry, sizeof key);
  key = (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15);
  return (key ^ key >> 29) * UINT64_C(0x9e3779b97f4a7c15);
}

static int compare_rows(const void *left, const void *right) {
  const keyed_row *a = left, *b = right;
  if (a->least_hash != b->least_hash) return a->least_hash < b->least_hash ? -1 : 1;
  return (a->row > b->row) - (a->row < b->row);
}

// Counts the entries of `list` that the row has too, or with `shared` false those that it lacks.
// Copies them unless `out` is NULL; it may be `list`.
static size_t filter(chl_sparse_entry *out, const chl_sparse_entry *list, size_t length,
                     const chl_sparse *matrix, int32_t row, bool shared) {
  const chl_sparse_entry *other = matrix->entries + matrix->begin[row];
  const chl_sparse_entry *end = other + chl_sparse_length(matrix, row);
  size_t count = 0;
  for (size_t i = 0; i < length; i++) {
    while (other != end && other->column < list[i].column) other++;
    const bool found =
        other != end && other->column == list[i].column && other->weight == list[i].weight;
    if (found != shared) continue;
    if (out != NULL) out[count] = list[i];
    count++;
  }
  return count;
}

// Makes a hub of the first row and those after it that keep most of the shared entries, if any do.
static void try_hub(scratch *work, const keyed_row *rows, const keyed_row *end) {
  const chl_sparse *matrix = work->outgoing;
  const int32_t hub = work->hubs.num_rows;
  chl_sparse_entry *shared = work->hubs.entries + work->hubs.begin[hub];
  size_t length = chl_sparse_length(matrix, rows->row), followers = 0;
  memcpy(shared, matrix->entries + matrix->begin[rows->row], length * sizeof *shared);
  const size_t least = CHL_MAX(length - length / 4, LEAST_SHARED);
  for (const keyed_row *other = rows + 1; other != end; other++) {
    if (filter(NULL, shared, length, matrix, other->row, true) < least) continue;
    length = filter(shared, shared, length, matrix, other->row, true);
    work->hub_of[rows->row] = work->hub_of[other->row] = hub;
    followers++;
  }
  if (followers == 0) return;
  work->hubs.begin[hub + 1] = work->hubs.begin[hub] + length;
  work->hubs.num_rows++;
  work->saved += followers * (length - 1) - 1;
}

static void find_hubs(scratch *work) {
  const chl_sparse *matrix = work->outgoing;
  keyed_row *rows = work->rows, *end = rows;
  for (int32_t row = 0; row < matrix->num_rows; row++) {
    work->hub_of[row] = NO_HUB;
    if (chl_sparse_length(matrix, row) < LEAST_SHARED) continue;
    *end = (keyed_row){UINT64_MAX, row};
    for (size_t e = matrix->begin[row]; e < matrix->begin[row + 1]; e++) {
      end->least_hash = CHL_MIN(end->least_hash, hash_entry(matrix->entries[e]));
    }
    end++;
  }
  qsort(rows, (size_t)(end - rows), sizeof *rows, compare_rows);
  for (keyed_row *next = rows; rows != end; rows = next) {
    while (next != end && next->least_hash == rows->least_hash) next++;
    try_hub(work, rows, next);
  }
}

static void write_rows(chl_sparse *out, const scratch *work, int32_t first_hub) {
  const chl_sparse *matrix = work->outgoing, *hubs = &work->hubs;
  chl_sparse_entry *end = out->entries;
  for (int32_t row = 0; row < out->num_rows; row++) {
    const chl_sparse *from = row < first_hub ? matrix : hubs;
    const int32_t index = row < first_hub ? row : row - first_hub;
    if (index < from->num_rows) {
      const chl_sparse_entry *entries = from->entries + from->begin[index];
      const size_t length = chl_sparse_length(from, index);
      if (from == matrix && hubs->num_rows > 0 && work->hub_of[row] != NO_HUB) {
        end += filter(end, entries, length, hubs, work->hub_of[row], false);
        *end++ = (chl_sparse_entry){first_hub + work->hub_of[row], 1};
      } else {
        end = (chl_sparse_entry *)memcpy(end, entries, length * sizeof *end) + length;
      }
    }
    out->begin[row + 1] = (size_t)(end - out->entries);
  }
}

chl_status chl_add_hubs(chl_sparse *out, const chl_sparse *outgoing, int32_t first_hub,
                        chl_arena *arena) {
  const size_t num_rows = (size_t)outgoing->num_rows, num_entries = outgoing->begin[num_rows];
  scratch work = {
      .outgoing = outgoing,
      .rows = chl_arena_array(arena, keyed_row, num_rows),
      .hub_of = chl_arena_array(arena, int32_t, num_rows),
      .hubs = {.begin = chl_arena_array(arena, size_t, num_rows + 1),
               .entries = chl_arena_array(arena, chl_sparse_entry, num_entries)},
  };
  CHL_TRY(arena->status);
  find_hubs(&work);
  if (100 * work.saved < LEAST_PERCENT_SAVED * num_entries) work.hubs.num_rows = 0;
  const int32_t size = first_hub + work.hubs.num_rows;
  *out = (chl_sparse){size, size, chl_arena_array(arena, size_t, (size_t)size + 1),
                      chl_arena_array(arena, chl_sparse_entry, num_entries)};
  CHL_TRY(arena->status);
  write_rows(out, &work, first_hub);
  return CHL_OK;
}
