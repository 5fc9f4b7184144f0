#include "result/rotation.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "result/definition_cache.h"
#include "result/records/core.h"
#include "result/records/job.h"
#include "result/used_ids.h"

/* What one type may add to the first segment. Later records of it rotate with the rest. */
#define MAX_PERMANENT_BYTES (4 << 20)
/* A stack is defined only once it has its symbols, which can take this long. */
#define DEFINITION_PATIENCE_NS (30 * NS_PER_S)

struct part {
    u32 number;
    u64 bytes;
};

/* An id that was used before its definition came, or after that was forgotten. */
struct missing_id {
    s64 since_ns;
    bool by_base;
};

struct rotation {
    int dir_fd;
    u32 most_parts;
    struct segment *base, newest;
    VEC(struct part) parts; /* oldest first */
    u64 removed_bytes;

    struct definition_cache cache;
    struct idmap in_base, in_newest; /* ids that need no more definition there */
    struct idmap missing;
    struct idmap permanent_bytes; /* u64, by the address of the type */
    s64 next_expiry_ns;
};

struct rotation *rotation__new(int dir_fd, struct segment *base, u32 parts)
{
    struct rotation *rotation = malloc(sizeof(*rotation));

    if (!rotation)
        return NULL;
    *rotation = (struct rotation){
        .dir_fd = dir_fd,
        .most_parts = parts,
        .base = base,
        .newest.fd = -1,
        .in_base = IDMAP(bool),
        .in_newest = IDMAP(bool),
        .missing = IDMAP(struct missing_id),
        .permanent_bytes = IDMAP(u64),
    };
    definition_cache__init(&rotation->cache);
    return rotation;
}

void rotation__free(struct rotation *rotation)
{
    if (!rotation)
        return;
    segment__close(&rotation->newest, 0);
    vec_free(&rotation->parts);
    definition_cache__free(&rotation->cache);
    idmap__free(&rotation->in_base);
    idmap__free(&rotation->in_newest);
    idmap__free(&rotation->missing);
    idmap__free(&rotation->permanent_bytes);
    free(rotation);
}

static int put_record(struct segment *segment, const struct record_type *type, const void *record)
{
    struct batch batch = {.type = type};
    int err = batch__add(&batch, record);

    err = err ? err : segment__put_batch(segment, &batch);
    batch__free(&batch);
    return err;
}

static int begin_part(struct rotation *rotation)
{
    struct part part = {0};
    char name[32];

    if (rotation->parts.count)
        rotation->parts.items[rotation->parts.count - 1].bytes = rotation->newest.bytes;
    int err = segment__next_number(rotation->dir_fd, &part.number);

    if (!err && rotation->parts.count == rotation->most_parts) {
        snprintf(name, sizeof(name), SEGMENT_NAME, rotation->parts.items[0].number);
        if (unlinkat(rotation->dir_fd, name, 0) && errno != ENOENT)
            return fail_errno("cannot remove the oldest part of the result");
        rotation->removed_bytes += rotation->parts.items[0].bytes;
        vec_drop_front(&rotation->parts, 1);
    }
    err = segment__close(&rotation->newest, err);
    idmap__free(&rotation->in_newest);
    snprintf(name, sizeof(name), SEGMENT_NAME, part.number);
    err = err ? err : segment__create(&rotation->newest, rotation->dir_fd, name);
    err = err ? err : vec_push(&rotation->parts, part);
    return err ? err
               : segment__put_header(&rotation->newest, rotation->base->start_ns,
                                     rotation->base->start_wall_ns);
}

/* Returns 1 if the segment did not have the id yet, 0 if it did, or -errno. */
static int claim(struct rotation *rotation, bool base, u64 id)
{
    struct idmap *present = base ? &rotation->in_base : &rotation->in_newest;

    if (!id || idmap__find(present, id) || idmap__find(&rotation->in_base, id))
        return 0;
    return idmap__put(present, id) ? 1 : fail_memory();
}

/* The definitions that a segment lacks for a batch. */
struct needs {
    struct rotation *rotation;
    bool base;
    struct batch batches[CACHED_TYPES];
};

static int require(void *context, u64 id)
{
    struct needs *needs = context;
    struct rotation *rotation = needs->rotation;
    int status = claim(rotation, needs->base, id);

    if (status <= 0 || (status = definition_cache__get(&rotation->cache, id, needs->batches)))
        return MIN(status, 0);
    struct missing_id *missing = idmap__put(&rotation->missing, id);

    if (!missing)
        return fail_memory();
    missing->since_ns = missing->since_ns ? missing->since_ns : clock__now();
    missing->by_base |= needs->base;
    return 0;
}

static int put(struct rotation *rotation, bool base, const struct batch *batch);

/* Lists of ids can call for more definitions than one chunk holds. */
static int put_in_chunks(struct rotation *rotation, bool base, const struct batch *batch)
{
    struct batch piece = {.type = batch->type};
    int err = 0;

    for (u32 row = 0; !err && row < batch->rows; row++) {
        err = batch__copy_row(&piece, batch, row);
        if (!err && (batch__is_full(&piece) || row + 1 == batch->rows)) {
            err = put(rotation, base, &piece);
            batch__free(&piece);
        }
    }
    batch__free(&piece);
    return err;
}

/* Writes a batch after the definitions that it uses, which go at most four deep. */
static int put(struct rotation *rotation, bool base, const struct batch *batch)
{
    struct needs needs = {rotation, base};
    int err = batch__each_use(batch, 0, batch->rows, require, &needs);

    for (int i = 0; i < CACHED_TYPES; i++) {
        err = err ? err : put_in_chunks(rotation, base, &needs.batches[i]);
        batch__free(&needs.batches[i]);
    }
    return err ? err : segment__put_batch(base ? rotation->base : &rotation->newest, batch);
}

/* Notes a batch's own ids as present. Those that the first segment waits for go there too. */
static int take_definitions(struct rotation *rotation, bool base, const struct batch *batch)
{
    struct batch awaited = {.type = batch->type};
    bool cached = definition_cache__type_index(batch->type) >= 0;
    int err = cached ? definition_cache__add(&rotation->cache, batch) : 0;

    for (u32 row = 0; !err && row < batch->rows; row++) {
        u64 id = batch__ids(batch, 0, row).items[0];
        const struct missing_id *missing = idmap__find(&rotation->missing, id);

        if (missing && missing->by_base && !base)
            err = batch__copy_row(&awaited, batch, row);
        idmap__remove(&rotation->missing, id);
        int claimed = err ? err : claim(rotation, base, id);

        err = MIN(claimed, 0);
    }
    if (!err && awaited.rows)
        err = put(rotation, true, &awaited);
    batch__free(&awaited);
    return err;
}

static bool is_permanent(const struct record_type *type)
{
    bool timed = false;

    for (size_t i = 0; i < type->field_count; i++)
        timed |= type->fields[i].kind == FIELD_TIME;
    return type == &note_type || type == &rank_process_type || type == &rank_exit_type ||
           (!timed && definition_cache__type_index(type) < 0);
}

static int put_permanent(struct rotation *rotation, const struct batch *batch, u64 *bytes)
{
    u64 before = rotation->base->bytes;
    int err = put(rotation, true, batch);
    char text[160];

    *bytes += rotation->base->bytes - before;
    if (err || *bytes < MAX_PERMANENT_BYTES)
        return err;
    snprintf(text, sizeof(text), "there were too many %s records to keep; some may be missing",
             batch->type->name);
    return put_record(rotation->base, &note_type,
                      &(struct note_record){clock__now(), NOTE_WARNING, "--keep-last", text});
}

/* Counts the ids that have been missing since before `before_ns`, and stops waiting for them. */
static int give_up(struct rotation *rotation, s64 before_ns)
{
    struct tally_record tally = {clock__now(), "lost_old_definitions"};
    const struct missing_id *missing;
    word_vec lost = {0};
    int err = 0;

    idmap_each(missing, &rotation->missing) {
        if (!err && missing->since_ns < before_ns)
            err = vec_push(&lost, idmap__key(missing));
    }
    vec_each(id, &lost)
        idmap__remove(&rotation->missing, *id);
    tally.count = lost.count;
    vec_free(&lost);
    if (err || !tally.count)
        return err;
    return put_record(rotation->parts.count ? &rotation->newest : rotation->base, &tally_type,
                      &tally);
}

static int expire(struct rotation *rotation)
{
    s64 now = clock__now();

    /* What is still in use is then recalled again, which keeps it young. */
    if (definition_cache__evict(&rotation->cache))
        idmap__free(&rotation->in_newest);
    if (now < rotation->next_expiry_ns)
        return 0;
    rotation->next_expiry_ns = now + NS_PER_S;
    return give_up(rotation, now - DEFINITION_PATIENCE_NS);
}

int rotation__put_batch(struct rotation *rotation, const struct batch *batch)
{
    u64 *bytes = idmap__put(&rotation->permanent_bytes, (u64)batch->type);
    int err = !bytes ? fail_memory() : batch->type == &part_type ? begin_part(rotation) : 0;

    if (err)
        return err;
    bool permanent = is_permanent(batch->type) && *bytes < MAX_PERMANENT_BYTES;
    bool base = permanent || !rotation->parts.count;

    if (record_type__defines(batch->type))
        err = take_definitions(rotation, base, batch);
    if (!err)
        err = permanent ? put_permanent(rotation, batch, bytes) : put(rotation, base, batch);
    return err ? err : expire(rotation);
}

int rotation__finish(struct rotation *rotation)
{
    return segment__close(&rotation->newest, give_up(rotation, INT64_MAX));
}

u64 rotation__size(const struct rotation *rotation)
{
    u64 size = rotation->newest.bytes;

    vec_each(part, &rotation->parts)
        size += part->bytes;
    return size;
}

u64 rotation__written(const struct rotation *rotation)
{
    return rotation__size(rotation) + rotation->removed_bytes;
}

size_t rotation__count_missing(const struct rotation *rotation, s64 before_ns)
{
    const struct missing_id *missing;
    size_t count = 0;

    idmap_each(missing, &rotation->missing)
        count += missing->since_ns < before_ns;
    return count;
}

struct definition_cache *rotation__cache(struct rotation *rotation)
{
    return rotation ? &rotation->cache : NULL;
}
