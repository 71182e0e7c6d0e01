// Always in the newer form, in which a state has a forward and a self-loop pdf.
#include "hmm/write_model.h"

#include "io/matrix.h"
#include "io/token.h"

// The phones, and then for every integer up to the highest its HMM, or -1.
static chl_status write_phones(chl_output *out, const chl_topology *topology, chl_ints *list) {
  const chl_phone_hmm *phones = topology->phones.data;
  for (size_t i = 0; i < topology->phones.size; i++) CHL_TRY(chl_vec_push(list, phones[i].phone));
  chl_write_int_list(out, list->data, list->size);
  list->size = 0;
  for (size_t i = 0; i < topology->phones.size; i++) {
    while (list->size < (size_t)phones[i].phone) CHL_TRY(chl_vec_push(list, -1));
    CHL_TRY(chl_vec_push(list, phones[i].hmm));
  }
  chl_write_int_list(out, list->data, list->size);
  return CHL_OK;
}

static void write_hmm(chl_output *out, const chl_topology *topology, const chl_hmm *hmm) {
  chl_write_int32(out, hmm->num_states);
  for (int32_t s = 0; s < hmm->num_states; s++) {
    const chl_hmm_state *state = &chl_hmm_states(topology, hmm)[s];
    chl_write_int32(out, state->forward_class);
    chl_write_int32(out, state->self_loop_class);
    chl_write_int32(out, state->num_arcs);
    for (int32_t i = 0; i < state->num_arcs; i++) {
      chl_write_int32(out, chl_hmm_arcs(topology, state)[i].next);
      chl_write_float(out, chl_hmm_arcs(topology, state)[i].probability);
    }
  }
}

static chl_status write_topology(chl_output *out, const chl_topology *topology) {
  chl_write_token(out, "<Topology>");
  chl_ints list = {0};
  const chl_status status = write_phones(out, topology, &list);
  chl_vec_clear(&list);
  chl_write_int32(out, -1);  // Says that states have two pdf classes.
  chl_write_int32(out, (int32_t)topology->hmms.size);
  for (size_t i = 0; i < topology->hmms.size; i++)
    write_hmm(out, topology, &topology->hmms.data[i]);
  chl_write_token(out, "</Topology>");
  return status;
}

static void write_tuples(chl_output *out, const chl_transition_model *model) {
  chl_write_token(out, "<Tuples>");
  chl_write_int32(out, (int32_t)model->tuples.size);
  for (size_t i = 0; i < model->tuples.size; i++) {
    const chl_tuple *tuple = &model->tuples.data[i];
    chl_write_int32(out, tuple->phone);
    chl_write_int32(out, tuple->hmm_state);
    chl_write_int32(out, tuple->forward_pdf);
    chl_write_int32(out, tuple->self_loop_pdf);
  }
  chl_write_token(out, "</Tuples>");
}

static chl_status write_log_probs(chl_output *out, const chl_transition_model *model) {
  chl_floats log_probs = {0};
  CHL_TRY(chl_vec_resize(&log_probs, model->transitions.size));
  for (size_t i = 0; i < log_probs.size; i++)
    log_probs.data[i] = model->transitions.data[i].log_prob;
  chl_write_token(out, "<LogProbs>");
  chl_write_vector(out, log_probs.data, log_probs.size);
  chl_write_token(out, "</LogProbs>");
  chl_vec_clear(&log_probs);
  return CHL_OK;
}

chl_status chl_write_transition_model_binary(chl_output *out, const chl_transition_model *model) {
  chl_write_header(out);
  chl_write_token(out, "<TransitionModel>");
  CHL_TRY(write_topology(out, &model->topology));
  write_tuples(out, model);
  CHL_TRY(write_log_probs(out, model));
  chl_write_token(out, "</TransitionModel>");
  return out->status;
}
