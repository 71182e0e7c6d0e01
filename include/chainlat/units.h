#ifndef CHAINLAT_UNITS_H
#define CHAINLAT_UNITS_H

#endif
