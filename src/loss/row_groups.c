// Two greedy passes. The first takes the longest free row and adds the rows that share the most
// columns with the group so far. The second orders the groups, always taking next the one with the
// largest share of its columns already in the current run.
#include "loss/row_groups.h"

#include <stdbool.h>
#include <string.h>

#include "base/macros.h"

// Of a column's or a class's rows, only this many are considered, which keeps the time linear.
enum { MAX_CANDIDATES = 256, SHARE_LEVELS = 16, NONE = -1 };

typedef struct {
  const chl_sparse *matrix;
  const chl_grouping *grouping;
  chl_arena arena;

  // Lists of rows, by column and by class, from which taken rows are dropped as they are met.
  chl_sparse by_column, by_class;
  size_t *column_starts, *class_starts;
  int32_t *by_length;  // Longest first.
  bool *taken;
  int32_t *scores, *candidates, num_candidates;
  int32_t *column_marks;  // The last group or run that had the column, plus one.

  int32_t num_groups;
  int32_t (*rows)[CHL_GROUP_ROWS];
  chl_sparse group_columns, column_groups;

  // Groups that are not yet placed, in a list for each level of share.
  int32_t *shared, *levels, *next, *previous, heads[SHARE_LEVELS + 1];
  int32_t *order;
} scratch;

// A matrix with one entry a row, so that its transpose lists the rows of each key.
static chl_status list_by_key(chl_sparse *out, const int32_t *keys, int32_t count, int32_t num_keys,
                              chl_arena *arena) {
  chl_sparse keyed = {count, num_keys, chl_arena_array(arena, size_t, (size_t)count + 1),
                      chl_arena_array(arena, chl_sparse_entry, (size_t)count)};
  CHL_TRY(arena->status);
  for (int32_t i = 0; i < count; i++) {
    keyed.begin[i + 1] = (size_t)i + 1;
    keyed.entries[i].column = keys != NULL ? keys[i] : i;
  }
  return chl_sparse_transpose(out, &keyed, arena);
}

static chl_status index_rows(scratch *work) {
  const chl_sparse *matrix = work->matrix;
  const size_t num_rows = (size_t)matrix->num_rows, num_columns = (size_t)matrix->num_columns;
  chl_arena *arena = &work->arena;
  work->column_starts = chl_arena_array(arena, size_t, num_columns);
  work->class_starts = chl_arena_array(arena, size_t, num_rows);
  work->by_length = chl_arena_array(arena, int32_t, num_rows);
  work->taken = chl_arena_array(arena, bool, num_rows);
  work->scores = chl_arena_array(arena, int32_t, num_rows);
  work->candidates = chl_arena_array(arena, int32_t, num_rows);
  work->column_marks = chl_arena_array(arena, int32_t, num_columns);
  work->rows = chl_arena_alloc(arena, num_rows, sizeof *work->rows);
  work->group_columns =
      (chl_sparse){0, matrix->num_columns, chl_arena_array(arena, size_t, num_rows + 1),
                   chl_arena_array(arena, chl_sparse_entry, matrix->begin[num_rows])};
  CHL_TRY(arena->status);
  CHL_TRY(chl_sparse_transpose(&work->by_column, matrix, arena));
  CHL_TRY(list_by_key(&work->by_class, work->grouping->classes, matrix->num_rows, matrix->num_rows,
                      arena));
  memcpy(work->column_starts, work->by_column.begin, num_columns * sizeof(size_t));
  memcpy(work->class_starts, work->by_class.begin, num_rows * sizeof(size_t));

  chl_sparse sorted;
  for (int32_t row = 0; row < matrix->num_rows; row++) {
    work->by_length[row] = matrix->num_columns - (int32_t)chl_sparse_length(matrix, row);
  }
  CHL_TRY(list_by_key(&sorted, work->by_length, matrix->num_rows, matrix->num_columns + 1, arena));
  for (size_t i = 0; i < num_rows; i++) work->by_length[i] = sorted.entries[i].column;
  return CHL_OK;
}

// Adds `points` to the score of the free rows in one list.
static void reward(scratch *work, chl_sparse *lists, size_t *starts, int32_t list, int32_t points) {
  const size_t end = CHL_MIN(lists->begin[list + 1], starts[list] + MAX_CANDIDATES);
  for (size_t e = starts[list]; e < end; e++) {
    const int32_t row = lists->entries[e].column;
    if (work->taken[row]) {
      lists->entries[e] = lists->entries[starts[list]++];
      continue;
    }
    if (work->scores[row] == 0) work->candidates[work->num_candidates++] = row;
    work->scores[row] += points;
  }
}

static void add_to_group(scratch *work, int place, int32_t row) {
  const int32_t group = work->num_groups;
  work->rows[group][place] = row;
  work->taken[row] = true;
  for (size_t e = work->matrix->begin[row]; e < work->matrix->begin[row + 1]; e++) {
    const int32_t column = work->matrix->entries[e].column;
    if (work->column_marks[column] == group + 1) continue;
    work->column_marks[column] = group + 1;
    work->group_columns.entries[work->group_columns.begin[group + 1]++].column = column;
    if (place + 1 < CHL_GROUP_ROWS) reward(work, &work->by_column, work->column_starts, column, 1);
  }
}

// A shared column saves a load. A column that is not shared spoils the row's chances elsewhere a
// little, which breaks ties towards rows of like length.
static int32_t best_candidate(const scratch *work) {
  int32_t best = NONE;
  int64_t best_merit = INT64_MIN;
  for (int32_t i = 0; i < work->num_candidates; i++) {
    const int32_t row = work->candidates[i];
    const int64_t merit =
        4 * (int64_t)work->scores[row] - (int64_t)chl_sparse_length(work->matrix, row);
    if (!work->taken[row] && merit > best_merit) {
      best = row;
      best_merit = merit;
    }
  }
  return best;
}

static void form_groups(scratch *work) {
  const int32_t num_rows = work->matrix->num_rows;
  const chl_grouping *grouping = work->grouping;
  for (int32_t longest = 0, left = num_rows; left > 0; work->num_groups++) {
    work->group_columns.begin[work->num_groups + 1] = work->group_columns.begin[work->num_groups];
    for (int place = 0; place < CHL_GROUP_ROWS; place++) {
      work->rows[work->num_groups][place] = CHL_NO_ROW;
      if (left == 0) continue;
      int32_t row = best_candidate(work);
      while (row == NONE && work->taken[work->by_length[longest]]) longest++;
      if (row == NONE) row = work->by_length[longest];
      add_to_group(work, place, row);
      left--;
      if (place == 0 && grouping->classes != NULL && grouping->class_bonus > 0) {
        reward(work, &work->by_class, work->class_starts, grouping->classes[row],
               grouping->class_bonus);
      }
    }
    while (work->num_candidates > 0) work->scores[work->candidates[--work->num_candidates]] = 0;
  }
  work->group_columns.num_rows = work->num_groups;
}

static void unlist(scratch *work, int32_t group) {
  const int32_t before = work->previous[group], after = work->next[group];
  *(before != NONE ? &work->next[before] : &work->heads[work->levels[group]]) = after;
  if (after != NONE) work->previous[after] = before;
  work->levels[group] = NONE;
}

static void enlist(scratch *work, int32_t group, int32_t level) {
  work->levels[group] = level;
  work->previous[group] = NONE;
  work->next[group] = work->heads[level];
  if (work->heads[level] != NONE) work->previous[work->heads[level]] = group;
  work->heads[level] = group;
}

// Tells the unplaced groups that have the column that it is now in the run.
static void share_column(scratch *work, int32_t column) {
  const chl_sparse *users = &work->column_groups;
  const size_t end = CHL_MIN(users->begin[column + 1], users->begin[column] + MAX_CANDIDATES);
  for (size_t e = users->begin[column]; e < end; e++) {
    const int32_t group = users->entries[e].column;
    if (work->levels[group] == NONE) continue;
    const size_t length = chl_sparse_length(&work->group_columns, group);
    const int32_t level =
        (int32_t)CHL_DIVIDE_UP((size_t)++work->shared[group] * SHARE_LEVELS, length);
    if (level == work->levels[group]) continue;
    unlist(work, group);
    enlist(work, group, level);
  }
}

// The best of the last run's candidates end up at the head of the list, to seed the next run.
static void forget_run(scratch *work) {
  for (int32_t level = 1; level <= SHARE_LEVELS; level++) {
    while (work->heads[level] != NONE) {
      const int32_t group = work->heads[level];
      unlist(work, group);
      work->shared[group] = 0;
      enlist(work, group, 0);
    }
  }
}

static chl_status order_groups(scratch *work) {
  int32_t **arrays[] = {&work->shared, &work->levels, &work->next, &work->previous, &work->order};
  for (size_t i = 0; i < CHL_COUNT(arrays); i++) {
    *arrays[i] = chl_arena_array(&work->arena, int32_t, (size_t)work->num_groups);
  }
  CHL_TRY(work->arena.status);
  CHL_TRY(chl_sparse_transpose(&work->column_groups, &work->group_columns, &work->arena));
  memset(work->column_marks, 0, (size_t)work->matrix->num_columns * sizeof(int32_t));
  for (int level = 0; level <= SHARE_LEVELS; level++) work->heads[level] = NONE;
  for (int32_t group = work->num_groups; group-- > 0;) enlist(work, group, 0);

  const chl_sparse *columns = &work->group_columns;
  size_t run_entries = 0;
  for (int32_t placed = 0, run = 1; placed < work->num_groups; placed++) {
    int level = SHARE_LEVELS;
    while (work->heads[level] == NONE) level--;
    const int32_t group = work->order[placed] = work->heads[level];
    unlist(work, group);
    for (size_t e = columns->begin[group]; e < columns->begin[group + 1]; e++) {
      const int32_t column = columns->entries[e].column;
      if (work->column_marks[column] != run) share_column(work, column);
      work->column_marks[column] = run;
    }
    run_entries += chl_sparse_length(columns, group);
    if (run_entries >= work->grouping->run_entries) {
      forget_run(work);
      run_entries = 0;
      run++;
    }
  }
  return CHL_OK;
}

static void copy_group(chl_row_groups *out, scratch *work, int32_t place) {
  const int32_t group = work->order[place];
  const chl_sparse *columns = &work->group_columns, *matrix = work->matrix;
  const size_t begin = out->begin[place], length = chl_sparse_length(columns, group);
  int32_t *column_places = work->column_marks;
  out->begin[place + 1] = begin + length;
  for (size_t i = 0; i < length; i++) {
    out->columns[begin + i] = columns->entries[columns->begin[group] + i].column;
    column_places[out->columns[begin + i]] = (int32_t)i;
  }
  for (int k = 0; k < CHL_GROUP_ROWS; k++) {
    const int32_t row = out->rows[place][k] = work->rows[group][k];
    if (row == CHL_NO_ROW) continue;
    for (size_t e = matrix->begin[row]; e < matrix->begin[row + 1]; e++) {
      const chl_sparse_entry entry = matrix->entries[e];
      out->weights[begin + (size_t)column_places[entry.column]][k] += entry.weight;
    }
  }
}

static chl_status build(chl_row_groups *out, scratch *work) {
  CHL_TRY(index_rows(work));
  form_groups(work);
  CHL_TRY(order_groups(work));
  const size_t num_groups = (size_t)work->num_groups;
  const size_t num_entries = work->group_columns.begin[num_groups];
  out->num_groups = work->num_groups;
  out->num_columns = work->matrix->num_columns;
  out->rows = chl_arena_alloc(&out->arena, num_groups, sizeof *out->rows);
  out->begin = chl_arena_array(&out->arena, size_t, num_groups + 1);
  out->columns = chl_arena_array(&out->arena, int32_t, num_entries);
  out->weights = chl_arena_alloc(&out->arena, num_entries, sizeof *out->weights);
  CHL_TRY(out->arena.status);
  for (int32_t place = 0; place < out->num_groups; place++) copy_group(out, work, place);
  return CHL_OK;
}

chl_status chl_row_groups_init(chl_row_groups *out, const chl_sparse *matrix,
                               const chl_grouping *grouping) {
  *out = (chl_row_groups){0};
  scratch work = {.matrix = matrix, .grouping = grouping};
  const chl_status status = build(out, &work);
  chl_arena_clear(&work.arena);
  if (status != CHL_OK) chl_row_groups_clear(out);
  return status;
}

void chl_row_groups_clear(chl_row_groups *groups) {
  chl_arena_clear(&groups->arena);
  *groups = (chl_row_groups){0};
}
