// A key of two bytes, a space, and a lattice of either kind in text or binary. The key's first byte
// chooses an algorithm, and the bits of its second the options.
#include "base/macros.h"
#include "fst/epsilon.h"
#include "fst/map.h"
#include "fst/prune.h"
#include "fst/union.h"
#include "graph_checks.h"
#include "lat/convert.h"
#include "lat/depth.h"
#include "lat/determinize.h"
#include "lat/draw.h"
#include "lat/frame_costs.h"
#include "lat/lattice_io.h"
#include "lat/mbr.h"
#include "lat/minimize.h"
#include "lat/nbest.h"
#include "lat/oracle.h"
#include "lat/oracle_path.h"
#include "lat/posteriors.h"
#include "lat/score.h"
#include "tiny_system.h"

// Alignment to phones may rightly take a gibibyte on a larger lattice.
enum { KEY_SIZE = 3, MAX_ARCS_TO_ALIGN = 40 };

static fuzz_system tiny;
static const chl_span reference = {(const int32_t[]){1, 2, 3, 1}, 4};

static chl_status convert(chl_fst *lattice, unsigned choice) {
  const chl_codec *codec = choice & 1 ? &chl_lattice_codec : &chl_compact_lattice_codec;
  chl_output out = {.binary = choice & 2};
  fuzz_expect(codec->write(&out, lattice) == CHL_OK);
  chl_input in;
  chl_input_open_memory(&in, out.buffer.data, out.buffer.size);
  fuzz_expect(chl_compact_lattice_codec.read(lattice, &in) == CHL_OK);
  return chl_output_close(&out, CHL_OK);
}

static chl_status list_and_unite(chl_fst *lattice, unsigned choice) {
  const chl_ranking ranking = {1, choice & 1 ? 0.1F : 1, choice & 2 ? -0.5F : 0};
  chl_random random = chl_random_stream(choice, 0);
  chl_path_list nbest = {0};
  CHL_TRY(choice & 64
              ? chl_lattice_random_paths(&nbest, lattice, 2, &random)
              : chl_lattice_nbest(&nbest, lattice, ranking, choice & 8 ? 1 : 9, choice & 4));
  chl_builder builder = {.kind = CHL_FST_COMPACT_LATTICE};
  for (size_t i = 0; i < nbest.size; i++) chl_builder_add_alternative(&builder, &nbest.data[i]);
  chl_path_list_clear(&nbest);
  return chl_builder_finish(lattice, &builder);
}

static chl_status prune_and_remove_epsilons(chl_fst *lattice, unsigned choice) {
  if (choice & 1) CHL_TRY(chl_fst_prune(lattice, choice >> 2));
  if (choice & 2) chl_fst_make_tropical(lattice);
  return chl_fst_remove_epsilons(lattice);
}

static chl_status determinize_into_frames(chl_fst *lattice, chl_frame_costs *costs,
                                          unsigned choice) {
  const bool has_frame_costs = choice & 1 && chl_frame_costs_collect(costs, lattice) == CHL_OK;
  const chl_determinize_options options = {.beam = choice & 2 ? INFINITY : 3,
                                           .delta = choice & 4 ? 0 : 1.0F / 1024,
                                           .retry_cutoff = 0.5F,
                                           .max_mem = choice & 8 ? 2000 : 100000};
  double beam;
  CHL_TRY(chl_lattice_determinize(lattice, &beam, &options));
  fuzz_expect(beam >= 0 && chl_fst_is_top_sorted(lattice) && !chl_fst_has_epsilons(lattice));
  if (choice & 16) CHL_TRY(chl_lattice_minimize(lattice, options.delta));
  if (!has_frame_costs) return CHL_OK;
  CHL_TRY(chl_lattice_convert(lattice, CHL_FST_LATTICE));
  return chl_frame_costs_apply(lattice, costs);
}

static chl_status determinize(chl_fst *lattice, unsigned choice) {
  chl_frame_costs costs = {0};
  const chl_status status = determinize_into_frames(lattice, &costs, choice);
  chl_frame_costs_clear(&costs);
  return status;
}

static chl_status align(chl_fst *lattice, unsigned choice) {
  if (chl_fst_num_arcs(lattice) > MAX_ARCS_TO_ALIGN) return CHL_OK;
  return fuzz_align(lattice, &tiny, choice & 16, choice);
}

static chl_status find_posteriors(chl_fst *lattice, unsigned choice) {
  if (choice & 1) return chl_lattice_depth(&(chl_depth){0}, lattice);
  chl_posteriors posteriors = {0};
  const chl_status status = chl_lattice_posteriors(&posteriors, lattice);
  for (size_t i = 0; status == CHL_OK && i < posteriors.frames.entries.size; i++) {
    const float value = posteriors.frames.entries.data[i].value;
    fuzz_expect(value > 0 && value < 1.02F);
  }
  chl_posteriors_clear(&posteriors);
  return status;
}

static chl_status decode_mbr(chl_fst *lattice, unsigned choice) {
  const chl_mbr_options options = {!(choice & 1), choice & 2};
  chl_mbr mbr = {0};
  const chl_status status =
      chl_lattice_mbr(&mbr, lattice, choice & 4 ? &reference : NULL, &options);
  for (size_t i = 0; status == CHL_OK && i < mbr.words.size; i++) {
    const chl_timed_word *word = &mbr.words.data[i];
    fuzz_expect(word->begin >= (i == 0 ? 0 : word[-1].end) && word->end >= word->begin);
    fuzz_expect(isfinite(word->end) && word->posterior >= 0);
  }
  chl_mbr_clear(&mbr);
  return status;
}

static chl_status find_oracle(chl_fst *lattice, unsigned choice) {
  chl_intern wildcards = {0};
  CHL_TRY(chl_add_wildcard(&wildcards, choice & 3));
  chl_oracle oracle = {0};
  chl_fst path = {0};
  chl_status status = chl_lattice_oracle(&oracle, lattice, reference, &wildcards, choice);
  if (status == CHL_OK) {
    const chl_span words = chl_span_of(&oracle.words);
    const chl_span said = chl_span_of(&oracle.reference);
    chl_word_errors errors;
    fuzz_expect(chl_count_word_errors(&errors, said, words) == CHL_OK);
    fuzz_expect(chl_total_errors(&errors) == chl_total_errors(&oracle.errors));
    status = chl_lattice_path_of_words(&path, lattice, words, &wildcards);
  }
  chl_fst_move(lattice, &path);
  chl_oracle_clear(&oracle);
  chl_intern_clear(&wildcards);
  return status;
}

static chl_status score(chl_fst *lattice, unsigned choice) {
  chl_score_setting settings[] = {{1, 0}, {10, -1}};
  const chl_score_plan plan = {.settings = {settings, 2, 2}, .decode_mbr = choice & 1, .beam = 3};
  chl_word_errors errors[2];
  return chl_lattice_score(errors, NULL, lattice, reference, &plan);
}

static chl_status draw(chl_fst *lattice, unsigned choice) {
  const chl_draw_options options = {choice & 4 ? 10 : 1, 1, choice & 3};
  const char title[] = {(char)choice, (char)lattice->num_states, '\0'};
  chl_output out = {0};
  return chl_output_close(&out, chl_lattice_draw(&out, lattice, title, NULL, &options));
}

static void read_tiny_system(void) {
  chl_input in;
  fuzz_expect(chl_input_open(&in, "tests/data/models/tuples.txt", 0) == CHL_OK);
  fuzz_expect(chl_input_close(&in, fuzz_system_read(&tiny, &in)) == CHL_OK);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static chl_status (*const algorithms[])(chl_fst *, unsigned) = {
      convert,     list_and_unite, prune_and_remove_epsilons,
      determinize, align,          find_posteriors,
      decode_mbr,  find_oracle,    score,
      draw};
  if (size < KEY_SIZE) return 0;
  if (tiny.model.num_pdfs == 0) read_tiny_system();
  chl_input in;
  chl_input_open_memory(&in, data + KEY_SIZE, size - KEY_SIZE);
  chl_fst lattice = {0};
  if (chl_read_object(&lattice, &chl_any_lattice_codec, &in) == CHL_OK &&
      lattice.num_states <= FUZZ_MAX_STATES &&
      algorithms[data[0] % CHL_COUNT(algorithms)](&lattice, data[1]) == CHL_OK) {
    fuzz_check_graph(&lattice);
  }
  chl_fst_clear(&lattice);
  return 0;
}
