// The bytes of a compiled model, shared by the code that builds them and the code that loads them.
// A header is followed by the arrays of chl_lm in their order there, each padded with zeros to a
// multiple of 64 bytes. Numbers are little-endian.
#ifndef CHL_LM_IMAGE_H
#define CHL_LM_IMAGE_H

#include "lm/store.h"

typedef struct {
  char magic[8];
  uint64_t checksum;  // Of all that follows it.
  uint32_t version;
  int32_t order, num_words, num_states, start;
  uint32_t num_arcs, text_size;
  uint32_t reserved[5];
} chl_lm_header;

// Replaces `out` with a zeroed model of the header's sizes, for the caller to fill and then seal.
CHL_MUST_USE chl_status chl_lm_allocate(chl_lm *out, const chl_lm_header *sizes);
// Completes the header from `order` and `start`, and finds the special words.
void chl_lm_seal(chl_lm *lm);

// Replaces `out` with the model of an ARPA file.
CHL_MUST_USE chl_status chl_lm_compile(chl_lm *out, chl_input *in);

#endif
