/*
 * Reads one result, finished or not. A torn or damaged chunk costs only itself, and is counted.
 * Any number of threads may read at once, each with a cursor of its own.
 */
#pragma once

#include "result/record.h"

struct reader;
struct cursor;

struct chunk_info {
    const char *type;
    u32 rows, raw_bytes;
    s64 first_ns, last_ns; /* the range of its records' times; all of time if they have none */
};

int reader__open(const char *path, struct reader **reader);
/* A result that is one open segment, and has no directory. `name` is for messages. */
int reader__open_file(const char *name, int fd, struct reader **reader);
void reader__close(struct reader *reader);
/* Takes in the chunks written since. Earlier chunks keep their numbers. Not while others read. */
int reader__refresh(struct reader *reader);

enum chunk_use {
    CHUNK_KEPT,
    CHUNK_TIMELESS, /* kept, but its range of times reads as all of time */
    CHUNK_LEFT_OUT,
};

/*
 * A reader of some of another's chunks, given the use of each. It is placed as the only host. It
 * borrows the files, so close it first, and refresh neither.
 */
int reader__narrow(const struct reader *whole, const enum chunk_use *uses, struct reader **reader);

int reader__dir_fd(const struct reader *reader);
/* Time 0 of the result on CLOCK_MONOTONIC and CLOCK_REALTIME. */
void reader__start(const struct reader *reader, s64 *start_ns, s64 *start_wall_ns);
/* To read several results as one: numbers this one's ids as `host`, and delays its times. */
void reader__place(struct reader *reader, u32 host, s64 delay_ns);

/* Changes whenever the chunks do, so that derived files can tell that they are stale. */
u64 reader__fingerprint(const struct reader *reader);
u64 reader__size(const struct reader *reader);
/* Whether a segment that it has open was removed since, as --keep-last does. */
bool reader__holds_removed(const struct reader *reader);
/* Whether the modes of its directory and segments let every user read it. */
bool reader__is_public(const struct reader *reader);
/* Stretches of the files that could not be read, among those that have been tried. */
u64 reader__damage(const struct reader *reader);

size_t reader__chunk_count(const struct reader *reader);
struct chunk_info reader__chunk(const struct reader *reader, size_t chunk);

struct cursor *cursor__new(void); /* NULL when out of memory */
void cursor__free(struct cursor *cursor);
/*
 * Decodes a chunk into an array of `type`, and returns its length or -errno. A damaged chunk is
 * empty. The records, their texts and their lists last until the cursor is used again.
 */
long reader__decode(struct reader *reader, size_t chunk, const struct record_type *type,
                    struct cursor *cursor, const void **records);

/* Returns 0 to go on, a positive number to stop, or -errno. */
typedef int (*record_visitor)(void *context, const void *record);
/* Visits every record of a type, in the order written. */
int reader__scan(struct reader *reader, const struct record_type *type, record_visitor visit,
                 void *context);
