#include "commands/egs/egs_shuffle.h"

#include "base/log.h"
#include "egs/shuffle.h"
#include "frame/records.h"

const chl_option cli_shuffle_option_table[] = {
    CHL_OPTION(cli_shuffle_options, srand, "srand", "0", "Seed, which fixes the order"),
    CHL_OPTION_IN(cli_shuffle_options, buffer_size, "buffer-size", "0", 0, INT32_MAX,
                  "Shuffle partly, through a buffer of this many examples; 0 shuffles fully"),
    CHL_OPTION(cli_shuffle_options, max_memory, "max-memory", "1G",
               "Memory for a full shuffle; examples beyond it wait in a file in $TMPDIR"),
    {0},
};

const chl_option cli_subset_option_table[] = {
    CHL_OPTION(cli_subset_options, srand, "srand", "0",
               "Seed, which fixes the subset and its order"),
    CHL_OPTION_IN(cli_subset_options, count, "n", "1000", 0, INT32_MAX, "Examples to keep"),
    CHL_OPTION(cli_subset_options, randomize_order, "randomize-order", "true",
               "Write them in random order, not in that of the input"),
    {0},
};

typedef struct {
  const chl_codec *codec;
  chl_shuffler *shuffler;
  chl_writer *writer;
  cli_counts counts;
  size_t num_written;
} shuffling;

static chl_status write_ready(shuffling *self) {
  const char *key;
  chl_packed_example example;
  chl_status status;
  while ((status = chl_shuffler_next_packed(&key, &example, self->shuffler)) == CHL_OK) {
    CHL_TRY(chl_writer_put(self->writer, key, &example));
    self->num_written++;
  }
  return status == CHL_END ? CHL_OK : status;
}

static chl_status add_record(void *context, const cli_record *record) {
  shuffling *self = context;
  CHL_TRY(chl_shuffler_add(self->shuffler, record->key, record->input));
  return write_ready(self);
}

static chl_status pass_through(shuffling *self, const cli_args *args) {
  CHL_TRY(chl_writer_open(&self->writer, args->values[1], &chl_packed_example_codec, CLI_IO_FLAGS));
  const cli_job job = {
      .rspecifier = args->values[0], .codec = self->codec, .context = self, .emit = add_record};
  CHL_TRY(cli_run_job(&self->counts, &job));
  chl_shuffler_finish(self->shuffler);
  return write_ready(self);
}

static chl_status finish(shuffling *self, chl_status status) {
  chl_shuffler_free(self->shuffler);
  CHL_TRY(chl_writer_close(self->writer, status));
  return self->counts.read > 0 ? CHL_OK : chl_fail(CHL_INVALID, "the input has no examples");
}

static chl_status shuffle(shuffling *self, const cli_shuffle_options *options,
                          const cli_args *args) {
  const uint64_t seed = (uint64_t)options->srand;
  const bool partial = options->buffer_size > 0;
  CHL_TRY(partial ? chl_shuffler_new_buffered(&self->shuffler, seed, (size_t)options->buffer_size)
                  : chl_shuffler_new_full(&self->shuffler, seed, options->max_memory));
  CHL_TRY(pass_through(self, args));
  chl_info("Shuffled %zu examples %s.", self->num_written, partial ? "through a buffer" : "fully");
  return CHL_OK;
}

static chl_status subset(shuffling *self, const cli_subset_options *options, const cli_args *args) {
  CHL_TRY(chl_shuffler_new_subset(&self->shuffler, (uint64_t)options->srand, (size_t)options->count,
                                  options->randomize_order));
  CHL_TRY(pass_through(self, args));
  chl_info("Kept %zu of %zu examples.", self->num_written, self->counts.read);
  return CHL_OK;
}

chl_status cli_shuffle_chain_egs(const void *options, const cli_args *args) {
  shuffling self = {.codec = &chl_chain_example_codec};
  return finish(&self, shuffle(&self, options, args));
}

chl_status cli_shuffle_disc_egs(const void *options, const cli_args *args) {
  shuffling self = {.codec = &chl_disc_example_codec};
  return finish(&self, shuffle(&self, options, args));
}

chl_status cli_subset_chain_egs(const void *options, const cli_args *args) {
  shuffling self = {.codec = &chl_chain_example_codec};
  return finish(&self, subset(&self, options, args));
}

chl_status cli_subset_disc_egs(const void *options, const cli_args *args) {
  shuffling self = {.codec = &chl_disc_example_codec};
  return finish(&self, subset(&self, options, args));
}
