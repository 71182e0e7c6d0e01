// The tree reader, and the way from phones to examples: on threads, and short of memory.
#include "base/macros.h"
#include "base/pool.h"
#include "chain/den_graph.h"
#include "chain/fit.h"
#include "chain/from_phones.h"
#include "chain/phone_lm.h"
#include "egs/make.h"
#include "hmm/expand.h"
#include "support/check.h"

static const char TREE[] =
    "ContextDependency 3 1 ToPdf TE 1 3 ( NULL SE 0 [ 2 0 ] { CE 0 TE -1 2 ( CE 1 CE 2 ) }"
    " SE 2 [ ] { CE 9 CE 3 } ) EndContextDependency";

static chl_status parse_tree(chl_tree *tree, const char *text, size_t size) {
  chl_input in;
  chl_input_open_memory(&in, text, size);
  return chl_tree_codec.read(tree, &in);
}

static void a_tree_answers_for_each_window(UNUSED_STATE) {
  static const int32_t cases[][5] = {{0, 1, 5, 1, 0},  {2, 1, 5, 0, 0}, {1, 1, 5, 0, 1},
                                     {1, 1, 5, 1, 2},  {1, 2, 0, 0, 3}, {1, 1, 5, 2, -1},
                                     {1, 0, 1, 0, -1}, {1, 3, 1, 0, -1}};
  chl_tree tree = {0};
  assert_ok(parse_tree(&tree, TREE, strlen(TREE)));
  assert_int_equal(tree.num_pdfs, 10);
  for (size_t i = 0; i < CHL_COUNT(cases); i++) {
    assert_int_equal(chl_tree_find_pdf(&tree, cases[i], cases[i][3]), cases[i][4]);
  }
  chl_tree_clear(&tree);
}

static void damaged_trees_are_refused(UNUSED_STATE) {
  static const char *const cases[][2] = {
      {"ContextDependency 2 2 ToPdf CE 0 EndContextDependency", "central position 2"},
      {"ContextDependency 2 1 ToPdf TE 2 1 ( CE 0 ) EndContextDependency", "position 2"},
      {"ContextDependency 2 1 ToPdf TE 1 2000000000 ( CE 0 ) EndContextDependency", "CE"},
      {"ContextDependency 33 1 ToPdf CE 0 EndContextDependency", "at most 32 phones"},
      {"ContextDependency 5 0 ToPdf CE 0 EndContextDependency", "only positions 0 to 0"},
      {"ContextDependency 6 5 ToPdf TE 4 1 ( CE 0 ) EndContextDependency", "only positions 4 to 5"},
      {"ContextDependency 2 1 ToPdf CE -7 EndContextDependency", "pdf -7"}};
  chl_tree tree = {0};
  for (size_t i = 0; i < CHL_COUNT(cases); i++) {
    assert_fails(parse_tree(&tree, cases[i][0], strlen(cases[i][0])), CHL_FORMAT, cases[i][1]);
  }
  for (size_t size = 0; size < strlen(TREE); size++) {
    assert_true(chl_failed(parse_tree(&tree, TREE, size)));
  }
  chl_tree_clear(&tree);
}

static void unused_ends_of_the_window_are_dropped(UNUSED_STATE) {
  static const char NO_CONTEXT[] = "ContextDependency 7 3 ToPdf CE 0 EndContextDependency";
  static const char WIDE[] =
      "ContextDependency 32 16 ToPdf TE 3 1 ( SE 28 [ 1 ] { CE 0 CE 1 } ) EndContextDependency";
  chl_tree tree = {0};
  assert_ok(parse_tree(&tree, NO_CONTEXT, strlen(NO_CONTEXT)));
  assert_int_equal(tree.context_width, 1);
  assert_int_equal(tree.central_position, 0);
  assert_ok(parse_tree(&tree, WIDE, strlen(WIDE)));
  assert_int_equal(tree.context_width, 26);
  assert_int_equal(tree.central_position, 13);
  assert_int_equal(chl_tree_find_pdf(&tree, (int32_t[26]){[25] = 1}, 0), 0);
  assert_int_equal(chl_tree_find_pdf(&tree, (int32_t[26]){[25] = 2}, 0), 1);
  assert_int_equal(chl_tree_find_pdf(&tree, (int32_t[26]){[0] = 1}, 0), CHL_NO_PDF);
  chl_tree_clear(&tree);
}

static void depth_costs_no_stack(UNUSED_STATE) {
  enum { DEPTH = 200000 };
  chl_output text = {0};
  chl_output_text(&text, "ContextDependency 1 0 ToPdf ");
  for (int i = 0; i < DEPTH; i++) chl_output_text(&text, "TE -1 1 ( ");
  chl_output_text(&text, "CE 4 ");
  for (int i = 0; i < DEPTH; i++) chl_output_text(&text, ") ");
  chl_output_text(&text, "EndContextDependency ");
  chl_tree tree = {0};
  assert_ok(parse_tree(&tree, (const char *)text.buffer.data, text.buffer.size));
  const int32_t phone = 1;
  assert_int_equal(chl_tree_find_pdf(&tree, &phone, 0), 4);
  chl_tree_clear(&tree);
  chl_vec_clear(&text.buffer);
}

typedef struct {
  chl_transition_model model;
  chl_tree tree;
  chl_phone_counts counts;
  chl_normalizer normalizer;
  chl_example_maker maker;
  chl_general_matrix features, own_features;
  chl_supervision supervision;
  chl_utterance_examples examples;
  chl_fst graph;
  chl_example whole;
  chl_fit_checker checker;
} pipeline;

static const int32_t PHONES[] = {1, 7, 12, 7, 12, 1};
enum { PHONE_FRAMES = 6, NUM_FRAMES = PHONE_FRAMES * CHL_COUNT(PHONES) };

// Leaves the phone LM in `graph`.
static chl_status make_normalizer(pipeline *p) {
  CHL_TRY(chl_read_file(&p->tree, &chl_tree_codec, "data/sample/tree", 0));
  CHL_TRY(chl_check_tree_fits(&p->tree, &p->model));
  p->counts.options = (chl_phone_lm_options){4, 2, 0};
  CHL_TRY(chl_phone_counts_add(&p->counts, PHONES, CHL_COUNT(PHONES)));
  chl_phone_lm_summary summary;
  CHL_TRY(chl_estimate_phone_lm(&p->graph, &summary, &p->counts));
  CHL_TRY(chl_fst_copy(&p->normalizer.fst, &p->graph));
  CHL_TRY(chl_make_den_graph(&p->normalizer.fst, &p->tree, &p->model));
  CHL_TRY(chl_fit_checker_init(&p->checker, &p->normalizer.fst));
  CHL_TRY(chl_make_normalization_fst(&p->normalizer.fst));
  return chl_normalizer_prepare(&p->normalizer, 1);
}

// Only reads `shared`.
static chl_status make_chunks(pipeline *p, const pipeline *shared, bool constrained) {
  chl_phone_segment segments[CHL_COUNT(PHONES)];
  for (size_t i = 0; i < CHL_COUNT(PHONES); i++) {
    segments[i] = (chl_phone_segment){PHONES[i], PHONE_FRAMES};
  }
  const chl_supervision_maker maker = {{3, 3, 3, 1, 0, constrained}, &shared->tree, &shared->model};
  CHL_TRY(chl_supervision_from_alignment(&p->supervision, &maker, segments, CHL_COUNT(segments)));
  chl_example_maker cutter = shared->maker;
  cutter.model = constrained ? NULL : &shared->model;
  CHL_TRY(chl_general_copy(&p->own_features, &shared->features));
  const chl_utterance utterance = {"utterance", &p->own_features, NULL, NULL};
  return chl_make_chunk_examples(&p->examples, &cutter, &utterance, &p->supervision);
}

static chl_status check_chunks(pipeline *p, bool constrained) {
  CHL_TRY(make_chunks(p, p, constrained));
  assert_int_equal(p->examples.chunks.size, 2);
  const chl_example *last = &p->examples.examples.data[1];
  assert_int_equal(last->outputs.size, 1);
  assert_int_equal(chl_supervision_is_constrained(&last->outputs.data[0].chain), constrained);
  return chl_check_fit(&p->checker, &last->outputs.data[0].chain);
}

static chl_status run_pipeline(pipeline *p) {
  CHL_TRY(make_normalizer(p));
  p->maker =
      (chl_example_maker){.normalizer = &p->normalizer, .compress = true, .max_states = 1000};
  const chl_chunk_options options = {"18,36", 0, 2, 2, -1, -1, 3};
  CHL_TRY(chl_chunker_init(&p->maker.chunker, &options));
  CHL_TRY(chl_matrix_resize(&p->features.full, NUM_FRAMES, 2));
  for (size_t i = 0; i < p->features.full.values.size; i++) p->features.full.values.data[i] = i;
  const chl_utterance utterance = {"utterance", &p->features, NULL, NULL};
  CHL_TRY(chl_expand_phones(&p->graph, &p->tree, &p->model, CHL_FREE_TRANSITIONS, 1000));
  p->maker.model = &p->model;
  CHL_TRY(chl_make_end_to_end_example(&p->whole, &p->maker, &utterance, &p->graph));
  p->maker.chunker.widths.size = 1;
  CHL_TRY(check_chunks(p, true));
  return check_chunks(p, false);
}

static void clear_all_but_model(pipeline *p) {
  chl_tree_clear(&p->tree);
  chl_phone_counts_clear(&p->counts);
  chl_fst_clear(&p->normalizer.fst);
  chl_chunker_clear(&p->maker.chunker);
  chl_general_clear(&p->features);
  chl_supervision_clear(&p->supervision);
  chl_utterance_examples_clear(&p->examples);
  chl_fst_clear(&p->graph);
  chl_example_clear(&p->whole);
  chl_general_clear(&p->own_features);
  chl_fit_checker_clear(&p->checker);
}

static void each_allocation_may_fail(UNUSED_STATE) {
  pipeline p = {0};
  assert_ok(chl_read_file(&p.model, &chl_transition_model_codec, "data/sample/0.trans_mdl", 0));
  for (long n = 1, unreached = 0; unreached == 0; n++) {
    chl_alloc_fail_at(n);
    const chl_status status = run_pipeline(&p);
    unreached = chl_alloc_fail_at(0);
    assert_int_equal(status, unreached > 0 ? CHL_OK : CHL_NOMEM);
    clear_all_but_model(&p);
  }
  chl_transition_model_clear(&p.model);
}

enum { NUM_TASKS = 16 };

typedef struct {
  pipeline shared;
  chl_output made[NUM_TASKS];
} threaded_job;

static chl_status write_last_chunk(void *context, size_t index, int worker) {
  (void)worker;
  threaded_job *job = context;
  pipeline own = {0};
  chl_status status = make_chunks(&own, &job->shared, index % 2 == 0);
  if (status == CHL_OK) {
    status = chl_example_codec.write(&job->made[index], &own.examples.examples.data[1]);
  }
  clear_all_but_model(&own);
  return status;
}

static void threads_may_share_the_tree_the_model_and_the_normalizer(UNUSED_STATE) {
  threaded_job job = {0};
  chl_transition_model *model = &job.shared.model;
  assert_ok(chl_read_file(model, &chl_transition_model_codec, "data/sample/0.trans_mdl", 0));
  assert_ok(run_pipeline(&job.shared));
  chl_pool *pool = NULL;
  assert_ok(chl_pool_new(&pool, 4));
  assert_ok(chl_pool_run(pool, NUM_TASKS, write_last_chunk, &job));
  chl_pool_free(pool);
  for (size_t i = NUM_TASKS; i-- > 0;) {
    const chl_bytes *found = &job.made[i].buffer, *first = &job.made[i % 2].buffer;
    assert_int_equal(found->size, first->size);
    assert_memory_equal(found->data, first->data, first->size);
    chl_vec_clear(&job.made[i].buffer);
  }
  clear_all_but_model(&job.shared);
  chl_transition_model_clear(model);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_tree_answers_for_each_window),
      cmocka_unit_test(damaged_trees_are_refused),
      cmocka_unit_test(unused_ends_of_the_window_are_dropped),
      cmocka_unit_test(depth_costs_no_stack),
      cmocka_unit_test(each_allocation_may_fail),
      cmocka_unit_test(threads_may_share_the_tree_the_model_and_the_normalizer),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
