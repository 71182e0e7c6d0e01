#ifndef CHAINLAT_ALIGN_H
#define CHAINLAT_ALIGN_H

#endif
