// Random orders and random subsets of a stream of examples. The seed fixes the draws.
#ifndef CHL_EGS_SHUFFLE_H
#define CHL_EGS_SHUFFLE_H

#include "egs/example.h"

// After each chl_shuffler_add, and after chl_shuffler_finish, call chl_shuffler_next until it
// returns CHL_END.
typedef struct chl_shuffler chl_shuffler;

// Holds `buffer_size` examples, and gives back a random one for each further one that it gets.
CHL_MUST_USE chl_status chl_shuffler_new_buffered(chl_shuffler **out, uint64_t seed,
                                                  size_t buffer_size);
// Makes every order equally likely. Examples that would not fit `max_memory` bytes wait in a
// nameless file in $TMPDIR; the order does not depend on that.
CHL_MUST_USE chl_status chl_shuffler_new_full(chl_shuffler **out, uint64_t seed,
                                              uint64_t max_memory);
// Keeps `count` examples, each as likely as any other, and gives them in random or input order.
CHL_MUST_USE chl_status chl_shuffler_new_subset(chl_shuffler **out, uint64_t seed, size_t count,
                                                bool random_order);
void chl_shuffler_free(chl_shuffler *shuffler);

// Copies the key and the example.
CHL_MUST_USE chl_status chl_shuffler_add(chl_shuffler *shuffler, const char *key,
                                         const chl_example *example);
// As chl_shuffler_add, but takes the example's contents, to save writing and parsing them. They do
// not count against `max_memory`, and only chl_shuffler_next gives them back.
CHL_MUST_USE chl_status chl_shuffler_add_parsed(chl_shuffler *shuffler, const char *key,
                                                chl_example *example);
void chl_shuffler_finish(chl_shuffler *shuffler);
// Replaces the caller's example, and lends the key until the next call.
CHL_MUST_USE chl_status chl_shuffler_next(const char **key, chl_example *example,
                                          chl_shuffler *shuffler);

// An example in its stored form, for a caller that only writes it.
typedef struct {
  chl_example_kind kind;
  const uint8_t *bytes;
  size_t size;
} chl_packed_example;

// As chl_shuffler_next, but lends the example too.
CHL_MUST_USE chl_status chl_shuffler_next_packed(const char **key, chl_packed_example *example,
                                                 chl_shuffler *shuffler);

// Only writes. Gives the bytes of chl_example_codec, without parsing where it can.
extern const chl_codec chl_packed_example_codec;

#endif
