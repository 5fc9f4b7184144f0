/*
 * The targets' file calls. Every call is counted in exactly one call_total record. Some also have
 * a call record: all of them in trace mode; else those that were slow or reached a device.
 */
#pragma once

#include "result/record.h"
#include "result/records/syscall_table.h"

/* The fact that says "summary" or "trace"; also the topic of the note if there are no calls. */
#define CALLS_FACT "calls"
/* With "MAJOR:MINOR" after it, names the disk of a partition, for the disks of --device. */
#define PARTITION_FACT "partition_"
#define CALLS_TOPIC "file calls"
#define URING_CALLS_TOPIC "io_uring calls"
#define LOST_SINGLE_CALLS_TALLY "lost_single_calls" /* they are in the totals all the same */
#define CALLS_32_BIT_TALLY "skipped_32_bit_calls"
#define WRITE_STACK_LIMITS_TALLY "write_stack_limits" /* later quick writes had no stack */

/* A copy, such as sendfile, is a read of one file and a write to the other. */
enum call {
    CALL_OTHER = 0,
    CALL_OPEN = 1,
    CALL_CLOSE = 2,
    CALL_READ = 3,
    CALL_WRITE = 4,
    CALL_SEEK = 5,
    CALL_SYNC = 6,
    CALL_TRUNCATE = 7,
    CALL_ALLOCATE = 8,
    CALL_STAT = 9,
    CALL_RENAME = 10,
    CALL_UNLINK = 11,
    CALL_MMAP = 12,
    CALL_WRITEBACK = 13, /* sync_file_range or msync that does not wait */
    CALL_LOCK = 14,
    CALL_GETDENTS = 15,
    CALL_ACCESS = 16,
    CALL_MKDIR = 17,
    CALL_MKNOD = 18,
    CALL_CHMOD = 19,
    CALL_CHOWN = 20,
    CALL_UTIMENSAT = 21,
    CALL_LINK = 22,
    CALL_SYMLINK = 23,
    CALL_READLINK = 24,
    CALL_STATFS = 25,
    CALL_XATTR = 26,
    CALL_COUNT,
};

/* clang-format off */
enum syscall {
    SYSCALL_unknown,
#define X(name, ...) SYSCALL_##name,
    EACH_SYSCALL(X, X, X, X)
#undef X
    SYSCALL_COUNT,
};
/* clang-format on */

enum call_flags {
    /* These say what kind of call it was. Calls that differ in them have separate totals. */
    CALL_DIRECT = 1 << 0,    /* the file was open with O_DIRECT */
    CALL_SYNCED = 1 << 1,    /* a write that syncs: by its own flags, the file's or the mount's */
    CALL_ON_DEVICE = 1 << 2, /* the file is a block device, or its file system is on one */
    CALL_ASYNC = 1 << 3,     /* AIO or io_uring: it lasts from submission to completion */
    CALL_UNTIMED = 1 << 4,   /* its end was not seen: no duration, and the most as its result */
    CALL_ALSO_READ = 1 << 5, /* the write of a copy whose read counts too, from the same time */
    CALL_UNCACHED = 1 << 6,  /* a read that needs no page cache: on DAX, or to share blocks */
    /* An end of a copy that has only its own part of the duration. Without this, each has all. */
    CALL_TIME_DIVIDED = 1 << 7,
    CALL_KIND_FLAGS = 0xff,

    CALL_HAS_OFFSET = 1 << 8,
    CALL_REACHED_DEVICE = 1 << 9, /* the thread submitted block I/O during the call */
    /* Against the thread's previous read or write through that descriptor. The first has none. */
    CALL_SEQUENTIAL = 1 << 10, /* it begins where that one ended */
    CALL_STRIDED = 1 << 11,    /* it jumps as far as that one did */
    CALL_RANDOM = 1 << 12,
    CALL_PATTERNS = CALL_SEQUENTIAL | CALL_STRIDED | CALL_RANDOM,
    CALL_NEVER_QUEUES = 1 << 13, /* a call on a lock that does not wait for its holder */
};

struct call_record {
    s64 time_ns;
    u64 duration_ns;
    u64 other_end_ns; /* of a copy: the rest of the call's time, which duration_ns leaves out */
    u64 task, stack, file;
    u64 new_file;     /* of a rename or a link */
    u64 offset;       /* for a seek, the new position */
    u64 size;         /* bytes asked for; the length of a truncate, allocate or mmap */
    s64 result;       /* as returned, or -errno; 0 for an mmap that succeeds */
    u32 filled_bytes; /* that a read brought into the page cache, readahead included */
    u16 flags;
    u8 call, syscall;
};

#define CALL_BUCKETS 28 /* bucket 0 holds 0, bucket n [2^(n-1), 2^n); the last has no end */
#define CALL_DURATION_UNIT_NS 128
#define CALL_REGIONS 16
#define CALL_ALIGNMENT 4096

/* The sums of a total. Those from `hits` on cover only reads and writes that moved data. */
struct call_sums {
    u64 count, errors, bytes, duration_ns, max_ns;
    u64 device_calls; /* with CALL_REACHED_DEVICE */
    /* A miss submitted block I/O or filled the page cache. Both are 0 if they were not counted. */
    u64 hits, misses, filled_bytes;
    u64 sequential, strided, random;
    u64 aligned;   /* offset and size are multiples of CALL_ALIGNMENT */
    u64 low, high; /* the data lies within [low, high); high is 0 if no offset is known */
};

/* Like calls of one thread during about half a second. `stack` is 0 where none was taken. */
struct call_total_record {
    s64 time_ns; /* when the first began */
    u64 span_ns; /* until the last ended */
    u64 task, stack, file;
    u8 call, syscall, flags;
    u8 region_shift; /* region n begins at offset n << region_shift */
    struct call_sums sums;
    /* Trailing zeroes are left out. A call counts in the region where it begins. */
    struct list sizes, durations, region_calls, region_bytes;
};

extern const struct record_type call_type, call_total_type;

/* Both accept any number. */
const char *call__name(u32 call);
const char *syscall__name(u32 syscall);

static inline __attribute__((always_inline)) bool call__moves_data(u32 call)
{
    return call == CALL_READ || call == CALL_WRITE;
}

/* How long the whole system call or operation took. */
static inline __attribute__((always_inline)) u64 call__span_ns(const struct call_record *call)
{
    return call->duration_ns + call->other_end_ns;
}

/* Whether the read of the same copy has this write's time in its duration too. */
static inline bool call__repeats_time(u32 flags)
{
    return (flags & (CALL_ALSO_READ | CALL_TIME_DIVIDED)) == CALL_ALSO_READ;
}

static inline __attribute__((always_inline)) u64 call__bytes(const struct call_record *call)
{
    return call__moves_data(call->call) && call->result > 0 ? call->result : 0;
}
