#include "disc/criterion.h"

#include <math.h>

#include "base/sort.h"

static chl_status check_config(const chl_disc_config *config) {
  if ((config->num_silence_phones > 0 && config->silence_phones == NULL) ||
      (config->num_log_priors > 0 && config->log_priors == NULL)) {
    return chl_fail(CHL_INVALID, "the config has a count for an array that is NULL");
  }
  if (config->criterion < CHL_CRITERION_MMI || config->criterion > CHL_CRITERION_MPFE) {
    return chl_fail(CHL_INVALID, "there is no criterion %d", config->criterion);
  }
  if (!isfinite(config->acoustic_scale) || config->acoustic_scale <= 0) {
    return chl_fail(CHL_INVALID, "the acoustic scale must be positive, not %g",
                    (double)config->acoustic_scale);
  }
  return isfinite(config->boost) ? CHL_OK : chl_fail(CHL_INVALID, "the boost is not finite");
}

chl_status chl_check_log_priors(const float *log_priors, size_t count,
                                const chl_transition_model *model) {
  if (count != (size_t)model->num_pdfs) {
    return chl_fail(CHL_INVALID, "there are %zu log priors, but the model%s has %d pdfs", count,
                    model->origin.text, model->num_pdfs);
  }
  for (size_t pdf = 0; pdf < count; pdf++) {
    if (isfinite(log_priors[pdf]) && log_priors[pdf] <= 0) continue;
    return chl_fail(CHL_INVALID, "the log prior of pdf %zu is %g, not the log of a probability",
                    pdf, (double)log_priors[pdf]);
  }
  return CHL_OK;
}

static chl_status make_labels(chl_criterion *out, chl_ints *silences,
                              const chl_transition_model *model, const chl_disc_config *config) {
  CHL_TRY(chl_vec_assign(silences, config->silence_phones, config->num_silence_phones));
  chl_sort_ints(silences->data, silences->size);
  CHL_TRY(chl_vec_resize_zeroed(&out->labels, model->transitions.size));
  for (size_t id = 1; id < out->labels.size; id++) {
    const chl_transition *transition = chl_transition_of(model, (int32_t)id);
    out->labels.data[id] = (chl_frame_label){
        transition->pdf, transition->phone,
        chl_sorted_ints_contain(silences->data, silences->size, transition->phone)};
  }
  return CHL_OK;
}

chl_status chl_criterion_init(chl_criterion *out, const chl_transition_model *model,
                              const chl_disc_config *config) {
  CHL_TRY(check_config(config));
  const bool is_mmi = config->criterion == CHL_CRITERION_MMI;
  *out = (chl_criterion){.kind = config->criterion,
                         .acoustic_scale = config->acoustic_scale,
                         .boost = is_mmi ? config->boost : 0,
                         .drop_frames = config->drop_frames,
                         .one_silence_class = config->one_silence_class,
                         .num_pdfs = model->num_pdfs,
                         .model_origin = model->origin};
  if (config->num_log_priors > 0) {
    CHL_TRY(chl_check_log_priors(config->log_priors, config->num_log_priors, model));
    CHL_TRY(chl_vec_assign(&out->log_priors, config->log_priors, config->num_log_priors));
  }
  chl_ints silences = {0};
  const chl_status status = make_labels(out, &silences, model, config);
  chl_vec_clear(&silences);
  return status;
}

void chl_criterion_clear(chl_criterion *criterion) {
  chl_vec_clear(&criterion->labels);
  chl_vec_clear(&criterion->log_priors);
}

chl_status chl_criterion_label(chl_frame_label *out, const chl_criterion *criterion, int32_t id) {
  if (id < 1 || (size_t)id >= criterion->labels.size) {
    return chl_fail(CHL_INVALID,
                    "the model%s has no transition-id %d; was the example made with another?",
                    criterion->model_origin.text, id);
  }
  *out = criterion->labels.data[id];
  return CHL_OK;
}
