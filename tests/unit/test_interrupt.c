// Stopping long calls with chl_set_interrupt_check.
#include <sched.h>

#include "base/intern.h"
#include "base/interrupt.h"
#include "base/pool.h"
#include "support/check.h"

// Lets the first check pass, so that the work gets under way.
static bool stop_at_second_check(void *count) { return ++*(int *)count >= 2; }

static chl_status spin(void *context, size_t index, int worker) {
  const bool *caller_is_idle = context;
  (void)index;
  // An idle caller still gives the workers time to take the other tasks.
  if (worker == 0 && *caller_is_idle) return sched_yield() == 0 ? CHL_OK : CHL_IO;
  for (;; sched_yield()) CHL_TRY(chl_check_interrupt());
}

static void an_interrupt_reaches_every_thread_of_a_pool(UNUSED_STATE) {
  chl_pool *pool;
  assert_ok(chl_pool_new(&pool, 3));
  for (int idle = 0; idle < 2; idle++) {
    int checks = 0;
    chl_set_interrupt_check(stop_at_second_check, &checks);
    assert_fails(chl_pool_run(pool, SIZE_MAX, spin, &(bool){idle}), CHL_INTERRUPTED, "interrupted");
  }
  chl_set_interrupt_check(NULL, NULL);
  assert_ok(chl_check_interrupt_now());
  chl_pool_free(pool);
}

static void a_growing_set_of_states_can_be_stopped(UNUSED_STATE) {
  chl_intern table = {0};
  chl_status status = CHL_OK;
  int checks = 1;
  chl_set_interrupt_check(stop_at_second_check, &checks);
  for (int32_t key = 0, id; key < 10000 && status == CHL_OK; key++) {
    status = chl_intern_add(&id, &table, &key, sizeof key);
  }
  chl_set_interrupt_check(NULL, NULL);
  assert_int_equal(status, CHL_INTERRUPTED);
  chl_intern_clear(&table);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(an_interrupt_reaches_every_thread_of_a_pool),
      cmocka_unit_test(a_growing_set_of_states_can_be_stopped),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
