#include "tiny_system.h"

#include "lat/align_phones.h"
#include "lat/align_words.h"
#include "table_checks.h"

chl_status fuzz_system_read(fuzz_system *out, chl_input *in) {
  CHL_TRY(chl_read_object(&out->model, &chl_transition_model_codec, in));
  const char *rest = fuzz_file(in->next, (size_t)(in->end - in->next));
  return chl_word_boundaries_read(&out->boundaries, rest, 0);
}

void fuzz_system_clear(fuzz_system *system) {
  chl_transition_model_clear(&system->model);
  chl_word_boundaries_clear(&system->boundaries);
}

chl_status fuzz_align(chl_fst *lattice, const fuzz_system *system, bool to_words, unsigned choice) {
  const bool reorder = !(choice & 1);
  const chl_align_words_options words = {choice & 2, choice & 4, reorder, 1, choice & 8};
  const chl_align_phones_options phones = {reorder, !(choice & 2), choice & 4};
  const char *fault;
  return to_words
             ? chl_lattice_align_words(&fault, lattice, &system->model, &system->boundaries, &words)
             : chl_lattice_align_phones(&fault, lattice, &system->model, &phones);
}
