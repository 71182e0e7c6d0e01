#include "disc/supervision.h"

#include <inttypes.h>

#include "chain/counts.h"
#include "fst/sort.h"
#include "io/token.h"
#include "lat/lattice_io.h"
#include "lat/times.h"

void chl_disc_supervision_clear(chl_disc_supervision *supervision) {
  chl_vec_clear(&supervision->alignment);
  chl_fst_clear(&supervision->lattice);
  *supervision = (chl_disc_supervision){0};
}

static chl_status check_lattice(int32_t *times, const chl_fst *lattice, int64_t num_frames) {
  int32_t longest;
  CHL_TRY(chl_context(chl_fst_check_costs(lattice), "denominator lattice"));
  CHL_TRY(chl_context(chl_lattice_state_times(times, &longest, lattice), "denominator lattice"));
  bool has_path = false;
  for (int32_t s = 0; s < lattice->num_states; s++) {
    if (times[s] == CHL_NO_TIME || !chl_fst_is_final(lattice, s)) continue;
    if (times[s] != num_frames) {
      return chl_fail(CHL_INVALID,
                      "the supervision claims %" PRId64 " frames, but its lattice has a path of %d",
                      num_frames, times[s]);
    }
    has_path = true;
  }
  return has_path ? CHL_OK : chl_fail(CHL_INVALID, "the denominator lattice has no complete path");
}

chl_status chl_disc_supervision_check(const chl_disc_supervision *supervision) {
  CHL_TRY(chl_check_counts(CHL_COUNTS_OF(supervision)));
  const int64_t num_frames = chl_total_frames(CHL_COUNTS_OF(supervision));
  if ((int64_t)supervision->alignment.size != num_frames) {
    return chl_fail(CHL_INVALID,
                    "the supervision claims %" PRId64 " frames, but its alignment has %zu",
                    num_frames, supervision->alignment.size);
  }
  if (chl_fst_is_empty(&supervision->lattice)) {
    return chl_fail(CHL_INVALID, "the denominator lattice is empty");
  }
  int32_t *times = chl_alloc((size_t)supervision->lattice.num_states, sizeof *times);
  if (times == NULL) return CHL_NOMEM;
  const chl_status status = check_lattice(times, &supervision->lattice, num_frames);
  chl_free(times);
  return status;
}

// Kaldi renumbers the states on reading, even if they are sorted already.
static chl_status sort_depth_first(chl_fst *lattice) {
  chl_ints order = {0};
  chl_status status = chl_fst_top_order(&order, lattice);
  size_t in_place = 0;
  while (in_place < order.size && (size_t)order.data[in_place] == in_place) in_place++;
  if (status == CHL_OK && in_place < order.size) status = chl_fst_sort_states(lattice, order.data);
  chl_vec_clear(&order);
  return status;
}

chl_status chl_read_disc_supervision(chl_disc_supervision *supervision, chl_input *in) {
  chl_counts counts;
  CHL_TRY(chl_expect_token(in, "<DiscriminativeSupervision>"));
  CHL_TRY(chl_read_counts(&counts, in));
  CHL_SET_COUNTS(supervision, counts);
  CHL_TRY(chl_expect_token(in, "<NumAli>"));
  CHL_TRY(chl_read_int_list(&supervision->alignment, in));
  CHL_TRY(chl_expect_token(in, "<DenLat>"));
  CHL_TRY(chl_read_lattice(&supervision->lattice, in, CHL_FST_LATTICE));
  CHL_TRY(chl_expect_token(in, "</DiscriminativeSupervision>"));
  CHL_TRY(chl_context(sort_depth_first(&supervision->lattice), "denominator lattice"));
  return chl_disc_supervision_check(supervision);
}

void chl_write_disc_supervision(chl_output *out, const chl_disc_supervision *supervision) {
  chl_write_token(out, "<DiscriminativeSupervision>");
  chl_write_counts(out, CHL_COUNTS_OF(supervision));
  chl_write_token(out, "<NumAli>");
  chl_write_int_list(out, supervision->alignment.data, supervision->alignment.size);
  chl_write_token(out, "<DenLat>");
  chl_write_fst(out, &supervision->lattice);
  chl_write_token(out, "</DiscriminativeSupervision>");
}
