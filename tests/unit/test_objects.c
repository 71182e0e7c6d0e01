// The typed functions of objects.h, and normalising and loading by index through them.
#include <stddef.h>
#include <stdlib.h>

#include "chainlat/chainlat.h"
#include "support/check.h"
#include "support/files.h"

static void matrices_go_through_a_table(UNUSED_STATE) {
  static const float values[] = {1, 2, 3, 4, 5, 6};
  chl_float_matrix *matrix;
  chl_float_matrix_writer *writer;
  assert_ok(chl_float_matrix_new(&matrix));
  assert_ok(chl_float_matrix_set(matrix, &(chl_array){values, 2, 3}));
  assert_ok(chl_float_matrix_writer_open(&writer, "ark,t:m.txt", 0));
  assert_ok(chl_float_matrix_writer_put(writer, "m", matrix));
  assert_ok(chl_float_matrix_writer_close(writer));
  chl_float_matrix_free(matrix);
  assert_file_is("m.txt", "m  [\n  1 2 3 \n  4 5 6 ]\n");

  chl_float_matrix_lookup *lookup;
  const chl_float_matrix *found;
  chl_array array;
  assert_ok(chl_float_matrix_lookup_open(&lookup, "ark:m.txt", 0));
  assert_ok(chl_float_matrix_lookup_find(&found, lookup, "m"));
  assert_ok(chl_float_matrix_get(&array, found));
  assert_int_equal(array.cols, 3);
  assert_memory_equal(array.data, values, sizeof values);
  assert_ok(chl_float_matrix_lookup_close(lookup));
}

static void a_lattice_keeps_its_bytes_through_copies_and_files(UNUSED_STATE) {
  chl_fst *lattice, *copy;
  chl_lattice_reader *reader;
  const char *key;
  void *bytes;
  size_t size;
  assert_ok(chl_lattice_new(&lattice));
  assert_ok(chl_lattice_new(&copy));
  assert_ok(chl_lattice_reader_open(&reader, "ark:root/data/sample/lat.ark", 0));
  assert_ok(chl_lattice_reader_next(&key, lattice, reader));
  assert_ok(chl_lattice_reader_close(reader));
  assert_ok(chl_lattice_write("first", lattice, true, 0));
  assert_ok(chl_lattice_read(copy, "first", 0));
  assert_ok(chl_lattice_to_bytes(&bytes, &size, copy));
  assert_ok(chl_lattice_from_bytes(lattice, bytes, size));
  assert_ok(chl_lattice_assign(copy, lattice));
  assert_ok(chl_lattice_write("second", copy, true, 0));
  assert_true(size > 100);
  assert_same_files("first", "second");
  chl_buffer_free(bytes);
  chl_lattice_free(lattice);
  chl_lattice_free(copy);
}

// As a denominator and as a numerator, a loop on label 1 at a cost of 0.5.
static chl_status normalize_a_loop(void) {
  chl_fst *graph = NULL, *normalized = NULL;
  chl_numerator_normalizer *normalizer = NULL;
  chl_status status = chl_graph_new(&graph);
  if (status == CHL_OK) status = chl_graph_new(&normalized);
  if (status == CHL_OK) status = chl_graph_read(graph, "loop", 0);
  if (status == CHL_OK) status = chl_numerator_normalizer_new(&normalizer, graph, true);
  if (status == CHL_OK) status = chl_numerator_normalize(normalized, graph, normalizer);
  if (status == CHL_OK) status = chl_graph_write("normalized", normalized, false, 0);
  chl_numerator_normalizer_free(normalizer);
  chl_graph_free(graph);
  chl_graph_free(normalized);
  return status;
}

static void normalising_adds_costs_or_runs_out_of_memory(UNUSED_STATE) {
  put_text("loop", "0 0 1 1 0.5\n0\n");
  fail_each_allocation(normalize_a_loop);
  assert_file_is("normalized", "\n0\t1\t1\t1\t1\n0\n1\t1\t1\t1\t1\n1\n\n");
}

static chl_status count_steps(int *steps, const chl_loader_config *config) {
  chl_loader *loader;
  chl_minibatch batch = {.size = sizeof batch};
  chl_status status = chl_loader_new(&loader, config);
  for (*steps = 0; status == CHL_OK && (status = chl_loader_next(&batch, loader)) == CHL_OK;)
    ++*steps;
  chl_loader_free(loader);
  return status == CHL_END ? CHL_OK : status;
}

static const char *const tables[] = {"scp:one.scp", "ark:one.ark"};
static const chl_loader_config indexed = {.size = sizeof indexed,
                                          .rspecifiers = tables,
                                          .num_rspecifiers = 2,
                                          .minibatch_size = "1",
                                          .shuffle_buffer = 1,
                                          .index_folder = "."};

static void write_one_example(void) {
  chl_example *example;
  chl_example_reader *reader;
  chl_example_writer *writer;
  const char *key;
  assert_ok(chl_example_new(&example));
  assert_ok(chl_example_reader_open(&reader, "ark:root/tests/data/egs/seeds/constrained.ark", 0));
  assert_ok(chl_example_reader_next(&key, example, reader));
  assert_ok(chl_example_writer_open(&writer, "ark,scp:one.ark,one.scp", 0));
  assert_ok(chl_example_writer_put(writer, key, example));
  assert_ok(chl_example_writer_close(writer));
  assert_ok(chl_example_reader_close(reader));
  chl_example_free(example);
}

static chl_status load_by_index(void) {
  int steps;
  const chl_status status = count_steps(&steps, &indexed);
  if (status == CHL_OK) assert_int_equal(steps, 2);
  return status;
}

static void loading_by_index_may_run_out_of_memory(UNUSED_STATE) {
  write_one_example();
  fail_each_allocation(load_by_index);  // Makes the indexes.
  fail_each_allocation(load_by_index);
}

static void a_config_of_the_first_release_has_no_index_folder(UNUSED_STATE) {
  write_one_example();
  chl_loader_config config = indexed;
  int steps;
  config.index_folder = "no/such/folder";
  assert_fails(count_steps(&steps, &config), CHL_IO, "no/such/folder");
  config.size = offsetof(chl_loader_config, index_folder);
  assert_ok(count_steps(&steps, &config));
  assert_int_equal(steps, 2);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(matrices_go_through_a_table),
      cmocka_unit_test(a_lattice_keeps_its_bytes_through_copies_and_files),
      cmocka_unit_test(normalising_adds_costs_or_runs_out_of_memory),
      cmocka_unit_test(loading_by_index_may_run_out_of_memory),
      cmocka_unit_test(a_config_of_the_first_release_has_no_index_folder),
  };
  return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
