#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "api/memory_report.h"
#include "base/macros.h"
#include "base/pool.h"
#include "prof/ledger.h"
#include "prof/range.h"
#include "prof/trace.h"
#include "support/profiling.h"

enum { CPU = CHL_DEVICE_CPU };

// Only its addresses are used.
static char memory[1 << 16];

static void record(const char *name, size_t offset, uint64_t size, uint32_t flags) {
  assert_ok(chl_memory_record(name, CPU, memory + offset, size, size, flags));
}

static void forget(size_t offset) { chl_memory_forget(CPU, memory + offset); }

static int start_profile(UNUSED_STATE) { return chl_memory_profile_start() != CHL_OK; }

static int forget_everything(UNUSED_STATE) {
  chl_memory_profile_stop();
  chl_ledger_remove_parts(CPU, memory, sizeof memory);
  for (size_t offset = 0; offset < sizeof memory; offset += 1000) forget(offset);
  return chl_memory_set_pool("none", CPU, 0, 0) != CHL_OK;
}

static void reports_what_was_live_at_the_peak(UNUSED_STATE) {
  record("a:early", 0, 500, 0);
  forget(0);
  record("b:kept", 1000, 300, CHL_MEMORY_REUSED);
  assert_ok(chl_memory_record("a:freed", CPU, memory + 2000, 200, 256, 0));
  forget(2000);
  record("c:late", 3000, 255, 0);
  assert_string_equal(profile_rows(), "a:freed,200,cpu,256,0\nb:kept,300,cpu,300,1\n");
  record("d:tips it", 4000, 2, 0);
  assert_string_equal(profile_rows(),
                      "b:kept,300,cpu,300,1\nc:late,255,cpu,255,0\nd:tips it,2,cpu,2,0\n");
}

static void a_late_profile_knows_earlier_blocks_but_no_earlier_peak(UNUSED_STATE) {
  record("a:gone", 0, 900, 0);
  chl_memory_profile_stop();
  forget(0);
  void *block = chl_ledger_alloc("graph:arcs", 10, 10);
  assert_ok(chl_memory_profile_start());
  chl_ledger_free(block);
  assert_string_equal(profile_rows(), "graph:arcs,100,cpu,128,0\n");
}

static void use_workspace(size_t offset, size_t alpha, size_t beta) {
  chl_ledger_add_part("den:alpha", CPU, memory + offset, alpha);
  chl_ledger_add_part("den:beta", CPU, memory + offset + alpha, beta);
  chl_ledger_remove_parts(CPU, memory + offset, alpha + beta);
}

static void parts_replace_the_bytes_of_their_block(UNUSED_STATE) {
  record("loss:workspace", 1000, 1000, 0);
  use_workspace(1000, 100, 100);
  use_workspace(1000, 600, 300);
  use_workspace(1000, 200, 100);
  assert_string_equal(
      profile_rows(),
      "den:alpha,600,cpu,600,1\nden:beta,300,cpu,300,1\nloss:workspace,100,cpu,100,0\n");
}

static void parts_in_no_block_count_on_their_own(UNUSED_STATE) {
  record("a:neighbour", 0, 1000, 0);
  use_workspace(1000, 600, 300);
  assert_string_equal(
      profile_rows(),
      "a:neighbour,1000,cpu,1000,0\nden:alpha,600,cpu,600,1\nden:beta,300,cpu,300,1\n");
}

static void the_pool_shows_what_is_left_of_it(UNUSED_STATE) {
  assert_ok(chl_memory_set_pool("torch:other", CPU, 2000, 5000));
  record("loss:outputs", 0, 500, CHL_MEMORY_POOLED);
  record("graph:arcs", 3000, 70, 0);
  use_workspace(1000, 600, 300);
  assert_ok(chl_memory_set_pool("torch:other", CPU, 0, 10));
  assert_string_equal(profile_rows(),
                      "den:alpha,600,cpu,600,1\nden:beta,300,cpu,300,1\ngraph:arcs,70,cpu,70,0\n"
                      "loss:outputs,500,cpu,500,0\ntorch:other,600,cpu,3600,0\n");
}

static void a_pooled_workspace_is_taken_off_the_pool_once(UNUSED_STATE) {
  assert_ok(chl_memory_set_pool("torch:other", CPU, 1000, 5000));
  record("loss:workspace", 1000, 1000, CHL_MEMORY_POOLED);
  use_workspace(1000, 600, 400);
  assert_string_equal(
      profile_rows(),
      "den:alpha,600,cpu,600,1\nden:beta,400,cpu,400,1\ntorch:other,0,cpu,4000,0\n");
}

static void parts_are_not_recorded_while_nothing_watches(UNUSED_STATE) {
  chl_memory_profile_stop();
  chl_alloc_fail_at(1);
  chl_ledger_add_part("den:alpha", CPU, memory, 100);
  assert_int_equal(chl_alloc_fail_at(0), 1);
  assert_ok(chl_memory_profile_start());
  assert_string_equal(profile_rows(), "");
}

static void recording_an_address_again_replaces_it(UNUSED_STATE) {
  record("a:first", 0, 100, 0);
  record("a:second", 0, 150, 0);
  assert_string_equal(profile_rows(), "a:second,150,cpu,150,0\n");
}

static void scopes_nest(UNUSED_STATE) {
  assert_ok(chl_scope_open("train"));
  assert_ok(chl_scope_open("step"));
  record("den:alpha", 0, 1, 0);
  chl_scope_close();
  record("weights", 1000, 2, 0);
  chl_scope_close();
  chl_scope_close();
  record("weights", 2000, 3, 0);
  assert_string_equal(profile_rows(),
                      "caller:weights,3,cpu,3,0\ntrain:step:den:alpha,1,cpu,1,0\n"
                      "train:weights,2,cpu,2,0\n");
}

static void names_stay_text_in_a_spreadsheet(UNUSED_STATE) {
  const char *names[] = {"\t=1:a", "+1:a", "-1:a", "1:30", "=SUM(A1:A9)", "@a:b", "a:\"b\",\nc"};
  for (size_t i = 0; i < CHL_COUNT(names); i++) record(names[i], 1000 * i, 1, 0);
  chl_output csv = {0};
  assert_ok(chl_memory_report_write(&csv));
  chl_output_char(&csv, '\0');
#define REST ",\"1\",\"cpu\",\"1\",\"0\"\n"
  assert_string_equal(
      csv.buffer.data,
      "\"Attribute Name\",\"Requested Size\",\"Device\",\"Actual Size\",\"Reuse?\"\n"
      "\"'\t=1:a\"" REST "\"'+1:a\"" REST "\"'-1:a\"" REST "\"'1:30\"" REST "\"'=SUM(A1:A9)\"" REST
      "\"'@a:b\"" REST "\"a:\"\"b\"\",\nc\"" REST);
  assert_ok(chl_output_close(&csv, CHL_OK));
}

static void misuse_is_refused(UNUSED_STATE) {
  assert_fails(chl_memory_profile_start(), CHL_INVALID, "already running");
  assert_fails(chl_memory_record("", CPU, memory, 1, 1, 0), CHL_INVALID, "needs a name");
  assert_fails(chl_memory_record("a", -2, memory, 1, 1, 0), CHL_INVALID, "not a device");
  assert_fails(chl_memory_record("a", CPU, memory, 2, 1, 0), CHL_INVALID, "than are held");
  assert_fails(chl_memory_record("a", CPU, memory, 1, 1, 64), CHL_UNSUPPORTED, "flags 0x40");
  assert_fails(chl_scope_open(NULL), CHL_INVALID, "needs a name");
  assert_fails(chl_memory_profile_write("no/such/folder.csv"), CHL_IO, "no/such/folder.csv");
  assert_fails(chl_trace_start("no/such/folder.json"), CHL_IO, "no/such/folder.json");
  assert_fails(chl_trace_stop(), CHL_INVALID, "no trace");
  chl_memory_forget(INT32_MIN, memory);
  chl_memory_profile_stop();
  assert_fails(chl_memory_profile_write("no/such/folder.csv"), CHL_INVALID, "no memory profile");
}

static void a_shortage_names_the_largest_holders(UNUSED_STATE) {
  const char *names[] = {"a:3", "a:1", "a:5", "a:2", "a:4"};
  for (size_t i = 0; i < CHL_COUNT(names); i++) record(names[i], 1000 * i, names[i][2] - '0', 0);
  chl_alloc_fail_at(1);
  assert_null(chl_ledger_alloc("den:alpha", 1, 1));
  assert_ptr_equal(strstr(chl_error_message(), "den:alpha: "), chl_error_message());
  assert_string_equal(
      strstr(chl_error_message(), "largest"),
      "largest holders: a:5 (5 bytes), a:4 (4 bytes), a:3 (3 bytes), a:2 (2 bytes)");
}

// Whichever allocation fails, the report is either whole or refused.
static void a_profile_that_lost_a_record_says_so(UNUSED_STATE) {
  bool failed = true;
  for (long n = 1; failed; n++) {
    chl_output csv = {0};
    chl_memory_profile_stop();
    assert_ok(chl_memory_profile_start());
    chl_alloc_fail_at(n);
    use_workspace(0, 10, 20);
    failed = chl_alloc_fail_at(0) == 0;
    assert_int_equal(chl_output_close(&csv, chl_memory_report_write(&csv)),
                     failed ? CHL_NOMEM : CHL_OK);
  }
  assert_string_equal(profile_rows(), "den:alpha,10,cpu,10,1\nden:beta,20,cpu,20,1\n");
}

static chl_status allocate_in_own_scope(void *context, size_t index, int worker) {
  (void)context, (void)worker;
  char name[32];
  snprintf(name, sizeof name, "task %zu", index);
  CHL_TRY(chl_scope_open(name));
  for (int i = 0; i < 200; i++) chl_ledger_free(chl_ledger_alloc("passing", 1, 1));
  const chl_status status = chl_memory_record("kept", CPU, memory + 1000 * index, 999, 999, 0);
  chl_scope_close();
  return status;
}

static void threads_keep_their_own_scopes(UNUSED_STATE) {
  chl_pool *pool;
  assert_ok(chl_pool_new(&pool, 4));
  start_trace_in_memory();
  assert_ok(chl_pool_run(pool, 8, allocate_in_own_scope, NULL));
  assert_int_equal(count_occurrences(stop_trace_in_memory(), "\"ph\":\"C\""), 8 * 401);
  chl_pool_free(pool);
  const char *rows = profile_rows();
  assert_int_equal(count_occurrences(rows, "\n"), 8);
  assert_int_equal(count_occurrences(rows, "task "), 8);
  assert_int_equal(count_occurrences(rows, ":kept,999,"), 8);
}

static void the_trace_has_memory_over_time_and_escaped_names(UNUSED_STATE) {
  chl_memory_profile_stop();
  start_trace_in_memory();
  assert_ok(chl_scope_open("a\"b\\c\n"));
  record("loss:workspace", 0, 1000, 0);
  use_workspace(0, 600, 300);
  chl_scope_close();
  const char *trace = stop_trace_in_memory();
  assert_int_equal(count_occurrences(trace, "{\"workspace\":0,\"other\":1000}"), 2);
  assert_int_equal(count_occurrences(trace, "{\"workspace\":900,\"other\":100}"), 1);
  assert_non_null(strstr(trace, "\"name\":\"a\\u0022b\\u005cc\\u000a\""));
}

static void a_full_disk_fails_the_trace_and_spares_other_messages(UNUSED_STATE) {
  assert_ok(chl_trace_start("/dev/full"));
  assert_fails(chl_trace_start("/dev/full"), CHL_INVALID, "already running");
  for (int i = 0; i < 2000; i++) {
    assert_fails(chl_in_range("range", chl_fail(CHL_FORMAT, "bad input")), CHL_FORMAT, "bad input");
  }
  assert_fails(chl_trace_stop(), CHL_IO, "/dev/full");
}

static void a_forked_child_leaves_the_trace_to_its_parent(UNUSED_STATE) {
  start_trace_in_memory();
  record("a:block", 0, 1, 0);
  const pid_t child = fork();
  if (child == 0) {
    forget(0);
    _exit(chl_trace_is_running());
  }
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
  stop_trace_in_memory();
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start_profile, forget_everything)

int main(void) {
  const struct CMUnitTest tests[] = {
      TEST(reports_what_was_live_at_the_peak),
      TEST(a_late_profile_knows_earlier_blocks_but_no_earlier_peak),
      TEST(parts_replace_the_bytes_of_their_block),
      TEST(parts_in_no_block_count_on_their_own),
      TEST(the_pool_shows_what_is_left_of_it),
      TEST(a_pooled_workspace_is_taken_off_the_pool_once),
      TEST(parts_are_not_recorded_while_nothing_watches),
      TEST(recording_an_address_again_replaces_it),
      TEST(scopes_nest),
      TEST(names_stay_text_in_a_spreadsheet),
      TEST(misuse_is_refused),
      TEST(a_shortage_names_the_largest_holders),
      TEST(a_profile_that_lost_a_record_says_so),
      TEST(threads_keep_their_own_scopes),
      TEST(the_trace_has_memory_over_time_and_escaped_names),
      TEST(a_full_disk_fails_the_trace_and_spares_other_messages),
      TEST(a_forked_child_leaves_the_trace_to_its_parent),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
