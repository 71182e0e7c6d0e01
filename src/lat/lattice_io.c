#include "lat/lattice_io.h"
#include "lat/convert.h"

static chl_status convert_or_clear(chl_fst *lattice, chl_fst_kind kind) {
  const chl_status status = chl_lattice_convert(lattice, kind);
  if (status != CHL_OK) chl_fst_clear(lattice);
  return status;
}

chl_status chl_read_lattice(chl_fst *lattice, chl_input *in, chl_fst_kind kind) {
  CHL_TRY(chl_read_fst(lattice, in, kind));
  return convert_or_clear(lattice, kind);
}

static chl_status read_record(chl_fst *lattice, chl_input *in, chl_fst_kind kind) {
  CHL_TRY(chl_read_fst_record(lattice, in, kind));
  return convert_or_clear(lattice, kind);
}

static chl_status write_record(chl_output *out, const chl_fst *lattice, chl_fst_kind kind) {
  if (lattice->kind == kind) {
    chl_write_fst_record(out, lattice);
    return out->status;
  }
  chl_fst converted = {0};
  const chl_status status = chl_lattice_convert_copy(&converted, lattice, kind);
  if (status == CHL_OK) chl_write_fst_record(out, &converted);
  chl_fst_clear(&converted);
  return status == CHL_OK ? out->status : status;
}

static chl_status read_state_level(void *lattice, chl_input *in) {
  return read_record(lattice, in, CHL_FST_LATTICE);
}

static chl_status read_compact(void *lattice, chl_input *in) {
  return read_record(lattice, in, CHL_FST_COMPACT_LATTICE);
}

static chl_status read_any(void *lattice, chl_input *in) {
  return chl_read_fst_record(lattice, in, CHL_FST_COMPACT_LATTICE);
}

static chl_status write_state_level(chl_output *out, const void *lattice) {
  return write_record(out, lattice, CHL_FST_LATTICE);
}

static chl_status write_compact(chl_output *out, const void *lattice) {
  return write_record(out, lattice, CHL_FST_COMPACT_LATTICE);
}

static chl_status write_any(chl_output *out, const void *lattice) {
  const bool state_level = ((const chl_fst *)lattice)->kind == CHL_FST_LATTICE;
  return state_level ? write_state_level(out, lattice) : write_compact(out, lattice);
}

static void clear_lattice(void *lattice) { chl_fst_clear(lattice); }

const chl_codec chl_lattice_codec = {
    "lattice", sizeof(chl_fst), read_state_level, write_state_level, clear_lattice, NULL,
};

const chl_codec chl_compact_lattice_codec = {
    "lattice", sizeof(chl_fst), read_compact, write_compact, clear_lattice, NULL,
};

const chl_codec chl_any_lattice_codec = {
    "lattice", sizeof(chl_fst), read_any, write_any, clear_lattice, NULL,
};
