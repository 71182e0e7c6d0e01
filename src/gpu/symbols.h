// Filling a table of function pointers from a library that is opened at run time.
#ifndef CHL_GPU_SYMBOLS_H
#define CHL_GPU_SYMBOLS_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

typedef struct {
  const char *name;
  void *slot;  // The address of the function pointer.
  bool required;
} chl_symbol;

// Searches where the dynamic loader does, LD_LIBRARY_PATH included; the library stays open. Returns
// CHL_UNSUPPORTED if it cannot be opened and CHL_DEVICE if it lacks a required symbol.
CHL_MUST_USE chl_status chl_load_symbols(const char *library, const chl_symbol *symbols,
                                         size_t count);

#endif
