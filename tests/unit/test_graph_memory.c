// From a dictionary and an ARPA file to graphs and rescored lattices, with each allocation failing
// in turn.
#include "fst/io.h"
#include "graph/graph_folder.h"
#include "io/folder.h"
#include "lang/lang_folder.h"
#include "lm/const_arpa.h"
#include "lm/grammar.h"
#include "lm/grammar_rescore.h"
#include "support/check.h"
#include "support/files.h"
#include "support/graphs.h"

static chl_status make_lang(void) {
  const chl_lang_options options = {5, 3, true, false, 0.5F, "", "", "", 1};
  return chl_make_lang_folder("lang", "root/tests/data/graphs/dict", "<sil>", &options);
}

typedef struct {
  chl_symbols words;
  chl_ngram_table table;
  chl_grammar grammar;
  chl_output out;
  chl_const_arpa const_arpa;
  chl_fst lattice;
} models;

static chl_fst sample_lattice;

static chl_status use_models(models *m) {
  const char *arpa = "root/tests/data/graphs/digits.arpa";
  const chl_lm_labels labels = {&m->words, false, 14, 15, 13};
  CHL_TRY(chl_symbols_read(&m->words, "lang/words.txt", 0));
  CHL_TRY(chl_ngram_table_read_file(&m->table, arpa, &labels, CHL_NGRAM_GRAPH, 0));
  CHL_TRY(chl_make_grammar(&m->grammar.fst, &m->table, &labels));
  CHL_TRY(chl_write_fst_file("lang/G.fst", &m->grammar.fst, CHL_LAYOUT_VECTOR, &m->words, 0));
  CHL_TRY(chl_ngram_table_read_file(&m->table, arpa, &labels, CHL_NGRAM_TREE, 0));
  CHL_TRY(chl_write_const_arpa(&m->out, &m->table, &labels, -1));
  CHL_TRY(chl_const_arpa_parse(&m->const_arpa, m->out.buffer.data, m->out.buffer.size));
  CHL_TRY(chl_grammar_prepare(&m->grammar, CHL_BACKOFF_BEST));
  CHL_TRY(chl_fst_copy(&m->lattice, &sample_lattice));
  int32_t missing_word;
  CHL_TRY(chl_grammar_rescore(&m->lattice, &missing_word, &m->grammar, -1));
  const chl_word_scorer scorer = chl_const_arpa_scorer(&m->const_arpa);
  return chl_lattice_rescore(&m->lattice, &missing_word, &scorer, 1);
}

static chl_status make_and_use_models(void) {
  models m = {0};
  const chl_status status = use_models(&m);
  chl_symbols_clear(&m.words);
  chl_ngram_table_clear(&m.table);
  chl_fst_clear(&m.grammar.fst);
  chl_vec_clear(&m.out.buffer);
  chl_fst_clear(&m.lattice);
  return status;
}

static chl_status make_graph(void) {
  const chl_hclg_options options = {1, 1, true, 0};
  return chl_make_graph_folder((chl_graph_folders){"lang", ".", "graph"}, &options, true);
}

static void each_step_survives_failed_allocations(UNUSED_STATE) {
  sample_lattice = graph_from_text("0 1 7 1,2,3\n0 1 0 1,1,4\n1 2 11 0,0,5\n1 2 6 0,0,5\n2\n\n",
                                   CHL_FST_COMPACT_LATTICE);
  assert_ok(chl_copy_file("tree", "root/data/sample/tree"));
  assert_ok(chl_copy_file("final.mdl", "root/data/sample/0.trans_mdl"));
  fail_each_allocation(make_lang);
  fail_each_allocation(make_and_use_models);
  fail_each_allocation(make_graph);
  assert_same_files("graph/words.txt", "root/data/sample/words.txt");
  assert_same_files("graph/phones.txt", "root/data/sample/phones.txt");
  chl_fst_clear(&sample_lattice);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(each_step_survives_failed_allocations)};
  return cmocka_run_group_tests(tests, enter_scratch_folder, leave_scratch_folder);
}
