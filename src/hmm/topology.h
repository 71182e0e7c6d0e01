// The shape of each phone's HMM. State 0 is the start; the last state is final, emits nothing and
// has no arcs.
#ifndef CHL_HMM_TOPOLOGY_H
#define CHL_HMM_TOPOLOGY_H

#include "io/input.h"

enum { CHL_NO_PDF_CLASS = -1 };

typedef struct {
  int32_t next;  // A state of the same HMM.
  float probability;
} chl_hmm_arc;

typedef struct {
  int32_t forward_class, self_loop_class;  // Both CHL_NO_PDF_CLASS if the state does not emit.
  int32_t num_arcs;
  size_t first_arc;  // In the topology's `arcs`.
} chl_hmm_state;

typedef struct {
  int32_t num_states;
  size_t first_state;  // In the topology's `states`.
} chl_hmm;

typedef struct {
  int32_t phone, hmm;
} chl_phone_hmm;

typedef struct {
  CHL_VEC(chl_phone_hmm) phones;  // By increasing phone; never empty once read.
  CHL_VEC(chl_hmm) hmms;
  CHL_VEC(chl_hmm_state) states;
  CHL_VEC(chl_hmm_arc) arcs;
} chl_topology;

// Reads from <Topology> to </Topology>, in the stream's mode, and checks the result.
CHL_MUST_USE chl_status chl_read_topology(chl_topology *topology, chl_input *in);
void chl_topology_clear(chl_topology *topology);

// Returns NULL if the topology lacks the phone. Takes logarithmic time.
const chl_hmm *chl_topology_find(const chl_topology *topology, int32_t phone);

static inline const chl_hmm_state *chl_hmm_states(const chl_topology *topology,
                                                  const chl_hmm *hmm) {
  return topology->states.data + hmm->first_state;
}

static inline const chl_hmm_arc *chl_hmm_arcs(const chl_topology *topology,
                                              const chl_hmm_state *state) {
  return topology->arcs.data + state->first_arc;
}

#endif
