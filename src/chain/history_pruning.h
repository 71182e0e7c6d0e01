// Shrinks an unsmoothed n-gram model by folding histories into their suffixes.
#ifndef CHL_CHAIN_HISTORY_PRUNING_H
#define CHL_CHAIN_HISTORY_PRUNING_H

#include "base/vec.h"

enum { CHL_NO_HISTORY = -1 };

typedef struct {
  int32_t phone;
  int64_t count;
} chl_phone_count;

typedef struct {
  CHL_VEC(chl_phone_count)
  followers;       // In order of phone. If there are any, it is a state of the model.
  int64_t total;   // Of their counts.
  int32_t suffix;  // Without its first phone; CHL_NO_HISTORY if it is too short to be pruned.
  int32_t prefix;  // Without its last phone, or CHL_NO_HISTORY.
} chl_history;

// Folds histories until at most `max_states` have followers, or none can be folded.
CHL_MUST_USE chl_status chl_prune_histories(chl_history *histories, int32_t count,
                                            int64_t max_states);

#endif
