// The program's loop over records, on one thread and on several.
#include <stdio.h>
#include <unistd.h>

#include "frame/records.h"
#include "io/basic.h"
#include "support/check.h"
#include "support/files.h"

enum { RECORDS = 200, DROPPED = 7, NONE = -1 };

typedef struct {
  int32_t refused;  // The record whose transformation fails,
  chl_status how;   // and its status.
  size_t prepared;
  chl_ints emitted;
} plan;

static chl_status prepare(void *context, const cli_record *record) {
  plan *self = context;
  if (record->index != self->prepared++) return chl_fail(CHL_IO, "out of order");
  return *(int32_t *)record->input == DROPPED ? CHL_END : CHL_OK;
}

static chl_status transform(void *context, const cli_record *record) {
  const plan *self = context;
  const int32_t value = *(int32_t *)record->input;
  if (value % 40 == 0) usleep(200);  // Lets others overtake.
  if (value == self->refused) return chl_fail(self->how, "refused");
  return chl_vec_assign((chl_ints *)record->work, &value, 1);
}

static chl_status emit(void *context, const cli_record *record) {
  return chl_vec_push(&((plan *)context)->emitted, ((chl_ints *)record->work)->data[0]);
}

// Whatever happens, the records emitted are the first ones, in order.
static chl_status run(cli_counts *counts, const char *rspecifier, int num_threads, plan how) {
  const cli_job job = {.rspecifier = rspecifier,
                       .codec = &chl_int32_codec,
                       .num_threads = num_threads,
                       .context = &how,
                       .work_size = sizeof(chl_ints),
                       .clear_work = chl_int_vector_codec.clear,
                       .prepare = prepare,
                       .transform = transform,
                       .emit = emit,
                       .skip_bad_records = true};
  const chl_status status = cli_run_job(counts, &job);
  assert_int_equal(how.emitted.size, counts->done);
  for (int32_t i = 0, expected = 0; (size_t)i < counts->done; i++, expected++) {
    while (expected == DROPPED || expected == how.refused) expected++;
    assert_int_equal(how.emitted.data[i], expected);
  }
  chl_vec_clear(&how.emitted);
  return status;
}

static void make_table(const char *ending) {
  chl_output out;
  assert_ok(chl_output_open(&out, "in", 0));
  for (int i = 0; i < RECORDS; i++) chl_output_printf(&out, "k%d %d\n", i, i);
  chl_output_text(&out, ending);
  assert_ok(chl_output_close(&out, CHL_OK));
}

static void a_bad_record_costs_only_itself(UNUSED_STATE) {
  make_table("");
  for (int threads = 1; threads <= 6; threads++) {
    cli_counts counts;
    assert_ok(run(&counts, "ark,bg:in", threads, (plan){.refused = 80, .how = CHL_INVALID}));
    assert_true(counts.read == RECORDS && counts.done == RECORDS - 2 && counts.failed == 1);
  }
}

static void the_earliest_failure_ends_the_loop(UNUSED_STATE) {
  make_table("last word\n");
  for (int threads = 1; threads <= 6; threads++) {
    const char *table = threads % 2 == 0 ? "ark,bg:in" : "ark:in";
    cli_counts counts;
    assert_fails(run(&counts, table, threads, (plan){.refused = 80, .how = CHL_IO}), CHL_IO,
                 "in: key k80: refused");
    assert_int_equal(counts.done, 79);
    assert_fails(run(&counts, table, threads, (plan){.refused = NONE}), CHL_FORMAT, "key last");
    assert_int_equal(counts.done, RECORDS - 1);
  }
}

static chl_status run_with_threads(void) {
  return run(&(cli_counts){0}, "ark,bg:in", 3, (plan){.refused = NONE});
}

static void any_allocation_may_fail(UNUSED_STATE) {
  make_table("");
  fail_each_allocation(run_with_threads);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_bad_record_costs_only_itself),
      cmocka_unit_test(the_earliest_failure_ends_the_loop),
      cmocka_unit_test(any_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
