#include "io/read_ahead.h"

#include <pthread.h>
#include <unistd.h>

#include "base/alloc.h"

struct chl_read_ahead {
  chl_slot_filler *fill;
  void *context;
  pid_t process;
  pthread_t thread;
  pthread_mutex_t mutex;
  pthread_cond_t changed;
  uint64_t filled, taken, returned;  // Counts of slots.
  bool finished, stopping;
  chl_failure failure;
};

static void *run(void *argument) {
  chl_read_ahead *ahead = argument;
  pthread_mutex_lock(&ahead->mutex);
  while (!ahead->finished && !ahead->stopping) {
    if (ahead->filled - ahead->returned == CHL_READ_AHEAD_SLOTS) {
      pthread_cond_wait(&ahead->changed, &ahead->mutex);
      continue;
    }
    const int slot = (int)(ahead->filled % CHL_READ_AHEAD_SLOTS);
    pthread_mutex_unlock(&ahead->mutex);
    const chl_status status = ahead->fill(ahead->context, slot);
    pthread_mutex_lock(&ahead->mutex);
    chl_failure_keep(&ahead->failure, status);
    ahead->filled += status == CHL_OK;
    ahead->finished = status != CHL_OK;
    pthread_cond_signal(&ahead->changed);
  }
  pthread_mutex_unlock(&ahead->mutex);
  return NULL;
}

chl_status chl_read_ahead_start(chl_read_ahead **out, chl_slot_filler *fill, void *context) {
  chl_read_ahead *ahead = chl_alloc(1, sizeof *ahead);
  if (ahead == NULL) return CHL_NOMEM;
  *ahead = (chl_read_ahead){.fill = fill,
                            .context = context,
                            .process = getpid(),
                            .mutex = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER};
  if (pthread_create(&ahead->thread, NULL, run, ahead) != 0) {
    chl_free(ahead);
    return chl_fail(CHL_NOMEM, "cannot start a thread for the option bg");
  }
  *out = ahead;
  return CHL_OK;
}

chl_status chl_read_ahead_next(int *slot, chl_read_ahead *ahead) {
  if (ahead->process != getpid()) {
    return chl_fail(CHL_UNSUPPORTED, "a table with the option bg must be opened after a fork");
  }
  pthread_mutex_lock(&ahead->mutex);
  ahead->returned = ahead->taken;
  pthread_cond_signal(&ahead->changed);
  while (ahead->taken == ahead->filled && !ahead->finished) {
    pthread_cond_wait(&ahead->changed, &ahead->mutex);
  }
  const bool available = ahead->taken < ahead->filled;
  if (available) *slot = (int)(ahead->taken++ % CHL_READ_AHEAD_SLOTS);
  pthread_mutex_unlock(&ahead->mutex);
  if (available) return CHL_OK;
  CHL_TRY(chl_failure_raise(&ahead->failure));
  return CHL_END;
}

bool chl_read_ahead_stop(chl_read_ahead *ahead) {
  if (ahead == NULL) return true;
  const bool ours = ahead->process == getpid();
  if (ours) {
    pthread_mutex_lock(&ahead->mutex);
    ahead->stopping = true;
    pthread_cond_signal(&ahead->changed);
    pthread_mutex_unlock(&ahead->mutex);
    pthread_join(ahead->thread, NULL);
  }
  chl_free(ahead);
  return ours;
}
