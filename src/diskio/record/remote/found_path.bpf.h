/*
 * The file system of a call by path whose walk is over. The call keeps a struct path in one of its
 * outermost frames. Earlier calls' paths lie there too, so one counts only if it is tied to this
 * call: a call that changes a file holds its inode's lock, and any other names it.
 */
#pragma once

#include "diskio/record/remote/origins.bpf.h"

#define PATH_SEARCH_WORDS 256 /* the kernel starts a call up to 1 KiB down, at random */
#define PATH_TEXT_BYTES 4096
#define NAME_WORDS 32
#define RWSEM_OWNER_HINTS 0x6 /* not bit 0, with which the owner is only some past reader */

struct dentry___held {
    struct {
        int count;
    } d_lockref;
} CORE;

struct inode___locked {
    struct {
        struct {
            s64 counter;
        } owner;
    } i_rwsem;
} CORE;

struct path_search {
    u64 argument, length; /* the call's path, less a last slash; no length if only a lock counts */
    u64 named;            /* the file system of the paths that end as it does */
    bool ambiguous;
    char text[PATH_TEXT_BYTES];
};

PROBE_MAP(path_searches, PERCPU_ARRAY, struct path_search, 1, 0);

/* Whether the call's path ends in this dentry's name. */
GLOBAL int path_ends_in(u64 dentry)
{
    const struct path_search *search = map_at(&path_searches, 0);
    u64 length = KTRY((struct dentry *)dentry, d_name.hash_len) >> 32;
    u64 name = (u64)KTRY((struct dentry *)dentry, d_name.name);
    char before = '/';

    if (!search || !length || length > search->length)
        return false;
    u64 tail = search->argument + search->length - length;

    if (length < search->length)
        bpf_probe_read_user(&before, 1, (void *)(tail - 1));
    if (before != '/')
        return false;
    _Pragma("nounroll") for (u64 at = 0; at < NAME_WORDS * sizeof(u64); at += sizeof(u64))
    {
        u64 typed = 0, own = 0, size = length - at;

        barrier_var(size);
        if (size > sizeof(u64))
            size = sizeof(u64);
        if (bpf_probe_read_user(&typed, size, (void *)(tail + at)) ||
            bpf_probe_read_kernel(&own, size, (void *)(name + at)) || typed != own)
            return false;
        if (at + sizeof(u64) >= length)
            return true;
    }
    return false;
}

/* Returns the file system of a struct path here whose inode this thread has locked; else 0. */
GLOBAL u64 consider_path(u64 address)
{
    struct path *path = (void *)address;
    struct vfsmount *mount = KTRY(path, mnt);
    struct super_block *super = (s64)mount < 0 ? KTRY(mount, mnt_sb) : NULL;

    if ((s64)super >= 0)
        return 0;
    struct path_search *search = map_at(&path_searches, 0);
    struct dentry *dentry = KTRY(path, dentry), *root = KTRY(mount, mnt_root);

    if (!search || KTRY(dentry, d_sb) != super || KTRY(root, d_sb) != super ||
        KTRY((struct dentry___held *)dentry, d_lockref.count) <= 0)
        return 0;
    u64 owner = KTRY((struct inode___locked *)KTRY(dentry, d_inode), i_rwsem.owner.counter);

    if ((owner & ~RWSEM_OWNER_HINTS) == (u64)current_task())
        return (u64)super;
    if (dentry == root)
        dentry = KTRY(KCONTAINER(mount, struct mount, mnt), mnt_mountpoint);
    if (path_ends_in((u64)dentry)) {
        search->ambiguous |= search->named && search->named != (u64)super;
        search->named = (u64)super;
    }
    return 0;
}

INLINE bool only_looks(const volatile struct call_rule *rule)
{
    u32 call = rule->call, syscall = rule->syscall;

    return call == CALL_STAT || call == CALL_ACCESS || call == CALL_READLINK ||
           call == CALL_STATFS || syscall == SYSCALL_getxattr || syscall == SYSCALL_lgetxattr ||
           syscall == SYSCALL_getxattrat || syscall == SYSCALL_listxattr ||
           syscall == SYSCALL_llistxattr || syscall == SYSCALL_listxattrat;
}

/* `argument` is the path of a call that only looks, or 0. */
GLOBAL int begin_path_search(u64 argument)
{
    struct path_search *search = map_at(&path_searches, 0);
    char last = 0;

    if (!search)
        return 0;
    s64 size =
        argument ? bpf_probe_read_user_str(search->text, PATH_TEXT_BYTES, (void *)argument) : 0;

    if (size > 1)
        bpf_probe_read_user(&last, 1, (void *)(argument + size - 2));
    search->argument = argument;
    search->length = last ? size - 1 - (last == '/') : 0;
    search->named = 0;
    search->ambiguous = false;
    return 0;
}

/* The struct super_block, or 0 if it is not known. */
GLOBAL u64 super_of_found_path(s32 syscall)
{
    const volatile struct call_rule *rule = rule_of(syscall);
    const struct path_search *search = map_at(&path_searches, 0);
    u64 top = (u64)probe_user_regs(), locked = 0;

    if (!rule || !search)
        return 0;
    begin_path_search(only_looks(rule) ? call_argument(rule->path) : 0);
    _Pragma("nounroll") for (u64 word = 2; word < PATH_SEARCH_WORDS && !locked; word++) locked =
        consider_path(top - word * sizeof(u64));
    return locked ?: search->ambiguous ? 0 : search->named;
}
