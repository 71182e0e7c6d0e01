// A tree, a transition model and a graph, and every stage from there to examples. The graph may be
// a phone LM, a phone lattice or a whole utterance's supervision, or be missing.
#include "base/intern.h"
#include "base/macros.h"
#include "chain/den_graph.h"
#include "chain/from_phones.h"
#include "chain/phone_lm.h"
#include "egs/make.h"
#include "fst/io.h"
#include "hmm/expand.h"
#include "lat/lattice_io.h"
#include "table_checks.h"

enum { MAX_STATES = 500, NUM_PHONES = 4, MAX_FRAMES = 100, MAX_DEN_ARCS = 150 };

typedef struct {
  uint64_t choice;  // Its bits set the options.
  chl_tree tree;
  chl_transition_model model;
  chl_phone_segment segments[NUM_PHONES];
  chl_fst lm, graph;
  chl_normalizer normalizer;
  chl_supervision supervision;
  chl_example_maker maker;
  chl_general_matrix features;
  chl_utterance_examples chunks;
  chl_example whole;
} corpus;

static bool succeeds(chl_status status) {
  fuzz_expect(status == CHL_OK || status == CHL_INVALID || status == CHL_FORMAT ||
              status == CHL_LIMIT);
  return status == CHL_OK;
}

static bool try_reading(void *object, const chl_codec *codec, chl_input in) {
  if (codec->read(object, &in) == CHL_OK) return true;
  codec->clear(object);
  return false;
}

static void draw_phones(corpus *c) {
  chl_random random = {c->choice};
  const chl_topology *topology = &c->model.topology;
  for (size_t i = 0; i < NUM_PHONES; i++) {
    const size_t drawn = chl_random_below(&random, topology->phones.size);
    c->segments[i] = (chl_phone_segment){topology->phones.data[drawn].phone, 3 + (int32_t)i};
  }
}

static void estimate_lm(corpus *c) {
  chl_phone_counts counts = {.options = {2 + (c->choice & 3), 1 + (c->choice >> 2 & 1), 1}};
  int32_t phones[NUM_PHONES];
  for (size_t i = 0; i < NUM_PHONES; i++) phones[i] = c->segments[i].phone;
  chl_phone_lm_summary summary;
  fuzz_expect(chl_phone_counts_add(&counts, phones, NUM_PHONES) == CHL_OK);
  succeeds(chl_estimate_phone_lm(&c->lm, &summary, &counts));
  chl_phone_counts_clear(&counts);
}

// Leaves the LM's transition-ids in `graph`. A wide context can make that too large to go on with.
static bool expand_lm(corpus *c) {
  fuzz_expect(chl_fst_copy(&c->graph, &c->lm) == CHL_OK);
  return chl_fst_is_acceptor(&c->lm) && c->lm.num_states <= MAX_STATES &&
         succeeds(chl_fst_check_costs(&c->lm)) &&
         succeeds(
             chl_expand_phones(&c->graph, &c->tree, &c->model, CHL_FREE_TRANSITIONS, MAX_STATES)) &&
         chl_fst_num_arcs(&c->graph) <= MAX_DEN_ARCS;
}

static void make_normalizer(corpus *c) {
  if (!succeeds(chl_make_den_graph(&c->lm, &c->tree, &c->model))) return;
  fuzz_check_object(&c->lm, &chl_fst_codec);
  fuzz_expect(chl_fst_check_costs(&c->lm) == CHL_OK);
  if (!succeeds(chl_make_normalization_fst(&c->lm))) return;
  chl_fst_move(&c->normalizer.fst, &c->lm);
  if (succeeds(chl_normalizer_prepare(&c->normalizer, 1))) c->maker.normalizer = &c->normalizer;
}

static chl_utterance utterance_of(corpus *c, int32_t num_frames) {
  chl_general_clear(&c->features);
  chl_floats *values = &c->features.full.values;
  fuzz_expect(chl_matrix_resize(&c->features.full, num_frames, 1) == CHL_OK);
  for (size_t i = 0; i < values->size; i++) values->data[i] = (float)i;
  return (chl_utterance){.key = "key", .features = &c->features};
}

static void check_example(const chl_example *example) {
  if (example->outputs.size == 0) return;
  fuzz_expect(chl_supervision_check(&example->outputs.data[0].chain) == CHL_OK);
}

static void make_whole(corpus *c) {
  const chl_utterance utterance = utterance_of(c, 6);
  c->maker.model = &c->model;
  if (succeeds(chl_make_end_to_end_example(&c->whole, &c->maker, &utterance, &c->graph))) {
    check_example(&c->whole);
  }
}

static bool make_supervision(corpus *c, chl_input rest, bool constrained) {
  if (try_reading(&c->supervision, &chl_supervision_codec, rest)) return true;
  const chl_supervision_maker maker = {
      {1, 2, 2, 1, c->choice & 16 ? 0.5F : 0, constrained}, &c->tree, &c->model};
  const bool has_lattice = try_reading(&c->graph, &chl_compact_lattice_codec, rest) &&
                           !chl_fst_is_empty(&c->graph) && c->graph.num_states <= NUM_PHONES * 2;
  const chl_status status =
      has_lattice
          ? chl_supervision_from_lattice(&c->supervision, &maker, &c->graph)
          : chl_supervision_from_alignment(&c->supervision, &maker, c->segments, NUM_PHONES);
  return succeeds(status);
}

static void make_chunks(corpus *c, chl_input rest) {
  const bool constrained = c->choice & 8;
  if (!make_supervision(c, rest, constrained)) return;
  fuzz_expect(chl_supervision_check(&c->supervision) == CHL_OK);
  if (c->supervision.frames_per_sequence > MAX_FRAMES) return;
  const chl_utterance utterance = utterance_of(c, 2 * c->supervision.frames_per_sequence);
  c->maker.model = constrained ? NULL : &c->model;
  if (!succeeds(chl_make_chunk_examples(&c->chunks, &c->maker, &utterance, &c->supervision))) {
    return;
  }
  for (size_t i = 0; i < c->chunks.chunks.size; i++) check_example(&c->chunks.examples.data[i]);
}

static void prepare(corpus *c, chl_input rest) {
  // The commands stop if this fails, but it does not try every context, so the rest must cope.
  succeeds(chl_check_tree_fits(&c->tree, &c->model));
  const chl_chunk_options options = {"6,4", 0, 1, 1, -1, -1, 2};
  fuzz_expect(chl_chunker_init(&c->maker.chunker, &options) == CHL_OK);
  draw_phones(c);
  if (!try_reading(&c->lm, &chl_fst_codec, rest) || chl_fst_is_empty(&c->lm)) estimate_lm(c);
  if (expand_lm(c)) {
    make_normalizer(c);
    make_whole(c);
  }
  make_chunks(c, rest);
}

static void clear_corpus(corpus *c) {
  chl_tree_clear(&c->tree);
  chl_transition_model_clear(&c->model);
  chl_fst_clear(&c->lm);
  chl_fst_clear(&c->graph);
  chl_fst_clear(&c->normalizer.fst);
  chl_supervision_clear(&c->supervision);
  chl_chunker_clear(&c->maker.chunker);
  chl_general_clear(&c->features);
  chl_utterance_examples_clear(&c->chunks);
  chl_example_clear(&c->whole);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  chl_input in;
  chl_input_open_memory(&in, data, size);
  corpus c = {.choice = chl_hash(data, size), .maker.max_states = MAX_STATES};
  if (chl_tree_codec.read(&c.tree, &in) == CHL_OK &&
      chl_transition_model_codec.read(&c.model, &in) == CHL_OK) {
    prepare(&c, in);
  }
  clear_corpus(&c);
  return 0;
}
