// Specifiers, sequential and random access, and the codecs of numbers and words.
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/random.h"
#include "base/sanitizers.h"
#include "io/basic.h"
#include "io/general_matrix.h"
#include "io/lines.h"
#include "support/check.h"
#include "support/files.h"
#include "support/tables.h"

static const char SORTED[] = "a 1 \nc 3 \ne 5 \ng 7 \n";

static chl_status copy_ints(const char *rspecifier, const char *wspecifier) {
  return copy_table(rspecifier, wspecifier, &chl_int32_codec);
}

static void make_sorted_table(void) {
  put_text("t.txt", SORTED);
  assert_ok(copy_ints("ark:t.txt", "ark,scp:t.ark,t.scp"));
}

static void every_form_holds_the_same_table(UNUSED_STATE) {
  static const char *const forms[] = {
      "ark:t.ark",     "scp:t.scp",       "ark,bg:t.ark",           "scp,bg:cat t.scp |",
      "t,ark:t.txt",   "ark:cat t.ark |", "ark,ns,ncs,no,np:t.ark", "scp:files.scp",
      "scp:pipes.scp",
  };
  make_sorted_table();
  assert_file_is("t.scp", "a t.ark:2\nc t.ark:11\ne t.ark:20\ng t.ark:29\n");
  put_text("files.scp",
           "\xef\xbb\xbf"
           "a\t1 st\r\n\r\nc 2nd  \ne 3rd\ng 4th");
  assert_ok(copy_ints("ark:t.ark", "scp:files.scp"));
  put_text("pipes.scp", "a echo 1 |\nc cat 2nd|\ne t.txt:12\ng t.ark:29\n");
  for (size_t i = 0; i < CHL_COUNT(forms); i++) {
    assert_ok(copy_ints(forms[i], "ark,t:| cat >out"));
    assert_file_is("out", SORTED);
  }
}

static const struct {
  const chl_codec *codec;
  const char *text;
} samples[] = {
    {&chl_int32_codec, "a -7 \nb 2147483647 \n"},
    {&chl_float_codec, "a 0.3333333 \nb -1e+20 \n"},
    {&chl_int_vector_codec, "a 1 2 3 \nempty \nb 4 \n"},
    {&chl_int_pairs_codec, "a 1 2 ; 3 4 \nempty \nb 5 6 \n"},
    {&chl_token_codec, "a one\nb \xc3\xa9t\xc3\xa9\n"},
    {&chl_tokens_codec, "a one two \nempty \nb three \n"},
    {&chl_posterior_codec, "a [ 1 0.5 2 0.5 ] [ ] [ 3 1 ] \nempty \n"},
    {&chl_vector_codec, "a  [ 1 -inf 2.5 ]\nempty  [ ]\n"},
    {&chl_matrix_codec, "a  [\n  1 2 \n  3 4 ]\nempty  [ ]\n"},
    {&chl_general_matrix_codec, "a rows=2 dim=3 [ 0 1.5 2 1 ] dim=3 [ ] \nb  [\n  1 ]\n"},
};

static const chl_codec *sample_codec;

static chl_status copy_there_and_back(void) {
  CHL_TRY(copy_table("ark:in", "ark,scp:s.ark,s.scp", sample_codec));
  return copy_table("scp:s.scp", "ark,t:out", sample_codec);
}

static void codecs_keep_their_text(UNUSED_STATE) {
  for (size_t i = 0; i < CHL_COUNT(samples); i++) {
    sample_codec = samples[i].codec;
    put_text("in", samples[i].text);
    fail_each_allocation(copy_there_and_back);
    assert_file_is("out", samples[i].text);
  }
}

static void text_may_be_untidy(UNUSED_STATE) {
  for (size_t variant = 0; variant < 2 * CHL_COUNT(samples); variant++) {
    const size_t i = variant / 2;
    const char *line_end = variant % 2 == 0 ? " \r\n\r\n" : "\r";
    chl_output untidy = {0};
    chl_output_text(&untidy, "\xef\xbb\xbf\r\n");
    for (const char *c = samples[i].text; c[1] != '\0'; c++) {
      chl_output_text(&untidy, *c == '\n' ? line_end : *c == ' ' ? "\t" : (char[]){*c, '\0'});
    }
    put_bytes("in", untidy.buffer.data, untidy.buffer.size);
    assert_ok(chl_output_close(&untidy, copy_table("ark:in", "ark,t:out", samples[i].codec)));
    assert_file_is("out", samples[i].text);
  }
}

static void damage_is_refused_or_harmless(UNUSED_STATE) {
  chl_random random = {1};
  for (size_t i = 0; i < 2 * CHL_COUNT(samples); i++) {
    const chl_codec *codec = samples[i / 2].codec;
    put_text("in", samples[i / 2].text);
    assert_ok(copy_table("ark:in", i % 2 == 0 ? "ark:good" : "ark,t:good", codec));
    chl_chars bytes = get_file("good");
    for (int trial = 0; trial < 150; trial++) {
      char *byte = &bytes.data[chl_random_below(&random, bytes.size)];
      const char before = *byte;
      *byte = (char)chl_random_bits(&random);
      put_bytes("bad", bytes.data, bytes.size);
      *byte = before;
      const chl_status status = copy_table("ark:bad", "ark,t:/dev/null", codec);
      if (status != CHL_OK) assert_fails(status, CHL_FORMAT, "offset");
    }
    chl_vec_clear(&bytes);
  }
}

static void a_cut_archive_keeps_its_whole_records(UNUSED_STATE) {
  enum { RECORD = 14 };
  put_text("in", "a 1\nb 2\n");
  assert_ok(copy_table("ark:in", "ark:good", &chl_int_vector_codec));
  chl_chars bytes = get_file("good");
  assert_int_equal(bytes.size, 2 * RECORD);
  for (size_t size = RECORD + 1; size < bytes.size; size++) {
    put_bytes("cut", bytes.data, size);
    for (int background = 0; background < 2; background++) {
      assert_fails(
          copy_table(background ? "ark,bg:cut" : "ark:cut", "ark,t:out", &chl_int_vector_codec),
          CHL_FORMAT, "cut, key b, offset");
      assert_file_is("out", "a 1 \n");
    }
    assert_ok(copy_table("ark,p:cut", "ark,t:out", &chl_int_vector_codec));
    assert_file_is("out", "a 1 \n");
  }
  chl_vec_clear(&bytes);
}

static void faults_in_text_name_their_line(UNUSED_STATE) {
  assert_fails(copy_ints("ark:yes a 1 | head -n 99999; echo b 1,5 |", ""), CHL_FORMAT,
               "key b, line 100000");
  assert_fails(copy_ints("ark:printf 'a 1\\nb\\nc 3\\n' |", ""), CHL_FORMAT, "key b, line 2");
  assert_fails(copy_table("ark:printf 'a [ 1 2\\n3\\n4 5 ]' |", "", &chl_matrix_codec), CHL_FORMAT,
               "key a, line 2");
}

static void a_file_of_one_record_has_one_line(UNUSED_STATE) {
  chl_ints values = {0};
  put_text("ints", "1 2\r\n\r\n");
  assert_ok(chl_read_file(&values, &chl_int_vector_codec, "ints", 0));
  assert_int_equal(values.size, 2);
  put_text("ints", "1 2\n3\n");
  assert_fails(chl_read_file(&values, &chl_int_vector_codec, "ints", 0), CHL_FORMAT,
               "ints, line 2");
}

static void text_from_a_failed_command_is_not_trusted(UNUSED_STATE) {
  assert_fails(copy_ints("ark:printf 'a 1\\nb 2'; exit 1 |", "ark,t:out"), CHL_IO, "exit status 1");
  assert_file_is("out", "a 1 \n");
}

static void lists_report_or_skip_bad_entries(UNUSED_STATE) {
  make_sorted_table();
  put_text("bad.scp", "a t.ark:2\nb absent\nc t.ark:11\nd exit 1|\n");
  assert_fails(copy_ints("scp:bad.scp", "ark,t:out"), CHL_IO,
               "bad.scp, line 2: key b: cannot read absent");
  assert_ok(copy_ints("scp,p:bad.scp", "ark,t:out"));
  assert_file_is("out", "a 1 \nc 3 \n");
  put_text("bad.scp", "a t.ark:2\nb\n");
  assert_fails(copy_ints("scp:bad.scp", "ark,t:out"), CHL_FORMAT, "line 2: key b has no file");
  assert_file_is("out", "a 1 \n");
}

static void a_list_runs_no_command_unless_allowed(UNUSED_STATE) {
  put_text("run.scp", "a touch ran; echo 1 |\n");
  chl_reader *reader;
  const char *key;
  int32_t value;
  assert_ok(chl_reader_open(&reader, "scp,p:run.scp", &chl_int32_codec, 0));
  assert_fails(chl_reader_close(reader, chl_reader_next(&key, &value, reader)), CHL_UNSUPPORTED,
               "not allowed");
  assert_int_equal(access("ran", F_OK), -1);
}

static void what_a_list_refers_to_is_not_overwritten(UNUSED_STATE) {
  make_sorted_table();
  put_text("two.scp", "a t.ark:2\nc t.txt:7\n");
  assert_fails(copy_ints("scp:two.scp", "ark,f:t.txt"), CHL_INVALID, "both an input and an output");
  assert_fails(copy_ints("scp,p:cat two.scp |", "ark:t.txt"), CHL_INVALID, "both an input");
  chl_lookup *lookup;
  assert_ok(chl_lookup_open(&lookup, "scp:two.scp", &chl_int32_codec, 0));
  assert_fails(copy_ints("ark:t.ark", "ark:t.txt"), CHL_INVALID, "both an input");
  assert_ok(chl_lookup_close(lookup, CHL_OK));
  assert_file_is("t.txt", SORTED);
}

static void mistaken_specifiers_are_explained(UNUSED_STATE) {
  make_sorted_table();
  static const struct {
    const char *in, *out;
    chl_status status;
    const char *message;
  } cases[] = {
      {"t.ark", "", CHL_INVALID, "did you mean \"ark:t.ark\""},
      {"t.scp", "", CHL_INVALID, "did you mean \"scp:t.scp\""},
      {"ark:t.ark", "t:out", CHL_INVALID, "did you mean \"ark,t:out\""},
      {"ark,x:t.ark", "", CHL_INVALID, "unknown option \"x\""},
      {"ark,scp:t.ark,t.scp", "", CHL_INVALID, "not both"},
      {"ark:t.ark", "scp,ark:a,b", CHL_INVALID, "ark,scp:ARCHIVE,LIST"},
      {"ark:t.scp", "", CHL_FORMAT, "looks like an scp list"},
      {"scp:t.ark", "", CHL_FORMAT, "looks like an archive"},
      {"ark:root/data/sample/den.fst", "", CHL_FORMAT, "not an archive; it looks like an FST"},
      {"ark:root/data/sample/egs.ark", "", CHL_FORMAT, "looks like a chain example"},
  };
  for (size_t i = 0; i < CHL_COUNT(cases); i++) {
    assert_fails(copy_ints(cases[i].in, cases[i].out), cases[i].status, cases[i].message);
  }
}

static void a_refused_record_leaves_no_trace(UNUSED_STATE) {
  chl_writer *writer;
  assert_ok(chl_writer_open(&writer, "ark,t,f:out", &chl_int_pairs_codec, 0));
  int32_t values[] = {1, 2, 3};
  assert_fails(chl_writer_put(writer, "a", &(chl_ints){values, 3, 3}), CHL_INVALID, "not pairs");
  assert_fails(chl_writer_put(writer, "b c", &(chl_ints){values, 2, 3}), CHL_INVALID, "not a key");
  assert_ok(chl_writer_put(writer, "d", &(chl_ints){values, 2, 3}));
  assert_file_is("out", "d 1 2 \n");
  assert_ok(chl_writer_close(writer, CHL_OK));
}

static void a_list_is_as_new_as_its_archive(UNUSED_STATE) {
  put_text("new.scp", "old new.ark:4\n");
  chl_writer *writer;
  chl_ints large = {0};
  assert_ok(chl_vec_resize_zeroed(&large, 100000));
  assert_ok(chl_writer_open(&writer, "ark,scp:new.ark,new.scp", &chl_int_vector_codec, 0));
  assert_ok(chl_writer_put(writer, "a", &large));
  chl_lines list;
  assert_ok(chl_lines_open(&list, "new.scp", 0));
  assert_ok(chl_lines_next(&list));
  assert_string_equal(list.text, "a new.ark:2");
  assert_fails(chl_lines_close(&list, chl_lines_next(&list)), CHL_FORMAT, "unfinished");
  assert_ok(chl_writer_close(writer, CHL_OK));
  assert_file_is("new.scp", "a new.ark:2\n");
  chl_vec_clear(&large);
}

// Each key is one letter. The table holds a, c, e and g, with their places in the alphabet.
static chl_status look_up(const char *rspecifier, const char *keys) {
  chl_lookup *lookup;
  CHL_TRY(chl_lookup_open(&lookup, rspecifier, &chl_int32_codec, CHL_ALLOW_COMMANDS));
  chl_status status = CHL_OK;
  for (const char *key = keys; status == CHL_OK && *key != '\0'; key++) {
    const void *found;
    status = chl_lookup_find(&found, lookup, (char[]){*key, '\0'});
    if (status != CHL_OK) break;
    assert_int_equal(found != NULL ? *(const int32_t *)found : 0,
                     strchr("aceg", *key) != NULL ? *key - 'a' + 1 : 0);
  }
  return chl_lookup_close(lookup, status);
}

static chl_status look_up_in_every_way(void) {
  static const char *const any_order[] = {"ark:t.ark",       "ark:t.txt",         "ark,s:t.ark",
                                          "ark:cat t.ark |", "ark,s:cat t.ark |", "scp:t.scp"};
  for (size_t i = 0; i < CHL_COUNT(any_order); i++) CHL_TRY(look_up(any_order[i], "cbaeeagzdc"));
  CHL_TRY(look_up("ark,o:cat t.ark |", "eeagzc"));
  return look_up("ark,s,cs:cat t.ark |", "bccdgz");
}

static void lookups_find_keys_in_any_order(UNUSED_STATE) {
  make_sorted_table();
  fail_each_allocation(look_up_in_every_way);
}

static void lookups_check_their_promises(UNUSED_STATE) {
  make_sorted_table();
  put_text("unsorted", "c 3\na 1\nc 3\n");
  assert_fails(look_up("ark,s,cs:t.ark", "ea"), CHL_FORMAT, "cs promises sorted look-ups");
  assert_fails(look_up("ark,s:unsorted", "e"), CHL_FORMAT, "but a follows c");
  assert_fails(look_up("ark,o:cat t.ark |", "aca"), CHL_FORMAT, "o promises one look-up");
  assert_fails(look_up("ark:unsorted", "z"), CHL_FORMAT, "key c is repeated");
  assert_fails(look_up("scp:unsorted", "z"), CHL_FORMAT, "line 3: key c is repeated");
  assert_fails(look_up("ark:cat t.ark; exit 1 |", "a"), CHL_IO, "exit status 1");
  assert_ok(look_up("ark,s:cat t.ark; yes z 1 |", "gfa"));
}

static void sorted_lookups_allocate_nothing_once_under_way(UNUSED_STATE) {
  chl_lookup *lookup;
  const void *found;
  assert_ok(chl_lookup_open(&lookup, "ark,s,cs:seq 10000 99999 | sed 's/$/ 1/' |", &chl_int32_codec,
                            CHL_ALLOW_COMMANDS));
  assert_ok(chl_lookup_find(&found, lookup, "10001"));
  chl_alloc_fail_at(1);
  assert_ok(chl_lookup_find(&found, lookup, "99999"));
  assert_int_equal(chl_alloc_fail_at(0), 1);
  assert_non_null(found);
  assert_ok(chl_lookup_close(lookup, CHL_OK));
}

static void the_option_bg_reads_ahead(UNUSED_STATE) {
  put_text("ahead.scp", "a echo 1 |\nb touch reached; echo 2 |\n");
  chl_reader *reader;
  assert_ok(chl_reader_open(&reader, "scp,bg:ahead.scp", &chl_int32_codec, CHL_ALLOW_COMMANDS));
  for (int wait = 0; wait < 3000 && access("reached", F_OK) != 0; wait++) usleep(10000);
  assert_int_equal(access("reached", F_OK), 0);

  const char *key;
  int32_t value;
  // ThreadSanitizer believes that the reading thread lives on in a forked child.
  if (!CHL_HAS_TSAN) {
    const pid_t child = fork();
    if (child == 0) {
      _exit(chl_reader_close(reader, chl_reader_next(&key, &value, reader)) != CHL_UNSUPPORTED);
    }
    int result;
    assert_int_equal(waitpid(child, &result, 0), child);
    assert_int_equal(result, 0);
  }
  assert_ok(chl_reader_close(reader, chl_reader_next(&key, &value, reader)));
  assert_int_equal(value, 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_form_holds_the_same_table),
      cmocka_unit_test(codecs_keep_their_text),
      cmocka_unit_test(text_may_be_untidy),
      cmocka_unit_test(damage_is_refused_or_harmless),
      cmocka_unit_test(a_cut_archive_keeps_its_whole_records),
      cmocka_unit_test(faults_in_text_name_their_line),
      cmocka_unit_test(a_file_of_one_record_has_one_line),
      cmocka_unit_test(text_from_a_failed_command_is_not_trusted),
      cmocka_unit_test(lists_report_or_skip_bad_entries),
      cmocka_unit_test(a_list_runs_no_command_unless_allowed),
      cmocka_unit_test(what_a_list_refers_to_is_not_overwritten),
      cmocka_unit_test(mistaken_specifiers_are_explained),
      cmocka_unit_test(a_refused_record_leaves_no_trace),
      cmocka_unit_test(a_list_is_as_new_as_its_archive),
      cmocka_unit_test(lookups_find_keys_in_any_order),
      cmocka_unit_test(lookups_check_their_promises),
      cmocka_unit_test(sorted_lookups_allocate_nothing_once_under_way),
      cmocka_unit_test(the_option_bg_reads_ahead),
  };
  return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
