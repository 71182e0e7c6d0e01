// A small pool of threads. They start at first use, and again in a forked child.
#ifndef CHL_BASE_POOL_H
#define CHL_BASE_POOL_H

#include <stddef.h>

#include "base/error.h"

typedef struct chl_pool chl_pool;

// `worker` is below the pool's thread count, and no two running tasks share one.
typedef chl_status chl_task(void *context, size_t index, int worker);

// The caller of chl_pool_run counts as one of the `num_threads`.
CHL_MUST_USE chl_status chl_pool_new(chl_pool **out, int num_threads);
void chl_pool_free(chl_pool *pool);

// Runs tasks 0 to count - 1, starting them in order, and waits. After a failure it starts no more,
// and returns that of the lowest index. An interrupt of the caller reaches the tasks on other
// threads, and is such a failure. It allocates nothing; if threads cannot be started, fewer
// do the work, so a task must not wait for a later one. A NULL pool runs all on the caller.
CHL_MUST_USE chl_status chl_pool_run(chl_pool *pool, size_t count, chl_task *task, void *context);

#endif
