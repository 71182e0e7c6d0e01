#include "loss/cpu/plan.h"

#include <string.h>

#include "base/macros.h"
#include "loss/den_matrix.h"
#include "prof/ledger.h"

// The columns of a run of this many entries stay in the second-level cache.
enum { RUN_ENTRIES = 10000 };
// In bundles: how long a column stays at hand after its use, and how early it may be prefetched.
enum { STAYS_CACHED = 300, LEAST_LEAD = 32, MOST_LEAD = 300 };

typedef struct {
  chl_den_matrix matrix;
  chl_row_groups incoming, outgoing;
  int32_t *numbers;  // For each state of the matrix, its number in the plan.
  chl_arena arena;
} scratch;

static void *allocate_zeroed(const char *name, size_t count, size_t size) {
  void *block = chl_ledger_alloc(name, count, size);
  return block != NULL ? memset(block, 0, count * size) : NULL;
}

static uint32_t place_of(int32_t number) { return (uint32_t)number * CHL_PLACE_UNIT; }

// The gaps in the one group that is short become states of their own, numbered after the matrix's.
static int32_t state_in(const scratch *work, const chl_row_groups *groups, size_t group, int r) {
  const int32_t row = groups->rows[group][r];
  return row != CHL_NO_ROW ? row : work->matrix.num_states + (CHL_GROUP_ROWS - 1 - r);
}

static chl_cpu_row make_row(const scratch *work, int32_t state) {
  const chl_den_matrix *matrix = &work->matrix;
  const chl_den_state s = state < matrix->num_states ? matrix->states[state] : (chl_den_state){0};
  return (chl_cpu_row){
      .place = place_of(work->numbers[state]),
      .entry_pdf = place_of(s.entry_pdf),
      .loop_pdf = place_of(s.loop_pdf),
      .loop_prob = s.loop_prob,
      .initial = s.initial,
      .entry_leak = s.entry_leak,
  };
}

// Groups the rows as if each also had a column for each of its pdfs, so that rows which share pdfs
// lie together too.
static chl_status group_rows(chl_row_groups *out, const chl_sparse *rows, scratch *work) {
  const chl_den_matrix *matrix = &work->matrix;
  const size_t num_rows = (size_t)rows->num_rows;
  const chl_sparse wider = {
      rows->num_rows, rows->num_columns + matrix->num_pdfs,
      chl_arena_array(&work->arena, size_t, num_rows + 1),
      chl_arena_array(&work->arena, chl_sparse_entry, rows->begin[num_rows] + 2 * num_rows)};
  CHL_TRY(work->arena.status);
  chl_sparse_entry *end = wider.entries;
  for (int32_t row = 0; row < rows->num_rows; row++) {
    const chl_den_state *state = &matrix->states[row];
    const size_t length = chl_sparse_length(rows, row);
    memcpy(end, rows->entries + rows->begin[row], length * sizeof *end);
    end += length;
    const int32_t pdfs[] = {state->entry_pdf, state->loop_pdf};
    for (int i = 0; i < (pdfs[0] == pdfs[1] ? 1 : 2); i++) {
      *end++ = (chl_sparse_entry){rows->num_columns + pdfs[i], 0};
    }
    wider.begin[row + 1] = (size_t)(end - wider.entries);
  }
  return chl_row_groups_init(out, &wider, &(chl_grouping){.run_entries = RUN_ENTRIES});
}

// Returns the number of bundles, and fills them unless `bundles` is NULL.
static size_t bundle_entries(chl_cpu_bundle *bundles, const scratch *work,
                             const chl_row_groups *groups, size_t group) {
  size_t count = 0;
  for (size_t e = groups->begin[group]; e < groups->begin[group + 1]; e++) {
    if (groups->columns[e] >= work->matrix.num_states) continue;
    if (bundles != NULL) {
      chl_cpu_entry *entry =
          &bundles[count / CHL_BUNDLE_ENTRIES].entries[count % CHL_BUNDLE_ENTRIES];
      entry->column = place_of(work->numbers[groups->columns[e]]);
      memcpy(entry->weights, groups->weights[e], sizeof entry->weights);
    }
    count++;
  }
  return CHL_DIVIDE_UP(count, CHL_BUNDLE_ENTRIES);
}

// Going backwards, gives each column that is not at hand the latest vacant bundle that is early
// enough. Where such columns are too dense for that, some go without.
static chl_status plan_prefetches(chl_cpu_bundle *bundles, size_t count, int32_t num_states,
                                  chl_arena *arena) {
  int64_t *cached_until = chl_arena_array(arena, int64_t, (size_t)num_states);
  bool(*missing)[CHL_BUNDLE_ENTRIES] = chl_arena_alloc(arena, count, sizeof *missing);
  CHL_TRY(arena->status);
  for (int64_t b = 0; b < (int64_t)count; b++) {
    for (int e = 0; e < CHL_BUNDLE_ENTRIES; e++) {
      int64_t *until = &cached_until[bundles[b].entries[e].column / CHL_PLACE_UNIT];
      missing[b][e] = *until <= b;
      *until = b + STAYS_CACHED;
    }
  }
  for (int64_t b = (int64_t)count - 1, vacant = b; b >= 0; b--) {
    vacant = CHL_MIN(vacant, b - LEAST_LEAD);
    for (int e = CHL_BUNDLE_ENTRIES - 1; e >= 0 && vacant >= CHL_MAX(b - MOST_LEAD, 0); e--) {
      if (missing[b][e]) bundles[vacant--].upcoming = bundles[b].entries[e].column;
    }
  }
  return CHL_OK;
}

static chl_status copy_groups(chl_cpu_matrix *out, scratch *work, const chl_row_groups *groups) {
  const size_t num_groups = (size_t)groups->num_groups;
  size_t num_bundles = 0;
  for (size_t g = 0; g < num_groups; g++) num_bundles += bundle_entries(NULL, work, groups, g);
  out->groups =
      allocate_zeroed("denominator:states", num_groups + CHL_PLAN_LOOKAHEAD, sizeof *out->groups);
  if (out->groups == NULL) return CHL_NOMEM;
  out->bundles = allocate_zeroed("denominator:arcs", num_bundles, sizeof *out->bundles);
  if (out->bundles == NULL) return CHL_NOMEM;
  chl_cpu_bundle *next = out->bundles;
  for (size_t g = 0; g < num_groups; g++) {
    out->groups[g].length = (uint32_t)bundle_entries(next, work, groups, g);
    next += out->groups[g].length;
    for (int r = 0; r < CHL_GROUP_ROWS; r++) {
      out->groups[g].rows[r] = make_row(work, state_in(work, groups, g, r));
    }
  }
  return plan_prefetches(out->bundles, num_bundles, groups->num_groups * CHL_GROUP_ROWS,
                         &work->arena);
}

static chl_status allocate_states(chl_cpu_plan *out, int32_t count) {
  const int32_t most = UINT32_MAX / CHL_PLACE_UNIT - CHL_GROUP_ROWS;
  if (count > most || out->num_pdfs > most) {
    return chl_fail(CHL_LIMIT, "the denominator has %d states and %d pdfs, and the limit is %d",
                    count, out->num_pdfs, most);
  }
  out->num_states = CHL_ROUND_UP(count, CHL_GROUP_ROWS);
  out->initial = allocate_zeroed("denominator:initial", (size_t)out->num_states, sizeof(float));
  out->final = allocate_zeroed("denominator:final", (size_t)out->num_states, sizeof(float));
  out->final_by_row = allocate_zeroed("denominator:final", (size_t)out->num_states, sizeof(float));
  return out->initial != NULL && out->final != NULL && out->final_by_row != NULL ? CHL_OK
                                                                                 : CHL_NOMEM;
}

static chl_status plan_matrix(chl_cpu_plan *out, scratch *work) {
  const chl_den_matrix *matrix = &work->matrix;
  CHL_TRY(allocate_states(out, matrix->num_states));
  work->numbers = chl_arena_array(&work->arena, int32_t, (size_t)out->num_states);
  CHL_TRY(work->arena.status);
  CHL_TRY(group_rows(&work->incoming, &matrix->incoming, work));
  CHL_TRY(group_rows(&work->outgoing, &matrix->outgoing, work));
  for (int32_t number = 0; number < out->num_states; number++) {
    const int32_t state =
        state_in(work, &work->incoming, (size_t)number / CHL_GROUP_ROWS, number % CHL_GROUP_ROWS);
    work->numbers[state] = number;
    if (state >= matrix->num_states) continue;
    out->initial[number] = matrix->states[state].initial;
    out->final[number] = matrix->states[state].final;
  }
  for (int32_t row = 0; row < out->num_states; row++) {
    const int32_t state =
        state_in(work, &work->outgoing, (size_t)row / CHL_GROUP_ROWS, row % CHL_GROUP_ROWS);
    out->final_by_row[row] = out->final[work->numbers[state]];
  }
  CHL_TRY(copy_groups(&out->incoming, work, &work->incoming));
  return copy_groups(&out->outgoing, work, &work->outgoing);
}

static chl_status plan_arcs(chl_cpu_plan *out, const chl_den_graph *graph) {
  CHL_TRY(allocate_states(out, graph->num_states));
  memcpy(out->initial, graph->initial, (size_t)graph->num_states * sizeof(float));
  memcpy(out->final, graph->final, (size_t)graph->num_states * sizeof(float));
  memcpy(out->final_by_row, graph->final, (size_t)graph->num_states * sizeof(float));
  out->by_arcs = true;
  return CHL_OK;
}

chl_status chl_cpu_plan_init(chl_cpu_plan *out, const chl_den_graph *graph) {
  *out = (chl_cpu_plan){.num_pdfs = graph->num_pdfs, .graph = graph};
  scratch work = {0};
  chl_status status = chl_den_matrix_init(&work.matrix, graph);
  if (status == CHL_OK) {
    status = plan_matrix(out, &work);
  } else if (status == CHL_LIMIT) {
    status = plan_arcs(out, graph);
  }
  chl_den_matrix_clear(&work.matrix);
  chl_row_groups_clear(&work.incoming);
  chl_row_groups_clear(&work.outgoing);
  chl_arena_clear(&work.arena);
  if (status != CHL_OK) chl_cpu_plan_clear(out);
  return status;
}

void chl_cpu_plan_clear(chl_cpu_plan *plan) {
  chl_ledger_free(plan->initial);
  chl_ledger_free(plan->final);
  chl_ledger_free(plan->final_by_row);
  chl_ledger_free(plan->incoming.groups);
  chl_ledger_free(plan->incoming.bundles);
  chl_ledger_free(plan->outgoing.groups);
  chl_ledger_free(plan->outgoing.bundles);
  *plan = (chl_cpu_plan){0};
}
