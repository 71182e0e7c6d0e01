#include "fst/properties.h"

// Each property has two bits: the one named here if it holds, and the next if it does not.
enum {
  ACCEPTOR = 16,
  INPUT_DETERMINISTIC = 18,
  OUTPUT_DETERMINISTIC = 20,
  EPSILONS = 22,
  INPUT_EPSILONS = 24,
  OUTPUT_EPSILONS = 26,
  INPUT_SORTED = 28,
  OUTPUT_SORTED = 30,
  WEIGHTED = 32,
  CYCLIC = 34,
  START_ON_CYCLE = 36,
  TOP_SORTED = 38,
  ACCESSIBLE = 40,
  COACCESSIBLE = 42,
  STRING = 44,
  WEIGHTED_CYCLES = 46,
};

// Unsorted arcs are searched for a repeated label pair by pair, if a state has at most this many.
enum { MAX_SEARCHED_ARCS = 64 };

static uint64_t bit(int property, bool holds) { return (uint64_t)1 << (property + !holds); }

static bool is_weighted(chl_weight weight) {
  return !chl_weight_is_one(weight) && !chl_weight_is_zero(weight);
}

static uint64_t arc_properties(const chl_fst *fst) {
  bool transducer = false, epsilons = false, input_epsilons = false, output_epsilons = false;
  const size_t num_arcs = chl_fst_num_arcs(fst);
  for (size_t i = 0; i < num_arcs; i++) {
    const chl_arc *arc = &fst->arcs[i];
    transducer |= arc->ilabel != arc->olabel;
    epsilons |= (arc->ilabel | arc->olabel) == CHL_EPSILON;
    input_epsilons |= arc->ilabel == CHL_EPSILON;
    output_epsilons |= arc->olabel == CHL_EPSILON;
  }
  bool weighted = false;
  for (size_t i = 0; i < num_arcs && !weighted; i++) weighted = is_weighted(fst->arcs[i].weight);
  for (int32_t s = 0; s < fst->num_states && !weighted; s++) weighted = is_weighted(fst->final[s]);
  return bit(ACCEPTOR, !transducer) | bit(EPSILONS, epsilons) |
         bit(INPUT_EPSILONS, input_epsilons) | bit(OUTPUT_EPSILONS, output_epsilons) |
         bit(WEIGHTED, weighted);
}

static int32_t label_of(const chl_arc *arc, bool output) {
  return output ? arc->olabel : arc->ilabel;
}

static bool repeats_label(const chl_arc *begin, const chl_arc *end, bool output) {
  for (const chl_arc *a = begin; a != end; a++) {
    for (const chl_arc *b = begin; b != a; b++) {
      if (label_of(a, output) == label_of(b, output)) return true;
    }
  }
  return false;
}

// Whether one side is sorted and deterministic, in the bits for the input side.
static uint64_t label_properties(const chl_fst *fst, bool output) {
  bool sorted = true, repeated = false, searched_all = true;
  for (int32_t s = 0; s < fst->num_states && (sorted || !repeated); s++) {
    const chl_arc *begin = chl_arcs_begin(fst, s), *end = chl_arcs_end(fst, s);
    bool ascending = true;
    for (const chl_arc *arc = begin; end - arc > 1; arc++) {
      ascending &= label_of(arc, output) <= label_of(arc + 1, output);
      repeated |= label_of(arc, output) == label_of(arc + 1, output);
    }
    sorted &= ascending;
    if (ascending || repeated) continue;
    if (end - begin <= MAX_SEARCHED_ARCS) {
      repeated = repeats_label(begin, end, output);
    } else {
      searched_all = false;
    }
  }
  return bit(INPUT_SORTED, sorted) |
         (repeated || searched_all ? bit(INPUT_DETERMINISTIC, !repeated) : 0);
}

// Whether the graph is one path through its states in order.
static bool is_string(const chl_fst *fst) {
  for (int32_t s = 0; s < fst->num_states; s++) {
    const bool last = s == fst->num_states - 1;
    if (chl_fst_is_final(fst, s) != last) return false;
    if (chl_arcs_end(fst, s) - chl_arcs_begin(fst, s) != (last ? 0 : 1)) return false;
    if (!last && chl_arcs_begin(fst, s)->next != s + 1) return false;
  }
  return chl_fst_is_empty(fst) || fst->start == 0;
}

// If no arc leads to a lower state, the only cycles are self-loops, and every state is on a
// successful path just if each has a way in and a way out. `entered` is zeroed.
static uint64_t path_properties(const chl_fst *fst, bool *entered) {
  bool loops = false, weighted_loops = false, start_loops = false;
  bool accessible = true, coaccessible = true;
  for (int32_t s = 0; s < fst->num_states; s++) {
    accessible &= entered[s] || s == fst->start;
    bool leaves = chl_fst_is_final(fst, s);
    for (const chl_arc *arc = chl_arcs_begin(fst, s); arc != chl_arcs_end(fst, s); arc++) {
      if (arc->next > s) {
        leaves = entered[arc->next] = true;
      } else if (arc->next == s) {
        loops = true;
        weighted_loops |= is_weighted(arc->weight);
        start_loops |= s == fst->start;
      } else {
        return bit(TOP_SORTED, false);
      }
    }
    coaccessible &= leaves;
  }
  if (fst->num_states > 0 && fst->start == CHL_NO_STATE) return bit(TOP_SORTED, !loops);
  return bit(TOP_SORTED, !loops) | bit(CYCLIC, loops) | bit(WEIGHTED_CYCLES, weighted_loops) |
         bit(START_ON_CYCLE, start_loops) | bit(ACCESSIBLE, accessible) |
         bit(COACCESSIBLE, coaccessible);
}

chl_status chl_fst_properties(uint64_t *out, const chl_fst *fst) {
  bool *entered = chl_alloc_zeroed((size_t)fst->num_states, sizeof *entered);
  if (entered == NULL) return CHL_NOMEM;
  *out = arc_properties(fst) | path_properties(fst, entered) | bit(STRING, is_string(fst));
  chl_free(entered);

  const uint64_t input = label_properties(fst, false);
  const uint64_t output = *out & bit(ACCEPTOR, true) ? input : label_properties(fst, true);
  _Static_assert(OUTPUT_SORTED - INPUT_SORTED == OUTPUT_DETERMINISTIC - INPUT_DETERMINISTIC, "");
  *out |= input | output << (OUTPUT_SORTED - INPUT_SORTED);
  return CHL_OK;
}
