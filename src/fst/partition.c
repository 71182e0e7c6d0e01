#include "fst/partition.h"

chl_status chl_partition_init(chl_partition *p, int32_t num_states, chl_arena *arena) {
  *p = (chl_partition){.num_classes = 1};
  p->class_of = chl_arena_array(arena, int32_t, num_states);
  p->place = chl_arena_array(arena, int32_t, num_states);
  p->members = chl_arena_array(arena, int32_t, num_states);
  p->begin = chl_arena_array(arena, int32_t, num_states);
  p->end = chl_arena_array(arena, int32_t, num_states);
  CHL_TRY(arena->status);
  for (int32_t s = 0; s < num_states; s++) p->members[s] = p->place[s] = s;
  p->end[0] = num_states;
  return CHL_OK;
}

static void move_member(chl_partition *p, int32_t state, int32_t place) {
  const int32_t displaced = p->members[place];
  p->place[displaced] = p->place[state];
  p->members[p->place[displaced]] = displaced;
  p->place[state] = place;
  p->members[place] = state;
}

void chl_partition_split(chl_partition *p, const int32_t *states, int32_t count) {
  const int32_t old = p->class_of[states[0]];
  const int32_t begin = p->begin[old], middle = begin + count, end = p->end[old];
  if (middle == end) return;
  for (int32_t i = 0; i < count; i++) move_member(p, states[i], begin + i);
  const int32_t added = p->num_classes++;
  if (count <= end - middle) {
    p->begin[added] = begin;
    p->end[added] = p->begin[old] = middle;
  } else {
    p->end[added] = end;
    p->begin[added] = p->end[old] = middle;
  }
  for (int32_t i = p->begin[added]; i < p->end[added]; i++) p->class_of[p->members[i]] = added;
}
