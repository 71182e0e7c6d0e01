#include "loss/cpu/plan.h"

#include <string.h>

#include "base/macros.h"
#include "loss/cpu/row_order.h"
#include "loss/den_matrix.h"
#include "prof/ledger.h"

typedef struct {
  chl_den_matrix matrix;
  int32_t *numbers;  // For each state of the matrix, padding included, its number in the plan.
  chl_arena arena;
} scratch;

static size_t row_length(const chl_sparse *matrix, int32_t row) {
  return row < matrix->num_rows ? chl_sparse_length(matrix, row) : 0;
}

static size_t slice_length(const chl_sparse *matrix, const int32_t *rows) {
  size_t longest = 0;
  for (int r = 0; r < CHL_SLICE_ROWS; r++) longest = CHL_MAX(longest, row_length(matrix, rows[r]));
  return longest;
}

static void fill_slice(chl_slice *out, chl_slice_entry *entries, const scratch *work,
                       const chl_sparse *matrix, const int32_t *rows) {
  *out = (chl_slice){.length = (int32_t)slice_length(matrix, rows)};
  for (int r = 0; r < CHL_SLICE_ROWS; r++) {
    out->rows[r] = work->numbers[rows[r]];
    if (rows[r] < matrix->num_rows) out->states[r] = work->matrix.states[rows[r]];
    // Padding loads the column before it again, which is in the cache.
    chl_sparse_entry entry = {0, 0};
    for (size_t e = 0; e < (size_t)out->length; e++) {
      entry.weight = 0;
      if (e < row_length(matrix, rows[r])) entry = matrix->entries[matrix->begin[rows[r]] + e];
      entries[e].columns[r] = (uint32_t)work->numbers[entry.column] * CHL_COLUMN_UNIT;
      entries[e].weights[r] = entry.weight;
    }
  }
}

static chl_status slice_matrix(chl_sliced_matrix *out, const scratch *work,
                               const chl_sparse *matrix, const int32_t *order, size_t num_slices) {
  size_t num_entries = 0;
  for (size_t s = 0; s < num_slices; s++) {
    num_entries += slice_length(matrix, order + s * CHL_SLICE_ROWS);
  }
  out->slices = chl_ledger_alloc("denominator:states", num_slices, sizeof *out->slices);
  if (out->slices == NULL) return CHL_NOMEM;
  out->entries = chl_ledger_alloc("denominator:arcs", num_entries, sizeof *out->entries);
  if (out->entries == NULL) return CHL_NOMEM;
  chl_slice_entry *entries = out->entries;
  for (size_t s = 0; s < num_slices; s++) {
    fill_slice(&out->slices[s], entries, work, matrix, order + s * CHL_SLICE_ROWS);
    entries += out->slices[s].length;
  }
  return CHL_OK;
}

static chl_status allocate_states(chl_cpu_plan *out, int32_t count) {
  const int32_t most = UINT32_MAX / CHL_COLUMN_UNIT - CHL_SLICE_ROWS;
  if (count > most) {
    return chl_fail(CHL_LIMIT, "the denominator graph has %d states, and the limit is %d", count,
                    most);
  }
  out->num_states = CHL_ROUND_UP(count, CHL_SLICE_ROWS);
  out->initial = chl_ledger_alloc("denominator:initial", (size_t)out->num_states, sizeof(float));
  if (out->initial == NULL) return CHL_NOMEM;
  memset(out->initial, 0, (size_t)out->num_states * sizeof(float));
  return CHL_OK;
}

static chl_status plan_matrix(chl_cpu_plan *out, scratch *work) {
  const chl_den_matrix *matrix = &work->matrix;
  CHL_TRY(allocate_states(out, matrix->num_states));
  const size_t count = (size_t)out->num_states;
  int32_t *forward = chl_arena_array(&work->arena, int32_t, count);
  int32_t *backward = chl_arena_array(&work->arena, int32_t, count);
  work->numbers = chl_arena_array(&work->arena, int32_t, count);
  CHL_TRY(work->arena.status);
  CHL_TRY(chl_order_rows(forward, &matrix->incoming, &matrix->outgoing));
  CHL_TRY(chl_order_rows(backward, &matrix->outgoing, &matrix->incoming));
  for (int32_t i = matrix->num_states; i < out->num_states; i++) forward[i] = backward[i] = i;
  for (int32_t i = 0; i < out->num_states; i++) work->numbers[backward[i]] = i;
  for (int32_t i = 0; i < matrix->num_states; i++) {
    out->initial[work->numbers[i]] = matrix->states[i].initial;
  }
  CHL_TRY(slice_matrix(&out->incoming, work, &matrix->incoming, forward, count / CHL_SLICE_ROWS));
  return slice_matrix(&out->outgoing, work, &matrix->outgoing, backward, count / CHL_SLICE_ROWS);
}

static chl_status plan_arcs(chl_cpu_plan *out, const chl_den_graph *graph) {
  CHL_TRY(allocate_states(out, graph->num_states));
  memcpy(out->initial, graph->initial, (size_t)graph->num_states * sizeof(float));
  out->graph = graph;
  return CHL_OK;
}

chl_status chl_cpu_plan_init(chl_cpu_plan *out, const chl_den_graph *graph) {
  *out = (chl_cpu_plan){.num_pdfs = graph->num_pdfs};
  scratch work = {0};
  chl_status status = chl_den_matrix_init(&work.matrix, graph);
  if (status == CHL_OK) {
    status = plan_matrix(out, &work);
  } else if (status == CHL_LIMIT) {
    status = plan_arcs(out, graph);
  }
  chl_den_matrix_clear(&work.matrix);
  chl_arena_clear(&work.arena);
  if (status != CHL_OK) chl_cpu_plan_clear(out);
  return status;
}

void chl_cpu_plan_clear(chl_cpu_plan *plan) {
  chl_ledger_free(plan->initial);
  chl_ledger_free(plan->incoming.slices);
  chl_ledger_free(plan->incoming.entries);
  chl_ledger_free(plan->outgoing.slices);
  chl_ledger_free(plan->outgoing.entries);
  *plan = (chl_cpu_plan){0};
}
