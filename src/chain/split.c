#include "chain/split.h"

#include "base/macros.h"
#include "chain/frames.h"

void chl_splitter_clear(chl_splitter *splitter) {
  chl_fst_clear(&splitter->layered);
  chl_vec_clear(&splitter->frame_begin);
  *splitter = (chl_splitter){0};
}

static chl_status find_frames(int32_t *num_frames, chl_splitter *splitter, const chl_fst *fst) {
  splitter->fst = fst;
  CHL_TRY(chl_vec_resize(&splitter->frame_begin, (size_t)fst->num_states + 1));
  *num_frames = chl_count_layers(splitter->frame_begin.data, fst);
  return CHL_OK;
}

chl_status chl_splitter_load(chl_splitter *splitter, const chl_supervision *whole) {
  if (!chl_supervision_is_constrained(whole) || whole->num_sequences != 1) {
    return chl_fail(CHL_INVALID, "only the constrained supervision of one sequence can be split");
  }
  CHL_TRY(chl_fst_check_costs(&whole->fst));
  splitter->whole = whole;
  int32_t num_frames;
  CHL_TRY(find_frames(&num_frames, splitter, &whole->fst));
  if (num_frames == whole->frames_per_sequence && !chl_begins_with_epsilon(&whole->fst)) {
    return CHL_OK;
  }
  CHL_TRY(chl_make_layered(&splitter->layered, &whole->fst, whole->frames_per_sequence, false));
  return find_frames(&num_frames, splitter, &splitter->layered);
}

// The states of the first frame become the start, and those after the last the one final state.
chl_status chl_splitter_cut(chl_supervision *out, const chl_splitter *splitter, int32_t first_frame,
                            int32_t num_frames) {
  const chl_fst *fst = splitter->fst;
  const int32_t *frame_begin = splitter->frame_begin.data + first_frame;
  const int32_t shift = frame_begin[1] - 1, last = frame_begin[num_frames] - shift;
  const size_t first_arc = fst->arc_begin[frame_begin[0]];
  const size_t num_arcs = fst->arc_begin[frame_begin[num_frames]] - first_arc;
  chl_supervision_clear(out);
  chl_fst *part = &out->fst;
  CHL_TRY(chl_fst_allocate(part, CHL_FST_TROPICAL, last + 1, num_arcs));
  part->start = 0;
  for (int32_t s = 0; s <= last; s++) {
    part->arc_begin[s] = s == 0 ? 0 : fst->arc_begin[s + shift] - first_arc;
    part->final[s] = s == last ? CHL_WEIGHT_ONE : CHL_WEIGHT_ZERO;
  }
  part->arc_begin[last + 1] = num_arcs;
  for (size_t i = 0; i < num_arcs; i++) {
    part->arcs[i] = fst->arcs[first_arc + i];
    part->arcs[i].next = CHL_MIN(part->arcs[i].next - shift, last);
  }
  out->weight = splitter->whole->weight;
  out->num_sequences = 1;
  out->frames_per_sequence = num_frames;
  out->label_dim = splitter->whole->label_dim;
  return CHL_OK;
}
