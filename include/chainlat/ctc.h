// The CTC loss and its gradient, with the meaning of torch.nn.functional.ctc_loss.
//
// Fill a chl_ctc_call, give it a workspace of chl_ctc_workspace_size, and call chl_ctc_forward and
// then chl_ctc_backward. The same input gives the same bits on every run of a back end.
#ifndef CHAINLAT_CTC_H
#define CHAINLAT_CTC_H

#include "chainlat/loss.h"

#ifdef __cplusplus
extern "C" {
#endif

// A back end. Threads may share one.
typedef struct chl_ctc chl_ctc;

// `config` must name a back end: CHL_BACKEND_AUTO is refused.
CHL_API CHL_MUST_USE chl_status chl_ctc_new(chl_ctc **out, const chl_loss_config *config);
CHL_API void chl_ctc_free(chl_ctc *ctc);

// A further type of chl_tensor, which only the CTC loss takes.
enum { CHL_FLOAT64 = 3 };

// A borrowed, contiguous array of integers.
typedef struct {
  const void *data;
  int32_t width;      // Bytes in each: 4 or 8.
  int32_t on_device;  // Nonzero if the array is in the GPU's memory.
} chl_ctc_integers;

// The mean is over sequences, of each loss divided by its number of labels, or by 1 if it has none.
enum { CHL_REDUCE_NONE = 0, CHL_REDUCE_MEAN = 1, CHL_REDUCE_SUM = 2 };

enum {
  CHL_CTC_CONCATENATED = 1,   // The targets follow one another, with no padding.
  CHL_CTC_ZERO_INFINITY = 2,  // An infinite loss and its gradient become zero.
  CHL_CTC_LOSS_ONLY = 4,      // No chl_ctc_backward will follow, which saves time and workspace.
};

// Pointers are to memory of the back end's device, but for the three arrays of integers.
typedef struct {
  uint32_t size;
  int32_t frames, sequences, classes;  // The shape of log_probs.
  int32_t blank;
  int32_t reduction;  // CHL_REDUCE_*.
  uint32_t flags;     // CHL_CTC_*.
  chl_tensor log_probs;
  chl_ctc_integers input_lengths, target_lengths, targets;
  int64_t num_labels;     // The most that a padded target may have, or all the concatenated ones.
  int64_t target_stride;  // From one padded target to the next.
  // One value, or with CHL_REDUCE_NONE one for each sequence. They are doubles if log_probs are,
  // and otherwise floats.
  void *loss;
  void *workspace;  // Aligned to 16.
  size_t workspace_size;
  void *stream;  // A CUstream or cudaStream_t of the device's primary context.
} chl_ctc_call;

// Reads none of the call's arrays.
CHL_API CHL_MUST_USE chl_status chl_ctc_workspace_size(size_t *out, const chl_ctc *ctc,
                                                       const chl_ctc_call *call);

// Writes call->loss. On CUDA it only queues work, and integers on the host may change as soon as it
// returns. A bad length or label is CHL_INVALID if the host can see it; otherwise its sequence gets
// a loss of NaN and a gradient of zero. The blank is not a label.
CHL_API CHL_MUST_USE chl_status chl_ctc_forward(chl_ctc *ctc, const chl_ctc_call *call);

// Writes loss_gradient * (exp(log_probs) - posteriors), which is the gradient with respect to the
// input of a log-softmax, and zeros past each sequence's end. `gradient` has the shape and type of
// log_probs. `loss_gradient` is like call->loss, with `stride` elements between values, or NULL for
// ones. `call` is as for chl_ctc_forward, with its workspace intact; its integers are not read.
CHL_API CHL_MUST_USE chl_status chl_ctc_backward(const chl_tensor *gradient, chl_ctc *ctc,
                                                 const chl_ctc_call *call,
                                                 const void *loss_gradient, int64_t stride);

#ifdef __cplusplus
}
#endif

#endif
