// A graph from the FST reader as the denominator of the loss. Whatever the CPU back end accepts it
// must compute, and if the costs are moderate it must agree with float64.
#include "base/macros.h"
#include "fst/io.h"
#include "graph_checks.h"
#include "loss/batch.h"
#include "loss/runner.h"

enum { PDFS = 20, SEQUENCES = 4, FRAMES = 4, ELEMENTS = SEQUENCES * FRAMES * PDFS };

static chl_status compute(chl_runner *runner, const chl_fst *fst, chl_batch *batch,
                          int32_t backend) {
  const chl_loss_config config = {.size = sizeof config, .backend = backend};
  const chl_loss_options options = {.size = sizeof options, .leaky_hmm_coefficient = 0.1F};
  CHL_TRY(chl_runner_open(runner, fst, PDFS, &config));
  CHL_TRY(chl_runner_prepare(runner, &options, batch, &(chl_runner_layout){.derivative = true}));
  float *outputs = runner->outputs.data;
  for (int i = 0; i < ELEMENTS; i++) outputs[i] = (float)(i * 7 % 11) / 4;
  return chl_runner_run(runner);
}

static bool has_moderate_costs(const chl_fst *fst) {
  for (size_t a = 0; a < chl_fst_num_arcs(fst); a++) {
    if (fabsf(fst->arcs[a].weight.graph) > 5) return false;
  }
  for (int32_t s = 0; s < fst->num_states; s++) {
    if (fst->final[s].graph < -5) return false;
  }
  return true;
}

static void compare(const chl_runner *cpu, const chl_runner *reference) {
  for (int n = 0; n < SEQUENCES; n++) {
    fuzz_expect(cpu->results[n].status == reference->results[n].status);
    fuzz_expect(fabs(cpu->results[n].objective - reference->results[n].objective) < 1e-4);
  }
  const float *got = cpu->derivative.data, *wanted = reference->derivative.data;
  for (int i = 0; i < ELEMENTS; i++) fuzz_expect(fabsf(got[i] - wanted[i]) < 1e-4F);
}

static void run_loss(const chl_fst *fst) {
  chl_batch *batch;
  fuzz_expect(chl_batch_new(&batch, PDFS) == CHL_OK);
  for (int n = 0; n < SEQUENCES; n++) {
    fuzz_expect(chl_batch_add_denominator_only(batch, FRAMES - n) == CHL_OK);
  }
  chl_runner cpu = {0}, reference = {0};
  const chl_status status = compute(&cpu, fst, batch, CHL_BACKEND_CPU);
  fuzz_expect(status == CHL_OK || status == CHL_INVALID);
  if (status == CHL_OK && has_moderate_costs(fst)) {
    fuzz_expect(compute(&reference, fst, batch, CHL_BACKEND_REFERENCE) == CHL_OK);
    compare(&cpu, &reference);
  }
  // A NaN would spread to the whole network.
  for (int i = 0; status == CHL_OK && i < ELEMENTS; i++) {
    fuzz_expect(isfinite(((const float *)cpu.derivative.data)[i]));
  }
  chl_runner_close(&cpu);
  chl_runner_close(&reference);
  chl_batch_free(batch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  chl_input in;
  chl_input_open_memory(&in, data, size);
  chl_fst fst = {0};
  if (chl_read_object(&fst, &chl_fst_codec, &in) == CHL_OK && fst.num_states <= FUZZ_MAX_STATES) {
    run_loss(&fst);
  }
  chl_fst_clear(&fst);
  return 0;
}
