// Moves a frame between a tensor, which has a row for each sequence, and an array over pdfs, which
// has a lane for each. It goes in tiles of WIDTH sequences by WIDTH pdfs.
#ifndef CHL_LOSS_CPU_KERNELS_ROWS_H
#define CHL_LOSS_CPU_KERNELS_ROWS_H

#include "loss/cpu/kernels.h"
#include "loss/cpu/kernels/elements.h"
#include "loss/cpu/kernels/outputs.h"

// There are too many rows at once for the processor's own prefetcher.
INLINE void prefetch_row(const void *row, int32_t type, size_t pdf) {
  const size_t offset = pdf * chl_element_size(type);
  if (offset % CACHE_LINE == 0) prefetch(row, offset + 6 * CACHE_LINE);
}

INLINE void load_tile_as(vec tile[WIDTH], void *const *rows, int32_t type, size_t pdf,
                         size_t count) {
  UNROLLED_FOR (i, WIDTH) prefetch_row(rows[i], type, pdf);
  UNROLLED_FOR (i, WIDTH) tile[i] = load_elements(rows[i], type, pdf, count);
}

// The usual cases get code of their own, in which the type and the count are constants.
INLINE void load_tile(vec tile[WIDTH], const chl_lane_rows *rows, size_t lane, size_t pdf) {
  const size_t left = (size_t)rows->num_pdfs - pdf;
  if (left < WIDTH) {
    load_tile_as(tile, rows->of + lane, rows->type, pdf, left);
  } else if (rows->type == CHL_FLOAT32) {
    load_tile_as(tile, rows->of + lane, CHL_FLOAT32, pdf, WIDTH);
  } else {
    load_tile_as(tile, rows->of + lane, rows->type, pdf, WIDTH);
  }
  transpose(tile);
}

INLINE void store_tile_as(void *const *rows, int32_t type, size_t pdf, size_t count,
                          const vec tile[WIDTH]) {
  UNROLLED_FOR (i, WIDTH) {
    if (rows[i] == NULL) continue;
    prefetch_row(rows[i], type, pdf);
    store_elements(rows[i], type, pdf, count, tile[i]);
  }
}

INLINE void store_tile(const chl_lane_rows *rows, size_t lane, size_t pdf, vec tile[WIDTH]) {
  const size_t left = (size_t)rows->num_pdfs - pdf;
  transpose(tile);
  if (left < WIDTH) {
    store_tile_as(rows->of + lane, rows->type, pdf, left, tile);
  } else if (rows->type == CHL_FLOAT32) {
    store_tile_as(rows->of + lane, CHL_FLOAT32, pdf, WIDTH, tile);
  } else {
    store_tile_as(rows->of + lane, rows->type, pdf, WIDTH, tile);
  }
}

static void read_forward(float *x, chl_lanes *squares, chl_lanes *excess_squares,
                         const chl_lane_rows *outputs) {
  *squares = *excess_squares = (chl_lanes){0};
  for (size_t pdf = 0; pdf < (size_t)outputs->num_pdfs; pdf += WIDTH) {
    for (size_t lane = 0; lane < LANES; lane += WIDTH) {
      vec y[WIDTH], sum = load(squares->of + lane), excess_sum = load(excess_squares->of + lane);
      load_tile(y, outputs, lane, pdf);
      UNROLLED_FOR (i, WIDTH) {
        const vec clamped = clamp(y[i]), excess = y[i] - clamped;
        sum = multiply_add(y[i], y[i], sum);
        excess_sum = multiply_add(excess, excess, excess_sum);
        store(x + (pdf + i) * LANES + lane, exponential(clamped));
      }
      store(squares->of + lane, sum);
      store(excess_squares->of + lane, excess_sum);
    }
  }
}

static void read_backward(float *x, float *posteriors, const chl_lane_rows *outputs,
                          const chl_loss_options *options) {
  const chl_loss_options penalties = *options;  // So that no store can change them.
  for (size_t pdf = 0; pdf < (size_t)outputs->num_pdfs; pdf += WIDTH) {
    for (size_t lane = 0; lane < LANES; lane += WIDTH) {
      vec y[WIDTH];
      load_tile(y, outputs, lane, pdf);
      UNROLLED_FOR (i, WIDTH) {
        const size_t at = (pdf + i) * LANES + lane;
        store(x + at, exponential(clamp(y[i])));
        store(posteriors + at, penalty_slope(y[i], &penalties));
      }
    }
  }
}

static void write_rows(const chl_lane_rows *out, const float *values, const chl_lanes *scale) {
  for (size_t pdf = 0; pdf < (size_t)out->num_pdfs; pdf += WIDTH) {
    for (size_t lane = 0; lane < LANES; lane += WIDTH) {
      vec tile[WIDTH];
      const vec factor = load(scale->of + lane);
      UNROLLED_FOR (i, WIDTH) tile[i] = factor * load(values + (pdf + i) * LANES + lane);
      store_tile(out, lane, pdf, tile);
    }
  }
}

#endif
