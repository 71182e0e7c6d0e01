// The whole loss for a block of sequences, on one thread.
#ifndef CHL_LOSS_CPU_BLOCK_H
#define CHL_LOSS_CPU_BLOCK_H

#include "loss/cpu/denominator.h"
#include "loss/cpu/log_table.h"

// `den` has its fields up to `sequences` set, and `cells` are the whole minibatch's. It writes the
// sequences' results and derivatives.
void chl_compute_block(chl_den_block *den, const chl_log_table *table, void *cells);

#endif
