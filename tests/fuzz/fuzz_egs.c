// Archives of examples, chain and discriminative, and every stage from there to the loss.
#include "base/macros.h"
#include "base/tensor.h"
#include "chain/fit.h"
#include "chain/normalize.h"
#include "disc/split.h"
#include "egs/batcher.h"
#include "egs/edit.h"
#include "egs/language.h"
#include "egs/minibatch.h"
#include "egs/shuffle.h"
#include "egs/summary.h"
#include "fst/builder.h"
#include "io/token.h"
#include "loss/runner.h"
#include "table_checks.h"

enum { MAX_STATES = 500, MAX_EXAMPLES = 3, NUM_PDFS = 6, MAX_LOSS_FRAMES = 64 };

// They last for the whole run, as they would in training.
static struct {
  chl_normalizer normalizer;
  chl_fit_checker checker;
  chl_runner runner;
  chl_batch *batch;
} denominator;

// Two states, which between them allow most sequences of the pdfs.
static void set_up_denominator(void) {
  chl_builder builder = {0};
  chl_builder_ensure_states(&builder, 2);
  for (int32_t s = 0; s < 2; s++) {
    chl_builder_set_final(&builder, s, CHL_WEIGHT_ONE);
    for (int32_t label = 1; label <= NUM_PDFS - s; label++) {
      chl_builder_add_arc(&builder, s, (chl_arc){label, label, label % 2, chl_tropical(2)});
    }
  }
  chl_fst *fst = &denominator.normalizer.fst;
  const chl_loss_config config = {.size = sizeof config, .backend = CHL_BACKEND_CPU};
  fuzz_expect(chl_builder_finish(fst, &builder) == CHL_OK);
  fuzz_expect(chl_normalizer_prepare(&denominator.normalizer, 1) == CHL_OK);
  fuzz_expect(chl_fit_checker_init(&denominator.checker, fst) == CHL_OK);
  fuzz_expect(chl_runner_open(&denominator.runner, fst, NUM_PDFS, &config) == CHL_OK);
  fuzz_expect(chl_batch_new(&denominator.batch, NUM_PDFS) == CHL_OK);
}

static bool succeeds(chl_status status) {
  fuzz_expect(status == CHL_OK || status == CHL_INVALID || status == CHL_LIMIT);
  return status == CHL_OK;
}

static void run_loss(const chl_example_output *output) {
  const chl_index_grid grid = chl_example_output_grid(output);
  if (grid.num_sequences * grid.num_frames > MAX_LOSS_FRAMES) return;
  const float *weights = output->deriv_weights.size > 0 ? output->deriv_weights.data : NULL;
  chl_batch_reset(denominator.batch);
  if (!succeeds(chl_batch_add_supervision(denominator.batch, &output->chain, weights))) return;
  chl_runner *runner = &denominator.runner;
  const chl_loss_options options = {.size = sizeof options, .leaky_hmm_coefficient = 0.1F};
  const chl_runner_layout layout = {.derivative = true, .xent_derivative = true};
  fuzz_expect(chl_runner_prepare(runner, &options, denominator.batch, &layout) == CHL_OK);
  for (int32_t i = 0; i < grid.num_sequences * grid.num_frames; i++) {
    float *row = chl_tensor_row(&runner->outputs, i / grid.num_frames, i % grid.num_frames);
    for (int32_t pdf = 0; pdf < NUM_PDFS; pdf++) row[pdf] = (float)((i + pdf) % 4);
  }
  fuzz_expect(chl_runner_run(runner) == CHL_OK);
  for (int32_t n = 0; n < grid.num_sequences; n++) {
    fuzz_expect(isfinite(runner->results[n].objective));
  }
}

static void use_chain_output(const chl_example_output *output) {
  succeeds(chl_check_fit(&denominator.checker, &output->chain));
  run_loss(output);
  chl_supervision copy = {0};
  fuzz_expect(chl_supervision_copy(&copy, &output->chain) == CHL_OK);
  if (succeeds(chl_normalize_supervision(&copy, &denominator.normalizer, MAX_STATES))) {
    fuzz_expect(chl_supervision_check(&copy) == CHL_OK);
  }
  chl_supervision_clear(&copy);
}

static void split_lattice(const chl_disc_supervision *supervision) {
  chl_disc_split split = {0};
  chl_fst last = {0};
  if (succeeds(chl_disc_split_find(&split, supervision))) {
    const size_t sequence = (size_t)supervision->num_sequences - 1;
    fuzz_expect(chl_disc_split_take(&last, &split, sequence) == CHL_OK);
  }
  chl_fst_clear(&last);
  chl_disc_split_clear(&split);
}

static void use_outputs(const chl_example *example) {
  for (size_t i = 0; i < example->outputs.size; i++) {
    const chl_example_output *output = &example->outputs.data[i];
    if (example->kind == CHL_CHAIN_EXAMPLE) {
      use_chain_output(output);
    } else {
      split_lattice(&output->disc);
    }
  }
}

// What merging writes must be readable, and fit for use.
static void merge(chl_example_group batch, bool compress) {
  chl_output out = {.binary = true};
  chl_example merged = {0};
  if (succeeds(chl_minibatch_codec.write(&out, &(chl_pending_merge){batch, compress}))) {
    chl_input in;
    chl_input_open_memory(&in, out.buffer.data, out.buffer.size);
    fuzz_expect(chl_example_codec.read(&merged, &in) == CHL_OK);
    use_outputs(&merged);
  }
  chl_example_clear(&merged);
  chl_vec_clear(&out.buffer);
}

static void edit(chl_example *example, const char *key, uint64_t choice) {
  chl_example_context found;
  if (choice & 1 && !succeeds(chl_example_shift(example, choice & 2 ? -4 : 2))) return;
  if (choice & 4) succeeds(chl_example_limit_context(&found, example, (chl_example_context){1, 0}));
  if (choice & 8) succeeds(chl_example_take_language(example, key));
}

// Each example goes in twice, so that it has one of its own structure to merge with.
static void read_examples(chl_shuffler *shuffler, chl_input *in, uint64_t choice) {
  chl_chars key = {0};
  chl_example example = {0};
  chl_egs_summary summary = {0};
  in->binary = false;
  for (int i = 0; i < MAX_EXAMPLES && chl_read_token(&key, in) == CHL_OK; i++, in->binary = false) {
    if (chl_example_codec.read(&example, in) != CHL_OK) break;
    fuzz_expect(chl_egs_summary_add(&summary, key.data, &example) == CHL_OK);
    use_outputs(&example);
    edit(&example, key.data, choice);
    for (int copy = 0; copy < 2; copy++) {
      fuzz_expect(chl_shuffler_add(shuffler, key.data, &example) == CHL_OK);
    }
  }
  chl_egs_summary_clear(&summary);
  chl_example_clear(&example);
  chl_vec_clear(&key);
}

static void merge_examples(chl_shuffler *shuffler, bool compress) {
  chl_batcher *batcher;
  chl_example example = {0};
  const char *key;
  chl_status status;
  fuzz_expect(chl_batcher_new(&batcher, "1:64") == CHL_OK);
  while ((status = chl_shuffler_next(&key, &example, shuffler)) == CHL_OK) {
    fuzz_expect(chl_batcher_add(batcher, key, &example) == CHL_OK);
  }
  fuzz_expect(status == CHL_END);
  chl_batcher_finish(batcher);
  for (chl_example_group batch; chl_batcher_next(&batch, batcher) == CHL_OK;) {
    merge(batch, compress);
  }
  chl_batcher_free(batcher);
  chl_example_clear(&example);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (denominator.batch == NULL) set_up_denominator();
  const uint64_t choice = chl_hash(data, size);
  chl_input in;
  chl_input_open_memory(&in, data, size);
  chl_shuffler *shuffler;
  fuzz_expect(chl_shuffler_new_full(&shuffler, choice, UINT64_MAX) == CHL_OK);
  read_examples(shuffler, &in, choice);
  chl_shuffler_finish(shuffler);
  merge_examples(shuffler, choice & 16);
  chl_shuffler_free(shuffler);
  return 0;
}
