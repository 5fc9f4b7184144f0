/* What the block collector's two sides agree on. */
#pragma once

#include "probe/shared.h"
#include "result/records/block.h"

enum {
    EVENT_REQUEST = EVENT_DISKIO,
    EVENT_ORIGIN_LIST,
    EVENT_ORIGIN,
    EVENT_SYNC_BEGIN,
    EVENT_SYNC_FORCE, /* a sync whose end will not be seen */
    EVENT_SYNC_END,
    EVENT_CHANGE,
    EVENT_ACCESS, /* a change of nothing but a time of access */
    EVENT_STALL,
    EVENT_DISK_REPLACED,
    EVENT_DIRTY_FORGOTTEN, /* an origin_event, for one that dirtied more than the table holds */
};

enum {
    COUNTER_LOST_ORIGIN_LISTS = COUNTER_DISKIO,
    COUNTER_LOST_FS_EVENTS,
    COUNTER_LOST_BIOS,
    COUNTER_LOST_COMPLETIONS,
    COUNTER_FORGOTTEN_FOLIOS,
};

/* Each has its own working space. Those of file systems are also the cookies of their hooks. */
enum hook {
    HOOK_DIRTY,
    HOOK_EXT4_WRITE,
    HOOK_XFS_WRITE,
    HOOK_BTRFS_WRITE,
    HOOK_AIO,
    HOOK_SLEEP,
    HOOK_CACHE,
    HOOK_STALL,
    HOOK_EXT4_SYNC,
    HOOK_XFS_SYNC,
    HOOK_BTRFS_SYNC,
    HOOK_BTRFS_FORCE,
    HOOK_EXT4_CHANGE,
    HOOK_XFS_CHANGE,
    HOOK_BTRFS_CHANGE,
    HOOK_QUEUE,
    HOOK_URING,
    HOOK_ISSUE,
    HOOK_COMPLETE,
    HOOK_CLONE,
    HOOK_BIO_END,
    HOOK_BIO_END_AGAIN,
    HOOK_FUSE,
    HOOK_FUSE_CACHE,
    HOOK_BLOCKED,
    HOOK_NFS,
    HOOK_NFS_END,
    HOOK_NFS_EARLY,
    HOOK_NFS_WRITE,
    HOOKS,
};

/* The place of `pause` among the arguments of balance_dirty_pages. */
#define PAUSE_ARGUMENT 6
#define OLDER_PAUSE_ARGUMENT 10

#define DISK_NAME_SIZE 32
#define MAX_DISKS 4096

struct diskio_config {
    u32 bio_argument, request_argument, pause_argument; /* their places in the tracepoints */
    u32 dirty_sets;                                     /* a power of two */
    u32 neighbour_bits; /* so many pages of a file lie together among those sets */
    u32 btrfs_delalloc; /* its flag for a dirty range */
    u32 bio_is_traced;  /* the kernel's flag until a bio ends, or 0 */
    u64 jiffy_ns;
    bool filtered; /* only the disks in wanted_disks are recorded */
    bool sees_requested_ranges;
};

/* Whether any cgroup limits its I/O. */
enum limits {
    NO_LIMIT,
    SOME_LIMIT,
    LIMITS_UNKNOWN,
};

struct disk_state {
    char name[DISK_NAME_SIZE];
    u64 raw_name[2]; /* its start, with whatever follows its end */
    bool watched, bio_based;
    bool passes_on; /* its I/O may reappear on another disk */
};

/* Added to the device number of a remote mount, in `io` and in the counts of what is unrecorded. */
#define REMOTE_DEVICE (1U << 31)
#define UNDER_LOOP_DEVICE (1U << 30) /* as well, for what loop devices ask of it */
#define MOUNT_DEVICE(device) ((device) & ~(REMOTE_DEVICE | UNDER_LOOP_DEVICE))
#define MAX_REMOTE_MOUNTS 4096

/* Another disk has taken a device number. */
struct disk_event {
    u32 kind, device;
};

/* Keyed by device * OP_COUNT + op. */
struct unrecorded {
    u64 lost, lost_bytes, empty_writes;
};

/*
 * In place of an origin's id: journal_attribution.h is to infer who caused this. A volume is the
 * device number of a file system.
 */
#define PENDING_BIT (1ULL << 63)
#define PENDING_ORIGIN(cause, volume) (PENDING_BIT | (u64)(cause) << 32 | (volume))
#define PENDING_CAUSE(origin) ((u8)((origin) >> 32))
#define PENDING_VOLUME(origin) ((u32)(origin))

/* Bytes with one origin, or else a stretch of a list of such parts that was sent earlier. */
struct origin_part {
    u64 origin, list;
    u64 offset; /* in the file, plus 1; 0 if unknown */
    u32 bytes;
    u32 position; /* in the list */
};

/* Narrows a part to `bytes` of it, from `skip` on. */
static inline __attribute__((always_inline)) void part_cut(struct origin_part *part, u32 skip,
                                                           u32 bytes)
{
    part->offset += part->offset ? skip : 0;
    part->position += skip;
    part->bytes = bytes;
}

enum io_state {
    IO_BIO_BASED = 1 << 0,
    IO_IS_REQUEST = 1 << 1,
    IO_AWAITS_ISSUE = 1 << 2, /* requeued, or cloned from a request of a disk above */
    IO_PARTLY_DONE = 1 << 3,
    IO_CARRIES_UPPER_BIOS = 1 << 4, /* its bios also stand for I/O on a bio-based disk */
    IO_IS_PARENT = 1 << 5,          /* not I/O, but what the clones of a stacked bio inherit */
    IO_CONTESTED = 1 << 6,          /* a parent that two bios claim */
    IO_IS_FRONT = 1 << 7,           /* split off a bio-based one, whose entry still covers it */
};

/* A bio or a request on its way. A bio that is queued on the short path has REQUEST_ISSUE_UNSEEN.
 */
struct io {
    struct origin_part part;
    union {
        u64 flush_origin; /* of the cache flushes that it asks for */
        struct {          /* REQUEST_REMOTE, like the next */
            u32 sent_bytes, received_bytes;
        };
    };
    u64 submitter;
    union {
        u64 sector;
        struct {
            union {
                u32 client; /* the kernel's id of the thread that waits for it, or 0 */
                u32 server; /* once it is over: as `server_pid` of its device, or 0 */
            };
            u16 command;      /* in its protocol's own numbering */
            u8 kind, syscall; /* enum device_kind, enum syscall */
        };
    };
    u64 queued_ns;
    union {
        struct {
            u64 allocated_ns, issued_ns;
        };
        struct { /* IO_IS_PARENT: where its data starts among its vectors */
            u64 first_vector, first_vector_done;
        };
    };
    union {
        u64 held_ns;  /* by its cgroup, before it was queued */
        u64 reply_ns; /* REQUEST_REMOTE, once it is over: as in its record */
    };
    u32 device;
    u16 flags; /* enum request_flags */
    u16 cpu, bios;
    u16 requeues; /* or retransmissions */
    u8 op, state;
    s16 status; /* a blk_status_t, or in older kernels a negative errno */
};

/* A bio that only asks for a flush. It is counted, and only the flush itself is listed. */
static inline __attribute__((always_inline)) bool io__is_empty_write(const struct io *io)
{
    return io->op == OP_FLUSH && !io->state && io->bios;
}

/* The bio of a write whose data is done, and that waits for a flush in place of FUA. */
static inline __attribute__((always_inline)) bool io__is_late_flush(const struct io *io)
{
    return io->op == OP_FLUSH && !io->state && !io->bios;
}

/* A bio whose request, if it has one yet, no hook will see before it completes. */
static inline __attribute__((always_inline)) bool io__is_on_short_path(const struct io *io)
{
    return !io->state && io->flags & REQUEST_ISSUE_UNSEEN && !(io->flags & REQUEST_REMOTE);
}

/* Whether a bio stands for a request if it is found to have ended unseen. */
static inline __attribute__((always_inline)) bool io__stands_for_request(const struct io *io)
{
    return !io->state && (io->op != OP_FLUSH || io->flags & REQUEST_ISSUE_UNSEEN);
}

#define INFLIGHT_SLOTS (1 << 14)

/* A bio or request that has not completed. Two cache lines. */
struct inflight_io {
    struct slot slot; /* its key is the address of the bio or request */
    struct io io;
    union {
        u64 parent_bio; /* IO_IS_PARENT: its key is then the address of that bio's vectors */
        u64 request;    /* IO_IS_REQUEST: its address; the key may be that of its only bio */
        u64 is_carried; /* IO_BIO_BASED: by a request of a disk beneath, which a hook has met */
        u64 token;      /* REQUEST_REMOTE: for its protocol's own use */
    };
};

_Static_assert(sizeof(struct inflight_io) == 128, "a slot fills its cache lines");

#define MOST_LAG_US 63
#define STALE_CLOCK_NS (20 * NS_PER_US)

/* What a request shows of the time at which the kernel says that it was issued. */
struct issue_clock {
    u8 lag_us;   /* how early that was, if a hook saw the issue; at most MOST_LAG_US */
    bool stale;  /* it was read long before the bio was queued */
    bool absent; /* its disk keeps no such time */
    bool taken;  /* no hook saw the issue */
};

struct request_event {
    u32 kind;
    struct issue_clock clock;
    u64 completed_ns;
    struct io io;
};

#define PARTS_PER_EVENT 32

/* The next parts of a list. Only `count` of them are sent. */
struct origin_list_event {
    u32 kind;
    u16 count;
    bool reused; /* by the disks beneath */
    u64 list;
    u32 position; /* of the first part */
    struct origin_part parts[PARTS_PER_EVENT];
};

/* Lets the kernel be asked later whether a file is still dirty. */
struct cache_ref {
    u64 mapping;
    u32 check; /* of its inode */
    u32 of_target;
};

#define UNKNOWN_PAGES 0xffffffffU

struct origin_event {
    u32 kind;
    u32 volume;             /* of swap, of a dirtier, and of unowned_inode */
    u64 unowned_inode;      /* of written data that has no owner; else 0 */
    struct cache_ref cache; /* of a dirtier */
    struct origin_record record;
};

/* A thread syncs, changes metadata or is stalled. */
struct fs_event {
    u32 kind;
    u32 volume;
    u64 time_ns, duration_ns;
    u64 thread; /* pairs the two ends of a sync */
    u64 task, stack, file;
};

/*
 * Each dirty folio has an entry of one word in a four-way table, placed by file and index so that
 * it survives page migration. If one write did not cover the folio, each block that is seen to be
 * written gets an entry too, and the folio's origin is for the other blocks. An entry that was
 * written out stays until its place is needed, because data can go out in several bios.
 *
 * The first ways of all sets lie together, before the others. A first way of 0 says that its set is
 * empty, so the others are read only where entries collide.
 */
#define DIRTY_WAYS 4
#define DIRTY_SHIFT_MASK 0x1fULL /* the base-2 logarithm of its size */
#define DIRTY_WRITTEN (1ULL << 5)
#define DIRTY_OF_TARGET (1ULL << 6) /* it counts as a target's dirty data */
#define DIRTY_BY_BLOCK (1ULL << 7)
#define DIRTY_CHECK_MASK (0x3fffffULL << 8)
#define DIRTY_ORIGIN_SHIFT 30
/* In place of an origin: the folio was dirty when a write to it was first seen. */
#define UNSEEN_DIRTIER 1ULL
/* In place of an entry that was removed. */
#define DIRTY_VACANT DIRTY_WRITTEN
