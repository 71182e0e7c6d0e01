// Error rates: how a hypothesis differs from its reference.
//
// Tokens are any integers, standing for words or characters. The results are exact, and errors are
// divided among the kinds as Kaldi's compute-wer divides them. Time is about the length plus the
// square of the number of errors.
#ifndef CHAINLAT_SCORE_H
#define CHAINLAT_SCORE_H

#include <stddef.h>
#include <stdint.h>

#include "chainlat/status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
  int64_t substitutions, deletions, insertions;
} chl_edit_counts;

// Counts the fewest edits that turn the reference into the hypothesis, in linear memory.
CHL_API CHL_MUST_USE chl_status chl_edits_count(chl_edit_counts *out, const int32_t *reference,
                                                size_t reference_length, const int32_t *hypothesis,
                                                size_t hypothesis_length);

enum {
  CHL_EDIT_CORRECT = 0,       // A token of each, and they are equal.
  CHL_EDIT_SUBSTITUTION = 1,  // A token of each, and they differ.
  CHL_EDIT_DELETION = 2,      // A token of the reference alone.
  CHL_EDIT_INSERTION = 3,     // A token of the hypothesis alone.
};

// Lists those edits from first to last, each a CHL_EDIT_*. Release them with chl_buffer_free. With
// e errors, memory is linear in the length plus about 8 MB and e * e / 128 bytes.
CHL_API CHL_MUST_USE chl_status chl_edits_align(uint8_t **out, size_t *count,
                                                const int32_t *reference, size_t reference_length,
                                                const int32_t *hypothesis,
                                                size_t hypothesis_length);

#ifdef __cplusplus
}
#endif

#endif
