#include "search_checks.h"

#include "base/random.h"
#include "table_checks.h"

enum { FRAMES = 6, MAX_COLUMNS = 64 };

// Absurd costs may leave a lattice with no usable path.
static void expect_no_fault(chl_status status) {
  fuzz_expect(status == CHL_OK || status == CHL_END || status == CHL_INVALID ||
              status == CHL_LIMIT);
}

void fuzz_search(const chl_decoder *decoder, const chl_boost *boost, uint64_t seed) {
  const int32_t columns = decoder->num_columns;
  if (columns > MAX_COLUMNS) return;
  chl_random random = {seed};
  chl_search_options options = chl_default_search_options(decoder);
  options.max_active = 6;
  options.min_active = 2;
  options.lattice_beam = seed & 1 ? 5 : 0;
  options.unspaced = seed & 2;
  chl_hypothesis best = {.size = sizeof best};
  chl_search *search;
  fuzz_expect(chl_search_new(&search, decoder) == CHL_OK);
  fuzz_expect(chl_search_start(search, &options, boost) == CHL_OK);
  for (int frame = 0; frame < FRAMES; frame++) {
    float scores[MAX_COLUMNS];
    for (int32_t i = 0; i < columns; i++) scores[i] = (float)(-6 * chl_random_uniform(&random));
    fuzz_expect(chl_search_feed(search, scores, 1, columns, 0) == CHL_OK);
    if (frame == FRAMES / 2) fuzz_expect(chl_search_best(&best, search) == CHL_OK);
  }
  fuzz_expect(chl_search_finish(search) == CHL_OK && chl_search_best(&best, search) == CHL_OK);
  fuzz_expect(best.num_frames == FRAMES && best.num_stable == best.num_words);
  if (options.lattice_beam > 0) {
    chl_fst lattice = {0};
    expect_no_fault(chl_search_find_confidences(search));
    expect_no_fault(chl_search_lattice(&lattice, search));
    expect_no_fault(
        chl_search_next_best(&best.text, &best.graph_cost, &best.acoustic_cost, search));
    chl_fst_clear(&lattice);
  }
  chl_search_free(search);
}
