// Warnings and progress messages, for the handler given to chl_set_log_handler.
#ifndef CHL_BASE_LOG_H
#define CHL_BASE_LOG_H

#include "base/error.h"

void chl_log(int32_t level, const char *format, ...) CHL_PRINTF(2, 3);

#define chl_warn(...) chl_log(CHL_LOG_WARNING, __VA_ARGS__)
#define chl_info(...) chl_log(CHL_LOG_INFO, __VA_ARGS__)

#endif
