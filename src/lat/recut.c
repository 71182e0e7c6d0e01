// A state of the result is a node: a state of the input, with the frames and words that are pending
// on arrival. A node gives up a piece, or follows each arc of its input state.
//
// What is pending can be most of an utterance, so nodes do not copy it. They point into shared
// pools, and carry a polynomial hash that is updated as items join the back and leave the front.
#include "lat/recut.h"

#include "base/intern.h"
#include "fst/builder.h"
#include "lat/prepare.h"

enum { SPARE_STATES = 1000, MAX_GROWTH = 64, SPARE_BYTES = 1 << 30, BYTES_PER_NODE = 160 };

static const uint64_t hash_base = 0x9e3779b97f4a7c15;

typedef struct {
  size_t begin, size;  // In a pool.
  uint64_t hash;       // The sum of item i times hash_base ^ (size - 1 - i).
} run;

typedef struct {
  int32_t state, note;
  run frames, words;
} node;

typedef struct {
  const chl_fst *lattice;
  const chl_cut_rule *rule;
  chl_ints frame_pool, word_pool;
  CHL_VEC(node) nodes;
  chl_intern node_ids;
  chl_ints stack;  // Nodes that have no arcs yet.
  chl_cut_choices choices;
  chl_builder builder;
  const char *fault;
} recutter;

static chl_span items_of(const chl_ints *pool, run items) {
  return (chl_span){items.size == 0 ? NULL : pool->data + items.begin, items.size};
}

static uint64_t extend_hash(uint64_t hash, const int32_t *items, size_t count) {
  for (size_t i = 0; i < count; i++) hash = hash * hash_base + (uint32_t)items[i];
  return hash;
}

static chl_status append(run *items, chl_ints *pool, chl_span more) {
  if (more.size == 0) return CHL_OK;
  if (items->begin + items->size != pool->size) {
    CHL_TRY(chl_vec_reserve(pool, pool->size + items->size + more.size));
    memcpy(pool->data + pool->size, pool->data + items->begin, items->size * sizeof *pool->data);
    items->begin = pool->size;
    pool->size += items->size;
  }
  items->size += more.size;
  items->hash = extend_hash(items->hash, more.data, more.size);
  return chl_vec_append(pool, more.data, more.size);
}

static void drop_front(run *items, const chl_ints *pool, size_t count) {
  uint64_t front = extend_hash(0, items_of(pool, *items).data, count);
  items->begin += count;
  items->size -= count;
  uint64_t power = hash_base;
  for (size_t exponent = items->size; exponent > 0; exponent /= 2, power *= power) {
    if (exponent % 2 == 1) front *= power;
  }
  items->hash -= front;
}

static bool same_items(const chl_ints *pool, run a, run b) {
  return a.size == b.size &&
         (a.size == 0 || a.begin == b.begin ||
          memcmp(pool->data + a.begin, pool->data + b.begin, a.size * sizeof *pool->data) == 0);
}

// The last part of a key counts the different nodes that have the same hashes.
static chl_status find_or_add(int32_t *id, recutter *r, const node *wanted) {
  uint64_t key[] = {wanted->frames.hash, wanted->words.hash,
                    (uint64_t)wanted->note << 32 | (uint32_t)wanted->state, 0};
  for (;; key[3]++) {
    CHL_TRY(chl_intern_add(id, &r->node_ids, key, sizeof key));
    if ((size_t)*id == r->nodes.size) break;
    const node *found = &r->nodes.data[*id];
    if (same_items(&r->frame_pool, found->frames, wanted->frames) &&
        same_items(&r->word_pool, found->words, wanted->words)) {
      return CHL_OK;
    }
  }
  chl_builder_add_state(&r->builder);
  CHL_TRY(chl_vec_push(&r->nodes, *wanted));
  return chl_vec_push(&r->stack, *id);
}

static chl_status add_piece(recutter *r, int32_t source, const chl_piece *piece) {
  node rest = r->nodes.data[source];
  rest.note = 0;
  const chl_span frames = {items_of(&r->frame_pool, rest.frames).data, piece->num_frames};
  chl_arc arc = {.ilabel = piece->label, .olabel = piece->label};
  arc.weight.string = chl_builder_add_string(&r->builder, frames);
  drop_front(&rest.frames, &r->frame_pool, piece->num_frames);
  drop_front(&rest.words, &r->word_pool, piece->num_words);
  CHL_TRY(find_or_add(&arc.next, r, &rest));
  chl_builder_add_arc(&r->builder, source, arc);
  if (r->fault == NULL) r->fault = piece->fault;
  return CHL_OK;
}

static chl_status follow(recutter *r, int32_t source, const chl_arc *arc) {
  const size_t num_nodes = r->nodes.size;
  const size_t num_frames = r->frame_pool.size, num_words = r->word_pool.size;
  node next = r->nodes.data[source];
  next.state = arc->next;
  next.note = r->choices.note;
  CHL_TRY(append(&next.frames, &r->frame_pool,
                 chl_strings_get(&r->lattice->strings, arc->weight.string)));
  if (arc->ilabel != CHL_EPSILON && !r->rule->drop_words) {
    CHL_TRY(append(&next.words, &r->word_pool, (chl_span){&arc->ilabel, 1}));
  }
  chl_arc step = {.weight = {arc->weight.graph, arc->weight.acoustic, 0}};
  CHL_TRY(find_or_add(&step.next, r, &next));
  chl_builder_add_arc(&r->builder, source, step);
  if (r->nodes.size == num_nodes) {  // No new node points to what was appended.
    r->frame_pool.size = num_frames;
    r->word_pool.size = num_words;
  }
  return CHL_OK;
}

static chl_status choose(chl_cut_choices *choices, const chl_cut_rule *rule,
                         const chl_pending *pending) {
  if (rule->offer != NULL) return rule->offer(choices, rule->context, pending);
  chl_piece piece = {0};
  const chl_status status = rule->cut(&piece, rule->context, pending);
  if (status == CHL_OK) return chl_vec_push(&choices->pieces, piece);
  choices->reads_on = true;
  return status == CHL_END ? CHL_OK : status;
}

static chl_status expand(recutter *r, int32_t id) {
  const node here = r->nodes.data[id];
  const chl_pending pending = {items_of(&r->frame_pool, here.frames),
                               items_of(&r->word_pool, here.words),
                               chl_fst_is_final(r->lattice, here.state), here.note};
  chl_cut_choices *choices = &r->choices;
  choices->pieces.size = 0;
  choices->note = 0;
  choices->reads_on = pending.frames.size == 0 && pending.words.size == 0;
  if (!choices->reads_on) {
    CHL_TRY(choose(choices, r->rule, &pending));
  } else if (pending.is_last) {
    chl_builder_set_final(&r->builder, id, CHL_WEIGHT_ONE);
  }
  for (size_t i = 0; i < choices->pieces.size; i++) {
    CHL_TRY(add_piece(r, id, &choices->pieces.data[i]));
  }
  if (!choices->reads_on) return CHL_OK;
  const chl_arc *end = chl_arcs_end(r->lattice, here.state);
  for (const chl_arc *arc = chl_arcs_begin(r->lattice, here.state); arc != end; arc++) {
    CHL_TRY(follow(r, id, arc));
  }
  return CHL_OK;
}

static size_t bytes_used(const recutter *r) {
  const size_t items = r->frame_pool.size + r->word_pool.size + r->builder.strings.symbols.size;
  return items * sizeof(int32_t) + r->nodes.size * BYTES_PER_NODE +
         r->builder.arcs.size * sizeof(chl_arc);
}

static chl_status expand_all(recutter *r, double max_states) {
  const size_t input_bytes = r->lattice->strings.symbols.size * sizeof(int32_t) +
                             chl_fst_num_arcs(r->lattice) * sizeof(chl_arc);
  CHL_TRY(find_or_add(&r->builder.start, r, &(node){.state = r->lattice->start}));
  while (r->stack.size > 0 && r->builder.status == CHL_OK) {
    if ((double)r->nodes.size > max_states) {
      r->fault = CHL_TOO_LARGE_FAULT;
      break;
    }
    if (bytes_used(r) > SPARE_BYTES + MAX_GROWTH * input_bytes) {
      return chl_fail(CHL_LIMIT,
                      "alignment stopped at %zu states; determinise the lattice first, and check "
                      "that it belongs with the model",
                      r->nodes.size);
    }
    CHL_TRY(expand(r, r->stack.data[--r->stack.size]));
  }
  return r->builder.status;
}

static chl_status check_transition_ids(const chl_fst *lattice, const chl_transition_model *model) {
  for (size_t i = 0; i < chl_fst_num_arcs(lattice); i++) {
    const chl_span frames = chl_strings_get(&lattice->strings, lattice->arcs[i].weight.string);
    CHL_TRY(chl_check_transition_ids(model, frames.data, frames.size));
  }
  return CHL_OK;
}

chl_status chl_lattice_recut(const char **fault, chl_fst *lattice, const chl_cut_rule *rule) {
  const double max_states =
      rule->max_expand > 0 ? SPARE_STATES + rule->max_expand * lattice->num_states : INFINITY;
  CHL_TRY(chl_lattice_join_final_states(lattice));
  if (rule->model != NULL) CHL_TRY(check_transition_ids(lattice, rule->model));
  recutter r = {.lattice = lattice, .rule = rule, .builder.kind = CHL_FST_COMPACT_LATTICE};
  chl_status status = expand_all(&r, max_states);
  chl_vec_clear(&r.frame_pool);
  chl_vec_clear(&r.word_pool);
  chl_vec_clear(&r.nodes);
  chl_intern_clear(&r.node_ids);
  chl_vec_clear(&r.stack);
  chl_vec_clear(&r.choices.pieces);
  if (status == CHL_OK) status = chl_builder_finish(lattice, &r.builder);
  chl_builder_clear(&r.builder);
  *fault = r.fault;
  return status;
}
