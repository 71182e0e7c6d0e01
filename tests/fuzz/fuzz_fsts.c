// A tropical graph in text or any binary layout, and then one algorithm, chosen by the input's
// size.
#include "base/macros.h"
#include "fst/breadth_first.h"
#include "fst/compose.h"
#include "fst/connect.h"
#include "fst/determinize.h"
#include "fst/epsilon.h"
#include "fst/io.h"
#include "fst/map.h"
#include "fst/minimize.h"
#include "fst/paths.h"
#include "fst/prune.h"
#include "fst/push.h"
#include "fst/reverse.h"
#include "fst/sum_epsilons.h"
#include "graph_checks.h"

enum { STATE_LIMIT = 100, NUM_PATHS = 8 };

static chl_status rewrite(chl_fst *fst) {
  chl_output out = {0};
  chl_write_fst_record(&out, fst);
  out.binary = true;
  if (chl_fst_is_acceptor(fst)) chl_write_fst_compact_acceptor(&out, fst);
  const size_t num_arcs = chl_fst_is_empty(fst) ? 0 : chl_fst_num_arcs(fst);
  chl_input in;
  chl_input_open_memory(&in, out.buffer.data, out.buffer.size);
  fuzz_expect(chl_read_fst_record(fst, &in, CHL_FST_TROPICAL) == CHL_OK);
  fuzz_expect(chl_fst_num_arcs(fst) == num_arcs);
  if (in.next != in.end) fuzz_expect(chl_read_fst_binary(fst, &in) == CHL_OK);
  return chl_output_close(&out, CHL_OK);
}

static chl_status list_paths(chl_fst *fst) {
  chl_path_search *search;
  CHL_TRY(chl_path_search_new(&search, fst));
  chl_fst path = {0};
  for (int i = 0; i < NUM_PATHS && chl_path_search_next(&path, search) == CHL_OK; i++) {
    fuzz_check_graph(&path);
  }
  chl_fst_clear(&path);
  chl_path_search_free(search);
  return CHL_OK;
}

static chl_status prune(chl_fst *fst) { return chl_fst_prune(fst, 2); }

static chl_status sort(chl_fst *fst) {
  CHL_TRY(chl_fst_sort_arcs(fst, CHL_OUTPUT_LABELS));
  CHL_TRY(chl_fst_sort_breadth_first(fst));
  CHL_TRY(chl_fst_reverse(fst));
  CHL_TRY(chl_fst_top_sort(fst));
  fuzz_expect(chl_fst_is_top_sorted(fst));
  return CHL_OK;
}

static chl_status remove_epsilons(chl_fst *fst) {
  CHL_TRY(chl_fst_remove_epsilons(fst));
  fuzz_expect(!chl_fst_has_epsilons(fst));
  return CHL_OK;
}

static chl_status make_connected_acceptor(chl_fst *fst) {
  chl_fst_project(fst, CHL_INPUT_LABELS);
  return chl_fst_connect(fst);
}

static chl_status determinize_and_minimize(chl_fst *fst) {
  CHL_TRY(make_connected_acceptor(fst));
  CHL_TRY(chl_fst_determinize(fst, STATE_LIMIT));
  return chl_fst_minimize(fst);
}

static chl_status merge_states(chl_fst *fst) {
  CHL_TRY(make_connected_acceptor(fst));
  return chl_fst_merge_states(fst, 1.0F / 1024);
}

static chl_status push(chl_fst *fst) {
  CHL_TRY(chl_fst_connect(fst));
  CHL_TRY(chl_fst_push(fst, CHL_REMOVE_TOTAL));
  return chl_fst_push_stochastic(fst);
}

static chl_status compose_with_itself(chl_fst *fst) {
  CHL_TRY(make_connected_acceptor(fst));
  chl_fst second = {0};
  chl_status status = chl_fst_sum_epsilons(&second, fst);
  if (status == CHL_OK) status = chl_fst_sort_arcs(&second, CHL_INPUT_LABELS);
  // Parallel arcs multiply, and the limit on states does not count them.
  if (status == CHL_OK && chl_fst_num_arcs(&second) <= STATE_LIMIT) {
    status = chl_fst_compose(fst, fst, &second, STATE_LIMIT);
  }
  chl_fst_clear(&second);
  return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  static chl_status (*const algorithms[])(chl_fst *) = {rewrite,
                                                        list_paths,
                                                        prune,
                                                        sort,
                                                        remove_epsilons,
                                                        determinize_and_minimize,
                                                        merge_states,
                                                        push,
                                                        compose_with_itself};
  chl_input in;
  chl_input_open_memory(&in, data, size);
  in.holds_one_object = size % 2 == 0;
  chl_fst fst = {0};
  if (chl_read_object(&fst, &chl_fst_codec, &in) == CHL_OK && fst.num_states <= FUZZ_MAX_STATES &&
      algorithms[size % CHL_COUNT(algorithms)](&fst) == CHL_OK) {
    fuzz_check_graph(&fst);
  }
  chl_fst_clear(&fst);
  return 0;
}
