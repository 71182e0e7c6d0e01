// Inputs, outputs, tokens and typed files.
#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/random.h"
#include "io/matrix.h"
#include "io/symbols.h"
#include "io/token.h"
#include "support/check.h"
#include "support/files.h"

enum { COMMANDS = CHL_ALLOW_COMMANDS, LARGE = 700000 };

static chl_bytes write_noise(const char *wxfilename) {
  chl_bytes noise = {0};
  chl_random random = {1};
  for (int i = 0; i < LARGE; i++) assert_ok(chl_vec_push(&noise, chl_random_below(&random, 16)));
  chl_output out;
  assert_ok(chl_output_open(&out, wxfilename, COMMANDS));
  chl_output_write(&out, noise.data, noise.size);
  assert_ok(chl_output_close(&out, CHL_OK));
  return noise;
}

static void check_random_reads(const char *rxfilename, const chl_bytes *noise, bool may_seek) {
  chl_input in;
  chl_bytes got = {0};
  chl_random random = {2};
  assert_ok(chl_input_open(&in, rxfilename, COMMANDS));
  size_t at = 0;
  for (int step = 0; step < 60; step++) {
    if (may_seek && step % 5 == 0) {
      at = chl_random_below(&random, noise->size);
      assert_ok(chl_input_seek(&in, at));
    }
    size_t size = chl_random_below(&random, 2U << chl_random_below(&random, 18));
    size = CHL_MIN(size, noise->size - at);
    assert_ok(chl_input_read_vec(&got, &in, size));
    assert_memory_equal(got.data, noise->data + at, size);
    at += size;
    assert_int_equal(chl_input_offset(&in), at);
  }
  assert_ok(chl_input_skip(&in, noise->size - at));
  assert_fails(chl_input_require(&in, 1), CHL_FORMAT, "ends early, after 700000 bytes");
  assert_ok(chl_input_close(&in, CHL_OK));
  chl_vec_clear(&got);
}

static void files_and_pipes_give_the_same_bytes(UNUSED_STATE) {
  chl_bytes noise = write_noise("noise");
  check_random_reads("noise", &noise, true);
  check_random_reads("cat noise |", &noise, false);
  chl_vec_clear(&noise);
}

static chl_status read_word(const char *rxfilename, uint32_t flags, const char *word) {
  chl_input in;
  CHL_TRY(chl_input_open(&in, rxfilename, flags));
  return chl_input_close(&in, chl_expect_token(&in, word));
}

static void gzip_is_read_and_checked(UNUSED_STATE) {
#ifndef CHL_HAVE_ZLIB
  skip();
#endif
  chl_bytes noise = write_noise("| cat >n; (head -c 1000 n | gzip; tail -c +1001 n | gzip) >n.gz");
  check_random_reads("n.gz", &noise, true);
  check_random_reads("cat n.gz |", &noise, false);
  chl_vec_clear(&noise);

  assert_int_equal(system("echo one two | gzip >word.gz"), 0);
  assert_ok(read_word("word.gz:4", 0, "two"));
  chl_chars zipped = get_file("word.gz");
  put_bytes("cut.gz", zipped.data, zipped.size - 1);
  assert_fails(read_word("cut.gz", 0, "one"), CHL_FORMAT, "cut.gz: the gzip data ends early");
  zipped.data[zipped.size - 6] ^= 1;
  put_bytes("bad.gz", zipped.data, zipped.size);
  assert_fails(read_word("bad.gz", 0, "one"), CHL_FORMAT, "the gzip data is damaged");
  chl_vec_clear(&zipped);
}

static void commands_need_permission(UNUSED_STATE) {
  chl_output out;
  assert_fails(read_word("touch ran |", 0, "x"), CHL_UNSUPPORTED, "commands were not allowed");
  assert_fails(chl_output_open(&out, "| touch ran", 0), CHL_UNSUPPORTED, "not allowed");
  assert_int_equal(access("ran", F_OK), -1);
}

static void a_failing_command_fails_its_reader(UNUSED_STATE) {
  assert_ok(read_word("echo a |", COMMANDS, "a"));
  assert_fails(read_word("echo a b; exit 3 |", COMMANDS, "a"), CHL_IO, "exit status 3");
  assert_fails(read_word("exit 4 |", COMMANDS, "a"), CHL_IO, "exit status 4");
  assert_fails(read_word("echo a; kill -9 $$ |", COMMANDS, "a"), CHL_IO, "signal 9");
}

static void a_reader_may_stop_early(UNUSED_STATE) {
  assert_ok(read_word("yes |", COMMANDS, "y"));
  assert_ok(read_word("trap '' PIPE; yes 2>/dev/null |", COMMANDS, "y"));
}

static chl_status write_zeros(const char *wxfilename, size_t size) {
  chl_output out;
  CHL_TRY(chl_output_open(&out, wxfilename, COMMANDS));
  memset(chl_output_extend(&out, size), 0, size);
  return chl_output_close(&out, chl_output_commit(&out));
}

static void failed_writes_are_reported(UNUSED_STATE) {
  assert_fails(write_zeros("/dev/full", 1), CHL_IO, "/dev/full: No space left");
  assert_fails(write_zeros("/dev/full", LARGE), CHL_IO, "/dev/full: No space left");
  assert_fails(write_zeros("| true", LARGE), CHL_IO, "Broken pipe");
  assert_fails(write_zeros("| cat >/dev/null; exit 2", 1), CHL_IO, "exit status 2");
  assert_fails(write_zeros("absent/file", 1), CHL_IO, "absent/file: No such file");
}

static void flood_fifo(void) {
  chl_input drain;
  assert_ok(chl_input_open(&drain, "cat fifo >/dev/null |", COMMANDS));
  assert_ok(write_zeros("fifo", LARGE));
  assert_ok(chl_input_close(&drain, CHL_OK));
}

static void only_a_busy_pipe_is_widened(UNUSED_STATE) {
  enum { NARROW = 1 << 16, WIDE = 1 << 18, WIDER = 1 << 19 };
  assert_int_equal(mkfifo("fifo", 0600), 0);
  const int fifo = open("fifo", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
  assert_int_equal(fcntl(fifo, F_SETPIPE_SZ, NARROW), NARROW);
  assert_ok(write_zeros("fifo", 1000));
  assert_int_equal(fcntl(fifo, F_GETPIPE_SZ), NARROW);
  flood_fifo();
  assert_int_equal(fcntl(fifo, F_GETPIPE_SZ), WIDE);
  assert_int_equal(fcntl(fifo, F_SETPIPE_SZ, WIDER), WIDER);
  flood_fifo();
  assert_int_equal(fcntl(fifo, F_GETPIPE_SZ), WIDER);
  close(fifo);
}

static void only_committed_bytes_survive_a_failure(UNUSED_STATE) {
  put_text("out", "the old contents");
  chl_output out;
  assert_ok(chl_output_open(&out, "out", 0));
  assert_fails(chl_output_close(&out, chl_fail(CHL_FORMAT, "first")), CHL_FORMAT, "first");
  assert_file_is("out", "the old contents");

  assert_ok(chl_output_open(&out, "out", 0));
  chl_output_printf(&out, "%s %.1f", "whole", 1.5);
  assert_ok(chl_output_commit(&out));
  chl_output_text(&out, "half");
  assert_fails(chl_output_close(&out, chl_fail(CHL_FORMAT, "first")), CHL_FORMAT, "first");
  assert_file_is("out", "whole 1.5");
  assert_ok(write_zeros("out", 0));
  assert_file_is("out", "");
}

static void an_input_is_never_overwritten(UNUSED_STATE) {
  put_text("both", "kept");
  assert_int_equal(symlink("both", "alias"), 0);
  chl_input in;
  chl_output out, second;
  assert_ok(chl_input_open(&in, "both", 0));
  assert_fails(chl_output_open(&out, "alias", 0), CHL_INVALID, "both an input and an output");
  assert_ok(chl_input_close(&in, CHL_OK));

  assert_ok(chl_output_open(&out, "alias", 0));
  assert_fails(chl_output_open(&second, "both", 0), CHL_INVALID, "already open as an output");
  assert_fails(chl_input_open(&in, "both", 0), CHL_INVALID, "both an input and an output");
  assert_fails(chl_output_close(&out, CHL_OK), CHL_INVALID, "both an input and an output");
  assert_file_is("both", "kept");
}

static void misused_names_are_explained(UNUSED_STATE) {
  assert_fails(read_word("ark:a", 0, "x"), CHL_INVALID, "did you mean \"a\"");
  assert_fails(read_word("| cat a", COMMANDS, "x"), CHL_INVALID, "\"command |\"");
  assert_fails(write_zeros("gzip >a |", 1), CHL_INVALID, "\"| command\"");
  assert_fails(write_zeros("a:12", 1), CHL_INVALID, "offset");
  assert_fails(read_word(".", 0, "x"), CHL_IO, "Is a directory");
  assert_fails(read_word("root/LICENSE:999999", 0, "x"), CHL_FORMAT, "beyond the file's");
  chl_matrix matrix = {0};
  assert_fails(chl_read_file(&matrix, &chl_matrix_codec, "root/data/sample/den.fst", 0), CHL_FORMAT,
               "looks like an FST");
  assert_fails(chl_read_file(&matrix, &chl_matrix_codec, "root/data/sample/output.ark", 0),
               CHL_FORMAT, "looks like an archive");
}

static void a_forked_reader_disturbs_nothing(UNUSED_STATE) {
  chl_bytes noise = write_noise("noise"), got = {0};
  chl_input file, pipe;
  assert_ok(chl_input_open(&file, "noise", 0));
  assert_ok(chl_input_open(&pipe, "cat noise |", COMMANDS));
  const pid_t child = fork();
  if (child == 0) {
    _exit(chl_input_skip(&file, LARGE) != CHL_OK || chl_input_close(&pipe, CHL_OK) != CHL_OK);
  }
  int result;
  assert_int_equal(waitpid(child, &result, 0), child);
  assert_int_equal(result, 0);
  for (int i = 0; i < 2; i++) {
    chl_input *in = i == 0 ? &file : &pipe;
    assert_ok(chl_input_close(in, chl_input_read_vec(&got, in, LARGE)));
    assert_memory_equal(got.data, noise.data, LARGE);
  }
  chl_vec_clear(&noise);
  chl_vec_clear(&got);
}

static void a_false_count_allocates_little(UNUSED_STATE) {
  chl_input in;
  chl_doubles values = {0};
  chl_input_open_memory(&in, "12345678", 8);
  assert_fails(chl_input_read_vec(&values, &in, UINT64_MAX), CHL_FORMAT, "ends early");
  assert_true(values.capacity * sizeof(double) <= 2 << 20);
  chl_vec_clear(&values);
}

static void check_basic_types(bool binary, const char *expected, size_t size) {
  chl_output out = {.binary = binary};
  chl_write_header(&out);
  chl_write_token(&out, "<Ab>");
  chl_write_bool(&out, true);
  chl_write_int32(&out, -2);
  chl_write_float(&out, -INFINITY);
  chl_write_int_list(&out, (int32_t[]){7}, 1);
  assert_int_equal(out.buffer.size, size);
  assert_memory_equal(out.buffer.data, expected, size);
  assert_ok(chl_output_close(&out, CHL_OK));

  chl_input in;
  bool flag;
  int32_t integer;
  float real;
  chl_ints list = {0};
  chl_input_open_memory(&in, expected, size);
  assert_ok(chl_read_header(&in));
  assert_false(chl_accept_token(&in, "<A"));
  assert_ok(chl_expect_token(&in, "<Ab>"));
  assert_ok(chl_read_bool(&flag, &in));
  assert_ok(chl_read_int32(&integer, &in));
  assert_ok(chl_read_float(&real, &in));
  assert_ok(chl_read_int_list(&list, &in));
  assert_true(flag && integer == -2 && real == -INFINITY);
  assert_true(list.size == 1 && list.data[0] == 7);
  chl_vec_clear(&list);
}

static void basic_types_have_kaldi_s_bytes(UNUSED_STATE) {
  static const char text[] = "<Ab> T -2 -inf [ 7 ]\n";
  static const char binary[] = "\0B<Ab> T\4\xfe\xff\xff\xff\4\0\0\x80\xff\4\1\0\0\0\7\0\0\0";
  check_basic_types(false, text, sizeof text - 1);
  check_basic_types(true, binary, sizeof binary - 1);
}

static void a_double_is_read_as_a_float(UNUSED_STATE) {
  static const char bytes[] = "\0B\10\0\0\0\0\0\0\xe0\x3f";
  chl_input in;
  float real = 0;
  chl_input_open_memory(&in, bytes, sizeof bytes - 1);
  assert_ok(chl_read_header(&in));
  assert_ok(chl_read_float(&real, &in));
  assert_near(real, 0.5, 0);
}

static chl_status read_symbols(void) {
  chl_symbols symbols = {0};
  CHL_TRY(chl_symbols_read(&symbols, "words", 0));
  assert_int_equal(chl_symbols_count(&symbols), 3);
  assert_int_equal(chl_symbols_id(&symbols, "<eps>"), 0);
  assert_int_equal(chl_symbols_id(&symbols, "absent"), -1);
  assert_string_equal(chl_symbols_name(&symbols, 2000000000), "caf\xc3\xa9");
  assert_null(chl_symbols_name(&symbols, 2));
  chl_symbols_clear(&symbols);
  return CHL_OK;
}

static void typed_files_may_be_untidy(UNUSED_STATE) {
  put_text("words", "\xef\xbb\xbf<eps>\t0 \r\n\r\n  a   1\n \ncaf\xc3\xa9 2000000000");
  fail_each_allocation(read_symbols);
}

static void ambiguous_lines_are_named(UNUSED_STATE) {
  static const char *const cases[][2] = {
      {"a 1\n\nb c 2\n", "words, line 3: expected a symbol and its id, found 3 fields"},
      {"a 1\nb 1,5\n", "line 2: expected an integer in field 2, found \"1,5\""},
      {"a 1\nb 1\n", "line 2: id 1 is both \"a\" and \"b\""},
      {"a 1\na 2\n", "line 2: \"a\" has ids 1 and 2"},
      {"a 1\rb 2\r", "line 1: a carriage return"},
      {"\xff\xfe!", "UTF-16"},
      {"\n", "words: there are no symbols"},
  };
  for (size_t i = 0; i < CHL_COUNT(cases); i++) {
    put_text("words", cases[i][0]);
    assert_fails(read_symbols(), CHL_FORMAT, cases[i][1]);
  }
  assert_fails(chl_symbols_read(&(chl_symbols){0}, "/dev/zero", 0), CHL_FORMAT,
               "line 1: a line is longer than 64 MiB");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(files_and_pipes_give_the_same_bytes),
      cmocka_unit_test(gzip_is_read_and_checked),
      cmocka_unit_test(commands_need_permission),
      cmocka_unit_test(a_failing_command_fails_its_reader),
      cmocka_unit_test(a_reader_may_stop_early),
      cmocka_unit_test(failed_writes_are_reported),
      cmocka_unit_test(only_a_busy_pipe_is_widened),
      cmocka_unit_test(only_committed_bytes_survive_a_failure),
      cmocka_unit_test(an_input_is_never_overwritten),
      cmocka_unit_test(misused_names_are_explained),
      cmocka_unit_test(a_forked_reader_disturbs_nothing),
      cmocka_unit_test(a_false_count_allocates_little),
      cmocka_unit_test(basic_types_have_kaldi_s_bytes),
      cmocka_unit_test(a_double_is_read_as_a_float),
      cmocka_unit_test(typed_files_may_be_untidy),
      cmocka_unit_test(ambiguous_lines_are_named),
  };
  return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
