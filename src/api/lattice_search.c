// Searches that reduce a lattice: pruning, determinisation, MBR decoding and the oracle.
#include "api/object.h"
#include "base/log.h"
#include "chainlat/lattice.h"
#include "fst/prune.h"
#include "lat/determinize.h"
#include "lat/mbr.h"
#include "lat/minimize.h"
#include "lat/oracle.h"

static chl_status check_beam(double beam) {
  return beam >= 0 ? CHL_OK : chl_fail(CHL_INVALID, "the beam must be at least 0, not %g", beam);
}

// Work is done on a copy, so that a failure leaves `out`, which may be the input, as it was.
static chl_status hand_over(chl_fst *out, chl_fst *result, chl_status status) {
  if (status == CHL_OK) chl_fst_move(out, result);
  chl_fst_clear(result);
  return status;
}

chl_status chl_lattice_prune(chl_fst *out, const chl_fst *lattice, double beam) {
  CHL_TRY(check_beam(beam));
  CHL_TRY(chl_fst_check_costs(lattice));
  chl_fst copy = {0};
  CHL_TRY(chl_fst_copy(&copy, lattice));
  return hand_over(out, &copy, chl_fst_prune(&copy, beam));
}

chl_status chl_lattice_determinize_pruned(chl_fst *out, double *reached_beam,
                                          const chl_fst *lattice,
                                          const chl_determinization *settings) {
  chl_determinization given;
  CHL_TRY(chl_read_sized(&given, settings, chl_determinization, minimize));
  CHL_TRY(check_beam(given.beam));
  chl_determinize_options options;
  chl_options_init(&options, chl_determinize_option_table);
  options.beam = given.beam;
  options.max_mem = given.max_bytes;
  chl_fst copy = {0};
  CHL_TRY(chl_fst_copy(&copy, lattice));
  chl_status status = chl_lattice_determinize(&copy, reached_beam, &options);
  if (status == CHL_OK && given.minimize) status = chl_lattice_minimize(&copy, options.delta);
  return hand_over(out, &copy, status);
}

static chl_status list_bins(chl_bin_entry **out, size_t *count, const chl_sausage *sausage) {
  *out = chl_alloc(sausage->entries.size, sizeof **out);
  if (*out == NULL) return CHL_NOMEM;
  *count = sausage->entries.size;
  for (size_t b = 0; b < sausage->bins.size; b++) {
    const chl_bin *bin = &sausage->bins.data[b];
    for (size_t i = bin->first; i < bin->first + bin->count; i++) {
      const chl_timed_word *entry = &sausage->entries.data[i];
      (*out)[i] = (chl_bin_entry){(int32_t)b, entry->word, entry->posterior};
    }
  }
  return CHL_OK;
}

chl_status chl_lattice_mbr_decode(chl_bin_entry **out, size_t *count, double *risk,
                                  const chl_fst *lattice) {
  *out = NULL;
  *count = 0;
  chl_fst copy = {0};
  chl_mbr mbr = {0};
  CHL_TRY(chl_fst_copy(&copy, lattice));
  chl_status status = chl_lattice_mbr(&mbr, &copy, NULL, &(chl_mbr_options){.decode_mbr = true});
  if (status == CHL_OK && mbr.caveat != NULL) chl_warn("%s", mbr.caveat);
  if (status == CHL_OK) status = list_bins(out, count, &mbr.sausage);
  *risk = mbr.sausage.risk;
  chl_mbr_clear(&mbr);
  chl_fst_clear(&copy);
  return status;
}

static chl_status find_oracle(chl_oracle *oracle, chl_intern *wildcards, const chl_fst *lattice,
                              chl_span reference, chl_span ignored) {
  for (size_t i = 0; i < ignored.size; i++) CHL_TRY(chl_add_wildcard(wildcards, ignored.data[i]));
  return chl_lattice_oracle(oracle, lattice, reference, wildcards, CHL_ORACLE_BLOCK_CELLS);
}

chl_status chl_lattice_oracle_words(int32_t **out, size_t *count, const chl_fst *lattice,
                                    const int32_t *reference, size_t reference_length,
                                    const int32_t *ignored, size_t num_ignored) {
  chl_oracle oracle = {0};
  chl_intern wildcards = {0};
  const chl_status status =
      find_oracle(&oracle, &wildcards, lattice, (chl_span){reference, reference_length},
                  (chl_span){ignored, num_ignored});
  if (status != CHL_OK) chl_vec_clear(&oracle.words);
  *out = oracle.words.data;
  *count = oracle.words.size;
  oracle.words = (chl_ints){0};
  chl_oracle_clear(&oracle);
  chl_intern_clear(&wildcards);
  return status;
}
