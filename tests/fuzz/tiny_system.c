#include "tiny_system.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "graph_checks.h"
#include "lat/align_phones.h"
#include "lat/align_words.h"

// The reader of word boundaries takes a name, so the bytes go through a file in memory.
chl_status fuzz_system_read(fuzz_system *out, chl_input *in) {
  CHL_TRY(chl_read_object(&out->model, &chl_transition_model_codec, in));
  const int file = memfd_create("boundaries", 0);
  fuzz_require(write(file, in->next, (size_t)(in->end - in->next)) == in->end - in->next);
  char path[32];
  snprintf(path, sizeof path, "/proc/self/fd/%d", file);
  const chl_status status = chl_word_boundaries_read(&out->boundaries, path, 0);
  close(file);
  return status;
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
