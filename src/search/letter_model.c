#include "search/letter_model.h"

enum { CLASSES = CHL_LETTER_CLASSES, PAIRS = CLASSES * CLASSES, TRIPLES = PAIRS * CLASSES };

// Bytes that no word has take the last class.
static void assign_classes(chl_letter_model *model, const chl_tree_entries *words) {
  bool is_used[256] = {0};
  for (size_t i = 0; i < words->symbols.size; i++) is_used[words->symbols.data[i]] = true;
  for (int byte = 1, used = 0; byte < 256; byte++) {
    model->classes[byte] = is_used[byte] ? 1 + used++ % (CLASSES - 2) : CLASSES - 1;
  }
  model->classes[0] = 0;
}

static bool is_seen(const float *counts) {
  static const uint8_t none[CLASSES * sizeof(float)];
  return memcmp((const uint8_t *)counts, none, sizeof none) != 0;
}

static void add_counts(float *sums, const float *counts) {
  for (int i = 0; i < CLASSES; i++) sums[i] += counts[i];
}

// Turns a context's counts into probabilities. Those of the shorter context weigh as much as there
// are kinds of event here.
static void smooth(float *counts, const float *shorter) {
  float total = 0, kinds = 0;
  for (int i = 0; i < CLASSES; i++) {
    total += counts[i];
    kinds += counts[i] > 0;
  }
  if (kinds == 0) kinds = 1;
  for (int i = 0; i < CLASSES; i++) counts[i] = (counts[i] + kinds * shorter[i]) / (total + kinds);
}

chl_status chl_letter_model_estimate(chl_letter_model *out, const chl_tree_entries *words) {
  assign_classes(out, words);
  out->costs.size = 0;
  CHL_TRY(chl_vec_resize_zeroed(&out->costs, TRIPLES));
  float *triples = out->costs.data, pairs[PAIRS] = {0}, singles[CLASSES] = {0}, uniform[CLASSES];
  for (size_t w = 0; w < words->entries.size; w++) {
    const chl_tree_entry *word = &words->entries.data[w];
    uint32_t trigram = 0;
    for (int32_t i = 0; i < word->length; i++) {
      trigram = (trigram * CLASSES + out->classes[words->symbols.data[word->begin + i]]) % TRIPLES;
      triples[trigram]++;
    }
    triples[trigram * CLASSES % TRIPLES]++;
  }
  for (int i = 0; i < TRIPLES; i += CLASSES) {
    if (is_seen(triples + i)) add_counts(pairs + i % PAIRS, triples + i);
  }
  for (int i = 0; i < PAIRS; i += CLASSES) add_counts(singles, pairs + i);
  for (int i = 0; i < CLASSES; i++) uniform[i] = 1.0F / CLASSES;
  smooth(singles, uniform);
  float pair_costs[PAIRS];
  for (int i = 0; i < PAIRS; i += CLASSES) smooth(pairs + i, singles);
  for (int i = 0; i < PAIRS; i++) pair_costs[i] = -logf(pairs[i]);
  for (int i = 0; i < TRIPLES; i += CLASSES) {
    if (is_seen(triples + i)) {
      smooth(triples + i, pairs + i % PAIRS);
      for (int j = i; j < i + CLASSES; j++) triples[j] = -logf(triples[j]);
    } else {
      memcpy(triples + i, pair_costs + i % PAIRS, CLASSES * sizeof *triples);
    }
  }
  return CHL_OK;
}
