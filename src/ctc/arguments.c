#include "ctc/arguments.h"

#include <inttypes.h>

// It keeps the indices of frames, rows and labels within 32 bits.
enum { MAX_COUNT = 1 << 30 };

chl_status chl_ctc_check_shape(const chl_ctc_call *call) {
  const uint32_t known = CHL_CTC_CONCATENATED | CHL_CTC_ZERO_INFINITY | CHL_CTC_LOSS_ONLY;
  if ((call->flags & ~known) != 0) return chl_fail(CHL_INVALID, "unknown flags %#x", call->flags);
  if (call->reduction < CHL_REDUCE_NONE || call->reduction > CHL_REDUCE_SUM) {
    return chl_fail(CHL_INVALID, "there is no reduction %d", call->reduction);
  }
  if (call->log_probs.type < CHL_FLOAT32 || call->log_probs.type > CHL_FLOAT64) {
    return chl_fail(CHL_INVALID, "log_probs has the unknown type %d", call->log_probs.type);
  }
  if (call->frames <= 0 || call->sequences <= 0 || call->classes <= 0) {
    return chl_fail(CHL_INVALID,
                    "log_probs must not be empty, but has %d frames, %d sequences and %d classes",
                    call->frames, call->sequences, call->classes);
  }
  if (call->blank < 0 || call->blank >= call->classes) {
    return chl_fail(CHL_INVALID, "blank is %d, but log_probs has the classes 0 to %d", call->blank,
                    call->classes - 1);
  }
  if (call->num_labels < 0) return chl_fail(CHL_INVALID, "num_labels is negative");
  if ((int64_t)call->frames * call->sequences > MAX_COUNT || call->classes > MAX_COUNT ||
      call->num_labels > MAX_COUNT || chl_ctc_label_places(call) > MAX_COUNT) {
    return chl_fail(CHL_LIMIT, "a minibatch may have at most %d frames, classes or labels",
                    MAX_COUNT);
  }
  return CHL_OK;
}

static chl_status check_array(chl_ctc_integers array, const char *name, int64_t count,
                              bool has_device) {
  if (array.data == NULL && count > 0) return chl_fail(CHL_INVALID, "%s is NULL", name);
  if (array.width != 4 && array.width != 8) {
    return chl_fail(CHL_INVALID, "%s has integers of %d bytes, not 4 or 8", name, array.width);
  }
  if (array.on_device && !has_device) {
    return chl_fail(CHL_INVALID, "%s is on a GPU, but the back end is not CUDA", name);
  }
  return CHL_OK;
}

static chl_status check_lengths(int64_t *total, const chl_ctc_call *call, chl_ctc_integers lengths,
                                const char *name, int64_t most, const char *bound) {
  *total = 0;
  for (int32_t n = 0; n < call->sequences && !lengths.on_device; n++) {
    const int64_t length = chl_ctc_integer(lengths, n);
    if (length < 0 || length > most) {
      return chl_fail(CHL_INVALID, "%s[%d] is %" PRId64 ", but must be from 0 to %" PRId64 ", %s",
                      name, n, length, most, bound);
    }
    *total += length;
  }
  return CHL_OK;
}

static chl_status check_labels(const chl_ctc_call *call, int64_t first, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    const int64_t label = chl_ctc_integer(call->targets, first + i);
    if (chl_ctc_is_label(call, label)) continue;
    return chl_fail(CHL_INVALID,
                    "label %" PRId64 " is %" PRId64
                    ", but must be a class from 0 to %d other than the blank, %d",
                    i, label, call->classes - 1, call->blank);
  }
  return CHL_OK;
}

static chl_status check_targets(const chl_ctc_call *call) {
  if (call->targets.on_device) return CHL_OK;
  if (call->flags & CHL_CTC_CONCATENATED) {
    return chl_context(check_labels(call, 0, call->num_labels), "targets");
  }
  for (int32_t n = 0; n < call->sequences && !call->target_lengths.on_device; n++) {
    const int64_t count = chl_ctc_integer(call->target_lengths, n);
    CHL_TRY(chl_context(check_labels(call, n * call->target_stride, count), "targets[%d]", n));
  }
  return CHL_OK;
}

chl_status chl_ctc_check_integers(const chl_ctc_call *call, bool has_device) {
  CHL_TRY(check_array(call->input_lengths, "input_lengths", call->sequences, has_device));
  CHL_TRY(check_array(call->target_lengths, "target_lengths", call->sequences, has_device));
  CHL_TRY(check_array(call->targets, "targets", call->num_labels, has_device));
  int64_t total;
  CHL_TRY(check_lengths(&total, call, call->input_lengths, "input_lengths", call->frames,
                        "the frames of log_probs"));
  CHL_TRY(check_lengths(&total, call, call->target_lengths, "target_lengths", call->num_labels,
                        "the labels that targets has room for"));
  if (call->flags & CHL_CTC_CONCATENATED && !call->target_lengths.on_device &&
      total != call->num_labels) {
    return chl_fail(CHL_INVALID,
                    "target_lengths add up to %" PRId64
                    ", but the concatenated targets have %" PRId64 " labels",
                    total, call->num_labels);
  }
  return check_targets(call);
}
