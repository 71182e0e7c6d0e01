#include <stdio.h>

#include "base/macros.h"
#include "hmm/alignment.h"
#include "support/check.h"

// Phones 1 and 3 have two emitting states each, so phone 1 has transition-ids 1 to 4, and phone 3
// has 5 to 8. The odd ones are self-loops; 4 and 8 end their phones.
static const char triples[] =
    "<TransitionModel> <Topology> <TopologyEntry> <ForPhones> 3 1 </ForPhones>\n"
    "<State> 0 <PdfClass> 0 <Transition> 0 0.75 <Transition> 1 0.25 </State>\n"
    "<State> 1 <PdfClass> 1 <Transition> 1 0.5 <Transition> 2 0.5 </State>\n"
    "<State> 2 </State> </TopologyEntry> </Topology>\n"
    "<Triples> 4\n1 0 0\n1 1 1\n3 0 2\n3 1 6\n</Triples>\n"
    "<LogProbs> [ 0 -1 -2 -3 -4 -5 -6 -7 -8 ] </LogProbs> </TransitionModel> <Nnet3> ...";

static const char tuples[] =
    "<TransitionModel> <Topology> <TopologyEntry> <ForPhones> 1 </ForPhones>\n"
    "<State> 0 <ForwardPdfClass> 0 <SelfLoopPdfClass> 1 <Transition> 0 0.5 <Transition> 1 0.5\n"
    "</State> <State> 1 </State> </TopologyEntry> </Topology>\n"
    "<Tuples> 1\n1 0 4 9\n</Tuples> <LogProbs> [ 0 -1 -2 ] </LogProbs> </TransitionModel>\n";

static chl_status read_model(chl_transition_model *model, const char *text, size_t length) {
  chl_input in;
  chl_input_open_memory(&in, text, length);
  return chl_transition_model_codec.read(model, &in);
}

static void triples_give_one_pdf_to_a_state(UNUSED_STATE) {
  chl_transition_model model = {0};
  assert_ok(read_model(&model, triples, strlen(triples)));
  assert_int_equal(model.num_pdfs, 7);
  assert_int_equal(model.transitions.size, 9);
  for (int32_t id = 1; id <= 8; id++) {
    static const int32_t pdfs[] = {0, 1, 2, 6};
    const chl_transition *transition = chl_transition_of(&model, id);
    assert_int_equal(transition->phone, id <= 4 ? 1 : 3);
    assert_int_equal(transition->hmm_state, (id - 1) / 2 % 2);
    assert_int_equal(transition->pdf, pdfs[(id - 1) / 2]);
    assert_int_equal(transition->is_self_loop, id % 2 == 1);
    assert_int_equal(transition->is_final, id % 4 == 0);
    assert_near(transition->log_prob, -id, 0);
  }
  assert_int_equal(chl_find_tuple(&model, 3, 1, 6, 6)->first_id, 7);
  assert_null(chl_find_tuple(&model, 3, 1, 5, 5));
  assert_int_equal(chl_topology_find(&model.topology, 3)->num_states, 3);
  assert_null(chl_topology_find(&model.topology, 2));
  assert_fails(chl_check_transition_ids(&model, (int32_t[]){8, 9}, 2), CHL_INVALID, "id 9");
  assert_fails(chl_check_transition_ids(&model, (int32_t[]){0}, 1), CHL_INVALID, "id 0");
  chl_transition_model_clear(&model);
}

static void tuples_give_self_loops_their_own_pdf(UNUSED_STATE) {
  chl_transition_model model = {0};
  assert_ok(read_model(&model, tuples, strlen(tuples)));
  assert_int_equal(chl_transition_of(&model, 1)->pdf, 9);
  assert_int_equal(chl_transition_of(&model, 2)->pdf, 4);
  assert_int_equal(model.num_pdfs, 10);
  chl_transition_model_clear(&model);
}

static void inconsistent_models_are_refused(UNUSED_STATE) {
  static const struct {
    const char *good, *bad, *message;
  } cases[] = {
      {"3 1 </For", "1 1 </For", "phone 1 is in the topology twice"},
      {"3 1 </For", "3 0 </For", "phones start at 1"},
      {"<State> 1", "<State> 5", "state 5 where 1"},
      {"<Transition> 2", "<Transition> 3", "state 3, which does not exist"},
      {"0.25", "-0.25", "not positive"},
      {"<PdfClass> 1", "<PdfClass> 99", "out of range"},
      {"<PdfClass> 1", "", "emits nothing"},
      {"<State> 2", "<State> 2 <PdfClass> 2", "the last state"},
      {"3 0 2", "2 0 2", "lacks phone 2"},
      {"3 1 6", "3 2 6", "no emitting state 2"},
      {"3 1 6", "3 0 1", "out of order"},
      {"3 1 6", "3 1 -6", "pdf is out of range"},
      {" -8 ]", " ]", "transition-id 8 has no"},
      {" -8 ]", " -8 -9 ]", "8 transition-ids but 9"},
  };
  chl_transition_model model = {0};
  for (size_t i = 0; i < CHL_COUNT(cases); i++) {
    const char *at = strstr(triples, cases[i].good);
    char text[sizeof triples + 32];
    const int length = snprintf(text, sizeof text, "%.*s%s%s", (int)(at - triples), triples,
                                cases[i].bad, at + strlen(cases[i].good));
    assert_fails(read_model(&model, text, (size_t)length), CHL_FORMAT, cases[i].message);
  }
  chl_transition_model_clear(&model);
}

static void a_binary_model_needs_all_its_bytes_and_memory(UNUSED_STATE) {
  static char bytes[1 << 16];
  FILE *file = fopen("data/sample/0.trans_mdl", "rb");
  assert_non_null(file);
  const size_t size = fread(bytes, 1, sizeof bytes, file);
  assert_int_equal(fclose(file), 0);
  chl_transition_model model = {0};
  for (size_t cut = 0; cut < size - 1; cut += 1 + cut / 50) {
    assert_true(chl_failed(read_model(&model, bytes, cut)));
  }
  chl_status status = CHL_NOMEM;
  for (long n = 1; status == CHL_NOMEM; n++) {
    chl_alloc_fail_at(n);
    status = read_model(&model, bytes, size);
  }
  chl_alloc_fail_at(0);
  assert_ok(status);
  assert_int_equal(model.transitions.size, 1 + 2 * model.tuples.size);
  chl_transition_model_clear(&model);
}

static void alignments_split_in_either_order(UNUSED_STATE) {
  static const struct {
    int32_t ids[9], segments[6];  // Phones and lengths; both lists end at a zero.
    bool is_whole;
  } cases[] = {
      {{1, 2, 3, 4, 1, 1, 2, 4}, {1, 4, 1, 4}, true},
      {{2, 1, 4, 3, 3, 6, 8, 7}, {1, 5, 3, 3}, true},
      {{2, 4, 6, 8}, {1, 2, 3, 2}, true},
      {{0}, {0}, true},
      {{2, 4, 6}, {1, 2, 3, 1}, false},
      {{2, 6, 8}, {1, 1, 3, 2}, false},
      {{4, 6, 8}, {1, 1, 3, 2}, false},
      {{2, 1, 4, 7, 6, 8}, {1, 4, 3, 2}, false},
  };
  chl_transition_model model = {0};
  chl_phone_segments found = {0};
  assert_ok(read_model(&model, triples, strlen(triples)));
  for (size_t i = 0; i < CHL_COUNT(cases); i++) {
    size_t count = 0;
    while (cases[i].ids[count] != 0) count++;
    bool is_whole;
    assert_ok(chl_split_to_phones(&found, &is_whole, &model, cases[i].ids, count));
    assert_int_equal(is_whole, cases[i].is_whole);
    assert_int_equal(cases[i].segments[2 * found.size], 0);
    for (size_t j = 0; j < found.size; j++) {
      assert_int_equal(found.data[j].phone, cases[i].segments[2 * j]);
      assert_int_equal(found.data[j].num_frames, cases[i].segments[2 * j + 1]);
    }
  }
  chl_vec_clear(&found);
  chl_transition_model_clear(&model);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(triples_give_one_pdf_to_a_state),
      cmocka_unit_test(tuples_give_self_loops_their_own_pdf),
      cmocka_unit_test(inconsistent_models_are_refused),
      cmocka_unit_test(a_binary_model_needs_all_its_bytes_and_memory),
      cmocka_unit_test(alignments_split_in_either_order),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
