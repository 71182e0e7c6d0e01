// What the columns of a network's outputs mean, and the way from transcripts to the loss.
//
// A chl_units holds units (phones, letters or word pieces), a lexicon and a topology: all that
// decoding and alignment need. Made from transcripts, it also holds a denominator graph, and
// compiles numerators. Any number of threads may use one, except in chl_units_set_lexicon.
#ifndef CHAINLAT_UNITS_H
#define CHAINLAT_UNITS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "chainlat/status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct chl_units chl_units;
typedef struct chl_fst chl_fst;

// The units of a CTC model, a token for each column. `blank` is the blank's name or number; if it
// is NULL, the token named <blk>, <blank>, <pad> or the like, else the first.
CHL_API CHL_MUST_USE chl_status chl_units_from_tokens(chl_units **out, const char *const *tokens,
                                                      size_t count, const char *blank);
// The same from a tokens.txt or a vocab.json.
CHL_API CHL_MUST_USE chl_status chl_units_from_tokens_file(chl_units **out, const char *rxfilename,
                                                           const char *blank, uint32_t flags);

// Replaces the lexicon with that of a file, whose phones must be units. A failure changes nothing.
CHL_API CHL_MUST_USE chl_status chl_units_set_lexicon(chl_units *units, const char *rxfilename,
                                                      uint32_t flags);

enum {
  CHL_TOPOLOGY_BIPHONE = 0,    // Chain: two columns for each unit after each other unit.
  CHL_TOPOLOGY_MONOPHONE = 1,  // Chain: two columns for each unit.
  CHL_TOPOLOGY_CTC = 2,
  CHL_TOPOLOGY_KALDI = 3,  // That of an existing tree and transition model.
};

enum { CHL_NO_UNIT_LM = -1 };

// Zero the fields that you do not use. The units are `tokens` if there are any, else the phones of
// the lexicon, else the letters of the transcripts.
typedef struct {
  uint32_t size;
  uint32_t flags;
  int32_t topology;  // CHL_TOPOLOGY_*.
  // Of the n-gram in the denominator: 0 for the default, or CHL_NO_UNIT_LM for plain CTC.
  int32_t lm_order;
  const char *lexicon;         // A file, and besides it
  const char *const *entries;  // pronunciations as "word unit unit".
  size_t num_entries;
  const char *const *tokens;
  size_t num_tokens;
  const char *blank;    // As for chl_units_from_tokens.
  bool no_silence;      // A chain model then has no optional silence.
  const char *silence;  // Its phone; by default SIL in any case, and if need be a new one.
  // For CHL_TOPOLOGY_KALDI: the tree, final.mdl or 0.trans_mdl, phones.txt, and optionally a
  // den.fst to use instead of one made from the transcripts.
  const char *tree, *model, *phones, *denominator;
} chl_units_config;

// A transcript is words parted by white space. An unknown word becomes the unit <unk>, with one
// warning for all; if most are unknown, the result is CHL_INVALID. Takes linear time.
CHL_API CHL_MUST_USE chl_status chl_units_from_transcripts(chl_units **out,
                                                           const char *const *transcripts,
                                                           size_t count,
                                                           const chl_units_config *config);

// The folder is made if need be. docs/formats.md describes it.
CHL_API CHL_MUST_USE chl_status chl_units_save(const char *folder, const chl_units *units);
CHL_API CHL_MUST_USE chl_status chl_units_load(chl_units **out, const char *folder);
CHL_API void chl_units_free(chl_units *units);

typedef struct {
  uint32_t size;
  int32_t topology;  // CHL_TOPOLOGY_*.
  int32_t num_units;
  int32_t num_outputs;                   // The columns that the network needs.
  int64_t num_words, num_unknown_words;  // In the training transcripts.
  const chl_fst *denominator;            // Lent; NULL for units made from tokens alone.
  bool exact;                            // For chl_loss_config.
} chl_units_info;

CHL_API CHL_MUST_USE chl_status chl_units_get_info(chl_units_info *out, const chl_units *units);
// Returns NULL if there is no such unit.
CHL_API const char *chl_units_name(const chl_units *units, int32_t unit);

// Replaces `out` with a transcript's numerator for chl_batch_add_graph. Its paths cost at least
// what they do in the denominator, so the objective is never positive. `least_frames` gets the
// length of the shortest, or -1 if a Kaldi denominator has none of them; `unknown_words` gets their
// number.
CHL_API CHL_MUST_USE chl_status chl_units_numerator(chl_fst *out, int32_t *least_frames,
                                                    int32_t *unknown_words, const chl_units *units,
                                                    const char *transcript);

// Writes an n-gram model of the transcripts' words, with Kneser-Ney smoothing, as an ARPA file.
CHL_API CHL_MUST_USE chl_status chl_estimate_lm(const char *wxfilename,
                                                const char *const *transcripts, size_t count,
                                                int32_t order, uint32_t flags);

#ifdef __cplusplus
}
#endif

#endif
