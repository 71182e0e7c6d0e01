#include "registry.hh"

#include <map>
#include <string>

#include "threads.hh"

extern "C" {
#include "emulator.h"
}

static std::map<std::string, chl_cu_function> &kernels() {
  static std::map<std::string, chl_cu_function> by_name;
  return by_name;
}

bool register_function(const char *name, const chl_cu_function &function) {
  if (!kernels().emplace(name, function).second) fail("two modules have a kernel of one name");
  return true;
}

chl_cu_function *emulator_find(const char *name) {
  const auto found = kernels().find(name);
  return found == kernels().end() ? nullptr : &found->second;
}

int emulator_max_threads(chl_cu_function *function) { return function->max_threads; }

void emulator_launch(chl_cu_function *function, const unsigned grid[3], unsigned threads,
                     unsigned shared_bytes, int cooperative, void **arguments) {
  if (threads > static_cast<unsigned>(function->max_threads)) fail("a block has too many threads");
  if (grid[0] == 0 || grid[1] > 65535 || grid[2] > 65535) fail("a GPU would refuse this grid");
  gridDim = {grid[0], grid[1], grid[2]};
  blockDim = {threads, 1, 1};
  run_grid(shared_bytes, cooperative != 0, [=] { function->call(arguments); });
}
