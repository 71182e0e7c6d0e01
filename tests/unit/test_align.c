// Forced alignment against exhaustive searches.
#include "align/filler.h"
#include "align/gaps.h"
#include "align/text_search.h"
#include "base/letters.h"
#include "base/macros.h"
#include "base/random.h"
#include "chainlat/units.h"
#include "fst/builder.h"
#include "graph/expand_units.h"
#include "support/check.h"

static const char *const WORDS[] = {"a", "bee", "see", "cab"};
static const char *const ENTRIES[] = {"a A", "a A A", "bee B B", "see C", "see B C", "cab C A B"};

static chl_units *make_units(int32_t topology) {
  static const char *const tokens[] = {"<blk>", "|", "A", "B", "C"};
  const bool is_ctc = topology == CHL_TOPOLOGY_CTC;
  const chl_units_config config = {.size = sizeof config,
                                   .topology = topology,
                                   .entries = ENTRIES,
                                   .num_entries = CHL_COUNT(ENTRIES),
                                   .tokens = is_ctc ? tokens : NULL,
                                   .num_tokens = is_ctc ? CHL_COUNT(tokens) : 0};
  chl_units *units;
  assert_ok(chl_units_from_transcripts(&units, WORDS, CHL_COUNT(WORDS), &config));
  units->lexicon.pronunciations.data[0].probability = 0.25F;
  return units;
}

typedef struct {
  chl_units *units;
  chl_tokens words;
  chl_floats values;
  chl_align_costs costs;
  chl_text_graph text;
  chl_viterbi_path path;
} problem;

static problem random_problem(chl_random *random, int32_t topology, size_t num_words,
                              int32_t frames, double spread) {
  problem self = {.units = make_units(topology)};
  for (size_t i = 0; i < num_words; i++) {
    const char *word = WORDS[chl_random_below(random, CHL_COUNT(WORDS))];
    assert_ok(chl_tokens_add(&self.words, word, strlen(word)));
  }
  const int32_t columns = self.units->num_columns;
  for (int32_t i = 0; i < frames * columns; i++) {
    assert_ok(chl_vec_push(&self.values, (float)(spread * chl_random_uniform(random))));
  }
  self.costs.outputs = (chl_outputs){self.values.data, frames, columns, (size_t)columns};
  self.costs.scale = 1;
  assert_ok(chl_align_costs_prepare(&self.costs));
  assert_ok(chl_price_filler(&self.costs, self.units));
  assert_ok(chl_text_graph_build(&self.text, self.units, &self.words));
  return self;
}

static void clear_problem(problem *self) {
  chl_units_free(self->units);
  chl_tokens_clear(&self->words);
  chl_vec_clear(&self->values);
  chl_align_costs_clear(&self->costs);
  chl_text_graph_clear(&self->text);
  chl_vec_clear(&self->path.runs);
}

// Where the text so far may end in a graph of units, at what cost.
typedef struct {
  int32_t states[2], count;
  float costs[2];
} ends;

static void add_arcs(chl_builder *graph, ends from, int32_t unit, float cost, int32_t next) {
  for (int32_t i = 0; i < from.count; i++) {
    const chl_arc arc = {unit + 1, 0, next, chl_tropical(cost + from.costs[i])};
    chl_builder_add_arc(graph, from.states[i], arc);
  }
}

static ends add_pause(chl_builder *graph, int32_t state, const chl_units *units, bool is_edge) {
  const ends before = {{state}, 1, {0}};
  const int32_t after = chl_builder_add_state(graph);
  if (units->topology == CHL_UNITS_CTC) {
    add_arcs(graph, before, units->separator, 0, after);
    return (ends){{after, state}, is_edge ? 2 : 1, {0, 0}};
  }
  const float probability = is_edge ? units->edge_silence : units->inner_silence;
  add_arcs(graph, before, units->silence, -logf(probability), after);
  return (ends){{after, state}, 2, {0, -logf(1 - probability)}};
}

static void make_unit_graph(chl_fst *out, const problem *self) {
  chl_builder graph = {0};
  chl_spellings spellings = {0};
  ends reached = add_pause(&graph, chl_builder_add_state(&graph), self->units, true);
  for (size_t w = 0; w < self->words.starts.size; w++) {
    const char *word = chl_tokens_at(&self->words, w);
    assert_ok(chl_units_spell(&spellings, self->units, word, strlen(word)));
    const int32_t end = chl_builder_add_state(&graph);
    for (size_t i = 0; i < spellings.ways.size; i++) {
      const chl_spelling way = spellings.ways.data[i];
      ends from = reached;
      for (size_t u = 0; u < way.units.size; u++) {
        const int32_t next = u + 1 == way.units.size ? end : chl_builder_add_state(&graph);
        add_arcs(&graph, from, way.units.data[u], u == 0 ? way.cost : 0, next);
        from = (ends){{next}, 1, {0}};
      }
    }
    reached = add_pause(&graph, end, self->units, w + 1 == self->words.starts.size);
  }
  for (int32_t i = 0; i < reached.count; i++) {
    chl_builder_set_final(&graph, reached.states[i], chl_tropical(reached.costs[i]));
  }
  chl_spellings_clear(&spellings);
  assert_ok(chl_builder_finish(out, &graph));
}

static double *infinite_costs(size_t count) {
  double *costs = chl_alloc(count, sizeof *costs);
  for (size_t i = 0; i < count; i++) costs[i] = INFINITY;
  return costs;
}

static void lower(double *cost, double offered) { *cost = fmin(*cost, offered); }

// Of every path of the graph that training and decoding would expand.
static double least_cost_of_shared_expansion(const problem *self) {
  chl_fst units = {0}, graph = {0};
  make_unit_graph(&units, self);
  assert_ok(chl_expand_units(&graph, &units, self->units));
  double *costs = infinite_costs((size_t)graph.num_states), least = INFINITY;
  costs[graph.start] = 0;
  for (int32_t t = 0; t < self->costs.outputs.frames; t++) {
    const chl_align_frame frame = chl_align_frame_at(&self->costs, t);
    double *next = infinite_costs((size_t)graph.num_states);
    for (int32_t s = 0; s < graph.num_states; s++) {
      for (const chl_arc *arc = chl_arcs_begin(&graph, s); arc < chl_arcs_end(&graph, s); arc++) {
        lower(&next[arc->next],
              costs[s] + arc->weight.graph + chl_column_cost(&frame, arc->ilabel - 1));
      }
    }
    chl_free(costs);
    costs = next;
  }
  for (int32_t s = 0; s < graph.num_states; s++) lower(&least, costs[s] + graph.final[s].graph);
  chl_free(costs);
  chl_fst_clear(&units);
  chl_fst_clear(&graph);
  return least;
}

static void the_best_path_is_that_of_the_shared_expansion(UNUSED_STATE) {
  chl_random random = {1};
  int found = 0;
  for (int trial = 0; trial < 150; trial++) {
    problem self =
        random_problem(&random, trial % 3, 1 + trial % 7, 3 + trial / 2, trial % 2 ? 4 : 60);
    const double expected = least_cost_of_shared_expansion(&self);
    const chl_status status = chl_search_without_gaps(&self.path, &self.text, &self.costs, 25);
    if (expected == INFINITY) {
      assert_fails(status, CHL_INVALID, "need at least");
    } else {
      assert_ok(status);
      assert_near(self.path.cost, expected, 1e-5);
      found++;
    }
    clear_problem(&self);
  }
  assert_in_range(found, 100, 149);
}

// Long enough for the traceback to be collected several times.
static void the_runs_add_up_to_the_cost(UNUSED_STATE) {
  chl_random random = {2};
  problem self = random_problem(&random, CHL_TOPOLOGY_MONOPHONE, 200, 2000, 9);
  assert_ok(chl_search_without_gaps(&self.path, &self.text, &self.costs, 25));
  assert_near(self.path.cost, least_cost_of_shared_expansion(&self), 1e-4);
  const chl_align_graph *graph = &self.text.graph;
  int32_t at = graph->start, t = 0;
  double cost = 0;
  for (size_t i = 0; i < self.path.runs.size; i++) {
    const chl_label_run run = self.path.runs.data[i];
    assert_int_equal(run.begin, t);
    for (; t < run.end; t++, at = run.label) {
      int32_t arc = graph->states.data[at].first_arc;
      while (arc < graph->states.data[at].end_arc - 1 && graph->arcs.data[arc].next != run.label)
        arc++;
      assert_int_equal(graph->arcs.data[arc].next, run.label);
      const chl_align_frame frame = chl_align_frame_at(&self.costs, t);
      cost += graph->arcs.data[arc].cost + chl_column_cost(&frame, graph->arcs.data[arc].column);
    }
  }
  assert_near(cost + graph->states.data[at].final_cost, self.path.cost, 1e-6);
  clear_problem(&self);
}

// With a state for the gap before each word, after those of the graph.
static double least_cost_with_gaps(const problem *self, double opening) {
  const chl_align_graph *graph = &self->text.graph;
  const size_t states = graph->states.size, words = self->words.starts.size;
  double *costs = infinite_costs(states + words + 1);
  costs[graph->start] = 0;
  costs[states] = opening;
  for (int32_t t = 0;; t++) {
    for (size_t s = 0; s < states; s++) {
      const chl_align_state *state = &graph->states.data[s];
      if (state->ends_word) lower(&costs[states + (size_t)state->word + 1], costs[s] + opening);
    }
    for (size_t s = states; s < states + words; s++) lower(&costs[s + 1], costs[s] + CHL_SKIP_COST);
    if (t == self->costs.outputs.frames) break;
    const chl_align_frame frame = chl_align_frame_at(&self->costs, t);
    double *next = infinite_costs(states + words + 1);
    for (size_t s = 0; s < states; s++) {
      for (int32_t i = graph->states.data[s].first_arc; i < graph->states.data[s].end_arc; i++) {
        const chl_align_arc arc = graph->arcs.data[i];
        lower(&next[arc.next], costs[s] + arc.cost + chl_column_cost(&frame, arc.column));
      }
    }
    for (size_t i = 0; i < graph->entries.size; i++) {
      const chl_word_entry entry = graph->entries.data[i];
      const double cost = entry.arc.cost + chl_column_cost(&frame, entry.arc.column);
      lower(&next[entry.arc.next], costs[states + (size_t)entry.word] + cost);
    }
    for (size_t s = states; s <= states + words; s++)
      next[s] = costs[s] + fmin(frame.pause_cost, frame.any_cost);
    chl_free(costs);
    costs = next;
  }
  double least = costs[states + words];
  for (size_t s = 0; s < states; s++) lower(&least, costs[s] + graph->states.data[s].final_cost);
  chl_free(costs);
  return least;
}

static void gaps_cost_what_states_for_them_would(UNUSED_STATE) {
  chl_random random = {3};
  int with_gaps = 0;
  for (int trial = 0; trial < 120; trial++) {
    problem self = random_problem(&random, trial % 3, trial % (CHL_NEAR_WORDS + 1), trial / 2, 6);
    const double opening = 1 + trial % 7;
    assert_ok(chl_search_with_gaps(&self.path, &self.text, &self.costs, opening));
    assert_near(self.path.cost, least_cost_with_gaps(&self, opening), 1e-6);
    for (size_t i = 0; i < self.path.runs.size; i++)
      with_gaps += self.path.runs.data[i].label == CHL_GAP_LABEL;
    clear_problem(&self);
  }
  assert_true(with_gaps > 50);
}

// When nothing tells one path from another, there are still no more tokens than allowed, and one of
// them finishes.
static void a_search_without_evidence_finishes(UNUSED_STATE) {
  chl_random random = {4};
  problem self = random_problem(&random, CHL_TOPOLOGY_CTC, 100, 600, 0);
  const chl_viterbi_options options = {.beam = 1000, .max_active = 5, .ceiling = INFINITY};
  assert_ok(chl_viterbi(&self.path, &self.text.graph, &self.costs, &options));
  assert_true(self.path.cost < INFINITY && self.path.least_dropped < INFINITY);
  assert_int_equal(self.path.runs.data[self.path.runs.size - 1].end, 600);
  clear_problem(&self);
}

static void letters_survive_a_round_trip_and_bad_bytes_are_told(UNUSED_STATE) {
  chl_chars text = {0};
  for (int32_t letter = 1; letter <= 0x110000; letter += letter < 0x900 ? 1 : 0x100) {
    text.size = 0;
    assert_ok(chl_append_letter(&text, letter));
    assert_ok(chl_vec_push(&text, '\0'));
    const char *next = text.data;
    const bool is_letter = letter < 0xd800 || (letter >= 0xe000 && letter < 0x110000);
    assert_int_equal(chl_next_letter(&next), is_letter ? letter : CHL_NOT_UTF8);
    assert_int_equal(next - text.data, is_letter ? text.size - 1 : 1);
  }
  chl_vec_clear(&text);
  const char *bad[] = {"\x80", "\xc0\xaf", "\xe2\x82", "\xf8\x88\x80\x80"};
  for (size_t i = 0; i < CHL_COUNT(bad); i++)
    assert_int_equal(chl_next_letter(&bad[i]), CHL_NOT_UTF8);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_best_path_is_that_of_the_shared_expansion),
      cmocka_unit_test(the_runs_add_up_to_the_cost),
      cmocka_unit_test(gaps_cost_what_states_for_them_would),
      cmocka_unit_test(a_search_without_evidence_finishes),
      cmocka_unit_test(letters_survive_a_round_trip_and_bad_bytes_are_told),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
