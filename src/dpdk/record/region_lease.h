/* platio's side of a region: the mapping, and the lease that keeps the library counting. */
#pragma once

#include "dpdk/record/region.h"

struct share;

/* Makes a region of an empty memfd that allows sealing. Takes over `fd`, on failure too. */
int share__open(int fd, struct share **share);
/* Ends the lease, upon which the library goes inert. */
void share__close(struct share *share);
struct region *share__region(const struct share *share);
int share__fd(const struct share *share);
