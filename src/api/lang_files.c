// The files that give a lattice's numbers their meaning: symbols, word boundaries and the model.
#include "api/lang_files.h"

#include "api/object.h"
#include "hmm/write_model.h"

chl_status chl_symbol_table_read(chl_symbol_table **out, const char *rxfilename, uint32_t flags) {
  *out = NULL;
  CHL_TRY(chl_check_flags(flags));
  chl_symbol_table *table = chl_alloc_zeroed(1, sizeof *table);
  if (table == NULL) return CHL_NOMEM;
  const chl_status status = chl_symbols_read(&table->symbols, rxfilename, flags);
  if (status == CHL_OK) {
    *out = table;
  } else {
    chl_symbol_table_free(table);
  }
  return status;
}

chl_status chl_symbol_table_new(chl_symbol_table **out, const char *const *names,
                                const int32_t *ids, size_t count) {
  *out = chl_alloc_zeroed(1, sizeof **out);
  if (*out == NULL) return CHL_NOMEM;
  chl_status status = CHL_OK;
  for (size_t i = 0; i < count && status == CHL_OK; i++) {
    status = chl_symbols_add(&(*out)->symbols, names[i], ids[i]);
  }
  if (status == CHL_OK) return CHL_OK;
  chl_symbol_table_free(*out);
  *out = NULL;
  return status;
}

void chl_symbol_table_free(chl_symbol_table *table) {
  if (table != NULL) chl_symbols_clear(&table->symbols);
  chl_free(table);
}

const char *chl_symbol_table_name(const chl_symbol_table *table, int32_t id) {
  return chl_symbols_name(&table->symbols, id);
}

int32_t chl_symbol_table_id(const chl_symbol_table *table, const char *name) {
  return chl_symbols_id(&table->symbols, name);
}

size_t chl_symbol_table_size(const chl_symbol_table *table) {
  return (size_t)chl_symbols_count(&table->symbols);
}

int32_t chl_symbol_table_id_at(const chl_symbol_table *table, size_t index) {
  if (index >= chl_symbol_table_size(table)) return -1;
  return chl_symbols_id_at(&table->symbols, (int32_t)index);
}

chl_status chl_boundary_table_read(chl_boundary_table **out, const char *rxfilename,
                                   uint32_t flags) {
  *out = NULL;
  CHL_TRY(chl_check_flags(flags));
  chl_boundary_table *table = chl_alloc_zeroed(1, sizeof *table);
  if (table == NULL) return CHL_NOMEM;
  const chl_status status = chl_word_boundaries_read(&table->phones, rxfilename, flags);
  if (status == CHL_OK) {
    *out = table;
  } else {
    chl_boundary_table_free(table);
  }
  return status;
}

void chl_boundary_table_free(chl_boundary_table *table) {
  if (table != NULL) chl_word_boundaries_clear(&table->phones);
  chl_free(table);
}

int32_t chl_transition_model_num_pdfs(const chl_transition_model *model) { return model->num_pdfs; }

chl_status chl_transition_model_list(chl_transition_info **out, size_t *count,
                                     const chl_transition_model *model) {
  *count = 0;
  *out = chl_alloc(model->transitions.size, sizeof **out);
  if (*out == NULL) return CHL_NOMEM;
  *count = model->transitions.size;
  for (size_t id = 0; id < *count; id++) {
    const chl_transition *transition = &model->transitions.data[id];
    (*out)[id] = (chl_transition_info){transition->phone, id == 0 ? -1 : transition->pdf};
  }
  return CHL_OK;
}

chl_status chl_transition_model_encode(void **bytes, size_t *size,
                                       const chl_transition_model *model) {
  chl_output out = {.binary = true};
  const chl_status status = chl_write_transition_model_binary(&out, model);
  if (status != CHL_OK) chl_vec_clear(&out.buffer);
  *bytes = out.buffer.data;
  *size = out.buffer.size;
  return status;
}
