// Joins discriminative supervisions into that of a minibatch.
#ifndef CHL_DISC_MERGE_H
#define CHL_DISC_MERGE_H

#include "disc/supervision.h"

// Replaces `out`, which must not be a member, in time linear in its size. Members may be merged
// already. If they are sorted as reading leaves them, states and arcs come in Kaldi's order.
//
// Gives CHL_INVALID unless the members agree in weight and length. `culprit`, which may be NULL,
// then gets the position of the member at fault.
CHL_MUST_USE chl_status chl_merge_disc_supervisions(chl_disc_supervision *out, size_t *culprit,
                                                    const chl_disc_supervision *const *members,
                                                    size_t count);

#endif
