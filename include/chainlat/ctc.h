#ifndef CHAINLAT_CTC_H
#define CHAINLAT_CTC_H

#endif
