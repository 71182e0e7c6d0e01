// Kaldi's context-dependency tree: it gives a pdf for a window of phones and a pdf class.
#ifndef CHL_HMM_TREE_H
#define CHL_HMM_TREE_H

#include "hmm/transition_model.h"

enum { CHL_MAX_CONTEXT_WIDTH = 32, CHL_NO_PDF = -1 };

typedef struct {
  int32_t context_width, central_position;  // Without end positions that are never asked about.
  int32_t num_pdfs;
  CHL_VEC(struct chl_tree_node) nodes;  // The root is first.
  chl_ints children, sets;
  chl_origin origin;
} chl_tree;

// Reads only.
extern const chl_codec chl_tree_codec;

void chl_tree_clear(chl_tree *tree);

// `window` has `context_width` phones, with 0 beyond the ends of the utterance. Returns CHL_NO_PDF
// if the tree has no answer.
int32_t chl_tree_find_pdf(const chl_tree *tree, const int32_t *window, int32_t pdf_class);

// Gives CHL_INVALID, naming the first difference, unless both have the same number of pdfs and the
// tree can give each phone the pdfs that the model lists for it.
CHL_MUST_USE chl_status chl_check_tree_fits(const chl_tree *tree,
                                            const chl_transition_model *model);

#endif
