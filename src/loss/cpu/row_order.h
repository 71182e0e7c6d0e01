// Orders the rows of a sparse matrix for a product on the CPU. Rows that share columns come close
// together, so that most columns are found in the first-level cache, and neighbours have similar
// lengths, so that slices need little padding and their loops end predictably.
#ifndef CHL_LOSS_CPU_ROW_ORDER_H
#define CHL_LOSS_CPU_ROW_ORDER_H

#include "loss/sparse.h"

// Fills `out` with each row once.
CHL_MUST_USE chl_status chl_order_rows(int32_t *out, const chl_sparse *matrix,
                                       const chl_sparse *transpose);

#endif
