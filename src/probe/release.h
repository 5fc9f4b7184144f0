/* Faults of a kernel that no probe can show, and so are told by its release. */
#pragma once

#include "base/types.h"

/*
 * Whether bpf_probe_read_user may take vmap_area_lock, which deadlocks in an interrupt or under the
 * scheduler's locks. The texts are those of `uname -r` and `uname -v`. True if they make no sense.
 */
bool release__user_reads_lock(const char *release, const char *version);
