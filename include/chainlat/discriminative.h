// The lattice-based objectives: MMI, boosted MMI, sMBR and MPFE.
//
// A lattice uses few of a network's outputs, so each minibatch takes two calls: the first lists the
// scores that it needs, and the second takes just those and gives their gradient. All memory is the
// host's. Calls on one chl_disc_loss must not overlap.
#ifndef CHAINLAT_DISCRIMINATIVE_H
#define CHAINLAT_DISCRIMINATIVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "chainlat/loss.h"
#include "chainlat/status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct chl_disc_supervision chl_disc_supervision;
typedef struct chl_transition_model chl_transition_model;
typedef struct chl_disc_loss chl_disc_loss;

enum {
  CHL_CRITERION_MMI = 0,
  CHL_CRITERION_SMBR = 1,  // The expected number of frames with the right pdf.
  CHL_CRITERION_MPFE = 2,  // Likewise, with the right phone.
};

// Set `size` to sizeof the struct, and zero the fields that you do not use.
typedef struct {
  uint32_t size;
  int32_t criterion;  // CHL_CRITERION_*.
  float acoustic_scale;
  float boost;             // MMI: raises a path's log-likelihood by this for each wrong frame.
  bool drop_frames;        // MMI: no gradient on frames where the lattice lacks the right pdf.
  bool one_silence_class;  // sMBR, MPFE: silence for silence is right, rather than never right.
  int32_t num_threads;     // They take a sequence each; 0 means one. Results do not depend on it.
  const int32_t *silence_phones;
  size_t num_silence_phones;
  const float *log_priors;  // Optional: one for each pdf, taken from its scores.
  size_t num_log_priors;
} chl_disc_config;

// Neither `model` nor `config` is needed after the call.
CHL_API CHL_MUST_USE chl_status chl_disc_loss_new(chl_disc_loss **out,
                                                  const chl_transition_model *model,
                                                  const chl_disc_config *config);
CHL_API void chl_disc_loss_free(chl_disc_loss *loss);

// That of the model: the width of the network's output.
CHL_API int32_t chl_disc_loss_num_pdfs(const chl_disc_loss *loss);

typedef struct {
  int32_t sequence, frame, pdf;
} chl_score_index;

// Takes on a supervision, merged or not, in time linear in its size. Lends the list of the scores
// that it uses, each once, until the next call to this function.
CHL_API CHL_MUST_USE chl_status chl_disc_loss_prepare(const chl_score_index **used, size_t *count,
                                                      chl_disc_loss *loss,
                                                      const chl_disc_supervision *supervision);

// A sequence that fails gets a zero gradient and an objective of -10 a frame.
typedef struct {
  double objective;  // Times the supervision weight. Larger is better.
  double numerator;  // MMI: the reference's part of `objective`.
  double weight;     // Supervision weight * frames.
  int32_t status;    // CHL_SEQUENCE_*.
} chl_disc_result;

// `scores` and `gradient`, which may be NULL, have an item for each index that was lent; `results`
// has one for each sequence. The gradient is that of the objectives' sum. As in Kaldi, a score
// below log(1e-20) counts as that. May be called again with other scores.
CHL_API CHL_MUST_USE chl_status chl_disc_loss_compute(chl_disc_result *results, float *gradient,
                                                      chl_disc_loss *loss, const float *scores);

#ifdef __cplusplus
}
#endif

#endif
