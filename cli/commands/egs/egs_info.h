// egs-info.
#ifndef CLI_EGS_INFO_H
#define CLI_EGS_INFO_H

#include "frame/command.h"

typedef struct {
  bool json;
  const char *den_fst;
} cli_info_options;

extern const chl_option cli_info_option_table[];

chl_status cli_egs_info(const void *options, const cli_args *args);

#endif
