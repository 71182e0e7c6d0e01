// Phones pose as words while the lattice is determinised. Phone p has the label -1 - p, since
// no word is below -1.
#include "lat/determinize_phones.h"

#include "fst/builder.h"
#include "lat/convert.h"

// The phone that a transition-id begins, or 0.
static int32_t phone_begun_by(const chl_transition_model *model, int32_t id) {
  const chl_transition *transition = chl_transition_of(model, id);
  return transition->hmm_state == 0 && !transition->is_self_loop ? transition->phone : 0;
}

static chl_status add_labelled_arc(chl_builder *builder, int32_t source, chl_arc arc,
                                   const chl_transition_model *model) {
  int32_t phone = 0;
  if (arc.ilabel != CHL_EPSILON) {
    CHL_TRY(chl_check_transition_ids(model, &arc.ilabel, 1));
    if (source != builder->start) phone = phone_begun_by(model, arc.ilabel);
  }
  if (phone != 0 && arc.olabel != CHL_EPSILON) {
    const int32_t between = chl_builder_add_state(builder);
    chl_builder_add_arc(builder, between,
                        (chl_arc){CHL_EPSILON, -1 - phone, arc.next, CHL_WEIGHT_ONE});
    arc.next = between;
  } else if (phone != 0) {
    arc.olabel = -1 - phone;
  }
  chl_builder_add_arc(builder, source, arc);
  return builder->status;
}

static chl_status label_phones(chl_fst *lattice, chl_builder *builder,
                               const chl_transition_model *model) {
  chl_builder_ensure_states(builder, lattice->num_states);
  for (int32_t s = 0; s < lattice->num_states; s++) {
    chl_builder_set_final(builder, s, lattice->final[s]);
    for (const chl_arc *arc = chl_arcs_begin(lattice, s); arc != chl_arcs_end(lattice, s); arc++) {
      CHL_TRY(add_labelled_arc(builder, s, *arc, model));
    }
  }
  return chl_builder_finish(lattice, builder);
}

chl_status chl_lattice_determinize_phones(chl_fst *lattice, double *reached_beam,
                                          const chl_transition_model *model,
                                          const chl_determinize_options *options) {
  CHL_TRY(chl_lattice_convert(lattice, CHL_FST_LATTICE));
  chl_builder builder = {.kind = CHL_FST_LATTICE, .start = lattice->start};
  const chl_status status = label_phones(lattice, &builder, model);
  chl_builder_clear(&builder);
  CHL_TRY(status);
  CHL_TRY(chl_lattice_determinize(lattice, reached_beam, options));
  for (size_t i = 0; i < chl_fst_num_arcs(lattice); i++) {
    chl_arc *arc = &lattice->arcs[i];
    if (arc->olabel < -1) arc->ilabel = arc->olabel = CHL_EPSILON;
  }
  // Going through the state-level form joins the arcs that only phones kept apart.
  CHL_TRY(chl_lattice_convert(lattice, CHL_FST_LATTICE));
  return chl_lattice_convert(lattice, CHL_FST_COMPACT_LATTICE);
}
