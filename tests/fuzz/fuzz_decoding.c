// An ARPA file or a compiled LM, or failing that a list of boosted words, and a search with it.
#include "base/macros.h"
#include "lm/image.h"
#include "search_checks.h"
#include "table_checks.h"

static bool try_reading(chl_lm *lm, const void *bytes, size_t size) {
  chl_input in;
  chl_input_open_memory(&in, bytes, size);
  return chl_lm_read_input(lm, &in) == CHL_OK;
}

// The checksum would keep every change from the checks behind it, so changes come before sealing.
static void damage_and_seal(chl_lm *lm, uint64_t seed) {
  chl_lm copy = {0};
  fuzz_expect(try_reading(&copy, lm->image, lm->image_size));
  const size_t size = (size_t)((const char *)copy.word_begin - (const char *)copy.states);
  ((uint8_t *)copy.states)[(seed >> 16) % size] ^= (uint8_t)(1U << (seed >> 8) % 8);
  chl_lm_seal(&copy);
  try_reading(lm, copy.image, copy.image_size);
  chl_lm_clear(&copy);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static const char *const tokens[] = {"<blk>", "|", "A", "B"};
  const uint64_t seed = chl_hash(data, size);
  chl_units units = {0};
  chl_decoder decoder = {0};
  chl_boost *boost = NULL;
  fuzz_expect(chl_units_set_tokens(&units, tokens, CHL_COUNT(tokens), NULL) == CHL_OK);
  const bool has_lm = try_reading(&decoder.lm, data, size);
  if (has_lm && seed & 4) damage_and_seal(&decoder.lm, seed);
  // A search takes far longer than reading, so only half of the inputs get one.
  if (seed & 8 && chl_decoder_set_units(&decoder, &units) == CHL_OK &&
      (has_lm || chl_boost_read(&boost, &decoder, fuzz_file(data, size), 0) == CHL_OK)) {
    fuzz_search(&decoder, boost, seed);
  }
  chl_boost_free(boost);
  chl_decoder_clear(&decoder);
  chl_units_clear(&units);
  return 0;
}
