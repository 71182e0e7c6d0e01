#include "search/cuda/handover.h"

#include "search/beam.h"

static size_t frontier_size(const chl_search *search) {
  return search->trellis.nodes.size - (size_t)search->trellis.frontier;
}

int32_t chl_tokens_to_hand_over(const chl_search *search, int32_t room) {
  return (int32_t)CHL_MIN(frontier_size(search), (size_t)room);
}

size_t chl_handover_bytes(const chl_decoder *decoder, int32_t num_tokens) {
  return chl_placed_size((size_t)num_tokens * sizeof(chl_token_node)) +
         chl_placed_size((size_t)num_tokens * chl_token_bytes(decoder));
}

// Only a start state with many epsilon arcs, or frames fed on the CPU, can leave too many tokens.
static chl_status choose_quota(chl_quota *quota, chl_search *search, int32_t room) {
  chl_trellis *trellis = &search->trellis;
  const size_t count = frontier_size(search);
  *quota = (chl_quota){INFINITY, SIZE_MAX};
  if (count <= (size_t)room) return CHL_OK;
  CHL_TRY(chl_vec_resize(&trellis->extra_costs, count));
  for (size_t i = 0; i < count; i++) {
    trellis->extra_costs.data[i] = trellis->nodes.data[(size_t)trellis->frontier + i].cost;
  }
  *quota = chl_quota_of(trellis->extra_costs.data, count, (size_t)room);
  search->is_narrowed = true;
  return CHL_OK;
}

chl_status chl_hand_over(chl_cuda_job *job, const chl_token_node **nodes, chl_placer *placer,
                         chl_search *search, int32_t room) {
  const chl_trellis *trellis = &search->trellis;
  const size_t token_bytes = chl_token_bytes(search->decoder);
  const size_t count = (size_t)chl_tokens_to_hand_over(search, room);
  chl_quota quota;
  CHL_TRY(choose_quota(&quota, search, room));
  const void *tokens;
  if (search->graph != NULL) {
    tokens = chl_graph_search_states(search->graph)->data;
  } else {
    tokens = chl_lexicon_search_tokens(search->lexicon)->active.data;
    job->progress.pruning = chl_lexicon_search_tokens(search->lexicon)->pruning;
  }
  job->progress.num_tokens = (int32_t)count;
  chl_token_node *next_node = (chl_token_node *)(placer->staging + placer->size);
  *nodes = next_node;
  job->nodes = chl_place(placer, NULL, count * sizeof *next_node);
  char *next_token = placer->staging + placer->size;
  job->tokens = chl_place(placer, NULL, count * token_bytes);
  for (size_t i = 0; i < frontier_size(search); i++) {
    const int32_t node = trellis->frontier + (int32_t)i;
    if (!chl_quota_admits(&quota, trellis->nodes.data[node].cost)) continue;
    *next_node++ = (chl_token_node){node, trellis->nodes.data[node].cost};
    memcpy(next_token, (const char *)tokens + i * token_bytes, token_bytes);
    next_token += token_bytes;
  }
  return CHL_OK;
}

// The job named a node by its best link. The trellis wants the tokens' nodes last, and in order.
static chl_status append_links(chl_trellis *trellis, const chl_token_node *starts,
                               int32_t num_starts, const chl_link *links, int32_t num_links,
                               const chl_token_node *ends, int32_t num_ends) {
  enum { IS_END = -1 };
  CHL_TRY(chl_trellis_reserve(trellis, (size_t)num_links, (size_t)num_links));
  trellis->new_ids.size = 0;
  CHL_TRY(chl_vec_resize_zeroed(&trellis->new_ids, (size_t)num_starts + (size_t)num_links));
  int32_t *ids = trellis->new_ids.data, count = (int32_t)trellis->nodes.size;
  for (int32_t i = 0; i < num_starts; i++) ids[i] = starts[i].node;
  for (int32_t i = 0; i < num_ends; i++) ids[ends[i].node] = IS_END;
  for (int32_t i = 0; i < num_links; i++) {
    if (links[i].to == num_starts + i && ids[links[i].to] != IS_END) ids[links[i].to] = count++;
  }
  trellis->frontier = count;
  for (int32_t i = 0; i < num_ends; i++) ids[ends[i].node] = count++;
  trellis->nodes.size = (size_t)count;
  for (int32_t i = 0; i < num_links; i++) {
    chl_link link = links[i];
    if (link.to == num_starts + i) {
      trellis->nodes.data[ids[link.to]] = (chl_node){link.total, (int32_t)trellis->links.size};
    }
    link.from = ids[link.from];
    link.to = ids[link.to];
    trellis->links.data[trellis->links.size++] = link;
  }
  return CHL_OK;
}

chl_status chl_take_back(chl_search *search, const chl_token_node *starts, int32_t num_starts,
                         const chl_cuda_report *report, const char *results) {
  search->is_stuck |= report->is_stuck;
  search->is_narrowed |= report->is_narrowed;
  if (report->num_links == 0) return CHL_OK;  // It was stuck from the start.
  const int32_t count = report->progress.num_tokens;
  const chl_link *links = (const chl_link *)(results + report->offset);
  const chl_token_node *ends = (const chl_token_node *)(links + report->num_links);
  CHL_TRY(
      append_links(&search->trellis, starts, num_starts, links, report->num_links, ends, count));
  if (search->graph != NULL) {
    return chl_vec_assign(chl_graph_search_states(search->graph), ends + count, (size_t)count);
  }
  chl_token_set *set = chl_lexicon_search_tokens(search->lexicon);
  set->pruning = report->progress.pruning;
  return chl_vec_assign(&set->active, ends + count, (size_t)count);
}
