// Kaldi concatenates the lattices, giving each final state an epsilon to the next member ahead of
// its other arcs, and sorts the result depth first. A member's states all finish after those of
// later members, and among themselves as they do alone, so sorted members simply follow each other.
#include "disc/merge.h"

#include "chain/counts.h"

// Appends a member's states and arcs to the `out->num_states` written so far. Final states lead to
// the start of `next`, unless that is NULL.
static void append_lattice(chl_fst *out, const chl_fst *lattice, const chl_fst *next) {
  const int32_t offset = out->num_states;
  chl_arc *end = chl_arcs_begin(out, offset);
  for (int32_t s = 0; s < lattice->num_states; s++) {
    out->final[offset + s] = next == NULL ? lattice->final[s] : CHL_WEIGHT_ZERO;
    if (next != NULL && chl_fst_is_final(lattice, s)) {
      const int32_t next_start = offset + lattice->num_states + next->start;
      *end++ = (chl_arc){CHL_EPSILON, CHL_EPSILON, next_start, lattice->final[s]};
    }
    for (const chl_arc *arc = chl_arcs_begin(lattice, s); arc != chl_arcs_end(lattice, s); arc++) {
      *end++ = (chl_arc){arc->ilabel, arc->olabel, offset + arc->next, arc->weight};
    }
    out->arc_begin[offset + s + 1] = (size_t)(end - out->arcs);
  }
  out->num_states += lattice->num_states;
}

static chl_status merge(chl_disc_supervision *out, size_t *member,
                        const chl_disc_supervision *const *members, size_t count) {
  if (count == 0) return chl_fail(CHL_INVALID, "there is no supervision to merge");
  chl_counts total = {0};
  size_t num_states = 0, num_arcs = 0;
  for (size_t i = 0; i < count; i++) {
    *member = i;
    const chl_fst *lattice = &members[i]->lattice;
    CHL_TRY(chl_add_counts(&total, CHL_COUNTS_OF(members[i])));
    if (chl_fst_is_empty(lattice) || lattice->kind != CHL_FST_LATTICE) {
      return chl_fail(CHL_INVALID, "the supervision has no state-level lattice");
    }
    CHL_TRY(
        chl_vec_append(&out->alignment, members[i]->alignment.data, members[i]->alignment.size));
    num_states += (size_t)lattice->num_states;
    num_arcs += chl_fst_num_arcs(lattice);
    for (int32_t s = 0; s < lattice->num_states; s++) num_arcs += chl_fst_is_final(lattice, s);
    if (num_states > INT32_MAX) {
      return chl_fail(CHL_LIMIT, "the merged lattice would have over %d states", INT32_MAX);
    }
  }
  CHL_SET_COUNTS(out, total);
  CHL_TRY(chl_fst_allocate(&out->lattice, CHL_FST_LATTICE, (int32_t)num_states, num_arcs));
  out->lattice.start = members[0]->lattice.start;
  out->lattice.num_states = 0;
  out->lattice.arc_begin[0] = 0;
  for (size_t i = 0; i < count; i++) {
    append_lattice(&out->lattice, &members[i]->lattice,
                   i + 1 < count ? &members[i + 1]->lattice : NULL);
  }
  return CHL_OK;
}

chl_status chl_merge_disc_supervisions(chl_disc_supervision *out, size_t *culprit,
                                       const chl_disc_supervision *const *members, size_t count) {
  chl_disc_supervision_clear(out);
  size_t member = 0;
  const chl_status status = merge(out, &member, members, count);
  if (status != CHL_OK) chl_disc_supervision_clear(out);
  if (culprit != NULL) *culprit = member;
  return status;
}
