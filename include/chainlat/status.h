// Results, error messages and log messages. The library never exits, aborts or prints.
#ifndef CHAINLAT_STATUS_H
#define CHAINLAT_STATUS_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define CHL_API __attribute__((visibility("default")))
#define CHL_MUST_USE __attribute__((warn_unused_result))

typedef enum {
  CHL_OK = 0,
  CHL_END = 1,          // Nothing is left to read. Not a failure.
  CHL_INVALID = 2,      // Well-formed arguments or data that make no sense for the call.
  CHL_FORMAT = 3,       // Bytes that are not what they should be.
  CHL_IO = 4,           // A file, pipe or child command failed.
  CHL_NOMEM = 5,        // Out of host or device memory.
  CHL_LIMIT = 6,        // A stated size limit was reached.
  CHL_UNSUPPORTED = 7,  // Valid, but not possible with this build or these permissions.
  CHL_DEVICE = 8,       // No usable GPU, or the driver failed.
  CHL_INTERRUPTED = 9,  // The function given to chl_set_interrupt_check asked the call to stop.
} chl_status;

// Describes the calling thread's latest failure. Valid until that thread's next call.
CHL_API const char *chl_error_message(void);

// The release, as "major.minor.patch".
CHL_API const char *chl_version(void);

// Levels above CHL_LOG_INFO are those of Kaldi's --verbose.
enum { CHL_LOG_WARNING = -1, CHL_LOG_INFO = 0 };

typedef void chl_log_handler(void *context, int32_t level, const char *message);

// Sends messages up to `max_level` to `handler`, from any thread; NULL, the default, drops them.
// Call it before other threads use the library.
CHL_API void chl_set_log_handler(chl_log_handler *handler, void *context, int32_t max_level);

typedef bool chl_interrupt_check(void *context);

// Long calls on the calling thread then run `check` about ten times a second, and whenever a signal
// ends a wait. If it returns true they fail with CHL_INTERRUPTED; it should go on returning true
// until then. NULL, the default, turns this off.
CHL_API void chl_set_interrupt_check(chl_interrupt_check *check, void *context);

// Flags for every call that takes a Kaldi file name or specifier. Unknown ones are refused.
enum {
  CHL_ALLOW_COMMANDS = 1,  // Let "command |" and "| command" run a shell, in scp lines too.
};

#ifdef __cplusplus
}
#endif

#endif
