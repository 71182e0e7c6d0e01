// If phone p followed history h c(h, p) times, and c(h) is their sum, its arc costs
// -log(c(h, p) / c(h)), and the log-likelihood of these counts is
//
//   L(h) = sum over p of c(h, p) log(c(h, p) / c(h)).
//
// Merging h into s, the same history without its first phone, adds their counts. That loses
// L(h) + L(s) - L(h and s together), which is never negative.
//
// Pruning greedily merges the history whose loss of likelihood is least. Near-ties are common, so
// getting Kaldi's model takes Kaldi's arithmetic: losses in float, ties to the history seen last,
// and a queue that is rebuilt four times and otherwise updated only when an entry is found stale.
#include "chain/phone_lm.h"

#include "base/heap.h"
#include "base/macros.h"
#include "fst/builder.h"

enum { END_OF_UTTERANCE = 0, NUM_STAGES = 4 };

typedef struct {
  int32_t phone;
  int32_t next;  // The state of the unpruned model that the phone leads to.
  int64_t count;
} successor;

typedef struct chl_lm_state {
  CHL_VEC(successor) successors;  // By phone.
  int64_t total;                  // Of the successors. A state is in the model if this is not 0.
  int64_t family_total;           // With all the longer histories that end in this one.
  int32_t suffix;                 // The history without its first phone, if it may be pruned to it.
  int32_t length;
  int32_t fst_state;
  bool is_queued;
} lm_state;

const chl_option chl_phone_lm_option_table[] = {
    CHL_OPTION_IN(chl_phone_lm_options, order, "ngram-order", "4", 2, 100,
                  "The longest n-grams to count"),
    CHL_OPTION_IN(chl_phone_lm_options, no_prune_order, "no-prune-ngram-order", "3", 1, 100,
                  "Keep every n-gram up to this order; the tree's context width is a good value"),
    CHL_OPTION(chl_phone_lm_options, num_extra_states, "num-extra-lm-states", "1000",
               "States to keep beyond those that --no-prune-ngram-order needs"),
    {0},
};

void chl_phone_counts_clear(chl_phone_counts *counts) {
  for (size_t i = 0; i < counts->states.size; i++) {
    chl_vec_clear(&counts->states.data[i].successors);
  }
  chl_vec_clear(&counts->states);
  chl_vec_clear(&counts->history);
  chl_intern_clear(&counts->histories);
  *counts = (chl_phone_counts){0};
}

// Sets `history` to that of `state` followed by `phone`.
static chl_status extend_history(chl_phone_counts *c, int32_t state, int32_t phone) {
  CHL_TRY(chl_vec_assign(&c->history, chl_intern_key(&c->histories, state, NULL),
                         c->states.data[state].length));
  return chl_vec_push(&c->history, phone);
}

// Returns NULL if `history`, without its first `skip` phones, has no state.
static const lm_state *find_state(const chl_phone_counts *c, size_t skip) {
  const int32_t id = chl_intern_find(&c->histories, c->history.data + skip,
                                     (c->history.size - skip) * sizeof(int32_t));
  return id < 0 ? NULL : &c->states.data[id];
}

// Finds or adds the state of a history, and those of the suffixes that it may be pruned to.
static chl_status add_state(int32_t *state, chl_phone_counts *c, const int32_t *phones,
                            int32_t length) {
  for (int32_t longer = CHL_NO_STATE, id;; longer = id, phones++, length--) {
    CHL_TRY(chl_intern_add(&id, &c->histories, phones, (size_t)length * sizeof *phones));
    *(longer == CHL_NO_STATE ? state : &c->states.data[longer].suffix) = id;
    if ((size_t)id < c->states.size) return CHL_OK;
    CHL_TRY(chl_vec_push(&c->states, (lm_state){.suffix = CHL_NO_STATE, .length = length}));
    if (length < c->options.no_prune_order) return CHL_OK;
  }
}

static chl_status add_count(successor **out, lm_state *state, int32_t phone, int64_t count) {
  size_t low = 0;
  for (size_t high = state->successors.size; low < high;) {
    const size_t middle = (low + high) / 2;
    if (state->successors.data[middle].phone < phone) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (low == state->successors.size || state->successors.data[low].phone != phone) {
    CHL_TRY(chl_vec_reserve(&state->successors, state->successors.size + 1));
    successor *place = state->successors.data + low;
    memmove(place + 1, place, (state->successors.size++ - low) * sizeof *place);
    *place = (successor){phone, CHL_NO_STATE, 0};
  }
  *out = &state->successors.data[low];
  (*out)->count += count;
  state->total += count;
  return CHL_OK;
}

chl_status chl_phone_counts_add(chl_phone_counts *counts, const int32_t *phones, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (phones[i] <= 0) return chl_fail(CHL_INVALID, "phone %d is not positive", phones[i]);
  }
  const int32_t beginning = 0;
  int32_t state;
  successor *seen;
  CHL_TRY(add_state(&state, counts, &beginning, 1));
  for (size_t i = 0; i < count; i++) {
    CHL_TRY(add_count(&seen, &counts->states.data[state], phones[i], 1));
    if (seen->next == CHL_NO_STATE) {
      CHL_TRY(extend_history(counts, state, phones[i]));
      const int32_t length = CHL_MIN((int32_t)counts->history.size, counts->options.order - 1);
      CHL_TRY(add_state(&seen->next, counts, counts->history.data + counts->history.size - length,
                        length));
    }
    state = seen->next;
  }
  return add_count(&seen, &counts->states.data[state], END_OF_UTTERANCE, 1);
}

// The log-likelihood of the counts of two states, under the one distribution that fits them best.
static float log_likelihood(const lm_state *a, const lm_state *b) {
  const double total = (double)(a->total + b->total);
  double sum = 0;
  for (size_t i = 0, j = 0; i < a->successors.size || j < b->successors.size;) {
    const int64_t phone_a = i < a->successors.size ? a->successors.data[i].phone : INT64_MAX;
    const int64_t phone_b = j < b->successors.size ? b->successors.data[j].phone : INT64_MAX;
    int64_t count = 0;
    if (phone_a <= phone_b) count += a->successors.data[i++].count;
    if (phone_b <= phone_a) count += b->successors.data[j++].count;
    sum += log((double)count / total) * (double)count;
  }
  return (float)sum;
}

static float loss_of_merging(const chl_phone_counts *c, int32_t id) {
  const lm_state *state = &c->states.data[id], *suffix = &c->states.data[state->suffix], none = {0};
  // Moving into an empty state loses nothing. Let the rarest history go first.
  if (suffix->total == 0) return (float)(1e-15 * (double)state->total);
  const float gain =
      log_likelihood(suffix, state) - log_likelihood(state, &none) - log_likelihood(suffix, &none);
  return gain > 0 ? 0 : -gain;
}

// Queues a state if it may go now: no longer history ends in it, and none is reached from it.
static chl_status offer(chl_heap *queue, chl_phone_counts *c, int32_t id) {
  lm_state *state = &c->states.data[id];
  if (state->is_queued || state->suffix == CHL_NO_STATE || state->total == 0 ||
      state->total != state->family_total) {
    return CHL_OK;
  }
  for (size_t i = 0; state->length < c->options.order - 1 && i < state->successors.size; i++) {
    if (state->successors.data[i].phone == END_OF_UTTERANCE) continue;
    CHL_TRY(extend_history(c, id, state->successors.data[i].phone));
    const lm_state *longer = find_state(c, 0);
    if (longer != NULL && longer->family_total != 0) return CHL_OK;
  }
  state->is_queued = true;
  return chl_heap_push(queue, loss_of_merging(c, id), -id);
}

static chl_status merge_into_suffix(int32_t *num_active, chl_phone_counts *c, int32_t id) {
  lm_state *state = &c->states.data[id], *suffix = &c->states.data[state->suffix];
  *num_active -= suffix->total != 0;
  for (size_t i = 0; i < state->successors.size; i++) {
    successor *sum;
    CHL_TRY(
        add_count(&sum, suffix, state->successors.data[i].phone, state->successors.data[i].count));
  }
  chl_vec_clear(&state->successors);
  state->total = state->family_total = 0;
  return CHL_OK;
}

static chl_status prune_to(int32_t *num_active, chl_heap *queue, chl_phone_counts *c,
                           int64_t target) {
  if (*num_active <= target) return CHL_OK;
  queue->size = 0;
  for (int32_t id = 0; (size_t)id < c->states.size; id++) {
    c->states.data[id].is_queued = false;
    CHL_TRY(offer(queue, c, id));
  }
  while (*num_active > target && queue->size > 0) {
    const chl_heap_item best = chl_heap_pop(queue);
    const int32_t id = -best.id;
    const float queued = (float)best.cost, loss = loss_of_merging(c, id);
    if (fabsf(queued - loss) > 0.001F * (queued + loss)) {
      CHL_TRY(chl_heap_push(queue, loss, -id));
      continue;
    }
    CHL_TRY(merge_into_suffix(num_active, c, id));
    CHL_TRY(offer(queue, c, c->states.data[id].suffix));
  }
  return CHL_OK;
}

static chl_status prune(chl_phone_lm_summary *summary, chl_phone_counts *c) {
  int32_t num_active = 0;
  int64_t target = c->options.num_extra_states;
  for (int32_t id = 0; (size_t)id < c->states.size; id++) {
    const lm_state *state = &c->states.data[id];
    num_active += state->total != 0;
    target += state->length == c->options.no_prune_order - 1;
    for (int32_t s = id; s != CHL_NO_STATE; s = c->states.data[s].suffix) {
      c->states.data[s].family_total += state->total;
    }
  }
  const int32_t initial = summary->states_before_pruning = num_active;
  chl_heap queue = {0};
  chl_status status = CHL_OK;
  for (int stage = 1; stage <= NUM_STAGES && status == CHL_OK; stage++) {
    status = prune_to(&num_active, &queue, c, initial + (target - initial) * stage / NUM_STAGES);
  }
  chl_vec_clear(&queue);
  return status;
}

// The graph's state for the longest suffix of `history` that is left in the model.
static chl_status find_fst_state(int32_t *fst_state, const chl_phone_counts *c) {
  for (size_t skip = 0; skip <= c->history.size; skip++) {
    const lm_state *state = find_state(c, skip);
    if (state == NULL || state->total == 0) continue;
    *fst_state = state->fst_state;
    return CHL_OK;
  }
  return chl_fail(CHL_INVALID, "pruning left a history with no state; keep more n-grams");
}

static chl_status build(chl_builder *builder, chl_phone_lm_summary *summary, chl_phone_counts *c) {
  for (size_t id = 0; id < c->states.size; id++) {
    lm_state *state = &c->states.data[id];
    if (state->total != 0) state->fst_state = chl_builder_add_state(builder);
  }
  CHL_TRY(builder->status);
  const int32_t beginning = 0;
  CHL_TRY(chl_vec_assign(&c->history, &beginning, 1));
  CHL_TRY(find_fst_state(&builder->start, c));
  double total_cost = 0;
  for (int32_t id = 0; (size_t)id < c->states.size; id++) {
    const lm_state *state = &c->states.data[id];
    summary->num_phones += state->total;
    for (size_t i = 0; i < state->successors.size; i++) {
      const successor seen = state->successors.data[i];
      const double cost = 0 - log((double)seen.count / (double)state->total);
      total_cost += cost * (double)seen.count;
      chl_arc arc = {seen.phone, seen.phone, CHL_NO_STATE, chl_tropical((float)cost)};
      if (seen.phone == END_OF_UTTERANCE) {
        chl_builder_set_final(builder, state->fst_state, arc.weight);
        continue;
      }
      CHL_TRY(extend_history(c, id, seen.phone));
      CHL_TRY(find_fst_state(&arc.next, c));
      chl_builder_add_arc(builder, state->fst_state, arc);
    }
  }
  summary->perplexity = exp(total_cost / (double)summary->num_phones);
  return CHL_OK;
}

chl_status chl_estimate_phone_lm(chl_fst *lm, chl_phone_lm_summary *summary,
                                 chl_phone_counts *counts) {
  *summary = (chl_phone_lm_summary){0};
  // The first state, and its suffix if it has one, exist before any phone is counted.
  if (counts->states.size <= (counts->options.no_prune_order == 1 ? 2 : 1)) {
    return chl_fail(CHL_INVALID, "there are no phones to count");
  }
  CHL_TRY(prune(summary, counts));
  chl_builder builder = {0};
  const chl_status status = build(&builder, summary, counts);
  if (status == CHL_OK) return chl_builder_finish(lm, &builder);
  chl_builder_clear(&builder);
  return status;
}
