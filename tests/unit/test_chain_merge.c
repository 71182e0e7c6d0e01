// Merging against a plain twin that takes Kaldi's three steps one by one, and unmerging against
// the members' own scores.
#include "base/macros.h"
#include "base/random.h"
#include "chain/merge.h"
#include "chain/unmerge.h"
#include "fst/breadth_first.h"
#include "fst/builder.h"
#include "fst/connect.h"
#include "fst/sort.h"
#include "lat/forward_backward.h"
#include "support/check.h"

enum { MEMBERS = 6, FRAMES = 4, LABELS = 5, TRIALS = 200 };

static void add_arc(chl_builder *builder, int32_t from, int32_t to, int32_t label, float cost) {
  chl_builder_add_arc(builder, from, (chl_arc){label, label, to, chl_tropical(cost)});
}

static int32_t below(chl_random *random, int32_t bound) {
  return (int32_t)chl_random_below(random, (uint64_t)bound);
}

// Eighths, so that sums are exact in any order.
static float random_cost(chl_random *random) { return (float)below(random, 40) / 8; }

// Adds a layer after the states [begin, end), often with duplicate arcs and at times with many.
static void add_layer(chl_builder *builder, chl_random *random, int32_t begin, int32_t end) {
  const int32_t width = 1 + below(random, 4), extra = below(random, 10) == 0 ? 150 : 3;
  chl_builder_ensure_states(builder, end + width);
  for (int32_t i = 0; i < CHL_MAX(width, end - begin) + extra; i++) {
    add_arc(builder, begin + i % (end - begin), end + (i < width ? i : below(random, width)),
            1 + below(random, LABELS), random_cost(random));
  }
}

static void scramble_states(chl_fst *fst, chl_random *random) {
  int32_t order[64];
  for (int32_t s = 0; s < fst->num_states; s++) order[s] = s;
  chl_random_shuffle(random, order, (size_t)fst->num_states, sizeof *order);
  assert_ok(chl_fst_sort_states(fst, order));
}

// Its least final cost is 0. It may begin with epsilons, have a dead end, or be out of order.
static chl_supervision random_member(chl_random *random) {
  chl_builder builder = {0};
  int32_t begin = chl_builder_add_state(&builder);
  for (int32_t i = below(random, 2) * 3; i > 0; i--) {
    add_arc(&builder, 0, chl_builder_add_state(&builder), CHL_EPSILON, random_cost(random));
    begin = 1;
  }
  for (int frame = 0; frame < FRAMES; frame++) {
    const int32_t end = (int32_t)builder.final.size;
    add_layer(&builder, random, begin, end);
    begin = end;
  }
  for (int32_t s = begin; s < (int32_t)builder.final.size; s++) {
    chl_builder_set_final(&builder, s, chl_tropical(s == begin ? 0 : random_cost(random)));
  }
  if (below(random, 5) == 0) add_arc(&builder, begin - 1, chl_builder_add_state(&builder), 1, 0);
  chl_supervision member = {
      .weight = 1, .num_sequences = 1, .frames_per_sequence = FRAMES, .label_dim = LABELS};
  assert_ok(chl_builder_finish(&member.fst, &builder));
  if (below(random, 4) == 0) scramble_states(&member.fst, random);
  return member;
}

typedef struct {
  chl_supervision members[MEMBERS];
  const chl_supervision *list[MEMBERS];
} minibatch;

static void make_minibatch(minibatch *batch, uint64_t seed) {
  chl_random random = {seed};
  for (int i = 0; i < MEMBERS; i++) {
    batch->members[i] = random_member(&random);
    batch->list[i] = &batch->members[i];
  }
}

static void clear_minibatch(minibatch *batch) {
  for (int i = 0; i < MEMBERS; i++) chl_supervision_clear(&batch->members[i]);
}

static void plain_concatenate(chl_fst *out, const chl_supervision *members, int count) {
  chl_builder builder = {.start = members[0].fst.start};
  for (int i = 0; i < count; i++) {
    const chl_fst *fst = &members[i].fst;
    const int32_t offset = (int32_t)builder.final.size, end = offset + fst->num_states;
    chl_builder_ensure_states(&builder, end);
    for (int32_t s = 0; s < fst->num_states; s++) {
      if (i + 1 == count) {
        chl_builder_set_final(&builder, offset + s, fst->final[s]);
      } else if (chl_fst_is_final(fst, s)) {
        add_arc(&builder, offset + s, end + members[i + 1].fst.start, 0, fst->final[s].graph);
      }
      for (const chl_arc *arc = chl_arcs_begin(fst, s); arc != chl_arcs_end(fst, s); arc++) {
        add_arc(&builder, offset + s, offset + arc->next, arc->ilabel, arc->weight.graph);
      }
    }
  }
  assert_ok(chl_builder_finish(out, &builder));
}

typedef CHL_VEC(chl_arc) arc_list;

static void keep_best(arc_list *arcs, chl_arc arc) {
  for (chl_arc *old = arcs->data; old != NULL && old != arcs->data + arcs->size; old++) {
    if (old->ilabel != arc.ilabel || old->next != arc.next) continue;
    old->weight.graph = fminf(old->weight.graph, arc.weight.graph);
    return;
  }
  assert_ok(chl_vec_push(arcs, arc));
}

// OpenFst walks a state's epsilons with a stack, and stores the arcs that it finds in reverse.
static void plain_remove_epsilons(chl_fst *fst) {
  chl_builder builder = {.start = fst->start};
  chl_builder_ensure_states(&builder, fst->num_states);
  arc_list stack = {0}, found = {0};
  for (int32_t s = 0; s < fst->num_states; s++) {
    chl_builder_set_final(&builder, s, fst->final[s]);
    assert_ok(chl_vec_push(&stack, (chl_arc){0, 0, s, CHL_WEIGHT_ONE}));
    while (stack.size > 0) {
      const chl_arc path = stack.data[--stack.size];
      for (size_t i = fst->arc_begin[path.next]; i < fst->arc_begin[path.next + 1]; i++) {
        chl_arc arc = fst->arcs[i];
        arc.weight.graph += path.weight.graph;
        if (arc.ilabel == CHL_EPSILON) assert_ok(chl_vec_push(&stack, arc));
        if (arc.ilabel != CHL_EPSILON) keep_best(&found, arc);
      }
    }
    while (found.size > 0) chl_builder_add_arc(&builder, s, found.data[--found.size]);
  }
  assert_ok(chl_builder_finish(fst, &builder));
  assert_ok(chl_fst_connect(fst));
  chl_vec_clear(&stack);
  chl_vec_clear(&found);
}

static void plain_merge(chl_fst *out, const chl_supervision *members, int count) {
  plain_concatenate(out, members, count);
  plain_remove_epsilons(out);
  assert_ok(chl_fst_sort_breadth_first(out));
}

static void assert_identical(const chl_fst *a, const chl_fst *b) {
  assert_int_equal(a->num_states, b->num_states);
  assert_int_equal(a->start, b->start);
  const size_t num_states = (size_t)a->num_states;
  assert_memory_equal(a->arc_begin, b->arc_begin, (num_states + 1) * sizeof *a->arc_begin);
  assert_memory_equal(a->final, b->final, num_states * sizeof *a->final);
  assert_memory_equal(a->arcs, b->arcs, chl_fst_num_arcs(a) * sizeof *a->arcs);
}

static void test_merge_equals_its_plain_twin(UNUSED_STATE) {
  chl_supervision merged = {0};
  chl_fst expected = {0};
  for (uint64_t seed = 0; seed < TRIALS; seed++) {
    minibatch batch;
    make_minibatch(&batch, seed);
    assert_ok(chl_merge_supervisions(&merged, NULL, batch.list, MEMBERS));
    assert_int_equal(merged.num_sequences, MEMBERS);
    plain_merge(&expected, batch.members, MEMBERS);
    assert_identical(&merged.fst, &expected);
    clear_minibatch(&batch);
  }
  chl_supervision_clear(&merged);
  chl_fst_clear(&expected);
}

static void test_merged_members_merge_as_their_own_members_do(UNUSED_STATE) {
  for (uint64_t seed = 0; seed < TRIALS; seed++) {
    minibatch batch;
    make_minibatch(&batch, seed);
    chl_supervision parts[4] = {0}, *once = &parts[2], *twice = &parts[3];
    assert_ok(chl_merge_supervisions(&parts[0], NULL, batch.list, 2));
    assert_ok(chl_merge_supervisions(&parts[1], NULL, batch.list + 3, 3));
    const chl_supervision *mixed[] = {&parts[0], batch.list[2], &parts[1]};
    assert_ok(chl_merge_supervisions(twice, NULL, mixed, CHL_COUNT(mixed)));
    assert_ok(chl_merge_supervisions(once, NULL, batch.list, MEMBERS));
    assert_int_equal(twice->num_sequences, MEMBERS);
    assert_identical(&twice->fst, &once->fst);
    for (size_t i = 0; i < CHL_COUNT(parts); i++) chl_supervision_clear(&parts[i]);
    clear_minibatch(&batch);
  }
}

// The log-sum over paths, with a score for each label.
static double score(const chl_fst *fst) {
  chl_path_sums sums = {0};
  assert_ok(chl_path_sums_init(&sums, fst, 1, 1));
  for (size_t i = 0; i < sums.arc.size; i++) sums.arc.data[i] += sin(fst->arcs[i].ilabel);
  assert_ok(chl_forward_backward(&sums, fst));
  const double total = sums.total;
  chl_path_sums_clear(&sums);
  return total;
}

static void test_unmerged_graphs_score_as_the_members_do(UNUSED_STATE) {
  chl_supervision merged = {0};
  chl_sequence_graphs split = {0};
  chl_fst member = {0};
  for (uint64_t seed = 0; seed < TRIALS; seed++) {
    minibatch batch;
    make_minibatch(&batch, seed);
    assert_ok(chl_merge_supervisions(&merged, NULL, batch.list, MEMBERS));
    if (seed % 2 == 0) plain_concatenate(&merged.fst, batch.members, MEMBERS);
    assert_ok(chl_unmerge_supervision(&split, &merged));
    assert_int_equal(split.graphs.size, MEMBERS);
    for (int i = 0; i < MEMBERS; i++) {
      plain_merge(&member, &batch.members[i], 1);
      assert_near(score(&split.graphs.data[i]), score(&member), 1e-9);
    }
    clear_minibatch(&batch);
  }
  chl_supervision_clear(&merged);
  chl_sequence_graphs_clear(&split);
  chl_fst_clear(&member);
}

static void test_listed_graphs_are_copied_unless_borrowed(UNUSED_STATE) {
  minibatch batch;
  make_minibatch(&batch, 1);
  for (int i = 0; i < MEMBERS; i++) {
    assert_ok(chl_vec_resize_zeroed(&batch.members[i].sequence_fsts, 1));
    chl_fst_move(batch.members[i].sequence_fsts.data, &batch.members[i].fst);
  }
  chl_supervision copied = {0}, borrowed = {0};
  assert_ok(chl_merge_supervisions(&copied, NULL, batch.list, MEMBERS));
  assert_ok(chl_merge_borrowing(&borrowed, NULL, batch.list, MEMBERS));
  for (int i = 0; i < MEMBERS; i++) {
    const chl_fst *own = batch.members[i].sequence_fsts.data, *copy = &copied.sequence_fsts.data[i];
    assert_ptr_equal(borrowed.sequence_fsts.data[i].arcs, own->arcs);
    assert_ptr_not_equal(copy->arcs, own->arcs);
    assert_memory_equal(copy->arcs, own->arcs, chl_fst_num_arcs(own) * sizeof(chl_arc));
  }
  chl_supervision_clear(&borrowed);
  clear_minibatch(&batch);
  chl_supervision_clear(&copied);
}

// Two sequences of one frame, with two states between them.
static chl_supervision diamond(int32_t second_label, float second_cost) {
  chl_builder builder = {0};
  chl_builder_ensure_states(&builder, 4);
  for (int32_t s = 1; s <= 2; s++) {
    add_arc(&builder, 0, s, s, 0);
    add_arc(&builder, s, 3, 1, (float)s);
    add_arc(&builder, s, 3, s == 1 ? 2 : second_label, s == 1 ? 4 : second_cost);
  }
  chl_builder_set_final(&builder, 3, CHL_WEIGHT_ONE);
  chl_supervision supervision = {
      .weight = 1, .num_sequences = 2, .frames_per_sequence = 1, .label_dim = LABELS};
  assert_ok(chl_builder_finish(&supervision.fst, &builder));
  return supervision;
}

static void test_unmerge_refuses_what_is_no_concatenation(UNUSED_STATE) {
  chl_sequence_graphs split = {0};
  chl_supervision cases[] = {diamond(2, 5), diamond(3, 5), diamond(2, 5.01F)};
  assert_ok(chl_unmerge_supervision(&split, &cases[0]));
  assert_near(split.graphs.data[0].final[2].graph, 1, 0);
  assert_fails(chl_unmerge_supervision(&split, &cases[1]), CHL_INVALID, "no concatenation");
  assert_fails(chl_unmerge_supervision(&split, &cases[2]), CHL_INVALID, "no concatenation");
  cases[0].frames_per_sequence = 2;
  assert_fails(chl_unmerge_supervision(&split, &cases[0]), CHL_INVALID, "claims 4 frames");
  assert_int_equal(split.graphs.size, 0);
  for (size_t i = 0; i < CHL_COUNT(cases); i++) chl_supervision_clear(&cases[i]);
  chl_sequence_graphs_clear(&split);
}

static void test_unmerge_does_not_allocate_the_second_time(UNUSED_STATE) {
  minibatch batch;
  make_minibatch(&batch, 1);
  chl_supervision merged = {0};
  chl_sequence_graphs split = {0};
  assert_ok(chl_merge_supervisions(&merged, NULL, batch.list, MEMBERS));
  assert_ok(chl_unmerge_supervision(&split, &merged));
  chl_alloc_fail_at(1);
  assert_ok(chl_unmerge_supervision(&split, &merged));
  assert_int_equal(chl_alloc_fail_at(0), 1);
  chl_sequence_graphs_clear(&split);
  chl_supervision_clear(&merged);
  clear_minibatch(&batch);
}

static void assert_refused(minibatch *batch, size_t expected_culprit, const char *message) {
  chl_supervision merged = {0};
  size_t culprit = 0;
  assert_fails(chl_merge_supervisions(&merged, &culprit, batch->list, MEMBERS), CHL_INVALID,
               message);
  assert_int_equal(culprit, expected_culprit);
  assert_int_equal(merged.fst.num_states, 0);
}

static void test_merge_names_the_member_at_fault(UNUSED_STATE) {
  minibatch batch;
  make_minibatch(&batch, 2);
  batch.members[5].num_sequences = 2;
  assert_refused(&batch, 5, "claims 8 frames, but its graph has 4");
  batch.members[4].weight = 0.5F;
  assert_refused(&batch, 4, "weight 0.5");
  batch.members[3].frames_per_sequence = 9;
  assert_refused(&batch, 3, "9 frames");
  batch.members[2].label_dim = 77;
  assert_refused(&batch, 2, "dimension 77");
  clear_minibatch(&batch);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_merge_equals_its_plain_twin),
      cmocka_unit_test(test_merged_members_merge_as_their_own_members_do),
      cmocka_unit_test(test_unmerged_graphs_score_as_the_members_do),
      cmocka_unit_test(test_listed_graphs_are_copied_unless_borrowed),
      cmocka_unit_test(test_unmerge_refuses_what_is_no_concatenation),
      cmocka_unit_test(test_unmerge_does_not_allocate_the_second_time),
      cmocka_unit_test(test_merge_names_the_member_at_fault),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
