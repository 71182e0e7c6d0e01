// The forward recursion of den_matrix.h, by teams. Turn t computes a(t + 1), while the I/O warps
// prepare the emissions of frame t + 1. The grid is [team size, teams], launched cooperatively.
#include "loss/cuda/team/io_warps.cuh"
#include "loss/cuda/team/turn.cuh"

DEVICE float scale_for(float total) { return total > 1e-37f ? 1 / total : 0; }

// Puts r(t) in the header.
DEVICE void publish_scale(const TeamBlock &block, int32_t t, const Shares &shares) {
  float scale = t > 0 ? scale_for(shares.sum()) : 1;
  const int sequence = 4 * block.warp + lane_index();
  if (lane_index() >= 4) return;
  if (sequence < block.num_sequences() && (block.pass.recomputing || block.rank() == 0)) {
    float &stored = sequence_scales(block.job, block.first_sequence() + sequence)[t];
    if (block.pass.recomputing) {
      scale = stored;
    } else {
      stored = scale;
    }
  }
  (&header().scale[0].x)[sequence] = scale;
}

template <bool RESIDENT, bool UNSTAGED>
struct ForwardFrame {
  const Part &part;
  int32_t t;
  Lines<float4> vector, next_alpha, x;
  const float4 *shares;
  float4 r, entry, loop, own;
  float4 total;  // This thread's share of total(t + 1).

  DEVICE void publish_scalars(const Shares &loaded) const { publish_scale(part.block, t, loaded); }
  DEVICE bool is_unstaged() const { return UNSTAGED; }
  DEVICE void leave_tile() const { meet_workers(); }
  DEVICE void enter_tile() const {}
  DEVICE void begin_tile() { r = header().scale[part.block.quad()]; }

  DEVICE void fetch_own(int32_t state) {
    if (!RESIDENT) own = vector[state];
  }

  // a(t + 1) = factor * product + rest
  struct Terms {
    int32_t state;
    float4 factor, rest;
  };

  DEVICE Terms begin_row(const chl_team_row &row, uint32_t own_line) {
    const float leak = part.block.job.options.leaky_hmm_coefficient;
    if (RESIDENT) own = shared_at<float4>(own_line);
    return {row.state, pinned_quad(entry * r),
            pinned_quad(leak * row.entry_leak * entry +
                        row.loop_prob * loop * (r * own + splat(leak * row.initial)))};
  }

  DEVICE void finish_row(const Terms &terms, uint32_t own_line, float4 product) {
    const float4 a = terms.factor * product + terms.rest;
    next_alpha[terms.state] = a;
    if (RESIDENT) shared_at<float4>(own_line) = a;
    total = total + a;
  }
};

template <bool RESIDENT, bool UNSTAGED = false>
DEVICE void forward_worker(const TeamBlock &block, Part &part) {
  const chl_gpu_pass &pass = block.pass;
  Lines<float4> alpha = block.alpha(pass.begin);
  part.for_each_row([&](const chl_team_row &row, uint32_t own) {
    const float4 a = pass.begin == 0 ? splat(row.initial) : alpha[row.state];
    if (pass.begin == 0) alpha[row.state] = a;
    if (RESIDENT) shared_at<float4>(own) = a;
  });
  end_turn();
  for (int32_t t = pass.begin; t < pass.end; t++) {
    ForwardFrame<RESIDENT, UNSTAGED> frame = {
        part, t, alpha, block.alpha(t + 1), block.emissions(t, block.quad()), block.shares(t)};
    alpha = frame.next_alpha;
    RESIDENT ? resident_turn(part, frame) : streamed_turn(part, frame);
    // When recomputing, plan.sums is in use by the backward pass, and the scales are already known.
    block.store_share(t + 1, frame.total, !pass.recomputing);
    end_turn();
  }
  if (pass.recomputing || block.rank() != 0) return;
  await_sync_warp();
  if (block.finds_scalars())
    publish_scale(block, pass.end, block.load_shares(block.shares(pass.end)));
}

DEVICE void forward_sync_warp(const TeamBlock &block) {
  const chl_gpu_pass &pass = block.pass;
  const Part part(block);
  TeamBarrier barrier = {block, block.plan.arrivals};
  barrier.arrive();
  for (int32_t t = pass.begin; t < pass.end; t++) {
    const Lines<float4> alpha = block.alpha(t);
    barrier.wait();
    barrier.release_workers();
    if (t + 1 < pass.end) meet_io_warps();
    part.stage_late_lines(alpha);
    barrier.arrive();
  }
  if (pass.recomputing || block.rank() != 0) return;
  barrier.wait();
  barrier.release_workers();
}

template <Access ACCESS>
DEVICE void forward_io_warp(const IoWarp<ACCESS> &io) {
  const chl_gpu_pass &pass = io.block.pass;
  chl_squares squares[4] = {};
  for (int32_t t = pass.begin; t <= pass.end; t++) {
    if (t < pass.end) io.write_emissions(t, squares);
    meet_io_warps();
  }
  if (!pass.recomputing) io.write_squares(squares);
}

template <bool UNSTAGED>
DEVICE void run_forward(const chl_gpu_job &job, const chl_gpu_pass &pass,
                        const chl_team_plan &plan) {
  const TeamBlock block = {job, pass, plan};
  if (warp_index() == 0) {
    const int sequence = lane_index();
    header().frames[sequence] =
        sequence < block.num_sequences()
            ? chl_sequence_frames(&job.call, job.num_pdfs, block.first_sequence() + sequence)
            : 0;
  }
  __syncthreads();
  if (block.is_worker()) {
    Part part(block);
    if constexpr (UNSTAGED) {
      forward_worker<false, true>(block, part);
    } else {
      part.part.resident ? forward_worker<true>(block, part) : forward_worker<false>(block, part);
    }
  } else if (block.is_sync_warp()) {
    forward_sync_warp(block);
  } else {
    as_io_warp(block, [](const auto &io) { forward_io_warp(io); });
  }
}

// The launch bound exceeds the block's threads. That limits their registers, and so leaves some for
// the numerator's kernel.
KERNEL(chl_team_forward, CHL_TEAM_THREADS + CHL_NUMERATOR_THREADS, const chl_gpu_job job,
       const chl_gpu_pass pass, const chl_team_plan plan) {
  run_forward<false>(job, pass, plan);
}

// This variant needs all the registers, for its loads from global memory.
KERNEL(chl_team_forward_unstaged, CHL_TEAM_THREADS, const chl_gpu_job job, const chl_gpu_pass pass,
       const chl_team_plan plan) {
  run_forward<true>(job, pass, plan);
}
