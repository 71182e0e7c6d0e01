// What the fuzzers of graphs, lattices and models ask of every result.
#ifndef TESTS_FUZZ_GRAPH_CHECKS_H
#define TESTS_FUZZ_GRAPH_CHECKS_H

#include "fst/fst.h"
#include "table_checks.h"

// Text may leave gaps among its state numbers. Such graphs are only read, since they are slow.
enum { FUZZ_MAX_STATES = 500 };

// The graph must come back from its binary form, whose reader checks every index.
void fuzz_check_graph(const chl_fst *fst);

#endif
