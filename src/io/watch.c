#include "io/watch.h"

chl_io_watcher chl_watcher;
