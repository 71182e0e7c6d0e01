#include "loss/cpu/numerator.h"

#include <string.h>

#include "base/macros.h"
#include "loss/checkpoints.h"

CHL_ISA_TABLE(chl_band_kernels, chl_band);

// Longer sequences are checkpointed even with no memory limit, since their numerators would
// otherwise take memory in proportion to the square of their length.
enum { LONGEST_INTERVAL = 512 };

static int32_t numerator_interval(int32_t frames, int32_t interval) {
  return CHL_MIN(interval, CHL_MAX(chl_shortest_interval(frames), LONGEST_INTERVAL));
}

static size_t times_kept(int32_t frames, int32_t interval) {
  return (size_t)chl_alpha_slots(frames, numerator_interval(frames, interval)) + CHL_SPARE_TIMES;
}

size_t chl_numerator_doubles(const chl_batch_shape *shape, int32_t interval) {
  const size_t times = times_kept(shape->frames, interval);
  size_t count;
  return __builtin_mul_overflow(shape->numerator_cells, times, &count) ? SIZE_MAX : count;
}

double chl_numerator_forward(chl_cpu_numerator *n, const chl_numerator_context *context,
                             int32_t sequence, int32_t frames) {
  const chl_loss_job *job = context->job;
  const chl_numerator graph = chl_packed_numerator(job->call.packed, sequence);
  double *cells = context->cells + (size_t)graph.sizes.first_cell *
                                       times_kept(job->call.shape.frames, job->interval);
  n->task = (chl_numerator_task){graph,  &job->call.outputs, sequence,
                                 frames, (float *)cells,     cells + graph.sizes.column_width};
  if (graph.sizes.form == CHL_NUMERATOR_ABSENT) return 0;
  double log_prob;
  n->band_kernels = chl_band[context->isa - chl_isas];
  if (graph.sizes.form == CHL_NUMERATOR_CYCLIC &&
      n->band_kernels->forward(&log_prob, &n->band, &n->task)) {
    return log_prob;
  }
  n->band_kernels = NULL;
  n->log = (chl_log_numerator){
      .task = &n->task,
      .log_table = context->log_table,
      .interval = numerator_interval(job->call.shape.frames, job->interval),
  };
  return chl_log_numerator_forward(&n->log);
}

void chl_numerator_backward_frame(chl_cpu_numerator *n, int32_t t) {
  const chl_packed_sequence *sizes = &n->task.graph.sizes;
  if (sizes->form == CHL_NUMERATOR_ABSENT) return;
  memset(n->task.posteriors, 0, (size_t)sizes->column_width * sizeof(float));
  if (n->band_kernels != NULL) {
    n->band_kernels->backward_frame(&n->band, t);
  } else {
    chl_log_numerator_backward_frame(&n->log, t);
  }
}
