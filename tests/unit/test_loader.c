// The loader beside other threads, and over a long run. tests/python checks what it gives.
#include <malloc.h>
#include <pthread.h>

#include "base/intern.h"
#include "chainlat/chainlat.h"
#include "support/check.h"
#include "support/files.h"

enum { NUM_THREADS = 4, RECORDS_PER_TABLE = 100, NUM_TABLES = 1000 };

static chl_loader_config config_for(const char *const *tables, size_t count) {
  return (chl_loader_config){.size = sizeof(chl_loader_config),
                             .rspecifiers = tables,
                             .num_rspecifiers = count,
                             .minibatch_size = "1",
                             .shuffle_buffer = 10,
                             .left_context = CHL_STORED_CONTEXT,
                             .right_context = CHL_STORED_CONTEXT,
                             .frame_shift = true};
}

typedef struct {
  const char *table;
  int64_t steps;    // To take, and then as taken.
  uint64_t digest;  // Of all that was loaded.
  chl_status status;
} epoch;

// Only the main thread may assert.
static void *load_epoch(void *argument) {
  epoch *e = argument;
  const chl_loader_config config = config_for(&e->table, 1);
  chl_loader *loader;
  chl_minibatch batch = {.size = sizeof batch};
  int64_t steps = 0;
  e->status = chl_loader_new(&loader, &config);
  while (e->status == CHL_OK && steps < e->steps &&
         (e->status = chl_loader_next(&batch, loader)) == CHL_OK) {
    const size_t floats = (size_t)batch.input_frames * (size_t)batch.feature_dim;
    float *features = calloc(floats, sizeof *features);
    e->status = chl_loader_get_features(features, loader);
    e->digest = 31 * e->digest + chl_hash(features, floats * sizeof *features) +
                chl_hash(batch.packed, batch.packed_size);
    free(features);
    steps++;
  }
  e->steps = steps;
  chl_loader_free(loader);
  return NULL;
}

// "bg" gives each loader a reading thread too, which the shorter run abandons.
static void test_loaders_on_several_threads_agree(UNUSED_STATE) {
  for (int64_t limit = 3; limit < 1000; limit *= 20) {
    epoch alone = {.table = "ark:root/data/sample/egs.ark", .steps = limit}, each[NUM_THREADS];
    load_epoch(&alone);
    assert_int_equal(alone.steps, limit < 32 ? limit : 32);
    pthread_t threads[NUM_THREADS];
    for (int i = 0; i < NUM_THREADS; i++) {
      each[i] = (epoch){.table = "ark,bg:root/data/sample/egs.ark", .steps = limit};
      assert_int_equal(pthread_create(&threads[i], NULL, load_epoch, &each[i]), 0);
    }
    for (int i = 0; i < NUM_THREADS; i++) assert_int_equal(pthread_join(threads[i], NULL), 0);
    for (int i = 0; i < NUM_THREADS; i++) {
      assert_int_equal(each[i].status, alone.status);
      assert_int_equal(each[i].digest, alone.digest);
    }
  }
}

static void make_small_example(chl_example *example) {
  void *graph, *supervision;
  assert_ok(chl_object_new(&graph, CHL_TYPE_GRAPH));
  assert_ok(chl_object_new(&supervision, CHL_TYPE_SUPERVISION));
  const chl_graph_arrays loop = {.size = sizeof loop,
                                 .num_states = 1,
                                 .num_arcs = 1,
                                 .sources = (int32_t[]){0},
                                 .destinations = (int32_t[]){0},
                                 .input_labels = (int32_t[]){1}};
  assert_ok(chl_graph_from_arrays(graph, &loop));
  const chl_supervision_info info = {sizeof info, 1, 1, 1, 1, false};
  assert_ok(chl_supervision_from_graphs(supervision, &info, (const chl_fst *[]){graph}));
  const chl_example_input_info input = {sizeof input, "input", 1, 1, (float[]){5}, (int32_t[3]){0}};
  const chl_example_output_info output = {sizeof output, "output", 0, 1, supervision, NULL, NULL};
  assert_ok(chl_example_from_parts(example, (const chl_example_input_info *[]){&input}, 1,
                                   (const chl_example_output_info *[]){&output}, 1));
  chl_object_free(graph, CHL_TYPE_GRAPH);
  chl_object_free(supervision, CHL_TYPE_SUPERVISION);
}

static void write_small_examples(const char *wspecifier) {
  void *example;
  chl_table_writer *writer;
  assert_ok(chl_object_new(&example, CHL_TYPE_EXAMPLE));
  make_small_example(example);
  assert_ok(chl_table_writer_open(&writer, wspecifier, CHL_TYPE_EXAMPLE, 0));
  for (int i = 0; i < RECORDS_PER_TABLE; i++) assert_ok(chl_table_write(writer, "key", example));
  assert_ok(chl_table_writer_close(writer));
  chl_object_free(example, CHL_TYPE_EXAMPLE);
}

// A sanitizer replaces the allocator, so this is zero; its own leak check serves then.
static size_t heap_in_use(void) {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

static void test_memory_is_flat_over_100000_minibatches(UNUSED_STATE) {
  const char *tables[NUM_TABLES];
  for (size_t i = 0; i < NUM_TABLES; i++) tables[i] = "ark:small";
  write_small_examples(tables[0]);
  const chl_loader_config config = config_for(tables, NUM_TABLES);
  chl_loader *loader;
  chl_minibatch batch = {.size = sizeof batch};
  assert_ok(chl_loader_new(&loader, &config));
  size_t early = 0;
  for (int64_t step = 0; step < (int64_t)NUM_TABLES * RECORDS_PER_TABLE; step++) {
    assert_ok(chl_loader_next(&batch, loader));
    if (step % 1000 != RECORDS_PER_TABLE / 2) continue;
    if (step < 2000) early = heap_in_use();
    assert_in_range(heap_in_use(), 0, early + 4096);
  }
  assert_int_equal(chl_loader_next(&batch, loader), CHL_END);
  assert_fails(chl_loader_get_features(NULL, loader), CHL_INVALID, "holds no minibatch");
  chl_loader_free(loader);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_loaders_on_several_threads_agree),
      cmocka_unit_test(test_memory_is_flat_over_100000_minibatches),
  };
  return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
