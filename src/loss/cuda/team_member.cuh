// A block's place in its team, the roles of its warps, and the barriers between them.
//
// The team takes turns, one for each frame and a few at the ends. In a turn:
//   - the herald waits for the team to finish the turn before, and lets the workers go;
//   - the workers stage lines and multiply;
//   - the porters move outputs and derivatives of other frames, without waiting for the herald;
//   - all meet, and the herald tells the team, which publishes what the block wrote in the turn.
#ifndef CHL_LOSS_CUDA_TEAM_MEMBER_CUH
#define CHL_LOSS_CUDA_TEAM_MEMBER_CUH

#include "loss/cuda/common.cuh"
#include "loss/cuda/team_layout.h"

// A worker holds a "quad" of four sequences, so eight threads cover a line and a warp four lines.
constexpr int QUADS = CHL_TEAM_SEQUENCES / 4;

// The start of shared memory.
struct TeamHeader {
  float4 scale[QUADS], next_scale[QUADS], leak[QUADS];
  float4 warp_sums[CHL_TEAM_WORKERS][QUADS];
  int32_t frames[CHL_TEAM_SEQUENCES];
  Outcome outcomes[CHL_TEAM_SEQUENCES];
};
static_assert(sizeof(TeamHeader) <= CHL_TEAM_HEADER_BYTES, "the header must fit its room");

template <typename T>
DEVICE T &shared_at(uint32_t offset) {
  return *reinterpret_cast<T *>(shared_memory() + offset);
}

DEVICE TeamHeader &header() { return shared_at<TeamHeader>(0); }
DEVICE int quarter_index() { return lane_index() / QUADS; }
DEVICE int num_workers() { return num_warps() - 1 - CHL_TEAM_PORTERS; }
DEVICE int porter_index() { return warp_index() - num_workers() - 1; }

enum { TURN_BARRIER = 1, GO_BARRIER, WORKER_BARRIER };

DEVICE void end_turn() { wait_at(TURN_BARRIER, blockDim.x); }
DEVICE void await_herald() { wait_at(GO_BARRIER, CHL_WARP * (num_workers() + 1)); }
DEVICE void meet_workers() { wait_at(WORKER_BARRIER, CHL_WARP * num_workers()); }

// One thread's place in each line of an array in global memory.
template <typename T>
struct Lines {
  char *first;
  uint32_t line_bytes;

  DEVICE T &operator[](uint32_t line) const {
    return *reinterpret_cast<T *>(first + uint64_t{line} * line_bytes);
  }
};

struct Member {
  const chl_gpu_job &job;
  const chl_gpu_pass &pass;
  const chl_team_plan &plan;

  DEVICE int team() const { return blockIdx.y; }
  DEVICE int rank() const { return blockIdx.x; }
  DEVICE int32_t first_sequence() const { return pass.first_sequence + CHL_TEAM_SEQUENCES * team(); }
  DEVICE int num_sequences() const {
    return min(pass.num_sequences - CHL_TEAM_SEQUENCES * team(), int{CHL_TEAM_SEQUENCES});
  }
  DEVICE int num_quads() const { return (num_sequences() + 3) / 4; }
  // Workers beyond a short line repeat its last quad, which saves a test at every load and store.
  DEVICE int quad() const { return min(lane_index() % QUADS, num_quads() - 1); }

  // Item `place` of each line in set `index` of this team's `sets`, each of `count` lines.
  template <typename T>
  DEVICE Lines<T> lines(void *array, int64_t sets, int64_t index, int64_t count, int place) const {
    const uint32_t line_bytes = 16 * num_quads();
    const int64_t offset = (CHL_LINE_BYTES * sets * team() + index * line_bytes) * count;
    return {pinned(static_cast<char *>(array) + offset + sizeof(T) * place), line_bytes};
  }
  DEVICE Lines<float4> alpha(int32_t t) const {
    return lines<float4>(plan.alpha, plan.num_slots, chl_alpha_slot(t, job.interval), plan.num_rows, quad());
  }
  DEVICE Lines<float4> entries(int32_t t) const {
    return lines<float4>(plan.entries, 2, t & 1, plan.num_rows, quad());
  }
  DEVICE Lines<float4> loops() const { return lines<float4>(plan.loops, 1, 0, plan.num_rows, quad()); }
  DEVICE Lines<float4> emissions(int32_t t, int place) const {
    return lines<float4>(plan.emissions, CHL_TEAM_RING, t & (CHL_TEAM_RING - 1), job.num_pdfs, place);
  }
  template <typename T>
  DEVICE Lines<T> posteriors(int32_t t, int place) const {
    return lines<T>(plan.posteriors, CHL_TEAM_RING, t & (CHL_TEAM_RING - 1), job.num_pdfs, place);
  }
  DEVICE float4 *sums(int32_t t, int quad) const {
    return reinterpret_cast<float4 *>(plan.sums) + ((2 * team() + (t & 1)) * QUADS + quad) * plan.team_size;
  }

  // A worker's share of a sum over the states, for the herald to pass on after the turn.
  DEVICE void offer_sum(float4 share) const {
    share = share + exchange(share, QUADS);
    share = share + exchange(share, 2 * QUADS);
    if (lane_index() < QUADS) header().warp_sums[warp_index()][lane_index()] = share;
  }

  // The team's sum at time `t` for the quad with this warp's number. Every block adds the shares in
  // the same order.
  DEVICE float4 team_sum(int32_t t) const {
    const float4 *shares = sums(t, warp_index());
    constexpr int BATCH = 5;
    float4 sum = {};
    for (int first = lane_index(); first < plan.team_size; first += BATCH * CHL_WARP) {
      float4 values[BATCH] = {};
#pragma unroll
      for (int i = 0; i < BATCH; i++) {
        if (first + i * CHL_WARP < plan.team_size) values[i] = shares[first + i * CHL_WARP];
      }
#pragma unroll
      for (int i = 0; i < BATCH; i++) sum = sum + values[i];
    }
    return warp_sum(sum);
  }
};

// The warp that speaks for the block. The team's counter goes up by one for each block and turn.
struct Herald {
  const Member &member;
  uint32_t arrivals;

  DEVICE uint32_t *counter() const { return member.plan.counters + CHL_TEAM_SEQUENCES * member.team(); }

  DEVICE void await_team() const {
    while (lane_index() == 0 && static_cast<int32_t>(acquire_load(counter()) - arrivals) < 0) {
    }
    __syncwarp();
  }

  DEVICE void release_workers() const { pass_by(GO_BARRIER, CHL_WARP * (num_workers() + 1)); }

  // Ends the turn. If `summed`, the workers have offered shares of the sum at time `t`.
  DEVICE void report(bool summed, int32_t t) {
    float *stored = pinned(&member.sums(t, lane_index() / 4)[member.rank()].x + lane_index() % 4);
    const float *shares = &header().warp_sums[0][0].x + lane_index();
    end_turn();
    if (summed) {
      float sums[4] = {};
#pragma unroll
      for (int warp = 0; warp < CHL_TEAM_WORKERS; warp++) {
        if (warp < num_workers()) sums[warp % 4] += shares[CHL_TEAM_SEQUENCES * warp];
      }
      *stored = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
    __syncwarp();
    if (lane_index() == 0) release_increment(counter());
    arrivals += member.plan.team_size;
  }
};

#endif
