// Moves the boundaries between the arcs of a compact lattice, keeping each path's costs, words and
// transition-ids. The ways of aligning differ only in the rule that says where to cut.
#ifndef CHL_LAT_RECUT_H
#define CHL_LAT_RECUT_H

#include "fst/fst.h"
#include "hmm/transition_model.h"

// What a path has read and not yet put on an arc.
typedef struct {
  chl_span frames, words;
  bool is_last;  // The path ends here.
  int32_t note;  // What `offer` left before the last arc was read; 0 after a cut.
} chl_pending;

// An arc to make from the front of what is pending.
typedef struct {
  int32_t label;
  size_t num_frames, num_words;
  const char *fault;  // A constant text if the piece is not what it should be; otherwise NULL.
} chl_piece;

typedef struct {
  CHL_VEC(chl_piece) pieces;
  bool reads_on;  // Another alternative is to cut later,
  int32_t note;   // and then this comes back with what is pending.
} chl_cut_choices;

#define CHL_TOO_LARGE_FAULT "it grew beyond --max-expand"
#define CHL_BROKEN_PHONE_FAULT \
  "a phone changes before it ends (is the model or --reorder the wrong one?)"

typedef struct {
  // Fills a zeroed piece, or returns CHL_END to see more first. Something is always pending; a
  // piece must take some of it; and CHL_END is no answer if `is_last`.
  chl_status (*cut)(chl_piece *piece, const void *context, const chl_pending *pending);
  // In place of `cut`, for a rule that cannot always tell where to cut: adds every alternative to
  // empty choices. A path on which there is none becomes a dead end.
  chl_status (*offer)(chl_cut_choices *choices, const void *context, const chl_pending *pending);
  const void *context;
  const chl_transition_model *model;  // Every transition-id is checked against it, if any.
  bool drop_words;
  // If positive, work stops with a fault once there are more than 1000 states plus this many for
  // each of the input's.
  float max_expand;
} chl_cut_rule;

// Replaces a connected, acyclic compact lattice. In the result, costs lie on epsilon arcs with no
// strings, between the pieces. `fault` is the first that any piece had, or NULL. Gives CHL_LIMIT if
// the rule leaves so much pending that a gibibyte, plus 64 times the lattice's size, is not enough.
CHL_MUST_USE chl_status chl_lattice_recut(const char **fault, chl_fst *lattice,
                                          const chl_cut_rule *rule);

#endif
