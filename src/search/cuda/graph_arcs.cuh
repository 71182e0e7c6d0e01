// Scoring the arcs that leave a frame's tokens. States differ greatly in their numbers of arcs, so
// threads share out the arcs and not the tokens.
#ifndef CHL_SEARCH_CUDA_GRAPH_ARCS_CUH
#define CHL_SEARCH_CUDA_GRAPH_ARCS_CUH

#include "search/cuda/block.cuh"
#include "search/cuda/outputs.cuh"

// The arcs of one token, or none.
struct Departure {
  int32_t first_arc, end_arc;
  float cost;
  int32_t link;
};

class ArcScorer {
 public:
  // In the order of their sources and arcs. All cost less than `limit`.
  Spilling<chl_graph_candidate> candidates;
  int32_t count = 0;
  float best = 0, limit = 0;

  DEVICE ArcScorer(Block &block, const chl_cuda_plan &plan, const chl_frozen_arc *arcs, char *part)
      : candidates(plan.layout.candidates, part),
        block_(block),
        sources_(plan.layout.sources, part),
        arcs_(arcs),
        scale_(plan.options.acoustic_scale) {}

  DEVICE float acoustic_cost(const Scores &scores, int32_t column) const {
    return __fmul_rn(-scale_, scores[column]);
  }

  template <typename DepartureOf>
  DEVICE void list_sources(int32_t num_tokens, DepartureOf departure_of) {
    unsigned long long listed = 0;  // The sources, above their arcs.
    for (int32_t first = 0; first < num_tokens; first += num_threads()) {
      const int32_t token = first + thread_index();
      const Departure from = token < num_tokens ? departure_of(token) : Departure{};
      const uint32_t arcs = from.end_arc - from.first_arc;
      const Scan<unsigned long long> sum = block_.sum(arcs > 0 ? 1ULL << 32 | arcs : 0);
      const unsigned long long before = listed + sum.before;
      const int32_t begin = static_cast<int32_t>(before);
      if (arcs > 0) {
        sources_[before >> 32] = {begin + arcs, from.first_arc - begin, from.cost, from.link};
      }
      listed += sum.all;
    }
    num_sources_ = listed >> 32;
    num_arcs_ = static_cast<uint32_t>(listed);
    __syncthreads();
  }

  // Makes candidates of the sources' arcs; `scores` is NULL for epsilon arcs. If there are over
  // `capacity`, it lowers the limit: first to `beam` above the best, and then as far as it must.
  // Returns whether it had to leave out any that cost less than `edge` above the best.
  DEVICE bool gather(const Scores *scores, int32_t capacity, float beam, float edge) {
    bool is_narrowed = false;
    for (score(scores, capacity); count > capacity; score(scores, capacity)) {
      float lower = nextafterf(best + beam, INFINITY);
      if (!(lower < limit)) {
        lower = fmaxf(limit_to_fit(capacity), nextafterf(best, INFINITY));
        is_narrowed |= lower < best + edge;
      }
      if (!(lower < limit)) {  // They all tie.
        count = capacity;
        return true;
      }
      limit = lower;
    }
    return is_narrowed;
  }

 private:
  static constexpr int ARCS_PER_THREAD = 4;

  // Takes the candidates that did fit as a sample of them all, and aims a little low.
  DEVICE float limit_to_fit(int32_t capacity) const {
    if (capacity == 0) return -INFINITY;
    const int32_t rank = int64_t{capacity} * capacity / count * 7 / 8;
    return Block::select(capacity, rank, [&](int32_t i) { return candidates[i].total; });
  }

  DEVICE int32_t source_of(uint32_t number) const {
    int32_t low = 0;
    for (int32_t left = num_sources_; left > 1;) {
      const int32_t half = left / 2;
      if (sources_[low + half - 1].end <= number) low += half;
      left -= half;
    }
    return low;
  }

  // Consecutive arcs from `first` on. Those past the end cost infinity.
  DEVICE void score_own(chl_graph_candidate (&own)[ARCS_PER_THREAD], const Scores *scores,
                        uint32_t first) const {
    int32_t index = source_of(first);
    chl_graph_source source = sources_[index];
#pragma unroll
    for (int i = 0; i < ARCS_PER_THREAD; i++) {
      const uint32_t number = min(first + i, num_arcs_ - 1);
      if (number >= source.end) source = sources_[++index];
      own[i].from = source.link;
      own[i].arc = static_cast<int32_t>(number) + source.shift;
      own[i].total = number == first + i ? source.cost : INFINITY;
    }
#pragma unroll
    for (chl_graph_candidate &candidate : own) {
      const chl_frozen_arc arc = arcs_[candidate.arc];
      candidate.next = arc.next;
      candidate.acoustic = scores != nullptr ? acoustic_cost(*scores, arc.column) : 0;
      candidate.total += arc.cost + candidate.acoustic;
    }
  }

  // `count` and `best` include the candidates that did not fit.
  DEVICE void score(const Scores *scores, int32_t capacity) {
    count = 0;
    float least = INFINITY;
    for (uint32_t tile = 0; tile < num_arcs_; tile += ARCS_PER_THREAD * num_threads()) {
      const uint32_t first = tile + ARCS_PER_THREAD * thread_index();
      const bool has_arcs = first < num_arcs_;
      chl_graph_candidate own[ARCS_PER_THREAD] = {};
      if (has_arcs) score_own(own, scores, first);
      int32_t kept = 0;
#pragma unroll
      for (const chl_graph_candidate &candidate : own) kept += has_arcs && candidate.total < limit;
      const Scan<int32_t> sum = block_.sum(kept);
      int32_t place = count + sum.before;
#pragma unroll
      for (const chl_graph_candidate &candidate : own) {
        if (!has_arcs || !(candidate.total < limit)) continue;
        least = fminf(least, candidate.total);
        if (place < capacity) candidates[place] = candidate;
        place++;
      }
      count += sum.all;
    }
    best = block_.lowest(least);
  }

  Block &block_;
  Spilling<chl_graph_source> sources_;
  const chl_frozen_arc *arcs_;
  float scale_;
  int32_t num_sources_ = 0;
  uint32_t num_arcs_ = 0;
};

#endif
