// Beam search with no graph: tokens walk a prefix tree of the vocabulary, and the LM scores a word
// when it ends (Ney and Ortmanns, "Dynamic programming search for continuous speech recognition",
// 1999). A link's input is its column plus 1, and a word lies on the first link after its end.
#ifndef CHL_SEARCH_LEXICON_SEARCH_H
#define CHL_SEARCH_LEXICON_SEARCH_H

#include "chainlat/decoder.h"
#include "search/boost.h"
#include "search/trellis.h"

typedef struct chl_lexicon_search chl_lexicon_search;

// Borrows both.
CHL_MUST_USE chl_status chl_lexicon_search_new(chl_lexicon_search **out,
                                               const chl_vocabulary *vocabulary,
                                               chl_trellis *trellis);
void chl_lexicon_search_free(chl_lexicon_search *search);

// The trellis must just have been started. `boost` may be NULL.
CHL_MUST_USE chl_status chl_lexicon_search_start(chl_lexicon_search *search,
                                                 const chl_search_options *options,
                                                 const chl_boost *boost);

// Takes one frame, with no NaN. Some token always survives.
CHL_MUST_USE chl_status chl_lexicon_search_advance(chl_lexicon_search *search, const float *scores);

// The word that a token of the frontier would end if it ended now, or 0.
CHL_MUST_USE chl_status chl_lexicon_search_pending_word(int32_t *word, chl_lexicon_search *search,
                                                        size_t index);

// Joins the tokens that may end a sentence to the trellis's end. Returns CHL_END, and changes
// nothing, if there are none.
CHL_MUST_USE chl_status chl_lexicon_search_finish(chl_lexicon_search *search);

#endif
