// A thread starts through makecontext, and then moves by _setjmp and _longjmp, which unlike
// swapcontext make no system call. Fortified builds refuse such jumps between stacks.
#undef _FORTIFY_SOURCE
#include "threads.hh"

#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <random>
#include <vector>

Dimensions threadIdx, blockIdx, blockDim, gridDim;

namespace {

constexpr unsigned WARP = 32, STACK_BYTES = 32 << 10, GUARD_BYTES = 4096;
constexpr char POISON = -1;

struct Barrier {
  unsigned waiting = 0, round = 0;
};

struct Block {
  Dimensions index;
  std::vector<char> shared;
  Barrier barriers[16];
  int votes = 0;
};

struct Warp;

struct Thread {
  char stack[STACK_BYTES];
  Warp *warp;
  unsigned index, exchanges, awaited_round;
  const Barrier *awaited;
  jmp_buf place;
};

struct Warp {
  Block *block;
  Thread *lanes[WARP];
  Barrier barrier;
  uint64_t values[2][WARP];
};

std::vector<std::unique_ptr<Thread>> threads;  // Kept from launch to launch.
const std::function<void()> *body;
Thread *current;
jmp_buf scheduler;
bool gave_way;
unsigned unfinished;
const Barrier never;

void suspend(const Barrier *awaited) {
  current->awaited = awaited;
  if (awaited != nullptr) current->awaited_round = awaited->round;
  if (_setjmp(current->place) == 0) _longjmp(scheduler, 1);
}

void thread_main() {
  for (;; unfinished--) {
    suspend(&never);
    (*body)();
  }
}

void resume(Thread *thread) {
  current = thread;
  if (_setjmp(scheduler) == 0) _longjmp(thread->place, 1);
}

void add_thread() {
  threads.emplace_back(current = new Thread);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {current->stack, 0, STACK_BYTES};
  makecontext(&context, thread_main, 0);
  if (_setjmp(scheduler) == 0) setcontext(&context);
}

// Returns whether others have yet to come.
bool arrive(Barrier &barrier, unsigned count) {
  if (++barrier.waiting < count) return true;
  barrier = {0, barrier.round + 1};
  return false;
}

void meet(Barrier &barrier, unsigned count) {
  if (arrive(barrier, count)) suspend(&barrier);
}

// Returns whether any lane ran.
bool run_warp(const Warp &warp) {
  bool ran = false;
  blockIdx = warp.block->index;
  gave_way = false;
  for (bool again = true; again && !gave_way;) {
    again = false;
    for (Thread *lane : warp.lanes) {
      if (lane->awaited != nullptr && lane->awaited->round == lane->awaited_round) continue;
      threadIdx.x = lane->index;
      resume(lane);
      ran = again = true;
    }
  }
  return ran;
}

void run_blocks(unsigned first, unsigned count, unsigned shared_bytes) {
  static std::minstd_rand random;
  const unsigned block_warps = blockDim.x / WARP;
  unfinished = count * blockDim.x;
  while (threads.size() < unfinished) add_thread();
  std::vector<Block> blocks(count);
  std::vector<Warp> warps(count * block_warps);
  for (unsigned i = 0; i < count; i++) {
    blocks[i].index = {(first + i) % gridDim.x, (first + i) / gridDim.x % gridDim.y,
                       (first + i) / gridDim.x / gridDim.y};
    blocks[i].shared.assign(shared_bytes + GUARD_BYTES, POISON);
  }
  for (unsigned i = 0; i < unfinished; i++) {
    Thread &thread = *threads[i];
    thread.warp = &warps[i / WARP];
    thread.warp->block = &blocks[i / blockDim.x];
    thread.warp->lanes[i % WARP] = &thread;
    thread.index = i % blockDim.x;
    thread.exchanges = 0;
    thread.awaited = nullptr;
  }
  std::vector<const Warp *> order;
  order.reserve(warps.size());
  for (const Warp &warp : warps) order.push_back(&warp);
  while (unfinished > 0) {
    std::shuffle(order.begin(), order.end(), random);
    bool ran = false;
    for (const Warp *warp : order) ran |= run_warp(*warp);
    if (!ran) fail("threads wait at a barrier that others never reach");
  }
  for (const Block &block : blocks) {
    if (std::count(block.shared.begin() + shared_bytes, block.shared.end(), POISON) !=
        GUARD_BYTES) {
      fail("a block wrote past its shared memory");
    }
  }
}

}  // namespace

void fail(const char *message) {
  std::fprintf(stderr, "emulator: %s\n", message);
  std::abort();
}

void run_grid(unsigned shared_bytes, bool cooperative, const std::function<void()> &kernel) {
  if (blockDim.x % WARP != 0) fail("a block must be whole warps");
  body = &kernel;
  const unsigned blocks = gridDim.x * gridDim.y * gridDim.z, together = cooperative ? blocks : 1;
  for (unsigned first = 0; first < blocks; first += together)
    run_blocks(first, together, shared_bytes);
}

char *shared_memory() { return current->warp->block->shared.data(); }
void wait_at(int barrier, int count) { meet(current->warp->block->barriers[barrier], count); }
void pass_by(int barrier, int count) { arrive(current->warp->block->barriers[barrier], count); }
void wait_for_warp() { meet(current->warp->barrier, WARP); }

const uint64_t *share_in_warp(unsigned lanes, uint64_t value) {
  if (lanes != 0xffffffff) fail("shuffles and votes must name the whole warp");
  uint64_t *values = current->warp->values[current->exchanges++ % 2];
  values[current->index % WARP] = value;
  wait_for_warp();
  return values;
}

int count_in_block(bool vote) {
  int &votes = current->warp->block->votes;
  votes += vote;
  wait_at(0, blockDim.x);
  const int count = votes;
  wait_at(0, blockDim.x);
  votes -= vote;
  wait_at(0, blockDim.x);
  return count;
}

void let_others_run() {
  gave_way = true;
  suspend(nullptr);
}
