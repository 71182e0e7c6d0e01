// A G.carpa, or an ARPA file that is turned into G.fst and G.carpa. Each then rescores a lattice.
#include "fst/io.h"
#include "graph_checks.h"
#include "lm/const_arpa.h"
#include "lm/grammar.h"
#include "lm/grammar_rescore.h"

static chl_fst make_lattice(void) {
  static const char text[] =
      "\n0 1 7 0,0,\n0 1 6 0,0,\n0 1 9 0,0,\n1 2 11 0,0,\n1 2 6 0,0,\n1 2 13 0,0,\n2 3 99 "
      "0,0,\n2\n3\n\n";
  chl_input in;
  chl_input_open_memory(&in, text, sizeof text - 1);
  chl_fst lattice = {0};
  fuzz_expect(chl_read_fst_text(&lattice, &in, CHL_FST_COMPACT_LATTICE) == CHL_OK);
  return lattice;
}

static chl_status use_const_arpa(const uint8_t *data, size_t size) {
  chl_const_arpa lm = {0};
  CHL_TRY(chl_const_arpa_parse(&lm, data, size));
  const chl_word_scorer scorer = chl_const_arpa_scorer(&lm);
  chl_fst lattice = make_lattice();
  int32_t missing_word;
  const chl_status status = chl_lattice_rescore(&lattice, &missing_word, &scorer, 1);
  if (status == CHL_OK) fuzz_check_graph(&lattice);
  chl_fst_clear(&lattice);
  return status;
}

static void use_grammar(const chl_ngram_table *table, const chl_lm_labels *labels, bool is_exact) {
  chl_grammar grammar = {0};
  fuzz_expect(chl_make_grammar(&grammar.fst, table, labels) == CHL_OK);
  fuzz_check_graph(&grammar.fst);
  chl_fst lattice = make_lattice();
  int32_t missing_word;
  if (chl_grammar_prepare(&grammar, is_exact ? CHL_BACKOFF_EXACT : CHL_BACKOFF_BEST) == CHL_OK &&
      chl_grammar_rescore(&lattice, &missing_word, &grammar, -1) == CHL_OK) {
    fuzz_check_graph(&lattice);
  }
  chl_fst_clear(&lattice);
  chl_fst_clear(&grammar.fst);
}

static void use_arpa(const uint8_t *data, size_t size, chl_ngram_links links) {
  chl_symbols words = {0};
  const char *const names[] = {"<eps>", "<s>", "</s>", "#0"};
  for (int32_t i = 0; i < 4; i++) fuzz_expect(chl_symbols_add(&words, names[i], i) == CHL_OK);
  const chl_lm_labels labels = {&words, true, 1, 2, size % 3 == 0 ? CHL_EPSILON : 3};
  chl_input in;
  chl_input_open_memory(&in, data, size);
  chl_ngram_table table = {0};
  chl_output out = {0};
  const bool is_read = chl_ngram_table_read(&table, &in, &labels, links) == CHL_OK;
  if (is_read && links == CHL_NGRAM_GRAPH) use_grammar(&table, &labels, size % 2);
  if (is_read && links == CHL_NGRAM_TREE) {
    fuzz_expect(chl_write_const_arpa(&out, &table, &labels, size % 2 ? -1 : 4) == CHL_OK);
    fuzz_expect(use_const_arpa(out.buffer.data, out.buffer.size) != CHL_FORMAT);
  }
  chl_vec_clear(&out.buffer);
  chl_ngram_table_clear(&table);
  chl_symbols_clear(&words);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (use_const_arpa(data, size) != CHL_FORMAT) return 0;
  use_arpa(data, size, CHL_NGRAM_GRAPH);
  use_arpa(data, size, CHL_NGRAM_TREE);
  return 0;
}
