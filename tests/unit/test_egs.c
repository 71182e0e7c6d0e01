// The stages that carry examples to a trainer, on the stored minibatches of each kind.
#include "base/macros.h"
#include "egs/batcher.h"
#include "egs/edit.h"
#include "egs/minibatch.h"
#include "egs/shuffle.h"
#include "egs/summary.h"
#include "io/table.h"
#include "support/check.h"

static const char *const archives[] = {
    "ark:tests/data/egs/constrained.txt", "ark:tests/data/egs/unconstrained.txt",
    "ark:tests/data/egs/discriminative.txt", "ark:data/sample/egs.ark"};

static chl_example first_example(const char *rspecifier) {
  chl_reader *reader = NULL;
  chl_example example = {0};
  const char *key = NULL;
  assert_ok(chl_reader_open(&reader, rspecifier, &chl_example_codec, 0));
  assert_ok(chl_reader_close(reader, chl_reader_next(&key, &example, reader)));
  return example;
}

static chl_bytes stored_form(const chl_example *example) {
  chl_output out = {.binary = true};
  assert_ok(chl_example_codec.write(&out, example));
  return out.buffer;
}

static chl_status parse(chl_example *example, const uint8_t *bytes, size_t size) {
  chl_input in;
  chl_input_open_memory(&in, bytes, size);
  return chl_example_codec.read(example, &in);
}

static void test_streamed_minibatch_equals_the_merged_example(UNUSED_STATE) {
  for (size_t i = 0; i < CHL_COUNT(archives); i++) {
    chl_example example = first_example(archives[i]), merged = {0};
    chl_example_input *first = &example.inputs.data[0];
    if (first->features.kind == CHL_MATRIX_SPARSE) {
      chl_general_matrix dense = {0};
      assert_ok(chl_general_expand(&dense.full, &first->features));
      chl_general_clear(&first->features);
      first->features = dense;
      CHL_SWAP(*first, example.inputs.data[2]);
    }
    const chl_example *members[] = {&example, &example, &example};
    const chl_example_group batch = {members, (const char *[]){"a", "b", "c"}, CHL_COUNT(members)};
    assert_ok(chl_merge_examples(&merged, &batch, false));
    for (int binary = 0; binary <= 1; binary++) {
      chl_output plain = {.binary = binary}, streamed = {.binary = binary};
      assert_ok(chl_example_codec.write(&plain, &merged));
      assert_ok(chl_minibatch_codec.write(&streamed, &(chl_pending_merge){batch, false}));
      assert_int_equal(streamed.buffer.size, plain.buffer.size);
      assert_memory_equal(streamed.buffer.data, plain.buffer.data, plain.buffer.size);
      chl_vec_clear(&plain.buffer);
      chl_vec_clear(&streamed.buffer);
    }
    chl_example_clear(&merged);
    chl_example_clear(&example);
  }
}

static void test_unlike_examples_are_not_merged(UNUSED_STATE) {
  chl_example a = first_example(archives[3]), b = first_example(archives[3]), merged = {0};
  assert_ok(chl_example_shift(&b, 1));
  const chl_example_group batch = {(const chl_example *[]){&a, &b}, (const char *[]){"a", "b"}, 2};
  assert_fails(chl_merge_examples(&merged, &batch, false), CHL_INVALID, "example b: ");
  assert_fails(chl_example_shift(&b, INT32_MAX), CHL_INVALID, "out of range");
  chl_example_clear(&a);
  chl_example_clear(&b);
}

static void test_indexes_survive_storage(UNUSED_STATE) {
  const chl_index_run runs[] = {{0, -124, 0, 3}, {0, 2, 0, 1},         {0, 127, 0, 70000},
                                {1, 5, 0, 2},    {1, INT32_MIN, 3, 1}, {1, INT32_MAX - 1, 3, 2}};
  chl_indexes written = {0}, read = {0};
  assert_ok(chl_vec_assign(&written, runs, CHL_COUNT(runs)));
  for (int binary = 0; binary <= 1; binary++) {
    chl_output out = {.binary = binary};
    chl_write_indexes(&out, &written);
    chl_input in;
    chl_input_open_memory(&in, out.buffer.data, out.buffer.size);
    in.binary = binary;
    assert_ok(chl_read_indexes(&read, &in));
    assert_int_equal(read.size, CHL_COUNT(runs));
    assert_memory_equal(read.data, runs, sizeof runs);
    chl_vec_clear(&out.buffer);
  }
  chl_vec_clear(&written);
  chl_vec_clear(&read);
}

// Whatever the reader accepts must be fit to merge.
static void test_damaged_examples_are_refused_or_usable(UNUSED_STATE) {
  for (size_t i = 0; i < 3; i++) {
    chl_example example = first_example(archives[i]), merged = {0};
    chl_bytes bytes = stored_form(&example);
    const chl_example_group twice = {(const chl_example *[]){&example, &example},
                                     (const char *[]){"a", "b"}, 2};
    for (size_t at = 0; at + 1 < bytes.size; at++) {
      assert_int_not_equal(parse(&example, bytes.data, at), CHL_OK);
      const uint8_t bit = (uint8_t)(1U << at % 8);
      bytes.data[at] ^= bit;
      if (parse(&example, bytes.data, bytes.size) == CHL_OK) {
        assert_ok(chl_merge_examples(&merged, &twice, false));
      }
      bytes.data[at] ^= bit;
    }
    chl_vec_clear(&bytes);
    chl_example_clear(&merged);
    chl_example_clear(&example);
  }
}

// Counts how often each of four examples comes out first.
static void assert_uniform(chl_status (*create)(chl_shuffler **out, uint64_t seed)) {
  enum { TRIALS = 1000 };
  static const char *const keys[] = {"0", "1", "2", "3"};
  chl_example example = first_example(archives[1]);
  int wins[CHL_COUNT(keys)] = {0};
  for (uint64_t seed = 0; seed < TRIALS; seed++) {
    chl_shuffler *shuffler = NULL;
    const char *key = NULL;
    assert_ok(create(&shuffler, seed));
    for (size_t i = 0; i < CHL_COUNT(keys); i++) {
      assert_ok(chl_shuffler_add(shuffler, keys[i], &example));
    }
    chl_shuffler_finish(shuffler);
    assert_ok(chl_shuffler_next(&key, &example, shuffler));
    wins[key[0] - '0']++;
    chl_shuffler_free(shuffler);
  }
  for (size_t i = 0; i < CHL_COUNT(keys); i++) assert_near(wins[i], TRIALS / 4.0, 50);
  chl_example_clear(&example);
}

static chl_status new_full(chl_shuffler **out, uint64_t seed) {
  return chl_shuffler_new_full(out, seed, UINT64_MAX);
}

static chl_status new_subset(chl_shuffler **out, uint64_t seed) {
  return chl_shuffler_new_subset(out, seed, 2, true);
}

static void test_draws_are_uniform(UNUSED_STATE) {
  assert_uniform(new_full);
  assert_uniform(new_subset);
}

typedef struct {
  chl_example example;
  chl_shuffler *shuffler;
  chl_batcher *batcher;
  chl_egs_summary summary;
  chl_output out;
} pipeline;

static chl_status run_pipeline(pipeline *p, const chl_bytes *record) {
  enum { COUNT = 2 };
  CHL_TRY(chl_shuffler_new_full(&p->shuffler, 0, 3 * record->size));
  CHL_TRY(chl_batcher_new(&p->batcher, "1:4"));
  for (int i = 0; i < COUNT; i++) {
    CHL_TRY(parse(&p->example, record->data, record->size));
    chl_example_context context;
    if (chl_example_output_grid(p->example.outputs.data).num_sequences == 1) {
      CHL_TRY(chl_example_limit_context(&context, &p->example, (chl_example_context){0, 0}));
    }
    CHL_TRY(chl_egs_summary_add(&p->summary, "key", &p->example));
    CHL_TRY(chl_shuffler_add(p->shuffler, "key", &p->example));
  }
  chl_shuffler_finish(p->shuffler);
  for (int i = 0; i < COUNT; i++) {
    const char *key = NULL;
    CHL_TRY(chl_shuffler_next(&key, &p->example, p->shuffler));
    CHL_TRY(chl_batcher_add(p->batcher, key, &p->example));
  }
  chl_batcher_finish(p->batcher);
  chl_pending_merge minibatch = {0};
  CHL_TRY(chl_batcher_next(&minibatch.batch, p->batcher));
  CHL_TRY(chl_minibatch_codec.write(&p->out, &minibatch));
  minibatch.compress = true;
  CHL_TRY(chl_minibatch_codec.write(&p->out, &minibatch));
  return chl_batcher_report(p->batcher);
}

static void test_every_allocation_may_fail(UNUSED_STATE) {
  for (size_t i = 0; i < CHL_COUNT(archives); i++) {
    chl_example example = first_example(archives[i]);
    chl_bytes record = stored_form(&example);
    bool failed = true;
    for (long n = 1; failed; n++) {
      pipeline p = {.out.binary = true};
      chl_alloc_fail_at(n);
      const chl_status status = run_pipeline(&p, &record);
      failed = chl_alloc_fail_at(0) <= 0;
      assert_int_equal(status, failed ? CHL_NOMEM : CHL_OK);
      chl_example_clear(&p.example);
      chl_shuffler_free(p.shuffler);
      chl_batcher_free(p.batcher);
      chl_egs_summary_clear(&p.summary);
      chl_vec_clear(&p.out.buffer);
    }
    chl_vec_clear(&record);
    chl_example_clear(&example);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_streamed_minibatch_equals_the_merged_example),
      cmocka_unit_test(test_unlike_examples_are_not_merged),
      cmocka_unit_test(test_indexes_survive_storage),
      cmocka_unit_test(test_damaged_examples_are_refused_or_usable),
      cmocka_unit_test(test_draws_are_uniform),
      cmocka_unit_test(test_every_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
