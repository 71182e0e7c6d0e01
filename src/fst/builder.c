#include "fst/builder.h"

int32_t chl_builder_add_state(chl_builder *builder) {
  if (builder->status != CHL_OK) return 0;
  builder->status = builder->final.size < INT32_MAX
                        ? chl_vec_push(&builder->final, CHL_WEIGHT_ZERO)
                        : chl_fail(CHL_LIMIT, "the graph has too many states");
  return builder->status == CHL_OK ? (int32_t)builder->final.size - 1 : 0;
}

void chl_builder_ensure_states(chl_builder *builder, int32_t count) {
  if (builder->status != CHL_OK || count <= (int32_t)builder->final.size) return;
  builder->status = chl_vec_reserve(&builder->final, (size_t)count);
  while (builder->status == CHL_OK && builder->final.size < (size_t)count) {
    builder->final.data[builder->final.size++] = CHL_WEIGHT_ZERO;
  }
}

void chl_builder_set_final(chl_builder *builder, int32_t state, chl_weight weight) {
  if (builder->status != CHL_OK) return;
  if ((size_t)state < builder->final.size) {
    builder->final.data[state] = weight;
  } else {
    builder->status = chl_fail(CHL_INVALID, "the graph has no state %d to make final", state);
  }
}

void chl_builder_add_arc(chl_builder *builder, int32_t source, chl_arc arc) {
  if (builder->status == CHL_OK) builder->status = chl_vec_push(&builder->arcs, arc);
  if (builder->status == CHL_OK) builder->status = chl_vec_push(&builder->sources, source);
}

int32_t chl_builder_add_string(chl_builder *builder, chl_span string) {
  int32_t id = 0;
  if (builder->status == CHL_OK) builder->status = chl_strings_add(&id, &builder->strings, string);
  return id;
}

// Fills in `arc_begin`, which is zeroed, and tells whether the arcs came state by state.
static chl_status count_arcs(size_t *arc_begin, bool *in_order, const chl_builder *builder) {
  const size_t num_states = builder->final.size;
  int32_t previous = 0;
  for (size_t i = 0; i < builder->arcs.size; i++) {
    const int32_t source = builder->sources.data[i], next = builder->arcs.data[i].next;
    if ((size_t)source >= num_states || (size_t)next >= num_states) {
      return chl_fail(CHL_INVALID, "an arc leads from state %d to %d, but there are %zu states",
                      source, next, num_states);
    }
    arc_begin[source + 1]++;
    *in_order &= source >= previous;
    previous = source;
  }
  for (size_t s = 0; s < num_states; s++) arc_begin[s + 1] += arc_begin[s];
  return CHL_OK;
}

// A stable counting sort. Each arc_begin[s] serves as a cursor, and ends as arc_begin[s + 1].
static chl_status distribute_arcs(chl_fst *fst, const chl_builder *builder) {
  fst->arcs = chl_alloc(builder->arcs.size, sizeof *fst->arcs);
  if (fst->arcs == NULL) return CHL_NOMEM;
  for (size_t i = 0; i < builder->arcs.size; i++) {
    fst->arcs[fst->arc_begin[builder->sources.data[i]]++] = builder->arcs.data[i];
  }
  memmove(fst->arc_begin + 1, fst->arc_begin, builder->final.size * sizeof *fst->arc_begin);
  fst->arc_begin[0] = 0;
  return CHL_OK;
}

// Takes over the builder's arrays where it can.
static chl_status assemble(chl_fst *fst, chl_builder *builder) {
  CHL_TRY(builder->status);
  const size_t num_states = builder->final.size;
  if (num_states > 0 && builder->start != CHL_NO_STATE && (size_t)builder->start >= num_states) {
    return chl_fail(CHL_INVALID, "the start is state %d, but there are %zu states", builder->start,
                    num_states);
  }
  fst->arc_begin = chl_alloc_zeroed(num_states + 1, sizeof *fst->arc_begin);
  if (fst->arc_begin == NULL) return CHL_NOMEM;
  bool in_order = true;
  CHL_TRY(count_arcs(fst->arc_begin, &in_order, builder));
  if (in_order && builder->arcs.size > 0) {
    fst->arcs = builder->arcs.data;
    builder->arcs.data = NULL;
  } else {
    CHL_TRY(distribute_arcs(fst, builder));
  }
  fst->num_states = (int32_t)num_states;
  fst->start = builder->start;
  fst->final = builder->final.data;
  fst->strings = builder->strings;
  builder->final.data = NULL;
  builder->strings = (chl_strings){0};
  return CHL_OK;
}

chl_status chl_builder_finish(chl_fst *out, chl_builder *builder) {
  chl_fst_clear(out);
  out->kind = builder->kind;
  const chl_status status = assemble(out, builder);
  if (status != CHL_OK) chl_fst_make_empty(out);
  chl_builder_clear(builder);
  return status;
}

void chl_builder_clear(chl_builder *builder) {
  chl_vec_clear(&builder->final);
  chl_vec_clear(&builder->arcs);
  chl_vec_clear(&builder->sources);
  chl_strings_clear(&builder->strings);
  *builder = (chl_builder){0};
}
