// The forward recursion of den_matrix.h, by teams. Turn t computes a(t + 1), while the porters
// prepare the emissions of frame t + 1. The grid is [team size, teams], launched cooperatively.
#include "loss/cuda/phases.cuh"
#include "loss/cuda/team_porters.cuh"
#include "loss/cuda/team_tiles.cuh"

// Puts r(t) in the header, for the first eight warps to call.
DEVICE void find_scale(const Member &member, int32_t t) {
  const bool summed = t > 0 && !member.pass.recomputing;
  float scale = summed ? scale_for(component(member.team_sum(t), lane_index())) : 1;
  const int sequence = 4 * warp_index() + lane_index();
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

struct ForwardFrame {
  Lines<float4> before, after, x;

  // Adds this thread's share of total(t + 1) to `total`.
  DEVICE void multiply(const Part &part, float4 &total) const {
    struct Fetched {
      float4 entry, loop, own;
    };
    const bool keeps_own = part.part.keeps_own;
    const float4 r = header().scale[part.member.quad()];
    const float leak = part.member.job.options.leaky_hmm_coefficient;
    part.multiply(
        before,
        [&](const chl_team_row &row) {
          Fetched f;
          f.entry = x[row.entry_pdf];
          f.loop = x[row.loop_pdf];
          if (!keeps_own) f.own = before[row.state];
          return f;
        },
        [&](const chl_team_row &row, uint32_t own, Fetched f, float4 product) {
          if (keeps_own) f.own = shared_at<float4>(own);
          const float4 a = f.entry * (r * product + splat(leak * row.entry_leak)) +
                           row.loop_prob * f.loop * (r * f.own + splat(leak * row.initial));
          after[row.state] = a;
          if (keeps_own) shared_at<float4>(own) = a;
          total = total + a;
        });
  }
};

DEVICE void forward_worker(const Member &member) {
  const chl_gpu_pass &pass = member.pass;
  Part part(member);
  ForwardFrame frame;
  frame.after = member.alpha(pass.begin);
  part.for_each_row([&](const chl_team_row &row, uint32_t own) {
    const float4 a = pass.begin == 0 ? splat(row.initial) : frame.after[row.state];
    if (pass.begin == 0) frame.after[row.state] = a;
    if (part.part.keeps_own) shared_at<float4>(own) = a;
  });
  end_turn();
  PHASE_INIT
  for (int32_t t = pass.begin; t < pass.end; t++) {
    frame = {frame.after, member.alpha(t + 1), member.emissions(t, member.quad())};
    PHASE(4)
    await_herald();
    PHASE(0)
    if (warp_index() < QUADS) find_scale(member, t);
    float4 total = {};
    for (int index = 0; index < part.part.num_tiles; index++) {
      if (index > 0) meet_workers();
      part.stage(index, frame.before, index == 0 && num_workers() > QUADS ? QUADS : 0);
      finish_copies();
      meet_workers();
      PHASE(1)
      frame.multiply(part, total);
      PHASE(2)
    }
    member.offer_sum(total);
    end_turn();
    PHASE(3)
  }
  PHASE_PRINT("Fw")
  if (pass.recomputing || member.rank() != 0) return;
  await_herald();
  if (warp_index() < QUADS) find_scale(member, pass.end);
}

DEVICE void forward_herald(const Member &member) {
  const chl_gpu_pass &pass = member.pass;
  Herald herald = {member, member.plan.arrivals};
  herald.report(false, 0);
  for (int32_t t = pass.begin; t < pass.end; t++) {
    herald.await_team();
    herald.release_workers();
    // When recomputing, the room for the sums holds the backward pass's.
    herald.report(!pass.recomputing, t + 1);
  }
  if (pass.recomputing || member.rank() != 0) return;
  herald.await_team();
  herald.release_workers();
}

DEVICE void forward_porter(const Member &member) {
  const Porter porter(member);
  chl_squares squares[4] = {};
  PHASE_INIT
  for (int32_t t = member.pass.begin; t <= member.pass.end; t++) {
#ifdef NO_CHORES
    if (t < 4)
#endif
    if (t < member.pass.end) porter.write_emissions(t, squares);
    PHASE(0)
    end_turn();
    PHASE(1)
  }
  PHASE_PRINT("Fp")
  if (!member.pass.recomputing) porter.write_squares(squares);
}

// The bound is above the launch's threads, to leave registers for the numerator's kernel.
KERNEL(FWD_BOUND)
chl_team_forward(const chl_gpu_job job, const chl_gpu_pass pass, const chl_team_plan plan) {
  const Member member = {job, pass, plan};
  if (warp_index() == 0) {
    const int sequence = lane_index();
    header().frames[sequence] =
        sequence < member.num_sequences()
            ? chl_sequence_frames(&job.call, job.num_pdfs, member.first_sequence() + sequence)
            : 0;
  }
  __syncthreads();
  if (warp_index() < num_workers()) {
    forward_worker(member);
  } else if (porter_index() < 0) {
    forward_herald(member);
  } else {
    forward_porter(member);
  }
}
