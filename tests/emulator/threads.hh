// CUDA's threads, as coroutines on one host thread.
#ifndef TESTS_EMULATOR_THREADS_HH
#define TESTS_EMULATOR_THREADS_HH

#include <cstdint>
#include <functional>

struct Dimensions {
  unsigned x, y, z;
};

extern Dimensions threadIdx, blockIdx, blockDim, gridDim;

// Aborts: the kernel has done what a GPU would not allow.
[[noreturn]] void fail(const char *message);

// A warp runs until it must wait, and warps and blocks take turns in a random order, so a missing
// barrier tends to show. Only the blocks of a cooperative launch run side by side.
void run_grid(unsigned shared_bytes, bool cooperative, const std::function<void()> &kernel);

char *shared_memory();
void wait_at(int barrier, int count);
void pass_by(int barrier, int count);
void wait_for_warp();
// Waits for the warp, and returns each lane's value. They last until the next call but one.
const uint64_t *share_in_warp(unsigned lanes, uint64_t value);
// Waits for the block, and returns how many of its threads voted yes.
int count_in_block(bool vote);
void let_others_run();

#endif
