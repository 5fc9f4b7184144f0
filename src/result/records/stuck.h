/* What was found still waiting, by looking at intervals. Nothing is written while nothing is. */
#pragma once

#include "result/record.h"

/* What has waited this long is stuck. A shorter --stop-on-slow takes its place. */
#define STUCK_NS (500 * NS_PER_MS)

enum stuck_kind {
    STUCK_REQUEST = 0,
    STUCK_THREAD = 1,
};

enum stuck_flags {
    STUCK_AT_LEAST = 1 << 0,   /* it began unseen, and its age counts from the first sight of it */
    STUCK_NO_DETAIL = 1 << 1,  /* op, sector, bytes and wait_kind are unknown */
    STUCK_NO_REQUEST = 1 << 2, /* a bio that awaits a request, or shares one: it adds no depth */
    STUCK_NOT_YET = 1 << 3,    /* too young, but `top` and `advice` need it */
    /* These two are known only of a thread that is STUCK_AT_LEAST. */
    STUCK_IN_IOWAIT = 1 << 4,
    STUCK_FROZEN = 1 << 5, /* the file system of its file */
};

/* One sight of a request or a thread. Each sight of it has the same time_ns - age_ns. */
struct stuck_record {
    s64 time_ns;
    u64 age_ns;
    u8 kind, flags;
    u32 count; /* 1, but for the requests that only the kernel's count shows */
    /* Of a request. */
    u64 disk, sector;
    u32 bytes;
    u8 op;
    u64 origin;
    /* Of a thread. */
    u64 task, stack, file;
    u8 wait_kind;
    u16 command; /* of a request to a remote mount */
};

extern const struct record_type stuck_type;
