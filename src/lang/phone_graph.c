#include "lang/phone_graph.h"

#include "base/number.h"
#include "fst/connect.h"
#include "fst/explorer.h"
#include "io/lines.h"

typedef struct {
  const chl_symbols *phones;
  chl_explorer states;
} graph_reader;

static chl_status read_state(int32_t *state, graph_reader *r, const chl_lines *lines,
                             size_t field) {
  int32_t number;
  CHL_TRY(chl_lines_int32(&number, lines, field));
  return chl_explorer_name(state, &r->states, &number, sizeof number);
}

// "from to phone output [cost]" or "state [cost]".
static chl_status add_line(void *context, const chl_lines *lines) {
  graph_reader *r = context;
  const size_t count = lines->fields.size;
  if (count == 3 || count > 5) {
    return chl_fail(CHL_FORMAT, "expected an arc or a final state, found %zu fields", count);
  }
  const char *last = lines->fields.data[count - 1];
  float cost = 0;
  if ((count == 2 || count == 5) &&
      !(chl_parse_float(&cost, last, strlen(last)) && cost > -INFINITY)) {
    return chl_fail(CHL_FORMAT, "expected a cost, found \"%s\"", last);
  }
  int32_t state;
  CHL_TRY(read_state(&state, r, lines, 0));
  chl_builder *builder = &r->states.builder;
  if (count < 3) {
    chl_builder_set_final(builder, state, chl_tropical(cost));
    return builder->status;
  }
  chl_arc arc = {chl_symbols_id(r->phones, lines->fields.data[2]), CHL_EPSILON, 0,
                 chl_tropical(cost)};
  if (arc.ilabel < 0)
    return chl_fail(CHL_FORMAT, "there is no phone \"%s\"", lines->fields.data[2]);
  CHL_TRY(read_state(&arc.next, r, lines, 1));
  chl_builder_add_arc(builder, state, arc);
  return builder->status;
}

chl_status chl_read_phone_graph(chl_fst *out, const char *rxfilename, const chl_symbols *phones) {
  graph_reader r = {phones, {.max_states = INT32_MAX / 2}};
  CHL_TRY(chl_explorer_finish(out, &r.states, chl_read_lines(rxfilename, 0, add_line, &r)));
  CHL_TRY(chl_fst_connect(out));
  if (!chl_fst_is_empty(out)) return CHL_OK;
  return chl_fail(CHL_FORMAT, "%s: no path reaches a final state", rxfilename);
}
