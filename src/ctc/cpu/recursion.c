// The CTC loss of one sequence in vector code, with a pair of states in each lane. kernels.cmake
// compiles this file for each instruction set.
//
// Pair i has place i + 1 of a row, and place 0 stays zero, so that either recursion finds a lane's
// neighbour with an unaligned load. The forward call keeps the alphas of every SEGMENT'th frame.
// The backward call recomputes a segment at a time, which stays in the cache.
#include "base/alloc.h"
#include "base/macros.h"
#include "base/simd/lanes.h"
#include "base/simd/scaled.h"
#include "ctc/method.h"

// Mantissas are normalised every NORMALISING_PERIOD frames.
enum { SEGMENT = 16, NORMALISING_PERIOD = 8 };

// A row has a plane for each of these, and a plane holds the mantissas and then the exponents.
enum { BLANKS, LABELS, EMISSIONS };
enum { STATE_ARRAYS = 4, SAVED_ARRAYS = 6 };

// Smaller posteriors are not added to their class.
#define LEAST_POSTERIOR 0x1p-40f

typedef struct {
  const chl_ctc_job *job;
  int32_t n, frames, num_labels;
  ptrdiff_t places;  // In each array of a row.
  float blank_mantissas[SEGMENT], blank_exponents[SEGMENT];
  float *checkpoints;
  void *block;  // Holds the arrays below.
  int32_t *classes;
  float *may_skip;  // All ones where a place's label differs from the one before.
  float *alphas;
  // Only for the gradient.
  float *betas;       // A place has its label and the blank after it.
  float *saved;       // A row for each frame of the segment.
  float *posteriors;  // By class.
} recursion;

// The places of a frame's band, in whole vectors.
typedef struct {
  ptrdiff_t first, last;
} band;

// Places 0 to L + 1, between two vectors of zeros that give the outer lanes their neighbours.
static ptrdiff_t places_for(int64_t num_labels) {
  return CHL_ROUND_UP(num_labels + 2, WIDTH) + WIDTH + WIDTH;
}

static size_t num_checkpoints(const chl_ctc_call *call) {
  return call->flags & CHL_CTC_LOSS_ONLY ? 0 : (size_t)(call->frames - 1) / SEGMENT;
}

// The floats that the checkpoints of the first sequences take, given their labels.
static size_t checkpoint_floats(const chl_ctc_call *call, int64_t sequences, int64_t labels) {
  return num_checkpoints(call) * STATE_ARRAYS * (size_t)(labels + sequences * (3 * WIDTH + 1));
}

static size_t cell_bytes(const chl_ctc_call *call) {
  return checkpoint_floats(call, call->sequences, chl_ctc_label_places(call)) * sizeof(float);
}

INLINE scaled load_scaled(const float *row, ptrdiff_t places, ptrdiff_t plane, ptrdiff_t place) {
  const float *from = row + 2 * plane * places + WIDTH + place;
  return (scaled){load(from), load(from + places)};
}

INLINE void store_scaled(float *row, ptrdiff_t places, ptrdiff_t plane, ptrdiff_t place, scaled a) {
  float *to = row + 2 * plane * places + WIDTH + place;
  store(to, a.mantissa);
  store(to + places, a.exponent);
}

INLINE scaled zero_scaled(void) { return (scaled){splat(1), splat(-FLT_MAX)}; }

// Gives one blank the value 1, and every other state 0.
static void start_row(float *row, ptrdiff_t places, ptrdiff_t blank_place) {
  for (ptrdiff_t p = -WIDTH; p < places - WIDTH; p += WIDTH) {
    store_scaled(row, places, BLANKS, p, zero_scaled());
    store_scaled(row, places, LABELS, p, zero_scaled());
  }
  row[places + WIDTH + blank_place] = 0;
}

static chl_status open_recursion(recursion *self, const chl_ctc_job *job, int32_t n,
                                 bool for_gradient) {
  const chl_ctc_call *call = &job->call;
  const chl_ctc_sequence *sequence = &job->sequences[n];
  const ptrdiff_t places = places_for(sequence->num_labels);
  const ptrdiff_t class_places = CHL_ROUND_UP(call->classes, WIDTH);
  ptrdiff_t floats = (2 + STATE_ARRAYS) * places;
  if (for_gradient) floats += (STATE_ARRAYS + SEGMENT * SAVED_ARRAYS) * places + class_places;
  float *block = chl_alloc_aligned((size_t)floats, sizeof(float), CACHE_LINE);
  if (block == NULL) return CHL_NOMEM;
  *self = (recursion){
      .job = job,
      .n = n,
      .frames = sequence->frames,
      .num_labels = sequence->num_labels,
      .places = places,
      .checkpoints = (float *)job->cells + checkpoint_floats(call, n, sequence->first_label),
      .block = block,
      .classes = (int32_t *)block,
      .may_skip = block + places,
      .alphas = block + 2 * places,
  };
  const int32_t *labels = job->labels + sequence->first_label;
  for (ptrdiff_t p = 0; p < places; p++) {
    self->classes[p] = p >= 1 && p <= self->num_labels ? labels[p - 1] : call->blank;
    memset(&self->may_skip[p], p > 0 && self->classes[p] != self->classes[p - 1] ? 0xff : 0, 4);
  }
  if (!for_gradient) return CHL_OK;
  self->betas = self->alphas + STATE_ARRAYS * places;
  self->saved = self->betas + STATE_ARRAYS * places;
  self->posteriors = self->saved + places * SEGMENT * SAVED_ARRAYS;
  memset(self->posteriors, 0, (size_t)class_places * sizeof(float));
  return CHL_OK;
}

INLINE band band_at(const recursion *self, int32_t t) {
  const ptrdiff_t first = CHL_MAX(self->num_labels - self->frames + t + 1, 0);
  const ptrdiff_t last = CHL_MIN(t, self->num_labels) + 1;
  return (band){first / WIDTH * WIDTH, last / WIDTH * WIDTH};
}

INLINE const void *log_probs_at(const recursion *self, int32_t t) {
  return chl_ctc_row(&self->job->call.log_probs, self->n, t);
}

// The blank's emissions are found for a segment at once, with a frame in each lane.
static void find_blank_emissions(recursion *self, int32_t begin, int32_t end) {
  const chl_ctc_call *call = &self->job->call;
  float log_probs[SEGMENT] = {0};
  for (int32_t t = begin; t < end; t++) {
    const void *row = log_probs_at(self, t);
    log_probs[t - begin] = load_elements(row, call->log_probs.type, (size_t)call->blank, 1)[0];
  }
  for (int k = 0; k < SEGMENT; k += WIDTH) {
    const scaled x = exp_scaled(load(log_probs + k));
    store(self->blank_mantissas + k, x.mantissa);
    store(self->blank_exponents + k, x.exponent);
  }
}

INLINE scaled blank_emission(const recursion *self, int32_t t) {
  return (scaled){splat(self->blank_mantissas[t % SEGMENT]),
                  splat(self->blank_exponents[t % SEGMENT])};
}

static void normalise(float *row, ptrdiff_t places, band span) {
  for (ptrdiff_t p = span.first; p <= span.last; p += WIDTH) {
    UNROLLED_FOR (plane, 2) {
      const ptrdiff_t which = (ptrdiff_t)plane;
      store_scaled(row, places, which, p, normalised(load_scaled(row, places, which, p)));
    }
  }
}

typedef struct {
  scaled blank, label;
} pair;

// The recursion's sums for the pairs at `place`, before the emissions. Their neighbours are on
// `side`: -1 for the alphas, and 1 for the betas.
INLINE pair sum_arrivals(const float *row, ptrdiff_t places, const float *may_skip, ptrdiff_t place,
                         ptrdiff_t side) {
  const scaled blank = load_scaled(row, places, BLANKS, place);
  const scaled both = add_scaled(blank, load_scaled(row, places, LABELS, place + side));
  const bits skips = (bits)load(may_skip + place + (side > 0));
  const scaled entering = select_scaled(skips, both, blank);
  return (pair){both, add_scaled(load_scaled(row, places, LABELS, place), entering)};
}

// Moves the alphas over frame t, in place: going down, a vector's neighbour is still unchanged.
// `saved`, unless it is NULL, gets the new values and the labels' emissions.
INLINE void advance_alphas(const recursion *self, int32_t t, float *saved) {
  const band span = band_at(self, t);
  const ptrdiff_t places = self->places;
  const int32_t type = self->job->call.log_probs.type;
  const void *row = log_probs_at(self, t);
  const int32_t *classes = self->classes;
  const float *may_skip = self->may_skip;
  float *alphas = self->alphas;
  const scaled blank_x = blank_emission(self, t);
  for (ptrdiff_t p = span.last; p >= span.first; p -= WIDTH) {
    const scaled x = exp_scaled(gather(row, type, classes + p));
    const pair sums = sum_arrivals(alphas, places, may_skip, p, -1);
    const pair next = {multiply_scaled(sums.blank, blank_x), multiply_scaled(sums.label, x)};
    store_scaled(alphas, places, BLANKS, p, next.blank);
    store_scaled(alphas, places, LABELS, p, next.label);
    if (saved == NULL) continue;
    store_scaled(saved, places, BLANKS, p, next.blank);
    store_scaled(saved, places, LABELS, p, next.label);
    store_scaled(saved, places, EMISSIONS, p, x);
  }
  if (saved != NULL) store_scaled(saved, places, BLANKS, span.last + WIDTH, zero_scaled());
  if (t % NORMALISING_PERIOD == NORMALISING_PERIOD - 1) normalise(alphas, places, span);
}

// The alphas before frame `t`, which is a positive multiple of SEGMENT.
static float *checkpoint(const recursion *self, int32_t t) {
  return self->checkpoints + self->places * STATE_ARRAYS * (t / SEGMENT - 1);
}

static size_t row_bytes(const recursion *self) {
  return (size_t)self->places * STATE_ARRAYS * sizeof(float);
}

static chl_status forward(const chl_ctc_job *job, int32_t n) {
  recursion self;
  CHL_TRY(open_recursion(&self, job, n, false));
  const bool keeps = num_checkpoints(&job->call) > 0;
  start_row(self.alphas, self.places, 1);
  for (int32_t begin = 0; begin < self.frames; begin += SEGMENT) {
    const int32_t end = CHL_MIN(begin + SEGMENT, self.frames);
    if (keeps && begin > 0) memcpy(checkpoint(&self, begin), self.alphas, row_bytes(&self));
    find_blank_emissions(&self, begin, end);
    for (int32_t t = begin; t < end; t++) advance_alphas(&self, t, NULL);
  }
  const scaled total =
      sum_arrivals(self.alphas, self.places, self.may_skip, self.num_labels + 1, -1).blank;
  chl_ctc_set_likelihood(&job->sequences[n], &job->call, total.mantissa[0], total.exponent[0],
                         -FLT_MAX);
  chl_free(self.block);
  return CHL_OK;
}

// The cap matters only once exponents are too large to be exact.
INLINE vec posterior(scaled alpha, scaled beta, scaled inverse_likelihood) {
  const vec exponent = alpha.exponent + beta.exponent + inverse_likelihood.exponent;
  return alpha.mantissa * beta.mantissa * inverse_likelihood.mantissa *
         power_of_two(at_most(exponent, 60));
}

// Moves the betas over frame t, and adds its posteriors to their classes. Returns their sum.
static float retreat_betas(const recursion *self, int32_t t, const float *saved) {
  const band span = band_at(self, t);
  const ptrdiff_t places = self->places;
  const chl_ctc_sequence *sequence = &self->job->sequences[self->n];
  const scaled inverse = {splat((float)(1 / sequence->mantissa)),
                          splat((float)-sequence->exponent)};
  const scaled blank_x = blank_emission(self, t);
  const float *may_skip = self->may_skip;
  const int32_t *classes = self->classes;
  float *betas = self->betas, *posteriors = self->posteriors;
  vec blank_sum = {0}, label_sum = {0};
  for (ptrdiff_t p = span.first; p <= span.last; p += WIDTH) {
    const pair sums = sum_arrivals(betas, places, may_skip, p, 1);
    const scaled x = load_scaled(saved, places, EMISSIONS, p);
    store_scaled(betas, places, BLANKS, p, multiply_scaled(sums.blank, blank_x));
    store_scaled(betas, places, LABELS, p, multiply_scaled(sums.label, x));
    blank_sum += posterior(load_scaled(saved, places, BLANKS, p + 1), sums.blank, inverse);
    const vec shares = posterior(load_scaled(saved, places, LABELS, p), sums.label, inverse);
    if (!any_lane((bits)(shares > LEAST_POSTERIOR))) continue;
    label_sum += shares;
    UNROLLED_FOR (k, WIDTH) posteriors[classes[p + k]] += shares[k];
  }
  if (t % NORMALISING_PERIOD == 0) normalise(betas, places, span);
  const float blanks = sum_lanes(blank_sum);
  posteriors[self->job->call.blank] += blanks;
  return blanks + sum_lanes(label_sum);
}

INLINE vec gradient_of(vec log_probs, const float *posteriors, float normaliser, float scale) {
  return (exp_vector(log_probs) - load(posteriors) * normaliser) * scale;
}

// Leaves zeros in self->posteriors.
static void write_gradient(const recursion *self, int32_t t, float total, float scale) {
  const void *from = log_probs_at(self, t);
  void *to = chl_ctc_row(&self->job->gradient, self->n, t);
  const int32_t type = self->job->gradient.type;
  const size_t classes = (size_t)self->job->call.classes, whole = classes / WIDTH * WIDTH;
  float *posteriors = self->posteriors;
  const float normaliser = 1 / total;
  for (size_t c = 0; c < whole; c += WIDTH) {
    const vec y = load_elements(from, type, c, WIDTH);
    store_elements(to, type, c, WIDTH, gradient_of(y, posteriors + c, normaliser, scale));
    store(posteriors + c, (vec){0});
  }
  if (whole == classes) return;
  const vec y = load_last(from, type, whole, classes - whole);
  store_last(to, type, whole, classes - whole,
             gradient_of(y, posteriors + whole, normaliser, scale));
  store(posteriors + whole, (vec){0});
}

static chl_status backward(const chl_ctc_job *job, int32_t n) {
  recursion self;
  CHL_TRY(open_recursion(&self, job, n, true));
  const float scale = (float)chl_ctc_gradient_scale(job, n);
  const ptrdiff_t saved_floats = SAVED_ARRAYS * self.places;
  start_row(self.betas, self.places, self.num_labels);
  for (int32_t end = self.frames, begin; end > 0; end = begin) {
    begin = (end - 1) / SEGMENT * SEGMENT;
    if (begin == 0) {
      start_row(self.alphas, self.places, 1);
    } else {
      memcpy(self.alphas, checkpoint(&self, begin), row_bytes(&self));
    }
    find_blank_emissions(&self, begin, end);
    for (int32_t t = begin; t < end; t++) {
      advance_alphas(&self, t, self.saved + (t - begin) * saved_floats);
    }
    for (int32_t t = end - 1; t >= begin; t--) {
      const float total = retreat_betas(&self, t, self.saved + (t - begin) * saved_floats);
      write_gradient(&self, t, total, scale);
    }
  }
  chl_free(self.block);
  return CHL_OK;
}

const chl_ctc_method WITH_ISA(chl_ctc_vector) = {cell_bytes, forward, backward};
