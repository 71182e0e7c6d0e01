// The forward recursion of den_matrix.h, by teams. Turn t computes a(t + 1), while the porters
// prepare the emissions of frame t + 1. The grid is [team size, teams], launched cooperatively.
#include "loss/cuda/team_porters.cuh"
#include "loss/cuda/team_turn.cuh"

// Puts r(t) in the header.
DEVICE void publish_scale(const Member &member, int32_t t, const Shares &shares) {
  float scale = t > 0 ? scale_for(shares.sum()) : 1;
  const int sequence = 4 * member.warp + lane_index();
  if (lane_index() >= 4) return;
  if (sequence < member.num_sequences() && (member.pass.recomputing || member.rank() == 0)) {
    float &stored = sequence_scales(member.job, member.first_sequence() + sequence)[t];
    if (member.pass.recomputing) {
      scale = stored;
    } else {
      stored = scale;
    }
  }
  (&header().scale[0].x)[sequence] = scale;
}

template <bool RESIDENT>
struct ForwardFrame {
  const Part &part;
  int32_t t;
  Lines<float4> vector, next_alpha, x;
  const float4 *shares;
  float4 r, entry, loop, own;
  float4 total;  // This thread's share of total(t + 1).

  DEVICE void publish_scalars(const Shares &loaded) const { publish_scale(part.member, t, loaded); }
  DEVICE void leave_tile() const { meet_workers(); }
  DEVICE void enter_tile() const {}
  DEVICE void begin_tile() { r = header().scale[part.member.quad()]; }

  DEVICE void fetch_own(int32_t state) {
    if (!RESIDENT) own = vector[state];
  }

  // a(t + 1) = factor * product + rest
  struct Terms {
    int32_t state;
    float4 factor, rest;
  };

  DEVICE Terms begin_row(const chl_team_row &row, uint32_t own_line) {
    const float leak = part.member.job.options.leaky_hmm_coefficient;
    if (RESIDENT) own = shared_at<float4>(own_line);
    return {row.state, settled(entry * r),
            settled(leak * row.entry_leak * entry +
                    row.loop_prob * loop * (r * own + splat(leak * row.initial)))};
  }

  DEVICE void finish_row(const Terms &terms, uint32_t own_line, float4 product) {
    const float4 a = terms.factor * product + terms.rest;
    next_alpha[terms.state] = a;
    if (RESIDENT) shared_at<float4>(own_line) = a;
    total = total + a;
  }
};

template <bool RESIDENT>
DEVICE void forward_worker(const Member &member, Part &part) {
  const chl_gpu_pass &pass = member.pass;
  Lines<float4> alpha = member.alpha(pass.begin);
  part.for_each_row([&](const chl_team_row &row, uint32_t own) {
    const float4 a = pass.begin == 0 ? splat(row.initial) : alpha[row.state];
    if (pass.begin == 0) alpha[row.state] = a;
    if (RESIDENT) shared_at<float4>(own) = a;
  });
  end_turn();
  for (int32_t t = pass.begin; t < pass.end; t++) {
    ForwardFrame<RESIDENT> frame = {
        part, t, alpha, member.alpha(t + 1), member.emissions(t, member.quad()), member.shares(t)};
    alpha = frame.next_alpha;
    RESIDENT ? resident_turn(part, frame) : streamed_turn(part, frame);
    // When recomputing, the room for the sums holds the backward pass's.
    member.store_share(t + 1, frame.total, !pass.recomputing);
    end_turn();
  }
  if (pass.recomputing || member.rank() != 0) return;
  await_herald();
  if (member.finds_scalars())
    publish_scale(member, pass.end, member.load_shares(member.shares(pass.end)));
}

DEVICE void forward_herald(const Member &member) {
  const chl_gpu_pass &pass = member.pass;
  const Part part(member);
  Herald herald = {member, member.plan.arrivals};
  herald.report();
  for (int32_t t = pass.begin; t < pass.end; t++) {
    const Lines<float4> alpha = member.alpha(t);
    herald.await_team();
    herald.release_workers();
    if (t + 1 < pass.end) meet_porters();
    part.stage_late_lines(alpha);
    herald.report();
  }
  if (pass.recomputing || member.rank() != 0) return;
  herald.await_team();
  herald.release_workers();
}

template <Access ACCESS>
DEVICE void forward_porter(const Porter<ACCESS> &porter) {
  const chl_gpu_pass &pass = porter.member.pass;
  chl_squares squares[4] = {};
  for (int32_t t = pass.begin; t <= pass.end; t++) {
    if (t < pass.end) porter.write_emissions(t, squares);
    meet_porters();
  }
  if (!pass.recomputing) porter.write_squares(squares);
}

// The bound is above the launch's threads, to leave registers for the numerator's kernel.
KERNEL(chl_team_forward, CHL_TEAM_THREADS + CHL_NUMERATOR_THREADS, const chl_gpu_job job,
       const chl_gpu_pass pass, const chl_team_plan plan) {
  const Member member = {job, pass, plan};
  if (warp_index() == 0) {
    const int sequence = lane_index();
    header().frames[sequence] =
        sequence < member.num_sequences()
            ? chl_sequence_frames(&job.call, job.num_pdfs, member.first_sequence() + sequence)
            : 0;
  }
  __syncthreads();
  if (member.is_worker()) {
    Part part(member);
    part.part.resident ? forward_worker<true>(member, part) : forward_worker<false>(member, part);
  } else if (member.is_herald()) {
    forward_herald(member);
  } else {
    as_porter(member, [](const auto &porter) { forward_porter(porter); });
  }
}
