#include "lat/align_words.h"

#include "fst/epsilon.h"
#include "fst/sort.h"
#include "hmm/alignment.h"
#include "lat/aligned.h"
#include "lat/prepare.h"
#include "lat/recut.h"
#include "prof/range.h"

const chl_option chl_align_words_option_table[] = {
    CHL_OPTION_IN(chl_align_words_options, silence_label, "silence-label", "0", -1, INT32_MAX,
                  "Word id for the arcs that hold silence"),
    CHL_OPTION_IN(chl_align_words_options, partial_word_label, "partial-word-label", "0", -1,
                  INT32_MAX, "Word id for the arcs that hold part of an unknown word"),
    CHL_OPTION(chl_align_words_options, reorder, "reorder", "true",
               "Whether the decoding graph put self-loops after forward transitions"),
    CHL_OPTION(chl_align_words_options, max_expand, "max-expand", "0",
               "If positive, stop once the states number 1000 plus this many times the input's"),
    CHL_OPTION(chl_align_words_options, test, "test", "false",
               "Check that each arc is one word or silence, and that the best cost is unchanged"),
    {0},
};

typedef struct {
  const chl_transition_model *model;
  const chl_word_boundaries *boundaries;
  bool reorder;
  int32_t silence_label, partial_word_label;
} word_rule;

// The word or silence that some frames begin with.
typedef struct {
  chl_phone_position first;
  size_t num_frames;
  bool is_finished;
  const char *fault;
} unit;

static const char *fault_of_position(chl_phone_position position, bool is_first) {
  const bool continues = position == CHL_PHONE_INTERNAL || position == CHL_PHONE_END;
  if (is_first) return continues ? "a word lacks its first phone" : NULL;
  return continues ? NULL : "a word lacks its last phone";
}

static chl_status measure_unit(unit *out, const word_rule *rule, chl_span frames) {
  *out = (unit){0};
  for (bool is_last_phone = false; !is_last_phone && out->num_frames < frames.size;) {
    const int32_t *ids = frames.data + out->num_frames;
    const size_t count = frames.size - out->num_frames;
    const bool is_first = out->num_frames == 0;
    const int32_t phone = chl_transition_of(rule->model, ids[0])->phone;
    chl_phone_position position;
    CHL_TRY(chl_find_phone_position(&position, rule->boundaries, phone));
    if (is_first) out->first = position;
    if (out->fault == NULL) out->fault = fault_of_position(position, is_first);

    const chl_phone_extent extent = chl_first_phone(rule->model, ids, count, rule->reorder);
    if ((!extent.is_finished && extent.num_frames < count) ||
        chl_transition_of(rule->model, ids[extent.num_frames - 1])->phone != phone) {
      out->fault = CHL_BROKEN_PHONE_FAULT;
    }
    is_last_phone = position == CHL_PHONE_END ||
                    (is_first && position != CHL_PHONE_BEGIN && position != CHL_PHONE_INTERNAL);
    out->num_frames += extent.num_frames;
    out->is_finished = is_last_phone && extent.is_finished;
  }
  return CHL_OK;
}

static chl_status cut_word(chl_piece *piece, const void *context, const chl_pending *pending) {
  const word_rule *rule = context;
  if (pending->frames.size == 0) {
    *piece = (chl_piece){CHL_EPSILON, 0, pending->words.size, "the last words have no frames"};
    return pending->is_last ? CHL_OK : CHL_END;
  }
  unit next;
  CHL_TRY(measure_unit(&next, rule, pending->frames));
  // Only a frame of what follows shows that no more self-loops belong to the unit.
  const bool takes_all = next.num_frames == pending->frames.size;
  const bool is_word = next.first == CHL_PHONE_BEGIN || next.first == CHL_PHONE_SINGLETON;
  const bool has_word = pending->words.size > 0;
  if (!pending->is_last && (takes_all || (is_word && !has_word))) return CHL_END;

  *piece = (chl_piece){.num_frames = next.num_frames, .fault = next.fault};
  if (piece->fault == NULL && !next.is_finished)
    piece->fault = "a path ends inside a word or phone";
  if (has_word && (is_word || takes_all)) {
    piece->label = pending->words.data[0];
    piece->num_words = 1;
    if (piece->fault == NULL && !is_word) piece->fault = "the last word has only silence";
  } else if (next.first == CHL_PHONE_NONWORD) {
    piece->label = rule->silence_label;
  } else {
    piece->label = rule->partial_word_label;
    if (is_word) piece->num_frames = pending->frames.size;
    if (piece->fault == NULL) piece->fault = "the last phones have no word";
  }
  return CHL_OK;
}

static chl_status test_result(const chl_fst *lattice, const word_rule *rule, double cost_before) {
  for (size_t i = 0; i < chl_fst_num_arcs(lattice); i++) {
    const chl_arc *arc = &lattice->arcs[i];
    const chl_span frames = chl_strings_get(&lattice->strings, arc->weight.string);
    unit found;
    CHL_TRY(measure_unit(&found, rule, frames));
    if (!found.is_finished || found.fault != NULL || found.num_frames != frames.size ||
        (found.first == CHL_PHONE_NONWORD && arc->ilabel != rule->silence_label)) {
      return chl_fail(CHL_INVALID, "--test: an aligned arc is not one word or silence");
    }
  }
  double cost;
  CHL_TRY(chl_lattice_best_cost(&cost, lattice));
  if (!chl_is_same_cost(cost, cost_before)) {
    return chl_fail(CHL_INVALID, "--test: the best cost went from %g to %g", cost_before, cost);
  }
  return CHL_OK;
}

chl_status chl_lattice_align_words(const char **fault, chl_fst *lattice,
                                   const chl_transition_model *model,
                                   const chl_word_boundaries *boundaries,
                                   const chl_align_words_options *options) {
  CHL_BLOCK_RANGE("align words");
  const word_rule words = {
      model, boundaries, options->reorder,
      options->silence_label != 0 ? options->silence_label : CHL_HIDDEN_SILENCE,
      options->partial_word_label != 0 ? options->partial_word_label : CHL_HIDDEN_PARTIAL_WORD};
  const chl_cut_rule rule = {
      .cut = cut_word, .context = &words, .model = model, .max_expand = options->max_expand};
  double cost_before = 0;
  CHL_TRY(chl_lattice_prepare_compact(lattice));
  if (options->test) CHL_TRY(chl_lattice_best_cost(&cost_before, lattice));
  CHL_TRY(chl_lattice_recut(fault, lattice, &rule));
  CHL_TRY(chl_fst_remove_epsilons(lattice));
  if (options->test && *fault == NULL) CHL_TRY(test_result(lattice, &words, cost_before));
  chl_reveal_hidden_labels(lattice);
  return chl_fst_top_sort(lattice);
}
