#include "search/cuda/tables.h"

#include "gpu/memory.h"

void *chl_place(chl_placer *placer, const void *items, size_t bytes) {
  const size_t offset = placer->size;
  placer->size += chl_placed_size(bytes);
  if (placer->device == NULL) return NULL;
  if (items != NULL && placer->staging != NULL) {
    memcpy(placer->staging + offset, items, bytes);
  } else if (items != NULL && placer->status == CHL_OK) {
    placer->status = chl_gpu_upload(placer->device + offset, items, bytes, NULL);
  }
  return placer->device + offset;
}

#define PLACE_ARRAY(placer, items, count) chl_place(placer, items, (count) * sizeof *(items))
#define PLACE_VEC(placer, vec) PLACE_ARRAY(placer, (vec).data, (vec).size)

chl_graph_tables chl_place_graph(chl_placer *placer, const chl_frozen_graph *graph) {
  chl_graph_tables tables;
  tables.states = PLACE_VEC(placer, graph->states);
  tables.arcs = PLACE_VEC(placer, graph->arcs);
  return tables;
}

static chl_tree_tables place_tree(chl_placer *placer, const chl_prefix_tree *tree) {
  chl_tree_tables tables;
  tables.nodes = PLACE_VEC(placer, tree->nodes);
  tables.words = PLACE_VEC(placer, tree->words);
  return tables;
}

chl_lexicon_tables chl_place_lexicon(chl_placer *placer, const chl_vocabulary *vocabulary) {
  chl_lexicon_tables tables = chl_lexicon_tables_of(vocabulary);
  const chl_lm *lm = vocabulary->lm;
  tables.tree = place_tree(placer, &vocabulary->tree);
  if (lm != NULL) {
    tables.lm.states = PLACE_ARRAY(placer, lm->states, (size_t)lm->num_states + 1);
    tables.lm.arc_words = PLACE_ARRAY(placer, lm->arc_words, lm->num_arcs);
    tables.lm.arcs = PLACE_ARRAY(placer, lm->arcs, lm->num_arcs);
  }
  const chl_letter_model *letters = &vocabulary->letters;
  tables.letters.classes = chl_place(placer, letters->classes, sizeof letters->classes);
  tables.letters.costs = PLACE_VEC(placer, letters->costs);
  tables.units = PLACE_VEC(placer, vocabulary->search_units);
  tables.texts = PLACE_VEC(placer, vocabulary->texts);
  tables.columns = PLACE_VEC(placer, vocabulary->units->columns);
  return tables;
}

chl_boost_tables chl_place_boost(chl_placer *placer, const chl_boost *boost) {
  chl_boost_tables tables = chl_boost_tables_of(boost);
  if (boost == NULL) return tables;
  tables.tree = place_tree(placer, &boost->tree);
  tables.advances = PLACE_VEC(placer, boost->advances);
  tables.words = PLACE_VEC(placer, boost->words);
  tables.states = PLACE_VEC(placer, boost->states);
  tables.slots = PLACE_VEC(placer, boost->slots);
  return tables;
}
