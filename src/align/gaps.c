#include "align/gaps.h"

#include "base/macros.h"

// In words from the anchor.
enum { WINDOW_BEHIND = 1000, LEAST_WINDOW_AHEAD = 200, MOST_REACH = 20000 };

// How much more than a gap an entry near the anchor may pay for its first frame.
static const double ENTRY_BEAM = 12;
// Words of window for each unit of cost that gaps have paid since matches last made up for it.
// Growth slows after FAST_REACH words, so that a sentence without text does not search hours.
static const double FAST_GROWTH = 25, SLOW_GROWTH = 4, FAST_REACH = 3000;
// A true match saves much of what a gap pays for its frames, and chance matches little. So a gain
// counts four times against unexplained speech, and the anchor moves only for a gain of an eighth
// of the cost of the units that it passes.
static const double GAIN_WEIGHT = 4, ANCHOR_SHARE = 0.125;

static int compare_entries(const void *left, const void *right) {
  const chl_word_entry *a = left, *b = right;
  if (a->arc.column != b->arc.column) return a->arc.column < b->arc.column ? -1 : 1;
  return (a->arc.next > b->arc.next) - (a->arc.next < b->arc.next);  // States follow the words.
}

static chl_status group_entries(chl_gaps *gaps) {
  if (gaps->graph->entries.size == 0) return CHL_OK;
  CHL_TRY(chl_vec_assign(&gaps->entries, gaps->graph->entries.data, gaps->graph->entries.size));
  qsort(gaps->entries.data, gaps->entries.size, sizeof *gaps->entries.data, compare_entries);
  for (size_t i = 0; i < gaps->entries.size; i++) {
    const int32_t column = gaps->entries.data[i].arc.column;
    if (i == 0 || column != gaps->entries.data[i - 1].arc.column) {
      CHL_TRY(chl_vec_push(&gaps->groups, (chl_entry_group){column, i, i}));
    }
    gaps->groups.data[gaps->groups.size - 1].end++;
  }
  return CHL_OK;
}

static int32_t num_words(const chl_gaps *gaps) { return (int32_t)gaps->before.size - 1; }

// The words by which unexplained speech widens the search, on each side of the anchor.
static int32_t reach(const chl_gaps *gaps) {
  const double slow = FAST_REACH + SLOW_GROWTH * (gaps->unexplained - FAST_REACH / FAST_GROWTH);
  return (int32_t)fmin(FAST_GROWTH * gaps->unexplained, slow);
}

static void move_window(chl_gaps *gaps) {
  const int32_t last = CHL_MIN(gaps->anchor + LEAST_WINDOW_AHEAD + reach(gaps), num_words(gaps));
  for (int32_t word = gaps->last; word < last; word++) {
    gaps->before.data[word + 1] = gaps->before.data[word];
  }
  gaps->last = last;
  gaps->first = CHL_MAX(gaps->first, gaps->anchor - WINDOW_BEHIND);
}

chl_status chl_gaps_begin(chl_gaps *gaps, chl_traceback *tree, const chl_align_graph *graph,
                          const chl_align_costs *costs, double opening) {
  gaps->graph = graph;
  gaps->opening = opening;
  gaps->unit_worth = ANCHOR_SHARE * costs->unit_cost;
  CHL_TRY(group_entries(gaps));
  CHL_TRY(chl_vec_resize(&gaps->before, graph->units_before.size));
  gaps->before.data[0] = (chl_gap){opening, CHL_NO_HISTORY};
  CHL_TRY(chl_traceback_extend(&gaps->before.data[0].history, tree, CHL_GAP_LABEL, 0));
  move_window(gaps);
  return CHL_OK;
}

void chl_gaps_clear(chl_gaps *gaps) {
  chl_vec_clear(&gaps->before);
  chl_vec_clear(&gaps->entries);
  chl_vec_clear(&gaps->groups);
  chl_vec_clear(&gaps->chosen);
}

chl_gap chl_gap_to_end(const chl_gaps *gaps) {
  const double rest = CHL_SKIP_COST * (num_words(gaps) - gaps->last);
  return (chl_gap){chl_gap_cost(gaps, gaps->last) + rest, gaps->before.data[gaps->last].history};
}

static double passing_cost(const chl_align_frame *frame) {
  return CHL_MIN(frame->pause_cost, frame->any_cost);
}

// The group's first entry into `word` or a later one.
static size_t find_entry(const chl_gaps *gaps, chl_entry_group group, int32_t word) {
  while (group.begin < group.end) {
    const size_t middle = (group.begin + group.end) / 2;
    if (gaps->entries.data[middle].word < word) {
      group.begin = middle + 1;
    } else {
      group.end = middle;
    }
  }
  return group.begin;
}

chl_status chl_gaps_choose_entries(chl_gaps *gaps, const chl_align_frame *frame) {
  gaps->chosen.size = 0;
  for (size_t i = 0; i < gaps->groups.size; i++) {
    const chl_entry_group group = gaps->groups.data[i];
    const double excess = chl_column_cost(frame, group.column) - passing_cost(frame);
    if (excess > ENTRY_BEAM) continue;
    // A wildcard fits anywhere, so it says nothing about where the speech is.
    const bool goes_far = excess <= CHL_FAR_BEAM && group.column != CHL_ANY_COLUMN;
    const int32_t behind = CHL_NEAR_WORDS + (goes_far ? reach(gaps) : 0);
    const int32_t first = CHL_MAX(gaps->first, gaps->anchor - behind);
    const int32_t last = goes_far ? gaps->last : CHL_MIN(gaps->last, gaps->anchor + CHL_NEAR_WORDS);
    const size_t begin = find_entry(gaps, group, first), end = find_entry(gaps, group, last + 1);
    CHL_TRY(chl_vec_append(&gaps->chosen, gaps->entries.data + begin, end - begin));
  }
  return CHL_OK;
}

void chl_gaps_pass_frame(chl_gaps *gaps, const chl_align_frame *frame) {
  const double most = FAST_REACH / FAST_GROWTH + (MOST_REACH - FAST_REACH) / SLOW_GROWTH;
  gaps->passed += passing_cost(frame);
  if (frame->any_cost < frame->pause_cost) {
    gaps->unexplained = fmin(gaps->unexplained + frame->any_cost, most);
  }
  move_window(gaps);
}

chl_status chl_gaps_open(chl_gaps *gaps, chl_traceback *tree, int32_t word, int32_t frames,
                         chl_gap path) {
  if (word > gaps->last) return CHL_OK;
  const double relative = path.cost - gaps->passed;
  const double anchor_cost = relative + gaps->unit_worth * gaps->graph->units_before.data[word];
  if (anchor_cost < gaps->anchor_cost) {
    const double gain = gaps->anchor_cost - anchor_cost;
    gaps->unexplained = fmax(gaps->unexplained - GAIN_WEIGHT * gain, 0);
    gaps->anchor_cost = anchor_cost;
    gaps->anchor = word;
  }
  path.cost = relative + gaps->opening - CHL_SKIP_COST * word;
  if (path.cost >= gaps->before.data[word].cost) return CHL_OK;
  CHL_TRY(chl_traceback_extend(&path.history, tree, CHL_GAP_LABEL, frames));
  for (; word <= gaps->last && path.cost < gaps->before.data[word].cost; word++) {
    gaps->before.data[word] = path;
  }
  return CHL_OK;
}
