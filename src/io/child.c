#include "io/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/interrupt.h"

// These two return an errno value.
static int spawn_with(pid_t *pid, const char *command, const posix_spawn_file_actions_t *actions) {
  posix_spawnattr_t attributes;
  int error = posix_spawnattr_init(&attributes);
  if (error != 0) return error;

  // Python ignores SIGPIPE, and a command that inherited that would not stop when we do.
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  char *const arguments[] = {"sh", "-c", (char *)command, NULL};
  error = posix_spawn(pid, "/bin/sh", actions, &attributes, arguments, environ);
  posix_spawnattr_destroy(&attributes);
  return error;
}

static int spawn(pid_t *pid, const char *command, int fd, int child_fd) {
  posix_spawn_file_actions_t actions;
  int error = posix_spawn_file_actions_init(&actions);
  if (error != 0) return error;
  error = posix_spawn_file_actions_adddup2(&actions, fd, child_fd);
  if (error == 0) error = spawn_with(pid, command, &actions);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

chl_status chl_child_start(chl_child *child, int *fd, const char *command, int child_fd) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) {
    return chl_fail(CHL_IO, "cannot make a pipe for \"%s\": %s", command, strerror(errno));
  }
  const int theirs = ends[child_fd], ours = ends[1 - child_fd];
  pid_t pid = 0;
  const int error = spawn(&pid, command, theirs, child_fd);
  close(theirs);
  if (error != 0) {
    close(ours);
    return chl_fail(CHL_IO, "cannot run \"%s\": %s", command, strerror(error));
  }
  *child = (chl_child){pid, getpid()};
  *fd = ours;
  return CHL_OK;
}

bool chl_child_is_ours(const chl_child *child) {
  return child->pid != 0 && child->parent == getpid();
}

void chl_child_stop(const chl_child *child) {
  if (chl_child_is_ours(child)) kill(child->pid, SIGTERM);
}

static chl_status exit_status(pid_t waited, int result) {
  if (waited < 0) {
    return chl_fail(CHL_IO, "cannot learn how the command ended: %s", strerror(errno));
  }
  if (WIFSIGNALED(result)) {
    return chl_fail(CHL_IO, "the command was killed by signal %d", WTERMSIG(result));
  }
  if (WEXITSTATUS(result) == 0) return CHL_OK;
  return chl_fail(CHL_IO, "the command failed with exit status %d%s", WEXITSTATUS(result),
                  WEXITSTATUS(result) == 127 ? " (not found)" : "");
}

void chl_child_wait(chl_child *child, chl_failure *failure) {
  if (!chl_child_is_ours(child)) return;
  int result = 0;
  pid_t waited;
  while ((waited = waitpid(child->pid, &result, 0)) < 0 && errno == EINTR) {
    if (failure == NULL || chl_check_interrupt_now() == CHL_OK) continue;
    chl_failure_keep(failure, CHL_INTERRUPTED);
    chl_child_stop(child);
  }
  child->pid = 0;
  if (failure != NULL) chl_failure_keep(failure, exit_status(waited, result));
}
