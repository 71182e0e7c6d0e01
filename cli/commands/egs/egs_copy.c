#include "commands/egs/egs_copy.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/random.h"
#include "chain/counts.h"
#include "egs/edit.h"
#include "frame/records.h"
#include "io/basic.h"

const chl_option cli_copy_option_table[] = {
    CHL_OPTION(cli_copy_options, random, "random", "false",
               "Send each example to an output drawn at random, not to each in turn"),
    CHL_OPTION_IN(cli_copy_options, keep_proportion, "keep-proportion", "1", 0, 1e9,
                  "Copies of each example, on average: the fraction is the chance of one more"),
    CHL_OPTION(cli_copy_options, srand, "srand", "0", "Seed for --random and --keep-proportion"),
    CHL_OPTION(cli_copy_options, frame_shift, "frame-shift", "0",
               "Add this to the frames of every input but the i-vector; outputs move by the "
               "nearest multiple of the subsampling factor"),
    {0},
};

const chl_option cli_chain_copy_option_table[] = {
    CHL_OPTIONS_OF(cli_chain_copy_options, common, NULL, cli_copy_option_table),
    CHL_OPTION(cli_chain_copy_options, left_context, "left-context", "-1",
               "Keep at most this many input frames before the first output frame; -1 keeps all"),
    CHL_OPTION(cli_chain_copy_options, right_context, "right-context", "-1",
               "Keep at most this many input frames after the last output frame; -1 keeps all"),
    CHL_OPTION(cli_chain_copy_options, weights, "weights", "",
               "Rspecifier of a factor, for each key, on the weight of the supervision 'output'"),
    CHL_OPTION(cli_chain_copy_options, outputs, "outputs", "",
               "Rspecifier of a new name, for each key, for the supervision 'output'"),
    {0},
};

typedef struct {
  const cli_chain_copy_options *options;
  chl_random random;
  chl_lookup *weights, *names;
  CHL_VEC(chl_writer *) writers;
  size_t num_written;
  bool warned_left, warned_right;
} copier;

// Drops the example, with a warning, if the table lacks its key.
static chl_status look_up(const void **value, chl_lookup *table, const char *key,
                          const char *what) {
  if (table == NULL) return CHL_OK;
  CHL_TRY(chl_lookup_find(value, table, key));
  if (*value != NULL) return CHL_OK;
  chl_warn("Leaving out %s, which has no %s", key, what);
  return CHL_END;
}

static chl_status reweight_and_rename(copier *self, chl_example *example, const char *key) {
  const void *found_factor = NULL, *name = NULL;
  CHL_TRY(look_up(&found_factor, self->weights, key, "weight"));
  CHL_TRY(look_up(&name, self->names, key, "output name"));
  const float factor = found_factor == NULL ? 1 : *(const float *)found_factor;
  if (factor == 1 && name == NULL) return CHL_OK;
  chl_example_output *output = chl_example_find_output(example, "output");
  if (output == NULL) return chl_fail(CHL_INVALID, "no supervision is named 'output'");
  output->chain.weight *= factor;
  CHL_TRY(chl_check_counts(CHL_COUNTS_OF(&output->chain)));
  return name == NULL ? CHL_OK
                      : chl_example_set_name(&output->name, ((const chl_chars *)name)->data);
}

static void warn_of_short_context(bool *warned, const char *side, int64_t wanted, int64_t found,
                                  const char *key) {
  if (*warned || wanted == CHL_ANY_CONTEXT || found >= wanted) return;
  *warned = true;
  chl_warn("--%s-context is %" PRId64 ", but %s has only %" PRId64
           " frames there; later cases are not reported",
           side, wanted, key, found);
}

static chl_status limit_context(copier *self, chl_example *example, const char *key) {
  const chl_example_context limit = {self->options->left_context, self->options->right_context};
  if (limit.left == CHL_ANY_CONTEXT && limit.right == CHL_ANY_CONTEXT) return CHL_OK;
  chl_example_context found;
  CHL_TRY(chl_example_limit_context(&found, example, limit));
  warn_of_short_context(&self->warned_left, "left", limit.left, found.left, key);
  warn_of_short_context(&self->warned_right, "right", limit.right, found.right, key);
  return CHL_OK;
}

static chl_status edit(void *context, const cli_record *record) {
  copier *self = context;
  CHL_TRY(reweight_and_rename(self, record->input, record->key));
  CHL_TRY(chl_example_shift(record->input, self->options->common.frame_shift));
  return limit_context(self, record->input, record->key);
}

static chl_status write_copies(void *context, const cli_record *record) {
  copier *self = context;
  const cli_copy_options *options = &self->options->common;
  size_t copies = (size_t)options->keep_proportion;
  copies += chl_random_uniform(&self->random) < (double)options->keep_proportion - (double)copies;
  for (; copies > 0; copies--, self->num_written++) {
    const size_t target = options->random ? chl_random_below(&self->random, self->writers.size)
                                          : self->num_written % self->writers.size;
    CHL_TRY(chl_writer_put(self->writers.data[target], record->key, record->input));
  }
  return CHL_OK;
}

static chl_status copy_all(copier *self, const cli_args *args, const chl_codec *codec) {
  CHL_TRY(cli_open_optional_lookup(&self->weights, self->options->weights, &chl_float_codec));
  CHL_TRY(cli_open_optional_lookup(&self->names, self->options->outputs, &chl_token_codec));
  CHL_TRY(chl_vec_resize_zeroed(&self->writers, (size_t)args->count - 1));
  for (size_t i = 0; i < self->writers.size; i++) {
    CHL_TRY(chl_writer_open(&self->writers.data[i], args->values[i + 1], codec, CLI_IO_FLAGS));
  }
  const cli_job job = {.rspecifier = args->values[0],
                       .codec = codec,
                       .context = self,
                       .prepare = edit,
                       .emit = write_copies};
  cli_counts counts;
  CHL_TRY(cli_run_job(&counts, &job));
  chl_info("Read %zu examples and wrote %zu.", counts.read, self->num_written);
  return CHL_OK;
}

static chl_status copy(const cli_chain_copy_options *options, const cli_args *args,
                       const chl_codec *codec) {
  copier self = {.options = options, .random = {(uint64_t)options->common.srand}};
  chl_status status = copy_all(&self, args, codec);
  for (size_t i = 0; i < self.writers.size; i++) {
    status = chl_writer_close(self.writers.data[i], status);
  }
  chl_vec_clear(&self.writers);
  CHL_TRY(chl_lookup_close(self.weights, chl_lookup_close(self.names, status)));
  return self.num_written > 0 ? CHL_OK : chl_fail(CHL_INVALID, "no examples were written");
}

chl_status cli_copy_chain_egs(const void *options, const cli_args *args) {
  return copy(options, args, &chl_chain_example_codec);
}

chl_status cli_copy_disc_egs(const void *options, const cli_args *args) {
  cli_chain_copy_options all;
  chl_options_init(&all, cli_chain_copy_option_table);
  all.common = *(const cli_copy_options *)options;
  return copy(&all, args, &chl_disc_example_codec);
}
