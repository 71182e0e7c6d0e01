// A thread starts through makecontext, and then moves by long jumps, which unlike swapcontext make
// no system call. Fortified builds refuse such jumps between stacks.
#undef _FORTIFY_SOURCE
#include "threads.hh"

#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <memory>
#include <random>
#include <vector>

Dimensions threadIdx, blockIdx, blockDim, gridDim;

namespace {

constexpr unsigned WARP = 32, STACK_BYTES = 32 << 10, GUARD_BYTES = 4096;
constexpr char POISON = -1;

// GCC's own jumps are faster than the C library's. Callers of an OPAQUE function assume nothing
// about the registers and memory that it changes, which Clang cannot be told.
#if defined(__x86_64__) && !defined(__clang__)
using Place = void *[5];
#define SAVE_PLACE __builtin_setjmp
#define OPAQUE [[gnu::noipa]]
OPAQUE void go_to(Place place) { __builtin_longjmp(place, 1); }
#else
using Place = jmp_buf;
#define SAVE_PLACE _setjmp
#define OPAQUE
void go_to(Place place) { _longjmp(place, 1); }
#endif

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
  Warp *warp;
  unsigned index, exchanges, awaited_round;
  const Barrier *awaited;
  Place place;
  std::unique_ptr<char[]> stack;

  bool can_run() const { return awaited == nullptr || awaited->round != awaited_round; }
};

struct Warp {
  Block *block;
  Thread *lanes[WARP];
  Barrier barrier;
  uint64_t values[2][WARP];
};

std::deque<Thread> threads;  // Kept from launch to launch.
const std::function<void()> *body;
Thread *current;
Place scheduler;
bool gave_way;
unsigned unfinished;
const Barrier never;

// Where the first lane from `lane` on that can run has stopped, or else the scheduler.
Place &next_place(const Warp *warp, unsigned lane) {
  for (; warp != nullptr && lane < WARP; lane++) {
    if (!warp->lanes[lane]->can_run()) continue;
    current = warp->lanes[lane];
    threadIdx.x = current->index;
    return current->place;
  }
  return scheduler;
}

OPAQUE void jump(Place from, Place to) {
  if (SAVE_PLACE(from) == 0) go_to(to);
}

void suspend(const Barrier *awaited) {
  Thread *self = current;
  self->awaited = awaited;
  if (awaited != nullptr) self->awaited_round = awaited->round;
  jump(self->place, next_place(self->warp, self->index % WARP + 1));
}

void thread_main() {
  for (;; unfinished--) {
    suspend(&never);
    (*body)();
  }
}

// Stacks differ in size, or their tops would compete for the same lines of the cache.
OPAQUE void add_thread() {
  const size_t size = STACK_BYTES + threads.size() % 16 * 256;
  current = &threads.emplace_back();
  current->stack.reset(new char[size]);
  static ucontext_t context;
  getcontext(&context);
  context.uc_stack = {current->stack.get(), 0, size};
  makecontext(&context, thread_main, 0);
  if (SAVE_PLACE(scheduler) == 0) setcontext(&context);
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
  while (!gave_way) {
    Place &first = next_place(&warp, 0);
    if (&first == &scheduler) break;
    jump(scheduler, first);
    ran = true;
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
    Thread &thread = threads[i];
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
