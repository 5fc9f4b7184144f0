#include "result/snapshot.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "result/segment.h"
#include "result/writer.h"

#define NO_TIME INT64_MIN
#define POLL_NS (100 * NS_PER_MS)
/* Each piece reaches the disk before the next is written, so that a copy makes no burst. */
#define PIECE_BYTES (1 << 20)

struct held_segment {
    u32 number;
    int fd;
    u64 bytes;       /* at the snapshot's moment */
    u64 later_bytes; /* up to here, what has no time belongs to it too */
};

struct snapshot {
    struct writer *writer; /* NULL once it is not needed */
    int dir_fd;
    u64 call;
    VEC(struct held_segment) segments;
    s64 used_by_ns; /* the definitions of ids that were used before this are awaited */
    size_t missing;
    int err;
};

static int hold_segment(struct snapshot *snapshot, u32 number, bool later)
{
    struct held_segment *held = NULL;
    struct stat status;
    char name[32];

    vec_each(known, &snapshot->segments)
        held = known->number == number ? known : held;
    if (!held) {
        snprintf(name, sizeof(name), SEGMENT_NAME, number);
        if (vec_reserve(&snapshot->segments, snapshot->segments.count + 1))
            return -ENOMEM;
        int fd = openat(snapshot->dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

        if (fd < 0)
            return -errno;
        held = &snapshot->segments.items[snapshot->segments.count++];
        *held = (struct held_segment){number, fd};
    }
    if (fstat(held->fd, &status))
        return -errno;
    held->later_bytes = status.st_size;
    if (!later)
        held->bytes = status.st_size;
    return 0;
}

/* On the writer's thread, so no segment ends in half a chunk. */
static void hold_segments(struct snapshot *snapshot, bool later)
{
    segment_numbers numbers = {0};

    snapshot->err = snapshot->err ?: segment__list(snapshot->dir_fd, &numbers);
    vec_each(number, &numbers)
        snapshot->err = snapshot->err ?: hold_segment(snapshot, *number, later);
    vec_free(&numbers);
}

static void hold_now(void *snapshot)
{
    hold_segments(snapshot, false);
}

static void hold_later(void *context)
{
    struct snapshot *snapshot = context;

    /* Not at the snapshot's moment: an origin that came since then may name a stack. */
    snapshot->used_by_ns = snapshot->used_by_ns ?: clock__now();
    snapshot->missing = writer__count_undefined(snapshot->writer, snapshot->used_by_ns);
    hold_segments(snapshot, true);
}

int snapshot__take(struct writer *writer, int dir_fd, struct snapshot **result)
{
    struct snapshot *snapshot = *result = calloc(1, sizeof(*snapshot));

    if (!snapshot)
        return fail_memory();
    snapshot->writer = writer;
    snapshot->dir_fd = dir_fd;
    snapshot->call = writer__call(writer, hold_now, snapshot);
    return 0;
}

static int status_of(const struct snapshot *snapshot)
{
    int err = snapshot->err;

    return err ? fail(err, "cannot open the recording's files: %s", strerror(-err)) : 0;
}

int snapshot__of_finished(int dir_fd, struct snapshot **result)
{
    struct snapshot *snapshot = *result = calloc(1, sizeof(*snapshot));

    if (!snapshot)
        return fail_memory();
    snapshot->dir_fd = dir_fd;
    hold_now(snapshot);
    return status_of(snapshot);
}

long snapshot__complete(struct snapshot *snapshot, s64 until_ns)
{
    int err;

    do {
        clock__sleep(POLL_NS);
        snapshot->call = writer__call(snapshot->writer, hold_later, snapshot);
        err = writer__await_call(snapshot->writer, snapshot->call) ?: status_of(snapshot);
    } while (!err && snapshot->missing && clock__now() < until_ns);
    snapshot->writer = NULL;
    return err ?: (long)snapshot->missing;
}

static int append_from(int fd, u64 offset, size_t size, byte_vec *piece)
{
    if (vec_reserve(piece, piece->count + size))
        return -ENOMEM;
    ssize_t got = pread(fd, piece->items + piece->count, size, (off_t)offset);

    if (got != (ssize_t)size)
        return got < 0 ? -errno : -EIO;
    piece->count += size;
    return 0;
}

static int write_piece(int fd, byte_vec *piece)
{
    int err = file__write_all(fd, piece->items, piece->count);

    piece->count = 0;
    return err ?: fdatasync(fd) ? -errno : 0;
}

/* Returns the size of the chunk at `offset`, 0 if there is no whole one, or -errno. */
static s64 measure_chunk(const struct held_segment *held, u64 offset, s64 *first_ns)
{
    struct chunk_header header;
    ssize_t got = pread(held->fd, &header, sizeof(header), (off_t)offset);

    if (got < 0)
        return -errno;
    if (got < (ssize_t)sizeof(header) || le32toh(header.crc) != format__chunk_crc(&header))
        return 0;
    format__swap_chunk(&header);
    u64 size = sizeof(header) + header.stored_bytes;

    *first_ns = header.kind == CHUNK_COLUMNS ? header.first_ns : NO_TIME;
    return header.stored_bytes > MAX_CHUNK_BYTES || offset + size > held->later_bytes ? 0
                                                                                      : (s64)size;
}

/* A part begins with its part_record. */
static bool began_by(const struct held_segment *held, s64 time_ns)
{
    u64 offset = sizeof(struct segment_header);
    s64 first_ns = NO_TIME;

    for (s64 size; first_ns == NO_TIME && (size = measure_chunk(held, offset, &first_ns)) > 0;)
        offset += size;
    return first_ns != NO_TIME && first_ns <= time_ns;
}

void snapshot__drop_before(struct snapshot *snapshot, s64 time_ns)
{
    struct held_segment *held = snapshot->segments.items;

    while (snapshot->segments.count > 2 && began_by(&held[2], time_ns)) {
        close(held[1].fd);
        memmove(held + 1, held + 2, (--snapshot->segments.count - 1) * sizeof(*held));
    }
}

u64 snapshot__bytes(const struct snapshot *snapshot)
{
    u64 bytes = 0;

    vec_each(held, &snapshot->segments)
        bytes += held->later_bytes;
    return bytes;
}

static int copy_chunks(const struct held_segment *held, int fd)
{
    u64 offset = sizeof(struct segment_header);
    byte_vec piece = {0};
    s64 size = 0, first_ns = NO_TIME;
    int err = append_from(held->fd, 0, offset, &piece);

    for (; !err && (size = measure_chunk(held, offset, &first_ns)) > 0; offset += size) {
        if (offset < held->bytes || first_ns == NO_TIME)
            err = append_from(held->fd, offset, size, &piece);
        if (!err && piece.count >= PIECE_BYTES)
            err = write_piece(fd, &piece);
    }
    err = err ?: (int)size ?: write_piece(fd, &piece);
    vec_free(&piece);
    return err;
}

static int copy_segment(const struct held_segment *held, int dir_fd)
{
    struct segment copy = {.fd = -1};
    char name[32];

    snprintf(name, sizeof(name), SEGMENT_NAME, held->number);
    int err = segment__create(&copy, dir_fd, name);

    if (!err && (err = copy_chunks(held, copy.fd)))
        error__set("%s", strerror(-err));
    return segment__close(&copy, err);
}

int snapshot__copy(const struct snapshot *snapshot, int dir_fd, s64 *start_ns, s64 *start_wall_ns)
{
    struct segment_header header;
    bool any = false;

    vec_each(held, &snapshot->segments) {
        /* A writer that was killed may have left a part without one. */
        if (pread(held->fd, &header, sizeof(header), 0) != sizeof(header) ||
            le32toh(header.crc) != format__segment_crc(&header))
            continue;
        int err = copy_segment(held, dir_fd);

        if (err)
            return err;
        *start_ns = (s64)le64toh(header.start_ns);
        *start_wall_ns = (s64)le64toh(header.start_wall_ns);
        any = true;
    }
    return any ? 0 : fail(-ENOENT, "the recording's files are gone");
}

void snapshot__free(struct snapshot *snapshot)
{
    if (!snapshot)
        return;
    if (snapshot->writer)
        writer__await_call(snapshot->writer, snapshot->call);
    vec_each(held, &snapshot->segments)
        close(held->fd);
    vec_free(&snapshot->segments);
    free(snapshot);
}
