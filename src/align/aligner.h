// Aligns one transcript to one recording's outputs. The public calls are in chainlat/align.h.
#ifndef CHL_ALIGN_ALIGNER_H
#define CHL_ALIGN_ALIGNER_H

#include "align/alignment.h"

// Replaces `out`, which borrows the aligner's units. Fails with CHL_INVALID if this recording
// cannot be aligned.
CHL_MUST_USE chl_status chl_align_transcript(chl_alignment *out, const chl_aligner *aligner,
                                             chl_outputs outputs, const chl_tokens *words);

#endif
