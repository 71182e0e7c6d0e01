// The word errors of one lattice under many LM weights and insertion penalties.
#ifndef CHL_LAT_SCORE_H
#define CHL_LAT_SCORE_H

#include "lat/edit_distance.h"
#include "lat/wildcards.h"

// As in Kaldi's scoring scripts, acoustic costs are divided by the weight, and the penalty is then
// added for each word.
typedef struct {
  float lm_weight, penalty;
} chl_score_setting;

typedef struct {
  CHL_VEC(chl_score_setting) settings;
  chl_intern ignored;  // Wildcards, left out of hypotheses.
  bool decode_mbr;
  float beam;  // For pruning before MBR decoding.
} chl_score_plan;

// Fills `errors` for each setting. The optional `caveat` gets that of any MBR decoding, or NULL.
// The lattice may be of either kind, and loses its alignments. Fails as chl_lattice_trim does, and
// with CHL_INVALID on a cycle that the decoder cannot take.
CHL_MUST_USE chl_status chl_lattice_score(chl_word_errors *errors, const char **caveat,
                                          chl_fst *lattice, chl_span reference,
                                          const chl_score_plan *plan);

#endif
