#include "lm/estimate.h"

#include "api/object.h"
#include "chainlat/units.h"

chl_status chl_estimate_lm(const char *wxfilename, const char *const *transcripts, size_t count,
                           int32_t order, uint32_t flags) {
  CHL_TRY(chl_check_flags(flags));
  chl_ngram_counts counts = {.order = order};
  chl_status status = CHL_OK;
  for (size_t i = 0; i < count && status == CHL_OK; i++) {
    status = chl_ngram_counts_add(&counts, transcripts[i]);
  }
  if (status == CHL_OK) status = chl_write_estimated_arpa(wxfilename, &counts, flags);
  chl_ngram_counts_clear(&counts);
  return status;
}
