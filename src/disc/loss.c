// Spreads the sequences of a minibatch over threads. Each has its own part of every array.
#include "disc/loss.h"

#include "base/macros.h"
#include "base/pool.h"
#include "base/sized.h"
#include "disc/objective.h"
#include "prof/range.h"

enum { MAX_THREADS = 1024 };

struct chl_disc_loss {
  chl_criterion criterion;
  chl_pool *pool;
  CHL_VEC(chl_disc_scratch) scratches;  // One for each thread.

  chl_disc_split split;
  CHL_VEC(chl_disc_sequence) sequences;  // It never shrinks.
  chl_sizes offsets;                     // In `used`, of each sequence that is prepared.
  CHL_VEC(chl_score_index) used;
};

static chl_status set_up(chl_disc_loss *loss, const chl_transition_model *model,
                         const chl_disc_config *given) {
  chl_disc_config config;
  CHL_TRY(chl_read_sized(&config, given, chl_disc_config, num_log_priors));
  CHL_TRY(chl_criterion_init(&loss->criterion, model, &config));
  const int num_threads = CHL_MIN(CHL_MAX(config.num_threads, 1), MAX_THREADS);
  CHL_TRY(chl_vec_resize_zeroed(&loss->scratches, (size_t)num_threads));
  return chl_pool_new(&loss->pool, num_threads);
}

chl_status chl_disc_loss_new(chl_disc_loss **out, const chl_transition_model *model,
                             const chl_disc_config *config) {
  *out = chl_alloc_zeroed(1, sizeof **out);
  if (*out == NULL) return CHL_NOMEM;
  const chl_status status = set_up(*out, model, config);
  if (status != CHL_OK) {
    chl_disc_loss_free(*out);
    *out = NULL;
  }
  return status;
}

void chl_disc_loss_free(chl_disc_loss *loss) {
  if (loss == NULL) return;
  chl_pool_free(loss->pool);
  for (size_t i = 0; i < loss->scratches.size; i++) {
    chl_disc_scratch_clear(&loss->scratches.data[i]);
  }
  for (size_t i = 0; i < loss->sequences.size; i++) {
    chl_disc_sequence_clear(&loss->sequences.data[i]);
  }
  chl_vec_clear(&loss->scratches);
  chl_vec_clear(&loss->sequences);
  chl_vec_clear(&loss->offsets);
  chl_vec_clear(&loss->used);
  chl_disc_split_clear(&loss->split);
  chl_criterion_clear(&loss->criterion);
  chl_free(loss);
}

int32_t chl_disc_loss_num_pdfs(const chl_disc_loss *loss) { return loss->criterion.num_pdfs; }

void chl_disc_loss_use_kaldi_derivative(chl_disc_loss *loss) {
  loss->criterion.kaldi_derivative = true;
}

typedef struct {
  chl_disc_loss *loss;
  const chl_disc_supervision *supervision;
} preparation;

static chl_status prepare_sequence(void *context, size_t index, int worker) {
  (void)worker;
  const preparation *job = context;
  chl_disc_loss *loss = job->loss;
  return chl_context(chl_disc_sequence_prepare(&loss->sequences.data[index], &loss->criterion,
                                               job->supervision, &loss->split, (int32_t)index),
                     "sequence %zu", index);
}

static chl_status prepare(chl_disc_loss *loss, const chl_disc_supervision *supervision) {
  CHL_TRY(chl_disc_split_find(&loss->split, supervision));
  const size_t count = loss->split.starts.size;
  CHL_TRY(chl_vec_resize_zeroed(&loss->sequences, CHL_MAX(loss->sequences.size, count)));
  CHL_TRY(chl_pool_run(loss->pool, count, prepare_sequence, &(preparation){loss, supervision}));
  for (const chl_disc_sequence *s = loss->sequences.data; s < loss->sequences.data + count; s++) {
    CHL_TRY(chl_vec_push(&loss->offsets, loss->used.size));
    CHL_TRY(chl_vec_append(&loss->used, s->used.data, s->used.size));
  }
  return CHL_OK;
}

chl_status chl_disc_loss_prepare(const chl_score_index **used, size_t *count, chl_disc_loss *loss,
                                 const chl_disc_supervision *supervision) {
  loss->offsets.size = loss->used.size = 0;
  const chl_status status = chl_in_range("discriminative prepare", prepare(loss, supervision));
  if (status != CHL_OK) loss->offsets.size = loss->used.size = 0;
  *used = loss->used.data;
  *count = loss->used.size;
  return status;
}

typedef struct {
  chl_disc_result *results;
  float *gradient;
  chl_disc_loss *loss;
  const float *scores;
} computation;

static chl_status compute_sequence(void *context, size_t index, int worker) {
  const computation *job = context;
  const chl_disc_loss *loss = job->loss;
  const size_t offset = loss->offsets.data[index];
  return chl_disc_objective(&job->results[index],
                            job->gradient != NULL ? job->gradient + offset : NULL,
                            &loss->scratches.data[worker], &loss->criterion,
                            &loss->sequences.data[index], job->scores + offset);
}

chl_status chl_disc_loss_compute(chl_disc_result *results, float *gradient, chl_disc_loss *loss,
                                 const float *scores) {
  if (loss->offsets.size == 0) return chl_fail(CHL_INVALID, "no supervision has been prepared");
  computation job = {results, gradient, loss, scores};
  return chl_in_range("discriminative objective",
                      chl_pool_run(loss->pool, loss->offsets.size, compute_sequence, &job));
}
