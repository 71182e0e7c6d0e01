// The emulated kernels, by name. The KERNEL macro of builtins.hh enters each.
#ifndef TESTS_EMULATOR_REGISTRY_HH
#define TESTS_EMULATOR_REGISTRY_HH

#include <functional>
#include <utility>

struct chl_cu_function {
  int max_threads;
  std::function<void(void **)> call;
};

bool register_function(const char *name, const chl_cu_function &function);

template <typename... Parameters, size_t... Places>
void unpack(void (*kernel)(Parameters...), void **arguments, std::index_sequence<Places...>) {
  kernel(*static_cast<Parameters *>(arguments[Places])...);
}

template <typename... Parameters>
bool register_kernel(const char *name, int max_threads, void (*kernel)(Parameters...)) {
  const auto call = [=](void **arguments) {
    unpack(kernel, arguments, std::index_sequence_for<Parameters...>());
  };
  return register_function(name, {max_threads, call});
}

#endif
