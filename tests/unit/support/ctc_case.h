// Random minibatches for the CTC loss, and the tests that every fast back end must pass.
#ifndef TESTS_SUPPORT_CTC_CASE_H
#define TESTS_SUPPORT_CTC_CASE_H

#include <stdbool.h>

#include "base/alloc.h"
#include "chainlat/ctc.h"

typedef struct {
  int32_t frames, sequences, classes, labels;  // The first sequence has them all; others fewer.
  int32_t blank, type;
  double spread;  // Of the inputs of the log-softmax.
  bool concatenated;
} ctc_shape;

// All on the host. The call has no reduction, and its log-probabilities are sequence by sequence.
typedef struct {
  chl_arena arena;
  chl_ctc_call call;
  int64_t *input_lengths, *target_lengths, *targets;
} ctc_case;

typedef struct {
  double *losses;
  double *gradient;  // [frames, sequences, classes]
} ctc_result;

ctc_case make_ctc_case(ctc_shape shape);
double ctc_log_prob(const ctc_case *self, int32_t t, int32_t n, int32_t c);
void set_ctc_log_prob(ctc_case *self, int32_t t, int32_t n, int32_t c, double value);

// The result is in the case's arena. On CUDA, arrays marked `on_device` are first copied there.
ctc_result run_ctc_case(ctc_case *self, int32_t backend, int32_t num_threads);

// Compares the back end with the reference on many shapes. Returns the number of failures.
int run_ctc_conformance(const char *name, int32_t backend);

#endif
