// Copying what the searches read to a GPU.
#ifndef CHL_SEARCH_CUDA_TABLES_H
#define CHL_SEARCH_CUDA_TABLES_H

#include "gpu/placer.h"
#include "search/boost.h"
#include "search/cuda/plan.h"
#include "search/frozen_graph.h"

// These return the same tables, with addresses on the device.
chl_graph_tables chl_place_graph(chl_placer *placer, const chl_frozen_graph *graph);
chl_lexicon_tables chl_place_lexicon(chl_placer *placer, const chl_vocabulary *vocabulary);
chl_boost_tables chl_place_boost(chl_placer *placer, const chl_boost *boost);

#endif
