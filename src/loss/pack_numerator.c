// Most states have one or two arcs, so a loop over a state's arcs would mostly cost its
// mispredicted exit. The loops here run over all the arcs at once instead, and do not branch on
// them.
#include "loss/pack_numerator.h"

#include "base/macros.h"
#include "fst/breadth_first.h"
#include "fst/sum_epsilons.h"

static chl_status check_cost(float cost, int32_t state) {
  if (cost > -INFINITY) return CHL_OK;
  return chl_fail(CHL_INVALID, "state %d of the numerator has the cost %g", state, cost);
}

static chl_status name_the_fault(const chl_fst *graph, int32_t num_pdfs) {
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
    }
  }
  return CHL_OK;
}

// Also sizes pdf_serials, by the largest label: a damaged example may claim a huge num_pdfs.
static chl_status check_graph(bool *has_epsilons, chl_numerator_packer *packer,
                              const chl_fst *graph, int32_t num_pdfs) {
  if (graph->kind != CHL_FST_TROPICAL) {
    return chl_fail(CHL_INVALID, "the numerator is a lattice, not a graph over pdfs");
  }
  bool valid = true, epsilons = false;
  uint32_t highest = 0;
  for (int32_t s = 0; s < graph->num_states; s++) valid &= graph->final[s].graph > -INFINITY;
  for (size_t a = 0; a < chl_fst_num_arcs(graph); a++) {
    const chl_arc *arc = &graph->arcs[a];
    valid &= arc->weight.graph > -INFINITY;
    highest = CHL_MAX(highest, (uint32_t)arc->ilabel);
    epsilons |= arc->ilabel == CHL_EPSILON;
  }
  *has_epsilons = epsilons;
  if (!valid || highest > (uint32_t)num_pdfs) return name_the_fault(graph, num_pdfs);
  return chl_vec_resize_zeroed(&packer->pdf_serials, CHL_MAX(packer->pdf_serials.size, highest));
}

static chl_status find_sources(chl_numerator_packer *packer, const chl_fst *graph) {
  const size_t num_arcs = chl_fst_num_arcs(graph);
  if (num_arcs >= INT32_MAX) return chl_fail(CHL_LIMIT, "the numerator has over 2^31 arcs");
  CHL_TRY(chl_vec_resize(&packer->sources, num_arcs + 1));
  int32_t *sources = memset(packer->sources.data, 0, (num_arcs + 1) * sizeof *sources);
  for (int32_t s = 0; s < graph->num_states; s++) sources[graph->arc_begin[s]] = s;
  for (size_t a = 1; a < num_arcs; a++) sources[a] = CHL_MAX(sources[a], sources[a - 1]);
  return CHL_OK;
}

// Whether chl_fst_sort_breadth_first would change nothing, as with the supervisions of Kaldi's egs.
static bool is_breadth_first(const chl_fst *graph, const int32_t *sources) {
  bool sorted = graph->start == 0;
  int32_t last_found = 0;
  for (size_t a = 0; a < chl_fst_num_arcs(graph); a++) {
    sorted &= (sources[a] <= last_found) & (graph->arcs[a].next <= last_found + 1);
    last_found = CHL_MAX(last_found, graph->arcs[a].next);
  }
  return sorted && last_found == graph->num_states - 1;
}

// Replaces *graph, if need be, with one that has no epsilons and is sorted breadth first.
static chl_status normalise(const chl_fst **graph, chl_numerator_packer *packer, int32_t num_pdfs) {
  bool has_epsilons = false;
  CHL_TRY(check_graph(&has_epsilons, packer, *graph, num_pdfs));
  if (has_epsilons) {
    CHL_TRY(chl_context(chl_fst_sum_epsilons(&packer->copy, *graph), "the numerator"));
  } else {
    CHL_TRY(find_sources(packer, *graph));
    if (is_breadth_first(*graph, packer->sources.data)) return CHL_OK;
    CHL_TRY(chl_fst_copy(&packer->copy, *graph));
  }
  *graph = &packer->copy;
  CHL_TRY(chl_fst_sort_breadth_first(&packer->copy));
  return find_sources(packer, *graph);
}

// Returns the form: synchronous if every arc takes one step in time.
static int32_t find_times(int32_t *times, const chl_fst *graph, const int32_t *sources) {
  int32_t last_found = times[0] = 0;
  for (size_t a = 0; a < chl_fst_num_arcs(graph); a++) {
    const int32_t time = times[sources[a]] + 1, next = graph->arcs[a].next;
    times[last_found + 1] = time;  // Overwritten unless this arc finds that state.
    if (times[next] != time) return CHL_NUMERATOR_CYCLIC;
    last_found = CHL_MAX(last_found, next);
  }
  return CHL_NUMERATOR_SYNCHRONOUS;
}

// Gives each pdf one column. Few arcs bring a new pdf, so here a branch is well predicted.
static void list_cyclic_arcs(chl_numerator_packer *packer, const chl_fst *graph) {
  const int64_t base = packer->num_serials;
  int64_t count = 0, *serials = packer->pdf_serials.data;
  for (size_t a = 0; a < packer->out_arcs.size; a++) {
    const chl_arc *arc = &graph->arcs[a];
    int64_t *serial = &serials[arc->ilabel - 1];
    if (*serial <= base) {
      packer->column_pdfs.data[count++] = arc->ilabel - 1;
      *serial = base + count;
    }
    packer->out_arcs.data[a] =
        (chl_packed_arc){arc->next, (int32_t)(*serial - base - 1), -arc->weight.graph};
  }
  packer->column_pdfs.size = (size_t)count;
  packer->num_serials += count;
}

// Gives each pdf a column for each frame that has it.
static void list_synchronous_arcs(chl_numerator_packer *packer, const chl_fst *graph) {
  const int64_t base = packer->num_serials;
  int64_t count = 0, first_of_frame = 0;
  int32_t frame = 0;
  for (size_t a = 0; a < packer->out_arcs.size; a++) {
    const chl_arc *arc = &graph->arcs[a];
    const int32_t time = packer->times.data[packer->sources.data[a]];
    first_of_frame = CHL_MAX(first_of_frame, count * (time != frame));
    frame = time;
    int64_t *serial = &packer->pdf_serials.data[arc->ilabel - 1];
    const bool is_new = *serial <= base + first_of_frame;
    // These are overwritten unless the column is new.
    packer->column_pdfs.data[count] = arc->ilabel - 1;
    packer->column_times.data[count] = time;
    count += is_new;
    *serial = CHL_MAX(*serial, (base + count) * is_new);
    packer->out_arcs.data[a] =
        (chl_packed_arc){arc->next, (int32_t)(*serial - base - 1), -arc->weight.graph};
  }
  packer->column_pdfs.size = (size_t)count;
  packer->num_serials += count;
}

static chl_status analyse(chl_packed_sequence *sizes, chl_numerator_packer *packer,
                          const chl_fst *graph) {
  const size_t num_arcs = chl_fst_num_arcs(graph), num_states = (size_t)graph->num_states;
  CHL_TRY(chl_vec_reserve(&packer->times, num_states + 1));
  CHL_TRY(chl_vec_reserve(&packer->column_pdfs, num_arcs));
  CHL_TRY(chl_vec_reserve(&packer->column_times, num_arcs));
  CHL_TRY(chl_vec_resize(&packer->out_arcs, num_arcs));
  sizes->form = find_times(packer->times.data, graph, packer->sources.data);
  (sizes->form == CHL_NUMERATOR_CYCLIC ? list_cyclic_arcs : list_synchronous_arcs)(packer, graph);
  sizes->num_states = graph->num_states;
  sizes->num_arcs = (int32_t)num_arcs;
  sizes->num_columns = (int32_t)packer->column_pdfs.size;
  return CHL_OK;
}

// The first of the items at each of `size` times. Their times rise in steps of at most one, and the
// times after the last begin at the end.
static void write_frame_table(int32_t *out, size_t size, const int32_t *times, int32_t count) {
  for (size_t t = 0; t < size; t++) out[t] = count;
  for (int32_t i = count; i-- > 0;) {
    if ((size_t)times[i] < size) out[times[i]] = i;
  }
}

// A counting sort by destination. `begin` starts as zeros.
static void write_incoming_arcs(int32_t *begin, chl_packed_arc *arcs, const chl_numerator *n,
                                const int32_t *sources) {
  const int32_t num_states = n->sizes.num_states, num_arcs = n->sizes.num_arcs;
  for (int32_t a = 0; a < num_arcs; a++) begin[n->out_arcs[a].state]++;
  for (int32_t state = 0, sum = 0; state <= num_states; state++) begin[state] = sum += begin[state];
  for (int32_t a = num_arcs; a-- > 0;) {
    const chl_packed_arc arc = n->out_arcs[a];
    arcs[--begin[arc.state]] = (chl_packed_arc){sources[a], arc.column, arc.log_prob};
  }
}

// The view's arrays are in memory that the packer has just added, so it may write them.
static void write_arrays(const chl_numerator *n, const chl_numerator_packer *packer,
                         const chl_fst *graph) {
  const size_t num_states = (size_t)n->sizes.num_states, frames = (size_t)n->sizes.frames;
  if (n->sizes.form == CHL_NUMERATOR_SYNCHRONOUS) {
    write_frame_table((int32_t *)n->frame_states, frames + 2, packer->times.data,
                      n->sizes.num_states);
    write_frame_table((int32_t *)n->frame_columns, frames + 1, packer->column_times.data,
                      n->sizes.num_columns);
  }
  for (size_t s = 0; s < num_states; s++) {
    ((float *)n->final)[s] = -graph->final[s].graph;
    ((int32_t *)n->out_begin)[s + 1] = (int32_t)graph->arc_begin[s + 1];
  }
  if (n->sizes.num_arcs == 0) return;
  memcpy((int32_t *)n->column_pdfs, packer->column_pdfs.data, 4 * packer->column_pdfs.size);
  memcpy((chl_packed_arc *)n->out_arcs, packer->out_arcs.data,
         packer->out_arcs.size * sizeof(chl_packed_arc));
  write_incoming_arcs((int32_t *)n->in_begin, (chl_packed_arc *)n->in_arcs, n,
                      packer->sources.data);
}

static void find_widths(chl_packed_sequence *sizes, const chl_numerator *n) {
  const int32_t last = sizes->form == CHL_NUMERATOR_SYNCHRONOUS ? sizes->frames : 0;
  for (int32_t t = 0; t <= last; t++) {
    const chl_index_range states = chl_states_at(n, t);
    const chl_index_range columns = chl_columns_at(n, CHL_MIN(t, sizes->frames - 1));
    sizes->state_width = CHL_MAX(sizes->state_width, states.end - states.begin);
    sizes->column_width = CHL_MAX(sizes->column_width, columns.end - columns.begin);
  }
}

chl_status chl_pack_numerator(chl_ints *words, chl_packed_sequence *sizes,
                              chl_numerator_packer *packer, const chl_fst *graph,
                              int32_t num_pdfs) {
  // An empty graph is a cyclic one with no states, and so no path.
  sizes->form = graph == NULL ? CHL_NUMERATOR_ABSENT : CHL_NUMERATOR_CYCLIC;
  if (graph != NULL && !chl_fst_is_empty(graph)) {
    CHL_TRY(normalise(&graph, packer, num_pdfs));
    CHL_TRY(analyse(sizes, packer, graph));
  }
  CHL_TRY(chl_vec_resize_zeroed(words, (size_t)(sizes->first_word + chl_sequence_words(sizes))));
  const chl_numerator view = chl_numerator_at(sizes, words->data + sizes->first_word);
  if (graph != NULL) write_arrays(&view, packer, graph);
  find_widths(sizes, &view);
  return CHL_OK;
}

void chl_numerator_packer_clear(chl_numerator_packer *packer) {
  chl_fst_clear(&packer->copy);
  chl_vec_clear(&packer->sources);
  chl_vec_clear(&packer->times);
  chl_vec_clear(&packer->column_pdfs);
  chl_vec_clear(&packer->column_times);
  chl_vec_clear(&packer->pdf_serials);
  chl_vec_clear(&packer->out_arcs);
}
