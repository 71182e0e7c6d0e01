// A path is a list linked backwards. Its links point to the frames that the lattice and the
// residuals already hold, so frames are copied only for the paths that win.
//
// Costs are summed in float and in Kaldi's order, so that the result has Kaldi's states: lattices
// are full of alignments whose costs differ only by rounding, and the one that wins decides which
// subsets are equal.
#include "lat/subset.h"

#include "base/macros.h"
#include "lat/times.h"

enum { NO_PATH = -1 };

// The path `before` and then `frames`.
typedef struct chl_subset_path {
  chl_weight costs;
  int32_t before;
  const int32_t *frames;
  size_t num_frames, length;  // Of `frames`, and of the whole path.
} path;

// Writes a path's frames. Most links have one frame, which is not worth a call of memcpy.
static void spell_at(int32_t *out, const chl_subset_maker *maker, const path *last) {
  for (const path *p = last; p->length > 0; p = &maker->paths.data[p->before]) {
    int32_t *end = out + p->length;
    if (p->num_frames == 1) {
      end[-1] = *p->frames;
    } else if (p->num_frames > 1) {
      memcpy(end - p->num_frames, p->frames, p->num_frames * sizeof *p->frames);
    }
    if (p->before == NO_PATH) break;
  }
}

static chl_status spell(chl_ints *out, const chl_subset_maker *maker, const path *last) {
  CHL_TRY(chl_vec_resize(out, last->length));
  spell_at(out->data, maker, last);
  return CHL_OK;
}

// In Kaldi's order.
static chl_status is_better(bool *better, chl_subset_maker *maker, const path *a, const path *b) {
  const int order = chl_costs_compare(a->costs, b->costs);
  *better = order < 0;
  if (order != 0) return CHL_OK;
  CHL_TRY(spell(&maker->frames, maker, a));
  CHL_TRY(spell(&maker->other_frames, maker, b));
  *better = chl_span_compare(chl_span_of(&maker->frames), chl_span_of(&maker->other_frames)) < 0;
  return CHL_OK;
}

static inline path extended(const chl_subset_maker *maker, int32_t before, chl_weight costs,
                            chl_span frames) {
  const path *p = &maker->paths.data[before];
  return (path){chl_costs_times(p->costs, costs), before, frames.data, frames.size,
                p->length + frames.size};
}

static path residual_path(const chl_subset_maker *maker, const chl_near_item *item) {
  path first = {.costs = item->weight, .before = NO_PATH};
  if (item->weight.string != 0) {
    size_t size;
    first.frames = chl_intern_key(&maker->residuals, item->weight.string - 1, &size);
    first.num_frames = first.length = size / sizeof *first.frames;
  }
  return first;
}

// The state is still in the queue if it has a path, so nothing yet depends on that path.
static inline chl_status offer(chl_subset_maker *maker, int32_t state, path offered) {
  int32_t *best = &maker->best_paths.data[state];
  if (*best == 0) {
    CHL_TRY(chl_vec_push(&maker->paths, offered));
    *best = (int32_t)maker->paths.size;
    return chl_state_queue_push(&maker->queue, state);
  }
  path *known = &maker->paths.data[*best - 1];
  const int order = chl_costs_compare(offered.costs, known->costs);
  bool better = order < 0;
  if (order == 0) CHL_TRY(is_better(&better, maker, &offered, known));
  if (better) *known = offered;
  return CHL_OK;
}

static inline chl_status follow(chl_subset_maker *maker, int32_t before, const chl_arc *arc) {
  const chl_span frames = chl_arc_frames(maker->lattice, arc);
  return offer(maker, arc->next, extended(maker, before, arc->weight, frames));
}

static chl_status add_member(chl_subset_maker *maker, int32_t state, int32_t index) {
  CHL_TRY(chl_vec_push(&maker->subset, (chl_near_item){.label = state}));
  return chl_vec_push(&maker->members, index);
}

// Takes the lowest state from the queue, and the index of its path.
static int32_t dequeue(int32_t *index, chl_subset_maker *maker) {
  const int32_t state = chl_state_queue_pop(&maker->queue);
  *index = maker->best_paths.data[state] - 1;
  maker->best_paths.data[state] = 0;
  return state;
}

static void begin_subset(chl_subset_maker *maker) {
  maker->paths.size = maker->subset.size = maker->members.size = 0;
  maker->is_open = false;
}

static double complete_cost(const chl_subset_maker *maker, int32_t state, int32_t index) {
  return chl_weight_cost(maker->paths.data[index].costs) + maker->backward[state];
}

// The highest complete cost that a state may have, given those in the queue. The margin is for the
// rounding of paths' costs to float.
static double find_cutoff(const chl_subset_maker *maker) {
  if (isinf(maker->beam)) return INFINITY;
  double best = INFINITY;
  for (size_t i = 0; i < maker->queue.size; i++) {
    const int32_t state = maker->queue.data[i];
    best = fmin(best, complete_cost(maker, state, maker->best_paths.data[state] - 1));
  }
  return best + maker->beam + 0.01;
}

// Empties the queue into the subset, following wordless arcs on the way.
static chl_status follow_wordless_arcs(chl_subset_maker *maker) {
  const chl_fst *lattice = maker->lattice;
  const double cutoff = find_cutoff(maker);
  for (int32_t steps = 0; maker->queue.size > 0; steps++) {
    if (steps > maker->max_steps && maker->max_steps > 0) {
      return chl_fail(CHL_LIMIT, "following wordless arcs took over %d steps", maker->max_steps);
    }
    int32_t index;
    const int32_t state = dequeue(&index, maker);
    if (cutoff < INFINITY && complete_cost(maker, state, index) > cutoff) continue;
    const chl_arc *arc = chl_arcs_begin(lattice, state), *end = chl_arcs_end(lattice, state);
    for (; arc != end && arc->olabel == CHL_EPSILON; arc++) CHL_TRY(follow(maker, index, arc));
    if (arc != end || chl_fst_is_final(lattice, state)) CHL_TRY(add_member(maker, state, index));
  }
  return CHL_OK;
}

// Spells the members one after another in `frames`.
static chl_status spell_members(chl_subset_maker *maker) {
  const int32_t *members = maker->members.data;
  size_t total = 0;
  for (size_t i = 0; i < maker->members.size; i++) total += maker->paths.data[members[i]].length;
  if (maker->members.size == 0 || total > maker->max_frames) return CHL_END;
  CHL_TRY(chl_vec_reserve(&maker->frames, total + 1));
  maker->frames.size = 0;
  for (size_t i = 0; i < maker->members.size; i++) {
    const path *member = &maker->paths.data[members[i]];
    spell_at(maker->frames.data + maker->frames.size, maker, member);
    maker->frames.size += member->length;
  }
  return CHL_OK;
}

// Sets `removed` and `prefix` to what the members share.
static chl_status find_common_part(chl_subset_maker *maker) {
  const path *best = &maker->paths.data[maker->members.data[0]];
  const int32_t *first = maker->frames.data, *frames = first + best->length;
  size_t shared = best->length;
  for (size_t i = 1; i < maker->members.size; i++) {
    const path *member = &maker->paths.data[maker->members.data[i]];
    if (chl_costs_compare(member->costs, best->costs) < 0) best = member;
    const size_t limit = CHL_MIN(shared, member->length);
    for (shared = 0; shared < limit && frames[shared] == first[shared];) shared++;
    frames += member->length;
  }
  maker->removed = best->costs;
  return chl_vec_assign(&maker->prefix, first, shared);
}

static chl_status store_residuals(chl_subset_maker *maker) {
  const int32_t *frames = maker->frames.data;
  const size_t shared = maker->prefix.size;
  for (size_t i = 0; i < maker->members.size; i++) {
    const path *member = &maker->paths.data[maker->members.data[i]];
    chl_weight *residual = &maker->subset.data[i].weight;
    *residual = chl_costs_divide(member->costs, maker->removed);
    if (member->length > shared) {
      CHL_TRY(chl_intern_add(&residual->string, &maker->residuals, frames + shared,
                             (member->length - shared) * sizeof *frames));
      residual->string++;
    }
    frames += member->length;
  }
  return CHL_OK;
}

static chl_status normalize(chl_subset_maker *maker) {
  CHL_TRY(spell_members(maker));
  CHL_TRY(find_common_part(maker));
  return store_residuals(maker);
}

chl_status chl_subset_begin(chl_subset_maker *maker) {
  CHL_TRY(chl_vec_resize_zeroed(&maker->best_paths, (size_t)maker->lattice->num_states));
  CHL_TRY(offer(maker, maker->lattice->start, (path){.before = NO_PATH}));
  CHL_TRY(follow_wordless_arcs(maker));
  CHL_TRY(spell_members(maker));
  return store_residuals(maker);
}

// The first arc whose word is not below `word`. Arcs are sorted as unsigned, so negative words come
// last. Most states have too few arcs for bisection to pay.
static inline const chl_arc *find_word(const chl_fst *lattice, int32_t state, int32_t word) {
  const chl_arc *arc = chl_arcs_begin(lattice, state), *end = chl_arcs_end(lattice, state);
  while (end - arc > 8) {
    const chl_arc *middle = arc + (end - arc) / 2;
    if ((uint32_t)middle->olabel < (uint32_t)word) {
      arc = middle;
    } else {
      end = middle;
    }
  }
  while (arc != end && (uint32_t)arc->olabel < (uint32_t)word) arc++;
  return arc;
}

chl_status chl_subset_advance(chl_subset_maker *maker, const chl_near_item *items, size_t count,
                              int32_t word) {
  begin_subset(maker);
  for (size_t i = 0; i < count; i++) {
    const chl_arc *end = chl_arcs_end(maker->lattice, items[i].label);
    const chl_arc *arc = find_word(maker->lattice, items[i].label, word);
    if (arc == end || arc->olabel != word) continue;
    const int32_t index = (int32_t)maker->paths.size;
    CHL_TRY(chl_vec_push(&maker->paths, residual_path(maker, &items[i])));
    for (; arc != end && arc->olabel == word; arc++) {
      CHL_TRY(follow(maker, index, arc));
    }
  }
  const double cutoff = find_cutoff(maker);
  while (maker->queue.size > 0) {
    int32_t index;
    const int32_t state = dequeue(&index, maker);
    if (cutoff < INFINITY && complete_cost(maker, state, index) > cutoff) continue;
    const chl_arc *arc = chl_arcs_begin(maker->lattice, state);
    maker->is_open |= arc != chl_arcs_end(maker->lattice, state) && arc->olabel == CHL_EPSILON;
    CHL_TRY(add_member(maker, state, index));
  }
  return normalize(maker);
}

chl_status chl_subset_close(chl_subset_maker *maker, const chl_near_item *items, size_t count) {
  begin_subset(maker);
  for (size_t i = 0; i < count; i++)
    CHL_TRY(offer(maker, items[i].label, residual_path(maker, &items[i])));
  CHL_TRY(follow_wordless_arcs(maker));
  return normalize(maker);
}

chl_status chl_subset_finish(chl_subset_maker *maker, const chl_near_item *items, size_t count) {
  maker->paths.size = 0;
  path best = {.costs = CHL_WEIGHT_ZERO, .before = NO_PATH};
  for (size_t i = 0; i < count; i++) {
    if (!chl_fst_is_final(maker->lattice, items[i].label)) continue;
    const int32_t index = (int32_t)maker->paths.size;
    CHL_TRY(chl_vec_push(&maker->paths, residual_path(maker, &items[i])));
    const path ending = extended(maker, index, maker->lattice->final[items[i].label],
                                 chl_final_frames(maker->lattice, items[i].label));
    bool better;
    CHL_TRY(is_better(&better, maker, &ending, &best));
    if (better) best = ending;
  }
  maker->removed = best.costs;
  return spell(&maker->prefix, maker, &best);
}

size_t chl_subset_maker_bytes(const chl_subset_maker *maker) {
  return chl_intern_bytes(&maker->residuals) + maker->paths.capacity * sizeof(path) +
         maker->frames.capacity * sizeof(int32_t);
}

void chl_subset_maker_clear(chl_subset_maker *maker) {
  chl_vec_clear(&maker->subset);
  chl_vec_clear(&maker->prefix);
  chl_intern_clear(&maker->residuals);
  chl_vec_clear(&maker->paths);
  chl_vec_clear(&maker->best_paths);
  chl_vec_clear(&maker->queue);
  chl_vec_clear(&maker->members);
  chl_vec_clear(&maker->frames);
  chl_vec_clear(&maker->other_frames);
}
