#include "search/cuda/cuda_decoder.h"

#include "gpu/stream.h"
#include "prof/range.h"
#include "search/cuda/tables.h"

static void place_tables(chl_cuda_decoder *self, chl_placer *placer) {
  if (chl_decoder_has_graph(self->host)) {
    self->graph = chl_place_graph(placer, &self->host->graph);
  } else {
    self->lexicon = chl_place_lexicon(placer, &self->host->vocabulary);
  }
}

static chl_status load(chl_cuda_decoder *self) {
  const bool has_graph = chl_decoder_has_graph(self->host);
  CHL_TRY(chl_gpu_kernel_find(&self->kernel, &self->gpu, self->module,
                              has_graph ? "chl_graph_search_kernel" : "chl_lexicon_search_kernel"));
  chl_placer placer = {0};
  place_tables(self, &placer);
  CHL_TRY(chl_gpu_reserve(&self->tables, &self->gpu, has_graph ? "search:graph" : "search:lexicon",
                          placer.size));
  placer = (chl_placer){.device = self->tables.data};
  place_tables(self, &placer);
  CHL_TRY(placer.status);
  return chl_gpu_stream_finish(NULL);
}

static chl_status open_device(chl_cuda_decoder *self, int32_t cuda_device) {
  CHL_BLOCK_RANGE("prepare search");
  const char *module =
      chl_decoder_has_graph(self->host) ? "search/cuda/graph_kernel" : "search/cuda/lexicon_kernel";
  CHL_TRY(chl_gpu_open_module(&self->gpu, &self->module, cuda_device, module));
  return chl_on_gpu(&self->gpu, load(self));
}

chl_status chl_cuda_decoder_new(chl_cuda_decoder **out, const chl_decoder *decoder,
                                int32_t cuda_device) {
  chl_cuda_decoder *self = *out = chl_alloc_zeroed(1, sizeof *self);
  if (self == NULL) return CHL_NOMEM;
  self->host = decoder;
  chl_failure failure = {0};
  chl_failure_keep(&failure, open_device(self, cuda_device));
  if (failure.status != CHL_OK) {
    chl_cuda_decoder_free(self);
    *out = NULL;
  }
  return chl_failure_raise(&failure);
}

void chl_cuda_decoder_free(chl_cuda_decoder *decoder) {
  if (decoder == NULL) return;
  if (decoder->module != NULL && chl_gpu_enter(&decoder->gpu) == CHL_OK) {
    chl_gpu_buffer_clear(&decoder->tables);
    chl_gpu_buffer_clear(&decoder->requests);
    chl_gpu_buffer_clear(&decoder->results);
    chl_gpu_leave();
  }
  chl_gpu_close_module(&decoder->gpu, decoder->module);
  chl_pool_free(decoder->pool);
  chl_free(decoder);
}
