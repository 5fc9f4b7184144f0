/*
 * Compares each meter with the kernel's statistics of the disks behind it. The tables that match
 * root ports with PMUs have been wrong on real machines, and this is how that shows.
 */
#pragma once

#include "pcie/record/counters.h"

struct crosscheck;

/* NULL when out of memory. */
struct crosscheck *crosscheck__new(const struct uncore_plan *plan);
void crosscheck__free(struct crosscheck *check);
void crosscheck__set_recording(struct crosscheck *check, bool on);
/* Once recording is off, writes a warning for each contradiction. */
void crosscheck__warn(const struct crosscheck *check, const struct counters *counters,
                      struct writer *writer);
