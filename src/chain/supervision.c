#include "chain/supervision.h"

#include "base/macros.h"
#include "chain/counts.h"
#include "chain/frames.h"
#include "fst/io.h"
#include "io/token.h"

static void drop_sequence_fsts(chl_supervision *supervision) {
  for (size_t i = 0; i < supervision->sequence_fsts.size && !supervision->borrows_graphs; i++) {
    chl_fst_clear(&supervision->sequence_fsts.data[i]);
  }
  supervision->sequence_fsts.size = 0;
  supervision->borrows_graphs = false;
}

void chl_supervision_clear(chl_supervision *supervision) {
  chl_fst_clear(&supervision->fst);
  drop_sequence_fsts(supervision);
  chl_vec_clear(&supervision->sequence_fsts);
  chl_vec_clear(&supervision->alignment_pdfs);
  *supervision = (chl_supervision){0};
}

chl_status chl_supervision_copy(chl_supervision *out, const chl_supervision *supervision) {
  drop_sequence_fsts(out);
  CHL_SET_COUNTS(out, CHL_COUNTS_OF(supervision));
  out->label_dim = supervision->label_dim;
  CHL_TRY(chl_fst_copy(&out->fst, &supervision->fst));
  CHL_TRY(chl_vec_resize_zeroed(&out->sequence_fsts, supervision->sequence_fsts.size));
  for (size_t i = 0; i < out->sequence_fsts.size; i++) {
    CHL_TRY(chl_fst_copy(&out->sequence_fsts.data[i], &supervision->sequence_fsts.data[i]));
  }
  return chl_vec_assign(&out->alignment_pdfs, supervision->alignment_pdfs.data,
                        supervision->alignment_pdfs.size);
}

chl_status chl_supervision_own_graphs(chl_supervision *supervision) {
  if (!supervision->borrows_graphs) return CHL_OK;
  chl_supervision copy = {0};
  const chl_status status = chl_supervision_copy(&copy, supervision);
  if (status == CHL_OK) CHL_SWAP(copy, *supervision);
  chl_supervision_clear(&copy);
  return status;
}

static chl_status check_arcs(const chl_fst *fst, int32_t label_dim) {
  if (chl_fst_is_empty(fst)) return chl_fail(CHL_INVALID, "the supervision graph is empty");
  const size_t num_arcs = chl_fst_num_arcs(fst);
  bool costs_are_valid = true;
  for (const chl_arc *arc = fst->arcs; arc != fst->arcs + num_arcs; arc++) {
    if (arc->ilabel != arc->olabel) {
      return chl_fail(CHL_INVALID, "the supervision graph is no acceptor: an arc has labels %d:%d",
                      arc->ilabel, arc->olabel);
    }
    if (arc->ilabel < 0 || arc->ilabel > label_dim) {
      return chl_fail(CHL_INVALID, "the supervision has label %d, but its label dimension is %d",
                      arc->ilabel, label_dim);
    }
    costs_are_valid &= arc->weight.graph > -INFINITY;
  }
  for (int32_t s = 0; s < fst->num_states; s++) costs_are_valid &= fst->final[s].graph > -INFINITY;
  return costs_are_valid ? CHL_OK : chl_context(chl_fst_check_costs(fst), "supervision graph");
}

static chl_status check_constrained(const chl_supervision *supervision) {
  CHL_TRY(check_arcs(&supervision->fst, supervision->label_dim));
  const int64_t num_frames = chl_total_frames(CHL_COUNTS_OF(supervision));
  if (chl_count_layers(NULL, &supervision->fst) == num_frames) return CHL_OK;
  chl_fst layered = {0};
  const chl_status status = chl_make_layered(&layered, &supervision->fst, num_frames, true);
  chl_fst_clear(&layered);
  return status;
}

chl_status chl_supervision_check(const chl_supervision *supervision) {
  CHL_TRY(chl_check_counts(CHL_COUNTS_OF(supervision)));
  if (supervision->label_dim < 1) {
    return chl_fail(CHL_INVALID, "the supervision's label dimension is %d", supervision->label_dim);
  }
  if (chl_supervision_is_constrained(supervision)) return check_constrained(supervision);
  if (supervision->sequence_fsts.size != (size_t)supervision->num_sequences) {
    return chl_fail(CHL_INVALID, "the supervision claims %d sequences, but has %zu graphs",
                    supervision->num_sequences, supervision->sequence_fsts.size);
  }
  for (size_t i = 0; i < supervision->sequence_fsts.size; i++) {
    CHL_TRY(check_arcs(&supervision->sequence_fsts.data[i], supervision->label_dim));
  }
  return CHL_OK;
}

static chl_status read_sequence_fsts(chl_supervision *supervision, chl_input *in) {
  chl_fst_clear(&supervision->fst);
  CHL_TRY(chl_expect_token(in, "<Fsts>"));
  for (int32_t n = 0; n < supervision->num_sequences; n++) {
    CHL_TRY(chl_vec_push(&supervision->sequence_fsts, (chl_fst){0}));
    CHL_TRY(chl_context(chl_read_fst(&supervision->sequence_fsts.data[n], in, CHL_FST_TROPICAL),
                        "graph %d of %d", n + 1, supervision->num_sequences));
  }
  return chl_expect_token(in, "</Fsts>");
}

chl_status chl_read_supervision(chl_supervision *supervision, chl_input *in) {
  drop_sequence_fsts(supervision);
  supervision->alignment_pdfs.size = 0;
  chl_counts counts;
  CHL_TRY(chl_expect_token(in, "<Supervision>"));
  CHL_TRY(chl_read_counts(&counts, in));
  CHL_SET_COUNTS(supervision, counts);
  CHL_TRY(chl_expect_token(in, "<LabelDim>"));
  CHL_TRY(chl_read_int32(&supervision->label_dim, in));
  bool per_sequence = false;
  CHL_TRY(chl_expect_token(in, "<End2End>"));
  CHL_TRY(chl_read_bool(&per_sequence, in));
  CHL_TRY(per_sequence ? read_sequence_fsts(supervision, in)
                       : chl_read_fst(&supervision->fst, in, CHL_FST_TROPICAL));
  if (chl_accept_token(in, "<AlignmentPdfs>")) {
    CHL_TRY(chl_read_int_list(&supervision->alignment_pdfs, in));
  }
  CHL_TRY(chl_expect_token(in, "</Supervision>"));
  return chl_supervision_check(supervision);
}

static void write_graph(chl_output *out, const chl_fst *fst) {
  if (out->binary) {
    chl_write_fst_compact_acceptor(out, fst);
  } else {
    chl_write_fst(out, fst);
  }
}

chl_status chl_write_supervision(chl_output *out, const chl_supervision *supervision) {
  const bool constrained = chl_supervision_is_constrained(supervision);
  chl_write_token(out, "<Supervision>");
  chl_write_counts(out, CHL_COUNTS_OF(supervision));
  chl_write_token(out, "<LabelDim>");
  chl_write_int32(out, supervision->label_dim);
  chl_write_token(out, "<End2End>");
  chl_write_bool(out, !constrained);
  if (constrained) {
    write_graph(out, &supervision->fst);
  } else {
    chl_write_token(out, "<Fsts>");
    for (size_t i = 0; i < supervision->sequence_fsts.size; i++) {
      write_graph(out, &supervision->sequence_fsts.data[i]);
    }
    chl_write_token(out, "</Fsts>");
  }
  if (supervision->alignment_pdfs.size > 0) {
    chl_write_token(out, "<AlignmentPdfs>");
    chl_write_int_list(out, supervision->alignment_pdfs.data, supervision->alignment_pdfs.size);
  }
  chl_write_token(out, "</Supervision>");
  return out->status;
}

static chl_status read_record(void *supervision, chl_input *in) {
  CHL_TRY(chl_read_header(in));
  return chl_read_supervision(supervision, in);
}

static chl_status write_record(chl_output *out, const void *supervision) {
  chl_write_header(out);
  return chl_write_supervision(out, supervision);
}

static void clear_record(void *supervision) { chl_supervision_clear(supervision); }

const chl_codec chl_supervision_codec = {
    "chain supervision", sizeof(chl_supervision), read_record, write_record, clear_record, NULL};
