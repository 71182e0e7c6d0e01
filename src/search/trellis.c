#include "search/trellis.h"

#include "base/macros.h"

chl_status chl_trellis_start(chl_trellis *trellis) {
  trellis->nodes.size = trellis->links.size = 0;
  trellis->frontier = trellis->settled = 0;
  return chl_vec_push(&trellis->nodes, (chl_node){0, CHL_NO_LINK});
}

void chl_trellis_clear(chl_trellis *trellis) {
  chl_vec_clear(&trellis->nodes);
  chl_vec_clear(&trellis->links);
  chl_vec_clear(&trellis->extra_costs);
  chl_vec_clear(&trellis->kept);
  chl_vec_clear(&trellis->new_ids);
  chl_vec_clear(&trellis->spare_nodes);
  *trellis = (chl_trellis){0};
}

chl_status chl_trellis_reserve(chl_trellis *trellis, size_t nodes, size_t links) {
  if (trellis->links.size + links >= INT32_MAX || trellis->nodes.size + nodes >= INT32_MAX) {
    return chl_fail(CHL_LIMIT, "the search holds over 2^31 links; narrow its beams");
  }
  CHL_TRY(chl_vec_reserve(&trellis->nodes, trellis->nodes.size + nodes));
  return chl_vec_reserve(&trellis->links, trellis->links.size + links);
}

chl_status chl_trellis_end(chl_trellis *trellis, const float *final_costs) {
  const int32_t first = trellis->frontier, end = (int32_t)trellis->nodes.size;
  CHL_TRY(chl_trellis_reserve(trellis, 1, (size_t)(end - first)));
  chl_node best = {INFINITY, CHL_NO_LINK};
  for (int32_t node = first; node < end; node++) {
    const float graph = final_costs != NULL ? final_costs[node - first] : 0;
    const float total = trellis->nodes.data[node].cost + graph;
    if (!(total < INFINITY)) continue;
    if (total < best.cost) best = (chl_node){total, (int32_t)trellis->links.size};
    trellis->links.data[trellis->links.size++] =
        (chl_link){.from = node, .to = end, .total = total, .graph = graph};
  }
  trellis->nodes.data[trellis->nodes.size++] = best;
  trellis->frontier = end;
  return CHL_OK;
}

static int32_t link_before(const chl_trellis *trellis, int32_t link) {
  return trellis->nodes.data[trellis->links.data[link].from].best;
}

// Links increase along a path, so of two paths the one at the higher link steps back.
int32_t chl_trellis_common_ancestor(const chl_trellis *trellis) {
  const chl_node *nodes = trellis->nodes.data;
  const int32_t floor = nodes[trellis->settled].best;
  int32_t common = nodes[trellis->frontier].best;
  for (size_t i = (size_t)trellis->frontier + 1; i < trellis->nodes.size && common > floor; i++) {
    for (int32_t other = nodes[i].best; other != common;) {
      if (other > common) {
        other = link_before(trellis, other);
      } else {
        common = link_before(trellis, common);
      }
    }
  }
  return common > floor ? trellis->links.data[common].to : trellis->settled;
}

chl_status chl_trellis_trace(chl_ints *out, const chl_trellis *trellis, int32_t node) {
  out->size = 0;
  while (node != trellis->settled) {
    const int32_t link = trellis->nodes.data[node].best;
    CHL_TRY(chl_vec_push(out, link));
    node = trellis->links.data[link].from;
  }
  for (size_t i = 0; i < out->size / 2; i++) CHL_SWAP(out->data[i], out->data[out->size - 1 - i]);
  return CHL_OK;
}

// Lists the links to keep, last first.
static chl_status choose_links(chl_trellis *trellis, float beam) {
  const chl_node *nodes = trellis->nodes.data;
  const chl_link *links = trellis->links.data;
  CHL_TRY(chl_vec_resize(&trellis->extra_costs, trellis->nodes.size));
  float *extra_costs = trellis->extra_costs.data;
  for (int32_t i = 0; i < trellis->frontier; i++) extra_costs[i] = INFINITY;
  for (size_t i = (size_t)trellis->frontier; i < trellis->nodes.size; i++) extra_costs[i] = 0;
  trellis->kept.size = 0;
  const int32_t floor = beam > 0 ? CHL_NO_LINK : nodes[trellis->settled].best;
  for (int32_t i = (int32_t)trellis->links.size - 1; i > floor; i--) {
    const chl_link *link = &links[i];
    if (extra_costs[link->to] == INFINITY) continue;
    const chl_node *to = &nodes[link->to];
    const float extra_cost = extra_costs[link->to] + (link->total - to->cost);
    if (to->best != i && !(extra_cost <= beam && beam > 0)) continue;
    extra_costs[link->from] = CHL_MIN(extra_costs[link->from], extra_cost);
    CHL_TRY(chl_vec_push(&trellis->kept, i));
  }
  return CHL_OK;
}

// A node is numbered at its first link out, when all the links into it have been numbered.
static chl_status renumber_nodes(chl_trellis *trellis) {
  CHL_TRY(chl_vec_resize(&trellis->new_ids, trellis->nodes.size));
  int32_t *new_ids = trellis->new_ids.data, count = 0;
  const chl_ints *kept = &trellis->kept;
  for (size_t i = 0; i < kept->size; i++) new_ids[trellis->links.data[kept->data[i]].from] = -1;
  for (size_t i = kept->size; i-- > 0;) {
    const int32_t from = trellis->links.data[kept->data[i]].from;
    if (from < trellis->frontier && new_ids[from] < 0) new_ids[from] = count++;
  }
  for (size_t i = (size_t)trellis->frontier; i < trellis->nodes.size; i++) new_ids[i] = count++;
  return chl_vec_resize(&trellis->spare_nodes, (size_t)count);
}

chl_status chl_trellis_prune(chl_trellis *trellis, float beam) {
  CHL_TRY(choose_links(trellis, beam));
  CHL_TRY(renumber_nodes(trellis));
  const int32_t *new_ids = trellis->new_ids.data;
  chl_node *nodes = trellis->spare_nodes.data;
  for (size_t i = 0; i < trellis->spare_nodes.size; i++) nodes[i] = (chl_node){0, CHL_NO_LINK};
  const int32_t count = (int32_t)trellis->kept.size;
  for (int32_t i = 0; i < count; i++) {
    const int32_t old = trellis->kept.data[count - 1 - i];
    chl_link link = trellis->links.data[old];
    const chl_node to = trellis->nodes.data[link.to];
    link.from = new_ids[link.from];
    link.to = new_ids[link.to];
    if (to.best == old) nodes[link.to] = (chl_node){to.cost, i};
    trellis->links.data[i] = link;
  }
  // The settled node may be in the frontier, and then keeps its cost though it has no link.
  for (size_t i = (size_t)trellis->frontier; i < trellis->nodes.size; i++) {
    nodes[new_ids[i]].cost = trellis->nodes.data[i].cost;
  }
  trellis->settled = new_ids[trellis->settled];
  trellis->frontier = new_ids[trellis->frontier];
  trellis->links.size = (size_t)count;
  return chl_vec_assign(&trellis->nodes, nodes, trellis->spare_nodes.size);
}

chl_status chl_trellis_to_lattice(chl_fst *out, chl_ints *order, const chl_trellis *trellis) {
  const int32_t num_states = (int32_t)trellis->nodes.size;
  const size_t num_arcs = trellis->links.size;
  CHL_TRY(chl_vec_resize(order, num_arcs));
  CHL_TRY(chl_fst_allocate(out, CHL_FST_LATTICE, num_states, num_arcs));
  out->start = 0;
  memset(out->arc_begin, 0, ((size_t)num_states + 1) * sizeof *out->arc_begin);
  for (size_t i = 0; i < num_arcs; i++) out->arc_begin[trellis->links.data[i].from]++;
  for (int32_t s = 0; s < num_states; s++) {
    out->arc_begin[s + 1] += out->arc_begin[s];
    out->final[s] = s == trellis->frontier ? CHL_WEIGHT_ONE : CHL_WEIGHT_ZERO;
  }
  for (size_t i = num_arcs; i-- > 0;) {
    const chl_link *link = &trellis->links.data[i];
    const size_t place = --out->arc_begin[link->from];
    order->data[place] = (int32_t)i;
    out->arcs[place] =
        (chl_arc){link->input, link->word, link->to, {link->graph, link->acoustic, 0}};
  }
  return CHL_OK;
}
