// L, the transducer from phones to words, with optional silence before and after each word.
#ifndef CHL_LANG_LEXICON_FST_H
#define CHL_LANG_LEXICON_FST_H

#include "lang/lang.h"

// Replaces `out` with Kaldi's L.fst or, if `disambiguate`, L_disambig.fst, sorted by output label.
CHL_MUST_USE chl_status chl_make_lexicon_fst(chl_fst *out, const chl_lang *lang, bool disambiguate);

#endif
