// The words of a training transcript, and the units that may say each.
#ifndef CHL_GRAPH_TRANSCRIPT_H
#define CHL_GRAPH_TRANSCRIPT_H

#include "base/random.h"
#include "lang/units.h"
#include "lang/words.h"

// As chl_units_spell, but a word that cannot be spelled, or a tag such as [noise] that the lexicon
// lacks, is unknown. Its one way is then the unknown unit; with no such unit it has none.
CHL_MUST_USE chl_status chl_spell_training_word(chl_spellings *out, bool *is_unknown,
                                                const chl_units *units, chl_word word);

// Replaces `out` with one way to say the transcript, with pronunciations and silences drawn at
// their probabilities.
CHL_MUST_USE chl_status chl_draw_units(chl_ints *out, chl_spellings *scratch, chl_random *random,
                                       const chl_units *units, const char *transcript);

#endif
