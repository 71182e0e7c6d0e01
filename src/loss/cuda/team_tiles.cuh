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
  return {a.x,
          a.y,
          a.z,
          static_cast<uint16_t>(a.w),
          static_cast<uint16_t>(a.w >> 16),
          b.x,
          b.y,
          b.z,
          static_cast<int32_t>(__float_as_uint(b.w))};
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
    return sums[0] + exchange(sums[2], 2 * QUADS) +
           exchange(sums[1] + exchange(sums[3], 2 * QUADS), QUADS);
  }
};

// A thread's place among its warp's groups, as addresses in shared memory.
struct Cursor {
  static constexpr uint32_t GROUP_BYTES = 4 * sizeof(chl_team_row),
                            STEP_BYTES = 16 * CHL_STEP_ENTRIES;
  uint32_t group, late, end, own, weights, places, lines;
  uint32_t pair;  // The next two steps' places, loaded ahead.

  DEVICE bool more() const { return group < end; }
  DEVICE chl_team_row &row(int ahead = 0) const {
    return shared_at<chl_team_row>(group + sizeof(chl_team_row) * quarter_index() +
                                   GROUP_BYTES * ahead);
  }

  DEVICE float4 line(int half) const {
    return shared_at<float4>(add_scaled_half(lines, pair, half));
  }

  // The quarters take the group's entries in turn. Each reads a whole line, so there are no bank
  // conflicts, and uses it for all four rows.
  DEVICE float4 multiply() {
    const int32_t steps = shared_at<chl_team_row>(group).num_steps;
    GroupSums sums = {};
    if (steps % 2 != 0) {
      sums.set(shared_at<float4>(weights), line(1));
      pair = shared_at<uint32_t>(places += 16);
      weights += STEP_BYTES;
    }
#pragma unroll 1
    for (int32_t left = steps; left > 1; left -= 2, weights += 2 * STEP_BYTES) {
      const float4 first = line(0), second = line(1);
      pair = shared_at<uint32_t>(places += 16);
      sums.add(shared_at<float4>(weights), first);
      sums.add(shared_at<float4>(weights + STEP_BYTES), second);
    }
    return sums.own_row();
  }

  // Quarter q takes row q of each group. `frame.fetch` starts a row's loads a whole group ahead,
  // and has been called for the first. A wait for one load from global memory waits for all, so
  // `begin_row` must use everything that was fetched before the next loads start.
  template <typename Frame>
  DEVICE void run(Frame &frame) {
    for (;; group += GROUP_BYTES, own += 4 * CHL_LINE_BYTES) {
      if (group == late) wait_at(LATE_BARRIERS + frame.part.member.warp, 2 * CHL_WARP);
      if (!more()) return;
      const auto terms = frame.begin_row(load_row(&row()), own);
      if (group + GROUP_BYTES < end) frame.fetch(load_row(&row(1)));
      frame.finish_row(terms, own, multiply());
    }
  }
};

// The block's part, and the tile of it that shared memory holds. A part of one tile loads it once.
struct Part {
  const Member &member;
  chl_team_part part;
  chl_team_tile tile;

  DEVICE explicit Part(const Member &owner)
      : member(owner), part(owner.plan.parts[owner.rank()]), tile{} {
    if (part.num_tiles != 1) return;
    tile = member.plan.tiles[part.first_tile];
    if (member.is_worker()) load_tile();
    finish_copies();
  }

  DEVICE chl_tile_layout layout() const { return chl_lay_out_tile(&tile); }
  DEVICE const char *stored() const { return member.plan.arrays + tile.offset; }
  DEVICE static uint32_t address(uint32_t offset) {
    return shared_address(CHL_TEAM_HEADER_BYTES + offset);
  }

  // This thread's place in the line that starts `offset` bytes into the tile.
  DEVICE static uint32_t place_in(uint32_t offset) {
    return address(offset + 16 * (lane_index() % QUADS));
  }

  DEVICE void load_tile() const {
    const int size = tile.direct ? 0 : layout().lines;
    for (int at = 16 * threadIdx.x; at < size; at += 16 * WORKER_THREADS)
      copy_async(address(at), stored() + at);
  }

  // A quarter stages four lines from `line` on, up to `end`. These are their states.
  DEVICE int4 sources(const char *arrays, int line, int end) const {
    return line < end ? *array_at<int4>(arrays, layout().sources + 4 * line) : int4{};
  }

  DEVICE void stage(int line, int end, int4 states, const Lines<float4> &vector) const {
    const uint32_t to = place_in(layout().lines + CHL_LINE_BYTES * line);
    if (line < end) copy_async(to, &vector[states.x]);
    if (line + 1 < end) copy_async(to + CHL_LINE_BYTES, &vector[states.y]);
    if (line + 2 < end) copy_async(to + 2 * CHL_LINE_BYTES, &vector[states.z]);
    if (line + 3 < end) copy_async(to + 3 * CHL_LINE_BYTES, &vector[states.w]);
  }

  template <int WARPS>
  DEVICE void stage_all(const char *arrays, int line, int end, const Lines<float4> &vector) const {
    constexpr int STRIDE = 16 * WARPS;
#pragma unroll 1
    for (; line < end; line += 2 * STRIDE) {
      const int4 first = sources(arrays, line, end), second = sources(arrays, line + STRIDE, end);
      stage(line, end, first, vector);
      stage(line + STRIDE, end, second, vector);
    }
    __syncwarp();
  }

  DEVICE static int first_line() { return 4 * (threadIdx.x / QUADS); }
  DEVICE bool has_late_lines() const { return tile.num_early_sources < tile.num_sources; }

  // For the herald, while the workers multiply their early groups.
  DEVICE void stage_late_lines(const Lines<float4> &vector) const {
    if (!part.resident || !has_late_lines()) return;
    stage_all<1>(shared_memory() + CHL_TEAM_HEADER_BYTES,
                 tile.num_early_sources + 4 * quarter_index(), tile.num_sources, vector);
    finish_copies();
#pragma unroll
    for (int worker = 0; worker < CHL_TEAM_WORKERS; worker++)
      pass_by(LATE_BARRIERS + worker, 2 * CHL_WARP);
  }

  // Calls use(row, address of its own line) for each row of the part, on eight threads.
  template <typename Use>
  DEVICE void for_each_row(Use use) const {
    for (int index = 0; index < part.num_tiles; index++) {
      const chl_team_tile each = member.plan.tiles[part.first_tile + index];
      const chl_team_row *rows = array_at<chl_team_row>(member.plan.arrays + each.offset, 0);
      for (int row = threadIdx.x / QUADS; row < 4 * each.num_groups; row += 4 * CHL_TEAM_WORKERS) {
        use(load_row(rows + row), place_in(layout().own + CHL_LINE_BYTES * row));
      }
    }
  }

  DEVICE Cursor first_group() const {
    const chl_tile_layout at = layout();
    const chl_team_warp *mine = &shared_at<chl_team_warp>(address(at.warps)) + member.warp;
    const uint32_t quarter = quarter_index();
    Cursor c;
    c.group = address(Cursor::GROUP_BYTES * mine->first_group);
    c.late = 0;
    c.end = address(Cursor::GROUP_BYTES * mine[1].first_group);
    c.own = place_in(at.own + CHL_LINE_BYTES * (4 * mine->first_group + quarter));
    c.weights = address(at.weights + Cursor::STEP_BYTES * mine->first_step + 16 * quarter);
    c.places = address(at.places + 16 * mine->first_pair + 4 * quarter);
    c.lines = pinned(place_in(at.lines));
    c.pair = shared_at<uint32_t>(c.places);
    return c;
  }

  // A turn of a part that stays in shared memory. The team waits for its slowest block, so whatever
  // does not depend on the other blocks comes before the herald's word.
  template <typename Frame>
  DEVICE void resident_turn(Frame &frame) const {
    const char *arrays = shared_memory() + CHL_TEAM_HEADER_BYTES;
    const int4 states = sources(arrays, first_line(), tile.num_early_sources);
    Cursor cursor = first_group();
    if (has_late_lines())
      cursor.late = address(
          Cursor::GROUP_BYTES *
          shared_at<chl_team_warp>(address(layout().warps) + sizeof(chl_team_warp) * member.warp)
              .first_late_group);
    const chl_team_row row = load_row(&cursor.row());
    await_herald();
    const Shares shares = member.finds_scalars() ? member.load_shares(frame.shares) : Shares{};
    stage(first_line(), tile.num_early_sources, states, frame.vector);
    if (tile.num_early_sources > 16 * CHL_TEAM_WORKERS) {
      stage_all<CHL_TEAM_WORKERS>(arrays, first_line() + 16 * CHL_TEAM_WORKERS,
                                  tile.num_early_sources, frame.vector);
    }
    if (member.finds_scalars()) frame.publish_scalars(shares);
    if (cursor.more()) frame.fetch(row);
    finish_copies();
    meet_workers();
    frame.begin_tile();
    cursor.run(frame);
  }

  // A turn of any part.
  template <typename Frame>
  DEVICE void streamed_turn(Frame &frame) {
    await_herald();
    for (int index = 0; index < part.num_tiles; index++) {
      if (index > 0) frame.leave_tile();
      if (part.num_tiles > 1) {
        tile = member.plan.tiles[part.first_tile + index];
        load_tile();
      }
      if (!tile.direct)
        stage_all<CHL_TEAM_WORKERS>(stored(), first_line(), tile.num_sources, frame.vector);
      if (part.num_tiles > 1) frame.enter_tile();
      if (index == 0 && member.finds_scalars())
        frame.publish_scalars(member.load_shares(frame.shares));
      finish_copies();
      meet_workers();
      frame.begin_tile();
      if (tile.direct) {
        if (member.warp == 0) multiply_direct(frame);
        continue;
      }
      Cursor cursor = first_group();
      if (cursor.more()) frame.fetch(load_row(&cursor.row()));
      cursor.run(frame);
    }
  }

  template <typename Frame>
  DEVICE void multiply_direct(Frame &frame) const {
    const chl_team_row row = load_row(array_at<chl_team_row>(stored(), 0) + quarter_index());
    const float4 *weights = array_at<float4>(stored(), layout().weights);
    const int32_t *states = array_at<int32_t>(stored(), layout().sources);
    GroupSums group = {};
#pragma unroll 2
    for (int entry = quarter_index(); entry < tile.num_sources; entry += CHL_STEP_ENTRIES) {
      group.add(weights[entry], frame.vector[states[entry]]);
    }
    frame.fetch(row);
    frame.finish_row(frame.begin_row(row, 0), 0, group.own_row());
  }
};

#endif
