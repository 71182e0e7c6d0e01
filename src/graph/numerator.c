// The graph of units is built already composed with the denominator's n-gram, by carrying a
// frontier along the transcript: the states reached so far, one for each state of the n-gram.
//
// The objective is never positive if no sequence of units weighs more here than in the n-gram. The
// only way it could is by being read twice, as when one pronunciation begins another. So the
// weights of the choices at each word are made to satisfy Kraft's inequality: those that are
// prefixes of any one sequence add up to at most 1. Other choices are free, as in the denominator.
#include "graph/numerator.h"

#include "base/macros.h"
#include "fst/builder.h"
#include "fst/compose.h"
#include "graph/expand_units.h"
#include "graph/transcript.h"

enum { MAX_STATES = 1 << 24 };

typedef struct {
  int32_t state, lm_state;
  float cost;  // To be paid on leaving.
} reached;

typedef CHL_VEC(reached) frontier;

typedef struct {
  const chl_units *units;
  const chl_fst *lm;  // NULL with a Kaldi system, which is normalised afterwards.
  chl_spellings spellings;
  frontier before, after, inside[2];
  chl_builder builder;
} compiler;

// Adds an arc of `unit` from every state of `from` to the state of `to` with the right history.
static chl_status advance(compiler *c, frontier *to, const frontier *from, int32_t unit,
                          float cost) {
  for (size_t i = 0; i < from->size; i++) {
    const reached source = from->data[i];
    const chl_arc *step = c->lm != NULL ? chl_arcs_begin(c->lm, source.lm_state) + unit : NULL;
    const int32_t lm_state = step != NULL ? step->next : 0;
    size_t j = 0;
    while (j < to->size && to->data[j].lm_state != lm_state) j++;
    if (j == to->size) {
      CHL_TRY(chl_vec_push(to, (reached){chl_builder_add_state(&c->builder), lm_state, 0}));
    }
    const float total = source.cost + cost + (step != NULL ? step->weight.graph : 0);
    const chl_arc arc = {unit + 1, CHL_EPSILON, to->data[j].state, chl_tropical(total)};
    chl_builder_add_arc(&c->builder, source.state, arc);
  }
  return c->builder.status;
}

// A Kaldi system charges for the choice, as its lexicon FST does.
static chl_status allow_silence(compiler *c, float probability) {
  if (c->units->silence == CHL_NO_UNIT) return CHL_OK;
  const bool is_free = c->lm != NULL;
  c->after.size = 0;
  CHL_TRY(advance(c, &c->after, &c->before, c->units->silence, is_free ? 0 : -logf(probability)));
  for (size_t i = 0; i < c->before.size && !is_free; i++)
    c->before.data[i].cost -= log1pf(-probability);
  return chl_vec_append(&c->before, c->after.data, c->after.size);
}

static bool begins(chl_span part, chl_span whole) {
  return part.size <= whole.size &&
         memcmp(part.data, whole.data, part.size * sizeof *part.data) == 0;
}

// The logarithm of the most pronunciations that begin any one of them.
static float ambiguity_cost(const chl_spellings *spellings) {
  int most = 1;
  for (size_t i = 0; i < spellings->ways.size && spellings->ways.size > 1; i++) {
    int count = 0;
    for (size_t j = 0; j < spellings->ways.size; j++) {
      count += begins(spellings->ways.data[j].units, spellings->ways.data[i].units);
    }
    most = CHL_MAX(most, count);
  }
  return most == 1 ? 0 : logf((float)most);
}

static chl_status add_way(compiler *c, chl_span way, float cost, bool is_first) {
  const frontier *from = &c->before;
  const ptrdiff_t size = (ptrdiff_t)way.size;
  for (ptrdiff_t i = chl_separator_precedes(c->units, way.data[0], is_first) ? -1 : 0; i < size;
       i++) {
    frontier *to = i == size - 1 ? &c->after : &c->inside[i & 1];
    if (to != &c->after) to->size = 0;
    CHL_TRY(advance(c, to, from, i < 0 ? c->units->separator : way.data[i], cost));
    from = to;
    cost = 0;
  }
  return CHL_OK;
}

static chl_status add_word(compiler *c, bool is_first) {
  const chl_spelling *ways = c->spellings.ways.data;
  // Optional silence before a word that begins with silence would be a second reading.
  bool needs_silence = true;
  for (size_t i = 0; i < c->spellings.ways.size && c->lm != NULL; i++) {
    needs_silence &= ways[i].units.data[0] != c->units->silence;
  }
  if (needs_silence) {
    CHL_TRY(allow_silence(c, is_first ? c->units->edge_silence : c->units->inner_silence));
  }
  const float shared_cost = c->lm != NULL ? ambiguity_cost(&c->spellings) : 0;
  c->after.size = 0;
  for (size_t i = 0; i < c->spellings.ways.size; i++) {
    CHL_TRY(add_way(c, ways[i].units, ways[i].cost + shared_cost, is_first));
  }
  CHL_SWAP(c->before, c->after);
  return CHL_OK;
}

static chl_status compile_units(chl_fst *out, int32_t *unknown_words, compiler *c,
                                const char *transcript) {
  const int32_t start = chl_builder_add_state(&c->builder);
  CHL_TRY(chl_vec_push(&c->before, (reached){start, c->lm != NULL ? c->lm->start : 0, 0}));
  bool is_first = true, is_unknown;
  for (chl_word word; chl_next_word(&word, &transcript);) {
    CHL_TRY(chl_spell_training_word(&c->spellings, &is_unknown, c->units, word));
    *unknown_words += is_unknown;
    if (c->spellings.ways.size == 0) continue;
    CHL_TRY(add_word(c, is_first));
    is_first = false;
    if (c->builder.final.size > MAX_STATES) {
      return chl_fail(CHL_LIMIT, "the transcript needs over %d states", MAX_STATES);
    }
  }
  CHL_TRY(allow_silence(c, c->units->edge_silence));
  for (size_t i = 0; i < c->before.size; i++) {
    const reached end = c->before.data[i];
    const float cost = end.cost + (c->lm != NULL ? c->lm->final[end.lm_state].graph : 0);
    chl_builder_set_final(&c->builder, end.state, chl_tropical(cost));
  }
  return chl_builder_finish(out, &c->builder);
}

chl_status chl_compile_numerator(chl_fst *out, int32_t *unknown_words, const chl_units *units,
                                 const char *transcript) {
  const chl_kaldi_system *kaldi = units->training->kaldi;
  compiler c = {.units = units, .lm = kaldi == NULL ? &units->training->unit_lm : NULL};
  chl_fst graph = {0};
  *unknown_words = 0;
  chl_status status = compile_units(&graph, unknown_words, &c, transcript);
  if (status == CHL_OK) status = chl_expand_units(out, &graph, units);
  chl_fst_clear(&graph);
  chl_builder_clear(&c.builder);
  chl_spellings_clear(&c.spellings);
  chl_vec_clear(&c.before);
  chl_vec_clear(&c.after);
  chl_vec_clear(&c.inside[0]);
  chl_vec_clear(&c.inside[1]);
  CHL_TRY(status);
  for (size_t i = 0; i < chl_fst_num_arcs(out); i++) out->arcs[i].olabel = out->arcs[i].ilabel;
  return kaldi != NULL ? chl_fst_compose(out, out, &kaldi->normalizer.fst, MAX_STATES) : CHL_OK;
}

// A breadth-first search. A numerator is for at least one frame, so the start does not count as
// final.
chl_status chl_least_frames(int32_t *out, const chl_fst *numerator) {
  *out = -1;
  if (chl_fst_is_empty(numerator)) return CHL_OK;
  int32_t *frames = chl_alloc_zeroed(2 * (size_t)numerator->num_states + 1, sizeof *frames);
  if (frames == NULL) return CHL_NOMEM;
  int32_t *queue = frames + numerator->num_states, size = 0;
  queue[size++] = numerator->start;
  for (int32_t i = 0; i < size && *out < 0; i++) {
    const int32_t next_frames = i == 0 ? 1 : frames[queue[i]] + 1;
    const chl_arc *end = chl_arcs_end(numerator, queue[i]);
    for (const chl_arc *arc = chl_arcs_begin(numerator, queue[i]); arc != end; arc++) {
      if (frames[arc->next] != 0) continue;
      frames[queue[size++] = arc->next] = next_frames;
      if (chl_fst_is_final(numerator, arc->next)) *out = next_frames;
    }
  }
  chl_free(frames);
  return CHL_OK;
}
