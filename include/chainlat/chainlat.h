// The whole public interface.
#ifndef CHAINLAT_CHAINLAT_H
#define CHAINLAT_CHAINLAT_H

#include "chainlat/align.h"
#include "chainlat/ctc.h"
#include "chainlat/decoder.h"
#include "chainlat/discriminative.h"
#include "chainlat/egs.h"
#include "chainlat/graph.h"
#include "chainlat/lattice.h"
#include "chainlat/loader.h"
#include "chainlat/loss.h"
#include "chainlat/objects.h"
#include "chainlat/profile.h"
#include "chainlat/score.h"
#include "chainlat/status.h"
#include "chainlat/table.h"
#include "chainlat/units.h"

#endif
