/* A PCI disk's traffic as its block requests imply it, for devices that no meter counts alone. */
#pragma once

#include "pcie/report/traffic.h"
#include "query/tracks.h"

struct derived {
    bool known;
    double bytes[2], rate[2]; /* by enum direction; the rate is in bytes a second */
};

/* One for each of the traffic's devices, from malloc. */
int derived__sum(const struct traffic *traffic, struct derived **derived);
/* Adds up the disks' own tracks, which must be there already. */
int derived__draw(const struct traffic *traffic, struct tracks *tracks);
