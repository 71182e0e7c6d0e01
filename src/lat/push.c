// All the paths from a state s begin with some frames F(s), and the best has costs C(s). Pushing
// (Mohri, "Minimization algorithms for sequential transducers", 2000) gives an arc from s to t its
// own frames and then F(t), less F(s) at the front, and adds C(t) - C(s) to its costs. Nothing is
// taken from the start.
#include "lat/push.h"

#include "base/intern.h"
#include "base/macros.h"
#include "fst/suffix.h"

typedef struct {
  chl_fst *lattice;
  chl_pushed_parts parts;
  chl_suffixes best;
  chl_sizes shared;   // The length of F(s), which the best suffix of s spells.
  chl_intern pushed;  // The new strings, so that equal ones have one id.
  chl_strings strings;
  chl_ints frames;
  CHL_VEC(chl_arc) arcs;
  CHL_VEC(chl_weight) final;
} pusher;

// Reads a weight's frames and then those of the best path from `next`.
typedef struct {
  chl_span unread;
  int32_t next;
} frame_cursor;

static frame_cursor begin_frames(const pusher *work, chl_weight weight, int32_t next) {
  return (frame_cursor){chl_strings_get(&work->lattice->strings, weight.string), next};
}

static frame_cursor begin_best_frames(const pusher *work, int32_t state) {
  const chl_suffix *best = &work->best.items.data[state];
  return begin_frames(work, best->arc != NULL ? best->arc->weight : work->lattice->final[state],
                      best->rest);
}

// There must be a frame left.
static int32_t read_frame(const pusher *work, frame_cursor *cursor) {
  while (cursor->unread.size == 0) *cursor = begin_best_frames(work, cursor->next);
  cursor->unread.size--;
  return *cursor->unread.data++;
}

// How many frames all the paths that begin at the cursor share.
static size_t certain_frames(const pusher *work, frame_cursor cursor) {
  return cursor.unread.size + (cursor.next == CHL_NO_SUFFIX ? 0 : work->shared.data[cursor.next]);
}

// The length of the common prefix, if below `limit`.
static size_t count_shared(const pusher *work, frame_cursor a, frame_cursor b, size_t limit) {
  limit = CHL_MIN(limit, certain_frames(work, b));
  for (size_t count = 0; count < limit; count++) {
    if (a.next == b.next && a.unread.size == 0 && b.unread.size == 0) break;
    if (read_frame(work, &a) != read_frame(work, &b)) return count;
  }
  return limit;
}

static void find_shared_frames(pusher *work, int32_t state) {
  const chl_fst *lattice = work->lattice;
  const frame_cursor best = begin_best_frames(work, state);
  size_t shared = state == lattice->start ? 0 : certain_frames(work, best);
  if (chl_fst_is_final(lattice, state)) {
    shared =
        count_shared(work, best, begin_frames(work, lattice->final[state], CHL_NO_SUFFIX), shared);
  }
  for (size_t i = lattice->arc_begin[state]; i < lattice->arc_begin[state + 1]; i++) {
    const chl_arc *arc = &lattice->arcs[i];
    shared = count_shared(work, best, begin_frames(work, arc->weight, arc->next), shared);
  }
  work->shared.data[state] = shared;
}

static chl_status push_frames(int32_t *id, pusher *work, frame_cursor cursor, size_t skipped) {
  const size_t count = certain_frames(work, cursor) - skipped;
  *id = 0;
  if (count == 0) return CHL_OK;
  CHL_TRY(chl_vec_resize(&work->frames, count));
  for (size_t i = 0; i < skipped; i++) read_frame(work, &cursor);
  for (size_t i = 0; i < count; i++) work->frames.data[i] = read_frame(work, &cursor);
  CHL_TRY(chl_intern_add(id, &work->pushed, work->frames.data, count * sizeof(int32_t)));
  *id += 1;
  if ((size_t)*id <= work->strings.ends.size) return CHL_OK;
  return chl_strings_add(id, &work->strings, (chl_span){work->frames.data, count});
}

// Pushes the weight of an arc from `state` to `next`, or a final weight if that is CHL_NO_SUFFIX.
static chl_status push_weight(chl_weight *weight, pusher *work, int32_t state, int32_t next) {
  static const chl_suffix nothing = {0};
  const chl_suffix *from = state == work->lattice->start ? &nothing : &work->best.items.data[state];
  const chl_suffix *to = next == CHL_NO_SUFFIX ? &nothing : &work->best.items.data[next];
  const double graph = weight->graph + to->graph - from->graph;
  const double cost = chl_weight_cost(*weight) + to->cost - from->cost;
  const frame_cursor frames = begin_frames(work, *weight, next);
  if (work->parts.costs) *weight = (chl_weight){(float)graph, (float)(cost - graph), 0};
  return push_frames(&weight->string, work, frames, work->shared.data[state]);
}

// The old weights are read throughout, so the new ones go into copies.
static chl_status push(pusher *work) {
  chl_fst *lattice = work->lattice;
  CHL_TRY(chl_find_best_suffixes(&work->best, lattice, false));
  CHL_TRY(chl_vec_resize_zeroed(&work->shared, (size_t)lattice->num_states));
  CHL_TRY(chl_vec_assign(&work->arcs, lattice->arcs, chl_fst_num_arcs(lattice)));
  CHL_TRY(chl_vec_assign(&work->final, lattice->final, (size_t)lattice->num_states));
  for (int32_t s = lattice->num_states - 1; s >= 0; s--) {
    if (work->parts.frames) find_shared_frames(work, s);
    if (chl_fst_is_final(lattice, s)) {
      CHL_TRY(push_weight(&work->final.data[s], work, s, CHL_NO_SUFFIX));
    }
    for (size_t i = lattice->arc_begin[s]; i < lattice->arc_begin[s + 1]; i++) {
      CHL_TRY(push_weight(&work->arcs.data[i].weight, work, s, lattice->arcs[i].next));
    }
  }
  CHL_SWAP(lattice->arcs, work->arcs.data);
  CHL_SWAP(lattice->final, work->final.data);
  CHL_SWAP(lattice->strings, work->strings);
  return CHL_OK;
}

chl_status chl_lattice_push(chl_fst *lattice, chl_pushed_parts parts) {
  if (chl_fst_num_arcs(lattice) == 0) return CHL_OK;
  pusher work = {.lattice = lattice, .parts = parts};
  const chl_status status = push(&work);
  chl_vec_clear(&work.best.items);
  chl_vec_clear(&work.shared);
  chl_intern_clear(&work.pushed);
  chl_strings_clear(&work.strings);
  chl_vec_clear(&work.arcs);
  chl_vec_clear(&work.final);
  chl_vec_clear(&work.frames);
  return status;
}
