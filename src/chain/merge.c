// Kaldi merges constrained graphs in three steps: it concatenates them by epsilons, removes the
// epsilons, and numbers the states breadth first. On layered graphs (chain/frames.h) that comes to:
//
// - Each final state of a member takes, in place of its final cost, the arcs that begin the next
//   member, with that cost added. If that member begins with epsilons, the arcs are those of the
//   states they lead to, last epsilon first.
// - Of a state's arcs with one label and destination, the first stays and takes the least cost.
// - Each state's arcs are then reversed. In a member that was merged before, they already are.
// - The search finishes one member before it enters the next.
//
// So one breadth-first pass over each member writes the result directly.
#include "chain/merge.h"

#include "base/intern.h"
#include "base/macros.h"
#include "chain/counts.h"
#include "chain/frames.h"
#include "chain/overflow.h"

// Up to this many arcs, comparing every pair finds duplicates sooner than hashing does.
enum { FEW_ARCS = 32 };

typedef struct {
  const chl_fst *fst;
  chl_fst layered;  // What `fst` points to, if the member's own graph is not layered.
} member_graph;

typedef struct {
  chl_fst *out;
  int32_t num_written, num_found;  // States of `out`.
  size_t num_arcs;
  size_t member;  // The one being looked at.
  CHL_VEC(member_graph) graphs;
  chl_ints new_ids, queue;  // Of the current member's states.
  chl_floats final_costs;   // Of the states that ended the previous member.
  chl_intern seen;
} merger;

static void merger_clear(merger *m) {
  for (size_t i = 0; i < m->graphs.size; i++) chl_fst_clear(&m->graphs.data[i].layered);
  chl_vec_clear(&m->graphs);
  chl_vec_clear(&m->new_ids);
  chl_vec_clear(&m->queue);
  chl_vec_clear(&m->final_costs);
  chl_intern_clear(&m->seen);
}

static size_t count_entry_arcs(const chl_fst *fst) {
  if (!chl_begins_with_epsilon(fst)) return fst->arc_begin[1];
  size_t count = 0;
  for (const chl_arc *arc = fst->arcs; arc != chl_arcs_end(fst, 0); arc++) {
    count += fst->arc_begin[arc->next + 1] - fst->arc_begin[arc->next];
  }
  return count;
}

static size_t count_final_states(const chl_fst *fst) {
  int32_t first = fst->num_states;
  while (chl_fst_is_final(fst, first - 1)) first--;
  return (size_t)(fst->num_states - first);
}

// Finds a layered graph for each member, and makes room for the most that they can give.
static chl_status prepare(merger *m, const chl_supervision *const *members, size_t count) {
  CHL_TRY(chl_vec_resize_zeroed(&m->graphs, count));
  size_t num_states = 0, num_arcs = 0, num_entries = 1;
  for (m->member = 0; m->member < count; m->member++) {
    member_graph *graph = &m->graphs.data[m->member];
    const int64_t num_frames = chl_total_frames(CHL_COUNTS_OF(members[m->member]));
    graph->fst = &members[m->member]->fst;
    if (chl_count_layers(NULL, graph->fst) != num_frames) {
      CHL_TRY(chl_make_layered(&graph->layered, graph->fst, num_frames, true));
      graph->fst = &graph->layered;
    }
    num_states += (size_t)graph->fst->num_states;
    num_arcs += chl_fst_num_arcs(graph->fst) + num_entries * count_entry_arcs(graph->fst);
    num_entries = count_final_states(graph->fst);
    if (num_states > INT32_MAX || num_arcs > INT32_MAX) {
      return chl_fail(CHL_LIMIT, "the merged graph would have over %d states or arcs", INT32_MAX);
    }
  }
  return chl_fst_allocate(m->out, CHL_FST_TROPICAL, (int32_t)num_states, num_arcs);
}

// Adds `cost` to the arcs of a member's state, and appends them at `end`. Returns the new end.
static chl_arc *gather_arcs(chl_arc *end, const chl_fst *fst, int32_t state, float cost) {
  for (const chl_arc *arc = chl_arcs_begin(fst, state); arc != chl_arcs_end(fst, state); arc++) {
    *end++ = (chl_arc){arc->ilabel, arc->olabel, arc->next, chl_tropical(cost + arc->weight.graph)};
  }
  return end;
}

static chl_arc *gather_entry_arcs(chl_arc *end, const chl_fst *fst, float cost) {
  if (!chl_begins_with_epsilon(fst)) return gather_arcs(end, fst, 0, cost);
  for (const chl_arc *arc = chl_arcs_end(fst, 0); arc != fst->arcs;) {
    arc--;
    end = gather_arcs(end, fst, arc->next, cost + arc->weight.graph);
  }
  return end;
}

static chl_status drop_duplicates(size_t *count, chl_arc *arcs, chl_intern *seen) {
  const bool hashing = *count > FEW_ARCS;
  if (hashing) chl_intern_reset(seen);
  int32_t kept = 0;
  for (const chl_arc *arc = arcs; arc != arcs + *count; arc++) {
    int32_t first = 0;
    if (hashing) {
      const int32_t key[] = {arc->ilabel, arc->next};
      CHL_TRY(chl_intern_add(&first, seen, key, sizeof key));
    } else {
      while (first < kept && (arcs[first].next != arc->next || arcs[first].ilabel != arc->ilabel)) {
        first++;
      }
    }
    if (first == kept) {
      arcs[kept++] = *arc;
    } else if (arc->weight.graph < arcs[first].weight.graph) {
      arcs[first].weight = arc->weight;
    }
  }
  *count = (size_t)kept;
  return CHL_OK;
}

// Makes the arcs gathered up to `end` those of the next state, and queues the states they find.
static chl_status write_state(merger *m, const chl_arc *end, bool reverse) {
  chl_arc *arcs = m->out->arcs + m->num_arcs;
  size_t count = (size_t)(end - arcs);
  if (count > 1) CHL_TRY(drop_duplicates(&count, arcs, &m->seen));
  for (size_t i = 0; reverse && i < count / 2; i++) CHL_SWAP(arcs[i], arcs[count - 1 - i]);
  for (chl_arc *arc = arcs; arc != arcs + count; arc++) {
    int32_t *id = &m->new_ids.data[arc->next];
    if (*id == 0) {
      *id = m->num_found++;
      m->queue.data[m->queue.size++] = arc->next;
    }
    arc->next = *id;
  }
  m->out->arc_begin[m->num_written] = m->num_arcs;
  m->out->final[m->num_written++] = CHL_WEIGHT_ZERO;
  m->num_arcs += count;
  return CHL_OK;
}

// Writes the final states of the previous member, and all but the final states of this one.
static chl_status append_member(merger *m, const chl_fst *fst, bool reverse) {
  m->new_ids.size = m->queue.size = 0;
  CHL_TRY(chl_vec_resize_zeroed(&m->new_ids, (size_t)fst->num_states));
  CHL_TRY(chl_vec_reserve(&m->queue, (size_t)fst->num_states));
  for (size_t i = 0; i < m->final_costs.size; i++) {
    chl_arc *end = gather_entry_arcs(m->out->arcs + m->num_arcs, fst, m->final_costs.data[i]);
    for (const chl_arc *arc = m->out->arcs + m->num_arcs; arc != end; arc++) {
      if (!(arc->weight.graph > -INFINITY)) return chl_fail(CHL_INVALID, CHL_OVERFLOW_MESSAGE);
    }
    CHL_TRY(write_state(m, end, reverse));
  }
  m->final_costs.size = 0;
  for (size_t i = 0; i < m->queue.size; i++) {
    const int32_t state = m->queue.data[i];
    if (chl_fst_is_final(fst, state)) {
      CHL_TRY(chl_vec_push(&m->final_costs, fst->final[state].graph));
    } else {
      CHL_TRY(write_state(m, gather_arcs(m->out->arcs + m->num_arcs, fst, state, 0), reverse));
    }
  }
  return CHL_OK;
}

static chl_status concatenate(merger *m, const chl_supervision *const *members, size_t count) {
  CHL_TRY(prepare(m, members, count));
  m->num_found = 1;
  CHL_TRY(chl_vec_push(&m->final_costs, 0));
  for (m->member = 0; m->member < count; m->member++) {
    const bool is_single = members[m->member]->num_sequences == 1;
    CHL_TRY(append_member(m, m->graphs.data[m->member].fst, is_single));
  }
  for (size_t i = 0; i < m->final_costs.size; i++) {
    m->out->arc_begin[m->num_written] = m->num_arcs;
    m->out->final[m->num_written++] = chl_tropical(m->final_costs.data[i]);
  }
  m->out->arc_begin[m->num_written] = m->num_arcs;
  m->out->num_states = m->num_written;
  m->out->start = 0;
  return CHL_OK;
}

static chl_status list_graphs(chl_supervision *out, const chl_supervision *const *members,
                              size_t count) {
  out->borrows_graphs = true;
  for (size_t i = 0; i < count; i++) {
    CHL_TRY(chl_vec_append(&out->sequence_fsts, members[i]->sequence_fsts.data,
                           members[i]->sequence_fsts.size));
  }
  return CHL_OK;
}

static chl_status check_alike(const chl_supervision *member, const chl_supervision *first) {
  if (chl_supervision_is_constrained(member) != chl_supervision_is_constrained(first)) {
    return chl_fail(CHL_INVALID,
                    "cannot merge constrained supervision with unconstrained or end-to-end");
  }
  if (member->label_dim != first->label_dim) {
    return chl_fail(CHL_INVALID, "cannot merge label dimension %d with %d", member->label_dim,
                    first->label_dim);
  }
  return CHL_OK;
}

static chl_status merge(chl_supervision *out, merger *m, const chl_supervision *const *members,
                        size_t count) {
  if (count == 0) return chl_fail(CHL_INVALID, "there is no supervision to merge");
  if (count == 1) {
    CHL_TRY(chl_supervision_check(members[0]));
    return chl_supervision_copy(out, members[0]);
  }
  chl_counts total = {0};
  for (m->member = 0; m->member < count; m->member++) {
    CHL_TRY(check_alike(members[m->member], members[0]));
    CHL_TRY(chl_add_counts(&total, CHL_COUNTS_OF(members[m->member])));
  }
  CHL_SET_COUNTS(out, total);
  out->label_dim = members[0]->label_dim;
  return chl_supervision_is_constrained(members[0]) ? concatenate(m, members, count)
                                                    : list_graphs(out, members, count);
}

chl_status chl_merge_borrowing(chl_supervision *out, size_t *culprit,
                               const chl_supervision *const *members, size_t count) {
  chl_supervision_clear(out);
  merger m = {.out = &out->fst};
  const chl_status status = merge(out, &m, members, count);
  if (status != CHL_OK) chl_supervision_clear(out);
  if (culprit != NULL) *culprit = m.member < count ? m.member : 0;
  merger_clear(&m);
  return status;
}

chl_status chl_merge_supervisions(chl_supervision *out, size_t *culprit,
                                  const chl_supervision *const *members, size_t count) {
  CHL_TRY(chl_merge_borrowing(out, culprit, members, count));
  const chl_status status = chl_supervision_own_graphs(out);
  if (status != CHL_OK) chl_supervision_clear(out);
  return status;
}
