// What a finished search gives besides its best path: lattices, n-best lists and confidences.
#include "base/macros.h"
#include "base/sort.h"
#include "lat/determinize_plan.h"
#include "lat/mbr.h"
#include "search/search.h"
#include "search/word_cuts.h"

// Every path into a link spells the same word, so the best one will do. It began on the link that
// ended the word before.
static chl_status spell_word_before(chl_search *search, chl_ints *units, const chl_link *end) {
  const chl_trellis *trellis = &search->trellis;
  units->size = 0;
  int32_t later_input = 0;
  for (int32_t i = trellis->nodes.data[end->from].best; i != CHL_NO_LINK;) {
    const chl_link *link = &trellis->links.data[i];
    if (link->input != later_input && !search->decoder->is_silent.data[link->input]) {
      CHL_TRY(chl_vec_push(units, link->input - 1));
    }
    later_input = link->input;
    i = link->word != 0 ? CHL_NO_LINK : trellis->nodes.data[link->from].best;
  }
  chl_reverse_ints(units->data, units->size);
  return chl_search_spell(search, chl_span_of(units));
}

// Only a lexicon can have a word that is pronounced as silence.
static chl_frame_mark mark_after(const chl_search *search, const chl_link *link) {
  const chl_trellis *trellis = &search->trellis;
  if (link->word == 0) return CHL_NO_MARK;
  if (search->decoder->vocabulary.is_spelled) return CHL_AFTER_WORD;
  do {
    const int32_t before = trellis->nodes.data[link->from].best;
    if (before == CHL_NO_LINK) break;
    link = &trellis->links.data[before];
    if (!search->decoder->is_silent.data[link->input]) return CHL_AFTER_WORD;
  } while (link->word == 0);
  return CHL_AFTER_SILENT_WORD;
}

static chl_status label_arc(chl_arc *arc, chl_search *search, chl_ints *units,
                            const chl_link *link) {
  if (search->graph != NULL) {
    const chl_link labelled = chl_label_link(&search->decoder->graph, *link);
    arc->ilabel = labelled.input;
    arc->olabel = labelled.word;
    return CHL_OK;
  }
  arc->ilabel = chl_mark_frame(link->input, mark_after(search, link));
  if (link->word == CHL_SPELLED_WORD) {
    CHL_TRY(spell_word_before(search, units, link));
    return chl_search_number_word(&arc->olabel, search, search->spelling.data,
                                  search->spelling.size);
  }
  if (link->word <= chl_vocabulary_size(&search->decoder->vocabulary)) return CHL_OK;
  const char *text = chl_search_link_word(search, link->word);
  return chl_search_number_word(&arc->olabel, search, text, strlen(text));
}

chl_status chl_search_raw_lattice(chl_fst *out, chl_search *search) {
  if (search->stage != CHL_SEARCH_FINISHED || search->options.lattice_beam == 0) {
    return chl_fail(CHL_INVALID, "a lattice needs a finished search that had a lattice beam");
  }
  CHL_TRY(chl_trellis_prune(&search->trellis, search->options.lattice_beam));
  CHL_TRY(chl_trellis_to_lattice(out, &search->links, &search->trellis));
  chl_ints units = {0};
  chl_status status = CHL_OK;
  for (size_t i = 0; status == CHL_OK && i < search->links.size; i++) {
    status = label_arc(&out->arcs[i], search, &units,
                       &search->trellis.links.data[search->links.data[i]]);
  }
  chl_vec_clear(&units);
  return status;
}

static chl_status need_lattice(chl_search *search) {
  if (search->has_lattice) return CHL_OK;
  chl_determinize_plan plan = {.acoustic_scale = 1, .distinction = CHL_DISTINCT_WORDS};
  chl_options_init(&plan.search, chl_determinize_option_table);
  plan.search.beam = search->options.lattice_beam;
  double reached_beam;
  CHL_TRY(chl_search_raw_lattice(&search->lattice, search));
  CHL_TRY(chl_lattice_determinize_by_plan(&search->lattice, &reached_beam, &plan));
  search->has_lattice = true;
  return CHL_OK;
}

chl_status chl_search_lattice(chl_fst *out, chl_search *search) {
  CHL_TRY(need_lattice(search));
  CHL_TRY(chl_fst_copy(out, &search->lattice));
  return search->graph != NULL ? CHL_OK : chl_cut_at_marks(out, search->decoder->is_silent.data);
}

static chl_status find_confidences(chl_search *search, chl_fst *lattice, chl_ints *ids,
                                   chl_mbr *mbr) {
  chl_decoded_word *words = search->transcript.words.data;
  CHL_TRY(need_lattice(search));
  if (search->transcript.words.size == 0) return CHL_OK;
  CHL_TRY(chl_fst_copy(lattice, &search->lattice));
  CHL_TRY(chl_vec_resize(ids, search->transcript.words.size));
  for (size_t i = 0; i < ids->size; i++) ids->data[i] = words[i].id;
  const chl_span hypothesis = chl_span_of(ids);
  CHL_TRY(chl_lattice_mbr(mbr, lattice, &hypothesis, &(chl_mbr_options){.decode_mbr = false}));
  for (size_t i = 0; i < CHL_MIN(ids->size, mbr->words.size); i++) {
    words[i].confidence = fminf(mbr->words.data[i].posterior, 1);
  }
  return CHL_OK;
}

chl_status chl_search_find_confidences(chl_search *search) {
  chl_fst lattice = {0};
  chl_ints ids = {0};
  chl_mbr mbr = {0};
  const chl_status status = find_confidences(search, &lattice, &ids, &mbr);
  chl_fst_clear(&lattice);
  chl_vec_clear(&ids);
  chl_mbr_clear(&mbr);
  return status;
}

chl_status chl_search_next_best(const char **text, double *graph_cost, double *acoustic_cost,
                                chl_search *search) {
  CHL_TRY(need_lattice(search));
  const chl_fst *lattice = &search->lattice;
  if (search->nbest == NULL) CHL_TRY(chl_path_search_new(&search->nbest, lattice));
  const chl_route *route;
  CHL_TRY(chl_path_search_route(&route, search->nbest));
  *graph_cost = lattice->final[route->end].graph;
  *acoustic_cost = lattice->final[route->end].acoustic;
  search->spelling.size = 0;
  for (size_t i = 0; i < route->arcs.size; i++) {
    const chl_arc *arc = &lattice->arcs[route->arcs.data[i]];
    *graph_cost += arc->weight.graph;
    *acoustic_cost += arc->weight.acoustic;
    if (arc->olabel == CHL_EPSILON) continue;
    const char *word = chl_search_word(search, arc->olabel);
    if (search->spelling.size > 0) CHL_TRY(chl_vec_push(&search->spelling, ' '));
    CHL_TRY(chl_vec_append(&search->spelling, word, strlen(word)));
  }
  CHL_TRY(chl_vec_push(&search->spelling, '\0'));
  *text = search->spelling.data;
  return CHL_OK;
}
