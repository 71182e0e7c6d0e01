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
  chl_ints chosen;  // Indices of tokens or candidates.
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
  chl_vec_clear(&search->chosen);
  chl_vec_clear(&search->costs);
  chl_vec_clear(&search->first_waiting);
  chl_vec_clear(&search->next_waiting);
  chl_free(search);
}

// The arrays that arrivals fill, copied out of the search so that they can stay in registers.
typedef struct {
  chl_token_table table;
  const chl_frozen_state *graph_states;
  int32_t *states;
  chl_node *nodes;  // The frontier's.
  chl_link *links;
  int32_t frontier, num_tokens, num_links;
} arrivals;

// The token of `state`. If there is none it is the next, whose place must exist.
static inline int32_t find_token(const arrivals *a, int32_t state) {
  a->states[a->num_tokens] = state;
  size_t slot = chl_token_table_first(&a->table, (uint32_t)state);
  for (;; slot = chl_token_table_next(&a->table, slot)) {
    const uint32_t token = CHL_MIN((uint32_t)a->table.slots.data[slot], (uint32_t)a->num_tokens);
    if (a->states[token] == state) return a->table.slots.data[slot] = (int32_t)token;
  }
}

static chl_status rebuild_table(chl_graph_search *search, size_t count) {
  CHL_TRY(chl_token_table_reset(&search->table, count));
  arrivals a = {.table = search->table, .states = search->states.data};
  for (; (size_t)a.num_tokens < search->states.size; a.num_tokens++) {
    (void)find_token(&a, a.states[a.num_tokens]);
  }
  return CHL_OK;
}

// Makes room for `count` more links, each of which may bring a token.
static inline chl_status begin_arrivals(arrivals *out, chl_graph_search *search, size_t count) {
  chl_trellis *trellis = search->trellis;
  const size_t total = search->states.size + count;
  CHL_TRY(chl_trellis_reserve(trellis, count, count));
  CHL_TRY(chl_vec_reserve(&search->states, total));
  if (2 * total > search->table.slots.size) CHL_TRY(rebuild_table(search, total));
  *out = (arrivals){.table = search->table,
                    .graph_states = search->graph->states.data,
                    .states = search->states.data,
                    .nodes = trellis->nodes.data + trellis->frontier,
                    .links = trellis->links.data,
                    .frontier = trellis->frontier,
                    .num_tokens = (int32_t)search->states.size,
                    .num_links = (int32_t)trellis->links.size};
  return CHL_OK;
}

static inline void end_arrivals(chl_graph_search *search, const arrivals *a) {
  search->states.size = (size_t)a->num_tokens;
  search->trellis->nodes.size = (size_t)a->frontier + (size_t)a->num_tokens;
  search->trellis->links.size = (size_t)a->num_links;
}

// Records the link of an arc into the token of its state, which it makes if need be.
static inline void arrive(arrivals *a, const chl_frozen_arc *arcs, candidate way, float acoustic) {
  const chl_frozen_arc arc = arcs[way.arc];
  __builtin_prefetch(&a->graph_states[arc.next]);
  a->nodes[a->num_tokens] = (chl_node){INFINITY, CHL_NO_LINK};
  const int32_t token = find_token(a, arc.next);
  a->num_tokens += token == a->num_tokens;
  chl_node *node = &a->nodes[token];
  // Of two arcs that tie, as homophones do, the later wins, as in Kaldi.
  node->best += (a->num_links - node->best) & -(way.total <= node->cost);
  node->cost = CHL_MIN(way.total, node->cost);
  a->links[a->num_links++] =
      (chl_link){way.node, a->frontier + token, way.total, arc.cost, acoustic, way.arc + 1, 0};
}

// Queues those of the tokens from `first` on that have epsilon arcs.
static chl_status queue_tokens(chl_graph_search *search, size_t first) {
  const chl_frozen_state *graph_states = search->graph->states.data;
  const int32_t *states = search->states.data;
  CHL_TRY(chl_vec_reserve(&search->next_waiting, search->states.size));
  CHL_TRY(chl_vec_reserve(&search->chosen, search->states.size));
  int32_t *chosen = search->chosen.data;
  size_t count = 0;
  for (size_t i = first; i < search->states.size; i++) {
    chosen[count] = (int32_t)i;
    count += graph_states[states[i]].height > 0;
  }
  for (size_t i = 0; i < count; i++) {
    const chl_frozen_state *state = &graph_states[states[chosen[i]]];
    __builtin_prefetch(&search->graph->arcs.data[state->first_epsilon]);
    search->next_waiting.data[chosen[i]] = search->first_waiting.data[state->height];
    search->first_waiting.data[state->height] = chosen[i];
    search->highest_waiting = CHL_MAX(search->highest_waiting, state->height);
  }
  return CHL_OK;
}

// Makes candidates of the epsilon arcs of the tokens of one height.
static chl_status score_epsilons(chl_graph_search *search, int32_t height, float limit) {
  const chl_frozen_arc *arcs = search->graph->arcs.data;
  size_t count = 0;
  int32_t token = search->first_waiting.data[height];
  for (; token >= 0; token = search->next_waiting.data[token]) {
    const chl_frozen_state *state = &search->graph->states.data[search->states.data[token]];
    const int32_t node = search->trellis->frontier + token, end = state[1].first_arc;
    const float cost = search->trellis->nodes.data[node].cost;
    CHL_TRY(chl_vec_reserve(&search->candidates, count + (size_t)(end - state->first_epsilon)));
    for (int32_t i = state->first_epsilon; i < end; i++) {
      search->candidates.data[count] = (candidate){node, i, cost + arcs[i].cost};
      count += cost + arcs[i].cost < limit;
    }
  }
  search->candidates.size = count;
  search->first_waiting.data[height] = -1;
  return CHL_OK;
}

static chl_status follow_epsilons(chl_graph_search *search, float limit) {
  search->highest_waiting = 0;
  CHL_TRY(queue_tokens(search, 0));
  for (int32_t height = search->highest_waiting; height > 0; height--) {
    const size_t old_count = search->states.size;
    arrivals a;
    CHL_TRY(score_epsilons(search, height, limit));
    CHL_TRY(begin_arrivals(&a, search, search->candidates.size));
    for (size_t i = 0; i < search->candidates.size; i++) {
      arrive(&a, search->graph->arcs.data, search->candidates.data[i], 0);
    }
    end_arrivals(search, &a);
    CHL_TRY(queue_tokens(search, old_count));
  }
  return CHL_OK;
}

chl_status chl_graph_search_start(chl_graph_search *search, const chl_search_options *options) {
  search->options = *options;
  CHL_TRY(chl_vec_resize(&search->first_waiting, (size_t)search->graph->max_height + 1));
  memset(search->first_waiting.data, 0xff, search->first_waiting.size * sizeof(int32_t));
  CHL_TRY(chl_vec_assign(&search->states, &search->graph->start, 1));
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
  const int32_t rank = chl_cutoff_rank(options, (int32_t)within);
  if (rank < 0) return CHL_OK;
  out->cutoff =
      (size_t)rank < count ? chl_select_cost(search->costs.data, count, (size_t)rank) : INFINITY;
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
    __builtin_prefetch(
        &search->graph->arcs.data[(state->first_arc + (size_t)state->first_epsilon) / 2]);
    __builtin_prefetch(&search->graph->arcs.data[state->first_epsilon]);
    sources[i] = (source){frontier + token, state->first_arc, state->first_epsilon,
                          nodes[token].cost - beam->best};
    num_arcs += (size_t)(state->first_epsilon - state->first_arc);
  }
  search->sources.size = count;
  return chl_vec_reserve(&search->candidates, num_arcs + 1);
}

// Returns the cost of the best candidate.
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
  // Two chains of comparisons, which can overlap. The one past the last candidate is a spare.
  float other = next->total = best;
  for (const candidate *c = search->candidates.data; c < next; c += 2) {
    best = CHL_MIN(c[0].total, best);
    other = CHL_MIN(c[1].total, other);
  }
  return CHL_MIN(best, other);
}

// Merges the candidates that cost over `floor` and at most `limit`.
static chl_status merge_candidates(chl_graph_search *search, const float *scores, float floor,
                                   float limit) {
  const candidate *candidates = search->candidates.data;
  CHL_TRY(chl_vec_reserve(&search->chosen, search->candidates.size));
  int32_t *chosen = search->chosen.data;
  size_t count = 0;
  for (size_t i = 0; i < search->candidates.size; i++) {
    chosen[count] = (int32_t)i;
    count += (candidates[i].total > floor) & (candidates[i].total <= limit);
  }
  arrivals a;
  if (search->states.size == 0) CHL_TRY(rebuild_table(search, count));
  CHL_TRY(begin_arrivals(&a, search, count));
  const chl_frozen_arc *arcs = search->graph->arcs.data;
  const float scale = search->options.acoustic_scale;
  for (size_t i = 0; i < count; i++) {
    const candidate way = candidates[chosen[i]];
    arrive(&a, arcs, way, -scale * scores[arcs[way.arc].column]);
  }
  end_arrivals(search, &a);
  return CHL_OK;
}

// Merges bin by bin until there are over min_active tokens, and lowers `*limit` to where that was.
static chl_status merge_enough(chl_graph_search *search, const float *scores, float best,
                               float *limit) {
  const size_t wanted = (size_t)search->options.min_active;
  const float width = chl_bin_width(&search->options), bins_per_cost = 1 / width;
  uint32_t counts[CHL_NUM_BINS] = {0};
  for (size_t i = 0; i < search->candidates.size; i++) {
    counts[chl_bin_of(search->candidates.data[i].total - best, bins_per_cost)]++;
  }
  float floor = -INFINITY;
  for (int bin = 0; floor < *limit && search->states.size <= wanted;) {
    const size_t needed = chl_candidates_needed(wanted, search->states.size);
    for (size_t count = 0; bin < CHL_NUM_BINS && (count < needed || bin < CHL_BINS_PER_BEAM);) {
      count += counts[bin++];
    }
    const float ceiling = chl_bin_edge(bin, width, best, *limit);
    CHL_TRY(merge_candidates(search, scores, floor, ceiling));
    floor = ceiling;
  }
  *limit = floor;
  return CHL_OK;
}

chl_status chl_graph_search_advance(chl_graph_search *search, const float *scores) {
  frame_beam beam;
  CHL_TRY(choose_beam(&beam, search));
  CHL_TRY(list_sources(search, &beam));
  const float best = score_arcs(search, &beam, scores);
  if (search->candidates.size == 0 || !isfinite(best)) return CHL_END;
  search->states.size = 0;
  search->trellis->frontier = (int32_t)search->trellis->nodes.size;
  float limit = best + beam.beam;
  const bool is_widened = chl_merges_by_bins(&search->options, beam.beam, search->candidates.size);
  CHL_TRY(is_widened ? merge_enough(search, scores, best, &limit)
                     : merge_candidates(search, scores, -INFINITY, limit));
  return follow_epsilons(search, limit);
}

chl_ints *chl_graph_search_states(chl_graph_search *search) { return &search->states; }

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
