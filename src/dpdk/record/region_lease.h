/* platio's side of a region: the mapping, and the lease that keeps the library counting. */
#pragma once

#include "dpdk/record/region.h"

struct region_lease;

/* Makes a region of an empty memfd that allows sealing. Takes over `fd`, on failure too. */
int region_lease__open(int fd, struct region_lease **lease);
/* Ends the lease, upon which the library goes inert. */
void region_lease__close(struct region_lease *lease);
struct region *region_lease__region(const struct region_lease *lease);
int region_lease__fd(const struct region_lease *lease);
