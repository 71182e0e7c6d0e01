#include "hmm/transition_model.h"

#include <math.h>
#include <stdlib.h>

#include "base/macros.h"
#include "io/matrix.h"
#include "io/token.h"

static int compare_tuples(const void *a, const void *b) {
  const chl_tuple *x = a, *y = b;
  if (x->phone != y->phone) return x->phone < y->phone ? -1 : 1;
  if (x->hmm_state != y->hmm_state) return x->hmm_state < y->hmm_state ? -1 : 1;
  if (x->forward_pdf != y->forward_pdf) return x->forward_pdf < y->forward_pdf ? -1 : 1;
  return (x->self_loop_pdf > y->self_loop_pdf) - (x->self_loop_pdf < y->self_loop_pdf);
}

// <Triples>, the older form, has one pdf for both kinds of transition.
static chl_status read_tuples(chl_transition_model *model, chl_input *in) {
  const bool triples = chl_accept_token(in, "<Triples>");
  if (!triples) CHL_TRY(chl_expect_token(in, "<Tuples>"));
  int32_t count;
  CHL_TRY(chl_read_int32(&count, in));
  if (count <= 0) return chl_fail(CHL_FORMAT, "the model has %d tuples", count);
  for (int32_t i = 0; i < count; i++) {
    chl_tuple tuple = {0};
    CHL_TRY(chl_read_int32(&tuple.phone, in));
    CHL_TRY(chl_read_int32(&tuple.hmm_state, in));
    CHL_TRY(chl_read_int32(&tuple.forward_pdf, in));
    tuple.self_loop_pdf = tuple.forward_pdf;
    if (!triples) CHL_TRY(chl_read_int32(&tuple.self_loop_pdf, in));
    CHL_TRY(chl_vec_push(&model->tuples, tuple));
  }
  return chl_expect_token(in, triples ? "</Triples>" : "</Tuples>");
}

static chl_status check_tuple(const chl_transition_model *model, const chl_tuple *tuple,
                              const chl_hmm *hmm) {
  if (hmm == NULL) return chl_fail(CHL_FORMAT, "the topology lacks phone %d", tuple->phone);
  if (tuple->hmm_state < 0 || tuple->hmm_state >= hmm->num_states - 1) {
    return chl_fail(CHL_FORMAT, "phone %d has no emitting state %d", tuple->phone,
                    tuple->hmm_state);
  }
  if (CHL_MIN(tuple->forward_pdf, tuple->self_loop_pdf) < 0 ||
      CHL_MAX(tuple->forward_pdf, tuple->self_loop_pdf) == INT32_MAX) {
    return chl_fail(CHL_FORMAT, "its pdf is out of range");
  }
  if (tuple != model->tuples.data && compare_tuples(tuple - 1, tuple) >= 0) {
    return chl_fail(CHL_FORMAT, "it is out of order");
  }
  return CHL_OK;
}

static chl_status add_transitions(chl_transition_model *model, int32_t index,
                                  const chl_floats *log_probs) {
  chl_tuple *tuple = &model->tuples.data[index];
  const chl_hmm *hmm = chl_topology_find(&model->topology, tuple->phone);
  CHL_TRY(check_tuple(model, tuple, hmm));
  const chl_hmm_state *state = &chl_hmm_states(&model->topology, hmm)[tuple->hmm_state];
  tuple->first_id = (int32_t)model->transitions.size;
  for (int32_t i = 0; i < state->num_arcs; i++) {
    const size_t id = model->transitions.size;
    if (id >= log_probs->size || !isfinite(log_probs->data[id])) {
      return chl_fail(CHL_FORMAT, "transition-id %zu has no finite log-probability", id);
    }
    const int32_t next = chl_hmm_arcs(&model->topology, state)[i].next;
    const bool loops = next == tuple->hmm_state;
    const chl_transition transition = {.phone = tuple->phone,
                                       .hmm_state = tuple->hmm_state,
                                       .pdf = loops ? tuple->self_loop_pdf : tuple->forward_pdf,
                                       .tuple = index,
                                       .log_prob = log_probs->data[id],
                                       .is_self_loop = loops,
                                       .is_final = next == hmm->num_states - 1};
    CHL_TRY(chl_vec_push(&model->transitions, transition));
  }
  const int32_t highest_pdf = CHL_MAX(tuple->forward_pdf, tuple->self_loop_pdf);
  model->num_pdfs = CHL_MAX(model->num_pdfs, highest_pdf + 1);
  return CHL_OK;
}

static chl_status read_parts(chl_transition_model *model, chl_floats *log_probs, chl_input *in) {
  CHL_TRY(chl_read_header(in));
  CHL_TRY(chl_expect_token(in, "<TransitionModel>"));
  CHL_TRY(chl_read_topology(&model->topology, in));
  CHL_TRY(read_tuples(model, in));
  CHL_TRY(chl_expect_token(in, "<LogProbs>"));
  CHL_TRY(chl_read_vector(log_probs, in));
  CHL_TRY(chl_expect_token(in, "</LogProbs>"));
  CHL_TRY(chl_expect_token(in, "</TransitionModel>"));

  CHL_TRY(chl_vec_push(&model->transitions, (chl_transition){0}));
  for (int32_t i = 0; i < (int32_t)model->tuples.size; i++) {
    CHL_TRY(chl_context(add_transitions(model, i, log_probs), "tuple %d", i + 1));
  }
  if (log_probs->size != model->transitions.size) {
    return chl_fail(CHL_FORMAT, "the model has %zu transition-ids but %zu log-probabilities",
                    model->transitions.size - 1, log_probs->size - 1);
  }
  return CHL_OK;
}

static chl_status read_model(void *object, chl_input *in) {
  chl_transition_model *model = object;
  chl_transition_model_clear(model);
  chl_origin_set(&model->origin, chl_input_name(in));
  chl_floats log_probs = {0};
  const chl_status status = read_parts(model, &log_probs, in);
  chl_vec_clear(&log_probs);
  return status;
}

static void clear_model(void *object) { chl_transition_model_clear(object); }

const chl_codec chl_transition_model_codec = {.name = "transition model",
                                              .size = sizeof(chl_transition_model),
                                              .read = read_model,
                                              .clear = clear_model};

void chl_transition_model_clear(chl_transition_model *model) {
  chl_topology_clear(&model->topology);
  chl_vec_clear(&model->tuples);
  chl_vec_clear(&model->transitions);
  model->num_pdfs = 0;
}

const chl_tuple *chl_find_tuple(const chl_transition_model *model, int32_t phone, int32_t hmm_state,
                                int32_t forward_pdf, int32_t self_loop_pdf) {
  if (model->tuples.size == 0) return NULL;
  const chl_tuple key = {phone, hmm_state, forward_pdf, self_loop_pdf, 0};
  return bsearch(&key, model->tuples.data, model->tuples.size, sizeof key, compare_tuples);
}

chl_status chl_check_transition_ids(const chl_transition_model *model, const int32_t *ids,
                                    size_t count) {
  const int64_t highest = (int64_t)model->transitions.size - 1;
  for (size_t i = 0; i < count; i++) {
    if (ids[i] < 1 || ids[i] > highest) {
      return chl_fail(CHL_INVALID, "transition-id %d is not in the model%s, which has 1 to %lld",
                      ids[i], model->origin.text, (long long)highest);
    }
  }
  return CHL_OK;
}
