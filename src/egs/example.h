// Training examples ("egs"), chain or discriminative, single or merged into a minibatch.
#ifndef CHL_EGS_EXAMPLE_H
#define CHL_EGS_EXAMPLE_H

#include "chain/supervision.h"
#include "disc/supervision.h"
#include "egs/indexes.h"
#include "io/general_matrix.h"

typedef enum { CHL_CHAIN_EXAMPLE, CHL_DISC_EXAMPLE } chl_example_kind;

// Names are followed by a zero that `name.size` does not count.
typedef struct {
  chl_chars name;       // "input", "ivector"
  chl_indexes indexes;  // Of the rows. Merging puts one sequence's rows after another's.
  chl_general_matrix features;
} chl_example_input;

typedef struct {
  chl_chars name;
  int32_t first_t, t_step;    // Output frame i lies at input frame first_t + i * t_step.
  chl_supervision chain;      // Empty in a discriminative example.
  chl_disc_supervision disc;  // Empty in a chain example.
  chl_floats deriv_weights;   // Empty, or frame i of sequence n at [i * num_sequences + n].
} chl_example_output;

// A zeroed example is valid and empty. One that was read has at least one input and one output,
// its outputs cover the same number of sequences, and its inputs no others.
typedef struct chl_example {
  chl_example_kind kind;
  CHL_VEC(chl_example_input) inputs;
  CHL_VEC(chl_example_output) outputs;
} chl_example;

// Clears the inputs and outputs beyond these counts, or adds zeroed ones.
CHL_MUST_USE chl_status chl_example_resize(chl_example *example, size_t num_inputs,
                                           size_t num_outputs);
void chl_example_clear(chl_example *example);

// Gives CHL_INVALID unless the name of an input or output can be stored and read back.
CHL_MUST_USE chl_status chl_example_check_name(const chl_chars *name);
// Sets a name, and checks it. `text` must not point into it.
CHL_MUST_USE chl_status chl_example_set_name(chl_chars *name, const char *text);

// These return NULL if nothing has that name.
chl_example_input *chl_example_find_input(const chl_example *example, const char *name);
chl_example_output *chl_example_find_output(const chl_example *example, const char *name);

// For either kind of supervision.
chl_index_grid chl_example_output_grid(const chl_example_output *output);
float chl_example_output_weight(const chl_example_output *output);

// Each holds a chl_example. The first two refuse the other's kind; the third takes both.
extern const chl_codec chl_chain_example_codec;
extern const chl_codec chl_disc_example_codec;
extern const chl_codec chl_example_codec;

#endif
