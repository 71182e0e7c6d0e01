#include "base/pool.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/interrupt.h"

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
  atomic_bool interrupted;  // The caller was, which is how its workers learn of it.

  chl_task *task;
  void *context;
  size_t next, count, running, failed_index;
  chl_failure failure;

  worker workers[];
};

static chl_status run_task(chl_task *task, void *context, size_t index, int worker_index) {
  CHL_TRY(chl_check_interrupt());
  return task(context, index, worker_index);
}

// Called, and returns, with the lock held.
static void run_tasks(chl_pool *pool, int worker_index) {
  while (pool->next < pool->count) {
    const size_t index = pool->next++;
    pool->running++;
    pthread_mutex_unlock(&pool->lock);
    const chl_status status = run_task(pool->task, pool->context, index, worker_index);
    if (status == CHL_INTERRUPTED) pool->interrupted = true;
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

static bool is_interrupted(void *pool) { return ((chl_pool *)pool)->interrupted; }

static void *serve(void *argument) {
  const worker *self = argument;
  chl_pool *pool = self->pool;
  chl_set_interrupt_check(is_interrupted, pool);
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

// Called, and returns, with the lock held.
static void wait_for_workers(chl_pool *pool) {
  enum { SECOND = 1000000000, WAIT = SECOND / 10 };
  while (pool->running > 0) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + WAIT) / SECOND;
    until.tv_nsec = (until.tv_nsec + WAIT) % SECOND;
    if (pthread_cond_timedwait(&pool->work_done, &pool->lock, &until) == 0) continue;
    pthread_mutex_unlock(&pool->lock);
    if (chl_check_interrupt() != CHL_OK) pool->interrupted = true;
    pthread_mutex_lock(&pool->lock);
  }
}

chl_status chl_pool_run(chl_pool *pool, size_t count, chl_task *task, void *context) {
  if (pool == NULL || pool->num_threads == 1 || count <= 1) {
    for (size_t index = 0; index < count; index++) {
      const chl_status status = run_task(task, context, index, 0);
      if (chl_failed(status)) return status;
    }
    return CHL_OK;
  }
  if (pool->owner != getpid()) start_threads(pool);
  pthread_mutex_lock(&pool->lock);
  pool->task = task;
  pool->context = context;
  pool->next = 0;
  pool->interrupted = false;
  pool->count = pool->failed_index = count;
  pool->failure.status = CHL_OK;
  pthread_cond_broadcast(&pool->work_arrived);
  run_tasks(pool, 0);
  wait_for_workers(pool);
  pthread_mutex_unlock(&pool->lock);
  if (pool->interrupted) return chl_interrupted();
  return chl_failure_raise(&pool->failure);
}
