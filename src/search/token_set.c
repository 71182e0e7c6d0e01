#include "search/token_set.h"

#include "base/macros.h"

chl_status chl_token_set_start(chl_token_set *set, const chl_token *first,
                               const chl_search_options *options) {
  set->beam = options->beam;
  set->lattice_beam = options->lattice_beam;
  set->max_active = (size_t)options->max_active;
  set->sums_alignments = !options->viterbi;
  set->pruning = (chl_token_pruning){.reach = options->beam};
  return chl_vec_assign(&set->active, first, 1);
}

void chl_token_set_clear(chl_token_set *set) {
  chl_vec_clear(&set->active);
  chl_vec_clear(&set->next);
  chl_vec_clear(&set->table.slots);
  chl_vec_clear(&set->losers);
  chl_vec_clear(&set->costs);
}

// The state's slot, or the free one where it belongs.
static inline int32_t *probe(const chl_token_set *set, const chl_token_state *state) {
  size_t slot = chl_token_table_first(&set->table, chl_token_key(state));
  for (;; slot = chl_token_table_next(&set->table, slot)) {
    int32_t *index = &set->table.slots.data[slot];
    if (*index < 0 || chl_are_same_state(&set->next.data[*index].state, state)) return index;
  }
}

// Afterwards the tokens have room to fill half of the table, with a draft besides.
static chl_status make_room(chl_token_set *set, size_t count) {
  if (count > INT32_MAX / 8) return chl_fail(CHL_LIMIT, "too many hypotheses; narrow the beam");
  CHL_TRY(chl_token_table_reset(&set->table, count));
  CHL_TRY(chl_vec_reserve(&set->next, set->table.slots.size / 2 + 1));
  for (size_t i = 0; i < set->next.size; i++) *probe(set, &set->next.data[i].state) = (int32_t)i;
  return CHL_OK;
}

chl_status chl_token_set_open(chl_token_set *set) {
  set->next.size = set->losers.size = 0;
  set->cutoff = INFINITY;
  set->status = CHL_OK;
  return make_room(set, 4 * set->active.size + 8);
}

static void keep_loser(chl_token_set *set, const chl_token *loser, int32_t index) {
  chl_losing_link kept = {loser->link, loser->spelling_hash};
  kept.link.to = index;
  kept.link.total = loser->cost;
  if (chl_vec_push(&set->losers, kept) != CHL_OK) set->status = CHL_NOMEM;
}

static void contest(chl_token_set *set, int32_t index, chl_token *token) {
  chl_token *held = &set->next.data[index];
  if (token->cost < held->cost) CHL_SWAP(*held, *token);
  if (token->cost - held->cost < set->lattice_beam) keep_loser(set, token, index);
  if (set->sums_alignments) chl_sum_alignments(held, token);
}

void chl_token_set_offer(chl_token_set *set) {
  if (set->status != CHL_OK) return;
  chl_token *token = chl_token_set_draft(set);
  set->cutoff = CHL_MIN(set->cutoff, token->cost + set->pruning.reach);
  int32_t *index = probe(set, &token->state);
  if (*index >= 0) {
    contest(set, *index, token);
    return;
  }
  *index = (int32_t)set->next.size++;
  if (2 * set->next.size >= set->table.slots.size) set->status = make_room(set, set->next.size);
}

static chl_status choose_quota(chl_quota *quota, chl_token_set *set, float best) {
  *quota = (chl_quota){best + set->beam, SIZE_MAX};
  set->pruning.reach = chl_next_reach(set->beam, set->pruning.reach);
  if (set->next.size <= set->max_active) return CHL_OK;
  CHL_TRY(chl_vec_reserve(&set->costs, set->next.size));
  size_t count = 0;
  for (size_t i = 0; i < set->next.size; i++) {
    set->costs.data[count] = set->next.data[i].cost;
    count += set->next.data[i].cost <= quota->cutoff;
  }
  if (count <= set->max_active) return CHL_OK;
  *quota = chl_quota_of(set->costs.data, count, set->max_active);
  set->pruning.reach = chl_next_reach(set->beam, quota->cutoff - best);
  return CHL_OK;
}

// Gives the token a node, which its `link.to` then names.
static inline void activate(chl_token_set *set, chl_token *token, float best) {
  chl_trellis *trellis = set->trellis;
  token->link.to = (int32_t)trellis->nodes.size;
  token->link.total = token->cost;
  trellis->nodes.data[trellis->nodes.size++] =
      (chl_node){token->cost, (int32_t)trellis->links.size};
  trellis->links.data[trellis->links.size++] = token->link;
  chl_token *active = &set->active.data[set->active.size];
  *active = *token;
  active->cost -= best;
  // The trellis may renumber its nodes, so until it is recorded a link starts at a token's index.
  active->link = (chl_link){.from = (int32_t)set->active.size++};
}

// An unknown word is read from the best links before its end, so others must spell the same.
static void record_losers(chl_token_set *set) {
  chl_trellis *trellis = set->trellis;
  for (size_t i = 0; i < set->losers.size; i++) {
    chl_link link = set->losers.data[i].link;
    const chl_token *winner = &set->next.data[link.to];
    if (winner->link.to < 0 || winner->spelling_hash != set->losers.data[i].spelling_hash) continue;
    link.to = winner->link.to;
    trellis->links.data[trellis->links.size++] = link;
  }
}

chl_status chl_token_set_close(chl_token_set *set) {
  CHL_TRY(set->status);
  if (set->next.size == 0) return CHL_END;
  chl_token *next = set->next.data, *best = next;
  for (size_t i = 1; i < set->next.size; i++) best = next[i].cost < best->cost ? &next[i] : best;
  chl_quota quota;
  chl_trellis *trellis = set->trellis;
  CHL_TRY(choose_quota(&quota, set, best->cost));
  CHL_TRY(chl_trellis_reserve(trellis, set->next.size, set->next.size + set->losers.size));
  CHL_TRY(chl_vec_reserve(&set->active, set->next.size));

  const bool is_checkpoint = ++set->pruning.since_checkpoint == CHL_CHECKPOINT_INTERVAL;
  const int32_t old_frontier = trellis->frontier;
  const size_t old_links = trellis->links.size;
  trellis->frontier = (int32_t)trellis->nodes.size;
  set->active.size = 0;
  (void)chl_quota_admits(&quota, best->cost);
  activate(set, best, best->cost);
  for (chl_token *token = next; token < next + set->next.size; token++) {
    if (token == best) continue;
    if (chl_quota_admits(&quota, token->cost) &&
        (!is_checkpoint || token->lineage == best->lineage)) {
      activate(set, token, best->cost);
    } else {
      token->link.to = -1;
    }
  }
  record_losers(set);
  for (size_t i = old_links; i < trellis->links.size; i++)
    trellis->links.data[i].from += old_frontier;
  if (is_checkpoint) {
    set->pruning.since_checkpoint = 0;
    for (size_t i = 0; i < set->active.size; i++) set->active.data[i].lineage = (int32_t)i;
  }
  return CHL_OK;
}
