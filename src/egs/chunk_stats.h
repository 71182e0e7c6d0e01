// How well the chunks of a run covered its utterances.
#ifndef CHL_EGS_CHUNK_STATS_H
#define CHL_EGS_CHUNK_STATS_H

#include "egs/chunks.h"
#include "egs/tally.h"

// A zeroed struct is empty.
typedef struct {
  int64_t num_utterances, num_chunks;
  int64_t input_frames, chunk_frames, overlap_frames;
  chl_length_tally widths;
} chl_chunk_stats;

CHL_MUST_USE chl_status chl_chunk_stats_add(chl_chunk_stats *stats, const chl_chunks *chunks,
                                            int32_t num_frames);
CHL_MUST_USE chl_status chl_chunk_stats_log(const chl_chunk_stats *stats);
void chl_chunk_stats_clear(chl_chunk_stats *stats);

#endif
