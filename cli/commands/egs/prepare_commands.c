// Commands that turn phones into the graphs of chain training.
#include "base/log.h"
#include "chain/den_graph.h"
#include "chain/from_phones.h"
#include "chain/phone_lm.h"
#include "frame/command.h"
#include "frame/records.h"
#include "fst/io.h"
#include "io/basic.h"
#include "lat/lattice_io.h"

static chl_status write_fst(const char *wxfilename, const chl_fst *fst) {
  return chl_write_file(wxfilename, &chl_fst_codec, fst, true, CLI_IO_FLAGS);
}

typedef struct {
  bool binary;
  chl_phone_lm_options lm;
} phone_lm_options;

static const chl_option phone_lm_table[] = {
    CHL_OPTION(phone_lm_options, binary, "binary", "true",
               "Has no effect: as in Kaldi, the graph is written in OpenFst's binary format"),
    CHL_OPTIONS_OF(phone_lm_options, lm, NULL, chl_phone_lm_option_table),
    {0},
};

static chl_status count_phones(void *counts, const cli_record *record) {
  const chl_ints *phones = record->input;
  return chl_phone_counts_add(counts, phones->data, phones->size);
}

static chl_status estimate_phone_lm(chl_fst *lm, chl_phone_counts *counts, const cli_args *args) {
  const cli_job job = {.rspecifier = args->values[0],
                       .codec = &chl_int_vector_codec,
                       .context = counts,
                       .emit = count_phones};
  cli_counts records;
  CHL_TRY(cli_run_job(&records, &job));
  chl_phone_lm_summary summary;
  CHL_TRY(chl_context(chl_estimate_phone_lm(lm, &summary, counts), "%s", args->values[0]));
  CHL_TRY(write_fst(args->values[1], lm));
  chl_info("Counted %lld phones and utterance ends; their perplexity is %g.",
           (long long)summary.num_phones, summary.perplexity);
  chl_info("Wrote a phone LM of %d states (%d before pruning) and %zu arcs.", lm->num_states,
           summary.states_before_pruning, chl_fst_num_arcs(lm));
  return CHL_OK;
}

static chl_status run_phone_lm(const void *options, const cli_args *args) {
  chl_phone_counts counts = {.options = ((const phone_lm_options *)options)->lm};
  if (counts.options.order == 1) {
    chl_warn("--ngram-order=1 gives a bigram, as it does in Kaldi");
    counts.options.order = 2;
  }
  chl_fst lm = {0};
  const chl_status status = estimate_phone_lm(&lm, &counts, args);
  chl_fst_clear(&lm);
  chl_phone_counts_clear(&counts);
  return status;
}

// The first two arguments of the commands below.
typedef struct {
  chl_tree tree;
  chl_transition_model model;
} acoustic_units;

static chl_status read_units(acoustic_units *units, const cli_args *args) {
  CHL_TRY(chl_read_file(&units->tree, &chl_tree_codec, args->values[0], CLI_IO_FLAGS));
  CHL_TRY(chl_read_file(&units->model, &chl_transition_model_codec, args->values[1], CLI_IO_FLAGS));
  return chl_context(chl_check_tree_fits(&units->tree, &units->model),
                     "the tree %s and the model %s do not belong together", args->values[0],
                     args->values[1]);
}

static void clear_units(acoustic_units *units) {
  chl_tree_clear(&units->tree);
  chl_transition_model_clear(&units->model);
}

static chl_status warn_of_unseen_pdfs(const chl_fst *den, int32_t num_pdfs) {
  chl_intern seen = {0};
  chl_status status = CHL_OK;
  for (size_t i = 0; i < chl_fst_num_arcs(den) && status == CHL_OK; i++) {
    int32_t id;
    status = chl_intern_add(&id, &seen, &den->arcs[i].ilabel, sizeof(int32_t));
  }
  const int32_t num_unseen = num_pdfs - chl_intern_count(&seen);
  if (status == CHL_OK && num_unseen > 0) {
    int32_t label = 1;
    while (chl_intern_find(&seen, &label, sizeof label) >= 0) label++;
    chl_warn("The denominator graph lacks %d of the %d pdfs; the first is pdf %d.", num_unseen,
             num_pdfs, label - 1);
  }
  chl_intern_clear(&seen);
  return status;
}

static chl_status make_den_fst(chl_fst *fst, acoustic_units *units, const cli_args *args) {
  CHL_TRY(read_units(units, args));
  CHL_TRY(chl_read_file(fst, &chl_fst_codec, args->values[2], CLI_IO_FLAGS));
  CHL_TRY(chl_context(chl_make_den_graph(fst, &units->tree, &units->model), "%s with %s",
                      args->values[2], args->values[0]));
  CHL_TRY(warn_of_unseen_pdfs(fst, units->model.num_pdfs));
  chl_info("The denominator graph has %d states and %zu arcs.", fst->num_states,
           chl_fst_num_arcs(fst));
  CHL_TRY(write_fst(args->values[3], fst));
  CHL_TRY(chl_make_normalization_fst(fst));
  return write_fst(args->values[4], fst);
}

static chl_status run_den_fst(const void *options, const cli_args *args) {
  (void)options;
  acoustic_units units = {0};
  chl_fst fst = {0};
  const chl_status status = make_den_fst(&fst, &units, args);
  chl_fst_clear(&fst);
  clear_units(&units);
  return status;
}

typedef struct {
  bool lattice_input;
  chl_supervision_options supervision;
  int32_t num_threads;
} supervision_options;

static const chl_option supervision_table[] = {
    CHL_OPTION(supervision_options, lattice_input, "lattice-input", "false",
               "Read phone lattices instead of phones with lengths"),
    CHL_OPTIONS_OF(supervision_options, supervision, NULL, chl_supervision_option_table),
    CLI_NUM_THREADS_OPTION(supervision_options),
    {0},
};

typedef struct {
  acoustic_units units;
  chl_supervision_maker maker;
  chl_writer *writer;
} supervision_job;

static chl_status compile_lattice(void *context, const cli_record *record) {
  const supervision_job *job = context;
  return chl_supervision_from_lattice(record->work, &job->maker, record->input);
}

static chl_status compile_alignment(void *context, const cli_record *record) {
  const supervision_job *job = context;
  const chl_ints *pairs = record->input;
  return chl_supervision_from_alignment(record->work, &job->maker,
                                        (const chl_phone_segment *)pairs->data, pairs->size / 2);
}

static chl_status write_supervision(void *context, const cli_record *record) {
  return chl_writer_put(((supervision_job *)context)->writer, record->key, record->work);
}

static chl_status make_supervisions(cli_counts *counts, supervision_job *self,
                                    const supervision_options *options, const cli_args *args) {
  const chl_supervision_options *o = &options->supervision;
  if ((int64_t)o->left_tolerance + o->right_tolerance + 1 < o->frame_subsampling_factor) {
    chl_warn(
        "The tolerances add up to less than --frame-subsampling-factor minus 1, so short "
        "phones may get no frame and their utterances fail");
  }
  CHL_TRY(read_units(&self->units, args));
  self->maker = (chl_supervision_maker){*o, &self->units.tree, &self->units.model};
  CHL_TRY(chl_writer_open(&self->writer, args->values[3], &chl_supervision_codec, CLI_IO_FLAGS));
  const cli_job job = {
      .rspecifier = args->values[2],
      .codec = options->lattice_input ? &chl_compact_lattice_codec : &chl_int_pairs_codec,
      .num_threads = options->num_threads,
      .context = self,
      .work_size = sizeof(chl_supervision),
      .clear_work = chl_supervision_codec.clear,
      .transform = options->lattice_input ? compile_lattice : compile_alignment,
      .emit = write_supervision,
      .skip_bad_records = true};
  return cli_run_job(counts, &job);
}

static chl_status run_supervision(const void *options, const cli_args *args) {
  supervision_job self = {0};
  cli_counts counts = {0};
  const chl_status status = make_supervisions(&counts, &self, options, args);
  clear_units(&self.units);
  CHL_TRY(chl_writer_close(self.writer, status));
  chl_info("Wrote the supervision of %zu utterances; skipped %zu.", counts.done, counts.failed);
  if (counts.done > counts.failed) return CHL_OK;
  return chl_fail(CHL_INVALID, "%s: %s", args->values[2],
                  counts.read == 0 ? "there are no utterances" : "half or more of them failed");
}

const cli_command cli_prepare_commands[] = {
    {
        .name = "chain-est-phone-lm",
        .summary = "Estimate the phone language model for the denominator graph",
        .arguments = "<phones-rspecifier> <phone-lm-fst-out>",
        .details = "The input is one phone sequence for each utterance, as ali-to-phones writes.",
        .min_args = 2,
        .max_args = 2,
        .options = phone_lm_table,
        .options_size = sizeof(phone_lm_options),
        .replaces_kaldi = true,
        .run = run_phone_lm,
    },
    {
        .name = "chain-make-den-fst",
        .summary = "Make the denominator graph and the normalisation FST",
        .arguments = "<tree> <transition-model> <phone-lm-fst> <den-fst-out> "
                     "<normalization-fst-out>",
        .min_args = 5,
        .max_args = 5,
        .replaces_kaldi = true,
        .run = run_den_fst,
    },
    {
        .name = "chain-get-supervision",
        .summary = "Make each utterance's numerator graph from its phones and their times",
        .arguments = "<tree> <transition-model> <phones-rspecifier> <supervision-wspecifier>",
        .details = "The input comes from ali-to-phones --write-lengths=true or, with "
                   "--lattice-input, from lattice-align-phones --replace-output-symbols=true. The "
                   "exit status is 1 unless most utterances succeed.",
        .min_args = 4,
        .max_args = 4,
        .options = supervision_table,
        .options_size = sizeof(supervision_options),
        .replaces_kaldi = true,
        .run = run_supervision,
    },
    {0},
};
