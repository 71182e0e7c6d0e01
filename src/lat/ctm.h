// CTM: a line for each word or phone, with its times and perhaps a confidence.
#ifndef CHL_LAT_CTM_H
#define CHL_LAT_CTM_H

#include "io/output.h"
#include "lat/sausage.h"

typedef struct {
  double begin, duration;  // In seconds.
  int32_t label;
  const float *confidence;  // NULL if there is none.
} chl_ctm_line;

// Adds "key 1 begin duration label [confidence]" to the output's buffer. Reals have `digits`
// decimals.
void chl_write_ctm_line(chl_output *out, const char *key, chl_ctm_line line, int digits);

typedef struct {
  float frame_shift;  // Seconds a frame.
  int digits;
  bool has_confidences;
} chl_ctm_format;

// Adds a line for each word.
void chl_write_ctm(chl_output *out, const char *key, const chl_timed_words *words,
                   chl_ctm_format format);

// Replaces `out` with the words of a compact lattice that is one path, each with the frames of its
// arc and a posterior of 1. `keep_silence` also lists the wordless arcs, as word 0.
CHL_MUST_USE chl_status chl_path_timed_words(chl_timed_words *out, const chl_fst *path,
                                             bool keep_silence);

#endif
