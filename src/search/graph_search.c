// A frame is a few passes over flat arrays, so that loads are issued long before they are needed
// and the inner loops have no branch on a cost:
//
//   1. List the tokens within the beam, and prefetch their arcs.
//   2. Score all those arcs, keeping as candidates the ones near the best token's best.
//   3. Merge the candidates by state into the new tokens, with a link for each.
//   4. Follow epsilon arcs from the highest states down. Each token is then expanded once, with its
//      final cost, and the links come out in topological order.
//
// Token i is node `frontier + i` of the trellis, which holds its cost.
#include "search/graph_search.h"

#include "base/macros.h"
#include "search/beam.h"

typedef struct {
  int32_t node, first_arc, end_arc;
  float cost;
} source;

typedef struct {
  int32_t node, arc;
  float total;
} candidate;

struct chl_graph_search {
  const chl_frozen_graph *graph;
  chl_trellis *trellis;
  chl_search_options options;

  chl_ints states;  // Of the tokens.
  chl_token_table table;
  CHL_VEC(source) sources;
  CHL_VEC(candidate) candidates;
  chl_floats costs;
  // The tokens that wait for pass 4, as a linked list for each height.
  chl_ints first_waiting, next_waiting;
  int32_t highest_waiting;
};

chl_status chl_graph_search_new(chl_graph_search **out, const chl_frozen_graph *graph,
                                chl_trellis *trellis) {
  chl_graph_search *search = *out = chl_alloc_zeroed(1, sizeof *search);
  if (search == NULL) return CHL_NOMEM;
  search->graph = graph;
  search->trellis = trellis;
  return CHL_OK;
}

void chl_graph_search_free(chl_graph_search *search) {
  if (search == NULL) return;
  chl_vec_clear(&search->states);
  chl_vec_clear(&search->table.slots);
  chl_vec_clear(&search->sources);
  chl_vec_clear(&search->candidates);
  chl_vec_clear(&search->costs);
  chl_vec_clear(&search->first_waiting);
  chl_vec_clear(&search->next_waiting);
  chl_free(search);
}

// The state's slot, or the free one where it belongs.
static inline int32_t *probe(const chl_token_table *table, const int32_t *states, int32_t state) {
  size_t slot = chl_token_table_first(table, (uint32_t)state);
  for (;; slot = chl_token_table_next(table, slot)) {
    int32_t *index = &table->slots.data[slot];
    if (*index < 0 || states[*index] == state) return index;
  }
}

static chl_status rebuild_table(chl_graph_search *search, size_t count) {
  CHL_TRY(chl_token_table_reset(&search->table, count));
  for (size_t i = 0; i < search->states.size; i++) {
    *probe(&search->table, search->states.data, search->states.data[i]) = (int32_t)i;
  }
  return CHL_OK;
}

// For `count` more links, each of which may bring a token.
static chl_status make_room(chl_graph_search *search, size_t count) {
  const size_t total = search->states.size + count;
  CHL_TRY(chl_trellis_reserve(search->trellis, count, count));
  CHL_TRY(chl_vec_reserve(&search->states, total));
  CHL_TRY(chl_vec_reserve(&search->next_waiting, total));
  return 2 * total > search->table.slots.size ? rebuild_table(search, total) : CHL_OK;
}

// Records a link into the token of `state`, making that if need be. There is room.
static inline void arrive(chl_graph_search *search, int32_t state, chl_link link) {
  chl_trellis *trellis = search->trellis;
  int32_t *index = probe(&search->table, search->states.data, state);
  const chl_node reached = {link.total, (int32_t)trellis->links.size};
  if (*index < 0) {
    __builtin_prefetch(&search->graph->states.data[state]);
    *index = (int32_t)search->states.size;
    search->states.data[search->states.size++] = state;
    trellis->nodes.data[trellis->nodes.size++] = reached;
  }
  link.to = trellis->frontier + *index;
  chl_node *node = &trellis->nodes.data[link.to];
  *node = link.total < node->cost ? reached : *node;
  trellis->links.data[trellis->links.size++] = link;
}

// Queues those of the tokens from `first` on that have epsilon arcs.
static void queue_tokens(chl_graph_search *search, size_t first) {
  for (size_t i = first; i < search->states.size; i++) {
    const chl_frozen_state *state = &search->graph->states.data[search->states.data[i]];
    if (state->height == 0) continue;
    __builtin_prefetch(&search->graph->arcs.data[state->first_epsilon]);
    search->next_waiting.data[i] = search->first_waiting.data[state->height];
    search->first_waiting.data[state->height] = (int32_t)i;
    search->highest_waiting = CHL_MAX(search->highest_waiting, state->height);
  }
}

static chl_status expand_epsilons(chl_graph_search *search, int32_t token, float limit) {
  const chl_frozen_state *state = &search->graph->states.data[search->states.data[token]];
  const int32_t node = search->trellis->frontier + token;
  const float cost = search->trellis->nodes.data[node].cost;
  for (int32_t i = state->first_epsilon; i < state[1].first_arc; i++) {
    const chl_frozen_arc *arc = &search->graph->arcs.data[i];
    if (!(cost + arc->cost < limit)) continue;
    CHL_TRY(make_room(search, 1));
    arrive(search, arc->next,
           (chl_link){.from = node, .total = cost + arc->cost, .graph = arc->cost, .input = i + 1});
  }
  return CHL_OK;
}

static chl_status follow_epsilons(chl_graph_search *search, float limit) {
  search->highest_waiting = 0;
  queue_tokens(search, 0);
  for (int32_t height = search->highest_waiting; height > 0; height--) {
    const size_t old_count = search->states.size;
    int32_t token = search->first_waiting.data[height];
    for (; token >= 0; token = search->next_waiting.data[token]) {
      CHL_TRY(expand_epsilons(search, token, limit));
    }
    search->first_waiting.data[height] = -1;
    queue_tokens(search, old_count);
  }
  return CHL_OK;
}

chl_status chl_graph_search_start(chl_graph_search *search, const chl_search_options *options) {
  search->options = *options;
  CHL_TRY(chl_vec_resize(&search->first_waiting, (size_t)search->graph->max_height + 1));
  memset(search->first_waiting.data, 0xff, search->first_waiting.size * sizeof(int32_t));
  CHL_TRY(chl_vec_assign(&search->states, &search->graph->start, 1));
  CHL_TRY(chl_vec_reserve(&search->next_waiting, 1));
  CHL_TRY(rebuild_table(search, 1));
  return follow_epsilons(search, options->beam);
}

typedef struct {
  size_t best_token;
  float best, cutoff;
  float beam;  // For the tokens to come.
} frame_beam;

static chl_status choose_beam(frame_beam *out, chl_graph_search *search) {
  const chl_search_options *options = &search->options;
  const chl_node *nodes = search->trellis->nodes.data + search->trellis->frontier;
  const size_t count = search->states.size;
  *out = (frame_beam){.best = INFINITY, .beam = options->beam};
  for (size_t i = 0; i < count; i++) {
    if (nodes[i].cost < out->best) {
      out->best = nodes[i].cost;
      out->best_token = i;
    }
  }
  out->cutoff = out->best + options->beam;
  CHL_TRY(chl_vec_resize(&search->costs, count));
  size_t within = 0;
  for (size_t i = 0; i < count; i++) {
    search->costs.data[i] = nodes[i].cost;
    within += nodes[i].cost <= out->cutoff;
  }
  size_t rank = (size_t)options->max_active;
  if (within <= rank) {
    rank = CHL_MIN(rank, (size_t)options->min_active);
    if (within > rank) return CHL_OK;
  }
  out->cutoff = rank < count ? chl_select_cost(search->costs.data, count, rank) : INFINITY;
  out->beam = out->cutoff - out->best + options->beam_delta;
  return CHL_OK;
}

static chl_status list_sources(chl_graph_search *search, const frame_beam *beam) {
  const int32_t frontier = search->trellis->frontier;
  const chl_node *nodes = search->trellis->nodes.data + frontier;
  CHL_TRY(chl_vec_reserve(&search->sources, search->states.size));
  source *sources = search->sources.data;
  size_t count = 0, num_arcs = 0;
  for (size_t i = 0; i < search->states.size; i++) {
    sources[count].node = (int32_t)i;
    count += nodes[i].cost <= beam->cutoff;
  }
  for (size_t i = 0; i < count; i++) {
    const int32_t token = sources[i].node;
    const chl_frozen_state *state = &search->graph->states.data[search->states.data[token]];
    __builtin_prefetch(&search->graph->arcs.data[state->first_arc]);
    sources[i] = (source){frontier + token, state->first_arc, state->first_epsilon,
                          nodes[token].cost - beam->best};
    num_arcs += (size_t)(state->first_epsilon - state->first_arc);
  }
  search->sources.size = count;
  return chl_vec_reserve(&search->candidates, num_arcs + 1);
}

// Returns the cost beyond which no token is wanted.
static float score_arcs(chl_graph_search *search, const frame_beam *beam, const float *scores) {
  const chl_frozen_arc *arcs = search->graph->arcs.data;
  const float scale = search->options.acoustic_scale;
  const chl_frozen_state *state =
      &search->graph->states.data[search->states.data[beam->best_token]];
  float best = INFINITY;
  for (int32_t i = state->first_arc; i < state->first_epsilon; i++) {
    const float total = arcs[i].cost - scale * scores[arcs[i].column];
    best = CHL_MIN(total, best);
  }
  const float limit = best + beam->beam;
  candidate *next = search->candidates.data;
  for (size_t s = 0; s < search->sources.size; s++) {
    const source from = search->sources.data[s];
    for (int32_t i = from.first_arc; i < from.end_arc; i++) {
      const float total = from.cost + (arcs[i].cost - scale * scores[arcs[i].column]);
      *next = (candidate){from.node, i, total};
      next += total < limit;
    }
  }
  search->candidates.size = (size_t)(next - search->candidates.data);
  for (const candidate *c = search->candidates.data; c < next; c++) best = CHL_MIN(c->total, best);
  return best + beam->beam;
}

static chl_status merge_candidates(chl_graph_search *search, const float *scores, float limit) {
  const size_t count = search->candidates.size;
  search->states.size = 0;
  CHL_TRY(rebuild_table(search, count));
  CHL_TRY(make_room(search, count));
  search->trellis->frontier = (int32_t)search->trellis->nodes.size;
  for (const candidate *c = search->candidates.data; c < search->candidates.data + count; c++) {
    if (c->total > limit) continue;
    const chl_frozen_arc *arc = &search->graph->arcs.data[c->arc];
    arrive(search, arc->next,
           (chl_link){.from = c->node,
                      .total = c->total,
                      .graph = arc->cost,
                      .acoustic = -search->options.acoustic_scale * scores[arc->column],
                      .input = c->arc + 1});
  }
  return CHL_OK;
}

chl_status chl_graph_search_advance(chl_graph_search *search, const float *scores) {
  frame_beam beam;
  CHL_TRY(choose_beam(&beam, search));
  CHL_TRY(list_sources(search, &beam));
  const float limit = score_arcs(search, &beam, scores);
  if (search->candidates.size == 0) return CHL_END;
  CHL_TRY(merge_candidates(search, scores, limit));
  return follow_epsilons(search, limit);
}

chl_status chl_graph_search_finish(chl_graph_search *search) {
  const chl_frozen_state *states = search->graph->states.data;
  chl_trellis *trellis = search->trellis;
  const int32_t frontier = trellis->frontier;
  CHL_TRY(chl_vec_resize(&search->costs, search->states.size));
  bool can_end = false;
  for (size_t i = 0; i < search->states.size; i++) {
    search->costs.data[i] = states[search->states.data[i]].final_cost;
    can_end |= trellis->nodes.data[(size_t)frontier + i].cost + search->costs.data[i] < INFINITY;
  }
  return can_end ? chl_trellis_end(trellis, search->costs.data) : CHL_END;
}
