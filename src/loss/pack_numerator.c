#include "loss/pack_numerator.h"

#include "fst/sum_epsilons.h"

static chl_status check_cost(float cost, int32_t state) {
  if (cost > -INFINITY) return CHL_OK;
  return chl_fail(CHL_INVALID, "state %d of the numerator has the cost %g", state, cost);
}

static chl_status check_graph(bool *has_epsilons, const chl_fst *graph, int32_t num_pdfs) {
  if (graph->kind != CHL_FST_TROPICAL) {
    return chl_fail(CHL_INVALID, "the numerator is a lattice, not a graph over pdfs");
  }
  for (int32_t state = 0; state < graph->num_states; state++) {
    CHL_TRY(check_cost(graph->final[state].graph, state));
    const chl_arc *end = chl_arcs_end(graph, state);
    for (const chl_arc *arc = chl_arcs_begin(graph, state); arc != end; arc++) {
      if (arc->ilabel < 0 || arc->ilabel > num_pdfs) {
        return chl_fail(CHL_INVALID,
                        "state %d of the numerator has label %d, but there are %d pdfs", state,
                        arc->ilabel, num_pdfs);
      }
      CHL_TRY(check_cost(arc->weight.graph, state));
      *has_epsilons |= arc->ilabel == CHL_EPSILON;
    }
  }
  return CHL_OK;
}

// Numbers the reachable states, and finds the form: synchronous if every arc takes one step in
// time.
static chl_status number_states(int32_t *form, chl_numerator_packer *packer, const chl_fst *graph) {
  const size_t num_states = (size_t)graph->num_states;
  CHL_TRY(chl_vec_resize(&packer->numbers, num_states));
  CHL_TRY(chl_vec_reserve(&packer->order, num_states));
  CHL_TRY(chl_vec_reserve(&packer->times, num_states));
  int32_t *numbers = packer->numbers.data, *order = packer->order.data, *times = packer->times.data;
  memset(numbers, 0xff, num_states * sizeof *numbers);
  order[0] = graph->start;
  numbers[graph->start] = times[0] = 0;
  int32_t count = 1;
  bool synchronous = true;
  for (int32_t i = 0; i < count; i++) {
    const chl_arc *end = chl_arcs_end(graph, order[i]);
    for (const chl_arc *arc = chl_arcs_begin(graph, order[i]); arc != end; arc++) {
      if (numbers[arc->next] == CHL_NO_STATE) {
        order[count] = arc->next;
        times[count] = times[i] + 1;
        numbers[arc->next] = count++;
      }
      synchronous &= times[numbers[arc->next]] == times[i] + 1;
    }
  }
  packer->order.size = (size_t)count;
  *form = synchronous ? CHL_NUMERATOR_SYNCHRONOUS : CHL_NUMERATOR_CYCLIC;
  return CHL_OK;
}

// The pdf's column among those from `first` on, added if need be. `pdf_columns` is never wiped: an
// entry counts only if the column that it names confirms it.
static int32_t find_column(chl_numerator_packer *packer, int32_t pdf, size_t first) {
  chl_ints *pdfs = &packer->column_pdfs;
  int32_t *column = &packer->pdf_columns.data[pdf];
  if ((size_t)*column < first || (size_t)*column >= pdfs->size || pdfs->data[*column] != pdf) {
    *column = (int32_t)pdfs->size;
    pdfs->data[pdfs->size++] = pdf;
  }
  return *column;
}

static void list_outgoing_arcs(chl_numerator_packer *packer, const chl_fst *graph, int32_t form) {
  size_t first_column = 0, num_arcs = 0, num_times = 0;
  for (size_t i = 0; i < packer->order.size; i++) {
    if (form == CHL_NUMERATOR_SYNCHRONOUS && (size_t)packer->times.data[i] == num_times) {
      first_column = packer->column_pdfs.size;
      packer->frame_states.data[num_times] = (int32_t)i;
      packer->frame_columns.data[num_times++] = (int32_t)first_column;
    }
    packer->out_begin.data[i] = (int32_t)num_arcs;
    const chl_arc *end = chl_arcs_end(graph, packer->order.data[i]);
    for (const chl_arc *arc = chl_arcs_begin(graph, packer->order.data[i]); arc != end; arc++) {
      packer->out_arcs.data[num_arcs++] =
          (chl_packed_arc){packer->numbers.data[arc->next],
                           find_column(packer, arc->ilabel - 1, first_column), -arc->weight.graph};
    }
  }
  packer->out_begin.data[packer->order.size] = (int32_t)num_arcs;
  packer->out_arcs.size = num_arcs;
  packer->frame_states.size = packer->frame_columns.size = num_times;
}

static chl_status analyse(chl_packed_sequence *sizes, chl_numerator_packer *packer,
                          const chl_fst *graph, int32_t num_pdfs) {
  const size_t num_arcs = chl_fst_num_arcs(graph), num_states = (size_t)graph->num_states;
  if (num_arcs >= INT32_MAX) return chl_fail(CHL_LIMIT, "the numerator has over 2^31 arcs");
  CHL_TRY(number_states(&sizes->form, packer, graph));
  CHL_TRY(chl_vec_resize_zeroed(&packer->pdf_columns, (size_t)num_pdfs));
  CHL_TRY(chl_vec_reserve(&packer->column_pdfs, num_arcs));
  CHL_TRY(chl_vec_reserve(&packer->out_arcs, num_arcs));
  CHL_TRY(chl_vec_reserve(&packer->out_begin, num_states + 1));
  CHL_TRY(chl_vec_reserve(&packer->frame_states, num_states));
  CHL_TRY(chl_vec_reserve(&packer->frame_columns, num_states));
  packer->column_pdfs.size = 0;
  list_outgoing_arcs(packer, graph, sizes->form);
  sizes->num_states = (int32_t)packer->order.size;
  sizes->num_arcs = (int32_t)packer->out_arcs.size;
  sizes->num_columns = (int32_t)packer->column_pdfs.size;
  return CHL_OK;
}

// Times that the graph never reaches have nothing, so their first item is the end.
static void write_frame_table(int32_t *out, size_t size, const chl_ints *firsts, int32_t end) {
  for (size_t t = 0; t < size; t++) out[t] = t < firsts->size ? firsts->data[t] : end;
}

// A counting sort by destination. `begin` starts as zeros.
static void write_incoming_arcs(int32_t *begin, chl_packed_arc *arcs, const chl_numerator *n) {
  const int32_t num_states = n->sizes.num_states;
  for (int32_t a = 0; a < n->sizes.num_arcs; a++) begin[n->out_arcs[a].state]++;
  for (int32_t state = 0; state < num_states; state++) begin[state + 1] += begin[state];
  for (int32_t state = num_states; state-- > 0;) {
    for (int32_t a = n->out_begin[state + 1]; a-- > n->out_begin[state];) {
      const chl_packed_arc arc = n->out_arcs[a];
      arcs[--begin[arc.state]] = (chl_packed_arc){state, arc.column, arc.log_prob};
    }
  }
}

// The view's arrays are in memory that the packer has just added, so it may write them.
static void write_arrays(const chl_numerator *n, const chl_numerator_packer *packer,
                         const chl_fst *graph) {
  const size_t num_states = (size_t)n->sizes.num_states, frames = (size_t)n->sizes.frames;
  if (n->sizes.form == CHL_NUMERATOR_SYNCHRONOUS) {
    write_frame_table((int32_t *)n->frame_states, frames + 2, &packer->frame_states,
                      n->sizes.num_states);
    write_frame_table((int32_t *)n->frame_columns, frames + 1, &packer->frame_columns,
                      n->sizes.num_columns);
  }
  for (size_t i = 0; i < num_states; i++) {
    ((float *)n->final)[i] = -graph->final[packer->order.data[i]].graph;
  }
  if (n->sizes.num_arcs == 0) return;
  memcpy((int32_t *)n->column_pdfs, packer->column_pdfs.data, 4 * packer->column_pdfs.size);
  memcpy((int32_t *)n->out_begin, packer->out_begin.data, 4 * (num_states + 1));
  memcpy((chl_packed_arc *)n->out_arcs, packer->out_arcs.data,
         packer->out_arcs.size * sizeof(chl_packed_arc));
  write_incoming_arcs((int32_t *)n->in_begin, (chl_packed_arc *)n->in_arcs, n);
}

chl_status chl_pack_numerator(chl_ints *words, chl_packed_sequence *sizes,
                              chl_numerator_packer *packer, const chl_fst *graph,
                              int32_t num_pdfs) {
  // An empty graph is a cyclic one with no states, and so no path.
  sizes->form = graph == NULL ? CHL_NUMERATOR_ABSENT : CHL_NUMERATOR_CYCLIC;
  if (graph != NULL && !chl_fst_is_empty(graph)) {
    bool has_epsilons = false;
    CHL_TRY(check_graph(&has_epsilons, graph, num_pdfs));
    if (has_epsilons) {
      CHL_TRY(chl_context(chl_fst_sum_epsilons(&packer->without_epsilons, graph), "the numerator"));
      graph = &packer->without_epsilons;
    }
    CHL_TRY(analyse(sizes, packer, graph, num_pdfs));
  }
  CHL_TRY(chl_vec_resize_zeroed(words, (size_t)(sizes->first_word + chl_sequence_words(sizes))));
  const chl_numerator view = chl_numerator_at(sizes, words->data + sizes->first_word);
  if (graph != NULL) write_arrays(&view, packer, graph);
  return CHL_OK;
}

void chl_numerator_packer_clear(chl_numerator_packer *packer) {
  chl_fst_clear(&packer->without_epsilons);
  chl_vec_clear(&packer->order);
  chl_vec_clear(&packer->numbers);
  chl_vec_clear(&packer->times);
  chl_vec_clear(&packer->column_pdfs);
  chl_vec_clear(&packer->pdf_columns);
  chl_vec_clear(&packer->out_arcs);
  chl_vec_clear(&packer->out_begin);
  chl_vec_clear(&packer->frame_states);
  chl_vec_clear(&packer->frame_columns);
}
