#ifndef CHAINLAT_SCORE_H
#define CHAINLAT_SCORE_H

#endif
