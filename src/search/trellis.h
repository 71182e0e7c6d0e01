// What a search remembers of the frames behind it: a node for each token, and a link for each way
// of reaching one. Best paths and lattices are read from it.
//
// Links lie in one array, and every link into a node comes before any link out of it. A link's
// slack is how much more its best path costs than the best path into the same node. Adding slacks
// backwards from the frontier gives each link's extra cost, so one pass finds those within the
// lattice beam (Povey et al., "Generating exact lattices in the WFST framework", 2012).
#ifndef CHL_SEARCH_TRELLIS_H
#define CHL_SEARCH_TRELLIS_H

#include "fst/fst.h"
#include "search/link.h"

typedef struct {
  float cost;    // Of the best path into it, less an amount that is the same for its whole frame.
  int32_t best;  // That path's last link.
} chl_node;

typedef struct {
  CHL_VEC(chl_node) nodes;
  CHL_VEC(chl_link) links;
  int32_t frontier;  // The nodes from here on are the newest frame's: one for each token, in order.
  int32_t settled;   // Every best path into the frontier passes through this node.

  chl_floats extra_costs;
  chl_ints kept, new_ids;
  CHL_VEC(chl_node) spare_nodes;
} chl_trellis;

// Leaves one node, the start, which is the frontier.
CHL_MUST_USE chl_status chl_trellis_start(chl_trellis *trellis);
void chl_trellis_clear(chl_trellis *trellis);

// Makes room for this many more nodes and links.
CHL_MUST_USE chl_status chl_trellis_reserve(chl_trellis *trellis, size_t nodes, size_t links);

// Joins the frontier to one last node, the end, which becomes the frontier. `final_costs` has one
// for each token, of which some must give a finite total; NULL stands for zeros.
CHL_MUST_USE chl_status chl_trellis_end(chl_trellis *trellis, const float *final_costs);

// The latest node that the best paths into the frontier have in common.
int32_t chl_trellis_common_ancestor(const chl_trellis *trellis);

// Replaces `out` with the links of the best path into `node`, from `settled` on.
CHL_MUST_USE chl_status chl_trellis_trace(chl_ints *out, const chl_trellis *trellis, int32_t node);

// Keeps the links within `beam` of the best path into some node of the frontier. With a beam of 0
// it keeps those best paths alone, and only from `settled` on. Links then lead to higher nodes,
// except within the frontier. Takes linear time.
CHL_MUST_USE chl_status chl_trellis_prune(chl_trellis *trellis, float beam);

// Replaces `out` with the state-level lattice of a trellis that has an end and was then pruned.
// Arc i of the result comes from link order->data[i].
CHL_MUST_USE chl_status chl_trellis_to_lattice(chl_fst *out, chl_ints *order,
                                               const chl_trellis *trellis);

#endif
