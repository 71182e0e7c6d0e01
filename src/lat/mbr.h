// Minimum Bayes risk decoding: the words with the lowest expected edit distance to a lattice's
// paths, with their confidences and times.
#ifndef CHL_LAT_MBR_H
#define CHL_LAT_MBR_H

#include "base/options.h"
#include "lat/sausage.h"

typedef struct {
  bool decode_mbr, print_silence;
} chl_mbr_options;

extern const chl_option chl_mbr_option_table[];

typedef struct {
  chl_timed_words words;  // Each ends no earlier than it begins, and no later than the next begins.
  chl_sausage sausage;
  const char *caveat;  // A constant text if the result is approximate; otherwise NULL.
} chl_mbr;

// Starts from `hypothesis`, or from the best path if that is NULL. The lattice may be of either
// kind; its costs must be scaled already, and it is left compact and prepared. Its paths may
// differ in length. Fails as chl_lattice_prepare does.
CHL_MUST_USE chl_status chl_lattice_mbr(chl_mbr *out, chl_fst *lattice, const chl_span *hypothesis,
                                        const chl_mbr_options *options);
void chl_mbr_clear(chl_mbr *mbr);

// Replaces `out` with the word ids alone.
CHL_MUST_USE chl_status chl_mbr_word_ids(chl_ints *out, const chl_mbr *mbr);

#endif
