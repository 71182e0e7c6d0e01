// Kaldi's forms of a language model, and rescoring lattices with them.
#include "base/log.h"
#include "base/macros.h"
#include "commands/lattice/lattice_job.h"
#include "frame/command.h"
#include "frame/values.h"
#include "lm/const_arpa.h"
#include "lm/grammar.h"
#include "lm/grammar_rescore.h"
#include "lm/word_labels.h"

#define MAX_WARNINGS_OPTION(owner)                           \
  CHL_OPTION(owner, max_warnings, "max-arpa-warnings", "30", \
             "Ignored: each kind of fault gets one warning, with a count")

typedef struct {
  chl_symbols words;
  chl_ngram_table table;
  chl_fst grammar;
} conversion;

static chl_status finish_conversion(conversion *c, chl_status status) {
  chl_symbols_clear(&c->words);
  chl_ngram_table_clear(&c->table);
  chl_fst_clear(&c->grammar);
  return status;
}

static chl_status require_symbol(int32_t *label, const chl_symbols *words, const char *symbol) {
  *label = chl_symbols_id(words, symbol);
  if (*label >= 0) return CHL_OK;
  return chl_fail(CHL_INVALID, "the symbol table%s lacks %s", words->origin.text, symbol);
}

// arpa2fst.

typedef struct {
  const char *sentence_begin, *sentence_end, *disambiguation, *read_symbols, *write_symbols;
  bool keep_symbols, sort;
  int32_t max_warnings;
} grammar_options;

static const chl_option grammar_table[] = {
    CHL_OPTION(grammar_options, disambiguation, "disambig-symbol", "",
               "The input of back-off arcs, such as #0. With it, <s> and </s> get no arcs"),
    CHL_OPTION(grammar_options, read_symbols, "read-symbol-table", "",
               "Take labels from this words.txt, and leave out the words that it lacks"),
    CHL_OPTION(grammar_options, write_symbols, "write-symbol-table", "",
               "Write the symbol table to this file"),
    CHL_OPTION(grammar_options, keep_symbols, "keep-symbols", "false",
               "Store the symbol table in the graph, as is done if none is read or written"),
    CHL_OPTION(grammar_options, sentence_begin, "bos-symbol", "<s>", "What begins a sentence"),
    CHL_OPTION(grammar_options, sentence_end, "eos-symbol", "</s>", "What ends a sentence"),
    CHL_OPTION(grammar_options, sort, "ilabel-sort", "true", "Ignored: arcs are always sorted"),
    MAX_WARNINGS_OPTION(grammar_options),
    {0},
};

static chl_status choose_labels(chl_lm_labels *labels, chl_symbols *words,
                                const grammar_options *options) {
  *labels = (chl_lm_labels){.symbols = words, .adds_words = *options->read_symbols == '\0'};
  CHL_TRY(labels->adds_words ? chl_symbols_add(words, "<eps>", CHL_EPSILON)
                             : chl_symbols_read(words, options->read_symbols, CLI_IO_FLAGS));
  if (*options->disambiguation != '\0') {
    CHL_TRY(labels->adds_words
                ? chl_find_or_add_symbol(&labels->reserved, words, options->disambiguation)
                : require_symbol(&labels->reserved, words, options->disambiguation));
  }
  CHL_TRY(chl_find_or_add_symbol(&labels->sentence_begin, words, options->sentence_begin));
  return chl_find_or_add_symbol(&labels->sentence_end, words, options->sentence_end);
}

static chl_status write_symbols(const char *wxfilename, const chl_symbols *words) {
  chl_output out;
  CHL_TRY(chl_output_open(&out, wxfilename, CLI_IO_FLAGS));
  for (int32_t i = 0; i < chl_symbols_count(words); i++) {
    chl_output_text(&out, chl_intern_key(&words->names, i, NULL));
    chl_output_printf(&out, "\t%d\n", chl_symbols_id_at(words, i));
  }
  return chl_output_close(&out, CHL_OK);
}

static chl_status convert_to_grammar(conversion *c, const grammar_options *options,
                                     const cli_args *args) {
  chl_lm_labels labels;
  CHL_TRY(choose_labels(&labels, &c->words, options));
  CHL_TRY(chl_ngram_table_read_file(&c->table, args->values[0], &labels, CHL_NGRAM_GRAPH,
                                    CLI_IO_FLAGS));
  CHL_TRY(chl_make_grammar(&c->grammar, &c->table, &labels));
  chl_info("G has %d states and %zu arcs", c->grammar.num_states, chl_fst_num_arcs(&c->grammar));
  const bool writes_symbols = *options->write_symbols != '\0';
  if (writes_symbols) CHL_TRY(write_symbols(options->write_symbols, &c->words));
  const bool keeps_symbols = options->keep_symbols || (labels.adds_words && !writes_symbols);
  return chl_write_fst_file(args->count > 1 ? args->values[1] : "-", &c->grammar, CHL_LAYOUT_VECTOR,
                            keeps_symbols ? &c->words : NULL, CLI_IO_FLAGS);
}

static chl_status run_arpa2fst(const void *options, const cli_args *args) {
  conversion c = {0};
  return finish_conversion(&c, convert_to_grammar(&c, options, args));
}

// arpa-to-const-arpa.

typedef struct {
  int32_t sentence_begin, sentence_end, unknown, max_warnings;
  const char *read_symbols;
} const_arpa_options;

static const chl_option const_arpa_table[] = {
    CHL_OPTION(const_arpa_options, sentence_begin, "bos-symbol", "-1", "The label of <s>"),
    CHL_OPTION(const_arpa_options, sentence_end, "eos-symbol", "-1", "The label of </s>"),
    CHL_OPTION_IN(const_arpa_options, unknown, "unk-symbol", "-1", -1, CHL_MAX_CONST_ARPA_LABEL,
                  "The label that stands for words that the model lacks; -1 for none"),
    CHL_OPTION(const_arpa_options, read_symbols, "read-symbol-table", "",
               "Take the file's words as text, with labels from this words.txt"),
    MAX_WARNINGS_OPTION(const_arpa_options),
    {0},
};

static chl_status convert_to_const_arpa(conversion *c, const const_arpa_options *options,
                                        const cli_args *args) {
  chl_lm_labels labels = {.sentence_begin = options->sentence_begin,
                          .sentence_end = options->sentence_end};
  if (*options->read_symbols != '\0') {
    labels.symbols = &c->words;
    CHL_TRY(chl_symbols_read(&c->words, options->read_symbols, CLI_IO_FLAGS));
    if (labels.sentence_begin < 0)
      CHL_TRY(require_symbol(&labels.sentence_begin, &c->words, "<s>"));
    if (labels.sentence_end < 0) CHL_TRY(require_symbol(&labels.sentence_end, &c->words, "</s>"));
  }
  if (labels.sentence_begin < 0 || labels.sentence_end < 0) {
    return chl_fail(CHL_INVALID, "give --bos-symbol and --eos-symbol, or --read-symbol-table");
  }
  CHL_TRY(
      chl_ngram_table_read_file(&c->table, args->values[0], &labels, CHL_NGRAM_TREE, CLI_IO_FLAGS));
  chl_output out;
  CHL_TRY(chl_output_open(&out, args->values[1], CLI_IO_FLAGS));
  return chl_output_close(&out, chl_write_const_arpa(&out, &c->table, &labels, options->unknown));
}

static chl_status run_arpa_to_const_arpa(const void *options, const cli_args *args) {
  conversion c = {0};
  return finish_conversion(&c, convert_to_const_arpa(&c, options, args));
}

// lattice-lmrescore and lattice-lmrescore-const-arpa.

typedef struct {
  float scale;
  const char *backoff;
  int32_t cache_size, num_threads;
} rescore_options;

#define LM_SCALE_OPTION                               \
  CHL_OPTION(rescore_options, scale, "lm-scale", "1", \
             "Weight of the model's costs; -1 takes them out")

static const chl_option grammar_rescore_table[] = {
    LM_SCALE_OPTION,
    CHL_OPTION(rescore_options, backoff, "backoff", "auto",
               "exact: only for a word with no arc; best: wherever it is cheaper; auto: exact if "
               "back-off arcs read a symbol such as #0, best if they are epsilons"),
    CHL_OPTION(rescore_options, cache_size, "num-states-cache", "50000", "Ignored"),
    CLI_NUM_THREADS_OPTION(rescore_options),
    {0},
};

static const chl_option const_arpa_rescore_table[] = {
    LM_SCALE_OPTION, CLI_NUM_THREADS_OPTION(rescore_options), {0}};

// It has one of the two kinds of model.
typedef struct {
  const rescore_options *options;
  const cli_args *args;
  const chl_grammar *grammar;
  const chl_word_scorer *scorer;
} rescorer;

// A record's work is a word that the model lacks.
static chl_status rescore(void *context, const cli_record *record) {
  const rescorer *self = context;
  const float scale = self->options->scale;
  if (scale == 0) return CHL_OK;
  return chl_context(self->grammar != NULL
                         ? chl_grammar_rescore(record->input, record->work, self->grammar, scale)
                         : chl_lattice_rescore(record->input, record->work, self->scorer, scale),
                     "rescoring with %s", self->args->values[1]);
}

static chl_status report_missing_word(void *context, const cli_record *record) {
  const char *const *files = ((const rescorer *)context)->args->values;
  const int32_t word = *(const int32_t *)record->work;
  if (word == 0) return CHL_OK;
  chl_warn("%s: key %s: dropped the paths with words that the model (%s) lacks, such as word %d",
           files[0], record->key, files[1], word);
  return CHL_OK;
}

static chl_status rescore_lattices(rescorer self) {
  CHL_TRY(cli_check_scale("lm-scale", self.options->scale, false));
  const cli_lattice_job job = {.steps = {.rspecifier = self.args->values[0],
                                         .num_threads = self.options->num_threads,
                                         .context = &self,
                                         .work_size = sizeof(int32_t),
                                         .transform = rescore,
                                         .emit = report_missing_word},
                               .wspecifier = self.args->values[2]};
  cli_counts counts;
  CHL_TRY(cli_run_lattice_job(&counts, &job));
  chl_info("Done %zu lattices, failed for %zu", counts.done, counts.failed);
  return cli_require_done(&counts, self.args->values[0]);
}

static chl_status rescore_with_grammar(chl_grammar *grammar, const rescore_options *options,
                                       const cli_args *args) {
  static const char *const rules[] = {
      [CHL_BACKOFF_AUTO] = "auto", [CHL_BACKOFF_EXACT] = "exact", [CHL_BACKOFF_BEST] = "best"};
  int32_t rule;
  CHL_TRY(cli_find_choice(&rule, "backoff", options->backoff, rules, CHL_COUNT(rules)));
  CHL_TRY(chl_read_file(&grammar->fst, &chl_fst_codec, args->values[1], CLI_IO_FLAGS));
  CHL_TRY(chl_context(chl_grammar_prepare(grammar, (chl_backoff_rule)rule), "%s", args->values[1]));
  return rescore_lattices((rescorer){options, args, .grammar = grammar});
}

static chl_status run_lmrescore(const void *options, const cli_args *args) {
  chl_grammar grammar = {0};
  const chl_status status = rescore_with_grammar(&grammar, options, args);
  chl_fst_clear(&grammar.fst);
  return status;
}

static chl_status run_lmrescore_const_arpa(const void *options, const cli_args *args) {
  chl_const_arpa lm = {0};
  CHL_TRY(chl_const_arpa_read(&lm, args->values[1], CLI_IO_FLAGS));
  const chl_word_scorer scorer = chl_const_arpa_scorer(&lm);
  const chl_status status = rescore_lattices((rescorer){options, args, .scorer = &scorer});
  chl_const_arpa_clear(&lm);
  return status;
}

const cli_command cli_rescore_commands[] = {
    {.name = "arpa2fst",
     .summary = "Turn an ARPA language model into a graph, G.fst",
     .arguments = "<arpa> [<fst-out>]",
     .min_args = 1,
     .max_args = 2,
     .options = grammar_table,
     .options_size = sizeof(grammar_options),
     .replaces_kaldi = true,
     .run = run_arpa2fst},
    {.name = "arpa-to-const-arpa",
     .summary = "Turn an ARPA language model into Kaldi's form for rescoring, G.carpa",
     .arguments = "<arpa> <const-arpa-out>",
     .details = "The file's words must be labels, unless --read-symbol-table is given.",
     .min_args = 2,
     .max_args = 2,
     .options = const_arpa_table,
     .options_size = sizeof(const_arpa_options),
     .replaces_kaldi = true,
     .run = run_arpa_to_const_arpa},
    {.name = "lattice-lmrescore",
     .summary = "Add the costs of a language model's graph to lattices, or take them out",
     .arguments = "<lattice-rspecifier> <lm-fst> <lattice-wspecifier>",
     .details = "The graph may be G.fst itself, or G.fst projected on its output labels.",
     .min_args = 3,
     .max_args = 3,
     .options = grammar_rescore_table,
     .options_size = sizeof(rescore_options),
     .replaces_kaldi = true,
     .run = run_lmrescore},
    {.name = "lattice-lmrescore-const-arpa",
     .summary = "Add the costs of a G.carpa to lattices, or take them out",
     .arguments = "<lattice-rspecifier> <const-arpa> <lattice-wspecifier>",
     .min_args = 3,
     .max_args = 3,
     .options = const_arpa_rescore_table,
     .options_size = sizeof(rescore_options),
     .replaces_kaldi = true,
     .run = run_lmrescore_const_arpa},
    {0},
};
