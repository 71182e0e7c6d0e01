// Turns one numerator graph into the arrays of packed.h, in linear time.
#ifndef CHL_LOSS_PACK_NUMERATOR_H
#define CHL_LOSS_PACK_NUMERATOR_H

#include "fst/fst.h"
#include "loss/packed.h"

// Memory that is kept from one graph to the next. A zeroed packer is ready.
typedef struct {
  chl_fst copy;      // Of a graph that had epsilons, or its states in another order.
  chl_ints sources;  // Of each arc.
  chl_ints times;    // For each state, the fewest frames that reach it.
  chl_ints column_pdfs, column_times;
  // Columns are numbered from one across all graphs, so that this array need never be cleared. It
  // has the number of each pdf's latest column.
  CHL_VEC(int64_t) pdf_serials;
  int64_t num_serials;
  CHL_VEC(chl_packed_arc) out_arcs;
} chl_numerator_packer;

// Appends the arrays that follow the derivative weights, and sets the form and the counts in
// `sizes`, whose frames must be set. A NULL graph gives the absent form.
CHL_MUST_USE chl_status chl_pack_numerator(chl_ints *words, chl_packed_sequence *sizes,
                                           chl_numerator_packer *packer, const chl_fst *graph,
                                           int32_t num_pdfs);
void chl_numerator_packer_clear(chl_numerator_packer *packer);

#endif
