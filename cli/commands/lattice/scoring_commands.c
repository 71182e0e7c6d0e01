// Commands that give word error rates.
#include <stdio.h>

#include "base/log.h"
#include "base/macros.h"
#include "base/number.h"
#include "commands/lattice/lattice_job.h"
#include "frame/command.h"
#include "frame/values.h"
#include "io/basic.h"
#include "io/symbols.h"
#include "lat/references.h"
#include "lat/score.h"
#include "lat/score_table.h"

#define MODE_OPTION(owner, default_value)                                                          \
  CHL_OPTION(owner, mode, "mode", default_value,                                                   \
             "For a reference with no hypothesis: strict fails, present skips it, all counts its " \
             "words as deleted")

static chl_status parse_mode(chl_absence_mode *out, const char *text) {
  static const char *const names[] = {"strict", "present", "all"};
  int32_t choice;
  CHL_TRY(cli_find_choice(&choice, "mode", text, names, CHL_COUNT(names)));
  *out = (chl_absence_mode)choice;
  return CHL_OK;
}

static chl_status add_word_ids(chl_ints *ids, chl_intern *vocabulary, const chl_tokens *words) {
  for (size_t i = 0; i < words->starts.size; i++) {
    const char *word = chl_tokens_at(words, i);
    int32_t id;
    CHL_TRY(chl_intern_add(&id, vocabulary, word, strlen(word)));
    CHL_TRY(chl_vec_push(ids, id));
  }
  return CHL_OK;
}

typedef struct {
  const char *mode;
  bool text;
} wer_options;

static const chl_option wer_table[] = {
    MODE_OPTION(wer_options, "strict"),
    CHL_OPTION(wer_options, text, "text", "false", "No effect: words are always compared as text"),
    {0},
};

typedef struct {
  chl_absence_mode mode;
  const char *hypothesis_rspecifier;
  chl_lookup *hypotheses;
  chl_intern vocabulary;
  chl_ints reference, hypothesis;
  chl_wer wer;
  int64_t num_absent;
  chl_output out;
} wer_run;

static chl_status compare_sentence(void *context, const cli_record *record) {
  wer_run *self = context;
  const void *hypothesis;
  CHL_TRY(chl_lookup_find(&hypothesis, self->hypotheses, record->key));
  self->num_absent += hypothesis == NULL;
  if (hypothesis == NULL && self->mode == CHL_SKIP_ABSENT) return CHL_OK;
  if (hypothesis == NULL && self->mode == CHL_REFUSE_ABSENT) {
    return chl_fail(CHL_INVALID, "%s has no hypothesis for it; --mode=present would skip it",
                    self->hypothesis_rspecifier);
  }
  self->reference.size = self->hypothesis.size = 0;
  CHL_TRY(add_word_ids(&self->reference, &self->vocabulary, record->input));
  if (hypothesis != NULL) CHL_TRY(add_word_ids(&self->hypothesis, &self->vocabulary, hypothesis));
  chl_word_errors errors;
  CHL_TRY(chl_count_word_errors(&errors, chl_span_of(&self->reference),
                                chl_span_of(&self->hypothesis)));
  chl_wer_add(&self->wer, &errors);
  return CHL_OK;
}

static chl_status compare_all(wer_run *self, const wer_options *options, const char *const *args) {
  CHL_TRY(parse_mode(&self->mode, options->mode));
  CHL_TRY(chl_lookup_open(&self->hypotheses, args[1], &chl_tokens_codec, CLI_IO_FLAGS));
  const cli_job job = {
      .rspecifier = args[0], .codec = &chl_tokens_codec, .context = self, .emit = compare_sentence};
  cli_counts counts;
  CHL_TRY(cli_run_job(&counts, &job));
  CHL_TRY(chl_output_open(&self->out, "-", 0));
  chl_write_wer(&self->out, &self->wer, self->num_absent);
  return chl_output_commit(&self->out);
}

static chl_status run_compute_wer(const void *options, const cli_args *args) {
  wer_run self = {.hypothesis_rspecifier = args->values[1]};
  const chl_status status = compare_all(&self, options, args->values);
  chl_intern_clear(&self.vocabulary);
  chl_vec_clear(&self.reference);
  chl_vec_clear(&self.hypothesis);
  return chl_output_close(&self.out, chl_lookup_close(self.hypotheses, status));
}

typedef struct {
  int32_t min_lmwt, max_lmwt;
  const char *word_ins_penalty, *ignore_words, *mode;
  bool decode_mbr;
  float beam;
  int32_t num_threads;
} score_options;

static const chl_option score_table[] = {
    CHL_OPTION_IN(score_options, min_lmwt, "min-lmwt", "7", 1, 1000, "The lowest LM weight"),
    CHL_OPTION_IN(score_options, max_lmwt, "max-lmwt", "17", 1, 1000, "The highest LM weight"),
    CHL_OPTION(score_options, word_ins_penalty, "word-ins-penalty", "0.0,0.5,1.0",
               "The insertion penalties, between commas"),
    CHL_OPTION(score_options, ignore_words, "ignore-words", "",
               "Words to drop from both sides, between spaces, as in '<UNK> [noise]'"),
    MODE_OPTION(score_options, "present"),
    CHL_OPTION(score_options, decode_mbr, "decode-mbr", "false",
               "Score minimum Bayes risk decodings instead of best paths"),
    CHL_OPTION_IN(score_options, beam, "beam", "6", 0, INFINITY,
                  "With --decode-mbr, first prune to this beam"),
    CLI_NUM_THREADS_OPTION(score_options),
    {0},
};

typedef struct {
  const score_options *options;
  chl_absence_mode mode;
  chl_arena arena;
  chl_symbols symbols;
  chl_intern ignored_names;
  chl_score_plan plan;
  chl_references references;  // A word that the symbols lack is negative.
  chl_ints words;
  chl_wer *totals;  // By setting.
  chl_output out;
} scorer;

typedef CHL_VEC(chl_word_errors) error_list;

static void clear_error_list(void *work) { chl_vec_clear((error_list *)work); }

static chl_status plan_settings(scorer *self) {
  const score_options *options = self->options;
  if (options->min_lmwt > options->max_lmwt) {
    return chl_fail(CHL_INVALID, "--min-lmwt is above --max-lmwt");
  }
  const char *text = options->word_ins_penalty;
  do {
    const size_t length = strcspn(text, ",");
    float penalty;
    if (!chl_parse_float(&penalty, text, length) || !isfinite(penalty)) {
      return chl_fail(CHL_INVALID, "--word-ins-penalty needs numbers between commas, not \"%s\"",
                      options->word_ins_penalty);
    }
    for (int32_t weight = options->min_lmwt; weight <= options->max_lmwt; weight++) {
      CHL_TRY(chl_vec_push(&self->plan.settings, (chl_score_setting){(float)weight, penalty}));
    }
    text += length;
  } while (*text++ == ',');
  return CHL_OK;
}

static chl_status plan_ignored_words(scorer *self) {
  for (const char *text = self->options->ignore_words; *(text += strspn(text, " \t")) != '\0';) {
    const size_t length = strcspn(text, " \t");
    int32_t id;
    CHL_TRY(chl_intern_add(&id, &self->ignored_names, text, length));
    const char *name = chl_intern_key(&self->ignored_names, id, NULL);
    CHL_TRY(chl_add_wildcard(&self->plan.ignored, chl_symbols_id(&self->symbols, name)));
    text += length;
  }
  return CHL_OK;
}

static chl_status keep_reference(void *context, const cli_record *record) {
  scorer *self = context;
  const chl_tokens *words = record->input;
  self->words.size = 0;
  for (size_t i = 0; i < words->starts.size; i++) {
    const char *word = chl_tokens_at(words, i);
    if (chl_intern_find(&self->ignored_names, word, strlen(word)) >= 0) continue;
    CHL_TRY(chl_vec_push(&self->words, chl_symbols_id(&self->symbols, word)));
  }
  return chl_references_add(&self->references, record->key, chl_span_of(&self->words));
}

static chl_status score_lattice(void *context, const cli_record *record) {
  const scorer *self = context;
  const chl_fst *lattice = record->input;
  chl_span reference;
  CHL_TRY(chl_references_find(&reference, &self->references, record->key));
  for (size_t i = 0; i < chl_fst_num_arcs(lattice); i++) {
    const int32_t word = lattice->arcs[i].olabel;
    const char *name;
    if (word != CHL_EPSILON) CHL_TRY(chl_symbols_require(&name, &self->symbols, word));
  }
  error_list *errors = record->work;
  CHL_TRY(chl_vec_resize(errors, self->plan.settings.size));
  const char *caveat;
  CHL_TRY(chl_lattice_score(errors->data, &caveat, record->input, reference, &self->plan));
  if (caveat != NULL) chl_warn("key %s: %s", record->key, caveat);
  return CHL_OK;
}

static chl_status add_to_totals(void *context, const cli_record *record) {
  scorer *self = context;
  const error_list *errors = record->work;
  CHL_TRY(chl_references_mark_scored(&self->references, record->key));
  for (size_t i = 0; i < errors->size; i++) chl_wer_add(&self->totals[i], &errors->data[i]);
  return CHL_OK;
}

// Lets a plain file name stand for an archive.
static const char *as_rspecifier(chl_arena *arena, const char *text) {
  if (chl_is_specifier(text)) return text;
  const size_t size = sizeof "ark:" + strlen(text);
  char *specifier = chl_arena_array(arena, char, size);
  if (specifier != NULL) snprintf(specifier, size, "ark:%s", text);
  return specifier;
}

static chl_status read_references(scorer *self, const char *symbols, const char *text) {
  CHL_TRY(chl_symbols_read(&self->symbols, symbols, CLI_IO_FLAGS));
  CHL_TRY(plan_ignored_words(self));
  const cli_job job = {.rspecifier = as_rspecifier(&self->arena, text),
                       .codec = &chl_tokens_codec,
                       .context = self,
                       .emit = keep_reference};
  CHL_TRY(self->arena.status);
  cli_counts counts;
  CHL_TRY(cli_run_job(&counts, &job));
  return cli_require_done(&counts, text);
}

static chl_status score_all(scorer *self, const char *const *args) {
  const score_options *options = self->options;
  self->plan = (chl_score_plan){.decode_mbr = options->decode_mbr, .beam = options->beam};
  CHL_TRY(parse_mode(&self->mode, options->mode));
  CHL_TRY(plan_settings(self));
  CHL_TRY(read_references(self, args[1], args[2]));
  self->totals = chl_arena_array(&self->arena, chl_wer, self->plan.settings.size);
  const cli_lattice_job job = {.steps = {.rspecifier = as_rspecifier(&self->arena, args[0]),
                                         .codec = &chl_any_lattice_codec,
                                         .num_threads = options->num_threads,
                                         .context = self,
                                         .work_size = sizeof(error_list),
                                         .clear_work = clear_error_list,
                                         .transform = score_lattice,
                                         .emit = add_to_totals}};
  CHL_TRY(self->arena.status);
  cli_counts counts;
  CHL_TRY(cli_run_lattice_job(&counts, &job));
  CHL_TRY(cli_require_done(&counts, args[0]));
  int64_t num_absent;
  CHL_TRY(chl_references_settle(&num_absent, self->totals, self->plan.settings.size,
                                &self->references, self->mode));
  CHL_TRY(chl_output_open(&self->out, "-", 0));
  const size_t num_weights = (size_t)(options->max_lmwt - options->min_lmwt) + 1;
  chl_write_score_table(&self->out, &self->plan, num_weights, self->totals, num_absent);
  return chl_output_commit(&self->out);
}

static chl_status run_score(const void *options, const cli_args *args) {
  scorer self = {.options = options};
  const chl_status status = score_all(&self, args->values);
  chl_arena_clear(&self.arena);
  chl_symbols_clear(&self.symbols);
  chl_intern_clear(&self.ignored_names);
  chl_vec_clear(&self.plan.settings);
  chl_intern_clear(&self.plan.ignored);
  chl_references_clear(&self.references);
  chl_vec_clear(&self.words);
  return chl_output_close(&self.out, status);
}

const cli_command cli_scoring_commands[] = {
    {.name = "score",
     .summary = "Give the word error rate of lattices over LM weights and insertion penalties",
     .arguments = "<lattices> <words.txt> <reference-text>",
     .details = "The lattices and the text may each be an archive's file name, gzipped or not, or "
                "an rspecifier such as 'ark:cat decode/lat.*.gz |'. Acoustic costs are divided by "
                "the LM weight, and the penalty is then added for each word.",
     .min_args = 3,
     .max_args = 3,
     .options = score_table,
     .options_size = sizeof(score_options),
     .run = run_score},
    {.name = "compute-wer",
     .summary = "Give the word and sentence error rates of transcripts",
     .arguments = "<reference-rspecifier> <hypothesis-rspecifier>",
     .min_args = 2,
     .max_args = 2,
     .options = wer_table,
     .options_size = sizeof(wer_options),
     .replaces_kaldi = true,
     .run = run_compute_wer},
    {0},
};
