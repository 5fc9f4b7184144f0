/*
 * Which file a call is about. An open file is read from the kernel's own descriptor table at each
 * call, so dup, fork, exec and attaching need no bookkeeping.
 */
#pragma once

#include <linux/fs.h>

#include "calls/record/count.bpf.h"
#include "probe/typed_path.bpf.h"

#define MODE_CHARACTER 0020000
#define MEMORY_DEVICES_MAJOR 1 /* /dev/null, /dev/zero, /dev/urandom */
#define ANON_INODE_MAGIC 0x09041934
#define PIDFS_MAGIC 0x50494446
#define FS_REQUIRES_DEV 1
#define SB_SYNCHRONOUS 16
#define S_SYNC 1
#define S_DAX (1 << 13)

#define NO_OFFSET (-1ULL) /* unknown; as an argument, the descriptor's position */
#define IOVEC_BYTES 16
#define IOVEC_LENGTH_OFFSET 8
#ifndef RWF_NOAPPEND /* from Linux 6.9 */
#define RWF_NOAPPEND 0x20
#endif

/* The verifier follows each turn of a loop, so 1,024 things are taken as 32 groups of 32. */
#define GROUP 32

/* Flags of a file, beside those of enum call_flags that its calls take from it. */
#define FILE_COUNTS (1 << 16)
#define FILE_IS_REGULAR (1 << 17)
#define FILE_APPENDS (1 << 18)
#define FILE_HAS_OFFSETS CALL_HAS_OFFSET

struct file_system_type___calls {
    int fs_flags;
} CORE;

struct super_block___calls {
    struct file_system_type___calls *s_type;
    unsigned long s_flags;
} CORE;

struct inode___calls {
    unsigned int i_flags;
} CORE;

struct file___calls {
    void *private_data;
} CORE;

/* For an address that is a guess, or that may have been freed. */
INLINE u64 guarded_word(u64 address)
{
    u64 word = 0;

    bpf_probe_read_kernel(&word, sizeof(word), (void *)address);
    return word;
}

INLINE u64 user_word(u64 address)
{
    u64 word = 0;

    bpf_probe_read_user(&word, sizeof(word), (void *)address);
    return word;
}

/* Negative if the vector cannot be read. */
GLOBAL s64 iovec_group_bytes(u64 vector, s64 count)
{
    u64 bytes = 0, length;

    for (s64 i = 0; i < GROUP && i < count; i++) {
        if (bpf_probe_read_user(&length, sizeof(length),
                                (void *)(vector + i * IOVEC_BYTES + IOVEC_LENGTH_OFFSET)))
            return -1;
        bytes += length;
    }
    return bytes;
}

/* Each read that fails is a page fault, so the first one ends it. */
GLOBAL u64 iovec_bytes(u64 vector, s64 count)
{
    u64 bytes = 0;

    for (s64 i = 0; i < GROUP * GROUP && i < count; i += GROUP) {
        s64 more = iovec_group_bytes(vector + i * IOVEC_BYTES, count - i);

        if (more < 0)
            break;
        bytes += more;
    }
    return bytes;
}

INLINE u64 file_size(struct file *file)
{
    return KREAD(KREAD(KREAD(file, f_mapping), host), i_size);
}

INLINE u32 inode_flags(struct inode *inode)
{
    u32 type = KREAD(inode, i_mode) & MODE_TYPE;
    struct super_block *sb = KREAD(inode, i_sb);
    u64 magic = KREAD(sb, s_magic);

    if (type == MODE_CHARACTER)
        return KREAD(inode, i_rdev) >> DEVICE_MINOR_BITS == MEMORY_DEVICES_MAJOR ? FILE_COUNTS : 0;
    if (type == MODE_BLOCK)
        return FILE_COUNTS | FILE_HAS_OFFSETS | CALL_ON_DEVICE;
    if ((type != MODE_REGULAR && type != MODE_DIRECTORY) || magic == ANON_INODE_MAGIC ||
        magic == PIDFS_MAGIC)
        return 0;
    u32 fs_flags = KREAD(KREAD((struct super_block___calls *)sb, s_type), fs_flags);
    bool on_device =
        magic == OVERLAYFS_MAGIC || (fs_flags & FS_REQUIRES_DEV && magic != FUSE_MAGIC);

    u32 own = KREAD((struct inode___calls *)inode, i_flags);
    bool synced = own & S_SYNC || KREAD((struct super_block___calls *)sb, s_flags) & SB_SYNCHRONOUS;

    return FILE_COUNTS | FILE_HAS_OFFSETS | (on_device ? CALL_ON_DEVICE : 0) |
           (type == MODE_REGULAR ? FILE_IS_REGULAR : 0) | (synced ? CALL_SYNCED : 0) |
           (own / S_DAX & 1) * CALL_UNCACHED;
}

/* Those that fcntl can change at any time. */
INLINE u32 open_flags(struct file *file)
{
    u32 flags = KREAD(file, f_flags);

    return (flags / OPEN_DIRECT & 1) * CALL_DIRECT | (flags / OPEN_DSYNC & 1) * CALL_SYNCED |
           (flags / OPEN_APPEND & 1) * FILE_APPENDS;
}

/* Whether a file was opened by overlayfs, for one that the user reached through this dentry. */
INLINE bool file_backs(u64 guess, struct dentry *dentry)
{
    return guarded_word(guess + (KHAS(struct backing_file, user_path)
                                     ? KOFFSET(struct backing_file, user_path.dentry)
                                     : KOFFSET(struct file, f_path.dentry))) == (u64)dentry;
}

/* The file that holds the data. That of overlayfs is its private data, or the first word there. */
GLOBAL u64 real_file(u64 address)
{
    struct dentry *dentry = KREAD((struct file *)address, f_path.dentry);

    if (!dentry_on_overlay(dentry) ||
        (KREAD(KREAD(dentry, d_inode), i_mode) & MODE_TYPE) != MODE_REGULAR)
        return address;
    u64 private = (u64)KREAD((struct file___calls *)address, private_data);
    u64 first = guarded_word(private);

    return file_backs(first, dentry) ? first : file_backs(private, dentry) ? private : address;
}

/* Whether a write goes to the end of the file, whatever its offset. */
INLINE bool write_appends(u32 file_flags, u64 write_flags)
{
    return file_flags & FILE_IS_REGULAR &&
           (write_flags & RWF_APPEND ||
            (file_flags & FILE_APPENDS && !(write_flags & RWF_NOAPPEND)));
}

GLOBAL u32 flags_of_file(u64 address)
{
    return inode_flags(KREAD((struct file *)real_file(address), f_inode));
}

GLOBAL int remember_file(u32 hook, u32 place, u64 address, u64 stamp, u64 id)
{
    struct hook_state *state = hook_state(hook);

    if (!state)
        return 0;
    struct known_file *known = &state->files[place & (KNOWN_FILES - 1)];

    known->flags = flags_of_file(address);
    known->id = id;
    known->region_shift = call__region_shift(file_size((struct file *)address));
    known->stamp = id || !known->flags ? stamp : 0;
    return 0;
}

/* It does nothing itself, since its frame lies beneath those of the walk to the root. */
GLOBAL int learn_file(u32 hook, u32 place, u64 address, u64 stamp)
{
    u64 id = flags_of_file(address) ? probe_file_id((struct file *)address) : 0;

    return remember_file(hook, place, address, stamp, id);
}

/* Differs between any two files, though the kernel reuses the memory of closed ones at once. */
INLINE u64 file_identity(struct file *file)
{
    struct inode *inode = KREAD(file, f_inode);

    return hash_add(hash_add((u64)file, (u64)inode),
                    KREAD(inode, i_ino) + ((u64)KREAD(inode, i_generation) << 32));
}

/* What a call needs to know of its open file. */
struct file_facts {
    u64 identity; /* 0 if calls on it do not count, as on a socket */
    u64 id;
    u32 flags, region_shift;
    bool unknown; /* it has to be learnt first */
};

INLINE struct file_facts examine_file(struct hook_state *state, u32 hook, struct file *file,
                                      const bool may_learn)
{
    struct probe_state *shared = map_at(&shared_state, 0);

    if (!shared || !file)
        return (struct file_facts){0};
    struct dentry *dentry = KREAD(file, f_path.dentry);
    u64 identity = file_identity(file), place = identity >> 32 & (KNOWN_FILES - 1);
    u64 name = dentry_name_hash(dentry, KREAD(file, f_inode)) + (u64)KREAD(file, f_path.mnt) +
               shared->path_epoch;
    u64 stamp = hash_add(identity, name);
    struct known_file *known = &state->files[place];

    if (known->stamp != stamp && !may_learn)
        return (struct file_facts){.unknown = true};
    if (known->stamp != stamp)
        learn_file(hook, place, (u64)file, stamp);
    if (!known->flags)
        return (struct file_facts){0};
    u32 flags = known->flags | open_flags(file);

    return (struct file_facts){identity, known->id, flags, known->region_shift, false};
}

/* Makes the event a call on that file, if it counts. Returns its identity. */
INLINE u64 put_file(struct call_event *event, struct file_facts file)
{
    if (file.identity) {
        event->region_shift = file.region_shift;
        event->call.file = file.id;
        event->call.flags = file.flags;
    }
    return file.identity;
}

/* Both steps for the hook's own event, off the hot paths. */
GLOBAL u64 describe_file(u32 hook, u64 address)
{
    struct hook_state *state = hook_state(hook);

    return state ? put_file(&state->event, examine_file(state, hook, (void *)address, true)) : 0;
}
