/* Writes one segment file: its header, then chunks. Private to src/result. */
#pragma once

#include "result/columns.h"

#define MAX_SEGMENTS 512

struct segment {
    int fd;
    u64 bytes;
    s64 start_ns, start_wall_ns;
    VEC(const struct record_type *) described;
    struct encoder encoder;
    byte_vec chunk;
};

/* A new file, private to the owner of the directory. Needs segment__close even if it fails. */
int segment__create(struct segment *segment, int dir_fd, const char *name);
/* The same with a new file that is open already, or -1 with errno set. */
int segment__take_file(struct segment *segment, int dir_fd, int fd);
int segment__put_header(struct segment *segment, s64 start_ns, s64 start_wall_ns);
/* Describes the batch's type first, if this segment has not seen it. */
int segment__put_batch(struct segment *segment, const struct batch *batch);
/* Returns the first error, `err` included: NFS reports a full disk as late as this. */
int segment__close(struct segment *segment, int err);

/* The numbers of a result's segment files, ascending. */
typedef VEC(u32) segment_numbers;
int segment__list(int dir_fd, segment_numbers *numbers);
/* One more than the highest, or 0. */
int segment__next_number(int dir_fd, u32 *number);
