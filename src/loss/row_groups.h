// Gathers the rows of a sparse matrix into small groups that share columns, so that a product loads
// each column's value once for the whole group. Groups that share columns then lie close together.
#ifndef CHL_LOSS_ROW_GROUPS_H
#define CHL_LOSS_ROW_GROUPS_H

#include "loss/sparse.h"

enum { CHL_GROUP_ROWS = 4, CHL_NO_ROW = -1 };

typedef struct {
  int32_t num_groups, num_columns;
  int32_t (*rows)[CHL_GROUP_ROWS];   // Each row once; only one group may end in CHL_NO_ROW.
  size_t *begin;                     // Group g has the entries from begin[g] to begin[g + 1].
  int32_t *columns;                  // For each entry.
  float (*weights)[CHL_GROUP_ROWS];  // For each entry; zero for a row that lacks the column.
  chl_arena arena;
} chl_row_groups;

typedef struct {
  // Optional, for each row: a number from 0 to below the number of rows. Rows of one class are put
  // together in preference to rows that share up to `class_bonus` more columns.
  const int32_t *classes;
  int32_t class_bonus;
  // The order keeps small the number of columns in each run of about this many entries.
  size_t run_entries;
} chl_grouping;

CHL_MUST_USE chl_status chl_row_groups_init(chl_row_groups *out, const chl_sparse *matrix,
                                            const chl_grouping *grouping);
void chl_row_groups_clear(chl_row_groups *groups);

#endif
