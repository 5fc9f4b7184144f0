/* Which remote mounts are recorded, and which of their files back a loop device. */
#pragma once

#include "diskio/record/current.bpf.h"
#include "diskio/record/page_cache.bpf.h"

/* A loop device's worker has both PF_LOCAL_THROTTLE and PF_MEMALLOC_NOIO. */
#define PF_LOOP_WORKER (PF_KTHREAD | 0x100000 | 0x80000)
#define LOOP_FILE_SLOTS 256

/* The enum device_kind of each, by its device number. */
PROBE_MAP(remote_mounts, HASH, u8, MAX_REMOTE_MOUNTS, SPARSE);
PROBE_MAP(loop_files, ARRAY, u64, LOOP_FILE_SLOTS, 0);

bool follows_remote_data = false; /* some protocol sees writeback, and asks for its dirtiers */

/* DEVICE_DISK for one that is not listed, or not yet. */
INLINE enum device_kind mount_kind(struct super_block *super)
{
    const u8 *kind = map_at(&remote_mounts, KREAD(super, s_dev));

    return kind ? *kind : DEVICE_DISK;
}

INLINE bool current_serves_loop(void)
{
    return (CURRENT(flags) & PF_LOOP_WORKER) == PF_LOOP_WORKER;
}

/* Whether a loop device has been seen to use this file, now or earlier. */
GLOBAL int backs_loop(u64 mapping)
{
    u64 *slot = map_at(&loop_files, slot_for(mapping, LOOP_FILE_SLOTS));
    struct inode *inode = mapping_inode(mapping);
    u64 mark = hash_add(mapping, inode_check(KREAD(inode, i_ino), KREAD(inode, i_generation)));

    if (slot && *slot != mark && current_serves_loop())
        *slot = mark;
    return slot && *slot == mark;
}

INLINE bool holds_remote_data(u64 mapping)
{
    if (!follows_remote_data)
        return false;
    enum device_kind kind = mount_kind(KREAD(mapping_inode(mapping), i_sb));

    if (kind == DEVICE_DISK || kind == DEVICE_CALLS)
        return false;
    if (current_serves_loop())
        backs_loop(mapping);
    return true;
}
