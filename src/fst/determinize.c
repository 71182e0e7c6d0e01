#include "fst/determinize.h"

#include "base/macros.h"
#include "fst/acceptor_arcs.h"
#include "fst/connect.h"
#include "fst/epsilon.h"
#include "fst/explorer.h"

static const float RESIDUAL_STEP = 1.0F / 1024;

// A subset lists its members by increasing state. The least residual is zero.
typedef struct {
  int32_t state;
  float residual;
} member;

typedef struct {
  const chl_fst *fst;
  chl_explorer subsets;
  chl_acceptor_arcs moves;  // The arcs of a subset's members, with their residuals added.
  chl_sizes latest_move;    // For each state, where `moves` last got one that leads to it.
  CHL_VEC(member) target;
  bool dropped_arc;  // One of infinite cost, which may leave a dead end.
} determinizer;

// Members often share moves. Catching most repeats here keeps the sort short. An entry of
// `latest_move` may be left from another subset, so the move that it names is checked.
static void add_move(determinizer *d, chl_acceptor_arc move) {
  size_t *latest = &d->latest_move.data[move.next];
  chl_acceptor_arc *moves = d->moves.data;
  if (*latest < d->moves.size && moves[*latest].next == move.next &&
      moves[*latest].label == move.label) {
    moves[*latest].cost = CHL_MIN(moves[*latest].cost, move.cost);
  } else {
    *latest = d->moves.size++;
    moves[*latest] = move;
  }
}

// Sets the final cost of a subset, and `moves` to the sorted arcs of its members.
static chl_status gather_moves(determinizer *d, int32_t subset) {
  size_t size;
  const member *members = chl_intern_key(&d->subsets.keys, subset, &size);
  float final = INFINITY;
  d->moves.size = 0;
  for (const member *m = members; m != members + size / sizeof *m; m++) {
    final = CHL_MIN(final, m->residual + d->fst->final[m->state].graph);
    const chl_arc *arc = chl_arcs_begin(d->fst, m->state), *end = chl_arcs_end(d->fst, m->state);
    CHL_TRY(chl_vec_reserve(&d->moves, d->moves.size + (size_t)(end - arc)));
    for (; arc != end; arc++) {
      const float cost = m->residual + arc->weight.graph;
      if (cost < INFINITY) {
        add_move(d, (chl_acceptor_arc){arc->ilabel, arc->next, cost});
      } else {
        d->dropped_arc = true;
      }
    }
  }
  if (final < INFINITY) chl_builder_set_final(&d->subsets.builder, subset, chl_tropical(final));
  chl_sort_acceptor_arcs(d->moves.data, d->moves.size);
  return CHL_OK;
}

// Adds one arc for sorted moves that share a label.
static chl_status add_arc(determinizer *d, int32_t subset, const chl_acceptor_arc *moves,
                          size_t count) {
  float least = moves[0].cost;
  for (size_t i = 1; i < count; i++) least = CHL_MIN(least, moves[i].cost);
  CHL_TRY(chl_vec_reserve(&d->target, count));
  size_t size = 0;
  for (size_t i = 0; i < count; i++) {
    if (i > 0 && moves[i].next == moves[i - 1].next) continue;  // The cheapest came first.
    d->target.data[size++] =
        (member){moves[i].next, chl_round_cost(moves[i].cost - least, RESIDUAL_STEP)};
  }
  return chl_explorer_add_arc(&d->subsets, subset, moves[0].label, least, d->target.data,
                              size * sizeof(member));
}

static chl_status explore(determinizer *d) {
  CHL_TRY(chl_vec_resize_zeroed(&d->latest_move, (size_t)d->fst->num_states));
  const member start = {d->fst->start, 0};
  int32_t subset;
  CHL_TRY(chl_explorer_name(&subset, &d->subsets, &start, sizeof start));
  for (; subset < chl_explorer_count(&d->subsets); subset++) {
    CHL_TRY(gather_moves(d, subset));
    const chl_acceptor_arc *moves = d->moves.data;
    for (size_t begin = 0, end = 0; begin < d->moves.size; begin = end) {
      while (end < d->moves.size && moves[end].label == moves[begin].label) end++;
      CHL_TRY(add_arc(d, subset, moves + begin, end - begin));
    }
  }
  return CHL_OK;
}

chl_status chl_fst_determinize(chl_fst *fst, int32_t max_states) {
  CHL_TRY(chl_fst_require_tropical_acceptor(fst, "determinisation"));
  if (fst->num_states > max_states) {
    return chl_fail(CHL_LIMIT, "determinisation: the graph has %d states, over the limit of %d",
                    fst->num_states, max_states);
  }
  if (chl_fst_has_epsilons(fst)) CHL_TRY(chl_fst_remove_epsilons(fst));
  if (chl_fst_is_empty(fst)) return CHL_OK;
  determinizer d = {.fst = fst, .subsets.max_states = max_states};
  const chl_status status = chl_context(explore(&d), "determinisation");
  chl_vec_clear(&d.moves);
  chl_vec_clear(&d.latest_move);
  chl_vec_clear(&d.target);
  CHL_TRY(chl_explorer_finish(fst, &d.subsets, status));
  return d.dropped_arc ? chl_fst_connect(fst) : CHL_OK;
}
