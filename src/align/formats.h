// The ways to write an alignment. Each adds to the output's buffer, and leaves a failure of the
// output in its status.
#ifndef CHL_ALIGN_FORMATS_H
#define CHL_ALIGN_FORMATS_H

#include "align/alignment.h"
#include "io/output.h"

typedef struct {
  const chl_alignment *alignment;
  const char *key;
  chl_alignment_style style;  // With the defaults filled in.
} chl_aligned_recording;

typedef chl_status chl_alignment_writer(chl_output *out, const chl_aligned_recording *recording);

typedef struct {
  const char *name, *other_name;
  const char *extension;
  bool holds_one_recording;
  chl_alignment_writer *write;
} chl_alignment_form;

// Ignores case. Fails with CHL_INVALID, listing the names.
CHL_MUST_USE chl_status chl_find_alignment_form(const chl_alignment_form **out, const char *name);

chl_alignment_writer chl_write_textgrid, chl_write_srt, chl_write_webvtt;
chl_alignment_writer chl_write_segments, chl_write_segment_text, chl_write_mismatches,
    chl_write_fit;

// For the writers. A time in seconds, with as many decimals as the frame shift needs, from 2 to 6.
void chl_write_seconds(chl_output *out, const chl_alignment *alignment, int32_t frames);

// Takes the next character of a word that is to be shown: one that is a control, or not UTF-8,
// becomes U+FFFD, since readers refuse the whole file for it.
void chl_write_shown_letter(chl_output *out, const char **text);

#endif
