// A transition model with its topology, then word boundaries, and alignment by the two.
#include "base/intern.h"
#include "base/macros.h"
#include "base/random.h"
#include "graph_checks.h"
#include "hmm/alignment.h"
#include "lat/nbest.h"
#include "tiny_system.h"

static void split_to_phones(const chl_transition_model *model, chl_span ids) {
  chl_phone_segments segments = {0};
  bool is_whole;
  fuzz_expect(chl_split_to_phones(&segments, &is_whole, model, ids.data, ids.size) == CHL_OK);
  size_t num_frames = 0;
  for (size_t i = 0; i < segments.size; i++) num_frames += (size_t)segments.data[i].num_frames;
  fuzz_expect(num_frames == ids.size);
  chl_vec_clear(&segments);
}

static void align_random_frames(const fuzz_system *system, uint64_t seed) {
  const chl_transition_model *model = &system->model;
  chl_random random = chl_random_stream(seed, 0);
  int32_t ids[12];
  for (size_t i = 0; i < CHL_COUNT(ids); i++) {
    ids[i] = 1 + (int32_t)chl_random_below(&random, model->transitions.size - 1);
    fuzz_expect(chl_transition_of(model, ids[i])->pdf < model->num_pdfs);
  }
  const chl_span frames = {ids, CHL_COUNT(ids)}, words = {(const int32_t[]){1, 2, 3}, 3};
  split_to_phones(model, frames);
  chl_fst lattice = {0};
  fuzz_expect(chl_lattice_from_linear(&lattice, frames, words, CHL_WEIGHT_ONE) == CHL_OK);
  if (fuzz_align(&lattice, system, seed & 16, seed & 15) == CHL_OK) fuzz_check_graph(&lattice);
  chl_fst_clear(&lattice);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  chl_input in;
  chl_input_open_memory(&in, data, size);
  fuzz_system system = {0};
  if (fuzz_system_read(&system, &in) == CHL_OK) align_random_frames(&system, chl_hash(data, size));
  fuzz_system_clear(&system);
  return 0;
}
