// The generator is SplitMix64: Steele, Lea and Flood, "Fast splittable pseudorandom number
// generators", OOPSLA 2014.
#include "base/random.h"

#include <math.h>

#include "base/macros.h"

uint64_t chl_random_bits(chl_random *random) {
  uint64_t bits = random->state += 0x9e3779b97f4a7c15U;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31);
}

chl_random chl_random_stream(uint64_t seed, uint64_t stream) {
  chl_random random = {seed};
  random.state = chl_random_bits(&random) ^ stream;
  return (chl_random){chl_random_bits(&random)};
}

uint64_t chl_random_below(chl_random *random, uint64_t bound) {
  const uint64_t biased = -bound % bound;  // 2^64 mod bound: these draws would favour low results.
  uint64_t bits = chl_random_bits(random);
  while (bits < biased) bits = chl_random_bits(random);
  return bits % bound;
}

double chl_random_uniform(chl_random *random) {
  return (double)(chl_random_bits(random) >> 11) * 0x1p-53;
}

double chl_random_normal(chl_random *random) {
  const double radius = sqrt(-2 * log(1 - chl_random_uniform(random)));
  return radius * cos(2 * M_PI * chl_random_uniform(random));
}

void chl_random_shuffle(chl_random *random, void *items, size_t count, size_t item_size) {
  for (; count > 1; count--) {
    uint8_t *last = (uint8_t *)items + (count - 1) * item_size;
    uint8_t *chosen = (uint8_t *)items + chl_random_below(random, count) * item_size;
    for (size_t i = 0; i < item_size; i++) CHL_SWAP(last[i], chosen[i]);
  }
}
