// Moves a frame between a tensor, which has a row for each sequence, and an array over pdfs, which
// has a lane for each. It goes in tiles of WIDTH sequences by WIDTH pdfs.
#ifndef CHL_LOSS_CPU_KERNELS_ROWS_H
#define CHL_LOSS_CPU_KERNELS_ROWS_H

#include "base/simd/elements.h"
#include "loss/cpu/kernel_types.h"
#include "loss/cpu/kernels/outputs.h"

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

INLINE chl_output_sums read_rows(float *x, const chl_lane_rows *outputs, chl_lanes shift,
                                 reading how) {
  chl_output_sums sums = {.shift = shift};
  for (size_t pdf = 0; pdf < (size_t)outputs->num_pdfs; pdf += WIDTH) {
    for (size_t lane = 0; lane < LANES; lane += WIDTH) {
      vec y[WIDTH], sum = load(sums.squares.of + lane),
                    excess_sum = load(sums.excess_squares.of + lane);
      load_tile(y, outputs, lane, pdf);
      UNROLLED_FOR (i, WIDTH) {
        vec excess;
        store(x + (pdf + i) * LANES + lane, emission(&excess, y[i], load(shift.of + lane), how));
        sum = multiply_add(y[i], y[i], sum);
        excess_sum = multiply_add(excess, excess, excess_sum);
      }
      store(sums.squares.of + lane, sum);
      store(sums.excess_squares.of + lane, excess_sum);
    }
  }
  return sums;
}

INLINE void write_tile_as(const chl_write_step *step, int32_t type, size_t lane, size_t pdf,
                          size_t count, const vec tile[WIDTH]) {
  UNROLLED_FOR (i, WIDTH) {
    if (step->derivative.of[lane + i] == NULL) continue;
    prefetch_row(step->derivative.of[lane + i], type, pdf);
    write_elements(step, type, lane + i, pdf, count, tile[i]);
  }
}

static void write_rows(const chl_write_step *arguments) {
  const chl_write_step step = *arguments;  // A copy, so no store aliases it.
  const int32_t type = step.derivative.type;
  for (size_t pdf = 0; pdf < (size_t)step.derivative.num_pdfs; pdf += WIDTH) {
    const size_t left = (size_t)step.derivative.num_pdfs - pdf;
    for (size_t lane = 0; lane < LANES; lane += WIDTH) {
      vec tile[WIDTH];
      UNROLLED_FOR (i, WIDTH) {
        tile[i] = load(step.posteriors + (pdf + i) * LANES + lane);
        store(step.posteriors + (pdf + i) * LANES + lane, splat(0));
      }
      transpose(tile);
      if (left < WIDTH) {
        write_tile_as(&step, type, lane, pdf, left, tile);
      } else if (type == CHL_FLOAT32) {
        write_tile_as(&step, CHL_FLOAT32, lane, pdf, WIDTH, tile);
      } else {
        write_tile_as(&step, type, lane, pdf, WIDTH, tile);
      }
    }
  }
}

#endif
