#include "lat/draw.h"

#include <stdlib.h>

#include "fst/map.h"
#include "fst/paths.h"
#include "lat/dot_text.h"
#include "lat/forward_backward.h"
#include "lat/prepare.h"
#include "lat/times.h"

const chl_option chl_draw_option_table[] = {
    CHL_OPTION(chl_draw_options, acoustic_scale, "acoustic-scale", "1",
               "Multiplies acoustic costs; 0.1 suits most decoded lattices"),
    CHL_OPTION(chl_draw_options, lm_scale, "lm-scale", "1", "Multiplies graph costs"),
    CHL_OPTION_IN(chl_draw_options, max_arcs, "max-arcs", "60", 0, INT32_MAX,
                  "Beside the best path, show about this many of the likeliest arcs; 0 for all"),
    {0},
};

#define BEST_COLOUR "\"#c2410c\""

// Graphviz takes minutes over a longer path, so only this much of one is drawn.
enum { MAX_PATH_ARCS = 300 };

typedef enum { HIDDEN, SHOWN, BEST } emphasis;

typedef struct {
  const chl_arc *arc;
  int32_t source;
  double posterior;
  emphasis emphasis;
} edge;

typedef struct {
  edge *likeliest_in, *likeliest_out;
  emphasis emphasis;
} vertex;

typedef struct {
  const chl_fst *lattice;
  chl_arena arena;
  chl_path_sums sums;
  chl_path_search *search;
  edge *edges;  // By arc.
  vertex *vertices;
  int32_t *times;  // NULL if the states have none.
  size_t num_edges, num_shown;
  int32_t last_state;  // The picture ends here.
} picture;

static void weigh_edges(picture *p) {
  for (int32_t state = 0; state < p->lattice->num_states; state++) {
    for (const chl_arc *arc = chl_arcs_begin(p->lattice, state);
         arc != chl_arcs_end(p->lattice, state); arc++) {
      edge *e = &p->edges[arc - p->lattice->arcs];
      *e = (edge){arc, state, chl_arc_posterior(&p->sums, p->lattice, state, arc), HIDDEN};
      edge **in = &p->vertices[arc->next].likeliest_in, **out = &p->vertices[state].likeliest_out;
      if (*in == NULL || e->posterior > (*in)->posterior) *in = e;
      if (*out == NULL || e->posterior > (*out)->posterior) *out = e;
    }
  }
}

static chl_status stress_best_path(picture *p, size_t limit) {
  const chl_route *route;
  CHL_TRY(chl_path_search_new(&p->search, p->lattice));
  CHL_TRY(chl_path_search_route(&route, p->search));
  p->vertices[p->lattice->start].emphasis = BEST;
  p->last_state = p->lattice->num_states - 1;
  for (; p->num_shown < route->arcs.size; p->num_shown++) {
    edge *e = &p->edges[route->arcs.data[p->num_shown]];
    if (p->num_shown == limit) {
      p->last_state = e->source;
      break;
    }
    e->emphasis = p->vertices[e->arc->next].emphasis = BEST;
  }
  return CHL_OK;
}

static void show_edge(picture *p, edge *e) {
  e->emphasis = SHOWN;
  p->num_shown++;
}

// Shows an edge, and the likeliest ways from it back and on to what is shown already.
static void show_with_path(picture *p, edge *e) {
  show_edge(p, e);
  for (vertex *v = &p->vertices[e->source]; v->emphasis == HIDDEN;) {
    v->emphasis = SHOWN;
    show_edge(p, v->likeliest_in);
    v = &p->vertices[v->likeliest_in->source];
  }
  for (int32_t state = e->arc->next; p->vertices[state].emphasis == HIDDEN;) {
    vertex *v = &p->vertices[state];
    v->emphasis = SHOWN;
    if (chl_fst_is_final(p->lattice, state) || state >= p->last_state) break;
    show_edge(p, v->likeliest_out);
    state = v->likeliest_out->arc->next;
  }
}

static int compare_posteriors(const void *a, const void *b) {
  const edge *x = *(edge *const *)a, *y = *(edge *const *)b;
  if (x->posterior != y->posterior) return x->posterior > y->posterior ? -1 : 1;
  return (x > y) - (x < y);
}

static chl_status choose_edges(picture *p, size_t limit) {
  edge **ranked = chl_arena_array(&p->arena, edge *, p->num_edges);
  CHL_TRY(p->arena.status);
  for (size_t i = 0; i < p->num_edges; i++) ranked[i] = &p->edges[i];
  qsort(ranked, p->num_edges, sizeof *ranked, compare_posteriors);
  for (size_t i = 0; i < p->num_edges && p->num_shown < limit; i++) {
    if (ranked[i]->emphasis == HIDDEN && ranked[i]->arc->next <= p->last_state) {
      show_with_path(p, ranked[i]);
    }
  }
  return CHL_OK;
}

static void write_preamble(chl_output *out, const picture *p, const char *title) {
  chl_output_text(out,
                  "digraph lattice {\n"
                  "  graph [rankdir=LR, ranksep=0.4, nodesep=0.2, pad=0.2, fontname=Helvetica,"
                  " fontsize=12, labelloc=t, labeljust=l, label=\"");
  chl_write_dot_text(out, title);
  chl_output_printf(out, "%s\\l%zu of %zu arcs, with posteriors; states show %s\\l \\l\"];\n",
                    p->last_state < p->lattice->num_states - 1 ? " (the beginning)" : "",
                    p->num_shown, p->num_edges, p->times != NULL ? "frames" : "their numbers");
  chl_output_text(out,
                  "  node [shape=circle, width=0.4, margin=0.02, fontname=Helvetica, fontsize=9,"
                  " color=gray45];\n"
                  "  edge [arrowsize=0.6, fontname=Helvetica, fontsize=11, color=gray45,"
                  " fontcolor=gray20];\n");
}

static void write_vertex(chl_output *out, const picture *p, int32_t state) {
  chl_output_printf(out, "  %d [label=\"%d\"", state, p->times != NULL ? p->times[state] : state);
  if (chl_fst_is_final(p->lattice, state)) chl_output_text(out, ", shape=doublecircle");
  if (p->vertices[state].emphasis == BEST) chl_output_text(out, ", penwidth=2, color=" BEST_COLOUR);
  chl_output_text(out, "];\n");
}

static void write_edge(chl_output *out, const edge *e, const chl_symbols *words) {
  const int32_t word = e->arc->olabel;
  const char *name = words == NULL ? NULL : chl_symbols_name(words, word);
  chl_output_printf(out, "  %d -> %d [label=\"", e->source, e->arc->next);
  if (word == CHL_EPSILON) {
    chl_output_text(out, "<eps>");
  } else if (name != NULL) {
    chl_write_dot_text(out, name);
  } else {
    chl_output_int(out, word);
  }
  chl_output_printf(out, e->posterior >= 0.005 ? " %.2f\"" : " %.0e\"", e->posterior);
  if (e->emphasis == BEST) {
    chl_output_text(out, ", penwidth=3, weight=20, fontname=\"Helvetica-Bold\", color=" BEST_COLOUR
                         ", fontcolor=" BEST_COLOUR "];\n");
  } else {
    chl_output_printf(out, ", penwidth=%.1f];\n", 0.6 + 2 * e->posterior);
  }
}

static chl_status draw(chl_output *out, picture *p, const char *title, const chl_symbols *words,
                       int32_t max_arcs) {
  const size_t num_states = (size_t)p->lattice->num_states;
  p->edges = chl_arena_array(&p->arena, edge, p->num_edges);
  p->vertices = chl_arena_array(&p->arena, vertex, num_states);
  p->times = chl_arena_array(&p->arena, int32_t, num_states);
  CHL_TRY(p->arena.status);
  int32_t num_frames;
  if (chl_lattice_state_times(p->times, &num_frames, p->lattice) != CHL_OK || num_frames == 0) {
    p->times = NULL;
  }
  CHL_TRY(chl_path_sums_init(&p->sums, p->lattice, 1, 1));
  CHL_TRY(chl_forward_backward(&p->sums, p->lattice));
  weigh_edges(p);
  CHL_TRY(stress_best_path(p, max_arcs == 0 ? p->num_edges : MAX_PATH_ARCS));
  CHL_TRY(choose_edges(p, max_arcs == 0 ? p->num_edges : p->num_shown + (size_t)max_arcs));

  write_preamble(out, p, title);
  for (int32_t state = 0; state < p->lattice->num_states; state++) {
    if (p->vertices[state].emphasis != HIDDEN) write_vertex(out, p, state);
  }
  for (size_t i = 0; i < p->num_edges; i++) {
    if (p->edges[i].emphasis != HIDDEN) write_edge(out, &p->edges[i], words);
  }
  chl_output_text(out, "}\n");
  return out->status;
}

chl_status chl_lattice_draw(chl_output *out, chl_fst *lattice, const char *title,
                            const chl_symbols *words, const chl_draw_options *options) {
  chl_fst_scale(lattice, options->lm_scale, options->acoustic_scale);
  CHL_TRY(chl_lattice_prepare_compact(lattice));
  picture p = {.lattice = lattice, .num_edges = chl_fst_num_arcs(lattice)};
  const chl_status status = draw(out, &p, title, words, options->max_arcs);
  chl_arena_clear(&p.arena);
  chl_path_sums_clear(&p.sums);
  chl_path_search_free(p.search);
  return status;
}
