// The workers' sparse product: staging a tile's source lines, and multiplying its groups by them.
#ifndef CHL_LOSS_CUDA_TEAM_TILES_CUH
#define CHL_LOSS_CUDA_TEAM_TILES_CUH

#include "loss/cuda/team_member.cuh"

template <typename T>
DEVICE const T *array_at(const char *base, int32_t offset) {
  return reinterpret_cast<const T *>(base + offset);
}

DEVICE chl_team_row load_row(const void *row) {
  const int4 a = static_cast<const int4 *>(row)[0];
  const float4 b = static_cast<const float4 *>(row)[1];
  return {a.x, a.y, a.z, static_cast<uint16_t>(a.w), static_cast<uint16_t>(a.w >> 16),
          b.x, b.y, b.z, static_cast<int32_t>(__float_as_uint(b.w))};
}

// A quarter's sums for the four rows of a group: sums[k] is for row quarter ^ k.
struct GroupSums {
  float4 sums[4];

  DEVICE void set(float4 weights, float4 value) {
    sums[0] = weights.x * value;
    sums[1] = weights.y * value;
    sums[2] = weights.z * value;
    sums[3] = weights.w * value;
  }

  DEVICE void add(float4 weights, float4 value) {
    sums[0] = weights.x * value + sums[0];
    sums[1] = weights.y * value + sums[1];
    sums[2] = weights.z * value + sums[2];
    sums[3] = weights.w * value + sums[3];
  }

  // Three exchanges bring each quarter the whole sum of its own row.
  DEVICE float4 own_row() const {
    return sums[0] + exchange(sums[2], 2 * QUADS) + exchange(sums[1] + exchange(sums[3], 2 * QUADS), QUADS);
  }
};

// The block's part, and the tile of it that shared memory holds. A part of one tile loads it once.
struct Part {
  const Member &member;
  chl_team_part part;
  chl_team_tile tile;

  DEVICE explicit Part(const Member &owner) : member(owner), part(owner.plan.parts[owner.rank()]), tile{} {
    if (part.num_tiles == 1) select(0);
    finish_copies();
  }

  DEVICE chl_tile_layout layout() const { return chl_lay_out_tile(&tile); }
  DEVICE const char *stored() const { return member.plan.arrays + tile.offset; }

  // The offset of this thread's place in the line that starts `offset` bytes into the tile.
  DEVICE static uint32_t place_in(uint32_t offset) {
    return CHL_TEAM_HEADER_BYTES + offset + 16 * (lane_index() % QUADS);
  }

  DEVICE void select(int index) {
    tile = member.plan.tiles[part.first_tile + index];
    const int size = tile.direct ? 0 : layout().lines;
    for (int at = 16 * threadIdx.x; at < size; at += 16 * CHL_WARP * num_workers()) {
      copy_async(&shared_at<float4>(CHL_TEAM_HEADER_BYTES + at), stored() + at);
    }
  }

  // The warps from `first_warp` on start to copy the lines that tile `index` reads.
  DEVICE void stage(int index, const Lines<float4> &vector, int first_warp) {
    if (part.num_tiles > 1) select(index);
    if (tile.direct || warp_index() < first_warp) return;
    if (part.num_tiles > 1) {
      copy_lines(array_at<int32_t>(stored(), layout().sources), vector, first_warp);
    } else {
      copy_lines(&shared_at<int32_t>(CHL_TEAM_HEADER_BYTES + layout().sources), vector, first_warp);
    }
  }

  // A quarter copies four lines at a time, having read their numbers at once.
  DEVICE void copy_lines(const int32_t *sources, const Lines<float4> &vector, int first_warp) const {
    const uint32_t lines = pinned(place_in(layout().lines));
    const int stride = 16 * (num_workers() - first_warp);
#pragma unroll 2
    for (int line = 4 * (threadIdx.x / QUADS) - 16 * first_warp; line < tile.num_sources; line += stride) {
      const int4 states = *reinterpret_cast<const int4 *>(sources + line);
      float4 *to = &shared_at<float4>(lines + CHL_LINE_BYTES * line);
      copy_async(to, &vector[states.x]);
      if (line + 1 < tile.num_sources) copy_async(to + QUADS, &vector[states.y]);
      if (line + 2 < tile.num_sources) copy_async(to + 2 * QUADS, &vector[states.z]);
      if (line + 3 < tile.num_sources) copy_async(to + 3 * QUADS, &vector[states.w]);
    }
  }

  // Calls use(row, offset of its own line) for each row of the part, on eight threads.
  template <typename Use>
  DEVICE void for_each_row(Use use) const {
    for (int index = 0; index < part.num_tiles; index++) {
      const chl_team_tile each = member.plan.tiles[part.first_tile + index];
      const chl_team_row *rows = array_at<chl_team_row>(member.plan.arrays + each.offset, 0);
      for (int row = threadIdx.x / QUADS; row < 4 * each.num_groups; row += 4 * num_workers()) {
        use(load_row(rows + row), place_in(layout().own + CHL_LINE_BYTES * row));
      }
    }
  }

  // For each of this warp's groups, quarter q calls `fetch(row q)`, so that those loads are in flight
  // during the product, and then `finish(row, offset of its own line, fetched, product)`.
  //
  // The quarters take a group's entries in turn. Each reads a whole line, so there are no bank
  // conflicts, and uses it for all four rows.
  template <typename Fetch, typename Finish>
  DEVICE void multiply(const Lines<float4> &vector, Fetch fetch, Finish finish) const {
    if (tile.direct) return multiply_direct(vector, fetch, finish);
    constexpr uint32_t GROUP_BYTES = 4 * sizeof(chl_team_row), STEP_BYTES = 16 * CHL_STEP_ENTRIES;
    const chl_tile_layout at = layout();
    const chl_team_warp *mine = &shared_at<chl_team_warp>(CHL_TEAM_HEADER_BYTES + at.warps) + warp_index();
    const uint32_t quarter = quarter_index(), lines = pinned(place_in(at.lines));
    const uint32_t end = pinned(CHL_TEAM_HEADER_BYTES + GROUP_BYTES * mine[1].first_group);
    uint32_t rows = CHL_TEAM_HEADER_BYTES + GROUP_BYTES * mine->first_group + sizeof(chl_team_row) * quarter;
    uint32_t own = place_in(at.own + CHL_LINE_BYTES * (4 * mine->first_group + quarter));
    uint32_t weights = CHL_TEAM_HEADER_BYTES + at.weights + STEP_BYTES * mine->first_step + 16 * quarter;
    uint32_t places = CHL_TEAM_HEADER_BYTES + at.places + 16 * mine->first_pair + 4 * quarter;
    // Each pair's places are loaded one pair ahead.
    uint32_t pair = shared_at<uint32_t>(places);
    for (; rows < end; rows += GROUP_BYTES, own += 4 * CHL_LINE_BYTES) {
      const chl_team_row row = load_row(&shared_at<int4>(rows));
      const auto fetched = fetch(row);
      const uint32_t last = weights + STEP_BYTES * row.num_steps;
      GroupSums group;
      if (row.num_steps % 2 != 0) {
        group.set(shared_at<float4>(weights), shared_at<float4>(lines + 16 * (pair >> 16)));
        pair = shared_at<uint32_t>(places += 16);
        weights += STEP_BYTES;
      } else {
        group = {};
      }
#pragma unroll 1
      for (; weights != last; weights += 2 * STEP_BYTES) {
        const float4 first = shared_at<float4>(lines + 16 * (pair & 0xffff));
        const float4 second = shared_at<float4>(lines + 16 * (pair >> 16));
        pair = shared_at<uint32_t>(places += 16);
        group.add(shared_at<float4>(weights), first);
        group.add(shared_at<float4>(weights + STEP_BYTES), second);
      }
      finish(row, own, fetched, group.own_row());
    }
  }

  template <typename Fetch, typename Finish>
  DEVICE void multiply_direct(const Lines<float4> &vector, Fetch fetch, Finish finish) const {
    if (warp_index() != 0) return;
    const chl_team_row row = load_row(array_at<chl_team_row>(stored(), 0) + quarter_index());
    const float4 *weights = array_at<float4>(stored(), layout().weights);
    const int32_t *sources = array_at<int32_t>(stored(), layout().sources);
    GroupSums group = {};
#pragma unroll 2
    for (int entry = quarter_index(); entry < tile.num_sources; entry += CHL_STEP_ENTRIES) {
      group.add(weights[entry], vector[sources[entry]]);
    }
    const float4 product = group.own_row();
    finish(row, 0, fetch(row), product);
  }
};

#endif
