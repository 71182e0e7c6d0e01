// Collects sequences into the layout of packed.h.
#include "loss/batch.h"

#include "base/macros.h"
#include "chain/unmerge.h"
#include "loss/pack_numerator.h"
#include "prof/ledger.h"
#include "prof/range.h"

struct chl_batch {
  int32_t num_pdfs;
  CHL_VEC(chl_packed_sequence) table;
  chl_ints words;
  chl_bytes packed;
  chl_sequence_graphs unmerged;
  chl_numerator_packer packer;
  bool recorded;  // The ledger knows `words` and `packed`, which must not move meanwhile.
};

static void forget_memory(chl_batch *batch) {
  if (!batch->recorded) return;
  chl_ledger_remove_block(CHL_DEVICE_CPU, batch->words.data);
  chl_ledger_remove_block(CHL_DEVICE_CPU, batch->packed.data);
  batch->recorded = false;
}

static chl_status record_memory(chl_batch *batch, bool reused) {
  if (!chl_ledger_is_watched()) return CHL_OK;
  batch->recorded = true;
  const chl_ints *words = &batch->words;
  const chl_bytes *packed = &batch->packed;
  const uint32_t flags = reused ? CHL_MEMORY_REUSED : 0;
  CHL_TRY(chl_ledger_add_block(&(chl_allocation){"packing:sequences", CHL_DEVICE_CPU, words->data,
                                                 words->size * sizeof(int32_t),
                                                 words->capacity * sizeof(int32_t), flags}));
  return chl_ledger_add_block(&(chl_allocation){"packing:minibatch", CHL_DEVICE_CPU, packed->data,
                                                packed->size, packed->capacity, flags});
}

chl_status chl_batch_new(chl_batch **out, int32_t num_pdfs) {
  *out = NULL;
  if (num_pdfs < 1) return chl_fail(CHL_INVALID, "there cannot be %d pdfs", num_pdfs);
  *out = chl_alloc_zeroed(1, sizeof **out);
  if (*out == NULL) return CHL_NOMEM;
  (*out)->num_pdfs = num_pdfs;
  return CHL_OK;
}

void chl_batch_free(chl_batch *batch) {
  if (batch == NULL) return;
  forget_memory(batch);
  chl_vec_clear(&batch->table);
  chl_vec_clear(&batch->words);
  chl_vec_clear(&batch->packed);
  chl_sequence_graphs_clear(&batch->unmerged);
  chl_numerator_packer_clear(&batch->packer);
  chl_free(batch);
}

void chl_batch_reset(chl_batch *batch) { batch->table.size = batch->words.size = 0; }

static int64_t count_cells(const chl_batch *batch) {
  if (batch->table.size == 0) return 0;
  const chl_packed_sequence *last = &batch->table.data[batch->table.size - 1];
  return last->first_cell + chl_sequence_cells(last);
}

chl_batch_shape chl_batch_get_shape(const chl_batch *batch) {
  chl_batch_shape shape = {(int32_t)batch->table.size, 0, count_cells(batch)};
  for (size_t i = 0; i < batch->table.size; i++) {
    shape.frames = CHL_MAX(shape.frames, batch->table.data[i].frames);
  }
  return shape;
}

// Stores none if all are one. Frame t's is at deriv_weights[t * stride].
static chl_status add_deriv_weights(chl_batch *batch, chl_packed_sequence *sizes,
                                    const float *deriv_weights, size_t stride) {
  bool all_one = true;
  for (int32_t t = 0; deriv_weights != NULL && t < sizes->frames; t++) {
    const float weight = deriv_weights[(size_t)t * stride];
    if (!isfinite(weight)) {
      return chl_fail(CHL_INVALID, "the derivative weight of frame %d is %g", t, weight);
    }
    all_one &= weight == 1;
  }
  if (all_one) return CHL_OK;
  sizes->num_deriv_weights = sizes->frames;
  for (int32_t t = 0; t < sizes->frames; t++) {
    int32_t word;
    memcpy(&word, &deriv_weights[(size_t)t * stride], sizeof word);
    CHL_TRY(chl_vec_push(&batch->words, word));
  }
  return CHL_OK;
}

// `numerator` is NULL for the absent form.
static chl_status add_sequence(chl_batch *batch, const chl_fst *numerator, int32_t frames,
                               float weight, const float *deriv_weights, size_t stride) {
  if (frames < 1) return chl_fail(CHL_INVALID, "a sequence cannot have %d frames", frames);
  if (!isfinite(weight)) return chl_fail(CHL_INVALID, "the supervision weight is %g", weight);
  forget_memory(batch);
  chl_packed_sequence sizes = {.first_word = (int64_t)batch->words.size,
                               .first_cell = count_cells(batch),
                               .frames = frames,
                               .weight = weight};
  CHL_TRY(add_deriv_weights(batch, &sizes, deriv_weights, stride));
  CHL_TRY(chl_pack_numerator(&batch->words, &sizes, &batch->packer, numerator, batch->num_pdfs));
  if (batch->table.size == INT32_MAX) {
    return chl_fail(CHL_LIMIT, "the minibatch has 2^31 sequences");
  }
  return chl_vec_push(&batch->table, sizes);
}

// Drops the sequences from `count` on, if `status` is a failure.
static chl_status undo_on_failure(chl_batch *batch, size_t count, size_t num_words,
                                  chl_status status) {
  if (status != CHL_OK) {
    batch->table.size = count;
    batch->words.size = num_words;
  }
  return status;
}

chl_status chl_batch_add_graph(chl_batch *batch, const chl_fst *numerator, int32_t frames,
                               float weight, const float *deriv_weights) {
  if (numerator == NULL) return chl_fail(CHL_INVALID, "the numerator graph is NULL");
  const size_t count = batch->table.size, num_words = batch->words.size;
  const chl_status status =
      chl_in_range("pack", add_sequence(batch, numerator, frames, weight, deriv_weights, 1));
  return undo_on_failure(batch, count, num_words, status);
}

chl_status chl_batch_add_denominator_only(chl_batch *batch, int32_t frames) {
  const size_t count = batch->table.size, num_words = batch->words.size;
  return undo_on_failure(batch, count, num_words, add_sequence(batch, NULL, frames, 1, NULL, 1));
}

static chl_status add_supervision(chl_batch *batch, const chl_supervision *supervision,
                                  const float *deriv_weights) {
  if (supervision->label_dim != batch->num_pdfs) {
    return chl_fail(CHL_INVALID, "the supervision is for %d pdfs, but the minibatch has %d",
                    supervision->label_dim, batch->num_pdfs);
  }
  const chl_fst *graphs = &supervision->fst;
  size_t count = 1;
  // A lone graph is taken as it is: unmerging would keep the best of its epsilon paths, not the
  // sum.
  if (supervision->num_sequences != 1 || !chl_supervision_is_constrained(supervision)) {
    CHL_TRY(chl_unmerge_supervision(&batch->unmerged, supervision));
    graphs = batch->unmerged.graphs.data;
    count = batch->unmerged.graphs.size;
  }
  for (size_t i = 0; i < count; i++) {
    const chl_status status =
        add_sequence(batch, &graphs[i], supervision->frames_per_sequence, supervision->weight,
                     deriv_weights != NULL ? deriv_weights + i : NULL, count);
    CHL_TRY(count == 1 ? status : chl_context(status, "sequence %zu", i));
  }
  return CHL_OK;
}

chl_status chl_batch_add_supervision(chl_batch *batch, const chl_supervision *supervision,
                                     const float *deriv_weights) {
  if (supervision == NULL) return chl_fail(CHL_INVALID, "the supervision is NULL");
  const size_t count = batch->table.size, num_words = batch->words.size;
  const chl_status status =
      chl_in_range("pack", add_supervision(batch, supervision, deriv_weights));
  return undo_on_failure(batch, count, num_words, status);
}

chl_status chl_batch_pack(const void **bytes, size_t *size, chl_batch *batch) {
  if (batch->table.size == 0) return chl_fail(CHL_INVALID, "the minibatch has no sequences");
  const chl_packed_header header = {CHL_PACKED_MAGIC, (int32_t)batch->table.size, batch->num_pdfs,
                                    0};
  const size_t table_size = batch->table.size * sizeof *batch->table.data;
  const size_t words_size = batch->words.size * sizeof *batch->words.data;
  const size_t capacity_before = batch->packed.capacity;
  forget_memory(batch);
  CHL_TRY(chl_vec_resize(&batch->packed, sizeof header + table_size + words_size));
  CHL_TRY(record_memory(batch, batch->packed.capacity == capacity_before));
  memcpy(batch->packed.data, &header, sizeof header);
  memcpy(batch->packed.data + sizeof header, batch->table.data, table_size);
  memcpy(batch->packed.data + sizeof header + table_size, batch->words.data, words_size);
  *bytes = batch->packed.data;
  *size = batch->packed.size;
  return CHL_OK;
}
