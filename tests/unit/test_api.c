// The public data API, as a C program uses it, with each allocation failed in turn.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "chainlat/chainlat.h"
#include "support/check.h"
#include "support/files.h"

enum { NUM_OBJECTS = 9 };

typedef struct {
  void *objects[NUM_OBJECTS];
  int32_t types[NUM_OBJECTS];
  size_t count;
  chl_table_reader *reader;
  chl_table_lookup *lookup;
  chl_table_writer *writer;
  chl_loader *loader;
  chl_batch *batch;
  chl_loss *loss;
  chl_nbest *search;
  chl_symbol_table *words;
  chl_boundary_table *boundaries;
  chl_frame_posterior *posteriors;
  chl_ctm_word *ctm;
  char *picture;
  void *bytes;
} resources;

static chl_status add_objects(resources *r, int32_t type, size_t count) {
  for (; count > 0; count--) {
    r->types[r->count] = type;
    CHL_TRY(chl_object_new(&r->objects[r->count++], type));
  }
  return CHL_OK;
}

static chl_status first_failure(chl_status a, chl_status b) { return a != CHL_OK ? a : b; }

static chl_status release(resources *r, chl_status status) {
  chl_nbest_free(r->search);
  for (size_t i = 0; i < r->count; i++) chl_object_free(r->objects[i], r->types[i]);
  chl_loader_free(r->loader);
  chl_symbol_table_free(r->words);
  chl_boundary_table_free(r->boundaries);
  chl_buffer_free(r->posteriors);
  chl_buffer_free(r->ctm);
  chl_buffer_free(r->picture);
  chl_buffer_free(r->bytes);
  chl_batch_free(r->batch);
  chl_loss_free(r->loss);
  status = first_failure(status, chl_table_writer_close(r->writer));
  status = first_failure(status, chl_table_lookup_close(r->lookup));
  return first_failure(status, chl_table_reader_close(r->reader));
}

// Runs `job` until no allocation of it fails. AddressSanitizer finds what a failure leaks.
static void fail_allocations(chl_status (*job)(resources *)) {
  for (long n = 1;; n++) {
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

static chl_status write_and_find(resources *r) {
  CHL_TRY(add_objects(r, CHL_TYPE_MATRIX, 3));
  const float numbers[] = {1, 2, 3, 4, 5, 6};
  CHL_TRY(chl_array_set(r->objects[0], CHL_TYPE_MATRIX, &(chl_array){numbers, 2, 3}));
  size_t size;
  CHL_TRY(chl_object_encode(&r->bytes, &size, CHL_TYPE_MATRIX, r->objects[0]));
  CHL_TRY(chl_object_decode(r->objects[1], CHL_TYPE_MATRIX, r->bytes, size));
  CHL_TRY(chl_object_write("matrix", CHL_TYPE_MATRIX, r->objects[1], false, 0));
  CHL_TRY(chl_object_read(r->objects[2], CHL_TYPE_MATRIX, "matrix", 0));
  CHL_TRY(chl_object_copy(r->objects[0], CHL_TYPE_MATRIX, r->objects[2]));

  CHL_TRY(chl_table_writer_open(&r->writer, "ark,scp:table,list", CHL_TYPE_MATRIX, 0));
  CHL_TRY(chl_table_write(r->writer, "key", r->objects[0]));
  chl_table_writer *writer = r->writer;
  r->writer = NULL;
  CHL_TRY(chl_table_writer_close(writer));

  const void *found;
  chl_array array;
  CHL_TRY(chl_table_lookup_open(&r->lookup, "scp:list", CHL_TYPE_MATRIX, 0));
  CHL_TRY(chl_table_find(&found, r->lookup, "absent"));
  assert_null(found);
  CHL_TRY(chl_table_find(&found, r->lookup, "key"));
  CHL_TRY(chl_array_get(&array, CHL_TYPE_MATRIX, found));
  assert_true(array.rows == 2 && array.cols == 3);
  assert_memory_equal(array.data, numbers, sizeof numbers);
  return CHL_OK;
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
  CHL_TRY(read_first(r, "ark:root/data/sample/lat.ark", CHL_TYPE_LATTICE));
  CHL_TRY(chl_object_read(model, CHL_TYPE_TRANSITION_MODEL, "root/data/sample/0.trans_mdl", 0));
  CHL_TRY(chl_symbol_table_read(&r->words, "root/data/sample/words.txt", 0));
  CHL_TRY(chl_boundary_table_read(&r->boundaries, "root/data/sample/word_boundary.int", 0));
  size_t count;
  CHL_TRY(chl_lattice_frame_posteriors(&r->posteriors, &count, lattice, model));
  assert_true(count > 0 && r->posteriors[0].frame == 0);
  CHL_TRY(chl_lattice_ctm(&r->ctm, &count, lattice, model, r->boundaries, true));
  assert_true(count > 0 && r->ctm[0].end > r->ctm[0].begin);
  CHL_TRY(chl_lattice_render(&r->picture, lattice, r->words, CHL_RENDER_DOT));
  assert_non_null(strstr(r->picture, chl_symbol_table_name(r->words, r->ctm[0].word)));
  return CHL_OK;
}

static chl_status remake_and_merge(resources *r) {
  CHL_TRY(add_objects(r, CHL_TYPE_EXAMPLE, 3));
  CHL_TRY(add_objects(r, CHL_TYPE_SUPERVISION, 2));
  CHL_TRY(read_first(r, "ark:root/data/sample/egs.ark", CHL_TYPE_EXAMPLE));
  chl_example_output_info output = {.size = sizeof output};
  chl_supervision_info info = {.size = sizeof info};
  CHL_TRY(chl_example_get_output(&output, r->objects[0], 0));
  CHL_TRY(chl_supervision_get_info(&info, output.chain));
  const chl_fst *graph = chl_supervision_get_graph(output.chain, 0);
  CHL_TRY(chl_supervision_from_graphs(r->objects[3], &info, &graph));
  output.chain = r->objects[3];
  const chl_supervision *twice[] = {output.chain, output.chain};
  CHL_TRY(chl_supervision_merge(r->objects[4], twice, 2));
  CHL_TRY(chl_supervision_get_info(&info, r->objects[4]));
  assert_int_equal(info.num_sequences, 2);

  const chl_example_input_info input = {sizeof input,        "input", 1, 2, (float[]){5, 6},
                                        (int32_t[]){0, 0, 0}};
  CHL_TRY(chl_example_from_parts(r->objects[1], &(const chl_example_input_info *){&input}, 1,
                                 &(const chl_example_output_info *){&output}, 1));
  CHL_TRY(
      chl_example_merge(r->objects[2], (const chl_example *[]){r->objects[1], r->objects[1]}, 2));
  float features[4];
  int32_t indexes[6];
  chl_example_input_info merged = {.size = sizeof merged, .features = features, .indexes = indexes};
  CHL_TRY(chl_example_get_input(&merged, r->objects[2], 0));
  assert_memory_equal(features, ((float[]){5, 6, 5, 6}), sizeof features);
  assert_memory_equal(indexes, ((int32_t[]){0, 0, 0, 1, 0, 0}), sizeof indexes);
  assert_int_equal(chl_example_get_input(&merged, r->objects[2], 1), CHL_END);
  return CHL_OK;
}

// The graph allows both pdfs at every frame, and the numerator only the first, at no cost.
static chl_status compute_loss(resources *r, int32_t backend) {
  CHL_TRY(add_objects(r, CHL_TYPE_GRAPH, 2));
  CHL_TRY(add_objects(r, CHL_TYPE_SUPERVISION, 1));
  chl_graph_arrays loops = {.size = sizeof loops,
                            .num_states = 1,
                            .num_arcs = 2,
                            .sources = (int32_t[]){0, 0},
                            .destinations = (int32_t[]){0, 0},
                            .input_labels = (int32_t[]){1, 2}};
  CHL_TRY(chl_graph_from_arrays(r->objects[0], &loops));
  loops.num_arcs = 1;
  CHL_TRY(chl_graph_from_arrays(r->objects[1], &loops));
  const chl_fst *numerator = r->objects[1];
  const chl_supervision_info info = {sizeof info, 1, 1, 3, 2, false};
  CHL_TRY(chl_supervision_from_graphs(r->objects[2], &info, &numerator));

  const chl_loss_config config = {.size = sizeof config, .backend = backend};
  CHL_TRY(chl_loss_new(&r->loss, r->objects[0], 2, &config));
  CHL_TRY(chl_batch_new(&r->batch, 2));
  CHL_TRY(chl_batch_add_graph(r->batch, numerator, 2, 1, NULL));
  CHL_TRY(chl_batch_add_supervision(r->batch, r->objects[2], NULL));

  float outputs[2][3][2] = {0};
  chl_sequence_result results[2];
  const chl_loss_options options = {.size = sizeof options};
  chl_loss_call call = {.size = sizeof call,
                        .shape = chl_batch_get_shape(r->batch),
                        .outputs = {outputs, CHL_FLOAT32, 6, 2},
                        .results = results};
  size_t size;
  CHL_TRY(chl_batch_pack(&call.packed, &size, r->batch));
  CHL_TRY(chl_loss_workspace_size(&call.workspace_size, r->loss, &options, &call.shape));
  call.workspace = malloc(call.workspace_size);
  assert_ok(chl_loss_compute(r->loss, &options, &call));  // It allocates nothing.
  free(call.workspace);
  assert_near(results[0].objective, -2 * log(2), 1e-5);
  assert_near(results[1].objective, -3 * log(2), 1e-5);
  return CHL_OK;
}

static chl_status compute_on_cpu(resources *r) { return compute_loss(r, CHL_BACKEND_CPU); }
static chl_status compute_plainly(resources *r) { return compute_loss(r, CHL_BACKEND_REFERENCE); }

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
  CHL_TRY(count_loaded(&count, r, "ark:root/data/sample/egs.ark", 2));
  assert_int_equal(count, 17 / 2 + 6 / 2 + 9 / 2);
  return CHL_OK;
}

static chl_status load_discriminative_examples(resources *r) {
  int32_t count;
  CHL_TRY(count_loaded(&count, r, "ark:root/tests/data/discriminative/egs.ark", 1));
  assert_true(count > 0);
  return CHL_OK;
}

static void test_tables(UNUSED_STATE) { fail_allocations(write_and_find); }
static void test_graphs(UNUSED_STATE) { fail_allocations(build_and_search); }
static void test_lattices(UNUSED_STATE) { fail_allocations(describe_lattice); }
static void test_examples(UNUSED_STATE) { fail_allocations(remake_and_merge); }

static void test_loss(UNUSED_STATE) {
  fail_allocations(compute_on_cpu);
  fail_allocations(compute_plainly);
}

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
  chl_graph_arrays negative = overrun;
  negative.num_symbols = 3;
  negative.symbols = (int32_t[]){1, -5, 2};
  assert_fails(chl_graph_from_arrays(object, &negative), CHL_INVALID,
               "state 0: a transition-id is negative");

  chl_nbest *search;
  const char text[] = "\n0 1 1 nan,0,1\n0 1 2 1,0,2\n1\n\n";
  assert_ok(chl_object_decode(object, CHL_TYPE_LATTICE, text, strlen(text)));
  assert_fails(chl_nbest_new(&search, object), CHL_INVALID, "NaN");
  chl_object_free(object, CHL_TYPE_LATTICE);
}

// Every call that takes a name, with a command that would leave a file behind.
static void assert_names_are_refused(uint32_t flags, const char *message) {
  const char *from = "touch ran |", *table = "ark:touch ran |";
  const int32_t type = CHL_TYPE_INTEGERS;
  const chl_loader_config config = {.size = sizeof config,
                                    .flags = flags,
                                    .rspecifiers = &table,
                                    .num_rspecifiers = 1,
                                    .minibatch_size = "1"};
  resources r = {0};
  assert_ok(add_objects(&r, type, 1));
  chl_status loaded = chl_loader_new(&r.loader, &config);
  if (loaded == CHL_OK)
    loaded = chl_loader_next(&(chl_minibatch){.size = sizeof(chl_minibatch)}, r.loader);
  const chl_status refused = CHL_UNSUPPORTED;
  assert_fails(loaded, refused, message);
  assert_fails(chl_object_read(r.objects[0], type, from, flags), refused, message);
  assert_fails(chl_object_write("| touch ran", type, r.objects[0], true, flags), refused, message);
  assert_fails(chl_table_reader_open(&r.reader, table, type, flags), refused, message);
  assert_fails(chl_table_lookup_open(&r.lookup, table, type, flags), refused, message);
  assert_fails(chl_table_writer_open(&r.writer, "ark:| touch ran", type, flags), refused, message);
  assert_fails(chl_symbol_table_read(&r.words, from, flags), refused, message);
  assert_fails(chl_boundary_table_read(&r.boundaries, from, flags), refused, message);
  assert_ok(release(&r, CHL_OK));
  assert_int_equal(access("ran", F_OK), -1);
}

static void test_commands_need_leave(UNUSED_STATE) {
  assert_names_are_refused(0, "not allowed");
  assert_names_are_refused(CHL_ALLOW_COMMANDS | 2, "flags 0x3");
}

static void test_a_failed_read_leaves_the_object_empty(UNUSED_STATE) {
  chl_chars archive = get_file("root/data/sample/egs.ark");
  put_bytes("cut", archive.data, 7000);  // Past the first example's features.
  chl_vec_clear(&archive);
  resources r = {0};
  assert_ok(add_objects(&r, CHL_TYPE_EXAMPLE, 1));
  assert_fails(read_first(&r, "ark:cut", CHL_TYPE_EXAMPLE), CHL_FORMAT, "cut");
  chl_example_input_info input = {.size = sizeof input};
  assert_int_equal(chl_example_get_input(&input, r.objects[0], 0), CHL_END);
  assert_fails(release(&r, CHL_OK), CHL_FORMAT, "cut");
}

static void test_empty_objects_are_harmless(UNUSED_STATE) {
  resources r = {0};
  for (int32_t type = 0; type < NUM_OBJECTS; type++) assert_ok(add_objects(&r, type, 1));
  const chl_fst *empty = r.objects[CHL_TYPE_GRAPH];
  const chl_supervision *supervision = r.objects[CHL_TYPE_SUPERVISION];
  const chl_example *example = r.objects[CHL_TYPE_EXAMPLE];
  const chl_transition_model *model = r.objects[CHL_TYPE_TRANSITION_MODEL];
  for (int32_t type = 0; type < CHL_TYPE_TRANSITION_MODEL; type++) {
    void *copy;
    assert_ok(chl_object_new(&copy, type));
    const bool can_be_empty = type <= CHL_TYPE_LATTICE;
    assert_int_equal(chl_object_copy(copy, type, r.objects[type]) == CHL_OK, can_be_empty);
    chl_object_free(copy, type);
  }

  size_t count;
  double total;
  assert_ok(chl_nbest_new(&r.search, empty));
  assert_int_equal(chl_nbest_next(&(chl_path){.size = sizeof(chl_path)}, r.search), CHL_END);
  assert_fails(chl_lattice_arc_posteriors(NULL, &total, empty), CHL_INVALID, "no path");
  assert_fails(chl_lattice_frame_posteriors(&r.posteriors, &count, empty, NULL), CHL_INVALID, "");
  assert_fails(chl_lattice_ctm(&r.ctm, &count, empty, NULL, NULL, true), CHL_INVALID, "");
  assert_fails(chl_lattice_render(&r.picture, empty, NULL, CHL_RENDER_DOT), CHL_INVALID, "");

  const chl_loss_config config = {.size = sizeof config, .backend = CHL_BACKEND_CPU};
  assert_fails(chl_loss_new(&r.loss, empty, 2, &config), CHL_INVALID, "");
  assert_ok(chl_batch_new(&r.batch, 2));
  assert_fails(chl_batch_add_supervision(r.batch, supervision, NULL), CHL_INVALID, "");
  assert_null(chl_supervision_get_graph(supervision, 1));

  resources out = {0};
  assert_ok(add_objects(&out, CHL_TYPE_LATTICE, 1));
  assert_ok(add_objects(&out, CHL_TYPE_SUPERVISION, 1));
  assert_ok(add_objects(&out, CHL_TYPE_EXAMPLE, 1));
  assert_fails(chl_supervision_merge(out.objects[1], &supervision, 1), CHL_INVALID, "0 frames");
  assert_fails(chl_example_merge(out.objects[2], &example, 1), CHL_INVALID, "empty");
  assert_ok(read_first(&out, "ark:root/data/sample/lat.ark", CHL_TYPE_LATTICE));
  assert_fails(chl_lattice_frame_posteriors(&r.posteriors, &count, out.objects[0], model),
               CHL_INVALID, "transition-id");
  assert_ok(release(&out, release(&r, CHL_OK)));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_tables),
      cmocka_unit_test(test_graphs),
      cmocka_unit_test(test_lattices),
      cmocka_unit_test(test_examples),
      cmocka_unit_test(test_loss),
      cmocka_unit_test(test_loader),
      cmocka_unit_test(test_misuse_is_refused),
      cmocka_unit_test(test_commands_need_leave),
      cmocka_unit_test(test_a_failed_read_leaves_the_object_empty),
      cmocka_unit_test(test_empty_objects_are_harmless),
  };
  return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
