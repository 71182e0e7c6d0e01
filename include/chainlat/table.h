// Kaldi's objects: in memory, in files of their own, and in tables named by specifiers such as
// "ark,t:file" or "scp:list".
//
// An object is passed with its CHL_TYPE_*, which must be the one it was made with. Prefer the typed
// forms in objects.h, with which the compiler checks that.
//
// `flags` is 0 or CHL_ALLOW_COMMANDS. Failures name the file and key. Any number of threads may
// read one object; a reader, lookup or writer serves one thread at a time.
#ifndef CHAINLAT_TABLE_H
#define CHAINLAT_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "chainlat/status.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
  CHL_TYPE_MATRIX = 0,            // Of float; also reads double and compressed ones.
  CHL_TYPE_VECTOR = 1,            // Of float; also reads double.
  CHL_TYPE_INTEGERS = 2,          // Of int32_t: an alignment or a transcript.
  CHL_TYPE_GRAPH = 3,             // A chl_fst with one cost on each arc.
  CHL_TYPE_LATTICE = 4,           // A chl_fst, compact or not, which keeps its form.
  CHL_TYPE_EXAMPLE = 5,           // A chl_example, chain or discriminative.
  CHL_TYPE_SUPERVISION = 6,       // A chl_supervision.
  CHL_TYPE_DISC_SUPERVISION = 7,  // A chl_disc_supervision.
  CHL_TYPE_TRANSITION_MODEL = 8,  // A chl_transition_model, which cannot be written or copied.
};

// Makes an empty object. The calls that fill one replace what it held.
CHL_API CHL_MUST_USE chl_status chl_object_new(void **out, int32_t type);
CHL_API void chl_object_free(void *object, int32_t type);
CHL_API CHL_MUST_USE chl_status chl_object_copy(void *out, int32_t type, const void *object);

// Reads a binary or text file, which may be gzipped, or "archive:offset". A failure to read leaves
// the object empty.
CHL_API CHL_MUST_USE chl_status chl_object_read(void *out, int32_t type, const char *rxfilename,
                                                uint32_t flags);
CHL_API CHL_MUST_USE chl_status chl_object_write(const char *wxfilename, int32_t type,
                                                 const void *object, bool binary, uint32_t flags);

// An object as the bytes of its binary file. Release them with chl_buffer_free.
CHL_API CHL_MUST_USE chl_status chl_object_encode(void **bytes, size_t *size, int32_t type,
                                                  const void *object);
CHL_API CHL_MUST_USE chl_status chl_object_decode(void *out, int32_t type, const void *bytes,
                                                  size_t size);
CHL_API void chl_buffer_free(void *buffer);

// The numbers of a matrix, row after row. A vector, or a list of integers, is one row.
typedef struct {
  const void *data;
  int64_t rows, cols;
} chl_array;

// The first lends the numbers until the object changes; the second copies them.
CHL_API CHL_MUST_USE chl_status chl_array_get(chl_array *out, int32_t type, const void *object);
CHL_API CHL_MUST_USE chl_status chl_array_set(void *out, int32_t type, const chl_array *array);

// Each close function accepts NULL, always frees, and reports what only shows at the end, such as a
// full disk or the exit status of a command.
typedef struct chl_table_reader chl_table_reader;
typedef struct chl_table_lookup chl_table_lookup;
typedef struct chl_table_writer chl_table_writer;

CHL_API CHL_MUST_USE chl_status chl_table_reader_open(chl_table_reader **out,
                                                      const char *rspecifier, int32_t type,
                                                      uint32_t flags);
// Fills `object` with the next record, and lends the key until the next call. At CHL_END, and
// after a failure, the object is empty.
CHL_API CHL_MUST_USE chl_status chl_table_read(const char **key, void *object,
                                               chl_table_reader *reader);
CHL_API CHL_MUST_USE chl_status chl_table_reader_close(chl_table_reader *reader);

CHL_API CHL_MUST_USE chl_status chl_table_lookup_open(chl_table_lookup **out,
                                                      const char *rspecifier, int32_t type,
                                                      uint32_t flags);
// Lends the object until the next call; it is NULL if the table lacks the key.
CHL_API CHL_MUST_USE chl_status chl_table_find(const void **object, chl_table_lookup *lookup,
                                               const char *key);
CHL_API CHL_MUST_USE chl_status chl_table_lookup_close(chl_table_lookup *lookup);

CHL_API CHL_MUST_USE chl_status chl_table_writer_open(chl_table_writer **out,
                                                      const char *wspecifier, int32_t type,
                                                      uint32_t flags);
// Writes the whole record or none of it.
CHL_API CHL_MUST_USE chl_status chl_table_write(chl_table_writer *writer, const char *key,
                                                const void *object);
CHL_API CHL_MUST_USE chl_status chl_table_writer_close(chl_table_writer *writer);
// Closes a table whose job has failed. It keeps its records, but readers refuse it as unfinished
// unless they have the option "p".
CHL_API CHL_MUST_USE chl_status chl_table_writer_abandon(chl_table_writer *writer);

#ifdef __cplusplus
}
#endif

#endif
