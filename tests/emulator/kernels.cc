// The kernels, compiled for the host over stand-ins for CUDA's built-ins and for primitives.cuh.
#include <math.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <string>
#include <utility>

#include "threads.hh"

extern "C" {
#include "emulator.h"
#include "loss/tensor.h"
}

#define CHL_LOSS_CUDA_PRIMITIVES_CUH
#define KERNEL(threads) void
#define DEVICE inline

struct alignas(16) float4 {
  float x, y, z, w;
};

struct alignas(16) int4 {
  int x, y, z, w;
};

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

struct alignas(8) int2 {
  int x, y;
};

struct alignas(8) uint2 {
  unsigned x, y;
};

using std::max;
using std::min;

template <typename To, typename From>
To same_bits(From from) {
  To to = {};
  std::memcpy(&to, &from, min(sizeof to, sizeof from));
  return to;
}

// NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's.
#define __syncthreads() wait_at(0, blockDim.x)
#define __syncwarp wait_for_warp
#define __shfl_xor_sync(lanes, value, mask) \
  same_bits<decltype(value)>(exchange_in_warp(same_bits<uint64_t>(value), mask))
#define __uint_as_float same_bits<float, uint32_t>
#define __float_as_uint same_bits<uint32_t, float>
#define __float2int_rn(value) static_cast<int32_t>(lrintf(value))
#define __expf expf
#define __ldg(address) (*(address))
#define __ldcs(address) (*(address))
#define __stcs(address, ...) static_cast<void>(*(address) = __VA_ARGS__)
// NOLINTEND(bugprone-reserved-identifier)
#define pinned(value) (value)
#define uniform(value) (value)
#define quick_exp expf

void atomicAdd(int32_t *sum, int32_t value) { __builtin_add_overflow(*sum, value, sum); }
void atomicAdd(unsigned long long *sum, unsigned long long value) { *sum += value; }
uint32_t shared_address(uint32_t offset) { return offset; }

template <typename T>
T &shared_at(uint32_t address) {
  return *reinterpret_cast<T *>(shared_memory() + address);
}

char *strided(char *base, uint32_t index, uint32_t stride) {
  return base + uint64_t{index} * stride;
}
uint32_t add_scaled_half(uint32_t base, uint32_t pair, int half) {
  return base + 16 * (pair >> 16 * half & 0xffff);
}
void copy_async(uint32_t to, const void *from) {
  shared_at<float4>(to) = *static_cast<const float4 *>(from);
}
void finish_copies() {}
void release_increment(uint32_t *counter) { ++*counter; }

uint32_t acquire_load(const uint32_t *counter) {
  let_others_run();
  return *counter;
}

float from_float16(uint16_t half) { return chl_element_get(&half, CHL_FLOAT16, 0); }

uint16_t to_float16(float value) {
  uint16_t half;
  chl_element_set(&half, CHL_FLOAT16, 0, value);
  return half;
}

#include "loss/cuda/kernels.cu"

struct chl_cu_function {
  int max_threads;
  std::function<void(void **)> call;
};

template <typename... Parameters, size_t... Places>
void unpack(void (*kernel)(Parameters...), void **arguments, std::index_sequence<Places...>) {
  kernel(*static_cast<Parameters *>(arguments[Places])...);
}

template <typename... Parameters>
chl_cu_function wrap(void (*kernel)(Parameters...), int max_threads) {
  return {max_threads, [=](void **arguments) {
            unpack(kernel, arguments, std::index_sequence_for<Parameters...>());
          }};
}

chl_cu_function *emulator_find(const char *name) {
  // The host code follows these limits, which are low to keep the tests quick.
  static std::map<std::string, chl_cu_function> kernels = {
      {"chl_numerator_kernel", wrap(chl_numerator_kernel, CHL_NUMERATOR_THREADS)},
      {"chl_results_kernel", wrap(chl_results_kernel, CHL_RESULT_THREADS)},
      {"chl_balance_kernel", wrap(chl_balance_kernel, CHL_RESULT_THREADS)},
      {"chl_xent_kernel", wrap(chl_xent_kernel, CHL_RESULT_THREADS)},
      {"chl_team_forward", wrap(chl_team_forward, CHL_TEAM_THREADS)},
      {"chl_team_backward", wrap(chl_team_backward, CHL_TEAM_THREADS)},
      {"chl_plain_forward", wrap(chl_plain_forward, 64)},
      {"chl_plain_backward", wrap(chl_plain_backward, 64)},
  };
  const auto found = kernels.find(name);
  return found == kernels.end() ? nullptr : &found->second;
}

int emulator_max_threads(chl_cu_function *function) { return function->max_threads; }

void emulator_launch(chl_cu_function *function, const unsigned grid[3], unsigned threads,
                     unsigned shared_bytes, int cooperative, void **arguments) {
  gridDim = {grid[0], grid[1], grid[2]};
  blockDim = {threads, 1, 1};
  run_grid(shared_bytes, cooperative != 0, [=] { function->call(arguments); });
}
