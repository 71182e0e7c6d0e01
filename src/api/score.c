// Edits between two sequences of tokens.
#include "chainlat/score.h"

#include "lat/edit_distance.h"

chl_status chl_edits_count(chl_edit_counts *out, const int32_t *reference, size_t reference_length,
                           const int32_t *hypothesis, size_t hypothesis_length) {
  chl_word_errors errors;
  CHL_TRY(chl_count_word_errors(&errors, (chl_span){reference, reference_length},
                                (chl_span){hypothesis, hypothesis_length}));
  *out = (chl_edit_counts){errors.substitutions, errors.deletions, errors.insertions};
  return CHL_OK;
}

chl_status chl_edits_align(uint8_t **out, size_t *count, const int32_t *reference,
                           size_t reference_length, const int32_t *hypothesis,
                           size_t hypothesis_length) {
  chl_bytes edits = {0};
  const chl_status status =
      chl_list_edits(&edits, (chl_span){reference, reference_length},
                     (chl_span){hypothesis, hypothesis_length}, CHL_EDIT_CHECKPOINT_INTERVAL);
  if (status != CHL_OK) chl_vec_clear(&edits);
  *out = edits.data;
  *count = edits.size;
  return status;
}
