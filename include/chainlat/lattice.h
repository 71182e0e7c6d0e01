// What a lattice says: its best paths, posteriors, timed words, oracle and picture.
//
// Every call takes a lattice of either form and uses its costs as they are, so scale it first.
// All but chl_lattice_scale give CHL_INVALID if a cost is NaN or minus infinity.
#ifndef CHAINLAT_LATTICE_H
#define CHAINLAT_LATTICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "chainlat/status.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct chl_fst chl_fst;
typedef struct chl_transition_model chl_transition_model;

// A table such as words.txt. The getters return NULL and -1 for what it lacks.
typedef struct chl_symbol_table chl_symbol_table;

CHL_API CHL_MUST_USE chl_status chl_symbol_table_read(chl_symbol_table **out,
                                                      const char *rxfilename, uint32_t flags);
// Copies `count` names and their ids. CHL_FORMAT names a negative id, or two pairs that conflict.
CHL_API CHL_MUST_USE chl_status chl_symbol_table_new(chl_symbol_table **out,
                                                     const char *const *names, const int32_t *ids,
                                                     size_t count);
CHL_API void chl_symbol_table_free(chl_symbol_table *table);
CHL_API const char *chl_symbol_table_name(const chl_symbol_table *table, int32_t id);
CHL_API int32_t chl_symbol_table_id(const chl_symbol_table *table, const char *name);
CHL_API size_t chl_symbol_table_size(const chl_symbol_table *table);
// The id of an entry, counted from 0 in the order given.
CHL_API int32_t chl_symbol_table_id_at(const chl_symbol_table *table, size_t index);

// Where each phone stands in a word: word_boundary.int.
typedef struct chl_boundary_table chl_boundary_table;

CHL_API CHL_MUST_USE chl_status chl_boundary_table_read(chl_boundary_table **out,
                                                        const char *rxfilename, uint32_t flags);
CHL_API void chl_boundary_table_free(chl_boundary_table *table);

typedef struct {
  int32_t phone, pdf;
} chl_transition_info;

CHL_API int32_t chl_transition_model_num_pdfs(const chl_transition_model *model);
// Item i is for transition-id i; item 0, which is none, has phone 0 and pdf -1. Release the result
// of this and the next with chl_buffer_free.
CHL_API CHL_MUST_USE chl_status chl_transition_model_list(chl_transition_info **out, size_t *count,
                                                          const chl_transition_model *model);
// The bytes of the model's binary file, which chl_object_decode reads.
CHL_API CHL_MUST_USE chl_status chl_transition_model_encode(void **bytes, size_t *size,
                                                            const chl_transition_model *model);

// Replaces `out` with a copy whose costs are scaled, and whose words then cost `word_penalty` more.
// `out` may be the lattice itself.
CHL_API CHL_MUST_USE chl_status chl_lattice_scale(chl_fst *out, const chl_fst *lattice,
                                                  double graph_scale, double acoustic_scale,
                                                  double word_penalty);

// Replaces `out`, which may be the lattice itself, with the arcs and states that lie on a path
// within `beam` of the best. It keeps the lattice's form. A cycle must not have a negative cost.
CHL_API CHL_MUST_USE chl_status chl_lattice_prune(chl_fst *out, const chl_fst *lattice,
                                                  double beam);

typedef struct {
  uint32_t size;
  float beam;
  int32_t max_bytes;  // If positive, the beam is narrowed to keep work and result within this.
  bool minimize;      // Also move weights towards the start, and merge equivalent states.
} chl_determinization;

// Replaces `out`, which may be the lattice itself, with a compact lattice that has only the best
// path of each word sequence, and all those within `*reached_beam` of the best. That is the beam
// asked for unless memory ran short. The lattice must be acyclic.
CHL_API CHL_MUST_USE chl_status chl_lattice_determinize_pruned(chl_fst *out, double *reached_beam,
                                                               const chl_fst *lattice,
                                                               const chl_determinization *settings);

// Gives a lattice's paths one by one, best first. Unless the lattice was determinised, as a
// decoder's are, several paths may have the same words.
typedef struct chl_nbest chl_nbest;

typedef struct {
  uint32_t size;
  double graph_cost, acoustic_cost;
  const int32_t *words;
  size_t num_words;
  const int32_t *alignment;  // A transition-id for each frame.
  size_t num_frames;
} chl_path;

// Borrows the lattice until the search is freed. It may have cycles, but none of negative cost.
CHL_API CHL_MUST_USE chl_status chl_nbest_new(chl_nbest **out, const chl_fst *lattice);
// Lends the next path until the next call, or returns CHL_END.
CHL_API CHL_MUST_USE chl_status chl_nbest_next(chl_path *out, chl_nbest *search);
CHL_API void chl_nbest_free(chl_nbest *search);

// Fills an item for each arc, in the order of chl_graph_to_arrays, unless `posteriors` is NULL, and
// the logarithm of the sum over all paths. The lattice must be acyclic and have a path. Costs that
// add up to over 1e11 in size give CHL_INVALID, here and wherever posteriors are needed.
CHL_API CHL_MUST_USE chl_status chl_lattice_arc_posteriors(double *posteriors, double *log_total,
                                                           const chl_fst *lattice);

// Release the results of the calls below with chl_buffer_free.

typedef struct {
  int32_t frame, id;
  float probability;
} chl_frame_posterior;

// The posteriors of the transition-ids at each frame or, given a model, of its pdfs. They are
// ordered by frame and then by id. The lattice must be acyclic and have a path.
CHL_API CHL_MUST_USE chl_status chl_lattice_frame_posteriors(chl_frame_posterior **out,
                                                             size_t *count, const chl_fst *lattice,
                                                             const chl_transition_model *model);

typedef struct {
  int32_t word;
  float confidence;
  float begin, end;  // In frames, averaged over paths.
} chl_ctm_word;

// Aligns the lattice to words, and gives those of the best path, or with `minimum_risk` those with
// the fewest expected errors. `model` and `boundaries` may both be NULL if it is aligned already.
// A lattice that does not divide into words gets a warning, and the best result that can be made.
CHL_API CHL_MUST_USE chl_status chl_lattice_ctm(chl_ctm_word **out, size_t *count,
                                                const chl_fst *lattice,
                                                const chl_transition_model *model,
                                                const chl_boundary_table *boundaries,
                                                bool minimum_risk);

typedef struct {
  int32_t bin;
  int32_t word;  // 0 for no word.
  float posterior;
} chl_bin_entry;

// Minimum Bayes risk decoding. Gives a confusion network, ordered by bin and then by falling
// posterior. The first entries of the bins spell the words with the fewest expected errors, and
// `risk` is that number. The lattice must be acyclic and have a path.
CHL_API CHL_MUST_USE chl_status chl_lattice_mbr_decode(chl_bin_entry **out, size_t *count,
                                                       double *risk, const chl_fst *lattice);

// The words of the path that is fewest edits from the reference. The `ignored` words are left out
// of both. The lattice may have cycles, and must have a path.
CHL_API CHL_MUST_USE chl_status chl_lattice_oracle_words(
    int32_t **out, size_t *count, const chl_fst *lattice, const int32_t *reference,
    size_t reference_length, const int32_t *ignored, size_t num_ignored);

enum { CHL_RENDER_DOT = 0, CHL_RENDER_SVG = 1 };

// Draws the lattice as terminated text. `words` may be NULL. SVG runs Graphviz's `dot`, and gives
// CHL_UNSUPPORTED if that is not installed.
CHL_API CHL_MUST_USE chl_status chl_lattice_render(char **out, const chl_fst *lattice,
                                                   const chl_symbol_table *words, int32_t format);

#ifdef __cplusplus
}
#endif

#endif
