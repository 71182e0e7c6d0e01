// What the threads of a block do together. All of them must make each call. No result depends on
// timing, which is what makes the searches repeatable.
#ifndef CHL_SEARCH_CUDA_BLOCK_CUH
#define CHL_SEARCH_CUDA_BLOCK_CUH

#include "gpu/scans.cuh"
#include "search/cuda/plan.h"

// Bits that are in the same order as the costs. The addition makes minus zero plain zero.
DEVICE uint32_t ordered_bits(float cost) {
  const uint32_t bits = __float_as_uint(__fadd_rn(cost, 0.0F));
  return bits >> 31 ? ~bits : bits | 0x80000000U;
}

DEVICE float cost_of_bits(uint32_t bits) {
  return __uint_as_float(bits >> 31 ? bits & 0x7fffffffU : ~bits);
}

// The least of such pairs has the least cost and, of equals, the least index.
DEVICE unsigned long long cost_and_index(float cost, uint32_t index) {
  return static_cast<unsigned long long>(ordered_bits(cost)) << 32 | index;
}

DEVICE float cost_in(unsigned long long pair) { return cost_of_bits(pair >> 32); }
DEVICE int32_t index_in(unsigned long long pair) { return static_cast<int32_t>(pair); }

constexpr unsigned long long NO_PAIR = ~0ULL;

template <typename T>
struct Spilling {
  T *shared, *spilled;
  int32_t num_shared;

  DEVICE Spilling(const chl_cuda_array &array, char *part)
      : shared(reinterpret_cast<T *>(shared_memory() + array.shared_offset)),
        spilled(reinterpret_cast<T *>(part + array.offset)),
        num_shared(array.num_shared) {}

  DEVICE T &operator[](int32_t i) const { return (i < num_shared ? shared : spilled)[i]; }
};

class Block : public Scans {
 public:
  // A word for each thread or each bin, whichever are more.
  static DEVICE uint32_t *scratch() {
    return reinterpret_cast<uint32_t *>(shared_memory() + CHL_SCAN_BYTES);
  }

  // Makes scratch()[b] the number of items in bins 0 to b. Those of a negative bin do not count.
  template <typename BinOf>
  static DEVICE void cumulate_bins(int32_t count, BinOf bin_of) {
    constexpr int PER_LANE = CHL_NUM_BINS / CHL_WARP;
    uint32_t *bins = scratch();
    __syncthreads();
    for (int bin = thread_index(); bin < CHL_NUM_BINS; bin += num_threads()) bins[bin] = 0;
    __syncthreads();
    for (int32_t i = thread_index(); i < count; i += num_threads()) {
      const int bin = bin_of(i);
      if (bin >= 0) atomicAdd(&bins[bin], 1U);
    }
    __syncthreads();
    if (warp_index() == 0) {
      uint32_t *own = bins + PER_LANE * lane_index(), total = 0;
      for (int i = 0; i < PER_LANE; i++) total += own[i];
      uint32_t running = total;
      for (int distance = 1; distance < CHL_WARP; distance *= 2) {
        const uint32_t lower = __shfl_up_sync(ALL_LANES, running, distance);
        if (lane_index() >= distance) running += lower;
      }
      running -= total;
      for (int i = 0; i < PER_LANE; i++) own[i] = running += own[i];
    }
    __syncthreads();
  }

  static DEVICE uint32_t items_below(int bin) { return bin > 0 ? scratch()[bin - 1] : 0; }

  // The bin of the item of this rank, or the last if there are too few.
  static DEVICE int bin_of_rank(uint32_t rank) {
    int bin = 0;
    for (int step = CHL_NUM_BINS / 2; step > 0; step /= 2) {
      if (items_below(bin + step) <= rank) bin += step;
    }
    return bin;
  }

  // The cost that would be at `rank`, from 0, if they were sorted. It finds a byte at a time.
  template <typename CostOf>
  static DEVICE float select(int32_t count, int32_t rank, CostOf cost_of) {
    static_assert(CHL_NUM_BINS == 256);
    uint32_t found = 0, known = 0;
    for (int shift = 24; shift >= 0; shift -= 8) {
      cumulate_bins(count, [=](int32_t i) {
        const uint32_t bits = ordered_bits(cost_of(i));
        return (bits & known) == found ? static_cast<int>(bits >> shift & 0xff) : -1;
      });
      const int bin = bin_of_rank(rank);
      rank -= items_below(bin);
      found |= static_cast<uint32_t>(bin) << shift;
      known |= 0xffU << shift;
    }
    return cost_of_bits(found);
  }
};

// Admits an exact number of the cheapest. Of those that tie, it takes the first to ask.
struct Quota {
  float cutoff;
  int32_t ties;

  // `limit` is from 1 to `count`.
  template <typename CostOf>
  static DEVICE Quota of(Block &block, int32_t count, int32_t limit, CostOf cost_of) {
    const float cutoff = Block::select(count, limit - 1, cost_of);
    int32_t below = 0;
    for (int32_t i = thread_index(); i < count; i += num_threads()) below += cost_of(i) < cutoff;
    return {cutoff, limit - block.sum(below).all};
  }

  DEVICE bool admits(Block &block, bool asks, float cost) {
    const bool is_tied = asks && cost == cutoff;
    const Scan<int32_t> tied = block.count(is_tied);
    const bool is_admitted = is_tied ? tied.before < ties : asks && cost < cutoff;
    ties = max(0, ties - tied.all);
    return is_admitted;
  }
};

// An open-addressed table. A free slot has all its bits set.
class Table {
 public:
  static constexpr int32_t FREE = -1;

  DEVICE Table(const chl_cuda_layout &layout, char *part) : slots_(layout.slots, part) {}

  DEVICE bool has_room(int32_t keys) const { return 2 * keys <= 1 << bits_; }

  // Empties it, with room for that many keys. No thread may still be using it.
  DEVICE void reset(int32_t keys) {
    bits_ = 32 - __clz(2 * max(keys, 1) - 1);
    for (int32_t i = thread_index(); i < 1 << bits_; i += num_threads()) slots_[i] = {FREE, ~0U};
    __syncthreads();
  }

  // For one thread: the slot whose key `matches`, or else a free one that it takes for `key`.
  template <typename Matches>
  DEVICE chl_cuda_slot *claim(uint32_t hash, int32_t key, Matches matches) const {
    for (uint32_t i = hash * 0x9e3779b1U >> (32 - bits_);; i = (i + 1) & ((1U << bits_) - 1)) {
      chl_cuda_slot *slot = &slots_[i];
      const int32_t held = atomicCAS(&slot->key, FREE, key);
      if (held == FREE || matches(held)) return slot;
    }
  }

 private:
  Spilling<chl_cuda_slot> slots_;
  int bits_ = 1;
};

#endif
