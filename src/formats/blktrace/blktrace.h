/*
 * blktrace's events, from its binary files or from blkparse's text. Both readers take any bytes:
 * docs/exchange.md states their limits.
 */
#pragma once

#include <stdio.h>

#include "base/pool.h"

struct writer;

#define BLK_MAGIC 0x65617400U
#define BLK_CATEGORY_SHIFT 16
#define BLK_NAME_SIZE 16
/* blkparse counts from the first event that it meets, so others can lie up to so far before 0. */
#define BLK_MOST_NEGATIVE_NS (24ULL * 3600 * NS_PER_S)

/* The kernel's numbers. */
enum blk_action {
    BLK_QUEUE = 1,
    BLK_BACK_MERGE = 2,
    BLK_FRONT_MERGE = 3,
    BLK_GET_REQUEST = 4,
    BLK_REQUEUE = 6,
    BLK_ISSUE = 7,
    BLK_COMPLETE = 8,
    BLK_INSERT = 12,
    BLK_REMAP = 15,
    BLK_HAS_CGROUP = 1 << 8, /* an id of 8 bytes leads the payload */
};

/* Sets of those. */
#define SHOWS_BIOS (1 << BLK_QUEUE | 1 << BLK_GET_REQUEST)
#define SHOWS_MERGES (1 << BLK_BACK_MERGE | 1 << BLK_FRONT_MERGE)
#define SHOWS_REQUESTS (1 << BLK_ISSUE | 1 << BLK_COMPLETE)
#define SHOWS_START (SHOWS_BIOS | 1 << BLK_INSERT)

/* What stands for the action in the category BLK_IS_NOTE. */
enum blk_note {
    BLK_NOTE_PROCESS = 0,
    BLK_NOTE_WALL_CLOCK = 1,
};

enum blk_category {
    BLK_IS_READ = 1 << 0,
    BLK_IS_WRITE = 1 << 1,
    BLK_IS_FLUSH = 1 << 2,
    BLK_IS_SYNC = 1 << 3,
    BLK_IS_QUEUE = 1 << 4,
    BLK_IS_ISSUE = 1 << 6,
    BLK_IS_COMPLETE = 1 << 7,
    BLK_IS_FS = 1 << 8,
    BLK_IS_PASSTHROUGH = 1 << 9,
    BLK_IS_NOTE = 1 << 10,
    BLK_IS_AHEAD = 1 << 11,
    BLK_IS_META = 1 << 12,
    BLK_IS_DISCARD = 1 << 13,
    BLK_IS_FUA = 1 << 15,
};

/* A record of version 7, in its writer's byte order. A payload follows it. */
struct blk_record {
    u32 magic, sequence;
    u64 time_ns, sector;
    u32 bytes, action, pid, device, cpu;
    u16 error, payload_size;
};

struct blk_event {
    u64 time_ns, sector;
    u32 bytes, order; /* of its arrival, to break ties */
    u32 task;         /* this and `disk` are places in the trace's lists */
    u16 disk, cpu, categories;
    u8 action, error;
    bool endless; /* an issue for which no completion or requeue is left */
};

struct blk_task {
    u32 pid;
    char name[BLK_NAME_SIZE];
};

struct blk_disk {
    u32 device;
    char name[64]; /* from its file's name; or "" */
    u32 actions;   /* a bit for each enum blk_action that it has */
    bool stacked;
};

/* A zeroed trace is empty. */
struct blk_trace {
    VEC(struct blk_event) events; /* only those that make up requests */
    VEC(struct blk_task) tasks;
    VEC(struct blk_disk) disks;
    struct pool task_keys, disk_keys;
    struct pool remaps;     /* pairs of u32: a device, and one that it passed I/O to */
    struct idmap sequences; /* by disk and CPU, to count what the tracer dropped */
    s64 wall_offset_ns;     /* 0 if unknown */
    u64 passthroughs, cut_files, lost_events;
    /* The file at hand: the first disk that it spoke of, plus 1, and whether there were others. */
    size_t file_disk;
    bool file_has_others;
};

bool blk_binary__recognise(const u8 *head, size_t size);
bool blk_text__recognise(const u8 *head, size_t size);
/* Each adds a file's events, which may be in any order. The stream must be seekable. */
int blk_binary__read(struct blk_trace *trace, FILE *stream);
int blk_text__read(struct blk_trace *trace, FILE *stream);

int blk_event__by_time(const void *a, const void *b);

/* The task's place, or -errno. With a NULL name, it is the pid's only task. */
long blk_trace__task(struct blk_trace *trace, u32 pid, const char *name);
/* For readers. `process` is NULL where notes give the names; `from` is a remap's source. */
int blk_trace__add(struct blk_trace *trace, const struct blk_record *record, const char *process,
                   u32 from);
/* Notes a record's sequence number. */
int blk_trace__count(struct blk_trace *trace, const struct blk_record *record);
/* Begins the result, and writes the requests that the events make up. */
int blk_trace__write(struct blk_trace *trace, struct writer *writer);
void blk_trace__free(struct blk_trace *trace);

/* The part of blk_trace__write that follows the sorted events. The ids are by place. */
int blk_requests__write(struct blk_trace *trace, struct writer *writer, const u64 *disk_ids,
                        const u64 *task_ids);

/* Between enum blk_category and enum request_flags, for what both have. */
u16 blk_categories__flags(u16 categories);
u16 blk_categories__of(u16 flags);
