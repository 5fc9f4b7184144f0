/*
 * Who has a file open for writing: the last clue to data whose dirtier was not seen. /proc is
 * searched only after such data has gone out, and no file is touched.
 */
#pragma once

#include "base/background.h"
#include "diskio/record/events.h"

#define MAX_WANTED_FILES 256

struct held_ids;
struct writer;

struct wanted_file {
    u64 id, inode;
    u32 device;
    u32 pid; /* of the holder, once it is found */
    char process[PROBE_NAME_BYTES];
};

struct wanted_files {
    size_t count;
    struct wanted_file items[MAX_WANTED_FILES];
};

/* A zeroed one is ready. */
struct holders {
    struct wanted_files wanted; /* for the next search */
    struct background *search;
    s64 began_ns, next_ns;
    u32 searches;
};

/* Takes any origin. */
void holders__want(struct holders *holders, const struct origin_event *event);
/* Writes a holder_record for each that a search has found, and starts the next. */
void holders__tick(struct holders *holders, struct writer *writer, s64 now_ns);
void holders__hold(const struct holders *holders, struct held_ids *held);
void holders__free(struct holders *holders);
