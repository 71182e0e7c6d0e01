#include "align/traceback.h"

#include "base/macros.h"

chl_status chl_traceback_begin_collection(chl_traceback *tree) {
  tree->places.size = 0;
  return chl_vec_resize_zeroed(&tree->places, tree->nodes.size);
}

void chl_traceback_sweep(chl_traceback *tree) {
  chl_history_node *nodes = tree->nodes.data;
  for (size_t i = tree->nodes.size; i-- > 0;) {
    if (tree->places.data[i] != 0) chl_traceback_keep(tree, nodes[i].previous);
  }
  tree->kept = 0;
  for (size_t i = 0; i < tree->nodes.size; i++) {
    if (tree->places.data[i] == 0) continue;
    nodes[i].previous = chl_traceback_moved(tree, nodes[i].previous);
    tree->places.data[i] = (int32_t)tree->kept;
    nodes[tree->kept++] = nodes[i];
  }
  tree->nodes.size = tree->kept;
}

chl_status chl_traceback_read(chl_label_runs *out, const chl_traceback *tree, int32_t history,
                              int32_t end) {
  out->size = 0;
  for (; history != CHL_NO_HISTORY; history = tree->nodes.data[history].previous) {
    const chl_history_node *node = &tree->nodes.data[history];
    if (node->begin < end)
      CHL_TRY(chl_vec_push(out, (chl_label_run){node->label, node->begin, end}));
    end = node->begin;
  }
  for (size_t i = 0; i < out->size / 2; i++) CHL_SWAP(out->data[i], out->data[out->size - 1 - i]);
  return CHL_OK;
}

void chl_traceback_clear(chl_traceback *tree) {
  chl_vec_clear(&tree->nodes);
  chl_vec_clear(&tree->places);
}
