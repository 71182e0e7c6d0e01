// The tables count their records through chl_progress, and a thread draws the counts. So every
// command has the display, and its clock runs on through work that reads and writes nothing.
#include "frame/progress.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "io/progress_hooks.h"

#define OFF_SWITCH "CHAINLAT_NO_PROGRESS"

enum { QUIET_TICKS = 4, TICK_NANOSECONDS = 250000000, SECOND = 1000000000 };

static struct {
  const char *name;
  pthread_t thread;
  sem_t stop;
  atomic_bool running;
  atomic_size_t read, written;
  atomic_int percent;
  atomic_bool is_drawn;  // It changes only under the lock of stderr.
} progress;

static void count_read(double fraction) {
  progress.read++;
  progress.percent = fraction >= 0 ? (int)(100 * fraction) : -1;
}

static void count_written(void) { progress.written++; }

void cli_progress_erase(void) {
  if (!progress.is_drawn) return;
  fputs("\r\033[K", stderr);
  fflush(stderr);
  progress.is_drawn = false;
}

// "lattice-prune: 1200 read (45%), 1196 written, 0:12"
static void describe(char *line, size_t size, int seconds) {
  char read[32] = "", share[16] = "", written[32] = "";
  const size_t num_read = progress.read, num_written = progress.written;
  const int percent = progress.percent;
  if (num_read > 0) {
    snprintf(read, sizeof read, "%zu read", num_read);
    snprintf(share, sizeof share, percent >= 0 ? " (%d%%), " : ", ", percent);
  }
  if (num_written > 0) snprintf(written, sizeof written, "%zu written, ", num_written);
  snprintf(line, size, "%s: %s%s%s%d:%02d", progress.name, read, share, written, seconds / 60,
           seconds % 60);
}

static void draw(int seconds) {
  const pid_t foreground = tcgetpgrp(STDERR_FILENO);
  if (foreground > 0 && foreground != getpgrp()) return;  // A job in the background.
  char line[160];
  describe(line, sizeof line, seconds);
  // A line that wrapped could not be erased.
  struct winsize window = {0};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  flockfile(stderr);
  fprintf(stderr, "\r%.*s\033[K", window.ws_col > 0 ? window.ws_col - 1 : (int)sizeof line, line);
  fflush(stderr);
  progress.is_drawn = true;
  funlockfile(stderr);
}

// Returns false once told to stop.
static bool wait_for_tick(void) {
  struct timespec until;
  clock_gettime(CLOCK_REALTIME, &until);
  until.tv_nsec += TICK_NANOSECONDS;
  until.tv_sec += until.tv_nsec / SECOND;
  until.tv_nsec %= SECOND;
  return sem_timedwait(&progress.stop, &until) != 0;
}

static void *run(void *unused) {
  const double began = chl_seconds();
  for (long tick = 1; wait_for_tick(); tick++) {
    if (tick >= QUIET_TICKS) draw((int)(chl_seconds() - began));
  }
  flockfile(stderr);
  cli_progress_erase();
  funlockfile(stderr);
  return unused;
}

void cli_progress_start(const char *name) {
  const char *terminal = getenv("TERM"), *off = getenv(OFF_SWITCH);
  if (!isatty(STDERR_FILENO) || (off != NULL && *off != '\0')) return;
  if (terminal != NULL && strcmp(terminal, "dumb") == 0) return;
  setenv(OFF_SWITCH, "1", 1);  // The commands in our specifiers share the terminal.
  progress.name = name;
  chl_progress = (chl_progress_hooks){count_read, count_written, cli_progress_yield};
  sem_init(&progress.stop, 0, 0);
  progress.running = pthread_create(&progress.thread, NULL, run, NULL) == 0;
}

void cli_progress_stop(void) {
  if (!atomic_exchange(&progress.running, false)) return;
  sem_post(&progress.stop);
  pthread_join(progress.thread, NULL);
}

void cli_progress_yield(void) {
  struct stat file;
  if (!progress.running || fstat(STDOUT_FILENO, &file) != 0) return;
  if (isatty(STDOUT_FILENO) || S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode)) {
    cli_progress_stop();
  }
}
