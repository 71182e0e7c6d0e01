#include "search/cuda/tables.h"

chl_graph_tables chl_place_graph(chl_placer *placer, const chl_frozen_graph *graph) {
  chl_graph_tables tables;
  tables.states = CHL_PLACE_VEC(placer, graph->states);
  tables.arcs = CHL_PLACE_VEC(placer, graph->arcs);
  return tables;
}

static chl_tree_tables place_tree(chl_placer *placer, const chl_prefix_tree *tree) {
  chl_tree_tables tables;
  tables.nodes = CHL_PLACE_VEC(placer, tree->nodes);
  tables.words = CHL_PLACE_VEC(placer, tree->words);
  return tables;
}

chl_lexicon_tables chl_place_lexicon(chl_placer *placer, const chl_vocabulary *vocabulary) {
  chl_lexicon_tables tables = chl_lexicon_tables_of(vocabulary);
  const chl_lm *lm = vocabulary->lm;
  tables.tree = place_tree(placer, &vocabulary->tree);
  if (lm != NULL) {
    tables.lm.states = CHL_PLACE_ARRAY(placer, lm->states, (size_t)lm->num_states + 1);
    tables.lm.arc_words = CHL_PLACE_ARRAY(placer, lm->arc_words, lm->num_arcs);
    tables.lm.arcs = CHL_PLACE_ARRAY(placer, lm->arcs, lm->num_arcs);
  }
  const chl_letter_model *letters = &vocabulary->letters;
  tables.letters.classes = chl_place(placer, letters->classes, sizeof letters->classes);
  tables.letters.costs = CHL_PLACE_VEC(placer, letters->costs);
  tables.units = CHL_PLACE_VEC(placer, vocabulary->search_units);
  tables.texts = CHL_PLACE_VEC(placer, vocabulary->texts);
  tables.columns = CHL_PLACE_VEC(placer, vocabulary->units->columns);
  return tables;
}

chl_boost_tables chl_place_boost(chl_placer *placer, const chl_boost *boost) {
  chl_boost_tables tables = chl_boost_tables_of(boost);
  if (boost == NULL) return tables;
  tables.tree = place_tree(placer, &boost->tree);
  tables.advances = CHL_PLACE_VEC(placer, boost->advances);
  tables.words = CHL_PLACE_VEC(placer, boost->words);
  tables.states = CHL_PLACE_VEC(placer, boost->states);
  tables.slots = CHL_PLACE_VEC(placer, boost->slots);
  return tables;
}
