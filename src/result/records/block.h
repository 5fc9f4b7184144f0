/* Requests to disks and to remote file systems, and their origins. */
#pragma once

#include "result/record.h"

enum op {
    OP_READ = 0,
    OP_WRITE = 1,
    OP_DISCARD = 2,
    OP_FLUSH = 3,
    OP_OTHER = 4,
    OP_METADATA = 5, /* on a remote mount: look-ups, attributes, listings, opens and the like */
    OP_COUNT,
};

enum cause {
    CAUSE_UNKNOWN = 0,
    CAUSE_DIRECT = 1,
    CAUSE_CACHE_MISS = 2,
    CAUSE_READAHEAD = 3,
    CAUSE_FAULT = 4,
    CAUSE_WRITEBACK = 5,
    CAUSE_SYNC = 6,
    CAUSE_JOURNAL = 7,
    CAUSE_METADATA = 8,
    CAUSE_SWAP = 9,
    CAUSE_COUNT,
};

enum basis {
    BASIS_UNKNOWN = 0,
    BASIS_EXACT = 1,
    BASIS_INFERRED = 2,
    BASIS_COUNT,
};

enum disk_flags {
    DISK_BIO_BASED = 1,  /* it has no requests of its own: each bio stands as one */
    DISK_STACKED = 2,    /* it passes its I/O on to other disks, so totals leave it out */
    DISK_UNDER_LOOP = 4, /* with DISK_STACKED: just what loop devices asked of a remote mount */
};

enum device_kind {
    DEVICE_DISK = 0,
    DEVICE_NFS = 1,
    DEVICE_FUSE = 2,
    DEVICE_CALLS = 3, /* a remote mount whose blocked calls and faults stand in for requests */
    DEVICE_KINDS,
};

/* A whole disk or a remote mount. It is defined at its first request; the last record of an id
 * holds. */
struct disk_record {
    u64 id;
    const char *name;    /* the kernel's: "loop3", "dm-0"; or the mount point */
    u32 device, flags;   /* major << 20 | minor */
    const char *aliases; /* partitions and mapper names that --device accepts, one on each line */
    const char *lower;   /* the disks directly beneath it, likewise */
    s32 node;            /* NUMA node, or -1 */
    u32 block_size;      /* physical, in bytes; 0 if unknown */
    u8 kind;             /* enum device_kind */
    /* Of a remote mount. */
    const char *type, *server; /* "nfs4" and "host:/export", as in the table of mounts */
    const char *commands;      /* the names that its requests number from 1, one on each line */
    u32 server_pid; /* of a FUSE server whose I/O on disks is the mount's over again; or 0 */
};

/* Whether a mount's requests are those that its server got. Accepts NULL. */
static inline bool mount__shows_traffic(const struct disk_record *mount)
{
    return mount && mount->kind != DEVICE_CALLS;
}

/* The code whose action made I/O necessary. Any of the four ids may be 0. */
struct origin_record {
    u64 id;
    u64 task, stack, kernel_stack, file;
    u8 cause, basis;
    u8 atime; /* 1 if all that it changed was a time of access */
    /*
     * 0, unless `monitor` left the stack to chance, and took one in this many. Without a stack,
     * this is one of the others.
     */
    u16 sampling;
};

/* In the kernel, a stack's id carries the base-2 logarithm of `sampling` from this bit on. */
#define STACK_TAG_SHIFT 56

static inline u64 stack_id__untagged(u64 stack)
{
    return stack & ((1ULL << STACK_TAG_SHIFT) - 1);
}

static inline struct origin_record origin_record__unpack(struct origin_record origin)
{
    u64 shift = origin.stack >> STACK_TAG_SHIFT;

    origin.stack = stack_id__untagged(origin.stack);
    origin.sampling = shift ? 1 << shift : 0;
    return origin;
}

enum request_flags {
    REQUEST_SYNC = 1 << 0,
    REQUEST_META = 1 << 1,
    REQUEST_FUA = 1 << 2,
    REQUEST_PREFLUSH = 1 << 3,
    REQUEST_READAHEAD = 1 << 4,
    REQUEST_HAS_OFFSET = 1 << 5,
    REQUEST_UNFINISHED = 1 << 6,       /* its times run to the end of collection */
    REQUEST_NOT_ISSUED = 1 << 7,       /* it never reached the device: device_ns is 0 */
    REQUEST_BAD_TIME = 1 << 8,         /* its times are unknown: keep it out of latency figures */
    REQUEST_CGROUP_THROTTLED = 1 << 9, /* else throttle_ns is a wait for a tag or a rate limiter */
    REQUEST_ZEROES = 1 << 10,          /* a write of zeroes that carries no data */
    REQUEST_ZONE_APPEND = 1 << 11,     /* a write whose sector the device chose */
    /* These two are of imported traces that lack some kinds of event. */
    REQUEST_START_UNSEEN = 1 << 12, /* its times begin at its first issue */
    REQUEST_ISSUE_UNSEEN = 1 << 13, /* device_ns holds its time in the queue too */
    REQUEST_REMOTE = 1 << 14,       /* it has no sector; it may have the last two flags too */
};

struct request_record {
    s64 time_ns; /* of its allocation; negative if that was before collection began */
    u64 disk;
    u64 sector; /* 0 for a flush */
    u32 bytes;
    u16 flags;
    u8 op;
    u8 error;                             /* a positive errno, or 0 */
    u64 throttle_ns, queue_ns, device_ns; /* throttle_ns is 0 where no wait was seen */
    u32 requeues, bios;
    u16 cpu;         /* that submitted it */
    u64 submitter;   /* a task */
    u64 origin;      /* the one with the most bytes */
    s64 offset_base; /* see request__offset */
    /* Where there are several origins: each one, its bytes and its file offset plus 1 (or 0). */
    struct list part_origins, part_bytes, part_offsets;
    /* With REQUEST_REMOTE. */
    u16 command; /* a line of its device's `commands`, or 0 */
    u8 syscall;  /* the enum syscall that made it, if one did */
    u16 retransmissions;
    u32 sent_bytes, received_bytes; /* whole messages; 0 if unknown */
    u64 reply_ns;                   /* the part of queue_ns that its answer waited for the client */
};

/* Stored relative to the sector, which makes it constant throughout a file's extent. */
static inline u64 request__offset(const struct request_record *request)
{
    return (u64)request->offset_base + request->sector * SECTOR_BYTES;
}

/*
 * What a disk did that has no request record. `empty_writes` are the requests without data that
 * ask for a cache flush; the kernel's statistics count them as writes.
 */
struct unrecorded_record {
    s64 time_ns;
    u64 disk;
    u8 op;
    u64 lost, lost_bytes, empty_writes;
};

/* A collection writes what they gained this often. */
#define UNRECORDED_INTERVAL_NS (500 * NS_PER_MS)

/* Bytes that an origin in a target had dirtied, and that were still unwritten at the end. */
struct dirty_record {
    u64 origin, bytes;
    u8 at_least; /* 1 if some of what it dirtied was not kept track of */
};

/* The kernel paused a writer because too much data was dirty. */
struct stall_record {
    s64 time_ns;
    u64 duration_ns;
    u64 origin;
};

/* A process that had a file open for writing, of which data with no known dirtier went out. */
struct holder_record {
    u64 file;
    u32 pid;
    const char *process;
};

extern const struct record_type disk_type, origin_type, request_type, unrecorded_type, dirty_type,
    stall_type, holder_type;
extern const char *const op_names[OP_COUNT], *const cause_names[CAUSE_COUNT],
                                                 *const basis_names[BASIS_COUNT];
extern const char *const device_kind_names[DEVICE_KINDS];

#define COMMAND_NAME_BYTES 32

/* Copies the name of a command into `name`, and returns that; or NULL. Accepts a NULL disk. */
const char *disk__command(const struct disk_record *disk, u32 command,
                          char name[static COMMAND_NAME_BYTES]);
