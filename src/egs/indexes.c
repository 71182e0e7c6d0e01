// In binary, an index that differs from the one before only by a small step in t is that step, as
// one signed byte. Any other is an escape byte and its three integers. The first follows (0, 0, 0).
#include "egs/indexes.h"

#include "base/macros.h"
#include "io/token.h"

enum {
  MAX_STEP = 124,
  ESCAPE = 127,
  INT_BYTES = 1 + sizeof(int32_t),
  ESCAPED_BYTES = 1 + 3 * INT_BYTES
};

typedef struct {
  int32_t n, t, x;
} row_index;

chl_status chl_indexes_add(chl_indexes *indexes, chl_index_run run) {
  if (indexes->size > 0) {
    chl_index_run *last = &indexes->data[indexes->size - 1];
    if (last->n == run.n && last->x == run.x && (int64_t)last->t + last->count == run.t) {
      last->count += run.count;
      return CHL_OK;
    }
  }
  return chl_vec_push(indexes, run);
}

chl_index_bounds chl_indexes_bounds(const chl_indexes *indexes) {
  chl_index_bounds bounds = {0, INT32_MAX, INT32_MIN, INT32_MAX, INT32_MIN};
  for (size_t i = 0; i < indexes->size; i++) {
    const chl_index_run run = indexes->data[i];
    bounds.rows += run.count;
    bounds.min_n = CHL_MIN(bounds.min_n, run.n);
    bounds.max_n = CHL_MAX(bounds.max_n, run.n);
    bounds.min_t = CHL_MIN(bounds.min_t, run.t);
    bounds.max_t = CHL_MAX(bounds.max_t, chl_index_run_last(run));
  }
  return bounds;
}

static chl_status read_length(int32_t *count, chl_input *in) {
  CHL_TRY(chl_expect_token(in, "<I1V>"));
  return chl_read_count(count, in);
}

// Replaces `index` with the one that follows it.
static inline chl_status read_index(row_index *index, chl_input *in) {
  if (in->binary) {
    CHL_TRY(chl_input_require(in, 1));
    const int byte = *in->next++, step = byte < 128 ? byte : byte - 256;
    if (step >= -MAX_STEP && step <= MAX_STEP) {
      const bool overflows = __builtin_add_overflow(index->t, step, &index->t);
      return overflows ? chl_fail(CHL_FORMAT, "the frame of an index is out of range") : CHL_OK;
    }
    if (step != ESCAPE) return chl_fail(CHL_FORMAT, "byte %d cannot begin an index", byte);
  } else {
    CHL_TRY(chl_expect_token(in, "<I1>"));
  }
  CHL_TRY(chl_read_int32(&index->n, in));
  CHL_TRY(chl_read_int32(&index->t, in));
  return chl_read_int32(&index->x, in);
}

// Consumes up to `limit` of the buffered bytes that are steps of one frame, and counts them.
static int32_t skip_unit_steps(chl_input *in, int64_t limit) {
  const uint8_t *begin = in->next, *end = begin + CHL_MIN(limit, in->end - begin), *next = begin;
  while (next != end && *next == 1) next++;
  in->next = next;
  return (int32_t)(next - begin);
}

chl_status chl_read_indexes(chl_indexes *indexes, chl_input *in) {
  indexes->size = 0;
  int32_t left = 0;
  CHL_TRY(read_length(&left, in));
  row_index index = {0};
  while (left > 0) {
    CHL_TRY(read_index(&index, in));
    chl_index_run run = {index.n, index.t, index.x, 1};
    if (in->binary) run.count += skip_unit_steps(in, CHL_MIN(left - 1, (int64_t)INT32_MAX - run.t));
    CHL_TRY(chl_indexes_add(indexes, run));
    index.t = chl_index_run_last(run);
    left -= run.count;
  }
  return CHL_OK;
}

static inline uint8_t *store_int(uint8_t *at, int32_t value) {
  at[0] = sizeof value;
  memcpy(at + 1, &value, sizeof value);
  return at + INT_BYTES;
}

static inline uint8_t *store_escaped(uint8_t *at, int32_t n, int32_t t, int32_t x) {
  at[0] = ESCAPE;
  return store_int(store_int(store_int(at + 1, n), t), x);
}

static inline void write_binary_index(chl_output *out, row_index index, row_index previous) {
  const int64_t step = (int64_t)index.t - previous.t;
  const bool is_step =
      index.n == previous.n && index.x == previous.x && step >= -MAX_STEP && step <= MAX_STEP;
  uint8_t *at = chl_output_extend(out, is_step ? 1 : ESCAPED_BYTES);
  if (at == NULL) return;
  if (is_step) {
    *at = (uint8_t)step;
  } else {
    store_escaped(at, index.n, index.t, index.x);
  }
}

static inline void write_index(chl_output *out, row_index *previous, row_index index) {
  if (out->binary) {
    write_binary_index(out, index, *previous);
  } else {
    chl_write_token(out, "<I1>");
    chl_write_int32(out, index.n);
    chl_write_int32(out, index.t);
    chl_write_int32(out, index.x);
  }
  *previous = index;
}

void chl_write_indexes(chl_output *out, const chl_indexes *indexes) {
  chl_write_token(out, "<I1V>");
  chl_write_int32(out, (int32_t)chl_indexes_bounds(indexes).rows);
  row_index previous = {0};
  for (size_t i = 0; i < indexes->size; i++) {
    const chl_index_run run = indexes->data[i];
    const int32_t one_by_one = out->binary ? 1 : run.count;
    for (int32_t k = 0; k < one_by_one; k++) {
      write_index(out, &previous, (row_index){run.n, run.t + k, run.x});
    }
    const size_t unit_steps = (size_t)(run.count - one_by_one);
    uint8_t *steps = chl_output_extend(out, unit_steps);
    if (steps != NULL) memset(steps, 1, unit_steps);
    previous.t = chl_index_run_last(run);
  }
}

static chl_status no_grid(int32_t position, row_index index) {
  return chl_fail(CHL_INVALID,
                  "an output's indexes must list every sequence at each of evenly spaced frames, "
                  "but number %d is (n=%d, t=%d, x=%d)",
                  position, index.n, index.t, index.x);
}

chl_status chl_read_index_grid(chl_index_grid *grid, chl_input *in) {
  int32_t count = 0;
  CHL_TRY(read_length(&count, in));
  if (count == 0) return chl_fail(CHL_INVALID, "an output has no indexes");
  // All the indexes are taken for one frame until a second frame shows otherwise.
  *grid = (chl_index_grid){.num_sequences = count, .t_step = 1};
  row_index index = {0};
  int32_t n = 0;
  for (int32_t i = 0; i < count; i++) {
    CHL_TRY(read_index(&index, in));
    if (i == 0) grid->first_t = index.t;
    const int64_t elapsed = (int64_t)index.t - grid->first_t;
    if (grid->num_frames == 0 && elapsed > 0 && elapsed <= INT32_MAX) {
      *grid = (chl_index_grid){i, 1, grid->first_t, (int32_t)elapsed};
      n = 0;
    }
    if (index.n != n || index.x != 0 || elapsed != (int64_t)grid->num_frames * grid->t_step) {
      return no_grid(i, index);
    }
    if (++n == grid->num_sequences) {
      n = 0;
      grid->num_frames++;
    }
  }
  return n == 0 ? CHL_OK : no_grid(count - 1, index);
}

// Writes sequences 1 and up at frame `t`. Each differs in n from the one before, so is escaped.
static void write_other_sequences(chl_output *out, int32_t num_sequences, int32_t t) {
  uint8_t *at = chl_output_extend(out, (size_t)(num_sequences - 1) * ESCAPED_BYTES);
  for (int32_t n = 1; at != NULL && n < num_sequences; n++) at = store_escaped(at, n, t, 0);
}

void chl_write_index_grid(chl_output *out, chl_index_grid grid) {
  chl_write_token(out, "<I1V>");
  chl_write_int32(out, grid.num_sequences * grid.num_frames);
  const int32_t one_by_one = out->binary ? 1 : grid.num_sequences;
  row_index previous = {0};
  for (int64_t frame = 0; frame < grid.num_frames; frame++) {
    const int32_t t = (int32_t)(grid.first_t + frame * grid.t_step);
    for (int32_t n = 0; n < one_by_one; n++) write_index(out, &previous, (row_index){n, t, 0});
    if (one_by_one < grid.num_sequences) write_other_sequences(out, grid.num_sequences, t);
    previous.n = grid.num_sequences - 1;
  }
}
