// Where to cut an utterance. Chunks come in a few fixed widths, so that they can share minibatches,
// and overlap or leave gaps as needed to cover it. All lengths are in input frames.
#ifndef CHL_EGS_CHUNKS_H
#define CHL_EGS_CHUNKS_H

#include "base/options.h"
#include "base/random.h"
#include "base/vec.h"

typedef struct {
  const char *num_frames;
  int32_t overlap;
  int32_t left_context, right_context;
  int32_t left_context_initial, right_context_final;  // Negative to use the two above.
  int32_t frame_subsampling_factor;
} chl_chunk_options;

extern const chl_option chl_chunk_option_table[];

typedef struct {
  chl_chunk_options options;
  // Distinct multiples of the subsampling factor, the principal one first. None means no cutting.
  chl_ints widths;
} chl_chunker;

CHL_MUST_USE chl_status chl_chunker_init(chl_chunker *chunker, const chl_chunk_options *options);
void chl_chunker_clear(chl_chunker *chunker);

typedef struct {
  int32_t first_frame, num_frames;
  int32_t left_context, right_context;
} chl_chunk;

typedef CHL_VEC(chl_chunk) chl_chunks;

// A chunk that is both the first and the last of its utterance.
chl_chunk chl_sole_chunk(const chl_chunk_options *options, int32_t num_frames);

// Replaces `out` with chunks in order of time: any number of the principal width and at most two of
// the others. There are none if every width exceeds `num_frames`. They begin at multiples of the
// subsampling factor, and end by the first such multiple that is not below `num_frames`.
CHL_MUST_USE chl_status chl_plan_chunks(chl_chunks *out, const chl_chunker *chunker,
                                        int32_t num_frames, chl_random *random);

// Replaces `out` with a weight for each output frame of one chunk: 1 / the chunks that hold it.
CHL_MUST_USE chl_status chl_chunk_weights(chl_floats *out, const chl_chunks *chunks, size_t index,
                                          int32_t frame_subsampling_factor);

#endif
