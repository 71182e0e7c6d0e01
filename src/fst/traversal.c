#include "fst/traversal.h"

#include "base/macros.h"

chl_status chl_traversal_name(chl_traversal *traversal, int32_t name) {
  chl_ints *numbers = &traversal->numbers;
  if ((size_t)name >= numbers->size) CHL_TRY(chl_vec_resize_zeroed(numbers, (size_t)name + 256));
  if (numbers->data[name] != 0) return CHL_OK;
  numbers->data[name] = -1;
  return chl_vec_push(&traversal->waiting, name);
}

chl_status chl_traversal_next(int32_t *name, chl_traversal *traversal) {
  CHL_TRY(chl_vec_push(&traversal->arc_begin, traversal->arcs.size));
  if (traversal->waiting.size == 0) return CHL_END;
  if (traversal->final.size == INT32_MAX) {
    return chl_fail(CHL_LIMIT, "the graph has too many states");
  }
  CHL_TRY(chl_vec_push(&traversal->final, CHL_WEIGHT_ZERO));
  *name = traversal->waiting.data[--traversal->waiting.size];
  traversal->numbers.data[*name] = (int32_t)traversal->final.size;
  return CHL_OK;
}

chl_status chl_traversal_finish(chl_fst *out, chl_traversal *traversal, chl_status status) {
  // A graph's array of arcs is never NULL.
  if (status == CHL_END) status = chl_vec_reserve(&traversal->arcs, 1);
  if (status == CHL_OK) {
    for (size_t i = 0; i < traversal->arcs.size; i++) {
      int32_t *next = &traversal->arcs.data[i].next;
      *next = traversal->numbers.data[*next] - 1;
    }
    chl_fst_clear(out);
    out->num_states = (int32_t)traversal->final.size;
    CHL_SWAP(out->arc_begin, traversal->arc_begin.data);
    CHL_SWAP(out->arcs, traversal->arcs.data);
    CHL_SWAP(out->final, traversal->final.data);
  }
  chl_vec_clear(&traversal->waiting);
  chl_vec_clear(&traversal->numbers);
  chl_vec_clear(&traversal->arc_begin);
  chl_vec_clear(&traversal->arcs);
  chl_vec_clear(&traversal->final);
  return status;
}
