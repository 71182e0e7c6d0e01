// Views of both kinds of supervision, and making and merging the chain kind.
#include "disc/supervision.h"

#include "api/object.h"
#include "chain/frames.h"
#include "chain/merge.h"
#include "chainlat/egs.h"
#include "fst/add_parallel.h"
#include "fst/epsilon.h"

chl_status chl_supervision_get_info(chl_supervision_info *out, const chl_supervision *supervision) {
  CHL_TRY(chl_check_size(out));
  out->weight = supervision->weight;
  out->num_sequences = supervision->num_sequences;
  out->num_frames = supervision->frames_per_sequence;
  out->num_pdfs = supervision->label_dim;
  out->constrained = chl_supervision_is_constrained(supervision);
  return CHL_OK;
}

const chl_fst *chl_supervision_get_graph(const chl_supervision *supervision, size_t index) {
  if (chl_supervision_is_constrained(supervision)) return index == 0 ? &supervision->fst : NULL;
  return index < supervision->sequence_fsts.size ? &supervision->sequence_fsts.data[index] : NULL;
}

// Layering and merging keep the best of alternative paths, as Kaldi's do, where the loss would add
// them. So they are added first, unless the graph needs no change.
static chl_status layer_own_graph(chl_fst *out, chl_fst *summed, const chl_fst *graph,
                                  int64_t frames) {
  CHL_TRY(chl_fst_copy(summed, graph));
  if (chl_fst_has_epsilons(graph) && chl_count_layers(NULL, graph) != frames) {
    CHL_TRY(chl_fst_remove_epsilons_adding(summed));
    return chl_make_layered(out, summed, frames, true);
  }
  chl_fst_add_parallel_arcs(summed);
  const bool had_parallel_arcs = chl_fst_num_arcs(summed) < chl_fst_num_arcs(graph);
  return chl_make_layered(out, had_parallel_arcs ? summed : graph, frames, true);
}

static chl_status add_graphs(chl_supervision *draft, bool constrained,
                             const chl_fst *const *graphs) {
  const size_t count = constrained ? 1 : (size_t)draft->num_sequences;
  for (size_t i = 0; i < count; i++) {
    // Constrained graphs are stored with one label on each arc, which would hide this fault.
    if (graphs[i]->kind != CHL_FST_TROPICAL || !chl_fst_is_acceptor(graphs[i])) {
      return chl_fail(CHL_INVALID, "a numerator must be an acceptor, and not a lattice");
    }
  }
  if (constrained) {
    const int64_t frames = (int64_t)draft->num_sequences * draft->frames_per_sequence;
    chl_fst summed = {0};
    const chl_status status = layer_own_graph(&draft->fst, &summed, graphs[0], frames);
    chl_fst_clear(&summed);
    return status;
  }
  CHL_TRY(chl_vec_resize_zeroed(&draft->sequence_fsts, count));
  for (size_t i = 0; i < count; i++) {
    CHL_TRY(chl_fst_copy(&draft->sequence_fsts.data[i], graphs[i]));
  }
  return CHL_OK;
}

chl_status chl_supervision_from_graphs(chl_supervision *out, const chl_supervision_info *info,
                                       const chl_fst *const *graphs) {
  CHL_TRY(chl_check_size(info));
  if (info->num_sequences < 1 || info->num_frames < 1 || info->num_pdfs < 1) {
    return chl_fail(CHL_INVALID, "supervision needs at least one sequence, frame and pdf");
  }
  chl_supervision draft = {.weight = info->weight,
                           .num_sequences = info->num_sequences,
                           .frames_per_sequence = info->num_frames,
                           .label_dim = info->num_pdfs};
  chl_status status = add_graphs(&draft, info->constrained, graphs);
  if (status == CHL_OK) status = chl_object_copy(out, CHL_TYPE_SUPERVISION, &draft);
  chl_supervision_clear(&draft);
  return status;
}

chl_status chl_supervision_merge(chl_supervision *out, const chl_supervision *const *members,
                                 size_t count) {
  if (count == 0) return chl_fail(CHL_INVALID, "there is nothing to merge");
  size_t culprit = 0;
  const chl_status status = chl_merge_supervisions(out, &culprit, members, count);
  return status == CHL_INVALID ? chl_context(status, "member %zu", culprit) : status;
}

chl_status chl_disc_supervision_get_info(chl_disc_supervision_info *out,
                                         const chl_disc_supervision *supervision) {
  CHL_TRY(chl_check_size(out));
  out->weight = supervision->weight;
  out->num_sequences = supervision->num_sequences;
  out->num_frames = supervision->frames_per_sequence;
  out->alignment = supervision->alignment.data;
  out->lattice = &supervision->lattice;
  return CHL_OK;
}
