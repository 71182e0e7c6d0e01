// Moving a patch of a tensor: four neighbouring pdfs of four neighbouring sequences, at one frame.
#ifndef CHL_LOSS_CUDA_TEAM_PATCH_CUH
#define CHL_LOSS_CUDA_TEAM_PATCH_CUH

#include "loss/cuda/common.cuh"

struct Patch {
  float at[4][4];  // [sequence][pdf]
};

// As loaded. Converting comes later, so that the loads can stay in flight.
struct RawPatch {
  uint4 rows[4];
};

// Whether a patch's row can be moved as one word, and of which type. Each has code of its own,
// because an I/O warp has no other warps to hide its branches behind.
enum Access { WHOLE_FLOATS, WHOLE_HALVES, ELEMENTS };

DEVICE Access best_access(const chl_tensor &tensor, int32_t num_pdfs) {
  const bool floats = tensor.type == CHL_FLOAT32;
  const uint64_t first = reinterpret_cast<uint64_t>(tensor.data) >> (floats ? 2 : 1);
  if ((first | tensor.sequence_stride | tensor.frame_stride | num_pdfs) & 3) return ELEMENTS;
  return floats ? WHOLE_FLOATS : WHOLE_HALVES;
}

// Outputs and derivatives are touched once, so they are marked to leave the caches first.
template <Access ACCESS>
struct PatchRows {
  const chl_tensor &tensor;
  int32_t num_pdfs;
  uint32_t mask;  // The rows that exist. The others read as zeros.
  int64_t start;  // Of the first row.

  DEVICE bool floats() const {
    return ACCESS == ELEMENTS ? tensor.type == CHL_FLOAT32 : ACCESS == WHOLE_FLOATS;
  }

  // Calls use(k, address of its first element) for each row k that exists.
  template <typename Element, typename Use>
  DEVICE void for_each_row(int32_t pdf, Use use) const {
    Element *first = static_cast<Element *>(tensor.data) + start + pdf;
#pragma unroll
    for (int k = 0; k < 4; k++) {
      if (mask >> k & 1) use(k, first + k * tensor.sequence_stride);
    }
  }

  template <typename Element>
  DEVICE void load_singly(RawPatch &raw, int32_t pdf) const {
    for_each_row<Element>(pdf, [&](int k, const Element *row) {
      raw.rows[k].x = row[0];
      if (pdf + 1 < num_pdfs) raw.rows[k].y = row[1];
      if (pdf + 2 < num_pdfs) raw.rows[k].z = row[2];
      if (pdf + 3 < num_pdfs) raw.rows[k].w = row[3];
    });
  }

  DEVICE RawPatch load(int32_t pdf) const {
    RawPatch raw = {};
    if (ACCESS == WHOLE_FLOATS) {
      for_each_row<uint32_t>(pdf, [&](int k, const void *row) {
        raw.rows[k] = __ldcs(static_cast<const uint4 *>(row));
      });
    } else if (ACCESS == WHOLE_HALVES) {
      for_each_row<uint16_t>(pdf, [&](int k, const void *row) {
        const uint2 halves = __ldcs(static_cast<const uint2 *>(row));
        raw.rows[k] = {halves.x, halves.y, 0, 0};
      });
    } else if (floats()) {
      load_singly<uint32_t>(raw, pdf);
    } else {
      load_singly<uint16_t>(raw, pdf);
    }
    return raw;
  }

  DEVICE Patch convert(const RawPatch &raw) const {
    Patch patch;
    if (floats()) {
      memcpy(&patch, &raw, sizeof patch);
      return patch;
    }
#pragma unroll
    for (int k = 0; k < 4; k++) {
      uint4 row = raw.rows[k];
      if (ACCESS != ELEMENTS) row = {row.x, row.x >> 16, row.y, row.y >> 16};
      patch.at[k][0] = from_half_bits(tensor, row.x);
      patch.at[k][1] = from_half_bits(tensor, row.y);
      patch.at[k][2] = from_half_bits(tensor, row.z);
      patch.at[k][3] = from_half_bits(tensor, row.w);
    }
    return patch;
  }

  template <typename Element, typename Value>
  DEVICE void store_singly(Element *row, int32_t pdf, const Value (&values)[4]) const {
#pragma unroll
    for (int i = 0; i < 4; i++) {
      if (pdf + i < num_pdfs) row[i] = static_cast<Element>(values[i]);
    }
  }

  DEVICE void store(int32_t pdf, const Patch &patch) const {
    if (floats()) {
      for_each_row<float>(pdf, [&](int k, float *row) {
        const float(&v)[4] = patch.at[k];
        ACCESS == ELEMENTS
            ? store_singly(row, pdf, v)
            : __stcs(reinterpret_cast<float4 *>(row), float4{v[0], v[1], v[2], v[3]});
      });
    } else {
      for_each_row<uint16_t>(pdf, [&](int k, uint16_t *row) {
        uint32_t v[4];
#pragma unroll
        for (int i = 0; i < 4; i++) v[i] = to_half_bits(tensor, patch.at[k][i]);
        ACCESS == ELEMENTS
            ? store_singly(row, pdf, v)
            : __stcs(reinterpret_cast<uint2 *>(row), uint2{v[0] | v[1] << 16, v[2] | v[3] << 16});
      });
    }
  }
};

#endif
