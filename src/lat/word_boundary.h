// Where each phone stands in a word: Kaldi's phones/word_boundary.int.
#ifndef CHL_LAT_WORD_BOUNDARY_H
#define CHL_LAT_WORD_BOUNDARY_H

#include "base/intern.h"
#include "base/origin.h"

typedef enum {
  CHL_PHONE_NONWORD,  // Silence or noise between words.
  CHL_PHONE_BEGIN,
  CHL_PHONE_INTERNAL,
  CHL_PHONE_END,
  CHL_PHONE_SINGLETON,  // A whole word.
} chl_phone_position;

typedef struct {
  chl_intern phones;
  CHL_VEC(chl_phone_position) positions;  // By id in `phones`.
  chl_origin origin;
} chl_word_boundaries;

// Replaces `out` with a file of lines such as "12 begin". `flags` is 0 or CHL_ALLOW_COMMANDS.
CHL_MUST_USE chl_status chl_word_boundaries_read(chl_word_boundaries *out, const char *rxfilename,
                                                 uint32_t flags);
void chl_word_boundaries_clear(chl_word_boundaries *boundaries);

// Gives CHL_INVALID if the phone is not listed.
CHL_MUST_USE chl_status chl_find_phone_position(chl_phone_position *out,
                                                const chl_word_boundaries *boundaries,
                                                int32_t phone);

#endif
