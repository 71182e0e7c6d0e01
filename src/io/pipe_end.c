#include "io/pipe_end.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static chl_pipe_end *registered;

static void lock(void) { pthread_mutex_lock(&mutex); }
static void unlock(void) { pthread_mutex_unlock(&mutex); }

// Opens `path` under the number `fd`.
static bool replace(int fd, const char *path, int flags) {
  const int opened = open(path, flags | O_CLOEXEC);
  if (opened < 0) return false;
  dup3(opened, fd, O_CLOEXEC);
  close(opened);
  return true;
}

static bool reopen(int fd, int flags) {
  char path[32];
  snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
  return replace(fd, path, flags);
}

// An O_PATH descriptor still names the pipe, but counts as neither a reader nor a writer.
static void release_in_child(void) {
  for (chl_pipe_end *end = registered; end != NULL; end = end->next) {
    end->is_released = reopen(end->fd, O_PATH) || replace(end->fd, "/", O_PATH);
  }
  unlock();
}

static void watch_forks(void) { pthread_atfork(lock, unlock, release_in_child); }

void chl_pipe_end_register(chl_pipe_end *end, int fd) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  struct stat file;
  if (fstat(fd, &file) != 0 || !S_ISFIFO(file.st_mode)) return;
  pthread_once(&once, watch_forks);
  const int access_mode = fcntl(fd, F_GETFL) & O_ACCMODE;
  lock();
  *end = (chl_pipe_end){fd, access_mode, true, false, registered, &registered};
  if (registered != NULL) registered->link = &end->next;
  registered = end;
  unlock();
}

chl_status chl_pipe_end_acquire(chl_pipe_end *end) {
  if (!end->is_released) return CHL_OK;
  // Without O_NONBLOCK, opening a named pipe would wait for a partner that may have gone.
  if (!reopen(end->fd, end->access_mode | O_NONBLOCK) || fcntl(end->fd, F_SETFL, 0) != 0) {
    return chl_fail(CHL_IO, "cannot use a pipe from before a fork: %s", strerror(errno));
  }
  end->is_released = false;
  return CHL_OK;
}

void chl_pipe_end_unregister(chl_pipe_end *end) {
  if (!end->is_registered) return;
  lock();
  *end->link = end->next;
  if (end->next != NULL) end->next->link = end->link;
  unlock();
  *end = (chl_pipe_end){0};
}
