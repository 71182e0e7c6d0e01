#include "io/progress_hooks.h"

chl_progress_hooks chl_progress;
