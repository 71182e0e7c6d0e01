// The whole loss for a block of sequences, on one thread.
#ifndef CHL_LOSS_CPU_BLOCK_H
#define CHL_LOSS_CPU_BLOCK_H

#include "loss/cpu/denominator.h"
#include "loss/cpu/numerator.h"

// The least length of a guarded block's buffers.kept, where the reference back end may have to
// work.
size_t chl_least_kept_floats(const chl_cpu_plan *plan, int32_t frames);

// Writes the sequences' results and derivatives. `den` has its fields up to `sequences` set. It
// fails only if it is interrupted.
CHL_MUST_USE chl_status chl_compute_block(chl_den_block *den,
                                          const chl_numerator_context *numerators);

#endif
