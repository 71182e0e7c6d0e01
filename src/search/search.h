// One utterance's search, of either kind. chainlat/decoder.h declares what can be done with it.
#ifndef CHL_SEARCH_SEARCH_H
#define CHL_SEARCH_SEARCH_H

#include "base/number.h"
#include "fst/paths.h"
#include "search/decoder.h"
#include "search/graph_search.h"
#include "search/lexicon_search.h"
#include "search/outputs.h"
#include "search/transcript.h"

typedef enum { CHL_SEARCH_IDLE, CHL_SEARCH_RUNNING, CHL_SEARCH_FINISHED } chl_search_stage;

struct chl_search {
  const chl_decoder *decoder;
  chl_lexicon_search *lexicon;  // One of these two is NULL.
  chl_graph_search *graph;
  chl_search_options options;
  const chl_boost *boost;

  chl_search_stage stage;
  int64_t num_frames;  // That it was fed.
  bool is_stuck;       // No token could take some frame, so those from there on were ignored.
  bool is_complete;
  bool is_narrowed;              // It outgrew its room on a GPU.
  bool is_in_batch;              // Only while a batch is being checked.
  char refusal[CHL_FAULT_SIZE];  // Why a batch left it as it was.
  chl_trellis trellis;
  size_t prune_at;  // A number of links.

  chl_transcript transcript;
  chl_transcript_place settled;  // The transcript as far as the trellis's settled node.
  chl_ints alignment;            // The inputs that far, if a lattice is kept.
  chl_intern new_words;          // Numbered after the vocabulary's, once the search is finished.

  chl_fst lattice;  // Determinised. It is made when first needed.
  bool has_lattice;
  chl_path_search *nbest;

  chl_floats normalized;
  chl_ints links;
  chl_chars spelling;
  char number[CHL_NUMBER_SIZE];
};

// The checks of chl_search_feed that need no values.
CHL_MUST_USE chl_status chl_search_check_chunk(const chl_search *search, int32_t frames,
                                               int32_t columns);

// Whether its outputs are made log-probabilities first.
static inline bool chl_search_normalizes(const chl_search *search) {
  return search->lexicon != NULL && search->decoder->vocabulary.units->topology == CHL_UNITS_CTC;
}

// Prunes the trellis if it has grown enough.
CHL_MUST_USE chl_status chl_search_prune_if_due(chl_search *search);

// Finishes a search whose trellis has its end. `can_end` is whether a sentence may end there.
CHL_MUST_USE chl_status chl_search_conclude(chl_search *search, bool can_end);

// The text of a link's word, other than CHL_SPELLED_WORD. It is lent until the next call.
const char *chl_search_link_word(chl_search *search, int32_t word);

// Sets `search->spelling` to the text of the units.
CHL_MUST_USE chl_status chl_search_spell(chl_search *search, chl_span units);

// The id of a word outside the vocabulary, for this utterance.
CHL_MUST_USE chl_status chl_search_number_word(int32_t *id, chl_search *search, const char *text,
                                               size_t length);

// Replaces `out` with the state-level lattice of a finished search that had a lattice beam. It is
// connected and topologically sorted, and its acoustic costs are scaled. With no graph, its input
// labels have the marks of word_cuts.h.
CHL_MUST_USE chl_status chl_search_raw_lattice(chl_fst *out, chl_search *search);

#endif
