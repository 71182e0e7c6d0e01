// A decoder: all that its searches share. It has a vocabulary or a graph.
#ifndef CHL_SEARCH_DECODER_H
#define CHL_SEARCH_DECODER_H

#include "chainlat/decoder.h"
#include "io/symbols.h"
#include "search/frozen_graph.h"
#include "search/vocabulary.h"

// A zeroed one is empty.
struct chl_decoder {
  chl_lm lm;
  chl_vocabulary vocabulary;

  chl_frozen_graph graph;
  chl_symbols words;        // Of the graph. It may be empty.
  bool takes_more_columns;  // With no model, the graph need not use the last ones.

  int32_t num_columns;
  char column_owner[sizeof(chl_origin) + 32];  // For messages: what needs that many.
  CHL_VEC(bool) is_silent;                     // By input label.
};

static inline bool chl_decoder_has_graph(const chl_decoder *decoder) {
  return decoder->vocabulary.units == NULL;
}

// Borrows the units. `decoder->lm` has been read, or is zeroed for none.
CHL_MUST_USE chl_status chl_decoder_set_units(chl_decoder *decoder, const chl_units *units);

// As chl_decoder_from_graph. `decoder->graph` has been frozen with the same model, and
// `decoder->words` has been read, or is zeroed for none.
CHL_MUST_USE chl_status chl_decoder_use_graph(chl_decoder *decoder,
                                              const chl_transition_model *model, chl_span silence);
// Freezes the graph first.
CHL_MUST_USE chl_status chl_decoder_set_graph(chl_decoder *decoder, const chl_fst *graph,
                                              const chl_transition_model *model, chl_span silence);

void chl_decoder_clear(chl_decoder *decoder);

chl_search_options chl_default_search_options(const chl_decoder *decoder);
// Gives CHL_INVALID, naming the option.
CHL_MUST_USE chl_status chl_check_search_options(const chl_search_options *options,
                                                 const chl_decoder *decoder);

#endif
