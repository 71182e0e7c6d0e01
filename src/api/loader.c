// A chain of stages, each of which pulls from the one before: tables, shuffler, batcher, steps.
//
// With indexes, tickets go through the same stages in place of keys and examples. That gives the
// same groups, of which only this loader's parts are then read.
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "api/minibatch.h"
#include "api/object.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/random.h"
#include "egs/batcher.h"
#include "egs/indexed_reader.h"
#include "egs/shuffle.h"
#include "io/table.h"

struct chl_loader {
  chl_loader_config config;  // Its strings are in `arena`, and its tables in this epoch's order.
  chl_arena arena;
  size_t next_table;
  chl_reader *reader;
  bool table_is_empty;  // So far.
  chl_indexed_reader *indexed;
  chl_shuffler *shuffler;  // NULL to keep the order.
  chl_batcher *batcher;
  bool shuffler_finished, batcher_finished;
  chl_example example;  // On its way from one stage to the next.
  int64_t next_step;
  chl_minibatch_store store;
  chl_example_group part;  // Of the minibatch that is lent; empty if none is.
  chl_minibatch lent;
};

// As with missing context, only epoch 0 says so.
static void warn_of_empty_table(const chl_loader *loader, const char *rspecifier) {
  if (loader->config.epoch == 0) chl_warn("%s has no examples", rspecifier);
}

static chl_status open_indexes(chl_loader *loader) {
  const chl_loader_config *config = &loader->config;
  const double worker =
      (double)(config->first_step % config->step_stride) / (double)config->step_stride;
  return chl_indexed_reader_new(&loader->indexed, config->index_folder, config->rspecifiers,
                                config->num_rspecifiers,
                                (config->rank + worker) / config->num_ranks);
}

static chl_status read_ticket(const char **ticket, chl_loader *loader) {
  if (loader->indexed == NULL) CHL_TRY(open_indexes(loader));
  for (const char *empty_table;; warn_of_empty_table(loader, empty_table)) {
    CHL_TRY(chl_indexed_reader_next(ticket, &empty_table, loader->indexed));
    if (*ticket != NULL) return CHL_OK;
  }
}

static chl_status read_example(const char **key, chl_loader *loader) {
  const chl_loader_config *config = &loader->config;
  if (config->index_folder != NULL) return read_ticket(key, loader);
  for (;;) {
    if (loader->reader == NULL) {
      if (loader->next_table == config->num_rspecifiers) return CHL_END;
      CHL_TRY(chl_reader_open(&loader->reader, config->rspecifiers[loader->next_table++],
                              &chl_example_codec, config->flags));
      loader->table_is_empty = true;
    }
    const chl_status status = chl_reader_next(key, &loader->example, loader->reader);
    if (status == CHL_OK) {
      loader->table_is_empty = false;
      return CHL_OK;
    }
    chl_reader *reader = loader->reader;
    loader->reader = NULL;
    CHL_TRY(chl_reader_close(reader, status == CHL_END ? CHL_OK : status));
    if (loader->table_is_empty)
      warn_of_empty_table(loader, config->rspecifiers[loader->next_table - 1]);
  }
}

static chl_status shuffled_example(const char **key, chl_loader *loader) {
  if (loader->shuffler == NULL) return read_example(key, loader);
  for (;;) {
    chl_status status = chl_shuffler_next(key, &loader->example, loader->shuffler);
    if (status != CHL_END || loader->shuffler_finished) return status;
    status = read_example(key, loader);
    if (status == CHL_END) {
      chl_shuffler_finish(loader->shuffler);
      loader->shuffler_finished = true;
    } else {
      CHL_TRY(status);
      CHL_TRY(chl_shuffler_add_parsed(loader->shuffler, *key, &loader->example));
    }
  }
}

static chl_status add_to_batcher(chl_loader *loader, const char *key) {
  if (loader->indexed == NULL) return chl_batcher_add(loader->batcher, key, &loader->example);
  const chl_example_place *place = chl_ticket_place(loader->indexed, key);
  return chl_batcher_add_key(loader->batcher, key, place->structure, place->example_size);
}

static chl_status next_group(chl_example_group *group, chl_loader *loader) {
  for (;;) {
    chl_status status = chl_batcher_next(group, loader->batcher);
    if (status != CHL_END || loader->batcher_finished) return status;
    const char *key = NULL;
    status = shuffled_example(&key, loader);
    if (status == CHL_END) {
      chl_batcher_finish(loader->batcher);
      loader->batcher_finished = true;
    } else {
      CHL_TRY(status);
      CHL_TRY(add_to_batcher(loader, key));
    }
  }
}

static bool is_wanted(int64_t step, const chl_loader_config *config) {
  return step >= config->first_step && (step - config->first_step) % config->step_stride == 0;
}

// This rank's part of the next step that is wanted.
static chl_status next_part(chl_example_group *part, int64_t *step, chl_loader *loader) {
  const chl_loader_config *config = &loader->config;
  for (;;) {
    chl_example_group group;
    CHL_TRY(next_group(&group, loader));
    *step = loader->next_step++;
    // The batcher's sizes are at least one for each rank. A remainder is left out.
    const size_t count = group.count / (size_t)config->num_ranks;
    const size_t first = count * (size_t)config->rank;
    *part = (chl_example_group){group.examples + first, group.keys + first, count};
    if (loader->indexed != NULL) {
      if (is_wanted(*step, config)) CHL_TRY(chl_indexed_reader_load(part, loader->indexed));
      CHL_TRY(chl_indexed_reader_release(loader->indexed, &group));
    }
    if (is_wanted(*step, config)) return CHL_OK;
  }
}

chl_status chl_loader_next(chl_minibatch *out, chl_loader *loader) {
  CHL_TRY(chl_check_size(out));
  loader->part.count = 0;
  chl_example_group part;
  const chl_status status = next_part(&part, &out->step, loader);
  if (status == CHL_END && loader->next_step == 0) {
    chl_warn("this epoch has no minibatch: there are too few examples of any one length");
  }
  CHL_TRY(status);
  CHL_TRY(chl_minibatch_make(out, &loader->store, &part, &loader->config));
  loader->part = part;
  loader->lent = *out;
  return CHL_OK;
}

chl_status chl_loader_get_features(float *out, chl_loader *loader) {
  if (loader->part.count == 0) return chl_fail(CHL_INVALID, "the loader holds no minibatch");
  return chl_minibatch_features(out, &loader->store, &loader->lent, &loader->part, &loader->config);
}

// Multiplies the sizes in a valid rule, but not the lengths, which come before "=".
static chl_status scale_sizes(chl_output *out, const char *rule, int32_t factor) {
  while (*rule != '\0') {
    if (!isdigit((unsigned char)*rule)) {
      chl_output_char(out, *rule++);
      continue;
    }
    char *end;
    const int64_t number = strtoll(rule, &end, 10);
    chl_output_int(out, end[strspn(end, " \t")] == '=' ? number : number * factor);
    rule = end;
  }
  chl_output_char(out, '\0');
  return out->status;
}

static chl_status new_batcher(chl_batcher **out, const char *rule, int32_t num_ranks) {
  chl_batcher *unscaled;  // So that a message quotes the rule as it was given.
  CHL_TRY(chl_batcher_new(&unscaled, rule));
  chl_batcher_free(unscaled);
  chl_output scaled = {0};
  chl_status status = scale_sizes(&scaled, rule, num_ranks);
  if (status == CHL_OK) status = chl_batcher_new(out, (const char *)scaled.buffer.data);
  return chl_output_close(&scaled, status);
}

static chl_status check_config(const chl_loader_config *config) {
  CHL_TRY(chl_check_flags(config->flags));
  if (config->num_rspecifiers == 0) return chl_fail(CHL_INVALID, "there are no tables of examples");
  if (config->minibatch_size == NULL) return chl_fail(CHL_INVALID, "there is no minibatch size");
  if (config->num_ranks < 0 || config->rank < 0 || config->rank >= CHL_MAX(config->num_ranks, 1)) {
    return chl_fail(CHL_INVALID, "there is no rank %d among %d", config->rank, config->num_ranks);
  }
  if (config->left_context < CHL_STORED_CONTEXT || config->right_context < CHL_STORED_CONTEXT ||
      config->first_step < 0 || config->step_stride < 0) {
    return chl_fail(CHL_INVALID, "a context, the first step or the stride is negative");
  }
  return CHL_OK;
}

static chl_status set_up(chl_loader *loader, const chl_loader_config *given) {
  const size_t count = given->num_rspecifiers;
  const char **tables = chl_arena_array(&loader->arena, const char *, count);
  CHL_TRY(loader->arena.status);
  for (size_t i = 0; i < count; i++) {
    const char *name = given->rspecifiers[i];
    tables[i] = chl_arena_copy_text(&loader->arena, name, strlen(name));
  }
  const char *folder = given->index_folder;
  if (folder != NULL) folder = chl_arena_copy_text(&loader->arena, folder, strlen(folder));
  CHL_TRY(loader->arena.status);

  chl_loader_config *config = &loader->config;
  *config = *given;
  config->rspecifiers = tables;
  config->index_folder = folder;
  config->minibatch_size = NULL;
  config->num_ranks = CHL_MAX(given->num_ranks, 1);
  config->step_stride = CHL_MAX(given->step_stride, 1);
  if (config->shuffle_buffer > 0) {
    chl_random random = chl_random_stream(config->seed, config->epoch);
    chl_random_shuffle(&random, tables, count, sizeof *tables);
    CHL_TRY(chl_shuffler_new_buffered(&loader->shuffler, chl_random_bits(&random),
                                      config->shuffle_buffer));
  }
  return new_batcher(&loader->batcher, given->minibatch_size, config->num_ranks);
}

chl_status chl_loader_new(chl_loader **out, const chl_loader_config *config) {
  *out = NULL;
  chl_loader_config given;
  CHL_TRY(chl_read_sized(&given, config, chl_loader_config, apply_deriv_weights));
  CHL_TRY(check_config(&given));
  chl_loader *loader = chl_alloc_zeroed(1, sizeof *loader);
  if (loader == NULL) return CHL_NOMEM;
  const chl_status status = set_up(loader, &given);
  if (status == CHL_OK) {
    *out = loader;
  } else {
    chl_loader_free(loader);
  }
  return status;
}

void chl_loader_free(chl_loader *loader) {
  if (loader == NULL) return;
  // A table that is still open was not read to its end, so how its command ends is of no interest.
  const chl_status ignored = chl_reader_close(loader->reader, CHL_IO);
  (void)ignored;
  chl_indexed_reader_free(loader->indexed);
  chl_shuffler_free(loader->shuffler);
  chl_batcher_free(loader->batcher);
  chl_example_clear(&loader->example);
  chl_minibatch_store_clear(&loader->store);
  chl_arena_clear(&loader->arena);
  chl_free(loader);
}
