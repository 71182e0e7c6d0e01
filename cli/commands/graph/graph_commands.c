// Kaldi's lang folder, and its decoding and training graphs.
#include "base/log.h"
#include "commands/lattice/lattice_job.h"
#include "frame/command.h"
#include "frame/records.h"
#include "frame/values.h"
#include "fst/io.h"
#include "graph/graph_folder.h"
#include "io/basic.h"
#include "io/folder.h"
#include "lang/lang_folder.h"

static chl_status check_scales(const chl_hclg_options *options) {
  CHL_TRY(cli_check_scale("transition-scale", options->transition_scale, false));
  return cli_check_scale("self-loop-scale", options->self_loop_scale, false);
}

#define GRAPH_OPTIONS(owner, transitions, self_loops)                                            \
  CHL_OPTION(owner, graph.transition_scale, "transition-scale", transitions,                     \
             "Weight of the costs of transitions, other than self-loops"),                       \
      CHL_OPTION(owner, graph.self_loop_scale, "self-loop-scale", self_loops,                    \
                 "Weight of the costs of taking and not taking self-loops; 1 for chain models"), \
      CHL_OPTION_IN(                                                                             \
          owner, graph.max_states, "max-states", "0", 0, INT32_MAX,                              \
          "Give up a determinisation at this many states; 0 chooses by the input's size")

// prepare-lang.

static const chl_option lang_table[] = {
    CHL_OPTION(chl_lang_options, marks_positions, "position-dependent-phones", "true",
               "Give each phone a form for each place in a word: _B, _I, _E and _S"),
    CHL_OPTION_IN(chl_lang_options, silence_probability, "sil-prob", "0.5", 0, 1,
                  "The probability of silence before the first word and after each; below 1"),
    CHL_OPTION_IN(chl_lang_options, num_silence_states, "num-sil-states", "5", 1, 100,
                  "States in the HMM of a silence phone; not 2"),
    CHL_OPTION_IN(chl_lang_options, num_speech_states, "num-nonsil-states", "3", 1, 100,
                  "States in the HMM of any other phone"),
    CHL_OPTION(chl_lang_options, shares_silence, "share-silence-phones", "false",
               "Have the tree give all silence phones the same pdfs"),
    CHL_OPTION(chl_lang_options, phone_table, "phone-symbol-table", "",
               "Keep the labels of this phones.txt, so that its model can use the new lexicon"),
    CHL_OPTION(chl_lang_options, unknown_word_fst, "unk-fst", "",
               "A graph of phones, as text, to be the pronunciation of <oov-word>"),
    CHL_OPTION(chl_lang_options, word_disambiguation, "extra-word-disambig-syms", "",
               "A file of symbols that G may use besides #0, one to a line"),
    CHL_OPTION_IN(chl_lang_options, num_extra_disambiguation, "num-extra-phone-disambig-syms", "1",
                  1, 100000, "Disambiguation symbols beyond the lexicon's; the last is silence's"),
    {0},
};

static chl_status run_prepare_lang(const void *given, const cli_args *args) {
  const chl_lang_options *options = given;
  if (options->silence_probability == 1) return chl_fail(CHL_INVALID, "--sil-prob must be below 1");
  if (options->num_silence_states == 2) {
    return chl_fail(CHL_INVALID, "--num-sil-states must be 1, or at least 3");
  }
  CHL_TRY(chl_make_lang_folder(args->values[args->count - 1], args->values[0], args->values[1],
                               options));
  return args->count == 4 ? chl_make_folder(args->values[2]) : CHL_OK;
}

// mkgraph.

typedef struct {
  chl_hclg_options graph;
  bool remove_oov, ignored;
} mkgraph_options;

static const chl_option mkgraph_table[] = {
    GRAPH_OPTIONS(mkgraph_options, "1", "0.1"),
    CHL_OPTION(mkgraph_options, remove_oov, "remove-oov", "false",
               "Leave out the paths with the word of oov.int"),
    CHL_OPTION(mkgraph_options, ignored, "mono", "false", "Ignored: the tree gives the context"),
    CHL_OPTION(mkgraph_options, ignored, "left-biphone", "false", "Ignored likewise"),
    CHL_OPTION(mkgraph_options, ignored, "quinphone", "false", "Ignored likewise"),
    {0},
};

static chl_status run_mkgraph(const void *given, const cli_args *args) {
  mkgraph_options options = *(const mkgraph_options *)given;
  CHL_TRY(check_scales(&options.graph));
  options.graph.reorder = true;
  const chl_graph_folders folders = {args->values[0], args->values[1], args->values[2]};
  return chl_make_graph_folder(folders, &options.graph, options.remove_oov);
}

// compile-train-graphs.

typedef struct {
  chl_hclg_options graph;
  const char *disambiguation;
  bool remove_epsilons;
  int32_t batch_size, num_threads;
} train_options;

static const chl_option train_table[] = {
    GRAPH_OPTIONS(train_options, "0", "0"),
    CHL_OPTION(train_options, graph.reorder, "reorder", "true",
               "Put each self-loop after the transition that leaves its state"),
    CHL_OPTION(train_options, disambiguation, "read-disambig-syms", "",
               "A file of the lexicon's disambiguation symbols, such as phones/disambig.int"),
    CHL_OPTION(train_options, remove_epsilons, "rm-eps", "false",
               "Ignored: epsilons are always removed where that adds no arcs"),
    CHL_OPTION(train_options, batch_size, "batch-size", "250", "Ignored"),
    CLI_NUM_THREADS_OPTION(train_options),
    {0},
};

typedef struct {
  const train_options *options;
  chl_hclg_sources sources;
  chl_writer *writer;
} train_compiler;

typedef struct {
  chl_fst graph;
  chl_hmm_transducer cache;
} train_work;

static void clear_train_work(void *given) {
  train_work *work = given;
  chl_fst_clear(&work->graph);
  chl_hmm_transducer_clear(&work->cache);
}

static chl_status compile_transcript(void *context, const cli_record *record) {
  const train_compiler *self = context;
  train_work *work = record->work;
  return chl_compile_training_graph(&work->graph, &work->cache, &self->sources,
                                    chl_span_of(record->input), &self->options->graph);
}

static chl_status write_graph(void *context, const cli_record *record) {
  const train_compiler *self = context;
  return chl_writer_put(self->writer, record->key, &((const train_work *)record->work)->graph);
}

static chl_status compile_transcripts(train_compiler *self, const cli_args *args) {
  chl_hclg_sources *sources = &self->sources;
  CHL_TRY(chl_read_file(&sources->tree, &chl_tree_codec, args->values[0], CLI_IO_FLAGS));
  CHL_TRY(
      chl_read_file(&sources->model, &chl_transition_model_codec, args->values[1], CLI_IO_FLAGS));
  CHL_TRY(chl_read_file(&sources->lexicon, &chl_fst_codec, args->values[2], CLI_IO_FLAGS));
  if (*self->options->disambiguation != '\0') {
    CHL_TRY(chl_read_labels(&sources->disambiguation, self->options->disambiguation, CLI_IO_FLAGS));
  }
  CHL_TRY(chl_context(chl_hclg_sources_prepare(sources), "%s", args->values[2]));
  const cli_job job = {.rspecifier = args->values[3],
                       .codec = &chl_int_vector_codec,
                       .num_threads = self->options->num_threads,
                       .context = self,
                       .work_size = sizeof(train_work),
                       .clear_work = clear_train_work,
                       .transform = compile_transcript,
                       .emit = write_graph,
                       .skip_bad_records = true};
  cli_counts counts;
  CHL_TRY(chl_writer_open(&self->writer, args->values[4], &chl_fst_codec, CLI_IO_FLAGS));
  CHL_TRY(chl_writer_close(self->writer, cli_run_job(&counts, &job)));
  chl_info("compile-train-graphs: succeeded for %zu graphs, failed for %zu", counts.done,
           counts.failed);
  return cli_require_done(&counts, args->values[3]);
}

static chl_status run_compile_train_graphs(const void *options, const cli_args *args) {
  train_compiler self = {.options = options};
  CHL_TRY(check_scales(&self.options->graph));
  const chl_status status = compile_transcripts(&self, args);
  chl_hclg_sources_clear(&self.sources);
  return status;
}

const cli_command cli_graph_commands[] = {
    {.name = "prepare-lang",
     .summary = "Make a lang folder from a dictionary, as Kaldi's utils/prepare_lang.sh does",
     .arguments = "<dict-dir> <oov-word> [<tmp-dir>] <lang-dir>",
     .details = "<dict-dir> holds lexicon.txt (or lexiconp.txt, or lexiconp_silprob.txt and "
                "silprob.txt), silence_phones.txt, nonsilence_phones.txt, optional_silence.txt and "
                "perhaps extra_questions.txt. <tmp-dir> is made, and left empty.",
     .min_args = 3,
     .max_args = 4,
     .options = lang_table,
     .options_size = sizeof(chl_lang_options),
     .replaces_script = true,
     .run = run_prepare_lang},
    {.name = "mkgraph",
     .summary = "Build a decoding graph, as Kaldi's utils/mkgraph.sh does",
     .arguments = "<lang-dir> <model-dir> <graph-dir>",
     .details = "Reads L_disambig.fst, G.fst and the tables of <lang-dir>, and the tree and "
                "final.mdl of <model-dir>. Writes HCLG.fst and what decoding needs beside it.",
     .min_args = 3,
     .max_args = 3,
     .options = mkgraph_table,
     .options_size = sizeof(mkgraph_options),
     .replaces_script = true,
     .run = run_mkgraph},
    {.name = "compile-train-graphs",
     .summary = "Build the graph of each transcript, for alignment or training",
     .arguments = "<tree> <model> <lexicon-fst> <transcripts-rspecifier> <graphs-wspecifier>",
     .details = "Transcripts are word ids. By default the graphs have no transition costs, since "
                "alignment adds them.",
     .min_args = 5,
     .max_args = 5,
     .options = train_table,
     .options_size = sizeof(train_options),
     .replaces_kaldi = true,
     .run = run_compile_train_graphs},
    {0},
};
