// Word errors between two sequences.
#ifndef CHL_LAT_EDIT_DISTANCE_H
#define CHL_LAT_EDIT_DISTANCE_H

#include "chainlat/score.h"
#include "fst/weight.h"

typedef struct {
  int64_t insertions, deletions, substitutions;
  int64_t words;  // In the reference.
} chl_word_errors;

static inline int64_t chl_total_errors(const chl_word_errors *errors) {
  return errors->insertions + errors->deletions + errors->substitutions;
}

// In per cent. With no reference words it is not finite, so it never passes for a good result.
double chl_error_rate(const chl_word_errors *errors);

void chl_add_word_errors(chl_word_errors *total, const chl_word_errors *more);

// The fewest errors that turn `reference` into `hypothesis`, divided among the three kinds as Kaldi
// divides them. Time is the length plus the square of the errors, or up to their product if the
// words repeat in short cycles. Memory is linear.
CHL_MUST_USE chl_status chl_count_word_errors(chl_word_errors *out, chl_span reference,
                                              chl_span hypothesis);

enum { CHL_EDIT_CHECKPOINT_INTERVAL = 1024 };

// Replaces `out` with the alignment that chl_count_word_errors counts, as CHL_EDIT_* from first to
// last. With e errors, memory beyond the linear is about 8 * (e * e / interval +
// interval * interval) bytes.
CHL_MUST_USE chl_status chl_list_edits(chl_bytes *out, chl_span reference, chl_span hypothesis,
                                       int32_t interval);

// The errors of a set of utterances.
typedef struct {
  chl_word_errors errors;
  int64_t sentences, wrong_sentences;
} chl_wer;

void chl_wer_add(chl_wer *wer, const chl_word_errors *sentence);

#endif
