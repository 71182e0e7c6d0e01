#include "align/viterbi.h"

#include <float.h>

#include "align/gaps.h"
#include "base/interrupt.h"
#include "base/macros.h"
#include "base/sort.h"

enum { NO_LABEL = -2 };

typedef struct {
  double cost;
  int32_t state;
  int32_t history;
  int32_t label;  // Of its latest frame.
  int32_t rank;   // The lower wins a tie.
  bool is_new;    // That frame began a run, which `history` does not have yet.
} token;

typedef CHL_VEC(token) tokens;

typedef struct {
  const chl_align_graph *graph;
  const chl_viterbi_options *options;
  int32_t frames_taken, frames_left;  // By the tokens of `next`.
  tokens alive, next;
  int32_t *place;  // For each state, its token in `next` plus 1, or 0.
  chl_traceback tree;
  bool has_gaps;
  chl_gaps gaps;
  chl_doubles excess, selected;
  chl_ints queue, requeued;
  double least_dropped;
} search;

static inline int32_t rank_of(const search *self, int32_t state) {
  return self->options->orders_ties ? state : 0;
}

// Returns whether `offered` is now its state's token. `next` has room for one at every state.
static inline bool offer(search *self, token offered) {
  int32_t *place = &self->place[offered.state];
  if (*place == 0) {
    *place = (int32_t)++self->next.size;
  } else {
    const token *held = &self->next.data[*place - 1];
    if (offered.cost > held->cost) return false;
    if (offered.cost == held->cost && offered.rank >= held->rank) return false;
  }
  self->next.data[*place - 1] = offered;
  return true;
}

static inline void take_arc(search *self, const token *from, const chl_align_arc *arc,
                            const chl_align_frame *frame, double limit) {
  const double cost = from->cost + arc->cost + chl_column_cost(frame, arc->column);
  if (cost > limit) return;
  offer(self, (token){cost, arc->next, from->history, arc->label, rank_of(self, from->state),
                      arc->label != from->label});
}

// A finite cost above which no token that comes from `word` could survive pruning.
static inline double limit_after(const search *self, int32_t word) {
  if (!self->has_gaps) return CHL_MIN(self->options->ceiling, DBL_MAX);
  const double here = chl_gaps_bound(&self->gaps, word),
               next = chl_gaps_bound(&self->gaps, word + 1);
  return CHL_MAX(here, next);
}

static void take_frame(search *self, const chl_align_frame *frame) {
  for (size_t i = 0; i < self->alive.size; i++) {
    const token from = self->alive.data[i];
    const chl_align_state state = self->graph->states.data[from.state];
    const double limit = limit_after(self, state.word);
    for (int32_t arc = state.first_arc; arc < state.end_arc; arc++) {
      take_arc(self, &from, &self->graph->arcs.data[arc], frame, limit);
    }
  }
}

static chl_status leave_gaps(search *self, const chl_align_frame *frame) {
  chl_gaps *gaps = &self->gaps;
  CHL_TRY(chl_gaps_choose_entries(gaps, frame));
  for (size_t i = 0; i < gaps->chosen.size; i++) {
    const chl_word_entry *entry = &gaps->chosen.data[i];
    const token from = {.cost = chl_gap_cost(gaps, entry->word),
                        .history = gaps->before.data[entry->word].history,
                        .label = CHL_GAP_LABEL};
    take_arc(self, &from, &entry->arc, frame, DBL_MAX);
  }
  chl_gaps_pass_frame(gaps, frame);
  return CHL_OK;
}

static chl_status open_gaps(search *self) {
  for (size_t i = 0; i < self->alive.size; i++) {
    const token *at = &self->alive.data[i];
    const chl_align_state *state = &self->graph->states.data[at->state];
    if (!state->ends_word) continue;
    CHL_TRY(chl_gaps_open(&self->gaps, &self->tree, state->word + 1, self->frames_taken,
                          (chl_gap){at->cost, at->history}));
  }
  return CHL_OK;
}

static chl_status take_epsilons_from(search *self, int32_t source) {
  const token from = self->next.data[self->place[source] - 1];
  const chl_align_state *state = &self->graph->states.data[source];
  for (int32_t i = state->first_arc; i < state->end_arc; i++) {
    const chl_align_arc *arc = &self->graph->arcs.data[i];
    if (arc->column != CHL_NO_COLUMN) continue;
    token moved = from;
    moved.cost += arc->cost;
    moved.state = arc->next;
    if (offer(self, moved)) CHL_TRY(chl_vec_push(&self->requeued, arc->next));
  }
  return CHL_OK;
}

// Bellman and Ford's rounds, which outnumber the tokens only on a cycle of negative cost.
static chl_status take_epsilons(search *self) {
  CHL_TRY(chl_vec_resize(&self->queue, self->next.size));
  for (size_t i = 0; i < self->next.size; i++) self->queue.data[i] = self->next.data[i].state;
  for (size_t round = 0; self->queue.size > 0; round++) {
    if (round > self->next.size) {
      return chl_fail(CHL_INVALID, "the graph has a cycle of epsilons with a negative cost");
    }
    self->requeued.size = 0;
    for (size_t i = 0; i < self->queue.size; i++) {
      if (i > 0 && self->queue.data[i] == self->queue.data[i - 1]) continue;
      CHL_TRY(take_epsilons_from(self, self->queue.data[i]));
    }
    CHL_SWAP(self->queue, self->requeued);
    chl_sort_ints(self->queue.data, self->queue.size);
  }
  return CHL_OK;
}

// Hoare's selection: what would stand at `rank` if the values were sorted.
static double select_rank(double *values, int64_t count, int64_t rank) {
  for (int64_t low = 0, high = count - 1; low < high;) {
    const double pivot = values[rank];
    int64_t i = low, j = high;
    while (i <= j) {
      while (values[i] < pivot) i++;
      while (values[j] > pivot) j--;
      if (i > j) break;
      CHL_SWAP(values[i], values[j]);
      i++, j--;
    }
    if (j < rank) low = i;
    if (rank < i) high = j;
  }
  return values[rank];
}

static bool is_allowed(const search *self, int32_t word) {
  const chl_word_range *corridor = self->options->corridor;
  if (corridor == NULL) return true;
  return word >= corridor[self->frames_taken].first && word <= corridor[self->frames_taken].last;
}

// Sets what each new token is ranked by: its cost or, with gaps, its excess over their bound. That
// is infinite for a token that cannot be of use. Returns the least.
static double measure_excess(search *self) {
  double least = INFINITY;
  for (size_t i = 0; i < self->next.size; i++) {
    const token *at = &self->next.data[i];
    const chl_align_state *state = &self->graph->states.data[at->state];
    self->place[at->state] = 0;
    double excess = at->cost;
    if (self->has_gaps) {
      excess -= chl_gaps_bound(&self->gaps, state->word);
    } else if (state->frames_to_go > self->frames_left || !is_allowed(self, state->word)) {
      excess = INFINITY;
    }
    self->excess.data[i] = excess;
    least = CHL_MIN(least, excess);
  }
  return least;
}

// Tokens are kept if their excess is below `*cutoff`, and so are `*ties` of those at it.
static chl_status choose_cutoff(double *cutoff, size_t *ties, search *self) {
  const chl_viterbi_options *options = self->options;
  const size_t count = self->next.size;
  CHL_TRY(chl_vec_resize(&self->excess, count));
  const double least = measure_excess(self);
  *cutoff = self->has_gaps ? 0 : self->frames_left == 0 ? INFINITY : least + options->beam;
  *ties = count;
  if (options->min_active == 0 && count <= (size_t)options->max_active) return CHL_OK;
  size_t within = 0;
  for (size_t i = 0; i < count; i++) within += self->excess.data[i] <= *cutoff;
  const size_t fewest = CHL_MIN(count, (size_t)options->min_active);
  const size_t wanted = within < fewest ? fewest : CHL_MIN(within, (size_t)options->max_active);
  if (wanted == within) return CHL_OK;
  CHL_TRY(chl_vec_assign(&self->selected, self->excess.data, count));
  *cutoff = select_rank(self->selected.data, (int64_t)count, (int64_t)wanted - 1);
  *ties = wanted;
  for (size_t i = 0; i < count; i++) *ties -= self->excess.data[i] < *cutoff;
  return CHL_OK;
}

// Makes the tokens of `next` that are worth keeping the live ones.
static chl_status prune(search *self) {
  const int32_t frame = self->frames_taken - 1;
  double cutoff;
  size_t ties;
  CHL_TRY(choose_cutoff(&cutoff, &ties, self));
  CHL_TRY(chl_vec_reserve(&self->alive, self->next.size));
  self->alive.size = 0;
  for (size_t i = 0; i < self->next.size; i++) {
    token at = self->next.data[i];
    const double excess = self->excess.data[i];
    if (excess == INFINITY) continue;
    if (excess > cutoff || (excess == cutoff && ties == 0)) {
      self->least_dropped = CHL_MIN(self->least_dropped, at.cost);
      continue;
    }
    ties -= excess == cutoff;
    if (at.is_new) CHL_TRY(chl_traceback_extend(&at.history, &self->tree, at.label, frame));
    self->alive.data[self->alive.size++] = at;
  }
  self->next.size = 0;
  return CHL_OK;
}

static chl_status collect_histories(search *self) {
  chl_traceback *tree = &self->tree;
  token *alive = self->alive.data;
  chl_gap *gaps = self->gaps.before.data;
  const int32_t first = self->gaps.first, end = self->has_gaps ? self->gaps.last + 1 : first;
  CHL_TRY(chl_traceback_begin_collection(tree));
  for (size_t i = 0; i < self->alive.size; i++) chl_traceback_keep(tree, alive[i].history);
  for (int32_t i = first; i < end; i++) chl_traceback_keep(tree, gaps[i].history);
  chl_traceback_sweep(tree);
  for (size_t i = 0; i < self->alive.size; i++) {
    alive[i].history = chl_traceback_moved(tree, alive[i].history);
  }
  for (int32_t i = first; i < end; i++)
    gaps[i].history = chl_traceback_moved(tree, gaps[i].history);
  return CHL_OK;
}

static chl_status read_best(chl_viterbi_path *out, const search *self, int32_t frames) {
  chl_gap best = self->has_gaps ? chl_gap_to_end(&self->gaps) : (chl_gap){INFINITY, CHL_NO_HISTORY};
  int32_t best_rank = 0;
  for (size_t i = 0; i < self->alive.size; i++) {
    const token *at = &self->alive.data[i];
    const double cost = at->cost + self->graph->states.data[at->state].final_cost;
    const int32_t rank = rank_of(self, at->state);
    if (cost < best.cost || (cost == best.cost && rank < best_rank)) {
      best = (chl_gap){cost, at->history};
      best_rank = rank;
    }
  }
  out->cost = best.cost;
  out->least_dropped = self->least_dropped;
  return chl_traceback_read(&out->runs, &self->tree, best.history, frames);
}

static chl_status run_search(chl_viterbi_path *out, search *self, const chl_align_costs *costs) {
  const chl_align_graph *graph = self->graph;
  const int32_t frames = costs->outputs.frames;
  self->place = chl_alloc_zeroed(graph->states.size, sizeof *self->place);
  if (self->place == NULL) return CHL_NOMEM;
  CHL_TRY(chl_vec_reserve(&self->next, graph->states.size));
  if (self->has_gaps) {
    CHL_TRY(chl_gaps_begin(&self->gaps, &self->tree, graph, costs, self->options->gap_opening));
  }
  offer(self, (token){0, graph->start, CHL_NO_HISTORY, NO_LABEL, 0, false});
  for (int32_t taken = 0;; taken++) {
    self->frames_taken = taken;
    self->frames_left = frames - taken;
    if (graph->has_epsilons) CHL_TRY(take_epsilons(self));
    CHL_TRY(prune(self));
    if (self->has_gaps) CHL_TRY(open_gaps(self));
    if (taken == frames) return read_best(out, self, frames);
    if (taken % 256 == 255) CHL_TRY(chl_check_interrupt());
    if (chl_traceback_is_due(&self->tree)) CHL_TRY(collect_histories(self));
    const chl_align_frame frame = chl_align_frame_at(costs, taken);
    if (self->has_gaps) CHL_TRY(leave_gaps(self, &frame));
    take_frame(self, &frame);
  }
}

chl_status chl_viterbi(chl_viterbi_path *out, const chl_align_graph *graph,
                       const chl_align_costs *costs, const chl_viterbi_options *options) {
  search self = {.graph = graph,
                 .options = options,
                 .has_gaps = options->gap_opening > 0,
                 .least_dropped = INFINITY};
  const chl_status status = run_search(out, &self, costs);
  chl_free(self.place);
  chl_vec_clear(&self.alive);
  chl_vec_clear(&self.next);
  chl_vec_clear(&self.excess);
  chl_vec_clear(&self.selected);
  chl_vec_clear(&self.queue);
  chl_vec_clear(&self.requeued);
  chl_traceback_clear(&self.tree);
  chl_gaps_clear(&self.gaps);
  return status;
}
