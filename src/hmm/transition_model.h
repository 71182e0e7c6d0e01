// What transition-ids mean. A tuple (Kaldi's transition-state) is one state of one phone's HMM with
// the pdfs that some context gives it; each arc that leaves it has a transition-id, from 1.
#ifndef CHL_HMM_TRANSITION_MODEL_H
#define CHL_HMM_TRANSITION_MODEL_H

#include "base/origin.h"
#include "hmm/topology.h"
#include "io/codec.h"

typedef struct {
  int32_t phone, hmm_state, forward_pdf, self_loop_pdf;
  int32_t first_id;  // Arc i of the HMM state has transition-id first_id + i.
} chl_tuple;

typedef struct {
  int32_t phone, hmm_state, pdf;
  int32_t tuple;  // In the model's `tuples`, from 0.
  float log_prob;
  bool is_self_loop;
  bool is_final;  // It enters the HMM's final state.
} chl_transition;

typedef struct chl_transition_model {
  chl_topology topology;
  CHL_VEC(chl_tuple) tuples;            // In increasing order of their fields.
  CHL_VEC(chl_transition) transitions;  // By transition-id; item 0 is unused.
  int32_t num_pdfs;
  chl_origin origin;
} chl_transition_model;

// Reads only. It stops at </TransitionModel>, so it also takes the head of a final.mdl.
extern const chl_codec chl_transition_model_codec;

void chl_transition_model_clear(chl_transition_model *model);

// Returns NULL if the model has no such tuple. Takes logarithmic time.
const chl_tuple *chl_find_tuple(const chl_transition_model *model, int32_t phone, int32_t hmm_state,
                                int32_t forward_pdf, int32_t self_loop_pdf);

// Gives CHL_INVALID, naming the first transition-id that the model lacks.
CHL_MUST_USE chl_status chl_check_transition_ids(const chl_transition_model *model,
                                                 const int32_t *ids, size_t count);

// `id` must have passed chl_check_transition_ids.
static inline const chl_transition *chl_transition_of(const chl_transition_model *model,
                                                      int32_t id) {
  return &model->transitions.data[id];
}

#endif
