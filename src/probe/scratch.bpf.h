/* Per-CPU room in which a definition with names is put together. */
#pragma once

#include "probe/ids.bpf.h"

#define SCRATCH_NAME_BYTES 256 /* NAME_MAX, and a NUL */
#define SCRATCH_LEVELS 4       /* task, soft interrupt, interrupt, NMI */

/* Room for one definition and the state of the walk that fills it. */
struct scratch {
    u32 claims, used;
    u64 hash;
    struct dentry *dentry, *root_dentry;
    struct vfsmount *mount, *root_mount;
    union {
        struct task_event task;
        struct file_event file;
        struct title_cut title;
        char bytes[sizeof(struct task_event) + PROBE_PATH_BYTES + SCRATCH_NAME_BYTES];
    };
};

PROBE_MAP(shared_scratch, PERCPU_ARRAY, struct scratch, SCRATCH_LEVELS, 0);

/* The level of a free scratch area, now claimed; or SCRATCH_LEVELS. */
GLOBAL int scratch_claim(void)
{
    for (int level = 0; level < SCRATCH_LEVELS; level++) {
        struct scratch *scratch = map_at(&shared_scratch, level);

        if (scratch && claim_take(&scratch->claims)) {
            scratch->used = 0;
            return level;
        }
    }
    probe_count(COUNTER_LOST_DEFINITIONS, 1);
    return SCRATCH_LEVELS;
}

/* Adds a name to those that follow an event of `header` bytes. Returns false when full. */
INLINE bool scratch_add_name(struct scratch *scratch, const u32 header, const char *name)
{
    u64 used = scratch->used;

    if (used >= PROBE_PATH_BYTES)
        return false;
    long size = bpf_probe_read_kernel_str(scratch->bytes + header + used, SCRATCH_NAME_BYTES, name);

    if (size > 0)
        scratch->used += size;
    return size > 0;
}

/* Sends the scratch area's event as the definition of `hash`. Returns `id`, or 0 if it is lost. */
INLINE u64 scratch_send(struct scratch *scratch, const u32 header, u64 hash, u64 id)
{
    u64 size = (u64)header + scratch->used;

    barrier_var(size);
    if (size > sizeof(scratch->bytes) || !probe_send(scratch->bytes, size)) {
        probe_count(COUNTER_LOST_DEFINITIONS, 1);
        return 0;
    }
    probe_cache_id(hash, id);
    return id;
}
