// Handing a search's tokens to a job, and taking back what the job found.
#ifndef CHL_SEARCH_CUDA_HANDOVER_H
#define CHL_SEARCH_CUDA_HANDOVER_H

#include "search/cuda/tables.h"
#include "search/search.h"

static inline size_t chl_token_bytes(const chl_decoder *decoder) {
  return chl_decoder_has_graph(decoder) ? sizeof(int32_t) : sizeof(chl_token);
}

// How many tokens the search has, or else `room`.
int32_t chl_tokens_to_hand_over(const chl_search *search, int32_t room);

// What a job's tokens take up in a placer.
size_t chl_handover_bytes(const chl_decoder *decoder, int32_t num_tokens);

// Stages the search's tokens, or the cheapest that fit the room, and sets the job's fields for
// them. `nodes` receives the staged ones, for chl_take_back.
CHL_MUST_USE chl_status chl_hand_over(chl_cuda_job *job, const chl_token_node **nodes,
                                      chl_placer *placer, chl_search *search, int32_t room);

// Adds a job's links to the search's trellis, and gives it the job's tokens.
CHL_MUST_USE chl_status chl_take_back(chl_search *search, const chl_token_node *starts,
                                      int32_t num_starts, const chl_cuda_report *report,
                                      const char *results);

#endif
