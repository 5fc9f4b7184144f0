/* What the two sides of the probe agree on about containers. */
#pragma once

#include "base/types.h"

#define CGROUP_NAME_WORDS 20

/* A process has entered a cgroup. */
struct cgroup_move {
    u32 pid, parent;
    char cgroup[512]; /* "" if it was born there */
};

/* Of the start of one part of a cgroup's path, padded with NULs and ending in one. Never 0. */
static inline __attribute__((always_inline)) u64 cgroup_name__key(const u64 *words)
{
    u64 hash = 0;

#ifdef __bpf__
#pragma unroll
#endif
    for (int i = 0; i < CGROUP_NAME_WORDS; i++)
        hash = hash_add(hash, words[i]);
    return hash | 1ULL << 63;
}
