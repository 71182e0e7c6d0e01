#include "commands/egs/egs_merge.h"

#include "base/log.h"
#include "egs/batcher.h"
#include "egs/language.h"
#include "egs/minibatch.h"
#include "io/table.h"

const chl_option cli_merge_option_table[] = {
    CHL_OPTION(cli_merge_options, minibatch_size, "minibatch-size", "64",
               "Allowed sizes, such as 128, 128,64 or 1:64; all but the largest serve only what is "
               "left at the end. In 150=128,64/300=32,1:16 an example follows the rule nearest to "
               "its number of input frames"),
    CHL_OPTION(cli_merge_options, compress, "compress", "false",
               "Compress the merged features, which loses precision"),
    CHL_OPTION(cli_merge_options, multilingual, "multilingual-eg", "false",
               "Group chain examples by the ?lang=NAME in their keys, name their output "
               "output-NAME, and end the merged key the same way"),
    CHL_OPTION(cli_merge_options, measure_output_frames, "measure-output-frames", "deprecated",
               "Has no effect, as in Kaldi"),
    CHL_OPTION(cli_merge_options, discard_partial_minibatches, "discard-partial-minibatches",
               "deprecated", "Has no effect, as in Kaldi"),
    {0},
};

typedef struct {
  bool compress, multilingual;
  chl_reader *reader;
  chl_writer *writer;
  chl_batcher *batcher;
  chl_example example;
  chl_output key;
  size_t num_written;
} merger;

static chl_status write_minibatch(merger *self, chl_example_group batch) {
  self->key.buffer.size = 0;
  chl_output_printf(&self->key, "merged-%zu-%zu", self->num_written++, batch.count);
  if (self->multilingual) {
    chl_output_printf(&self->key, "?lang=%s", chl_example_language(batch.examples[0]));
  }
  chl_output_char(&self->key, '\0');
  CHL_TRY(self->key.status);
  return chl_writer_put(self->writer, (const char *)self->key.buffer.data,
                        &(chl_pending_merge){batch, self->compress});
}

static chl_status write_ready(merger *self) {
  chl_example_group batch;
  chl_status status;
  while ((status = chl_batcher_next(&batch, self->batcher)) == CHL_OK) {
    CHL_TRY(write_minibatch(self, batch));
  }
  return status == CHL_END ? CHL_OK : status;
}

static chl_status merge_all(merger *self, const char *sizes, const cli_args *args,
                            const chl_codec *codec) {
  CHL_TRY(chl_batcher_new(&self->batcher, sizes));
  CHL_TRY(chl_reader_open(&self->reader, args->values[0], codec, CLI_IO_FLAGS));
  CHL_TRY(chl_writer_open(&self->writer, args->values[1], &chl_minibatch_codec, CLI_IO_FLAGS));
  const char *key;
  chl_status status;
  while ((status = chl_reader_next(&key, &self->example, self->reader)) == CHL_OK) {
    if (self->multilingual) CHL_TRY(chl_example_take_language(&self->example, key));
    CHL_TRY(chl_batcher_add(self->batcher, key, &self->example));
    CHL_TRY(write_ready(self));
  }
  if (status != CHL_END) return status;
  chl_batcher_finish(self->batcher);
  CHL_TRY(write_ready(self));
  return chl_batcher_report(self->batcher);
}

static void warn_if_set(const char *name, const char *value) {
  if (strcmp(value, "deprecated") != 0) chl_warn("--%s is deprecated and has no effect", name);
}

static chl_status merge(const cli_merge_options *options, const cli_args *args,
                        const chl_codec *codec) {
  warn_if_set("measure-output-frames", options->measure_output_frames);
  warn_if_set("discard-partial-minibatches", options->discard_partial_minibatches);
  merger self = {.compress = options->compress, .multilingual = options->multilingual};
  const chl_status status = merge_all(&self, options->minibatch_size, args, codec);
  chl_batcher_free(self.batcher);
  chl_example_clear(&self.example);
  chl_vec_clear(&self.key.buffer);
  CHL_TRY(chl_writer_close(self.writer, chl_reader_close(self.reader, status)));
  return self.num_written > 0 ? CHL_OK : chl_fail(CHL_INVALID, "no minibatches were written");
}

chl_status cli_merge_chain_egs(const void *options, const cli_args *args) {
  return merge(options, args, &chl_chain_example_codec);
}

chl_status cli_merge_disc_egs(const void *options, const cli_args *args) {
  cli_merge_options plain = *(const cli_merge_options *)options;
  if (plain.multilingual) {
    chl_warn("--multilingual-eg has no effect on discriminative examples, as in Kaldi");
  }
  plain.multilingual = false;
  return merge(&plain, args, &chl_disc_example_codec);
}
