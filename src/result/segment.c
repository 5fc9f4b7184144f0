#include "result/segment.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

static int put(struct segment *segment, const void *bytes, size_t size)
{
    int err = file__write_all(segment->fd, bytes, size);

    if (err)
        return fail(err, "cannot write the result: %s", strerror(-err));
    segment->bytes += size;
    return 0;
}

int segment__take_file(struct segment *segment, int dir_fd, int fd)
{
    struct stat directory;

    segment->fd = fd;
    if (fd < 0 || fstat(dir_fd, &directory))
        return fail_errno("cannot write in the result directory");
    if (!geteuid() && directory.st_uid && fchown(fd, directory.st_uid, directory.st_gid))
        return fail_errno("cannot give the result to its owner");
    return 0;
}

int segment__create(struct segment *segment, int dir_fd, const char *name)
{
    int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

    return segment__take_file(segment, dir_fd, fd);
}

int segment__put_header(struct segment *segment, s64 start_ns, s64 start_wall_ns)
{
    struct segment_header header = {
        .version = htole32(FORMAT_VERSION),
        .start_ns = (s64)htole64(start_ns),
        .start_wall_ns = (s64)htole64(start_wall_ns),
    };

    segment->start_ns = start_ns;
    segment->start_wall_ns = start_wall_ns;
    memcpy(header.magic, SEGMENT_MAGIC, sizeof(header.magic));
    header.crc = htole32(format__segment_crc(&header));
    return put(segment, &header, sizeof(header));
}

/* One write for each chunk, so that a reader of a live result rarely meets half of one. */
static int put_chunk(struct segment *segment, struct chunk_header header, const byte_vec *payload)
{
    header.stored_bytes = payload->count;
    header.payload_crc = format__crc(payload->items, payload->count);
    format__swap_chunk(&header);
    header.crc = htole32(format__chunk_crc(&header));
    segment->chunk.count = 0;
    if (vec_append(&segment->chunk, &header, sizeof(header)) ||
        vec_append(&segment->chunk, payload->items, payload->count))
        return -ENOMEM;
    return put(segment, segment->chunk.items, segment->chunk.count);
}

static int add_text(byte_vec *payload, const char *text)
{
    return vec_append(payload, text, strlen(text) + 1);
}

static int describe(struct segment *segment, const struct record_type *type)
{
    struct chunk_header header = {.kind = CHUNK_TYPE, .type = segment->described.count};
    byte_vec payload = {0};
    int err = add_text(&payload, type->name);

    for (size_t i = 0; !err && i < type->field_count; i++) {
        const struct field *field = &type->fields[i];
        char kind[12];

        snprintf(kind, sizeof(kind), "%d", field->kind);
        if (add_text(&payload, field->name) || add_text(&payload, kind) ||
            add_text(&payload, field->unit))
            err = -ENOMEM;
    }
    err = err ? err : put_chunk(segment, header, &payload);
    vec_free(&payload);
    return err ? err : vec_push(&segment->described, type);
}

int segment__put_batch(struct segment *segment, const struct batch *batch)
{
    struct chunk_header header = batch->encoded ? batch->encoded->header : (struct chunk_header){0};
    int err = 0;

    header.kind = CHUNK_COLUMNS;
    while (header.type < segment->described.count &&
           segment->described.items[header.type] != batch->type)
        header.type++;
    if (header.type == segment->described.count)
        err = describe(segment, batch->type);
    if (batch->encoded)
        return err ? err : put_chunk(segment, header, batch->encoded->payload);
    err = err ? err : encoder__run(&segment->encoder, batch, &header);
    return err ? err : put_chunk(segment, header, &segment->encoder.payload);
}

int segment__close(struct segment *segment, int err)
{
    if (segment->fd >= 0 && close(segment->fd) && !err)
        err = fail_errno("cannot write the result");
    vec_free(&segment->described);
    vec_free(&segment->chunk);
    encoder__free(&segment->encoder);
    *segment = (struct segment){.fd = -1};
    return err;
}

static int by_number(const void *a, const void *b)
{
    return COMPARE(*(const u32 *)a, *(const u32 *)b);
}

int segment__list(int dir_fd, segment_numbers *numbers)
{
    struct dirent **entries;
    int count = scandirat(dir_fd, ".", &entries, NULL, NULL), err = 0;

    if (count < 0)
        return fail_errno("cannot list its files");
    for (int i = 0; i < count; i++) {
        u32 number = strtoul(entries[i]->d_name, NULL, 10);
        char name[32];

        snprintf(name, sizeof(name), SEGMENT_NAME, number);
        if (!err && !strcmp(name, entries[i]->d_name))
            err = vec_push(numbers, number);
        free(entries[i]);
    }
    free(entries);
    vec_sort(numbers, by_number);
    return err;
}

int segment__next_number(int dir_fd, u32 *number)
{
    segment_numbers numbers = {0};
    int err = segment__list(dir_fd, &numbers);

    if (!err && numbers.count >= MAX_SEGMENTS)
        err = fail(-E2BIG, "the result has %d segments, and cannot take another", MAX_SEGMENTS);
    *number = numbers.count ? numbers.items[numbers.count - 1] + 1 : 0;
    vec_free(&numbers);
    return err;
}
