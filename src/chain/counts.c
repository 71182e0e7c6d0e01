#include "chain/counts.h"

#include <math.h>

#include "io/token.h"

chl_status chl_check_counts(chl_counts counts) {
  if (!isfinite(counts.weight)) {
    return chl_fail(CHL_INVALID, "the supervision's weight is not finite");
  }
  if (counts.num_sequences < 1 || counts.frames_per_sequence < 1 ||
      chl_total_frames(counts) > INT32_MAX) {
    return chl_fail(CHL_INVALID, "a supervision cannot have %d sequences of %d frames",
                    counts.num_sequences, counts.frames_per_sequence);
  }
  return CHL_OK;
}

chl_status chl_add_counts(chl_counts *total, chl_counts member) {
  CHL_TRY(chl_check_counts(member));
  if (total->num_sequences == 0) {
    *total = member;
    return CHL_OK;
  }
  if (member.weight != total->weight) {
    return chl_fail(CHL_INVALID, "cannot merge a supervision of weight %g with those of weight %g",
                    (double)member.weight, (double)total->weight);
  }
  if (member.frames_per_sequence != total->frames_per_sequence) {
    return chl_fail(CHL_INVALID, "cannot merge sequences of %d frames with those of %d",
                    member.frames_per_sequence, total->frames_per_sequence);
  }
  if (chl_total_frames(*total) + chl_total_frames(member) > INT32_MAX) {
    return chl_fail(CHL_LIMIT, "a minibatch cannot have more than %d frames", INT32_MAX);
  }
  total->num_sequences += member.num_sequences;
  return CHL_OK;
}

chl_status chl_read_counts(chl_counts *counts, chl_input *in) {
  CHL_TRY(chl_expect_token(in, "<Weight>"));
  CHL_TRY(chl_read_float(&counts->weight, in));
  CHL_TRY(chl_expect_token(in, "<NumSequences>"));
  CHL_TRY(chl_read_int32(&counts->num_sequences, in));
  CHL_TRY(chl_expect_token(in, "<FramesPerSeq>"));
  CHL_TRY(chl_read_int32(&counts->frames_per_sequence, in));
  return chl_check_counts(*counts);
}

void chl_write_counts(chl_output *out, chl_counts counts) {
  chl_write_token(out, "<Weight>");
  chl_write_float(out, counts.weight);
  chl_write_token(out, "<NumSequences>");
  chl_write_int32(out, counts.num_sequences);
  chl_write_token(out, "<FramesPerSeq>");
  chl_write_int32(out, counts.frames_per_sequence);
}
