#include "fst/explorer.h"

chl_status chl_check_state_limit(const chl_intern *keys, int32_t max_states) {
  if (chl_intern_count(keys) > max_states) {
    return chl_fail(CHL_LIMIT, "stopped at the limit of %d states", max_states);
  }
  if (keys->keys.size / CHL_KEY_BYTES_PER_STATE > (size_t)max_states) {
    return chl_fail(CHL_LIMIT, "stopped at the memory that the limit of %d states allows",
                    max_states);
  }
  return CHL_OK;
}

chl_status chl_explorer_name(int32_t *state, chl_explorer *explorer, const void *key, size_t size) {
  const int32_t count = chl_explorer_count(explorer);
  CHL_TRY(chl_intern_add(state, &explorer->keys, key, size));
  if (*state < count) return CHL_OK;
  CHL_TRY(chl_check_state_limit(&explorer->keys, explorer->max_states));
  chl_builder_add_state(&explorer->builder);
  return explorer->builder.status;
}

chl_status chl_explorer_add_arc(chl_explorer *explorer, int32_t source, int32_t label, float cost,
                                const void *key, size_t size) {
  int32_t next;
  CHL_TRY(chl_explorer_name(&next, explorer, key, size));
  chl_builder_add_arc(&explorer->builder, source,
                      (chl_arc){label, label, next, chl_tropical(cost)});
  return explorer->builder.status;
}

chl_status chl_explorer_finish(chl_fst *out, chl_explorer *explorer, chl_status status) {
  chl_intern_clear(&explorer->keys);
  if (status == CHL_OK) return chl_builder_finish(out, &explorer->builder);
  chl_builder_clear(&explorer->builder);
  return status;
}
