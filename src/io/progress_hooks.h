// Lets a program follow its own reading and writing, to show progress.
#ifndef CHL_IO_PROGRESS_HOOKS_H
#define CHL_IO_PROGRESS_HOOKS_H

// Each is optional, and may be called from any thread.
typedef struct {
  // `fraction` is how much of the table has been read, or negative if its size is unknown.
  void (*record_read)(double fraction);
  void (*record_written)(void);
  void (*standard_output_opened)(void);
} chl_progress_hooks;

// Set it before other threads use the library.
extern chl_progress_hooks chl_progress;

#endif
