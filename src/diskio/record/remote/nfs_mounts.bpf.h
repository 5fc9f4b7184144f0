/*
 * Finds the mount of an RPC that names no file. Nothing leads from an RPC client to its mount, so
 * the kernel's list of file systems is searched. No lock is held: every step may read freed memory.
 */
#pragma once

#include "diskio/record/remote/nfs_types.bpf.h"
#include "diskio/record/remote/requests.bpf.h"

#define CLIENT_SLOTS 1024
#define SEARCH_STEPS 64
#define SEARCH_BATCHES 256
#define FOUND 1 /* added to an address */

/* The file system that each RPC client was last found to serve. */
PROBE_MAP(nfs_clients, ARRAY, u64, CLIENT_SLOTS, 0);

INLINE struct nfs_server *super_server(u64 super)
{
    return KTRY((struct super_block___nfs *)super, s_fs_info);
}

/* The client that all mounts of one server share, for its sessions and leases. */
INLINE u64 shared_client(u64 super)
{
    return (u64)KTRY(KTRY(super_server(super), nfs_client), cl_rpcclient);
}

/* `wanted` is an RPC client, or a device number. What is shared goes to a mount that is recorded.
 */
GLOBAL int is_wanted_super(u64 address, u64 wanted)
{
    struct super_block *super = (void *)address;

    if (KTRY(super, s_magic) != NFS_MAGIC)
        return false;
    struct nfs_server *server = super_server(address);
    u32 device = KTRY(super, s_dev);

    return device == wanted || (u64)KTRY(server, client) == wanted ||
           (u64)KTRY(server, client_acl) == wanted ||
           (shared_client(address) == wanted && map_at(&remote_mounts, device));
}

/* Returns what was FOUND, or where to go on, or 0 at the end. */
GLOBAL u64 search_step(u64 super, u64 last, u64 wanted)
{
    u64 link = (u64)KTRY((struct super_block___nfs *)super, s_list.next);
    u64 next = (u64)KCONTAINER(link, struct super_block___nfs, s_list);

    if (is_wanted_super(next, wanted))
        return next | FOUND;
    return link && next != last ? next & ~FOUND : 0;
}

GLOBAL u64 search_batch(u64 super, u64 last, u64 wanted)
{
    _Pragma("nounroll") for (int i = 0; i < SEARCH_STEPS && super && !(super & FOUND); i++) super =
        search_step(super, last, wanted);
    return super;
}

/* The list is a ring, so any file system will do as a start. A task that exits has no root. */
INLINE u64 search_supers(u64 wanted)
{
    struct task_struct *parent = KREAD((struct task_struct___nfs *)current_task(), real_parent);
    struct fs_struct *fs = CURRENT(fs) ?: KTRY(parent, fs);
    u64 first = (u64)KTRY(KTRY(fs, root.dentry), d_sb), super = first;

    _Pragma("nounroll") for (int i = 0; i < SEARCH_BATCHES && super && !(super & FOUND); i++)
        super = search_batch(super, first, wanted);
    return super & FOUND ? super - FOUND : 0;
}

/* 0 while a mount is being made or taken down. */
GLOBAL u64 client_super(u64 client)
{
    u64 *known = map_at(&nfs_clients, slot_for(client, CLIENT_SLOTS)), super = known ? *known : 0;

    if (!known || is_wanted_super(super, client))
        return super;
    return *known = search_supers(client);
}
