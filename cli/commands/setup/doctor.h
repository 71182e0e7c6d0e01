#ifndef CLI_DOCTOR_H
#define CLI_DOCTOR_H

#include "frame/command.h"

chl_status cli_run_doctor(const void *options, const cli_args *args);

#endif
