// Graph files: those that OpenFst wrote, round trips, and damage.
#include <stdio.h>

#include "base/macros.h"
#include "fst/epsilon.h"
#include "fst/io.h"
#include "fst/prune.h"
#include "lat/convert.h"
#include "lat/determinize.h"
#include "lat/minimize.h"
#include "lat/nbest.h"
#include "support/check.h"
#include "support/graphs.h"

static const char stored_text[] = "2 0 1 1 0.5\n2 1 2 2\n2 3\n0 0 3 3 -1.25\n0 1 0 0 2\n1\n";
static const char *const stored_names[] = {
    "vector", "vector_symbols", "const", "const_aligned_symbols", "compact", "compact_aligned"};

static chl_bytes stored_bytes(const char *name) {
  char path[100];
  snprintf(path, sizeof path, "tests/data/fst/%s.fst", name);
  chl_input in = {0};
  chl_bytes bytes = {0};
  assert_ok(chl_input_open(&in, path, 0));
  for (int c; (c = chl_input_get(&in)) != CHL_INPUT_EOF;) assert_ok(chl_vec_push(&bytes, c));
  assert_ok(chl_input_close(&in, CHL_OK));
  return bytes;
}

static chl_status read_bytes(chl_fst *fst, const void *bytes, size_t size, chl_fst_kind kind) {
  chl_input in;
  chl_input_open_memory(&in, bytes, size);
  return chl_read_fst_record(fst, &in, kind);
}

static void every_layout_gives_the_same_graph_and_no_part_of_it_does(UNUSED_STATE) {
  chl_fst fst = {0};
  for (size_t i = 0; i < CHL_COUNT(stored_names); i++) {
    chl_bytes bytes = stored_bytes(stored_names[i]);
    assert_ok(read_bytes(&fst, bytes.data, bytes.size, CHL_FST_TROPICAL));
    assert_string_equal(graph_text(&fst), stored_text);
    for (size_t size = 0; size < bytes.size; size++) {
      assert_int_equal(read_bytes(&fst, bytes.data, size, CHL_FST_TROPICAL), CHL_FORMAT);
      assert_true(chl_fst_is_empty(&fst));
    }
    assert_fails(read_bytes(&fst, bytes.data, bytes.size, CHL_FST_LATTICE), CHL_FORMAT,
                 "expected a lattice");
    chl_vec_clear(&bytes);
  }
}

// The property bits may say less than OpenFst's, but nothing else.
static void check_written(const char *name, void (*write)(chl_output *, const chl_fst *),
                          size_t properties_at) {
  chl_fst fst = graph_from_text(stored_text, CHL_FST_TROPICAL);
  chl_bytes wanted = stored_bytes(name);
  chl_output out = {0};
  write(&out, &fst);
  assert_int_equal(out.buffer.size, wanted.size);
  for (size_t i = 0; i < CHL_MIN(out.buffer.size, wanted.size); i++) {
    const bool is_property = i >= properties_at && i < properties_at + 8;
    const uint8_t ours = out.buffer.data[i], theirs = wanted.data[i];
    if (!is_property) assert_int_equal(ours, theirs);
    // Of each pair of bits after the first two bytes, at most one may be set.
    if (is_property && i >= properties_at + 2) {
      assert_int_equal((ours | theirs) & (ours | theirs) >> 1 & 0x55, 0);
    }
  }
  assert_ok(chl_output_close(&out, CHL_OK));
  chl_vec_clear(&wanted);
  chl_fst_clear(&fst);
}

static void we_write_what_openfst_writes(UNUSED_STATE) {
  check_written("vector", chl_write_fst_binary, 34);
  check_written("compact", chl_write_fst_compact_acceptor, 44);
}

static chl_status write_and_read(chl_fst *fst, bool binary) {
  chl_output out = {.binary = binary};
  chl_write_fst_record(&out, fst);
  chl_status status = out.status;
  if (status == CHL_OK) status = read_bytes(fst, out.buffer.data, out.buffer.size, fst->kind);
  return chl_output_close(&out, status);
}

static chl_status through_binary(chl_fst *fst) { return write_and_read(fst, true); }
static chl_status through_text(chl_fst *fst) { return write_and_read(fst, false); }

static void graphs_of_every_kind_survive_a_round_trip(UNUSED_STATE) {
  chl_random random = {1};
  for (int i = 0; i < 600; i++) {
    chl_fst fst = random_graph(&random, (chl_fst_kind)(i % 3), true);
    graph_operation *round_trip = i % 2 ? through_binary : through_text;
    if (i < 30) assert_survives_failed_allocations(round_trip, &fst);
    char wanted[4096];
    snprintf(wanted, sizeof wanted, "%s", graph_text(&fst));
    assert_ok(round_trip(&fst));
    assert_string_equal(graph_text(&fst), wanted);
    chl_fst_clear(&fst);
  }
}

static void lattices_with_double_costs_are_read(UNUSED_STATE) {
  const struct __attribute__((packed)) {
    int32_t magic, layout_size;
    char layout[6];
    int32_t type_size;
    char type[8];
    int32_t version, flags;
    int64_t properties, start, num_states, num_arcs;
    double final[2];
    int64_t arcs_of_state;
  } file = {2125659606, 6, "vector", 8, "lattice8", 2, 0, 0, 0, 1, 0, {1.5, -2}, 0};
  chl_fst fst = {0};
  assert_ok(read_bytes(&fst, &file, sizeof file, CHL_FST_LATTICE));
  assert_string_equal(graph_text(&fst), "0 1.5,-2\n");
  chl_fst_clear(&fst);
}

static void bad_text_is_explained(UNUSED_STATE) {
  static const char *const cases[][2] = {
      {"\n0 1 2 3,4,\n1 2 3 4 5,6\n", "line 2 of the graph: this is a line of a state-level"},
      {"\n0 1 2 x,4,\n", "expected a cost, not \"x\""},
      {"\n0 1 2 3,4,5__6\n", "expected a transition-id"},
      {"\n0 1 2 3,4,5_-6\n", "expected a transition-id, not \"-6\""},
      {"\n0 -1 2\n", "expected a state number, not \"-1\""},
      {"\n0 1 -2\n", "expected a label, not \"-2\""},
      {"\n0 1 2 3 4\n", "expected a graph cost, a comma and an acoustic cost"},
      {"\n0 1 2 3 4,5 6\n", "over 5 fields"},
      {"\n0 2000000000 1\n", "state 2000000000 is too high"},
      {" 0 1 2\n", "begins on a new line"},
      {"\r0 1 2\r1\r", "a carriage return alone"},
      {"\n0 1 2 3\r1\n", "line 1 of the graph: a carriage return inside the line"},
      {"0 1 2\n", "begins on a new line"},
      {"from to word\n", "expected a graph, in text or in OpenFst's binary format, found \"from\""},
  };
  chl_fst fst = {0};
  for (size_t i = 0; i < CHL_COUNT(cases); i++) {
    assert_fails(read_bytes(&fst, cases[i][0], strlen(cases[i][0]), CHL_FST_LATTICE), CHL_FORMAT,
                 cases[i][1]);
  }
}

static void assert_ends_cleanly(chl_status status) {
  assert_true(status == CHL_OK || status == CHL_INVALID);
}

static void run_algorithms(chl_fst *fst) {
  chl_path_list nbest = {0};
  chl_fst copy = {0};
  if (fst->kind == CHL_FST_TROPICAL) fst->kind = CHL_FST_LATTICE;
  assert_ends_cleanly(chl_lattice_nbest(&nbest, fst, (chl_ranking){1, 1, 0}, 4, true));
  assert_ok(chl_lattice_convert_copy(&copy, fst, CHL_FST_LATTICE));
  assert_ends_cleanly(chl_fst_prune(&copy, 2));
  assert_ok(chl_lattice_convert_copy(&copy, fst, CHL_FST_COMPACT_LATTICE));
  assert_ends_cleanly(chl_fst_remove_epsilons(&copy));
  double beam;
  const chl_status status =
      chl_lattice_determinize(fst, &beam, &(chl_determinize_options){.beam = 9});
  assert_ends_cleanly(status == CHL_OK ? chl_lattice_minimize(fst, 0) : status);
  chl_path_list_clear(&nbest);
  chl_fst_clear(&copy);
}

// Returns whether the damaged bytes could still be read.
static bool try_damaged(chl_bytes *bytes, chl_fst_kind kind, chl_random *random) {
  static const uint32_t words[] = {0,          1,          0x7f800000, 0xff800000,
                                   0x7fc00000, 0x7f7fffff, 0xff7fffff};
  for (uint64_t n = 1 + chl_random_below(random, 3); n > 0; n--) {
    uint8_t *at = bytes->data + chl_random_below(random, bytes->size - 3);
    const uint64_t choice = chl_random_below(random, 2 * CHL_COUNT(words));
    if (choice < CHL_COUNT(words)) memcpy(at, &words[choice], sizeof *words);
    if (choice >= CHL_COUNT(words)) *at = (uint8_t)chl_random_bits(random);
  }
  chl_fst fst = {0};
  const chl_status status = read_bytes(&fst, bytes->data, bytes->size, kind);
  assert_true(status == CHL_OK || status == CHL_FORMAT);
  if (status == CHL_OK) run_algorithms(&fst);
  chl_fst_clear(&fst);
  chl_vec_clear(bytes);
  return status == CHL_OK;
}

static void damaged_files_are_refused_or_harmless(UNUSED_STATE) {
  chl_random random = {2};
  int num_read = 0;
  for (int i = 0; i < 20000; i++) {
    chl_fst fst = random_graph(&random, (chl_fst_kind)(i % 3), i % 4 == 0);
    chl_output out = {.binary = i % 5 > 0};
    chl_write_fst_record(&out, &fst);
    if (out.buffer.size > 3) num_read += try_damaged(&out.buffer, fst.kind, &random);
    assert_ok(chl_output_close(&out, CHL_OK));
    chl_fst_clear(&fst);
  }
  for (size_t i = 0; i < 500 * CHL_COUNT(stored_names); i++) {
    chl_bytes bytes = stored_bytes(stored_names[i % CHL_COUNT(stored_names)]);
    num_read += try_damaged(&bytes, CHL_FST_TROPICAL, &random);
  }
  assert_true(num_read > 1000);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_layout_gives_the_same_graph_and_no_part_of_it_does),
      cmocka_unit_test(we_write_what_openfst_writes),
      cmocka_unit_test(graphs_of_every_kind_survive_a_round_trip),
      cmocka_unit_test(lattices_with_double_costs_are_read),
      cmocka_unit_test(bad_text_is_explained),
      cmocka_unit_test(damaged_files_are_refused_or_harmless),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
