// A line on the terminal that says how far a long command has got. Logs and pipes never see it.
#ifndef CLI_PROGRESS_H
#define CLI_PROGRESS_H

// Does nothing unless standard error is a terminal. `name` is borrowed until the stop.
void cli_progress_start(const char *name);
void cli_progress_stop(void);

// Ends the display if standard output is a terminal or a pipe. Opening it as a chl_output does
// this; a command that prints with stdio calls it first.
void cli_progress_yield(void);

// Removes the line until the next tick. The caller holds the lock of stderr.
void cli_progress_erase(void);

#endif
