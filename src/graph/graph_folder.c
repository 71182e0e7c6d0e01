#include "graph/graph_folder.h"

#include "base/log.h"
#include "base/macros.h"
#include "fst/io.h"
#include "io/folder.h"
#include "io/lines.h"

static const char *const required_tables[] = {"words.txt", "phones.txt", "phones/silence.csl",
                                              "phones/disambig.int"};
static const char *const optional_tables[] = {
    "phones/disambig.txt",         "phones/word_boundary.txt",    "phones/word_boundary.int",
    "phones/align_lexicon.txt",    "phones/align_lexicon.int",    "phones/optional_silence.txt",
    "phones/optional_silence.int", "phones/optional_silence.csl",
};

typedef struct {
  chl_hclg_sources sources;
  chl_fst graph;
  chl_ints oov;
} scratch;

static chl_status add_labels(void *labels, const chl_lines *lines) {
  for (size_t i = 0; i < lines->fields.size; i++) {
    int32_t label;
    CHL_TRY(chl_lines_int32(&label, lines, i));
    if (label <= 0) return chl_fail(CHL_FORMAT, "expected a positive label, found %d", label);
    CHL_TRY(chl_vec_push((chl_ints *)labels, label));
  }
  return CHL_OK;
}

chl_status chl_read_labels(chl_ints *out, const char *rxfilename, uint32_t flags) {
  return chl_read_lines(rxfilename, flags, add_labels, out);
}

static chl_status read_from(void *object, const chl_codec *codec, const char *folder,
                            const char *name) {
  const chl_path path = chl_join_path(folder, name);
  return chl_read_file(object, codec, path.text, 0);
}

static chl_status read_sources(chl_hclg_sources *sources, chl_graph_folders folders) {
  for (size_t i = 0; i < CHL_COUNT(required_tables); i++) {
    if (chl_folder_has(folders.lang, required_tables[i])) continue;
    return chl_fail(CHL_IO, "%s: there is no %s", folders.lang, required_tables[i]);
  }
  if (chl_folder_has(folders.lang, "phones/nonterm_phones_offset.int")) {
    return chl_fail(CHL_UNSUPPORTED, "%s: graphs with nonterminals are not supported",
                    folders.lang);
  }
  CHL_TRY(read_from(&sources->tree, &chl_tree_codec, folders.model, "tree"));
  CHL_TRY(read_from(&sources->model, &chl_transition_model_codec, folders.model, "final.mdl"));
  CHL_TRY(read_from(&sources->lexicon, &chl_fst_codec, folders.lang, "L_disambig.fst"));
  const chl_path symbols = chl_join_path(folders.lang, "phones/disambig.int");
  CHL_TRY(chl_read_labels(&sources->disambiguation, symbols.text, 0));
  return chl_context(chl_hclg_sources_prepare(sources), "%s", folders.lang);
}

static chl_status forbid_oov(scratch *s, const char *lang) {
  const chl_path path = chl_join_path(lang, "oov.int");
  CHL_TRY(chl_read_labels(&s->oov, path.text, 0));
  if (s->oov.size != 1) return chl_fail(CHL_FORMAT, "%s: expected one word", path.text);
  for (size_t i = 0; i < chl_fst_num_arcs(&s->graph); i++) {
    if (s->graph.arcs[i].olabel == s->oov.data[0]) s->graph.arcs[i].weight = CHL_WEIGHT_ZERO;
  }
  return CHL_OK;
}

static chl_status copy_table(chl_graph_folders folders, const char *name) {
  const chl_path from = chl_join_path(folders.lang, name), to = chl_join_path(folders.graph, name);
  return chl_file_exists(from.text) ? chl_copy_file(to.text, from.text) : chl_remove_file(to.text);
}

static chl_status write_tables(chl_graph_folders folders, int32_t num_pdfs) {
  for (size_t i = 0; i < CHL_COUNT(required_tables); i++) {
    CHL_TRY(copy_table(folders, required_tables[i]));
  }
  for (size_t i = 0; i < CHL_COUNT(optional_tables); i++) {
    CHL_TRY(copy_table(folders, optional_tables[i]));
  }
  const chl_path path = chl_join_path(folders.graph, "num_pdfs");
  chl_output out;
  CHL_TRY(chl_output_open(&out, path.text, 0));
  chl_output_printf(&out, "%d\n", num_pdfs);
  return chl_output_close(&out, CHL_OK);
}

static chl_status write_graph(const char *folder, const chl_fst *graph) {
  const chl_path path = chl_join_path(folder, "HCLG.fst");
  const chl_path partial = chl_join_path(folder, "HCLG.fst.partial");
  const chl_status status = chl_write_fst_file(partial.text, graph, CHL_LAYOUT_CONST, NULL, 0);
  if (status == CHL_OK) return chl_replace_file(path.text, partial.text);
  remove(partial.text);
  return status;
}

static chl_status make_folder(scratch *s, chl_graph_folders folders,
                              const chl_hclg_options *options, bool remove_oov) {
  CHL_TRY(read_sources(&s->sources, folders));
  if (options->self_loop_scale == 0.1F &&
      chl_folder_has(folders.model, "frame_subsampling_factor")) {
    chl_warn("%s holds a chain model, which needs --self-loop-scale=1.0", folders.model);
  }
  CHL_TRY(read_from(&s->graph, &chl_fst_codec, folders.lang, "G.fst"));
  if (remove_oov) CHL_TRY(forbid_oov(s, folders.lang));
  CHL_TRY(chl_make_folder(folders.graph));
  const chl_path phones = chl_join_path(folders.graph, "phones");
  CHL_TRY(chl_make_folder(phones.text));
  CHL_TRY(
      chl_context(chl_compile_decoding_graph(&s->graph, &s->sources, options), "%s", folders.lang));
  chl_info("HCLG has %d states and %zu arcs", s->graph.num_states, chl_fst_num_arcs(&s->graph));
  CHL_TRY(write_graph(folders.graph, &s->graph));
  return write_tables(folders, s->sources.model.num_pdfs);
}

chl_status chl_make_graph_folder(chl_graph_folders folders, const chl_hclg_options *options,
                                 bool remove_oov) {
  scratch s = {0};
  const chl_status status = make_folder(&s, folders, options, remove_oov);
  chl_hclg_sources_clear(&s.sources);
  chl_fst_clear(&s.graph);
  chl_vec_clear(&s.oov);
  return status;
}
