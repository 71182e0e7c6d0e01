// Builds a graph whose states are named by keys: pairs of states, subsets, contexts. States are
// numbered as they are first named, so expanding them in order of number is a breadth-first search.
#ifndef CHL_FST_EXPLORER_H
#define CHL_FST_EXPLORER_H

#include "base/intern.h"
#include "fst/builder.h"

// The keys may take this many bytes for each state that is allowed.
enum { CHL_KEY_BYTES_PER_STATE = 512 };

// Gives CHL_LIMIT if the keys of a graph's states are more, or larger, than `max_states` allows.
CHL_MUST_USE chl_status chl_check_state_limit(const chl_intern *keys, int32_t max_states);

// Zero it and set `max_states`. The first state that is named becomes the start.
typedef struct {
  int32_t max_states;
  chl_intern keys;
  chl_builder builder;
} chl_explorer;

// Finds or adds the state of this key. Gives CHL_LIMIT if there is no room for it.
CHL_MUST_USE chl_status chl_explorer_name(int32_t *state, chl_explorer *explorer, const void *key,
                                          size_t size);

// Adds an arc with one label and a tropical cost, from `source` to the state of this key.
CHL_MUST_USE chl_status chl_explorer_add_arc(chl_explorer *explorer, int32_t source, int32_t label,
                                             float cost, const void *key, size_t size);

static inline int32_t chl_explorer_count(const chl_explorer *explorer) {
  return chl_intern_count(&explorer->keys);
}

// Copies a state's key of known size, since naming another state may move it.
static inline void chl_explorer_key(void *key, size_t size, const chl_explorer *explorer,
                                    int32_t state) {
  memcpy(key, chl_intern_key(&explorer->keys, state, NULL), size);
}

// Clears the explorer. If `status` is CHL_OK its graph replaces `out`; otherwise that is returned.
CHL_MUST_USE chl_status chl_explorer_finish(chl_fst *out, chl_explorer *explorer,
                                            chl_status status);

#endif
