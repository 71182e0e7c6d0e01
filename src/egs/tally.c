#include "egs/tally.h"

chl_status chl_tally_length(chl_length_tally *tally, int32_t frames, int64_t count) {
  size_t at = 0;
  while (at < tally->size && tally->data[at].frames < frames) at++;
  if (at == tally->size || tally->data[at].frames != frames) {
    CHL_TRY(chl_vec_reserve(tally, tally->size + 1));
    memmove(tally->data + at + 1, tally->data + at, (tally->size++ - at) * sizeof *tally->data);
    tally->data[at] = (chl_length_count){frames, 0};
  }
  tally->data[at].count += count;
  return CHL_OK;
}
