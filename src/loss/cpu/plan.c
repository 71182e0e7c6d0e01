#include "loss/cpu/plan.h"

#include <string.h>

#include "base/macros.h"
#include "loss/den_matrix.h"
#include "prof/ledger.h"

// The columns of a run of this many entries stay in the second-level cache.
enum { RUN_ENTRIES = 10000 };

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

static chl_status copy_groups(chl_cpu_matrix *out, const scratch *work,
                              const chl_row_groups *groups) {
  const size_t num_groups = (size_t)groups->num_groups, num_entries = groups->begin[num_groups];
  out->groups =
      allocate_zeroed("denominator:states", num_groups + CHL_PLAN_LOOKAHEAD, sizeof *out->groups);
  if (out->groups == NULL) return CHL_NOMEM;
  out->entries =
      allocate_zeroed("denominator:arcs", num_entries + CHL_PLAN_LOOKAHEAD, sizeof *out->entries);
  if (out->entries == NULL) return CHL_NOMEM;
  for (size_t g = 0; g < num_groups; g++) {
    out->groups[g].length = (uint32_t)(groups->begin[g + 1] - groups->begin[g]);
    for (int r = 0; r < CHL_GROUP_ROWS; r++) {
      out->groups[g].rows[r] = make_row(work, state_in(work, groups, g, r));
    }
  }
  for (size_t e = 0; e < num_entries; e++) {
    out->entries[e].column = place_of(work->numbers[groups->columns[e]]);
    memcpy(out->entries[e].weights, groups->weights[e], sizeof groups->weights[e]);
  }
  return CHL_OK;
}

static chl_status allocate_states(chl_cpu_plan *out, int32_t count) {
  const int32_t most = UINT32_MAX / CHL_PLACE_UNIT - CHL_GROUP_ROWS;
  if (count > most || out->num_pdfs > most) {
    return chl_fail(CHL_LIMIT, "the denominator has %d states and %d pdfs, and the limit is %d",
                    count, out->num_pdfs, most);
  }
  out->num_states = CHL_ROUND_UP(count, CHL_GROUP_ROWS);
  out->initial = allocate_zeroed("denominator:initial", (size_t)out->num_states, sizeof(float));
  return out->initial != NULL ? CHL_OK : CHL_NOMEM;
}

static chl_status plan_matrix(chl_cpu_plan *out, scratch *work) {
  const chl_den_matrix *matrix = &work->matrix;
  CHL_TRY(allocate_states(out, matrix->num_states));
  work->numbers = chl_arena_array(&work->arena, int32_t, (size_t)out->num_states);
  CHL_TRY(work->arena.status);
  const chl_grouping grouping = {.run_entries = RUN_ENTRIES};
  CHL_TRY(chl_row_groups_init(&work->incoming, &matrix->incoming, &grouping));
  CHL_TRY(chl_row_groups_init(&work->outgoing, &matrix->outgoing, &grouping));
  for (int32_t number = 0; number < out->num_states; number++) {
    const int32_t state =
        state_in(work, &work->outgoing, (size_t)number / CHL_GROUP_ROWS, number % CHL_GROUP_ROWS);
    work->numbers[state] = number;
    out->initial[number] = make_row(work, state).initial;
  }
  CHL_TRY(copy_groups(&out->incoming, work, &work->incoming));
  return copy_groups(&out->outgoing, work, &work->outgoing);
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
  chl_row_groups_clear(&work.incoming);
  chl_row_groups_clear(&work.outgoing);
  chl_arena_clear(&work.arena);
  if (status != CHL_OK) chl_cpu_plan_clear(out);
  return status;
}

void chl_cpu_plan_clear(chl_cpu_plan *plan) {
  chl_ledger_free(plan->initial);
  chl_ledger_free(plan->incoming.groups);
  chl_ledger_free(plan->incoming.entries);
  chl_ledger_free(plan->outgoing.groups);
  chl_ledger_free(plan->outgoing.entries);
  *plan = (chl_cpu_plan){0};
}
