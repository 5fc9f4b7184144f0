/* Turns what the library counts in one region into records. */
#pragma once

#include "dpdk/record/region_lease.h"

struct counter_reader;
struct writer;

/* Takes over the lease, on failure too. NULL when out of memory. */
struct counter_reader *counter_reader__new(struct region_lease *lease, bool launched,
                                           struct writer *writer);
void counter_reader__free(struct counter_reader *reader);

void counter_reader__set_recording(struct counter_reader *reader, bool on);
void counter_reader__tick(struct counter_reader *reader);
/* At the end: warns of what did not fit. Returns NULL if it saw polls, and else why not. */
const char *counter_reader__finish(const struct counter_reader *reader);
