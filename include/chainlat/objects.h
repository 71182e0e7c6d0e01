// Typed forms of the functions in table.h, so that the compiler refuses an object or a table of the
// wrong type. They are inline, and behave as the functions that they call.
//
//   NAME              TYPE
//   graph, lattice    chl_fst
//   example           chl_example
//   supervision       chl_supervision
//   disc_supervision  chl_disc_supervision
//   float_matrix      chl_float_matrix
//   float_vector      chl_float_vector
//   int_vector        chl_int_vector
//   transition_model  chl_transition_model, which has only the first three functions
//
//   chl_NAME_new(TYPE **out)
//   chl_NAME_free(TYPE *object)
//   chl_NAME_read(TYPE *out, rxfilename, flags)
//   chl_NAME_write(wxfilename, const TYPE *object, binary, flags)
//   chl_NAME_assign(TYPE *out, const TYPE *object)
//   chl_NAME_to_bytes(void **bytes, size_t *size, const TYPE *object)
//   chl_NAME_from_bytes(TYPE *out, bytes, size)
//
//   chl_NAME_reader_open(chl_NAME_reader **out, rspecifier, flags)
//   chl_NAME_reader_next(const char **key, TYPE *object, reader)
//   chl_NAME_lookup_open(chl_NAME_lookup **out, rspecifier, flags)
//   chl_NAME_lookup_find(const TYPE **object, lookup, key)
//   chl_NAME_writer_open(chl_NAME_writer **out, wspecifier, flags)
//   chl_NAME_writer_put(writer, key, const TYPE *object)
//   chl_NAME_reader_close(reader), chl_NAME_lookup_close(lookup), chl_NAME_writer_close(writer)
//   chl_NAME_writer_abandon(writer)
//
// Matrices and vectors also have:
//
//   chl_NAME_get(chl_array *out, const TYPE *object)
//   chl_NAME_set(TYPE *out, const chl_array *array)
#ifndef CHAINLAT_OBJECTS_H
#define CHAINLAT_OBJECTS_H

#include "chainlat/table.h"

typedef struct chl_fst chl_fst;
typedef struct chl_example chl_example;
typedef struct chl_supervision chl_supervision;
typedef struct chl_disc_supervision chl_disc_supervision;
typedef struct chl_float_matrix chl_float_matrix;
typedef struct chl_float_vector chl_float_vector;
typedef struct chl_int_vector chl_int_vector;
typedef struct chl_transition_model chl_transition_model;

// NOLINTBEGIN(bugprone-macro-parentheses): TYPE is a type.
#define CHL_TYPED CHL_MUST_USE static inline chl_status

#define CHL_READABLE(NAME, TYPE, NUMBER)                                                  \
  CHL_TYPED chl_##NAME##_new(TYPE **out) {                                                \
    void *object;                                                                         \
    const chl_status status = chl_object_new(&object, NUMBER);                            \
    *out = (TYPE *)object;                                                                \
    return status;                                                                        \
  }                                                                                       \
  static inline void chl_##NAME##_free(TYPE *object) { chl_object_free(object, NUMBER); } \
  CHL_TYPED chl_##NAME##_read(TYPE *out, const char *rxfilename, uint32_t flags) {        \
    return chl_object_read(out, NUMBER, rxfilename, flags);                               \
  }

#define CHL_TABLE(NAME, KIND, NUMBER)                                                    \
  typedef struct chl_##NAME##_##KIND chl_##NAME##_##KIND;                                \
  CHL_TYPED chl_##NAME##_##KIND##_open(chl_##NAME##_##KIND **out, const char *specifier, \
                                       uint32_t flags) {                                 \
    chl_table_##KIND *table;                                                             \
    const chl_status status = chl_table_##KIND##_open(&table, specifier, NUMBER, flags); \
    *out = (chl_##NAME##_##KIND *)table;                                                 \
    return status;                                                                       \
  }                                                                                      \
  CHL_TYPED chl_##NAME##_##KIND##_close(chl_##NAME##_##KIND *table) {                    \
    return chl_table_##KIND##_close((chl_table_##KIND *)table);                          \
  }

#define CHL_RECORD(NAME, TYPE, NUMBER)                                                  \
  CHL_READABLE(NAME, TYPE, NUMBER)                                                      \
  CHL_TABLE(NAME, reader, NUMBER)                                                       \
  CHL_TABLE(NAME, lookup, NUMBER)                                                       \
  CHL_TABLE(NAME, writer, NUMBER)                                                       \
  CHL_TYPED chl_##NAME##_write(const char *wxfilename, const TYPE *object, bool binary, \
                               uint32_t flags) {                                        \
    return chl_object_write(wxfilename, NUMBER, object, binary, flags);                 \
  }                                                                                     \
  CHL_TYPED chl_##NAME##_assign(TYPE *out, const TYPE *object) {                        \
    return chl_object_copy(out, NUMBER, object);                                        \
  }                                                                                     \
  CHL_TYPED chl_##NAME##_to_bytes(void **bytes, size_t *size, const TYPE *object) {     \
    return chl_object_encode(bytes, size, NUMBER, object);                              \
  }                                                                                     \
  CHL_TYPED chl_##NAME##_from_bytes(TYPE *out, const void *bytes, size_t size) {        \
    return chl_object_decode(out, NUMBER, bytes, size);                                 \
  }                                                                                     \
  CHL_TYPED chl_##NAME##_reader_next(const char **key, TYPE *object,                    \
                                     chl_##NAME##_reader *reader) {                     \
    return chl_table_read(key, object, (chl_table_reader *)reader);                     \
  }                                                                                     \
  CHL_TYPED chl_##NAME##_lookup_find(const TYPE **object, chl_##NAME##_lookup *lookup,  \
                                     const char *key) {                                 \
    const void *found;                                                                  \
    const chl_status status = chl_table_find(&found, (chl_table_lookup *)lookup, key);  \
    *object = (const TYPE *)found;                                                      \
    return status;                                                                      \
  }                                                                                     \
  CHL_TYPED chl_##NAME##_writer_put(chl_##NAME##_writer *writer, const char *key,       \
                                    const TYPE *object) {                               \
    return chl_table_write((chl_table_writer *)writer, key, object);                    \
  }                                                                                     \
  CHL_TYPED chl_##NAME##_writer_abandon(chl_##NAME##_writer *writer) {                  \
    return chl_table_writer_abandon((chl_table_writer *)writer);                        \
  }

#define CHL_ARRAY(NAME, TYPE, NUMBER)                              \
  CHL_RECORD(NAME, TYPE, NUMBER)                                   \
  CHL_TYPED chl_##NAME##_get(chl_array *out, const TYPE *object) { \
    return chl_array_get(out, NUMBER, object);                     \
  }                                                                \
  CHL_TYPED chl_##NAME##_set(TYPE *out, const chl_array *array) {  \
    return chl_array_set(out, NUMBER, array);                      \
  }
// NOLINTEND(bugprone-macro-parentheses)

CHL_RECORD(graph, chl_fst, CHL_TYPE_GRAPH)
CHL_RECORD(lattice, chl_fst, CHL_TYPE_LATTICE)
CHL_RECORD(example, chl_example, CHL_TYPE_EXAMPLE)
CHL_RECORD(supervision, chl_supervision, CHL_TYPE_SUPERVISION)
CHL_RECORD(disc_supervision, chl_disc_supervision, CHL_TYPE_DISC_SUPERVISION)
CHL_ARRAY(float_matrix, chl_float_matrix, CHL_TYPE_MATRIX)
CHL_ARRAY(float_vector, chl_float_vector, CHL_TYPE_VECTOR)
CHL_ARRAY(int_vector, chl_int_vector, CHL_TYPE_INTEGERS)
CHL_READABLE(transition_model, chl_transition_model, CHL_TYPE_TRANSITION_MODEL)

#undef CHL_ARRAY
#undef CHL_RECORD
#undef CHL_TABLE
#undef CHL_READABLE
#undef CHL_TYPED

#endif
