#include "hmm/alignment.h"

// Where the tuple changes, a self-loop before the change means that self-loops come last, and one
// after it that they come first. If no self-loop tells, the order makes no difference.
static bool is_reordered(const chl_transition_model *model, const int32_t *ids, size_t count) {
  for (size_t i = 1; i < count; i++) {
    const chl_transition *before = chl_transition_of(model, ids[i - 1]);
    const chl_transition *after = chl_transition_of(model, ids[i]);
    if (before->tuple == after->tuple) continue;
    if (before->is_self_loop || after->is_self_loop) return before->is_self_loop;
  }
  return count > 0 && !chl_transition_of(model, ids[0])->is_self_loop &&
         chl_transition_of(model, ids[count - 1])->is_self_loop;
}

static bool can_start_phone(const chl_transition_model *model, const chl_transition *transition) {
  if (transition->hmm_state == 0) return true;
  const chl_hmm *hmm = chl_topology_find(&model->topology, transition->phone);
  return chl_hmm_states(&model->topology, hmm)[0].forward_class == CHL_NO_PDF_CLASS;
}

chl_phone_extent chl_first_phone(const chl_transition_model *model, const int32_t *ids,
                                 size_t count, bool reordered) {
  const int32_t phone = chl_transition_of(model, ids[0])->phone;
  chl_phone_extent extent = {0};
  while (extent.num_frames < count && !extent.is_finished) {
    const chl_transition *transition = chl_transition_of(model, ids[extent.num_frames]);
    if (transition->phone != phone) return extent;
    extent.is_finished = transition->is_final;
    extent.num_frames++;
  }
  const int32_t last_tuple = chl_transition_of(model, ids[extent.num_frames - 1])->tuple;
  for (; reordered && extent.num_frames < count; extent.num_frames++) {
    const chl_transition *loop = chl_transition_of(model, ids[extent.num_frames]);
    if (!loop->is_self_loop) break;
    if (loop->tuple != last_tuple) extent.is_finished = false;
  }
  return extent;
}

chl_status chl_split_to_phones(chl_phone_segments *out, bool *is_whole,
                               const chl_transition_model *model, const int32_t *ids,
                               size_t count) {
  out->size = 0;
  CHL_TRY(chl_check_transition_ids(model, ids, count));
  const bool reordered = is_reordered(model, ids, count);
  *is_whole = true;
  for (size_t begin = 0; begin < count;) {
    const chl_transition *first = chl_transition_of(model, ids[begin]);
    const chl_phone_extent extent = chl_first_phone(model, ids + begin, count - begin, reordered);
    if (!extent.is_finished || !can_start_phone(model, first)) *is_whole = false;
    CHL_TRY(chl_vec_push(out, (chl_phone_segment){first->phone, (int32_t)extent.num_frames}));
    begin += extent.num_frames;
  }
  return CHL_OK;
}
