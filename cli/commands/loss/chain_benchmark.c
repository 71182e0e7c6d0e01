// chain-benchmark: times the loss on one minibatch of random outputs.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/macros.h"
#include "base/random.h"
#include "base/tensor.h"
#include "commands/loss/loss_commands.h"
#include "egs/example.h"
#include "frame/progress.h"
#include "frame/values.h"
#include "io/table.h"
#include "loss/batch.h"
#include "prof/ledger.h"

typedef struct {
  const cli_benchmark_options *options;
  int32_t sequences, frames, pdfs, type;
  CHL_VEC(chl_supervision) supervisions;
  chl_batch *batch;
  cli_den_graph graph;
  chl_runner runner;
  chl_doubles times;

  double denominator_ms, loss_ms, pack_ms;
} benchmark;

// Keeps the supervision if it is as long as the first.
static chl_status take_supervision(benchmark *self, chl_supervision *supervision) {
  if (supervision->num_sequences != 1) {
    return chl_fail(CHL_INVALID, "it holds %d sequences, but the egs must be unmerged",
                    supervision->num_sequences);
  }
  if (self->supervisions.size == 0) {
    self->frames = supervision->frames_per_sequence;
    self->pdfs = supervision->label_dim;
    CHL_TRY(chl_batch_new(&self->batch, self->pdfs));
  }
  if (supervision->frames_per_sequence != self->frames) return CHL_OK;
  // Packed here as well, so that a bad one is reported by its key.
  CHL_TRY(chl_batch_add_supervision(self->batch, supervision, NULL));
  CHL_TRY(chl_vec_push(&self->supervisions, *supervision));
  *supervision = (chl_supervision){0};
  return CHL_OK;
}

static chl_status read_supervisions(benchmark *self, const char *rspecifier) {
  chl_reader *reader = NULL;
  chl_example example = {0};
  chl_status status = chl_reader_open(&reader, rspecifier, &chl_chain_example_codec, CLI_IO_FLAGS);
  while (status == CHL_OK && self->supervisions.size < (size_t)self->options->batch) {
    const char *key;
    status = chl_reader_next(&key, &example, reader);
    if (status != CHL_OK) break;
    status = chl_context(take_supervision(self, &example.outputs.data[0].chain), "%s: key %s",
                         rspecifier, key);
  }
  chl_example_clear(&example);
  CHL_TRY(chl_reader_close(reader, status == CHL_END ? CHL_OK : status));
  self->sequences = (int32_t)self->supervisions.size;
  return self->sequences > 0 ? CHL_OK : chl_fail(CHL_INVALID, "%s has no examples", rspecifier);
}

static chl_status find_type(int32_t *out, const char *name) {
  static const char *const names[] = {
      [CHL_FLOAT32] = "float32", [CHL_FLOAT16] = "float16", [CHL_BFLOAT16] = "bfloat16"};
  return cli_find_choice(out, "type", name, names, CHL_COUNT(names));
}

// Each row is a run of draws from a pool, at a random place: drawing them all would take longer
// than the benchmark.
static chl_status fill_outputs(const benchmark *self) {
  const chl_tensor *outputs = &self->runner.outputs;
  const size_t places = 1 << 18, pdfs = (size_t)self->pdfs, size = chl_element_size(outputs->type);
  char *pool = chl_alloc(places + pdfs, size);
  if (pool == NULL) return CHL_NOMEM;
  chl_random random = {0};
  for (size_t i = 0; i < places + pdfs; i++) {
    chl_element_set(pool, outputs->type, i, (float)(2 * chl_random_normal(&random)));
  }
  for (int32_t n = 0; n < self->sequences; n++) {
    for (int32_t t = 0; t < self->frames; t++) {
      memcpy(chl_tensor_row(outputs, n, t), pool + size * chl_random_below(&random, places),
             pdfs * size);
    }
  }
  chl_free(pool);
  return CHL_OK;
}

static int compare_times(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static chl_status median_ms(double *out, benchmark *self, chl_status (*work)(benchmark *)) {
  CHL_TRY(work(self));
  CHL_TRY(chl_vec_resize(&self->times, (size_t)self->options->repeats));
  for (size_t i = 0; i < self->times.size; i++) {
    const double begin = chl_seconds();
    CHL_TRY(work(self));
    self->times.data[i] = chl_seconds() - begin;
  }
  qsort(self->times.data, self->times.size, sizeof(double), compare_times);
  *out = 1e3 * self->times.data[self->times.size / 2];
  return CHL_OK;
}

static chl_status pack(benchmark *self) {
  chl_batch_reset(self->batch);
  for (size_t i = 0; i < self->supervisions.size; i++) {
    CHL_TRY(chl_batch_add_supervision(self->batch, &self->supervisions.data[i], NULL));
  }
  const void *bytes;
  size_t size;
  return chl_batch_pack(&bytes, &size, self->batch);
}

static chl_status compute(benchmark *self) { return chl_runner_compute(&self->runner); }

static chl_status time_loss(double *ms, benchmark *self) {
  const cli_benchmark_options *options = self->options;
  const chl_loss_options loss_options =
      cli_make_loss_options(&options->loss, options->leaky, options->out_of_range);
  const chl_runner_layout layout = {
      .type = self->type, .time_major = options->time_major, .derivative = true};
  CHL_TRY(chl_runner_prepare(&self->runner, &loss_options, self->batch, &layout));
  CHL_TRY(fill_outputs(self));
  CHL_TRY(chl_runner_send_outputs(&self->runner));
  CHL_TRY(median_ms(ms, self, compute));
  for (int32_t n = 0; n < self->sequences; n++) {
    if (self->runner.results[n].status != CHL_SEQUENCE_OK) {
      return chl_fail(CHL_INVALID, "sequence %d has no path of %d frames", n, self->frames);
    }
  }
  return CHL_OK;
}

// The first line is that of Kaldi's timing program.
static void report(const benchmark *self) {
  const chl_runner *runner = &self->runner;
  const bool has_egs = self->supervisions.size > 0;
  cli_progress_yield();
  printf("batch=%d frames=%d pdfs=%d denominator_ms=%.3f", self->sequences, self->frames,
         self->pdfs, self->denominator_ms);
  if (has_egs) printf(" loss_ms=%.3f", self->loss_ms);
  printf("\ndevice=%s states=%d arcs=%zu prepare_ms=%.1f", cli_device_name(runner),
         self->graph.states, self->graph.arcs, 1e3 * self->graph.prepare_seconds);
  printf(" workspace_bytes=%zu memory_bytes=%" PRIu64, runner->call.workspace_size,
         chl_ledger_total(runner->gpu.context != NULL ? runner->gpu.ordinal : CHL_DEVICE_CPU));
  if (has_egs) printf(" pack_ms=%.3f", self->pack_ms);
  printf("\n");
}

static chl_status run(benchmark *self, const cli_args *args) {
  const bool has_egs = args->count == 2;
  if (!has_egs && self->pdfs == 0) return chl_fail(CHL_INVALID, "give egs or --pdfs");
  CHL_TRY(find_type(&self->type, self->options->type));
  CHL_TRY(cli_read_den_graph(&self->graph, &self->options->loss, args->values[0]));
  CHL_TRY(has_egs ? read_supervisions(self, args->values[1])
                  : chl_batch_new(&self->batch, self->pdfs));
  CHL_TRY(cli_open_runner(&self->runner, &self->graph, self->pdfs));
  chl_batch_reset(self->batch);
  for (int32_t n = 0; n < self->sequences; n++) {
    CHL_TRY(chl_batch_add_denominator_only(self->batch, self->frames));
  }
  CHL_TRY(time_loss(&self->denominator_ms, self));
  if (has_egs) {
    CHL_TRY(median_ms(&self->pack_ms, self, pack));
    CHL_TRY(time_loss(&self->loss_ms, self));
  }
  report(self);
  return CHL_OK;
}

chl_status cli_run_benchmark(const void *options, const cli_args *args) {
  benchmark self = {.options = options};
  self.sequences = self.options->batch;
  self.frames = self.options->frames;
  self.pdfs = self.options->pdfs;
  const chl_status status = run(&self, args);
  for (size_t i = 0; i < self.supervisions.size; i++) {
    chl_supervision_clear(&self.supervisions.data[i]);
  }
  chl_vec_clear(&self.supervisions);
  chl_vec_clear(&self.times);
  chl_fst_clear(&self.graph.fst);
  chl_batch_free(self.batch);
  chl_runner_close(&self.runner);
  return status;
}
