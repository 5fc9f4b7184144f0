#include "result/reader.h"

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "result/segment.h"

#define MAX_DESCRIPTION_BYTES (64 << 10)

struct segment_file {
    u32 number;
    int fd;
    u64 scanned; /* bytes up to the end of the last whole chunk */
    VEC(struct stored_type) types;
};

struct chunk {
    struct chunk_header header;
    u64 offset; /* of the payload */
    u32 segment;
    bool damaged;
};

struct reader {
    char *path;
    int dir_fd;
    s64 start_ns, start_wall_ns, delay_ns;
    u32 host;
    u64 fingerprint, damage;
    bool has_start;
    bool borrows; /* its path, directory and segments */
    VEC(struct segment_file) segments;
    VEC(struct chunk) chunks;
};

struct cursor {
    struct decoder decoder;
};

static bool read_exactly(int fd, void *bytes, size_t size, u64 offset)
{
    return pread(fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

/* Checks a header in stored byte order, and converts it. */
static bool accept_header(struct chunk_header *header)
{
    if (!header->kind || le32toh(header->stored_bytes) > MAX_CHUNK_BYTES ||
        le32toh(header->raw_bytes) > MAX_CHUNK_BYTES || le32toh(header->rows) > MAX_CHUNK_ROWS ||
        le32toh(header->crc) != format__chunk_crc(header))
        return false;
    format__swap_chunk(header);
    return true;
}

/* The offset of the first sound header from `offset` on, or 0. */
static u64 find_header(int fd, u64 offset)
{
    struct chunk_header header;
    u8 window[1 << 14];
    ssize_t got;

    while ((got = pread(fd, window, sizeof(window), (off_t)offset)) >= (ssize_t)sizeof(header)) {
        for (size_t at = 0; at + sizeof(header) <= (size_t)got; at++, offset++) {
            memcpy(&header, window + at, sizeof(header));
            if (accept_header(&header))
                return offset;
        }
    }
    return 0;
}

static int parse_fields(struct stored_type *type, size_t size)
{
    const char *at = type->name + strlen(type->name) + 1, *end = type->name + size;

    while (at < end) {
        const char *texts[3];

        for (size_t i = 0; i < ARRAY_SIZE(texts); i++, at += strlen(at) + 1) {
            if (at >= end)
                return -EBADMSG;
            texts[i] = at;
        }
        struct field field = {texts[0], (enum field_kind)strtol(texts[1], NULL, 10), texts[2]};

        if (type->fields.count == MAX_FIELDS)
            return -EBADMSG;
        if (vec_push(&type->fields, field))
            return -ENOMEM;
    }
    return 0;
}

static int read_type(struct segment_file *segment, const struct chunk *chunk)
{
    size_t size = chunk->header.stored_bytes;

    if (chunk->header.type >= MAX_TYPES || !size || size > MAX_DESCRIPTION_BYTES)
        return -EBADMSG;
    while (segment->types.count <= chunk->header.type) {
        if (vec_push(&segment->types, (struct stored_type){0}))
            return -ENOMEM;
    }
    struct stored_type *slot = &segment->types.items[chunk->header.type];
    struct stored_type type = {.name = malloc(size)};

    if (!type.name)
        return fail_memory();
    bool sound = !slot->name && read_exactly(segment->fd, type.name, size, chunk->offset) &&
                 format__crc(type.name, size) == chunk->header.payload_crc && !type.name[size - 1];
    int err = sound ? parse_fields(&type, size) : -EBADMSG;

    if (err) {
        free(type.name);
        vec_free(&type.fields);
    } else {
        *slot = type;
    }
    return err;
}

static int take_chunk(struct reader *reader, struct segment_file *segment, struct chunk *chunk)
{
    u16 type = chunk->header.type;

    reader->fingerprint = hash_add(reader->fingerprint, chunk->header.crc);
    if (chunk->header.kind == CHUNK_TYPE)
        return read_type(segment, chunk);
    if (chunk->header.kind != CHUNK_COLUMNS)
        return 0;
    if (type >= segment->types.count || !segment->types.items[type].name)
        return -EBADMSG;
    return vec_push(&reader->chunks, *chunk);
}

static int scan_chunks(struct reader *reader, u32 index, u64 file_size)
{
    struct segment_file *segment = &reader->segments.items[index];
    struct chunk chunk = {.segment = index};

    while (segment->scanned + sizeof(chunk.header) <= file_size) {
        if (!read_exactly(segment->fd, &chunk.header, sizeof(chunk.header), segment->scanned) ||
            !accept_header(&chunk.header)) {
            u64 next = find_header(segment->fd, segment->scanned + 1);

            reader->damage++;
            segment->scanned = next ? next : MAX(file_size, segment->scanned + 1);
            continue;
        }
        chunk.offset = segment->scanned + sizeof(chunk.header);
        if (chunk.offset + chunk.header.stored_bytes > file_size)
            break;
        segment->scanned = chunk.offset + chunk.header.stored_bytes;
        int err = take_chunk(reader, segment, &chunk);

        if (err == -EBADMSG)
            reader->damage++;
        else if (err)
            return err;
    }
    return 0;
}

static int read_segment_header(struct reader *reader, struct segment_file *segment)
{
    struct segment_header header;

    if (!read_exactly(segment->fd, &header, sizeof(header), 0) ||
        memcmp(header.magic, SEGMENT_MAGIC, sizeof(header.magic)) != 0)
        return fail(-EBADMSG, SEGMENT_NAME " is not a platio record", segment->number);
    if (le32toh(header.version) > FORMAT_VERSION)
        return fail(-ENOTSUP, "it has format version %u, and this platio reads up to %u: upgrade",
                    le32toh(header.version), FORMAT_VERSION);
    if (le32toh(header.crc) != format__segment_crc(&header))
        return fail(-EBADMSG, "the header of " SEGMENT_NAME " is damaged", segment->number);
    if (!reader->has_start) {
        reader->has_start = true;
        reader->start_ns = (s64)le64toh(header.start_ns);
        reader->start_wall_ns = (s64)le64toh(header.start_wall_ns);
    }
    return 0;
}

/* Chunks have checksums of their own, so a damaged header costs none of them. */
static int read_segment(struct reader *reader, u32 index)
{
    struct segment_file *segment = &reader->segments.items[index];
    struct stat status;

    if (fstat(segment->fd, &status) || !S_ISREG(status.st_mode))
        return fail(-EBADMSG, SEGMENT_NAME " is not a regular file", segment->number);
    if (!status.st_size)
        return index ? 0 : fail(-EAGAIN, "its collection has not begun");
    if (!segment->scanned) {
        int err = read_segment_header(reader, segment);

        if (err && err != -EBADMSG)
            return err;
        reader->damage += err != 0;
        segment->scanned = sizeof(struct segment_header);
    }
    return scan_chunks(reader, index, status.st_size);
}

static int add_segment(struct reader *reader, u32 number, int fd)
{
    if (!vec_push(&reader->segments, (struct segment_file){.number = number, .fd = fd}))
        return 0;
    close(fd);
    return -ENOMEM;
}

/* A result is other people's data: its links are not followed, and its pipes cannot block. */
static int open_segment(struct reader *reader, u32 number)
{
    char name[32];

    if (reader->segments.count == MAX_SEGMENTS)
        return fail(-E2BIG, "it has more than %d segments", MAX_SEGMENTS);
    snprintf(name, sizeof(name), SEGMENT_NAME, number);
    int fd = openat(reader->dir_fd, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);

    if (fd < 0) /* a flight recorder may just have removed it */
        return errno == ENOENT ? 0 : fail_errno("cannot open %s", name);
    return add_segment(reader, number, fd);
}

int reader__refresh(struct reader *reader)
{
    segment_numbers numbers = {0};
    int err = reader->dir_fd < 0 ? 0 : segment__list(reader->dir_fd, &numbers);

    vec_each(number, &numbers) {
        size_t known = reader->segments.count;

        if (!err && (!known || *number > reader->segments.items[known - 1].number))
            err = open_segment(reader, *number);
    }
    vec_free(&numbers);
    if (!err && !reader->segments.count)
        err = fail(-ENOENT, "it is not a platio result (it holds no " SEGMENT_SUFFIX " file)");
    for (u32 i = 0; !err && i < reader->segments.count; i++)
        err = read_segment(reader, i);
    /* Without one sound header, time 0 is unknown. The message says what was wrong. */
    if (!err && !reader->has_start)
        err = -EBADMSG;
    return err ? fail_within(err, "cannot read %s", reader->path) : 0;
}

/* Opens the directory, unless it is given the only segment. */
static int open_reader(const char *path, int segment_fd, struct reader **result)
{
    struct reader *reader = calloc(1, sizeof(*reader));

    if (!reader)
        return fail_memory();
    int fd = segment_fd < 0 ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                            : fcntl(segment_fd, F_DUPFD_CLOEXEC, 3);
    int err = fd < 0 ? fail_errno("cannot open the result %s", path) : 0;

    reader->dir_fd = segment_fd < 0 ? fd : -1;
    if (!err && segment_fd >= 0)
        err = add_segment(reader, 0, fd);
    if (!err)
        err = (reader->path = strdup(path)) ? reader__refresh(reader) : fail_memory();
    if (err)
        reader__close(reader);
    else
        *result = reader;
    return err;
}

int reader__open(const char *path, struct reader **reader)
{
    return open_reader(path, -1, reader);
}

int reader__open_file(const char *name, int fd, struct reader **reader)
{
    return open_reader(name, fd, reader);
}

void reader__close(struct reader *reader)
{
    if (!reader)
        return;
    if (reader->borrows) {
        vec_free(&reader->chunks);
        free(reader);
        return;
    }
    vec_each(segment, &reader->segments) {
        vec_each(type, &segment->types) {
            free(type->name);
            vec_free(&type->fields);
        }
        vec_free(&segment->types);
        close(segment->fd);
    }
    vec_free(&reader->segments);
    vec_free(&reader->chunks);
    if (reader->dir_fd >= 0)
        close(reader->dir_fd);
    free(reader->path);
    free(reader);
}

int reader__narrow(const struct reader *whole, const enum chunk_use *uses, struct reader **result)
{
    struct reader *reader = malloc(sizeof(*reader));
    size_t count = whole->chunks.count;

    if (!reader)
        return fail_memory();
    *reader = *whole;
    reader->borrows = true;
    reader->chunks = (__typeof__(reader->chunks)){0};
    reader__place(reader, 0, 0);
    if (vec_reserve(&reader->chunks, count)) {
        free(reader);
        return -ENOMEM;
    }
    for (size_t i = 0; i < count; i++) {
        struct chunk chunk = whole->chunks.items[i];

        reader->damage -= chunk.damaged;
        chunk.damaged = false;
        if (uses[i] == CHUNK_TIMELESS) {
            chunk.header.first_ns = INT64_MIN;
            chunk.header.last_ns = INT64_MAX;
        }
        if (uses[i] != CHUNK_LEFT_OUT)
            reader->chunks.items[reader->chunks.count++] = chunk;
        /* The index is that of the whole. */
        if (uses[i] != CHUNK_KEPT)
            reader->dir_fd = -1;
    }
    /* Damage that lies in no chunk counts once: with the last. */
    if (count && uses[count - 1] == CHUNK_LEFT_OUT)
        reader->damage = 0;
    *result = reader;
    return 0;
}

int reader__dir_fd(const struct reader *reader)
{
    return reader->dir_fd;
}

void reader__start(const struct reader *reader, s64 *start_ns, s64 *start_wall_ns)
{
    *start_ns = reader->start_ns;
    *start_wall_ns = reader->start_wall_ns;
}

void reader__place(struct reader *reader, u32 host, s64 delay_ns)
{
    reader->host = host;
    reader->delay_ns = delay_ns;
}

u64 reader__fingerprint(const struct reader *reader)
{
    return reader->fingerprint;
}

u64 reader__size(const struct reader *reader)
{
    u64 size = 0;

    vec_each(segment, &reader->segments)
        size += segment->scanned;
    return size;
}

bool reader__holds_removed(const struct reader *reader)
{
    struct stat status;

    vec_each(segment, &reader->segments) {
        if (!fstat(segment->fd, &status) && !status.st_nlink)
            return true;
    }
    return false;
}

bool reader__is_public(const struct reader *reader)
{
    struct stat status;

    vec_each(segment, &reader->segments) {
        if (fstat(segment->fd, &status) || !(status.st_mode & S_IROTH))
            return false;
    }
    return !fstat(reader->dir_fd, &status) && status.st_mode & S_IXOTH;
}

u64 reader__damage(const struct reader *reader)
{
    return __atomic_load_n(&reader->damage, __ATOMIC_RELAXED);
}

size_t reader__chunk_count(const struct reader *reader)
{
    return reader->chunks.count;
}

static const struct stored_type *type_of(const struct reader *reader, const struct chunk *chunk)
{
    return &reader->segments.items[chunk->segment].types.items[chunk->header.type];
}

static u64 time_shift(const struct reader *reader)
{
    return (u64)reader->delay_ns - (u64)reader->start_ns;
}

struct chunk_info reader__chunk(const struct reader *reader, size_t number)
{
    const struct chunk *chunk = &reader->chunks.items[number];
    const struct chunk_header *header = &chunk->header;
    u64 shift = header->first_ns == INT64_MIN ? 0 : time_shift(reader);

    return (struct chunk_info){type_of(reader, chunk)->name, header->rows, header->raw_bytes,
                               (s64)(header->first_ns + shift), (s64)(header->last_ns + shift)};
}

struct cursor *cursor__new(void)
{
    struct cursor *cursor = calloc(1, sizeof(*cursor));

    if (!cursor)
        error__set_memory();
    return cursor;
}

void cursor__free(struct cursor *cursor)
{
    if (cursor)
        decoder__free(&cursor->decoder);
    free(cursor);
}

long reader__decode(struct reader *reader, size_t number, const struct record_type *type,
                    struct cursor *cursor, const void **records)
{
    struct chunk *chunk = &reader->chunks.items[number];
    struct decoder *decoder = &cursor->decoder;
    size_t size = chunk->header.stored_bytes;
    int fd = reader->segments.items[chunk->segment].fd, err = -EBADMSG;

    if (vec_reserve(&decoder->stored, size))
        return -ENOMEM;
    decoder->time_shift = (s64)time_shift(reader);
    decoder->host = reader->host;
    if (read_exactly(fd, decoder->stored.items, size, chunk->offset) &&
        format__crc(decoder->stored.items, size) == chunk->header.payload_crc)
        err = decoder__run(decoder, &chunk->header, type_of(reader, chunk), type);
    *records = decoder->records.items;
    if (err != -EBADMSG)
        return err ? err : (long)chunk->header.rows;
    if (!__atomic_exchange_n(&chunk->damaged, true, __ATOMIC_RELAXED))
        __atomic_fetch_add(&reader->damage, 1, __ATOMIC_RELAXED);
    return 0;
}

int reader__scan(struct reader *reader, const struct record_type *type, record_visitor visit,
                 void *context)
{
    struct cursor cursor = {0};
    int status = 0;

    for (size_t chunk = 0; !status && chunk < reader->chunks.count; chunk++) {
        const void *records = NULL;

        if (strcmp(reader__chunk(reader, chunk).type, type->name) != 0)
            continue;
        long rows = reader__decode(reader, chunk, type, &cursor, &records);

        status = (int)MIN(rows, 0);
        for (long row = 0; !status && row < rows; row++)
            status = visit(context, (const u8 *)records + row * type->size);
    }
    decoder__free(&cursor.decoder);
    return MIN(status, 0);
}
