#include "hmm/topology.h"

#include <stdlib.h>

#include "base/macros.h"
#include "io/token.h"

// In a binary file, this in place of the number of HMMs says that states have two pdf classes.
enum { TWO_CLASSES_MARK = -1 };

static chl_status add_hmm(chl_topology *topology) {
  return chl_vec_push(&topology->hmms, (chl_hmm){.first_state = topology->states.size});
}

static chl_status add_state(chl_topology *topology, int32_t forward_class, int32_t loop_class) {
  topology->hmms.data[topology->hmms.size - 1].num_states++;
  return chl_vec_push(&topology->states,
                      (chl_hmm_state){forward_class, loop_class, 0, topology->arcs.size});
}

static chl_status read_arc(chl_topology *topology, chl_input *in) {
  chl_hmm_arc arc;
  CHL_TRY(chl_read_int32(&arc.next, in));
  CHL_TRY(chl_read_float(&arc.probability, in));
  topology->states.data[topology->states.size - 1].num_arcs++;
  return chl_vec_push(&topology->arcs, arc);
}

static chl_status read_text_state(chl_topology *topology, chl_input *in) {
  const int32_t expected = topology->hmms.data[topology->hmms.size - 1].num_states;
  int32_t number, forward_class = CHL_NO_PDF_CLASS, loop_class = CHL_NO_PDF_CLASS;
  CHL_TRY(chl_expect_token(in, "<State>"));
  CHL_TRY(chl_read_int32(&number, in));
  if (number != expected) {
    return chl_fail(CHL_FORMAT, "found HMM state %d where %d should come", number, expected);
  }
  if (chl_accept_token(in, "<PdfClass>")) {
    CHL_TRY(chl_read_int32(&forward_class, in));
    loop_class = forward_class;
  } else if (chl_accept_token(in, "<ForwardPdfClass>")) {
    CHL_TRY(chl_read_int32(&forward_class, in));
    CHL_TRY(chl_expect_token(in, "<SelfLoopPdfClass>"));
    CHL_TRY(chl_read_int32(&loop_class, in));
  }
  CHL_TRY(add_state(topology, forward_class, loop_class));
  while (chl_accept_token(in, "<Transition>")) CHL_TRY(read_arc(topology, in));
  return chl_expect_token(in, "</State>");
}

static chl_status read_text(chl_topology *topology, chl_input *in) {
  while (chl_accept_token(in, "<TopologyEntry>")) {
    CHL_TRY(chl_expect_token(in, "<ForPhones>"));
    while (!chl_accept_token(in, "</ForPhones>")) {
      chl_phone_hmm entry = {.hmm = (int32_t)topology->hmms.size};
      CHL_TRY(chl_read_int32(&entry.phone, in));
      CHL_TRY(chl_vec_push(&topology->phones, entry));
    }
    CHL_TRY(add_hmm(topology));
    while (!chl_accept_token(in, "</TopologyEntry>")) CHL_TRY(read_text_state(topology, in));
  }
  return CHL_OK;
}

// The file lists the phones, and then gives an HMM for every integer up to the highest.
static chl_status read_binary_phones(chl_topology *topology, chl_ints *list, chl_input *in) {
  CHL_TRY(chl_read_int_list(list, in));
  for (size_t i = 0; i < list->size; i++) {
    CHL_TRY(chl_vec_push(&topology->phones, (chl_phone_hmm){.phone = list->data[i]}));
  }
  CHL_TRY(chl_read_int_list(list, in));
  for (size_t i = 0; i < topology->phones.size; i++) {
    chl_phone_hmm *entry = &topology->phones.data[i];
    entry->hmm = (size_t)entry->phone < list->size ? list->data[entry->phone] : -1;
  }
  return CHL_OK;
}

static chl_status read_binary_hmm(chl_topology *topology, bool two_classes, chl_input *in) {
  int32_t num_states;
  CHL_TRY(chl_read_int32(&num_states, in));
  CHL_TRY(add_hmm(topology));
  for (int32_t state = 0; state < num_states; state++) {
    int32_t forward_class, num_arcs;
    CHL_TRY(chl_read_int32(&forward_class, in));
    int32_t loop_class = forward_class;
    if (two_classes) CHL_TRY(chl_read_int32(&loop_class, in));
    CHL_TRY(add_state(topology, forward_class, loop_class));
    CHL_TRY(chl_read_int32(&num_arcs, in));
    if (num_arcs < 0) return chl_fail(CHL_FORMAT, "an HMM state has %d transitions", num_arcs);
    for (int32_t i = 0; i < num_arcs; i++) CHL_TRY(read_arc(topology, in));
  }
  return CHL_OK;
}

static chl_status read_binary(chl_topology *topology, chl_input *in) {
  chl_ints list = {0};
  const chl_status status = read_binary_phones(topology, &list, in);
  chl_vec_clear(&list);
  CHL_TRY(status);
  int32_t num_hmms;
  CHL_TRY(chl_read_int32(&num_hmms, in));
  const bool two_classes = num_hmms == TWO_CLASSES_MARK;
  if (two_classes) CHL_TRY(chl_read_int32(&num_hmms, in));
  for (int32_t i = 0; i < num_hmms; i++) CHL_TRY(read_binary_hmm(topology, two_classes, in));
  return CHL_OK;
}

static chl_status check_state(const chl_topology *topology, const chl_hmm *hmm, int32_t number) {
  const chl_hmm_state *state = &chl_hmm_states(topology, hmm)[number];
  const int32_t last = hmm->num_states - 1;
  const bool emits = state->forward_class != CHL_NO_PDF_CLASS;
  if (number == last) {
    if (!emits && state->self_loop_class == CHL_NO_PDF_CLASS && state->num_arcs == 0) return CHL_OK;
    return chl_fail(CHL_FORMAT, "the last state must have no pdf class and no transitions");
  }
  // Classes are numbered without gaps, and each state brings at most two.
  const int64_t lowest = CHL_MIN(state->forward_class, state->self_loop_class);
  const int64_t highest = CHL_MAX(state->forward_class, state->self_loop_class);
  if (emits ? lowest < 0 || highest >= 2 * (int64_t)last : lowest != highest) {
    return chl_fail(CHL_FORMAT, "its pdf class is out of range");
  }
  if (state->num_arcs == 0) return chl_fail(CHL_FORMAT, "it has no transitions");
  for (int32_t i = 0; i < state->num_arcs; i++) {
    const chl_hmm_arc *arc = &chl_hmm_arcs(topology, state)[i];
    if (arc->next < 0 || arc->next > last) {
      return chl_fail(CHL_FORMAT, "it leads to state %d, which does not exist", arc->next);
    }
    if (!(arc->probability > 0)) {
      return chl_fail(CHL_FORMAT, "it has a transition whose probability is not positive");
    }
    if (!emits && (arc->next == last || arc->next == number)) {
      return chl_fail(CHL_FORMAT, "it emits nothing, so it may neither loop nor end the phone");
    }
  }
  return CHL_OK;
}

static chl_status check_hmm(const chl_topology *topology, const chl_hmm *hmm) {
  if (hmm->num_states < 2) return chl_fail(CHL_FORMAT, "it needs at least two states");
  for (int32_t i = 0; i < hmm->num_states; i++) {
    CHL_TRY(chl_context(check_state(topology, hmm, i), "state %d", i));
  }
  return CHL_OK;
}

static int compare_phones(const void *a, const void *b) {
  const chl_phone_hmm *x = a, *y = b;
  return (x->phone > y->phone) - (x->phone < y->phone);
}

static chl_status finish_phones(chl_topology *topology) {
  if (topology->phones.size == 0) return chl_fail(CHL_FORMAT, "the topology has no phones");
  chl_phone_hmm *phones = topology->phones.data;
  qsort(phones, topology->phones.size, sizeof *phones, compare_phones);
  for (size_t i = 0; i < topology->phones.size; i++) {
    const int32_t phone = phones[i].phone;
    if (phone <= 0) return chl_fail(CHL_FORMAT, "phones start at 1, but there is a %d", phone);
    if (i > 0 && phone == phones[i - 1].phone) {
      return chl_fail(CHL_FORMAT, "phone %d is in the topology twice", phone);
    }
    if ((size_t)phones[i].hmm >= topology->hmms.size) {
      return chl_fail(CHL_FORMAT, "phone %d has no HMM", phone);
    }
  }
  return CHL_OK;
}

chl_status chl_read_topology(chl_topology *topology, chl_input *in) {
  chl_topology_clear(topology);
  CHL_TRY(chl_expect_token(in, "<Topology>"));
  CHL_TRY(in->binary ? read_binary(topology, in) : read_text(topology, in));
  CHL_TRY(chl_expect_token(in, "</Topology>"));
  for (size_t i = 0; i < topology->hmms.size; i++) {
    CHL_TRY(chl_context(check_hmm(topology, &topology->hmms.data[i]), "topology entry %zu", i + 1));
  }
  return finish_phones(topology);
}

void chl_topology_clear(chl_topology *topology) {
  chl_vec_clear(&topology->phones);
  chl_vec_clear(&topology->hmms);
  chl_vec_clear(&topology->states);
  chl_vec_clear(&topology->arcs);
}

const chl_hmm *chl_topology_find(const chl_topology *topology, int32_t phone) {
  if (topology->phones.size == 0) return NULL;
  const chl_phone_hmm key = {.phone = phone};
  const chl_phone_hmm *found =
      bsearch(&key, topology->phones.data, topology->phones.size, sizeof key, compare_phones);
  return found == NULL ? NULL : &topology->hmms.data[found->hmm];
}
