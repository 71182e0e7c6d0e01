// Beam search with no graph: tokens walk a prefix tree of the vocabulary, and the LM scores a word
// when it ends (Ney and Ortmanns, "Dynamic programming search for continuous speech recognition",
// 1999). A link's input is its column plus 1, and a word lies on the first link after its end.
#ifndef CHL_SEARCH_LEXICON_SEARCH_H
#define CHL_SEARCH_LEXICON_SEARCH_H

#include "chainlat/decoder.h"
#include "search/boost.h"
#include "search/expansion.h"
#include "search/token_set.h"

typedef struct chl_lexicon_search chl_lexicon_search;

// What stays the same from frame to frame, with no boost and no cache.
chl_expansion chl_expansion_for(const chl_vocabulary *vocabulary,
                                const chl_search_options *options);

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
int32_t chl_lexicon_search_pending_word(const chl_lexicon_search *search, size_t index);

// Between frames, its active tokens and their pruning are all that a search holds.
chl_token_set *chl_lexicon_search_tokens(chl_lexicon_search *search);

// Joins the tokens that may end a sentence to the trellis's end. Returns CHL_END, and changes
// nothing, if there are none.
CHL_MUST_USE chl_status chl_lexicon_search_finish(chl_lexicon_search *search);

#endif
