// Commands that fit the program into a shell or a Kaldi recipe.
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "commands/setup/doctor.h"
#include "frame/help.h"

static chl_status io_failure(const char *action, const char *path) {
  return chl_fail(CHL_IO, "cannot %s %s: %s", action, path, strerror(errno));
}

// The path from the folder `from` to the file `to`, both absolute, so that links survive a move.
static chl_status relative_path(char out[PATH_MAX], const char *from, const char *to) {
  size_t shared = 0, length = 0;
  for (size_t i = 0; to[i] != '\0'; i++) {
    if (to[i] == '/' && (from[i] == '/' || from[i] == '\0')) shared = i;
    if (to[i] != from[i]) break;
  }
  for (const char *c = from + shared; *c != '\0' && length + 4 < PATH_MAX; c++) {
    if (*c == '/' && c[1] != '\0') length += (size_t)snprintf(out + length, 4, "../");
  }
  if (length + (size_t)snprintf(out + length, PATH_MAX - length, "%s", to + shared + 1) >=
      PATH_MAX) {
    return chl_fail(CHL_LIMIT, "the path from %s to %s is too long", from, to);
  }
  return CHL_OK;
}

static chl_status make_link(const char *folder, const char *name, const char *target) {
  char path[PATH_MAX + 64];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  struct stat existing;
  if (lstat(path, &existing) == 0) {
    if (!S_ISLNK(existing.st_mode)) {
      return chl_fail(CHL_INVALID, "%s exists and is not a link; choose a folder of its own", path);
    }
    if (unlink(path) != 0) return io_failure("replace", path);
  }
  return symlink(target, path) == 0 ? CHL_OK : io_failure("create", path);
}

static chl_status run_kaldi_links(const void *options, const cli_args *args) {
  (void)options;
  char folder[PATH_MAX], program[PATH_MAX], target[PATH_MAX];
  if (mkdir(args->values[0], 0777) != 0 && errno != EEXIST) {
    return io_failure("create", args->values[0]);
  }
  if (realpath(args->values[0], folder) == NULL) return io_failure("find", args->values[0]);
  if (realpath("/proc/self/exe", program) == NULL) return io_failure("find", "this program");
  CHL_TRY(relative_path(target, folder, program));
  for (const cli_family *family = cli_families; family->title != NULL; family++) {
    for (const cli_command *command = family->commands; command->name != NULL; command++) {
      if (command->replaces_kaldi) CHL_TRY(make_link(folder, command->name, target));
    }
  }
  return CHL_OK;
}

static chl_status run_completion(const void *options, const cli_args *args) {
  (void)options, (void)args;
  cli_print_completion(stdout);
  return CHL_OK;
}

static chl_status run_reference(const void *options, const cli_args *args) {
  (void)options, (void)args;
  cli_print_reference(stdout);
  return CHL_OK;
}

const cli_command cli_setup_commands[] = {
    {
        .name = "doctor",
        .summary = "Describe this build and this machine, and check each back end",
        .arguments = "",
        .details = "Says what to do about anything that is missing. Having no GPU is not a "
                   "failure: the exit status is 1 only if a back end that starts cannot finish "
                   "a small loss, or gets it wrong.",
        .run = cli_run_doctor,
    },
    {
        .name = "kaldi-links",
        .summary = "Fill a folder with links that bear the names of Kaldi's programs",
        .arguments = "<folder>",
        .details = "Put the folder first in PATH, on the last line of a recipe's path.sh, and the "
                   "recipe uses chainlat for those programs.",
        .min_args = 1,
        .max_args = 1,
        .run = run_kaldi_links,
    },
    {
        .name = "completion",
        .summary = "Print the completion script for bash",
        .arguments = "",
        .run = run_completion,
    },
    {
        .name = "reference",
        .summary = "Print every command and option as Markdown",
        .arguments = "",
        .run = run_reference,
    },
    {0},
};
