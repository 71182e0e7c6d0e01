#include "lm/grammar.h"

#include "prof/range.h"

// Where a path that reaches a history goes, and what it pays to back off to there.
typedef struct {
  int32_t state;
  float cost;
} landing;

typedef struct {
  chl_fst *fst;
  const chl_ngram_table *table;
  const chl_lm_labels *labels;
  landing *landings;  // By history.
  int32_t first_history, num_states;
  size_t num_arcs;
} grammar_maker;

static inline bool has_state(const grammar_maker *g, size_t history) {
  return g->table->begin.data[history + 1] > g->table->begin.data[history] ||
         history == (size_t)g->first_history;
}

static void place_histories(grammar_maker *g) {
  for (size_t h = 0; h < g->table->histories.size; h++) {
    const chl_history history = g->table->histories.data[h];
    if (has_state(g, h)) {
      g->landings[h] = (landing){g->num_states++, 0};
    } else {
      g->landings[h] = g->landings[history.backoff];
      g->landings[h].cost += history.backoff_cost;
    }
  }
}

static inline void add_arc(grammar_maker *g, int32_t ilabel, int32_t olabel, float cost,
                           landing to) {
  g->fst->arcs[g->num_arcs++] = (chl_arc){ilabel, olabel, to.state, chl_tropical(cost + to.cost)};
}

static void add_ngrams(grammar_maker *g, int32_t state, const chl_labelled_ngram *ngram,
                       const chl_labelled_ngram *end) {
  for (; ngram != end; ngram++) {
    if (ngram->label == g->labels->sentence_begin) continue;
    if (ngram->label != g->labels->sentence_end) {
      add_arc(g, ngram->label, ngram->label, ngram->cost, g->landings[ngram->next]);
    } else if (g->labels->reserved == CHL_EPSILON) {
      add_arc(g, ngram->label, ngram->label, ngram->cost, (landing){g->num_states + 1, 0});
    } else {
      g->fst->final[state] = chl_tropical(ngram->cost);
    }
  }
}

static void add_history(grammar_maker *g, size_t h) {
  const int32_t state = g->landings[h].state, backoff_label = g->labels->reserved;
  const chl_history history = g->table->histories.data[h];
  const chl_labelled_ngram *begin = g->table->ngrams.data + g->table->begin.data[h];
  const chl_labelled_ngram *end = g->table->ngrams.data + g->table->begin.data[h + 1];
  const chl_labelled_ngram *split = begin;
  while (split != end && split->label < backoff_label) split++;
  g->fst->final[state] = CHL_WEIGHT_ZERO;
  add_ngrams(g, state, begin, split);
  if (history.backoff != CHL_NO_HISTORY) {
    add_arc(g, backoff_label, CHL_EPSILON, history.backoff_cost, g->landings[history.backoff]);
  }
  add_ngrams(g, state, split, end);
  g->fst->arc_begin[state + 1] = g->num_arcs;
}

// The two last states: one before <s> and one after </s>.
static void add_sentence_marks(grammar_maker *g) {
  chl_fst *fst = g->fst;
  const int32_t mark = g->labels->sentence_begin;
  fst->start = g->num_states;
  add_arc(g, mark, mark, 0, g->landings[g->first_history]);
  fst->arc_begin[fst->start + 1] = fst->arc_begin[fst->start + 2] = g->num_arcs;
  fst->final[fst->start] = CHL_WEIGHT_ZERO;
  fst->final[fst->start + 1] = CHL_WEIGHT_ONE;
}

static chl_status make_grammar(grammar_maker *g) {
  const bool keeps_marks = g->labels->reserved == CHL_EPSILON;
  g->first_history =
      chl_ngram_table_find(g->table, CHL_EMPTY_HISTORY, g->labels->sentence_begin)->next;
  place_histories(g);
  CHL_TRY(chl_fst_allocate(g->fst, CHL_FST_TROPICAL, g->num_states + 2 * keeps_marks,
                           g->table->ngrams.size + (size_t)g->num_states));
  g->fst->start = g->landings[g->first_history].state;
  for (size_t h = 0; h < g->table->histories.size; h++) {
    if (has_state(g, h)) add_history(g, h);
  }
  if (keeps_marks) add_sentence_marks(g);
  return CHL_OK;
}

chl_status chl_make_grammar(chl_fst *out, const chl_ngram_table *table,
                            const chl_lm_labels *labels) {
  CHL_BLOCK_RANGE("make grammar");
  grammar_maker g = {out, table, labels,
                     .landings = chl_alloc(table->histories.size, sizeof(landing))};
  const chl_status status = g.landings != NULL ? make_grammar(&g) : CHL_NOMEM;
  chl_free(g.landings);
  return status;
}
