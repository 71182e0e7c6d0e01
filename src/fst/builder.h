// Builds a graph from states and arcs in any order. A builder remembers its first failure, so check
// `status` in a loop that depends on its progress, and otherwise only the result of finishing.
#ifndef CHL_FST_BUILDER_H
#define CHL_FST_BUILDER_H

#include "fst/fst.h"

// A zeroed builder makes a tropical graph that starts at state 0.
typedef struct {
  chl_fst_kind kind;
  int32_t start;
  CHL_VEC(chl_weight) final;  // One for each state.
  CHL_VEC(chl_arc) arcs;
  chl_ints sources;  // One for each arc.
  chl_strings strings;
  chl_status status;
} chl_builder;

// Returns the new state, which is not final.
int32_t chl_builder_add_state(chl_builder *builder);
// Adds states until there are at least `count`.
void chl_builder_ensure_states(chl_builder *builder, int32_t count);
void chl_builder_set_final(chl_builder *builder, int32_t state, chl_weight weight);
void chl_builder_add_arc(chl_builder *builder, int32_t source, chl_arc arc);
// Returns the id for a weight's `string`.
int32_t chl_builder_add_string(chl_builder *builder, chl_span string);

// Replaces `out`, keeping the order of each state's arcs. Clears the builder, even on failure.
CHL_MUST_USE chl_status chl_builder_finish(chl_fst *out, chl_builder *builder);
void chl_builder_clear(chl_builder *builder);

#endif
