// The backward recursion of den_matrix.h, by teams. Turn t computes b(t + 1), and from it g(t), h(t)
// and frame t's posteriors. The grid is [team size, teams], launched cooperatively.
//
// A tile gathers its posteriors in shared memory and adds them to the team's after the turn, so turn
// t - 1 publishes them. Porters run up to a turn ahead of their herald, so they can first count on
// those in turn t - 3.
#include "loss/cuda/phases.cuh"
#include "loss/cuda/team_porters.cuh"
#include "loss/cuda/team_tiles.cuh"
#include "loss/den_state.h"

constexpr int DERIVATIVE_LAG = 3;
static_assert(DERIVATIVE_LAG < CHL_TEAM_RING, "posteriors must be cleared before their place is reused");

using PosteriorPair = unsigned long long;

// Puts r(t), r(t + 1) and the term that every b(t + 1) shares in the header, for the first eight
// warps to call. At a sequence's last time the term starts the recursion; after that all is zero.
DEVICE void find_leak(const Member &member, int32_t t) {
  const int sequence = 4 * warp_index() + lane_index() % 4;
  const float *scales =
      sequence_scales(member.job, member.first_sequence() + min(sequence, member.num_sequences() - 1));
  const float scale = scales[t], next_scale = scales[t + 1];
  const int32_t frames = header().frames[sequence];
  const float d = t + 1 < member.job.call.shape.frames ? component(member.team_sum(t + 1), lane_index()) : 0;
  if (lane_index() >= 4) return;
  (&header().scale[0].x)[sequence] = scale;
  (&header().next_scale[0].x)[sequence] = next_scale;
  (&header().leak[0].x)[sequence] =
      t + 1 < frames ? member.job.options.leaky_hmm_coefficient * d : t + 1 == frames ? 1 : 0;
}

// Adds a quad of posteriors, already in fixed-point units. Each quarter starts at a different
// sequence, so that the four use different banks; `place` includes that start.
DEVICE void gather_posteriors(uint32_t place, float4 p) {
  if (quarter_index() & 1) p = {p.y, p.x, p.w, p.z};
  if (quarter_index() & 2) p = {p.z, p.w, p.x, p.y};
  atomicAdd(&shared_at<int32_t>(place), __float2int_rn(p.x));
  atomicAdd(&shared_at<int32_t>(place ^ 4), __float2int_rn(p.y));
  atomicAdd(&shared_at<int32_t>(place ^ 8), __float2int_rn(p.z));
  atomicAdd(&shared_at<int32_t>(place ^ 12), __float2int_rn(p.w));
}

DEVICE void clear_gathered(const Part &part) {
  int4 *gathered = &shared_at<int4>(CHL_TEAM_HEADER_BYTES + part.layout().posteriors);
  for (int i = threadIdx.x; i < QUADS * part.tile.num_pdfs; i += CHL_WARP * num_workers()) gathered[i] = {};
}

// Moves what the current tile has gathered to the team's posteriors. Half a warp takes a line.
DEVICE void flush_gathered(const Part &part, int32_t t) {
  constexpr int PAIRS = CHL_TEAM_SEQUENCES / 2;
  const int place = lane_index() % PAIRS;
  const bool used = place < 2 * part.member.num_quads();
  const Lines<PosteriorPair> lines = part.member.posteriors<PosteriorPair>(t, place);
  const chl_tile_layout at = part.layout();
#pragma unroll 2
  for (int slot = threadIdx.x / PAIRS; slot < part.tile.num_pdfs; slot += 2 * num_workers()) {
    int2 &gathered = shared_at<int2>(CHL_TEAM_HEADER_BYTES + at.posteriors + CHL_LINE_BYTES * slot + 8 * place);
    const int32_t pdf = part.tile.direct ? array_at<int32_t>(part.stored(), at.pdfs)[slot]
                                         : shared_at<int32_t>(CHL_TEAM_HEADER_BYTES + at.pdfs + 4 * slot);
    const PosteriorPair sum = (PosteriorPair(gathered.y) << 32) + PosteriorPair(gathered.x);
    gathered = {};
#ifndef NO_FLUSH
    if (used && sum != 0) atomicAdd(&lines[pdf], sum);
#endif
  }
}

struct BackwardFrame {
  Lines<float4> alpha, next_alpha, entries, next_entries, x, loops;

  // Adds this thread's share of d(t) to `d`.
  DEVICE void multiply(const Part &part, float4 &d) const {
    struct Fetched {
      float4 entry, loop, alpha, next_alpha, own;
    };
    const bool keeps_own = part.part.keeps_own;
    const int quad = part.member.quad();
    const float4 r = CHL_POSTERIOR_ONE * header().scale[quad], next_r = header().next_scale[quad];
    const float4 leaked = header().leak[quad];
    const float leak = CHL_POSTERIOR_ONE * part.member.job.options.leaky_hmm_coefficient;
    const uint32_t gathered = pinned(Part::place_in(part.layout().posteriors) + 4 * quarter_index());
    part.multiply(
        next_entries,
        [&](const chl_team_row &row) {
          Fetched f;
          f.entry = x[row.entry_pdf];
          f.loop = x[row.loop_pdf];
          f.alpha = alpha[row.state];
          f.next_alpha = __ldcs(&next_alpha[row.state]);
          if (!keeps_own) f.own = loops[row.state];
          return f;
        },
        [&](const chl_team_row &row, uint32_t own, Fetched f, float4 product) {
          if (keeps_own) f.own = shared_at<float4>(own);
          float4 b = next_r * (product + f.own + leaked);
          b = {fminf(b.x, CHL_MAX_BETA), fminf(b.y, CHL_MAX_BETA), fminf(b.z, CHL_MAX_BETA),
               fminf(b.w, CHL_MAX_BETA)};
          const float4 g = f.entry * b, h = row.loop_prob * f.loop * b;
          entries[row.state] = g;
          if (keeps_own) {
            shared_at<float4>(own) = h;
          } else {
            loops[row.state] = h;
          }
          d = row.entry_leak * g + (row.initial * h + d);
          const float4 looped = h * (r * f.alpha + splat(leak * row.initial));
          gather_posteriors(gathered + CHL_LINE_BYTES * row.loop_slot, looped);
          gather_posteriors(gathered + CHL_LINE_BYTES * row.entry_slot,
                            CHL_POSTERIOR_ONE * (f.next_alpha * b) - looped);
        });
  }
};

DEVICE void backward_worker(const Member &member) {
  const chl_gpu_pass &pass = member.pass;
  Part part(member);
  BackwardFrame frame;
  frame.alpha = member.alpha(pass.end);
  frame.entries = member.entries(pass.end);
  frame.loops = member.loops();
  const bool starts = pass.end == member.job.call.shape.frames;
  part.for_each_row([&](const chl_team_row &row, uint32_t own) {
    const float4 h = starts ? float4{} : frame.loops[row.state];
    if (starts) frame.entries[row.state] = h;
    if (starts && !part.part.keeps_own) frame.loops[row.state] = h;
    if (part.part.keeps_own) shared_at<float4>(own) = h;
  });
  clear_gathered(part);
  end_turn();
  PHASE_INIT
  for (int32_t t = pass.end - 1; t >= pass.begin; t--) {
    frame = {member.alpha(t), frame.alpha, member.entries(t), frame.entries,
             member.emissions(t, member.quad()), frame.loops};
    PHASE(4)
    await_herald();
    PHASE(0)
    if (warp_index() < QUADS) find_leak(member, t);
    float4 d = {};
    for (int index = 0; index < part.part.num_tiles; index++) {
      if (index > 0) {
        meet_workers();
        flush_gathered(part, t);
        meet_workers();
      }
      part.stage(index, frame.next_entries, index == 0 && num_workers() > QUADS ? QUADS : 0);
      if (part.part.num_tiles > 1) clear_gathered(part);
      finish_copies();
      meet_workers();
      PHASE(1)
      frame.multiply(part, d);
      PHASE(2)
    }
    member.offer_sum(d);
    end_turn();
    PHASE(3)
    flush_gathered(part, t);
  }
  PHASE_PRINT("Bw")
  if (pass.begin > 0 && part.part.keeps_own) {
    part.for_each_row([&](const chl_team_row &row, uint32_t own) { frame.loops[row.state] = shared_at<float4>(own); });
  }
  for (int turn = 1; turn < DERIVATIVE_LAG; turn++) end_turn();
}

DEVICE void subtract_numerator(const Member &member, int32_t t) {
  for (int sequence = member.rank(); sequence < member.num_sequences(); sequence += member.plan.team_size) {
    const Lines<PosteriorPair> lines = member.posteriors<PosteriorPair>(t, sequence / 2);
    header().outcomes[sequence].for_each_posterior(t, lane_index(), CHL_WARP, [&](int32_t pdf, int32_t posterior) {
      atomicAdd(&lines[pdf], PosteriorPair(-posterior) << 32 * (sequence % 2));
    });
  }
}

// Alphas come from main memory, so the block asks for its share of them a frame ahead.
DEVICE void prefetch_alphas(const Member &member, int32_t t) {
#ifdef PREFETCH
  const Lines<float4> alpha = member.alpha(t);
  for (int32_t row = CHL_WARP * member.rank() + lane_index(); row < member.plan.num_rows;
       row += CHL_WARP * member.plan.team_size) {
    prefetch(&alpha[row]);
  }
#endif
}

DEVICE void backward_herald(const Member &member) {
  Herald herald = {member, member.plan.arrivals};
  herald.report(false, 0);
  for (int32_t t = member.pass.end - 1; t > member.pass.begin - DERIVATIVE_LAG; t--) {
    const bool is_frame = t >= member.pass.begin;
    herald.await_team();
    if (is_frame) {
      herald.release_workers();
      subtract_numerator(member, t);
      if (t > member.pass.begin) prefetch_alphas(member, t - 1);
    }
    herald.report(is_frame, t);
  }
}

DEVICE void backward_porter(const Member &member) {
  const Porter porter(member);
  for (int32_t t = 0; member.pass.end == member.job.call.shape.frames && t < CHL_TEAM_RING; t++) {
    porter.clear_posteriors(t);
  }
  PHASE_INIT
  for (int32_t t = member.pass.end; t >= member.pass.begin - DERIVATIVE_LAG; t--) {
    if (t < member.pass.end) end_turn();
    PHASE(1)
#ifdef NO_CHORES
    if (t > member.pass.end - 4)
#endif
    porter.serve_backward(t - 1, t + DERIVATIVE_LAG);
    PHASE(0)
  }
  PHASE_PRINT("Bp")
}

KERNEL(CHL_TEAM_THREADS)
chl_team_backward(const chl_gpu_job job, const chl_gpu_pass pass, const chl_team_plan plan) {
  const Member member = {job, pass, plan};
  if (warp_index() == 0) {
    const int sequence = lane_index();
    const Outcome outcome = sequence < member.num_sequences()
                                ? read_outcome(job, member.first_sequence() + sequence)
                                : Outcome{};
    header().outcomes[sequence] = outcome;
    header().frames[sequence] = outcome.frames;
  }
  __syncthreads();
  if (warp_index() < num_workers()) {
    backward_worker(member);
  } else if (porter_index() < 0) {
    backward_herald(member);
  } else {
    backward_porter(member);
  }
}
