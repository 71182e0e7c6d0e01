#include "loss/cpu/plan.h"

#include <string.h>

#include "base/macros.h"
#include "loss/cpu/hubs.h"
#include "loss/den_matrix.h"
#include "prof/ledger.h"

// The columns of a run of this many entries stay in the second-level cache.
enum { RUN_ENTRIES = 10000 };
// In bundles: how long a column stays cached after its use, and how early it may be prefetched.
enum { STAYS_CACHED = 300, LEAST_LEAD = 32, MOST_LEAD = 300 };

// The grouped rows of the states or of the hubs, in one direction.
typedef struct {
  chl_row_groups groups;
  int32_t first_row, num_rows;
} row_range;

typedef struct {
  chl_den_matrix matrix;
  int32_t num_columns;  // With the hubs.
  row_range incoming, outgoing, hub_incoming, hub_outgoing;
  int32_t *numbers;  // For each state of the matrix and each hub, its number in the plan.
  chl_arena arena;
} scratch;

static void *allocate_zeroed(const char *name, size_t count, size_t size) {
  void *block = chl_ledger_alloc(name, count, size);
  return block != NULL ? memset(block, 0, count * size) : NULL;
}

static uint32_t place_of(int32_t number) { return (uint32_t)number * CHL_PLACE_UNIT; }

// The state of the row at `position`. The rows that pad the one short group become new states,
// numbered after the range's.
static int32_t state_in(const row_range *range, int32_t position) {
  const int r = position % CHL_GROUP_ROWS;
  const int32_t row = range->groups.rows[position / CHL_GROUP_ROWS][r];
  return range->first_row + (row != CHL_NO_ROW ? row : range->num_rows + (CHL_GROUP_ROWS - 1 - r));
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

// Groups the rows as if each state also had a column for each of its pdfs, so that rows which share
// pdfs lie together too.
static chl_status group_rows(row_range *out, const chl_sparse *rows, int32_t first, int32_t count,
                             scratch *work) {
  const chl_den_matrix *matrix = &work->matrix;
  *out = (row_range){.first_row = first, .num_rows = count};
  if (count == 0) return CHL_OK;
  const size_t num_entries = rows->begin[first + count] - rows->begin[first] + 2 * (size_t)count;
  const chl_sparse wider = {count, rows->num_columns + matrix->num_pdfs,
                            chl_arena_array(&work->arena, size_t, (size_t)count + 1),
                            chl_arena_array(&work->arena, chl_sparse_entry, num_entries)};
  CHL_TRY(work->arena.status);
  chl_sparse_entry *end = wider.entries;
  for (int32_t row = first; row < first + count; row++) {
    const size_t length = chl_sparse_length(rows, row);
    memcpy(end, rows->entries + rows->begin[row], length * sizeof *end);
    end += length;
    if (row < matrix->num_states) {
      const chl_den_state *state = &matrix->states[row];
      *end++ = (chl_sparse_entry){rows->num_columns + state->entry_pdf, 0};
      *end = (chl_sparse_entry){rows->num_columns + state->loop_pdf, 0};
      end += state->loop_pdf != state->entry_pdf;
    }
    wider.begin[row - first + 1] = (size_t)(end - wider.entries);
  }
  return chl_row_groups_init(&out->groups, &wider, &(chl_grouping){.run_entries = RUN_ENTRIES});
}

static chl_status group_all_rows(scratch *work, int32_t first_hub) {
  chl_sparse outgoing, incoming;
  CHL_TRY(chl_add_hubs(&outgoing, &work->matrix.outgoing, first_hub, &work->arena));
  CHL_TRY(chl_sparse_transpose(&incoming, &outgoing, &work->arena));
  work->num_columns = outgoing.num_columns;
  const int32_t num_states = work->matrix.num_states, num_hubs = outgoing.num_rows - first_hub;
  CHL_TRY(group_rows(&work->incoming, &incoming, 0, num_states, work));
  CHL_TRY(group_rows(&work->outgoing, &outgoing, 0, num_states, work));
  CHL_TRY(group_rows(&work->hub_incoming, &incoming, first_hub, num_hubs, work));
  return group_rows(&work->hub_outgoing, &outgoing, first_hub, num_hubs, work);
}

// Returns the number of bundles, and fills them unless `bundles` is NULL.
static size_t bundle_entries(chl_cpu_bundle *bundles, const scratch *work,
                             const chl_row_groups *groups, size_t group) {
  size_t count = 0;
  for (size_t e = groups->begin[group]; e < groups->begin[group + 1]; e++) {
    if (groups->columns[e] >= work->num_columns) continue;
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

// Each bundle can prefetch one column. Going backwards, this gives each column that will not be
// cached the latest free bundle that is early enough. Where such columns are dense, some get none.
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

static chl_status copy_groups(chl_cpu_matrix *out, scratch *work, const row_range *range) {
  const chl_row_groups *groups = &range->groups;
  const size_t num_groups = out->num_groups = (size_t)groups->num_groups;
  if (num_groups == 0) return CHL_OK;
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
      out->groups[g].rows[r] = make_row(work, state_in(range, (int32_t)g * CHL_GROUP_ROWS + r));
    }
  }
  return plan_prefetches(out->bundles, num_bundles, work->num_columns, &work->arena);
}

static chl_status check_size(int32_t num_states, int32_t num_pdfs) {
  const int32_t most = UINT32_MAX / CHL_PLACE_UNIT - CHL_GROUP_ROWS;
  if (num_states <= most && num_pdfs <= most) return CHL_OK;
  return chl_fail(CHL_LIMIT, "the denominator has %d states and %d pdfs, and the limit is %d",
                  num_states, num_pdfs, most);
}

static chl_status allocate_states(chl_cpu_plan *out, int32_t count) {
  CHL_TRY(check_size(count, out->num_pdfs));
  out->num_columns = out->num_states = CHL_ROUND_UP(count, CHL_GROUP_ROWS);
  out->initial = allocate_zeroed("denominator:initial", (size_t)out->num_states, sizeof(float));
  out->final = allocate_zeroed("denominator:final", (size_t)out->num_states, sizeof(float));
  out->final_by_row = allocate_zeroed("denominator:final", (size_t)out->num_states, sizeof(float));
  return out->initial != NULL && out->final != NULL && out->final_by_row != NULL ? CHL_OK
                                                                                 : CHL_NOMEM;
}

static void number_states(chl_cpu_plan *out, const scratch *work) {
  const chl_den_matrix *matrix = &work->matrix;
  for (int32_t hub = out->num_states; hub < out->num_columns; hub++) work->numbers[hub] = hub;
  for (int32_t number = 0; number < out->num_states; number++) {
    const int32_t state = state_in(&work->incoming, number);
    work->numbers[state] = number;
    if (state >= matrix->num_states) continue;
    out->initial[number] = matrix->states[state].initial;
    out->final[number] = matrix->states[state].final;
  }
  for (int32_t row = 0; row < out->num_states; row++) {
    out->final_by_row[row] = out->final[work->numbers[state_in(&work->outgoing, row)]];
  }
}

static chl_status plan_matrix(chl_cpu_plan *out, scratch *work) {
  CHL_TRY(allocate_states(out, work->matrix.num_states));
  CHL_TRY(group_all_rows(work, out->num_states));
  out->num_columns = CHL_ROUND_UP(work->num_columns, CHL_GROUP_ROWS);
  CHL_TRY(check_size(work->num_columns, out->num_pdfs));
  work->numbers = chl_arena_array(&work->arena, int32_t, (size_t)out->num_columns);
  CHL_TRY(work->arena.status);
  number_states(out, work);
  CHL_TRY(copy_groups(&out->incoming, work, &work->incoming));
  CHL_TRY(copy_groups(&out->outgoing, work, &work->outgoing));
  CHL_TRY(copy_groups(&out->hub_incoming, work, &work->hub_incoming));
  return copy_groups(&out->hub_outgoing, work, &work->hub_outgoing);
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
  row_range *ranges[] = {&work.incoming, &work.outgoing, &work.hub_incoming, &work.hub_outgoing};
  for (size_t i = 0; i < CHL_COUNT(ranges); i++) chl_row_groups_clear(&ranges[i]->groups);
  chl_arena_clear(&work.arena);
  if (status != CHL_OK) chl_cpu_plan_clear(out);
  return status;
}

void chl_cpu_plan_clear(chl_cpu_plan *plan) {
  chl_ledger_free(plan->initial);
  chl_ledger_free(plan->final);
  chl_ledger_free(plan->final_by_row);
  const chl_cpu_matrix matrices[] = {plan->incoming, plan->outgoing, plan->hub_incoming,
                                     plan->hub_outgoing};
  for (size_t i = 0; i < CHL_COUNT(matrices); i++) {
    chl_ledger_free(matrices[i].groups);
    chl_ledger_free(matrices[i].bundles);
  }
  *plan = (chl_cpu_plan){0};
}
