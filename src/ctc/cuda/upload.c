// The driver takes a copy of pageable memory before it returns, and does not wait for the stream if
// there are at most 64 KB. So the integers go in pieces, through a buffer on the stack.
#include "ctc/cuda/upload.h"

#include "gpu/memory.h"
#include "gpu/stream.h"

enum { PIECE_WORDS = 8192 };

typedef struct {
  chl_gpu_stream stream;
  int32_t *destination;  // Of the first word.
  size_t count;
  int32_t words[PIECE_WORDS];
} piece;

static chl_status flush(piece *self) {
  const size_t count = self->count;
  self->count = 0;
  CHL_TRY(chl_gpu_upload(self->destination, self->words, count * sizeof(int32_t), self->stream));
  self->destination += count;
  return CHL_OK;
}

// Sends `rows` runs of `count` integers, which lie `stride` apart. One that 32 bits cannot hold
// becomes -1, which is neither a length nor a label.
static chl_status send(piece *self, int32_t *destination, chl_ctc_integers *array, int64_t rows,
                       int64_t count, int64_t stride) {
  if (array->on_device) return CHL_OK;
  if (destination != self->destination + self->count) {
    CHL_TRY(flush(self));
    self->destination = destination;
  }
  for (int64_t row = 0; row < rows; row++) {
    for (int64_t i = 0; i < count; i++) {
      if (self->count == PIECE_WORDS) CHL_TRY(flush(self));
      const int64_t value = chl_ctc_integer(*array, row * stride + i);
      self->words[self->count++] = value >= 0 && value <= INT32_MAX ? (int32_t)value : -1;
    }
  }
  *array = (chl_ctc_integers){destination, sizeof *destination, true};
  return CHL_OK;
}

chl_status chl_ctc_upload_integers(chl_ctc_job *job) {
  chl_ctc_call *call = &job->call;
  if (call->input_lengths.on_device && call->target_lengths.on_device && call->targets.on_device) {
    return CHL_OK;
  }
  if (chl_gpu_stream_is_capturing(call->stream)) {
    return chl_fail(CHL_INVALID, "a CUDA graph needs the targets and lengths on the GPU already");
  }
  piece buffer;  // Its words are too many to zero on every call.
  buffer.stream = call->stream;
  buffer.destination = job->lengths;
  buffer.count = 0;
  CHL_TRY(send(&buffer, job->lengths, &call->input_lengths, 1, call->sequences, 0));
  CHL_TRY(
      send(&buffer, job->lengths + call->sequences, &call->target_lengths, 1, call->sequences, 0));
  const int64_t stride = call->target_stride;
  if (!call->targets.on_device) call->target_stride = call->num_labels;
  const int64_t rows = call->flags & CHL_CTC_CONCATENATED ? 1 : call->sequences;
  CHL_TRY(send(&buffer, job->labels, &call->targets, rows, call->num_labels, stride));
  return flush(&buffer);
}
