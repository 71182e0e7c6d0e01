#include "graph_checks.h"

#include "fst/io.h"

void fuzz_check_graph(const chl_fst *fst) {
  chl_output out = {.binary = true};
  chl_write_fst(&out, fst);
  chl_input in;
  chl_input_open_memory(&in, out.buffer.data, out.buffer.size);
  chl_fst copy = {0};
  fuzz_expect(chl_read_fst_binary(&copy, &in) == CHL_OK);
  fuzz_expect(in.next == in.end && copy.num_states == fst->num_states);
  fuzz_expect(chl_fst_num_arcs(&copy) == chl_fst_num_arcs(fst));
  chl_fst_clear(&copy);
  chl_vec_clear(&out.buffer);
}
