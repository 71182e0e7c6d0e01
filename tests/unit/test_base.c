// Memory, containers, failures, random numbers and the pool of threads.
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/heap.h"
#include "base/intern.h"
#include "base/log.h"
#include "base/log_math.h"
#include "base/macros.h"
#include "base/pool.h"
#include "base/random.h"
#include "base/sanitizers.h"
#include "base/sized.h"
#include "base/sort.h"
#include "support/check.h"
#include "support/files.h"

static void sizes_that_overflow_are_refused(UNUSED_STATE) {
  assert_null(chl_alloc(SIZE_MAX / 2 + 2, 2));
  assert_non_null(strstr(chl_error_message(), "out of memory"));
  assert_null(chl_alloc_zeroed(SIZE_MAX, 1));
  assert_null(chl_alloc_aligned(SIZE_MAX / 4 + 2, 4, 64));
  chl_ints ints = {0};
  assert_ok(chl_vec_push(&ints, 7));
  assert_fails(chl_vec_append(&ints, (int32_t[]){1}, SIZE_MAX), CHL_NOMEM, "out of memory");
  assert_true(ints.size == 1 && ints.data[0] == 7);
  chl_vec_clear(&ints);
  chl_arena arena = {0};
  assert_null(chl_arena_alloc(&arena, SIZE_MAX, 2));
  assert_non_null(chl_arena_alloc(&arena, 0, 1));
  assert_int_equal(arena.status, CHL_NOMEM);
  chl_arena_clear(&arena);
}

static chl_status fill_arena(void) {
  enum { COUNT = 60 };
  chl_arena arena = {0};
  uint8_t *arrays[COUNT];
  for (size_t i = 0; i < COUNT; i++) arrays[i] = chl_arena_array(&arena, uint8_t, i * 37 % 61 * 50);
  const chl_status status = arena.status;
  // An array that overlapped an earlier one would not be zero by its turn.
  for (size_t i = 0; status == CHL_OK && i < COUNT; i++) {
    assert_int_equal((uintptr_t)arrays[i] % 16, 0);
    for (size_t j = 0; j < i * 37 % 61 * 50; j++) assert_int_equal(arrays[i][j]++, 0);
  }
  chl_arena_clear(&arena);
  return status;
}

static void an_arena_gives_separate_zeroed_arrays(UNUSED_STATE) {
  fail_each_allocation(fill_arena);
}

static void arrays_keep_their_items_as_they_grow(UNUSED_STATE) {
  chl_ints ints = {0};
  for (int32_t i = 0; i < 1000; i++) assert_ok(chl_vec_push(&ints, i));
  ints.size = 500;
  assert_ok(chl_vec_resize_zeroed(&ints, 5000));
  for (int32_t i = 0; i < 5000; i++) assert_int_equal(ints.data[i], i < 500 ? i : 0);
  chl_vec_clear(&ints);
}

// Keys are runs of zero bytes, which differ only in length.
static chl_status intern_runs(chl_intern *table) {
  static const uint8_t zeros[200];
  for (int32_t i = 0, id = 0; i < 400; i++) {
    CHL_TRY(chl_intern_add(&id, table, zeros, (size_t)i % 200));
    assert_int_equal(id, i % 200);
  }
  for (int32_t id = 0; id < 200; id++) {
    size_t size;
    assert_int_equal((uintptr_t)chl_intern_key(table, id, &size) % 4, 0);
    assert_int_equal(size, id);
    assert_int_equal(chl_intern_find(table, zeros, size), id);
  }
  assert_int_equal(chl_intern_find(table, "a", 1), -1);
  chl_intern_reset(table);
  assert_int_equal(chl_intern_find(table, zeros, 1), -1);
  return CHL_OK;
}

static chl_status intern_twice(void) {
  chl_intern table = {0};
  chl_status status = intern_runs(&table);
  if (status == CHL_OK) status = intern_runs(&table);
  chl_intern_clear(&table);
  return status;
}

static void interned_ids_follow_insertion(UNUSED_STATE) { fail_each_allocation(intern_twice); }

static void the_heap_orders_by_cost_then_id(UNUSED_STATE) {
  chl_heap heap = {0};
  chl_random random = {1};
  for (int32_t i = 0; i < 500; i++) {
    assert_ok(chl_heap_push(&heap, (double)chl_random_below(&random, 20), i * 7 % 500));
  }
  chl_heap_item before = {-1, 0};
  for (int i = 0; i < 500; i++) {
    const chl_heap_item item = chl_heap_pop(&heap);
    assert_true(item.cost > before.cost || (item.cost == before.cost && item.id > before.id));
    before = item;
  }
  assert_int_equal(heap.size, 0);
  chl_vec_clear(&heap);
}

static void sorting_undoes_a_shuffle(UNUSED_STATE) {
  enum { COUNT = 33 };
  int32_t even[COUNT], values[COUNT];
  for (int32_t i = 0; i < COUNT; i++) values[i] = even[i] = 2 * i;
  chl_random_shuffle(&(chl_random){1}, values, COUNT, sizeof *values);
  assert_memory_not_equal(values, even, sizeof even);
  chl_sort_ints(values, COUNT);
  assert_memory_equal(values, even, sizeof even);
  for (int32_t count = 0; count <= COUNT; count++) {
    for (int32_t value = -1; value <= 2 * COUNT; value++) {
      assert_int_equal(chl_sorted_ints_contain(even, (size_t)count, value),
                       value % 2 == 0 && value < 2 * count);
    }
  }
  chl_reverse_ints(values, COUNT);
  for (int i = 0; i < COUNT; i++) assert_int_equal(values[i], even[COUNT - 1 - i]);
}

static void random_numbers_have_their_distributions(UNUSED_STATE) {
  enum { DRAWS = 60000 };
  chl_random random = {0};
  assert_int_equal(chl_random_bits(&random), 0xe220a8397b1dcdafU);  // SplitMix64's first.
  assert_int_not_equal(chl_random_stream(1, 2).state, chl_random_stream(2, 1).state);
  double uniform = 0, mean = 0, square = 0, orders[27] = {0};
  for (int i = 0; i < DRAWS; i++) {
    uniform += chl_random_uniform(&random) / DRAWS;
    const double normal = chl_random_normal(&random);
    mean += normal / DRAWS;
    square += normal * normal / DRAWS;
    uint8_t items[] = {0, 1, 2};
    chl_random_shuffle(&random, items, 3, 1);
    orders[9 * items[0] + 3 * items[1] + items[2]] += 1.0 / DRAWS;
  }
  assert_near(uniform, 0.5, 0.005);
  assert_near(mean, 0, 0.02);
  assert_near(square, 1, 0.02);
  for (int i = 0; i < 27; i++) assert_near(orders[i], orders[i] > 0 ? 1.0 / 6 : 0, 0.006);
}

static void logarithms_add_without_overflow(UNUSED_STATE) {
  assert_near(chl_log_add(log(2), log(3)), log(5), 1e-15);
  assert_near(chl_log_add(-1e4, -1e4), -1e4 + log(2), 1e-11);
  assert_near(chl_log_add(-INFINITY, 3), 3, 0);
  assert_near(chl_log_add(-INFINITY, -INFINITY), -INFINITY, 0);
}

static void the_first_failure_and_its_cause_are_kept(UNUSED_STATE) {
  chl_failure failure = {0};
  chl_failure_keep(&failure, CHL_END);
  assert_ok(chl_failure_raise(&failure));
  chl_failure_keep(&failure, chl_context(chl_fail(CHL_IO, "cause %d", 1), "key %s", "a"));
  chl_failure_keep(&failure, chl_fail(CHL_FORMAT, "later"));
  assert_fails(chl_failure_raise(&failure), CHL_IO, "key a: cause 1");
  for (int i = 0; i < 10; i++) chl_prefix_error("%3000s", "long");
  assert_non_null(strstr(chl_error_message(), "key a: cause 1"));
}

static void collect(void *text, int32_t level, const char *message) {
  snprintf(strchr(text, '\0'), 16, "%d %s;", level, message);
}

static void the_log_stops_at_its_level(UNUSED_STATE) {
  char text[64] = "";
  chl_set_log_handler(collect, text, 1);
  chl_warn("a");
  chl_log(1, "%c", 'b');
  chl_log(2, "c");
  chl_set_log_handler(NULL, NULL, 1);
  chl_warn("d");
  assert_string_equal(text, "-1 a;1 b;");
}

static void structs_of_other_releases_are_read(UNUSED_STATE) {
  typedef struct {
    uint32_t size, first, added;
  } config;
  config out;
  uint32_t given[] = {8, 1, 2, 0};
  assert_ok(chl_read_sized(&out, given, config, first));
  assert_true(out.first == 1 && out.added == 0);
  given[0] = 16;
  assert_ok(chl_read_sized(&out, given, config, first));
  assert_int_equal(out.added, 2);
  given[3] = 1;
  assert_fails(chl_read_sized(&out, given, config, first), CHL_UNSUPPORTED, "uses a field");
  given[0] = 0;
  assert_fails(chl_read_sized(&out, given, config, first), CHL_INVALID, "set the size");
}

enum { THREADS = 4, TASKS = 300 };

typedef struct {
  int runs[TASKS];
  atomic_int busy[THREADS];
  size_t first_failure;
} tally;

static chl_status count_task(void *context, size_t index, int worker) {
  tally *counts = context;
  if (counts->busy[worker]++ != 0) return chl_fail(CHL_INVALID, "worker %d is shared", worker);
  if (index == counts->first_failure || index % 50 == 0) usleep(1000);  // Lets others overtake.
  counts->runs[index]++;
  counts->busy[worker]--;
  return index >= counts->first_failure ? chl_fail(CHL_LIMIT, "task %zu.", index) : CHL_OK;
}

static bool runs_each_task_once(chl_pool *pool) {
  tally counts = {.first_failure = TASKS};
  bool once = chl_pool_run(pool, TASKS, count_task, &counts) == CHL_OK;
  for (int i = 0; i < TASKS; i++) once &= counts.runs[i] == 1;
  return once;
}

static void a_pool_reports_its_earliest_failure_and_goes_on(UNUSED_STATE) {
  assert_true(runs_each_task_once(NULL));
  chl_pool *pool;
  assert_ok(chl_pool_new(&pool, THREADS));
  for (int round = 0; round < 10; round++) {
    assert_true(runs_each_task_once(pool));
    tally counts = {.first_failure = 70};
    assert_fails(chl_pool_run(pool, TASKS, count_task, &counts), CHL_LIMIT, "task 70.");
    assert_int_equal(counts.runs[70 + THREADS], 0);
  }
  chl_pool_free(pool);
}

static void a_pool_works_in_a_forked_child(UNUSED_STATE) {
  if (CHL_HAS_TSAN) skip();  // It cannot start threads after a fork.
  chl_pool *pool;
  assert_ok(chl_pool_new(&pool, THREADS));
  assert_true(runs_each_task_once(pool));
  const pid_t child = fork();
  if (child == 0) _exit(!runs_each_task_once(pool));
  int result;
  assert_int_equal(waitpid(child, &result, 0), child);
  assert_int_equal(result, 0);
  assert_true(runs_each_task_once(pool));
  chl_pool_free(pool);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(sizes_that_overflow_are_refused),
      cmocka_unit_test(an_arena_gives_separate_zeroed_arrays),
      cmocka_unit_test(arrays_keep_their_items_as_they_grow),
      cmocka_unit_test(interned_ids_follow_insertion),
      cmocka_unit_test(the_heap_orders_by_cost_then_id),
      cmocka_unit_test(sorting_undoes_a_shuffle),
      cmocka_unit_test(random_numbers_have_their_distributions),
      cmocka_unit_test(logarithms_add_without_overflow),
      cmocka_unit_test(the_first_failure_and_its_cause_are_kept),
      cmocka_unit_test(the_log_stops_at_its_level),
      cmocka_unit_test(structs_of_other_releases_are_read),
      cmocka_unit_test(a_pool_reports_its_earliest_failure_and_goes_on),
      cmocka_unit_test(a_pool_works_in_a_forked_child),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
