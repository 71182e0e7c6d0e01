// Seeded random numbers that are the same on every platform.
#ifndef CHL_BASE_RANDOM_H
#define CHL_BASE_RANDOM_H

#include <stddef.h>
#include <stdint.h>

// Any state is a valid seed: `chl_random random = {seed};`.
typedef struct {
  uint64_t state;
} chl_random;

// An independent generator for each `stream` (an epoch, a key's hash) of one seed.
chl_random chl_random_stream(uint64_t seed, uint64_t stream);

uint64_t chl_random_bits(chl_random *random);
// Uniform on [0, bound), for a positive bound.
uint64_t chl_random_below(chl_random *random, uint64_t bound);
// Uniform on [0, 1).
double chl_random_uniform(chl_random *random);
double chl_random_normal(chl_random *random);
void chl_random_shuffle(chl_random *random, void *items, size_t count, size_t item_size);

#endif
