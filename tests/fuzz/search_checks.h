// What the fuzzers of decoding share.
#ifndef TESTS_FUZZ_SEARCH_CHECKS_H
#define TESTS_FUZZ_SEARCH_CHECKS_H

#include "search/decoder.h"

// Searches a few random frames, and asks for every kind of result. `boost` may be NULL.
void fuzz_search(const chl_decoder *decoder, const chl_boost *boost, uint64_t seed);

#endif
