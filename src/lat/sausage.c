// The recursion of Xu, Povey, Mangu and Zhu, "Minimum Bayes Risk decoding and system combination
// based on a recursion for edit distance" (2011).
//
// D(s, q) is the expected edit distance between the paths to state s and the first q slots. Across
// an arc a from s with word w,
//   D(a, q) = min(D(s, q - 1) + [w differs from slot q],   pair the word with the slot,
//                 D(s, q) + [w is a word],                 insert the word,
//                 D(a, q - 1) + [slot q is a word]),       skip the slot,
// and D(t, q) is the mean of D(a, q) over the arcs into t, weighted by their shares of alpha(t).
// Going back from the final state and the last slot, probability follows the moves that won, and
// what pairs with or skips a slot goes into its bin.
//
// Probability stays near each state's lowest D(s, q), so long hypotheses keep only a band of q
// around it. Bands never move back along an arc, so all probability still reaches every bin.
#include "lat/sausage.h"

#include <stdlib.h>

#include "base/intern.h"
#include "base/interrupt.h"
#include "base/macros.h"
#include "fst/reverse.h"
#include "lat/forward_backward.h"
#include "lat/times.h"

// Slightly above 1, so that a word takes a gap's slot instead of being inserted beside it.
static const double insertion_cost = 1.0 + 1e-5F;

typedef enum { PAIR, INSERT, SKIP } move;

typedef struct {
  int32_t slot, word;
  double mass, begin, end;  // The times are weighted by mass.
} tally;

typedef struct {
  const chl_fst *lattice;
  chl_span slots;
  size_t band;
  chl_arena arena;
  chl_path_sums sums;
  chl_fst reversed;
  int32_t *times;
  size_t *first;  // By state: the q at which its band starts.
  // `band` values for each state: D on the way forward, replaced by probability on the way back.
  double *rows;
  double *spare_row;
  double edge_mass;
  double *arc_distance;  // By q, for the arc in hand.
  uint8_t *arc_move;
  chl_intern tally_ids;
  CHL_VEC(tally) tallies;
} aligner;

static double *row_of(const aligner *al, int32_t state) {
  return al->rows + (size_t)state * al->band;
}

// Rounded as in Kaldi, since the last digits decide between moves that tie.
static float log_likelihood(chl_weight weight) { return -(weight.graph + weight.acoustic); }

// How much of alpha(`to`) comes through an arc.
static double share_of(const aligner *al, int32_t from, chl_weight weight, int32_t to) {
  const double *alpha = al->sums.alpha.data;
  return exp(alpha[from] + log_likelihood(weight) - alpha[to]);
}

// Fills `arc_distance` and `arc_move` from the start of the source's band up to q = `last`.
static void cross_arc(const aligner *al, int32_t source, int32_t word, size_t last) {
  const double *row = row_of(al, source);
  const size_t first = al->first[source];
  const double insertion = word == CHL_EPSILON ? 0 : insertion_cost;
  double before = row[0], distance = row[0] + insertion;
  al->arc_distance[first] = distance;
  al->arc_move[first] = INSERT;
  for (size_t q = first + 1; q <= last; q++) {
    const int32_t slot = al->slots.data[q - 1];
    const double here = q - first < al->band ? row[q - first] : INFINITY;
    const double paired = before + (word != slot), inserted = here + insertion;
    const double consumed = CHL_MIN(paired, inserted), skipped = distance + (slot != CHL_EPSILON);
    al->arc_move[q] = skipped < consumed ? SKIP : inserted < paired ? INSERT : PAIR;
    al->arc_distance[q] = distance = CHL_MIN(consumed, skipped);
    before = here;
  }
}

// The q at which a state fits the hypothesis best. Where errors are many, D is almost as low for
// too few slots as for the right number, so half an error is taken off for each word (two slots)
// passed.
static size_t best_position(const aligner *al, int32_t state) {
  const double *row = row_of(al, state);
  size_t best = 0;
  for (size_t i = 1; i < al->band; i++) {
    if (row[i] - row[best] < 0.25 * (double)(i - best)) best = i;
  }
  return al->first[state] + best;
}

// Centres a state's band where its most probable predecessor is best.
static size_t place_band(const aligner *al, int32_t state) {
  const size_t latest = al->slots.size + 1 - al->band;
  if (latest == 0 || chl_fst_is_final(al->lattice, state)) return latest;
  size_t first = 0;
  int32_t likeliest = 0;
  double largest = -1;
  for (const chl_arc *in = chl_arcs_begin(&al->reversed, state);
       in != chl_arcs_end(&al->reversed, state); in++) {
    first = CHL_MAX(first, al->first[in->next]);
    const double share = share_of(al, in->next, in->weight, state);
    if (share > largest) {
      largest = share;
      likeliest = in->next;
    }
  }
  const size_t centre = best_position(al, likeliest);
  if (centre > first + al->band / 2) first = centre - al->band / 2;
  return CHL_MIN(first, latest);
}

static chl_status go_forward(aligner *al) {
  double *start = row_of(al, 0);
  for (size_t q = 1; q < al->band; q++) start[q] = start[q - 1] + (al->slots.data[q - 1] != 0);
  for (int32_t state = 1; state < al->lattice->num_states; state++) {
    if (state % 256 == 0) CHL_TRY(chl_check_interrupt());
    const size_t first = al->first[state] = place_band(al, state);
    double *row = row_of(al, state);
    for (const chl_arc *in = chl_arcs_begin(&al->reversed, state);
         in != chl_arcs_end(&al->reversed, state); in++) {
      cross_arc(al, in->next, in->olabel, first + al->band - 1);
      const double share = share_of(al, in->next, in->weight, state);
      for (size_t i = 0; i < al->band; i++) row[i] += share * al->arc_distance[first + i];
    }
  }
  return CHL_OK;
}

static chl_status add_to_bin(aligner *al, size_t q, int32_t word, double mass, int32_t begin,
                             int32_t end) {
  const int32_t key[] = {(int32_t)q - 1, word};
  int32_t id;
  CHL_TRY(chl_intern_add(&id, &al->tally_ids, key, sizeof key));
  if ((size_t)id == al->tallies.size) {
    CHL_TRY(chl_vec_push(&al->tallies, (tally){.slot = key[0], .word = word}));
  }
  tally *sum = &al->tallies.data[id];
  sum->mass += mass;
  sum->begin += mass * begin;
  sum->end += mass * end;
  return CHL_OK;
}

// Moves an arc's share of its destination's probability into `spare_row`.
static chl_status return_along(aligner *al, int32_t source, const chl_arc *arc) {
  const double *arriving = row_of(al, arc->next);
  const size_t from = al->first[source], to = al->first[arc->next];
  const int32_t begin = al->times[source];
  const int32_t end = begin + (int32_t)chl_arc_frames(al->lattice, arc).size;
  size_t used = al->band;
  while (used > 0 && arriving[used - 1] == 0) used--;
  if (used == 0) return CHL_OK;
  cross_arc(al, source, arc->olabel, to + used - 1);
  const double share = share_of(al, source, arc->weight, arc->next);
  double mass = 0;
  for (size_t q = to + used; q-- > from;) {
    if (q >= to) mass += share * arriving[q - to];
    if (mass == 0) continue;
    const bool paired = al->arc_move[q] == PAIR;
    if (al->arc_move[q] == SKIP || q - paired >= from + al->band) {
      CHL_TRY(add_to_bin(al, q, CHL_EPSILON, mass, end, end));
      continue;
    }
    if (paired) CHL_TRY(add_to_bin(al, q, arc->olabel, mass, begin, end));
    al->spare_row[q - paired - from] += mass;
    mass = 0;
  }
  return CHL_OK;
}

// The probability in the outer eighths of a state's band, where the hypothesis goes on beyond them.
static double mass_at_edges(const aligner *al, int32_t state) {
  const double *row = row_of(al, state);
  const size_t first = al->first[state];
  double mass = 0;
  for (size_t i = 0; i <= al->band / 8; i++) {
    if (first > 0) mass += row[i];
    if (first + al->band <= al->slots.size) mass += row[al->band - 1 - i];
  }
  return mass;
}

static chl_status go_back(aligner *al) {
  const size_t row_bytes = al->band * sizeof(double);
  const int32_t final = al->lattice->num_states - 1;
  memset(row_of(al, final), 0, row_bytes);
  row_of(al, final)[al->band - 1] = 1;
  for (int32_t state = final - 1; state >= 0; state--) {
    memset(al->spare_row, 0, row_bytes);
    for (const chl_arc *arc = chl_arcs_begin(al->lattice, state);
         arc != chl_arcs_end(al->lattice, state); arc++) {
      CHL_TRY(return_along(al, state, arc));
    }
    memcpy(row_of(al, state), al->spare_row, row_bytes);
    al->edge_mass += mass_at_edges(al, state);
  }
  double mass = 0;  // Of the paths that skip slots before their first arc.
  for (size_t q = al->band - 1; q >= 1; q--) {
    mass += row_of(al, 0)[q];
    if (mass > 0) CHL_TRY(add_to_bin(al, q, CHL_EPSILON, mass, 0, 0));
  }
  return CHL_OK;
}

// By slot; then as Kaldi orders a bin, by falling posterior and falling word.
static int compare_tallies(const void *a, const void *b) {
  const tally *x = a, *y = b;
  if (x->slot != y->slot) return x->slot < y->slot ? -1 : 1;
  if ((float)x->mass != (float)y->mass) return x->mass > y->mass ? -1 : 1;
  return (x->word < y->word) - (x->word > y->word);
}

static chl_status fill_bins(chl_sausage *out, aligner *al) {
  if (al->tallies.size > 1)
    qsort(al->tallies.data, al->tallies.size, sizeof(tally), compare_tallies);
  CHL_TRY(chl_vec_resize(&out->bins, al->slots.size));
  CHL_TRY(chl_vec_resize(&out->entries, al->tallies.size));
  size_t i = 0;
  for (size_t slot = 0; slot < al->slots.size; slot++) {
    const size_t first = i;
    double begin = 0, end = 0;
    for (; i < al->tallies.size && (size_t)al->tallies.data[i].slot == slot; i++) {
      const tally *sum = &al->tallies.data[i];
      out->entries.data[i] =
          (chl_timed_word){sum->word, (float)sum->mass, (float)(sum->begin / sum->mass),
                           (float)(sum->end / sum->mass)};
      begin += sum->begin;
      end += sum->end;
    }
    if (i == first) return chl_fail(CHL_INVALID, "the lattice's costs underflow");
    chl_bin *bin = &out->bins.data[slot];
    *bin = (chl_bin){first, i - first, (float)begin, (float)end};
    if (slot > 0 && bin[-1].end > bin->begin) {
      bin[-1].end = bin->begin = (bin[-1].end + bin->begin) / 2;
    }
  }
  return CHL_OK;
}

static chl_status find_alphas(aligner *al) {
  CHL_TRY(chl_path_sums_init(&al->sums, al->lattice, 1, 1));
  for (size_t a = 0; a < al->sums.arc.size; a++) {
    al->sums.arc.data[a] = log_likelihood(al->lattice->arcs[a].weight);
  }
  return chl_forward_backward(&al->sums, al->lattice);
}

static chl_status align(chl_sausage *out, aligner *al) {
  const size_t num_states = (size_t)al->lattice->num_states;
  al->times = chl_arena_array(&al->arena, int32_t, num_states);
  al->first = chl_arena_array(&al->arena, size_t, num_states);
  al->rows = chl_arena_alloc(&al->arena, num_states, al->band * sizeof(double));
  al->spare_row = chl_arena_array(&al->arena, double, al->band);
  al->arc_distance = chl_arena_array(&al->arena, double, al->slots.size + 1);
  al->arc_move = chl_arena_array(&al->arena, uint8_t, al->slots.size + 1);
  CHL_TRY(al->arena.status);
  CHL_TRY(chl_lattice_latest_times(al->times, al->lattice));
  CHL_TRY(chl_fst_reverse_arcs(&al->reversed, al->lattice));
  CHL_TRY(find_alphas(al));
  CHL_TRY(go_forward(al));
  out->risk = row_of(al, al->lattice->num_states - 1)[al->band - 1];
  if (!isfinite(out->risk)) return chl_fail(CHL_INVALID, "the lattice's costs overflow");
  CHL_TRY(go_back(al));
  out->band_is_narrow = al->edge_mass > 1e-3;
  return fill_bins(out, al);
}

chl_status chl_lattice_sausage(chl_sausage *out, const chl_fst *lattice, chl_span slots,
                               size_t band) {
  aligner al = {.lattice = lattice, .slots = slots, .band = slots.size + 1};
  // A lone state is both start and final, so its band must hold the first slot and the last.
  if (lattice->num_states > 1) al.band = CHL_MIN(al.band, band);
  const chl_status status = align(out, &al);
  chl_arena_clear(&al.arena);
  chl_path_sums_clear(&al.sums);
  chl_fst_clear(&al.reversed);
  chl_intern_clear(&al.tally_ids);
  chl_vec_clear(&al.tallies);
  return status;
}

void chl_sausage_clear(chl_sausage *sausage) {
  chl_vec_clear(&sausage->bins);
  chl_vec_clear(&sausage->entries);
  *sausage = (chl_sausage){0};
}
