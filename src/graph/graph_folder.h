// Kaldi's graph folder, as utils/mkgraph.sh makes it from a `lang` folder and a model's.
#ifndef CHL_GRAPH_GRAPH_FOLDER_H
#define CHL_GRAPH_GRAPH_FOLDER_H

#include "graph/hclg.h"

typedef struct {
  const char *lang, *model, *graph;
} chl_graph_folders;

// Writes HCLG.fst, num_pdfs, and copies of the tables that decoding needs. If `remove_oov`, the
// graph has no path with the word of oov.int. An older HCLG.fst stays until the new one is whole.
CHL_MUST_USE chl_status chl_make_graph_folder(chl_graph_folders folders,
                                              const chl_hclg_options *options, bool remove_oov);

// Appends the integers of a file such as disambig.int.
CHL_MUST_USE chl_status chl_read_labels(chl_ints *out, const char *rxfilename, uint32_t flags);

#endif
