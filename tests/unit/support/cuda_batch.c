#include "support/cuda_batch.h"

#include "base/tensor.h"
#include "gpu/stream.h"
#include "support/check.h"

enum { PADDING = 3 };  // After each frame, full of NaN.

typedef struct {
  chl_gpu_buffer outputs, workspace;
  char *staged;
  size_t offsets[MAX_BATCH], row_bytes;
} device_memory;

static chl_status upload_outputs(device_memory *memory, cuda_batch *batch) {
  memory->row_bytes = (size_t)(batch->outputs[0].cols + PADDING) * chl_element_size(batch->type);
  size_t size = 0;
  for (int32_t i = 0; i < batch->count; i++) {
    memory->offsets[i] = size;
    size += (size_t)batch->outputs[i].rows * memory->row_bytes;
  }
  memory->staged = chl_alloc(size + 1, 1);
  if (memory->staged == NULL) return CHL_NOMEM;
  memset(memory->staged, 0xff, size);
  for (int32_t i = 0; i < batch->count; i++) {
    for (int32_t t = 0; t < batch->outputs[i].rows; t++) {
      float *values = chl_matrix_row(&batch->outputs[i], t);
      void *row = memory->staged + memory->offsets[i] + (size_t)t * memory->row_bytes;
      for (size_t column = 0; column < (size_t)batch->outputs[i].cols; column++) {
        chl_element_set(row, batch->type, column, values[column]);
        values[column] = chl_element_get(row, batch->type, column);
      }
    }
  }
  CHL_TRY(chl_gpu_reserve(&memory->outputs, &batch->cuda->gpu, "test:outputs", size));
  CHL_TRY(chl_gpu_upload(memory->outputs.data, memory->staged, size, NULL));
  return chl_gpu_stream_finish(NULL);
}

static size_t least_memory(const chl_cuda_decoder *cuda, chl_search_batch call) {
  size_t too_low = 0, enough = (size_t)1 << 30, size;
  while (too_low + 1 < enough) {
    call.memory_limit = (too_low + enough) / 2;
    const bool fits = chl_cuda_decoder_workspace_size(&size, cuda, &call) == CHL_OK;
    *(fits ? &enough : &too_low) = call.memory_limit;
  }
  return enough;
}

static chl_status feed_chunks(device_memory *memory, cuda_batch *batch) {
  int32_t longest = 1, lengths[MAX_BATCH];
  const void *outputs[MAX_BATCH];
  for (int32_t i = 0; i < batch->count; i++) longest = CHL_MAX(longest, batch->outputs[i].rows);
  const int32_t chunk = batch->chunk != 0 ? batch->chunk : longest;
  for (int32_t first = 0; first < longest; first += chunk) {
    for (int32_t i = 0; i < batch->count; i++) {
      const int32_t fed = CHL_MIN(first, batch->outputs[i].rows);
      lengths[i] = CHL_MIN(chunk, batch->outputs[i].rows - fed);
      outputs[i] =
          (char *)memory->outputs.data + memory->offsets[i] + (size_t)fed * memory->row_bytes;
      chl_hypothesis partial = {.size = sizeof partial};
      CHL_TRY(chl_search_best(&partial, batch->searches[i]));
    }
    chl_search_batch call = {.size = sizeof call,
                             .count = batch->count,
                             .searches = batch->searches,
                             .outputs = outputs,
                             .lengths = lengths,
                             .refusals = batch->refusals,
                             .type = batch->type,
                             .columns = batch->outputs[0].cols,
                             .frame_stride = batch->outputs[0].cols + PADDING,
                             .finish = first + chunk >= longest,
                             .num_threads = 1 + batch->count % 2};
    if (batch->has_least_memory) call.memory_limit = least_memory(batch->cuda, call);
    CHL_TRY(chl_cuda_decoder_workspace_size(&call.workspace_size, batch->cuda, &call));
    if (batch->has_least_memory) assert_true(call.workspace_size <= call.memory_limit);
    CHL_TRY(chl_gpu_reserve(&memory->workspace, &batch->cuda->gpu, "test:workspace",
                            call.workspace_size));
    call.workspace = memory->workspace.data;
    CHL_TRY(chl_gpu_fill(call.workspace, 0xa5, call.workspace_size, NULL));
    CHL_TRY(chl_cuda_decoder_feed(batch->cuda, &call));
  }
  return CHL_OK;
}

static chl_status run_on_device(cuda_batch *batch) {
  device_memory memory = {0};
  chl_status status = upload_outputs(&memory, batch);
  if (status == CHL_OK) status = feed_chunks(&memory, batch);
  chl_gpu_buffer_clear(&memory.outputs);
  chl_gpu_buffer_clear(&memory.workspace);
  chl_free(memory.staged);
  return status;
}

chl_status run_cuda_batch(cuda_batch *batch) {
  if (batch->cuda == NULL) CHL_TRY(chl_cuda_decoder_new(&batch->cuda, batch->decoder, 0));
  batch->cuda->forced_threads = batch->threads;
  for (int32_t i = 0; i < batch->count; i++) {
    if (batch->searches[i] == NULL) CHL_TRY(chl_search_new(&batch->searches[i], batch->decoder));
    CHL_TRY(chl_search_start(batch->searches[i], &batch->options, batch->boosts[i]));
  }
  return chl_on_gpu(&batch->cuda->gpu, run_on_device(batch));
}

void clear_cuda_batch(cuda_batch *batch) {
  for (int32_t i = 0; i < MAX_BATCH; i++) {
    chl_search_free(batch->searches[i]);
    chl_matrix_clear(&batch->outputs[i]);
  }
  chl_cuda_decoder_free(batch->cuda);
}

static void assert_same_lattice(chl_search *a, chl_search *b, double tolerance) {
  chl_fst first = {0}, second = {0};
  assert_ok(chl_search_raw_lattice(&first, a));
  assert_ok(chl_search_raw_lattice(&second, b));
  assert_int_equal(first.num_states, second.num_states);
  assert_memory_equal(first.arc_begin, second.arc_begin,
                      ((size_t)first.num_states + 1) * sizeof *first.arc_begin);
  for (size_t i = 0; i < chl_fst_num_arcs(&first); i++) {
    const chl_arc *arc = &first.arcs[i], *twin = &second.arcs[i];
    assert_true(arc->ilabel == twin->ilabel && arc->olabel == twin->olabel);
    assert_int_equal(arc->next, twin->next);
    assert_near(arc->weight.graph, twin->weight.graph, tolerance);
    assert_near(arc->weight.acoustic, twin->weight.acoustic, tolerance);
  }
  chl_fst_clear(&first);
  chl_fst_clear(&second);
}

void assert_same_search(chl_search *a, chl_search *b, double tolerance) {
  chl_hypothesis first = {.size = sizeof first}, second = first;
  assert_true(a->stage == CHL_SEARCH_FINISHED && b->stage == CHL_SEARCH_FINISHED);
  assert_ok(chl_search_best(&first, a));
  assert_ok(chl_search_best(&second, b));
  assert_string_equal(first.text, second.text);
  for (size_t i = 0; i < first.num_words; i++) {
    assert_true(first.words[i].begin == second.words[i].begin);
    assert_true(first.words[i].end == second.words[i].end);
  }
  assert_near(first.graph_cost, second.graph_cost, tolerance);
  assert_near(first.acoustic_cost, second.acoustic_cost, tolerance);
  assert_int_equal(first.num_frames, second.num_frames);
  assert_true(first.is_complete == second.is_complete && first.is_narrowed == second.is_narrowed);
  if (a->options.lattice_beam > 0) assert_same_lattice(a, b, tolerance);
}

void assert_same_as_cpu(cuda_batch *batch, int32_t index, double tolerance) {
  chl_search *twin;
  assert_null(batch->refusals[index]);
  assert_ok(chl_search_new(&twin, batch->decoder));
  run_search(twin, &batch->options, batch->boosts[index], &batch->outputs[index], INT32_MAX);
  assert_same_search(batch->searches[index], twin, tolerance);
  chl_search_free(twin);
}
