#include "hmm/tree.h"

#include "base/macros.h"
#include "base/sort.h"
#include "io/token.h"

// A question asks about a position in the window, or about the pdf class.
enum { PDF_CLASS_KEY = -1 };

// Positions at each end of the window that no question need ask about.
enum { MAX_UNUSED_CONTEXT = 3 };

typedef enum { LEAF, TABLE, SPLIT } node_kind;

// A table has a child for each value; a split has one for the values in its set, then one for the
// rest. What Kaldi writes as NULL is a leaf with CHL_NO_PDF.
typedef struct chl_tree_node {
  node_kind kind;
  int32_t pdf, key, num_children;
  size_t first_child;         // In the tree's `children`.
  size_t set_begin, set_end;  // In the tree's `sets`, sorted.
} node;

// Nodes come in prefix order. Those still waiting for children are kept on a stack.
typedef struct {
  int32_t id;
  size_t first_finished;
} open_node;

typedef struct {
  chl_tree *tree;
  chl_input *in;
  CHL_VEC(open_node) open;
  chl_ints finished;  // Whole subtrees whose parent is open.
  chl_ints set;
} parser;

void chl_tree_clear(chl_tree *tree) {
  chl_vec_clear(&tree->nodes);
  chl_vec_clear(&tree->children);
  chl_vec_clear(&tree->sets);
  *tree = (chl_tree){0};
}

// Kaldi marks this one number as unsigned, by negating the byte that gives its size.
static chl_status read_table_size(int32_t *size, chl_input *in) {
  if (in->binary && chl_input_peek(in) == UINT8_MAX + 1 - sizeof *size) {
    in->next++;
    CHL_TRY(chl_input_read(in, size, sizeof *size));
  } else {
    CHL_TRY(chl_read_int32(size, in));
  }
  return *size >= 0 ? CHL_OK : chl_fail(CHL_FORMAT, "a table has %d entries", *size);
}

static chl_status read_key(int32_t *key, const parser *p) {
  CHL_TRY(chl_read_int32(key, p->in));
  if (*key >= PDF_CLASS_KEY && *key < p->tree->context_width) return CHL_OK;
  return chl_fail(CHL_FORMAT, "a question is about position %d, but the context width is %d", *key,
                  p->tree->context_width);
}

static chl_status read_split(node *n, parser *p) {
  *n = (node){.kind = SPLIT, .num_children = 2, .set_begin = p->tree->sets.size};
  CHL_TRY(read_key(&n->key, p));
  CHL_TRY(chl_read_int_list(&p->set, p->in));
  chl_sort_ints(p->set.data, p->set.size);
  CHL_TRY(chl_vec_append(&p->tree->sets, p->set.data, p->set.size));
  n->set_end = p->tree->sets.size;
  return chl_expect_token(p->in, "{");
}

// Reads a node up to its first child.
static chl_status read_node(node *n, parser *p) {
  *n = (node){.kind = LEAF, .pdf = CHL_NO_PDF};
  if (chl_accept_token(p->in, "NULL")) return CHL_OK;
  if (chl_accept_token(p->in, "SE")) return read_split(n, p);
  if (chl_accept_token(p->in, "TE")) {
    n->kind = TABLE;
    CHL_TRY(read_key(&n->key, p));
    CHL_TRY(read_table_size(&n->num_children, p->in));
    return chl_expect_token(p->in, "(");
  }
  CHL_TRY(chl_expect_token(p->in, "CE"));
  CHL_TRY(chl_read_int32(&n->pdf, p->in));
  if (n->pdf < CHL_NO_PDF || n->pdf == INT32_MAX) {
    return chl_fail(CHL_FORMAT, "a leaf has pdf %d", n->pdf);
  }
  p->tree->num_pdfs = CHL_MAX(p->tree->num_pdfs, n->pdf + 1);
  return CHL_OK;
}

// Closes the open nodes that have all their children.
static chl_status close_nodes(parser *p) {
  for (; p->open.size > 0; p->open.size--) {
    const open_node top = p->open.data[p->open.size - 1];
    node *n = &p->tree->nodes.data[top.id];
    if (p->finished.size - top.first_finished < (size_t)n->num_children) break;
    if (n->kind != LEAF) CHL_TRY(chl_expect_token(p->in, n->kind == TABLE ? ")" : "}"));
    n->first_child = p->tree->children.size;
    for (size_t i = top.first_finished; i < p->finished.size; i++) {
      CHL_TRY(chl_vec_push(&p->tree->children, p->finished.data[i]));
    }
    p->finished.size = top.first_finished;
    CHL_TRY(chl_vec_push(&p->finished, top.id));
  }
  return CHL_OK;
}

// Replaces the tree's nodes.
static chl_status read_nodes(parser *p) {
  chl_tree *tree = p->tree;
  tree->nodes.size = tree->children.size = tree->sets.size = 0;
  tree->num_pdfs = 0;
  do {
    if (tree->nodes.size == INT32_MAX) return chl_fail(CHL_LIMIT, "the tree has too many nodes");
    node n;
    CHL_TRY(read_node(&n, p));
    CHL_TRY(chl_vec_push(&p->open, (open_node){(int32_t)tree->nodes.size, p->finished.size}));
    CHL_TRY(chl_vec_push(&tree->nodes, n));
    CHL_TRY(close_nodes(p));
  } while (p->open.size > 0);
  return CHL_OK;
}

static bool asks_about_a_phone(const node *n) { return n->kind != LEAF && n->key != PDF_CLASS_KEY; }

// Each phone of the window multiplies the states of a graph, so those at its ends that no question
// asks about are dropped. Many of them mean a damaged width, which nothing else would contradict.
static chl_status narrow_window(chl_tree *tree) {
  int32_t first = tree->central_position, last = first;
  for (size_t i = 0; i < tree->nodes.size; i++) {
    const node *n = &tree->nodes.data[i];
    if (!asks_about_a_phone(n)) continue;
    first = CHL_MIN(first, n->key);
    last = CHL_MAX(last, n->key);
  }
  if (CHL_MAX(first, tree->context_width - 1 - last) > MAX_UNUSED_CONTEXT) {
    return chl_fail(
        CHL_FORMAT,
        "the context width is %d, but only positions %d to %d are used, so the width or "
        "the central position is damaged; at most %d may be unused at each end",
        tree->context_width, first, last, MAX_UNUSED_CONTEXT);
  }
  for (size_t i = 0; i < tree->nodes.size; i++) {
    if (asks_about_a_phone(&tree->nodes.data[i])) tree->nodes.data[i].key -= first;
  }
  tree->central_position -= first;
  tree->context_width = last - first + 1;
  return CHL_OK;
}

static chl_status parse(parser *p) {
  chl_tree *tree = p->tree;
  chl_origin_set(&tree->origin, chl_input_name(p->in));
  CHL_TRY(chl_read_header(p->in));
  CHL_TRY(chl_expect_token(p->in, "ContextDependency"));
  CHL_TRY(chl_read_int32(&tree->context_width, p->in));
  CHL_TRY(chl_read_int32(&tree->central_position, p->in));
  if (tree->central_position < 0 || tree->central_position >= tree->context_width ||
      tree->context_width > CHL_MAX_CONTEXT_WIDTH) {
    return chl_fail(CHL_FORMAT,
                    "context width %d with central position %d: the position must lie in the "
                    "window, which has at most %d phones",
                    tree->context_width, tree->central_position, CHL_MAX_CONTEXT_WIDTH);
  }
  // Old files begin with a second tree, which the topology has replaced.
  if (chl_accept_token(p->in, "ToLength")) CHL_TRY(read_nodes(p));
  CHL_TRY(chl_expect_token(p->in, "ToPdf"));
  CHL_TRY(read_nodes(p));
  CHL_TRY(chl_expect_token(p->in, "EndContextDependency"));
  return narrow_window(tree);
}

static chl_status read_tree(void *tree, chl_input *in) {
  parser p = {.tree = tree, .in = in};
  const chl_status status = parse(&p);
  chl_vec_clear(&p.open);
  chl_vec_clear(&p.finished);
  chl_vec_clear(&p.set);
  return status;
}

static void clear_tree(void *tree) { chl_tree_clear(tree); }

const chl_codec chl_tree_codec = {
    .name = "tree", .size = sizeof(chl_tree), .read = read_tree, .clear = clear_tree};

// The child that answers for `value`, or NULL if there is none.
static const node *follow(const chl_tree *tree, const node *n, int32_t value) {
  int32_t child = value;
  if (n->kind == SPLIT) {
    child =
        n->set_end == n->set_begin ||
        !chl_sorted_ints_contain(tree->sets.data + n->set_begin, n->set_end - n->set_begin, value);
  }
  if (child < 0 || child >= n->num_children) return NULL;
  return &tree->nodes.data[tree->children.data[n->first_child + (size_t)child]];
}

int32_t chl_tree_find_pdf(const chl_tree *tree, const int32_t *window, int32_t pdf_class) {
  const node *n = tree->nodes.data;
  while (n != NULL && n->kind != LEAF) {
    n = follow(tree, n, n->key == PDF_CLASS_KEY ? pdf_class : window[n->key]);
  }
  return n != NULL ? n->pdf : CHL_NO_PDF;
}

typedef struct {
  chl_ints stack;
  chl_ints forward_pdfs, self_loop_pdfs;
} fit_scratch;

// Replaces `pdfs` with the sorted leaves that some context of the phone may reach.
static chl_status list_pdfs(chl_ints *pdfs, chl_ints *stack, const chl_tree *tree, int32_t phone,
                            int32_t pdf_class) {
  pdfs->size = 0;
  CHL_TRY(chl_vec_push(stack, 0));
  while (stack->size > 0) {
    const node *n = &tree->nodes.data[stack->data[--stack->size]];
    if (n->kind == LEAF) {
      if (n->pdf != CHL_NO_PDF) CHL_TRY(chl_vec_push(pdfs, n->pdf));
    } else if (n->key == PDF_CLASS_KEY || n->key == tree->central_position) {
      const node *child = follow(tree, n, n->key == PDF_CLASS_KEY ? pdf_class : phone);
      if (child != NULL) CHL_TRY(chl_vec_push(stack, (int32_t)(child - tree->nodes.data)));
    } else if (n->num_children > 0) {
      CHL_TRY(chl_vec_append(stack, tree->children.data + n->first_child, n->num_children));
    }
  }
  chl_sort_ints(pdfs->data, pdfs->size);
  return CHL_OK;
}

static chl_status check_listed(const chl_ints *pdfs, int32_t phone, int32_t pdf) {
  if (pdfs->size == 0) return chl_fail(CHL_INVALID, "the tree lacks phone %d", phone);
  if (chl_sorted_ints_contain(pdfs->data, pdfs->size, pdf)) return CHL_OK;
  return chl_fail(CHL_INVALID, "the model gives phone %d pdf %d, which the tree never does", phone,
                  pdf);
}

static chl_status check_tuples(fit_scratch *s, const chl_tree *tree,
                               const chl_transition_model *model) {
  for (size_t i = 0; i < model->tuples.size; i++) {
    const chl_tuple *t = &model->tuples.data[i];
    if (i == 0 || t->phone != t[-1].phone || t->hmm_state != t[-1].hmm_state) {
      const chl_hmm *hmm = chl_topology_find(&model->topology, t->phone);
      const chl_hmm_state *state = &chl_hmm_states(&model->topology, hmm)[t->hmm_state];
      CHL_TRY(list_pdfs(&s->forward_pdfs, &s->stack, tree, t->phone, state->forward_class));
      CHL_TRY(list_pdfs(&s->self_loop_pdfs, &s->stack, tree, t->phone, state->self_loop_class));
    }
    CHL_TRY(check_listed(&s->forward_pdfs, t->phone, t->forward_pdf));
    CHL_TRY(check_listed(&s->self_loop_pdfs, t->phone, t->self_loop_pdf));
  }
  return CHL_OK;
}

chl_status chl_check_tree_fits(const chl_tree *tree, const chl_transition_model *model) {
  if (tree->num_pdfs != model->num_pdfs) {
    return chl_fail(CHL_INVALID, "the tree has %d pdfs and the model has %d", tree->num_pdfs,
                    model->num_pdfs);
  }
  fit_scratch s = {0};
  const chl_status status = check_tuples(&s, tree, model);
  chl_vec_clear(&s.stack);
  chl_vec_clear(&s.forward_pdfs);
  chl_vec_clear(&s.self_loop_pdfs);
  return status;
}
