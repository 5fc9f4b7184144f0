/* Turns what the library counts in one region into records. */
#pragma once

#include "dpdk/record/region_lease.h"

struct harvest;
struct writer;

/* Takes over the share, on failure too. NULL when out of memory. */
struct harvest *harvest__new(struct share *share, bool launched, struct writer *writer);
void harvest__free(struct harvest *harvest);

void harvest__set_recording(struct harvest *harvest, bool on);
void harvest__tick(struct harvest *harvest);
/* At the end: warns of what did not fit. Returns NULL if it saw polls, and else why not. */
const char *harvest__conclude(const struct harvest *harvest);
