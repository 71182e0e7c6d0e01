#include "gpu/placer.h"

#include <string.h>

#include "gpu/memory.h"

void *chl_place(chl_placer *placer, const void *items, size_t bytes) {
  const size_t offset = placer->size;
  placer->size += chl_placed_size(bytes);
  if (placer->device == NULL) return NULL;
  if (items != NULL && placer->staging != NULL) {
    memcpy(placer->staging + offset, items, bytes);
  } else if (items != NULL && placer->status == CHL_OK) {
    placer->status = chl_gpu_upload(placer->device + offset, items, bytes, NULL);
  }
  return placer->device + offset;
}
