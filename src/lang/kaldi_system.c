#include "lang/kaldi_system.h"

#include "base/macros.h"
#include "chain/den_graph.h"

static chl_status read_bytes(chl_bytes *bytes, chl_input *in) {
  for (size_t size; (size = chl_input_fill(in, CHL_INPUT_WINDOW)) > 0; in->next += size) {
    CHL_TRY(chl_vec_append(bytes, in->next, size));
  }
  return CHL_OK;
}

// Keeps the bytes that the codec took: of a final.mdl, only the transition model.
static chl_status read_and_keep(void *object, chl_bytes *bytes, const chl_codec *codec,
                                const char *rxfilename, uint32_t flags) {
  chl_input in = {0};
  CHL_TRY(chl_input_open(&in, rxfilename, flags));
  CHL_TRY(chl_input_close(&in, read_bytes(bytes, &in)));
  CHL_TRY(chl_vec_reserve(bytes, 1));
  chl_input_open_memory(&in, bytes->data, bytes->size);
  CHL_TRY(chl_context(chl_read_object(object, codec, &in), "%s", rxfilename));
  bytes->size = CHL_MIN(bytes->size, (size_t)chl_input_offset(&in) + !in.binary);
  return CHL_OK;
}

// One emitting state with a self-loop, as in every chain recipe.
static const chl_hmm_state *chain_state(const chl_topology *topology, int32_t phone) {
  const chl_hmm *hmm = chl_topology_find(topology, phone);
  const chl_hmm_state *state = chl_hmm_states(topology, hmm);
  if (hmm->num_states != 2 || state->num_arcs != 2) return NULL;
  const chl_hmm_arc *arcs = chl_hmm_arcs(topology, state);
  return arcs[0].next != arcs[1].next ? state : NULL;
}

// Returns whether the system is a chain model with at most one phone of left context.
static bool fill_columns(chl_units *units, const chl_kaldi_system *kaldi) {
  const size_t count = kaldi->phones.size;
  for (size_t row = 0; row <= (units->has_left_context ? count : 0); row++) {
    for (size_t unit = 0; unit < count; unit++) {
      const int32_t pair[] = {row == 0 ? 0 : kaldi->phones.data[row - 1], kaldi->phones.data[unit]};
      const int32_t *window = units->has_left_context ? pair : pair + 1;
      const chl_hmm_state *state = chain_state(&kaldi->model.topology, pair[1]);
      if (state == NULL) return false;
      chl_column_pair *columns = &units->columns.data[row * count + unit];
      columns->first = chl_tree_find_pdf(&kaldi->tree, window, state->forward_class);
      columns->later = chl_tree_find_pdf(&kaldi->tree, window, state->self_loop_class);
      if (columns->first == CHL_NO_PDF || columns->later == CHL_NO_PDF) return false;
    }
  }
  return true;
}

chl_status chl_units_read_kaldi_model(chl_units *units, const char *tree, const char *model,
                                      uint32_t flags) {
  chl_kaldi_system *kaldi = units->training->kaldi;
  CHL_TRY(read_and_keep(&kaldi->tree, &kaldi->tree_bytes, &chl_tree_codec, tree, flags));
  CHL_TRY(
      read_and_keep(&kaldi->model, &kaldi->model_bytes, &chl_transition_model_codec, model, flags));
  chl_origin_set(&kaldi->tree.origin, tree);
  chl_origin_set(&kaldi->model.origin, model);
  CHL_TRY(chl_check_tree_fits(&kaldi->tree, &kaldi->model));
  for (int32_t unit = 0; unit < chl_units_count(units); unit++) {
    if (chl_topology_find(&kaldi->model.topology, kaldi->phones.data[unit]) != NULL) continue;
    return chl_fail(CHL_INVALID, "the model%s lacks phone %d, \"%s\"%s", kaldi->model.origin.text,
                    kaldi->phones.data[unit], chl_unit_name(units, unit), units->origin.text);
  }
  const int32_t width = kaldi->tree.context_width;
  const size_t count = kaldi->phones.size;
  bool is_chain = width <= 2 && kaldi->tree.central_position == width - 1 && count < 4096;
  if (is_chain) {
    units->has_left_context = width == 2;
    CHL_TRY(chl_vec_resize(&units->columns, units->has_left_context ? (count + 1) * count : count));
    is_chain = fill_columns(units, kaldi);
  }
  units->topology = is_chain ? CHL_UNITS_CHAIN : CHL_UNITS_GENERAL;
  units->num_columns = kaldi->model.num_pdfs;
  return CHL_OK;
}

chl_status chl_units_prepare_normalizer(chl_units *units) {
  const chl_fst *denominator = &units->training->denominator;
  chl_normalizer *normalizer = &units->training->kaldi->normalizer;
  if (chl_fst_is_empty(denominator)) return chl_fail(CHL_INVALID, "the denominator is empty");
  CHL_TRY(chl_fst_check_costs(denominator));
  for (size_t i = 0; i < chl_fst_num_arcs(denominator); i++) {
    const int32_t label = denominator->arcs[i].ilabel;
    if (label > 0 && label <= units->num_columns) continue;
    return chl_fail(CHL_INVALID, "the denominator has the label %d, but the tree%s has %d pdfs",
                    label, units->training->kaldi->tree.origin.text, units->num_columns);
  }
  CHL_TRY(chl_fst_copy(&normalizer->fst, denominator));
  CHL_TRY(chl_make_normalization_fst(&normalizer->fst));
  return chl_normalizer_prepare(normalizer, 1);
}
