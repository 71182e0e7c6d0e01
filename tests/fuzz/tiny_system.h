// A transition model and its word boundaries, from the bytes of one followed by those of the other.
#ifndef TESTS_FUZZ_TINY_SYSTEM_H
#define TESTS_FUZZ_TINY_SYSTEM_H

#include "fst/fst.h"
#include "hmm/transition_model.h"
#include "lat/word_boundary.h"

typedef struct {
  chl_transition_model model;
  chl_word_boundaries boundaries;
} fuzz_system;

// `in` must be in memory, or else shorter than its window.
CHL_MUST_USE chl_status fuzz_system_read(fuzz_system *out, chl_input *in);
void fuzz_system_clear(fuzz_system *system);

// Aligns to words, or else to phones. The bits of `choice` set the options.
CHL_MUST_USE chl_status fuzz_align(chl_fst *lattice, const fuzz_system *system, bool to_words,
                                   unsigned choice);

#endif
