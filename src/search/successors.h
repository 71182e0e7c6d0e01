// The tokens that a token leads to in one frame of a search with no graph. The CPU's search and the
// kernel both include this, and then define the three functions of `successor_sink`.
//
// Every step takes one frame, so no link is an epsilon: a word ends together with the separator,
// the silence or the first unit of the next word that shows it to have ended.
//
// A token's cost includes a look-ahead, the least that its word is expected to cost, which is
// exchanged for the true cost at the word's end. Links carry its changes, so they add up rightly.
#ifndef CHL_SEARCH_SUCCESSORS_H
#define CHL_SEARCH_SUCCESSORS_H

#include "search/expansion.h"

// Takes successors. Each is written in the place that sink_draft gives, must cost less than the
// cutoff, and is then offered, which may lower the cutoff.
typedef struct successor_sink successor_sink;

CHL_PORTABLE float sink_cutoff(const successor_sink *sink);
CHL_PORTABLE chl_token *sink_draft(successor_sink *sink);
CHL_PORTABLE void sink_offer(successor_sink *sink);

// Drafts the token that emits the first column and charges `graph`, and then holds `unit`. Returns
// false if it would be beyond the beam.
CHL_PORTABLE bool draft(successor_sink *sink, const chl_expansion *frame, const chl_token *from,
                        int32_t unit, chl_column_pair columns, float graph) {
  const float acoustic = chl_column_cost(frame, columns.first);
  const float cost = from->cost + (graph + acoustic);
  if (!(cost < sink_cutoff(sink))) return false;
  chl_token *token = sink_draft(sink);
  *token = *from;
  token->state.unit = unit;
  token->state.column = columns.later;
  token->cost = cost;
  token->link.graph = from->link.graph + graph;
  token->link.acoustic = acoustic - frame->best_score;
  token->link.input = columns.first + 1;
  return true;
}

// Stays at the same place in the tree.
CHL_PORTABLE void stay(successor_sink *sink, const chl_expansion *frame, const chl_token *from,
                       int32_t unit, chl_column_pair columns, float graph) {
  if (draft(sink, frame, from, unit, columns, graph)) sink_offer(sink);
}

// Goes down the trees by a unit.
CHL_PORTABLE void descend(successor_sink *sink, const chl_expansion *frame, const chl_token *from,
                          int32_t unit, chl_column_pair columns, float graph) {
  const chl_word_step step = chl_extend_word(&frame->scorer, from, unit);
  if (!draft(sink, frame, from, unit, columns, graph + (step.lookahead - from->lookahead))) return;
  chl_token *token = sink_draft(sink);
  token->state.node = step.node;
  token->state.boost_node = step.boost_node;
  token->state.letters = step.letters;
  token->state.is_opening = false;
  token->spelling_hash = step.spelling_hash;
  token->spelling_cost = step.spelling_cost;
  token->lookahead = step.lookahead;
  sink_offer(sink);
}

// The most that the look-ahead can fall with the token's next unit.
CHL_PORTABLE float slack_of(const chl_expansion *frame, const chl_token *token) {
  return token->state.boost_node != CHL_OFF_TREE ? frame->scorer.boost.largest_share : 0;
}

CHL_PORTABLE chl_column_pair own_column(int32_t column) {
  const chl_column_pair columns = {column, column};
  return columns;
}

// CTC.

// From between words. After a separator any unit may come, as after a blank.
CHL_PORTABLE void begin_ctc_word(successor_sink *sink, const chl_expansion *frame,
                                 const chl_token *from, chl_likely_units choices) {
  const chl_lexicon_tables *lexicon = &frame->scorer.lexicon;
  const float least = from->cost - slack_of(frame, from);
  for (int32_t i = 0; i < choices.count; i++) {
    const int32_t unit = choices.units[i].unit;
    if (least + choices.units[i].cost > sink_cutoff(sink)) break;
    if (unit == lexicon->separator) {
      const chl_column_pair columns = {unit, lexicon->blank};
      stay(sink, frame, from, lexicon->blank, columns, 0);
    } else if (unit != from->state.unit) {
      descend(sink, frame, from, unit, own_column(unit), 0);
    }
  }
}

CHL_PORTABLE void continue_ctc_word(successor_sink *sink, const chl_expansion *frame,
                                    const chl_token *from) {
  const chl_lexicon_tables *lexicon = &frame->scorer.lexicon;
  const float least = from->cost - slack_of(frame, from);
  for (int32_t i = 0; i < frame->likely.count; i++) {
    const int32_t unit = frame->likely.units[i].unit;
    if (least + frame->likely.units[i].cost > sink_cutoff(sink)) break;
    if (unit == from->state.unit || (lexicon->is_spelled && lexicon->units[unit].parts_words)) {
      continue;
    }
    descend(sink, frame, from, unit, own_column(unit), 0);
  }
}

CHL_PORTABLE void expand_ctc(successor_sink *sink, const chl_expansion *frame,
                             const chl_token *from) {
  const int32_t blank = frame->scorer.lexicon.blank, held = from->state.unit;
  stay(sink, frame, from, blank, own_column(blank), 0);
  if (held != blank) stay(sink, frame, from, held, own_column(held), 0);
  if (frame->likely.count == 0) return;
  if (from->state.node == CHL_TREE_ROOT) {
    begin_ctc_word(sink, frame, from, frame->likely);
    return;
  }
  continue_ctc_word(sink, frame, from);
  if (frame->parting.count == 0) return;
  const float limit = sink_cutoff(sink) - frame->parting.units[0].cost;
  const chl_endings endings = chl_find_endings(&frame->scorer, from, limit);
  for (int32_t i = 0; i < endings.count; i++) {
    chl_token ended;
    if (!chl_end_word(&ended, &frame->scorer, from, &endings, i)) continue;
    begin_ctc_word(sink, frame, &ended, frame->parting);
  }
}

// Chain. A token at the root is in silence, or has not yet taken a frame.

CHL_PORTABLE chl_column_pair columns_after(const chl_expansion *frame, const chl_token *from,
                                           int32_t unit) {
  const chl_lexicon_tables *lexicon = &frame->scorer.lexicon;
  return chl_find_column_pair(lexicon->columns, lexicon->row_length, from->state.unit, unit);
}

CHL_PORTABLE void try_chain_unit(successor_sink *sink, const chl_expansion *frame,
                                 const chl_token *from, int32_t unit, float graph) {
  const chl_column_pair columns = columns_after(frame, from, unit);
  const float least = from->cost + graph - slack_of(frame, from);
  if (least + chl_column_cost(frame, columns.first) > sink_cutoff(sink)) return;
  descend(sink, frame, from, unit, columns, graph);
}

CHL_PORTABLE void try_chain_children(successor_sink *sink, const chl_expansion *frame,
                                     const chl_token *from, float graph) {
  const chl_tree_node *nodes = frame->scorer.lexicon.tree.nodes;
  const int32_t node = from->state.node, boost_node = from->state.boost_node;
  if (node != CHL_OFF_TREE) {
    for (int32_t i = nodes[node].first_child; i < nodes[node + 1].first_child; i++) {
      try_chain_unit(sink, frame, from, nodes[i].symbol, graph);
    }
  }
  if (boost_node == CHL_OFF_TREE) return;
  const chl_tree_node *boosted = frame->scorer.boost.tree.nodes;
  for (int32_t i = boosted[boost_node].first_child; i < boosted[boost_node + 1].first_child; i++) {
    if (node == CHL_OFF_TREE || chl_tree_child(nodes, node, boosted[i].symbol) == CHL_OFF_TREE) {
      try_chain_unit(sink, frame, from, boosted[i].symbol, graph);
    }
  }
}

CHL_PORTABLE void enter_silence(successor_sink *sink, const chl_expansion *frame,
                                const chl_token *from, float graph) {
  const int32_t silence = frame->scorer.lexicon.silence;
  if (silence == CHL_NO_UNIT) return;
  stay(sink, frame, from, silence, columns_after(frame, from, silence), graph);
}

CHL_PORTABLE void expand_chain(successor_sink *sink, const chl_expansion *frame,
                               const chl_token *from) {
  const chl_silence_costs *silence = &frame->silence;
  float graph = 0;
  if (from->state.unit == CHL_NO_UNIT) {
    enter_silence(sink, frame, from, silence->edge);
    graph = silence->no_edge;
  } else {
    stay(sink, frame, from, from->state.unit, own_column(from->state.column), 0);
    const bool is_between_words = from->state.node == CHL_TREE_ROOT && !from->state.is_opening;
    if (is_between_words) graph = silence->inner - silence->entry;
  }
  try_chain_children(sink, frame, from, graph);
  if (from->state.node == CHL_TREE_ROOT) return;
  const chl_endings endings = chl_find_endings(&frame->scorer, from, sink_cutoff(sink));
  for (int32_t i = 0; i < endings.count; i++) {
    chl_token ended;
    if (!chl_end_word(&ended, &frame->scorer, from, &endings, i)) continue;
    if (ended.cost - slack_of(frame, &ended) > sink_cutoff(sink)) continue;
    enter_silence(sink, frame, &ended, silence->entry);
    try_chain_children(sink, frame, &ended, silence->no_inner);
  }
}

// The end of the utterance, which takes no frame.

// Tokens with the same words meet in one state, where their alignments may be summed.
CHL_PORTABLE void end_sentence(successor_sink *sink, const chl_expansion *frame,
                               const chl_token *from, float silence_cost) {
  const float graph = silence_cost + chl_end_sentence_cost(&frame->scorer, from);
  if (!(from->cost + graph < sink_cutoff(sink))) return;
  const chl_token_state end = {(int32_t)from->words_hash, 0, 0, 0, 0, 0, 0, 0};
  chl_token *token = sink_draft(sink);
  *token = *from;
  token->state = end;
  token->cost += graph;
  token->link.graph += graph;
  sink_offer(sink);
}

CHL_PORTABLE void expand_to_end(successor_sink *sink, const chl_expansion *frame,
                                const chl_token *from) {
  const chl_silence_costs *silence = &frame->silence;
  if (from->state.node == CHL_TREE_ROOT) {
    end_sentence(sink, frame, from, from->state.is_opening ? 0 : silence->edge - silence->entry);
    return;
  }
  const chl_endings endings = chl_find_endings(&frame->scorer, from, INFINITY);
  for (int32_t i = 0; i < endings.count; i++) {
    chl_token ended;
    if (!chl_end_word(&ended, &frame->scorer, from, &endings, i)) continue;
    end_sentence(sink, frame, &ended, silence->no_edge);
  }
}

#endif
