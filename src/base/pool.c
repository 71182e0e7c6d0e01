#include "base/pool.h"

#include <pthread.h>
#include <stdbool.h>
#include <unistd.h>

#include "base/alloc.h"

typedef struct {
  chl_pool *pool;
  pthread_t thread;
  int index;
} worker;

struct chl_pool {
  pid_t owner;  // The process that the threads and the lock belong to; 0 before they start.
  int num_threads, num_started;
  pthread_mutex_t lock;
  pthread_cond_t work_arrived, work_done;
  bool stopping;

  chl_task *task;
  void *context;
  size_t next, count, running, failed_index;
  chl_failure failure;

  worker workers[];
};

// Called, and returns, with the lock held.
static void run_tasks(chl_pool *pool, int worker_index) {
  while (pool->next < pool->count) {
    const size_t index = pool->next++;
    pool->running++;
    pthread_mutex_unlock(&pool->lock);
    const chl_status status = pool->task(pool->context, index, worker_index);
    pthread_mutex_lock(&pool->lock);
    if (chl_failed(status) && index < pool->failed_index) {
      pool->failed_index = index;
      pool->failure.status = CHL_OK;
      chl_failure_keep(&pool->failure, status);
      pool->next = pool->count;
    }
    if (--pool->running == 0) pthread_cond_signal(&pool->work_done);
  }
}

static void *serve(void *argument) {
  const worker *self = argument;
  chl_pool *pool = self->pool;
  pthread_mutex_lock(&pool->lock);
  for (run_tasks(pool, self->index); !pool->stopping; run_tasks(pool, self->index)) {
    pthread_cond_wait(&pool->work_arrived, &pool->lock);
  }
  pthread_mutex_unlock(&pool->lock);
  return NULL;
}

static void start_threads(chl_pool *pool) {
  pool->owner = getpid();
  pool->next = pool->count = pool->running = 0;
  pthread_mutex_init(&pool->lock, NULL);
  pthread_cond_init(&pool->work_arrived, NULL);
  pthread_cond_init(&pool->work_done, NULL);
  for (pool->num_started = 0; pool->num_started < pool->num_threads - 1; pool->num_started++) {
    worker *next = &pool->workers[pool->num_started];
    *next = (worker){.pool = pool, .index = pool->num_started + 1};
    if (pthread_create(&next->thread, NULL, serve, next) != 0) break;
  }
}

chl_status chl_pool_new(chl_pool **out, int num_threads) {
  if (num_threads < 1) num_threads = 1;
  *out = chl_alloc_zeroed(1, sizeof **out + (size_t)num_threads * sizeof(worker));
  if (*out == NULL) return CHL_NOMEM;
  (*out)->num_threads = num_threads;
  return CHL_OK;
}

void chl_pool_free(chl_pool *pool) {
  if (pool != NULL && pool->owner == getpid()) {
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->work_arrived);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->num_started; i++) pthread_join(pool->workers[i].thread, NULL);
    pthread_cond_destroy(&pool->work_done);
    pthread_cond_destroy(&pool->work_arrived);
    pthread_mutex_destroy(&pool->lock);
  }
  chl_free(pool);
}

chl_status chl_pool_run(chl_pool *pool, size_t count, chl_task *task, void *context) {
  if (pool == NULL || pool->num_threads == 1 || count <= 1) {
    for (size_t index = 0; index < count; index++) {
      const chl_status status = task(context, index, 0);
      if (chl_failed(status)) return status;
    }
    return CHL_OK;
  }
  if (pool->owner != getpid()) start_threads(pool);
  pthread_mutex_lock(&pool->lock);
  pool->task = task;
  pool->context = context;
  pool->next = 0;
  pool->count = pool->failed_index = count;
  pool->failure.status = CHL_OK;
  pthread_cond_broadcast(&pool->work_arrived);
  run_tasks(pool, 0);
  while (pool->running > 0) pthread_cond_wait(&pool->work_done, &pool->lock);
  pthread_mutex_unlock(&pool->lock);
  return chl_failure_raise(&pool->failure);
}
