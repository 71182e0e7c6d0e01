// The public data API, as a C program uses it, with each allocation failed in turn.
#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "chainlat/chainlat.h"
#include "support/check.h"

enum { NUM_OBJECTS = 4 };

typedef struct {
  void *objects[NUM_OBJECTS];
  int32_t types[NUM_OBJECTS];
  size_t count;
  chl_reader *reader;
  chl_loader *loader;
  chl_nbest *search;
  chl_symbol_table *words;
  chl_boundary_table *boundaries;
  chl_frame_posterior *posteriors;
  chl_ctm_word *ctm;
  char *picture;
} resources;

static chl_status add_objects(resources *r, int32_t type, size_t count) {
  for (; count > 0; count--) {
    r->types[r->count] = type;
    CHL_TRY(chl_object_new(&r->objects[r->count++], type));
  }
  return CHL_OK;
}

static chl_status release(resources *r, chl_status status) {
  chl_nbest_free(r->search);
  for (size_t i = 0; i < r->count; i++) chl_object_free(r->objects[i], r->types[i]);
  chl_loader_free(r->loader);
  chl_symbol_table_free(r->words);
  chl_boundary_table_free(r->boundaries);
  chl_buffer_free(r->posteriors);
  chl_buffer_free(r->ctm);
  chl_buffer_free(r->picture);
  const chl_status closed = chl_table_reader_close(r->reader);
  return status != CHL_OK ? status : closed;
}

// Runs `job` until no allocation of it fails. Long jobs skip more allocations as they go on.
static void fail_allocations(chl_status (*job)(resources *)) {
  for (long n = 1;; n += 1 + n / 100) {
    resources r = {0};
    chl_alloc_fail_at(n);
    const chl_status status = release(&r, job(&r));
    if (chl_alloc_fail_at(0) > 0) {
      assert_ok(status);
      assert_true(n > 5);
      return;
    }
    assert_fails(status, CHL_NOMEM, "memory");
  }
}

static chl_status read_first(resources *r, const char *rspecifier, int32_t type) {
  const char *key;
  CHL_TRY(chl_table_reader_open(&r->reader, rspecifier, type, 0));
  return chl_table_read(&key, r->objects[0], r->reader);
}

static chl_status build_and_search(resources *r) {
  CHL_TRY(add_objects(r, CHL_TYPE_LATTICE, 2));
  const chl_graph_arrays arrays = {
      .size = sizeof arrays,
      .kind = CHL_GRAPH_COMPACT_LATTICE,
      .num_states = 2,
      .num_arcs = 2,
      .num_symbols = 2,
      .sources = (int32_t[]){0, 0},
      .destinations = (int32_t[]){1, 1},
      .input_labels = (int32_t[]){7, 8},
      .graph_costs = (float[]){1, 0},
      .acoustic_costs = (float[]){0, 2},
      .final_graph_costs = (float[]){INFINITY, 0},
      .string_offsets = (int64_t[]){0, 1, 2, 2, 2},
      .symbols = (int32_t[]){3, 4},
  };
  CHL_TRY(chl_graph_from_arrays(r->objects[0], &arrays));
  CHL_TRY(chl_lattice_scale(r->objects[1], r->objects[0], 1, 0.25, 0));
  CHL_TRY(chl_nbest_new(&r->search, r->objects[1]));
  chl_path path = {.size = sizeof path};
  CHL_TRY(chl_nbest_next(&path, r->search));
  assert_true(path.num_words == 1 && path.words[0] == 8 && path.alignment[0] == 4);
  assert_near(path.acoustic_cost, 0.5, 0);
  double posteriors[2], total;
  CHL_TRY(chl_lattice_arc_posteriors(posteriors, &total, r->objects[0]));
  assert_near(posteriors[0], 0.7310586, 1e-6);
  return CHL_OK;
}

static chl_status describe_lattice(resources *r) {
  CHL_TRY(add_objects(r, CHL_TYPE_LATTICE, 1));
  CHL_TRY(add_objects(r, CHL_TYPE_TRANSITION_MODEL, 1));
  const chl_fst *lattice = r->objects[0];
  chl_transition_model *model = r->objects[1];
  CHL_TRY(read_first(r, "ark:data/sample/lat.ark", CHL_TYPE_LATTICE));
  CHL_TRY(chl_object_read(model, CHL_TYPE_TRANSITION_MODEL, "data/sample/0.trans_mdl", 0));
  CHL_TRY(chl_symbol_table_read(&r->words, "data/sample/words.txt", 0));
  CHL_TRY(chl_boundary_table_read(&r->boundaries, "data/sample/word_boundary.int", 0));
  size_t count;
  CHL_TRY(chl_lattice_frame_posteriors(&r->posteriors, &count, lattice, model));
  assert_true(count > 0 && r->posteriors[0].frame == 0);
  CHL_TRY(chl_lattice_ctm(&r->ctm, &count, lattice, model, r->boundaries, true));
  assert_true(count > 0 && r->ctm[0].end > r->ctm[0].begin);
  CHL_TRY(chl_lattice_render(&r->picture, lattice, r->words, CHL_DRAW_DOT));
  assert_non_null(strstr(r->picture, chl_symbol_table_name(r->words, r->ctm[0].word)));
  return CHL_OK;
}

static chl_status remake_and_merge(resources *r) {
  CHL_TRY(add_objects(r, CHL_TYPE_EXAMPLE, 3));
  CHL_TRY(add_objects(r, CHL_TYPE_SUPERVISION, 1));
  CHL_TRY(read_first(r, "ark:data/sample/egs.ark", CHL_TYPE_EXAMPLE));
  chl_output_info output = {.size = sizeof output};
  chl_supervision_info info = {.size = sizeof info};
  CHL_TRY(chl_example_get_output(&output, r->objects[0], 0));
  CHL_TRY(chl_supervision_get_info(&info, output.chain));
  const chl_fst *graph = chl_supervision_get_graph(output.chain, 0);
  CHL_TRY(chl_supervision_from_graphs(r->objects[3], &info, &graph));
  output.chain = r->objects[3];

  const chl_input_info input = {sizeof input, "input", 1, 2, (float[]){5, 6}, (int32_t[]){0, 0, 0}};
  CHL_TRY(chl_example_from_parts(r->objects[1], &(const chl_input_info *){&input}, 1,
                                 &(const chl_output_info *){&output}, 1));
  CHL_TRY(
      chl_example_merge(r->objects[2], (const chl_example *[]){r->objects[1], r->objects[1]}, 2));
  float features[4];
  int32_t indexes[6];
  chl_input_info merged = {.size = sizeof merged, .features = features, .indexes = indexes};
  CHL_TRY(chl_example_get_input(&merged, r->objects[2], 0));
  assert_memory_equal(features, ((float[]){5, 6, 5, 6}), sizeof features);
  assert_memory_equal(indexes, ((int32_t[]){0, 0, 0, 1, 0, 0}), sizeof indexes);
  assert_int_equal(chl_example_get_input(&merged, r->objects[2], 1), CHL_END);
  return CHL_OK;
}

static chl_status count_loaded(int32_t *count, resources *r, const char *rspecifier,
                               int32_t ranks) {
  const chl_loader_config config = {.size = sizeof config,
                                    .rspecifiers = &rspecifier,
                                    .num_rspecifiers = 1,
                                    .minibatch_size = "1:4",
                                    .shuffle_buffer = 5,
                                    .left_context = CHL_STORED_CONTEXT,
                                    .num_ranks = ranks,
                                    .frame_shift = true,
                                    .apply_deriv_weights = true};
  CHL_TRY(chl_loader_new(&r->loader, &config));
  chl_minibatch batch = {.size = sizeof batch};
  chl_status status;
  for (*count = 0; (status = chl_loader_next(&batch, r->loader)) == CHL_OK;) {
    *count += batch.num_sequences;
    assert_true((batch.packed == NULL) != (batch.discriminative == NULL));
  }
  return status == CHL_END ? CHL_OK : status;
}

static chl_status load_chain_examples(resources *r) {
  int32_t count;
  CHL_TRY(count_loaded(&count, r, "ark:data/sample/egs.ark", 2));
  assert_int_equal(count, 17 / 2 + 6 / 2 + 9 / 2);
  return CHL_OK;
}

static chl_status load_discriminative_examples(resources *r) {
  int32_t count;
  CHL_TRY(count_loaded(&count, r, "ark:tests/data/discriminative/egs.ark", 1));
  assert_true(count > 0);
  return CHL_OK;
}

static void test_graphs(UNUSED_STATE) { fail_allocations(build_and_search); }
static void test_lattices(UNUSED_STATE) { fail_allocations(describe_lattice); }
static void test_examples(UNUSED_STATE) { fail_allocations(remake_and_merge); }

static void test_loader(UNUSED_STATE) {
  fail_allocations(load_chain_examples);
  fail_allocations(load_discriminative_examples);
}

static void test_misuse_is_refused(UNUSED_STATE) {
  void *object;
  assert_fails(chl_object_new(&object, 99), CHL_INVALID, "99 is not a type");
  assert_ok(chl_object_new(&object, CHL_TYPE_TRANSITION_MODEL));
  assert_fails(chl_object_write("-", CHL_TYPE_TRANSITION_MODEL, object, true, 0), CHL_UNSUPPORTED,
               "only be read");
  chl_object_free(object, CHL_TYPE_TRANSITION_MODEL);

  assert_ok(chl_object_new(&object, CHL_TYPE_LATTICE));
  assert_fails(chl_graph_from_arrays(object, &(chl_graph_arrays){0}), CHL_INVALID, "not 0");
  const chl_graph_arrays overrun = {.size = sizeof overrun,
                                    .kind = CHL_GRAPH_COMPACT_LATTICE,
                                    .num_states = 1,
                                    .string_offsets = (int64_t[]){0, 3}};
  assert_fails(chl_graph_from_arrays(object, &overrun), CHL_INVALID, "offsets");
  chl_object_free(object, CHL_TYPE_LATTICE);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_graphs),
      cmocka_unit_test(test_lattices),
      cmocka_unit_test(test_examples),
      cmocka_unit_test(test_loader),
      cmocka_unit_test(test_misuse_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
