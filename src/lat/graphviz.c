// Both texts go through unnamed temporary files, so neither process can block the other.
#include "lat/graphviz.h"

#include <errno.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static chl_status start_dot(pid_t *pid, FILE *source, FILE *picture) {
  char *const arguments[] = {"dot", "-Tsvg", NULL};
  posix_spawn_file_actions_t actions;
  int error = posix_spawn_file_actions_init(&actions);
  if (error == 0) {
    error = posix_spawn_file_actions_adddup2(&actions, fileno(source), STDIN_FILENO);
    if (error == 0)
      error = posix_spawn_file_actions_adddup2(&actions, fileno(picture), STDOUT_FILENO);
    if (error == 0) error = posix_spawnp(pid, arguments[0], &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
  }
  if (error == ENOENT) return chl_fail(CHL_UNSUPPORTED, "Graphviz's dot is not on the PATH");
  return error == 0 ? CHL_OK : chl_fail(CHL_IO, "cannot run dot: %s", strerror(error));
}

static chl_status render(chl_output *out, const void *dot, size_t size, FILE *source,
                         FILE *picture) {
  if (source == NULL || picture == NULL || fwrite(dot, 1, size, source) != size ||
      fflush(source) != 0 || lseek(fileno(source), 0, SEEK_SET) != 0) {
    return chl_fail(CHL_IO, "cannot write a temporary file: %s", strerror(errno));
  }
  pid_t pid;
  CHL_TRY(start_dot(&pid, source, picture));
  int result;
  while (waitpid(pid, &result, 0) < 0) {
    if (errno != EINTR) return chl_fail(CHL_IO, "cannot wait for dot: %s", strerror(errno));
  }
  if (result != 0) return chl_fail(CHL_IO, "Graphviz's dot failed");

  const off_t length = lseek(fileno(picture), 0, SEEK_END);
  if (length <= 0) return chl_fail(CHL_IO, "Graphviz's dot drew nothing");
  uint8_t *room = chl_output_extend(out, (size_t)length);
  if (room == NULL) return CHL_NOMEM;
  if (pread(fileno(picture), room, (size_t)length, 0) != length) {
    return chl_fail(CHL_IO, "cannot read what dot drew");
  }
  return CHL_OK;
}

chl_status chl_render_svg(chl_output *out, const void *dot, size_t size) {
  FILE *source = tmpfile(), *picture = tmpfile();
  const chl_status status = render(out, dot, size, source, picture);
  if (source != NULL) (void)fclose(source);
  if (picture != NULL) (void)fclose(picture);
  return status;
}
