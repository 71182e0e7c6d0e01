#include "lat/score.h"

#include "base/macros.h"
#include "fst/map.h"
#include "fst/prune.h"
#include "lat/convert.h"
#include "lat/mbr.h"
#include "lat/nbest.h"
#include "lat/prepare.h"
#include "prof/range.h"

typedef struct {
  chl_fst scaled, path;
  chl_path_symbols best;
  chl_mbr mbr;
  chl_ints words, previous;
  const char *caveat;
} scratch;

static chl_status decode(scratch *s, const chl_fst *lattice, chl_score_setting setting,
                         const chl_score_plan *plan) {
  const chl_ranking ranking = {1, 1 / setting.lm_weight, setting.penalty};
  if (plan->decode_mbr) {
    CHL_TRY(chl_fst_copy(&s->scaled, lattice));
    chl_apply_ranking(&s->scaled, ranking);
    CHL_TRY(chl_fst_prune(&s->scaled, plan->beam));
    CHL_TRY(chl_lattice_mbr(&s->mbr, &s->scaled, NULL, &(chl_mbr_options){.decode_mbr = true}));
    if (s->mbr.caveat != NULL) s->caveat = s->mbr.caveat;
    CHL_TRY(chl_mbr_word_ids(&s->words, &s->mbr));
  } else {
    CHL_TRY(chl_lattice_best_path(&s->path, lattice, ranking));
    CHL_TRY(chl_fst_path_symbols(&s->best, &s->path));
    CHL_SWAP(s->words, s->best.output);
  }
  chl_drop_wildcards(&s->words, &plan->ignored);
  return CHL_OK;
}

static chl_status score_all(chl_word_errors *errors, scratch *s, const chl_fst *lattice,
                            chl_span reference, const chl_score_plan *plan) {
  for (size_t i = 0; i < plan->settings.size; i++) {
    CHL_TRY(decode(s, lattice, plan->settings.data[i], plan));
    if (i > 0 && chl_span_compare(chl_span_of(&s->words), chl_span_of(&s->previous)) == 0) {
      errors[i] = errors[i - 1];
    } else {
      CHL_TRY(chl_count_word_errors(&errors[i], reference, chl_span_of(&s->words)));
    }
    CHL_SWAP(s->words, s->previous);
  }
  return CHL_OK;
}

chl_status chl_lattice_score(chl_word_errors *errors, const char **caveat, chl_fst *lattice,
                             chl_span reference, const chl_score_plan *plan) {
  CHL_BLOCK_RANGE("score");
  CHL_TRY(chl_lattice_trim(lattice));
  CHL_TRY(chl_lattice_convert(lattice, CHL_FST_COMPACT_LATTICE));
  chl_fst_remove_strings(lattice);
  scratch s = {0};
  const chl_status status = score_all(errors, &s, lattice, reference, plan);
  if (caveat != NULL) *caveat = s.caveat;
  chl_fst_clear(&s.scaled);
  chl_fst_clear(&s.path);
  chl_path_symbols_clear(&s.best);
  chl_mbr_clear(&s.mbr);
  chl_vec_clear(&s.words);
  chl_vec_clear(&s.previous);
  return status;
}
