#ifndef CHL_HMM_WRITE_MODEL_H
#define CHL_HMM_WRITE_MODEL_H

#include "hmm/transition_model.h"

// Adds the model to a binary output, as a whole file in Kaldi's format.
CHL_MUST_USE chl_status chl_write_transition_model_binary(chl_output *out,
                                                          const chl_transition_model *model);

#endif
