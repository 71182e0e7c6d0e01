// The lattice-free MMI objective and its derivative.
//
// Load a denominator graph once with chl_loss_new. For each minibatch, pack the numerators with a
// chl_batch, then call chl_loss_compute. Structs that begin with `size` may grow in later
// releases: set it to sizeof the struct, and zero the fields that you do not use.
#ifndef CHAINLAT_LOSS_H
#define CHAINLAT_LOSS_H

#include <stddef.h>
#include <stdint.h>

#include "chainlat/status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct chl_fst chl_fst;
typedef struct chl_supervision chl_supervision;

// Collects the numerators of a minibatch. It needs no graph and no device.
typedef struct chl_batch chl_batch;

// What the workspace size and the launched work depend on. A shape serves every minibatch with as
// many sequences, no longer ones, and no more numerator cells.
typedef struct {
  int32_t sequences;
  int32_t frames;           // Of the longest sequence.
  int64_t numerator_cells;  // The numerators' share of the workspace grows with this.
} chl_batch_shape;

CHL_API CHL_MUST_USE chl_status chl_batch_new(chl_batch **out, int32_t num_pdfs);
CHL_API void chl_batch_free(chl_batch *batch);

// Forgets the sequences and keeps the memory.
CHL_API void chl_batch_reset(chl_batch *batch);

// Appends one sequence. `numerator` is an acceptor whose labels are pdf + 1, or 0 for epsilon;
// `deriv_weights` is NULL or has `frames` entries. A failure leaves the batch as it was.
CHL_API CHL_MUST_USE chl_status chl_batch_add_graph(chl_batch *batch, const chl_fst *numerator,
                                                    int32_t frames, float weight,
                                                    const float *deriv_weights);

// Appends every sequence of a supervision of any kind, merged or not. `deriv_weights` is NULL or
// in Kaldi's order, frame * num_sequences + sequence.
CHL_API CHL_MUST_USE chl_status chl_batch_add_supervision(chl_batch *batch,
                                                          const chl_supervision *supervision,
                                                          const float *deriv_weights);

CHL_API chl_batch_shape chl_batch_get_shape(const chl_batch *batch);

// Lends the packed minibatch until `batch` next changes. The bytes hold no pointers, so they can be
// copied to a device or another process, to an address aligned to 16. Their layout is private to a
// release: they are not for storing.
CHL_API CHL_MUST_USE chl_status chl_batch_pack(const void **bytes, size_t *size, chl_batch *batch);

// A denominator graph, prepared for one back end. Calls on one chl_loss must not overlap on the
// host; on CUDA their queued work may, given a workspace each.
typedef struct chl_loss chl_loss;

enum {
  CHL_BACKEND_AUTO = 0,  // CUDA if a GPU is usable, else CPU.
  CHL_BACKEND_CPU = 1,
  CHL_BACKEND_CUDA = 2,
  CHL_BACKEND_REFERENCE = 3,  // Plain float64 on the host: slow, for checking the others.
};

typedef struct {
  uint32_t size;
  int32_t backend;      // CHL_BACKEND_*.
  int32_t cuda_device;  // The ordinal that CUDA and torch use.
  int32_t num_threads;  // For the CPU back end; 0 means one.
  // 0: Kaldi's denominator for chunks, which may start and end in any state. Otherwise, for whole
  // utterances: paths run from the start state to a final state and pay its cost, outputs are not
  // clamped, and the leaky-HMM coefficient and out_of_range_regularize have no effect.
  int32_t exact;
} chl_loss_config;

// `denominator` has labels pdf + 1 and no epsilons; it is not needed after the call.
CHL_API CHL_MUST_USE chl_status chl_loss_new(chl_loss **out, const chl_fst *denominator,
                                             int32_t num_pdfs, const chl_loss_config *config);
CHL_API void chl_loss_free(chl_loss *loss);

// The back end in use; never CHL_BACKEND_AUTO.
CHL_API int32_t chl_loss_backend(const chl_loss *loss);

typedef struct {
  uint32_t size;
  float leaky_hmm_coefficient;
  float l2_regularize;
  float out_of_range_regularize;  // Penalises the square of an output's excess over +-30.
  uint64_t memory_limit;  // Bytes of workspace, kept by recomputing from checkpoints; 0 for none.
} chl_loss_options;

enum { CHL_FLOAT32 = 0, CHL_FLOAT16 = 1, CHL_BFLOAT16 = 2 };

// A borrowed [sequences, frames, pdfs] array whose pdfs are contiguous. Strides count elements.
typedef struct {
  void *data;
  int32_t type;  // CHL_FLOAT32, CHL_FLOAT16 or CHL_BFLOAT16.
  int64_t sequence_stride;
  int64_t frame_stride;
} chl_tensor;

// A sequence that fails gets a zero derivative and an objective of -10 a frame.
enum {
  CHL_SEQUENCE_OK = 0,
  CHL_SEQUENCE_NOT_FINITE = 1,  // One of its outputs is NaN or infinite.
  CHL_SEQUENCE_NO_PATH = 2,     // Its numerator, or the denominator, has no path of its length.
  CHL_SEQUENCE_BAD_SHAPE = 3,   // It does not fit the call's shape, or the graph's pdfs.
};

// The derivative is that of objective + l2_term + out_of_range_term, taking the denominator's
// clamp as the identity, and then scaled by any derivative weights.
typedef struct {
  double objective;          // Supervision weight * (log p numerator - log p denominator).
  double l2_term;            // Not positive.
  double out_of_range_term;  // Not positive.
  double weight;             // Supervision weight * frames.
  int32_t status;            // CHL_SEQUENCE_*.
  int32_t frames;
} chl_sequence_result;

// Every pointer here is to memory of the back end's device. Derivatives are written for all
// shape.frames frames, as zeros past the end of a sequence, and must not overlap the outputs.
typedef struct {
  uint32_t size;
  chl_batch_shape shape;
  const void *packed;      // From chl_batch_pack.
  const int32_t *lengths;  // Optional: replaces the packed number of frames of each sequence.
  chl_tensor outputs;
  chl_tensor derivative;         // Optional.
  chl_tensor xent_derivative;    // Optional: weighted numerator posteriors.
  chl_sequence_result *results;  // One for each sequence.
  void *workspace;               // Aligned to 16; its contents do not matter.
  size_t workspace_size;
  void *stream;  // A CUstream or cudaStream_t of the device's primary context.
} chl_loss_call;

// Fails with CHL_LIMIT, naming the least that would do, if options->memory_limit is too small.
CHL_API CHL_MUST_USE chl_status chl_loss_workspace_size(size_t *out, const chl_loss *loss,
                                                        const chl_loss_options *options,
                                                        const chl_batch_shape *shape);

// Allocates nothing. On CUDA it only queues work on call->stream, so a CUDA graph can capture it.
// The same input gives the same bits on every run of a back end, whatever the thread count.
CHL_API CHL_MUST_USE chl_status chl_loss_compute(chl_loss *loss, const chl_loss_options *options,
                                                 const chl_loss_call *call);

#ifdef __cplusplus
}
#endif

#endif
