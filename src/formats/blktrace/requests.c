/*
 * Puts requests together from events. An event names a request only by its sector, so what waits
 * at each stage is kept by sector, oldest first. Merges need no bookkeeping: an issue takes in
 * whatever waits within its sectors.
 */
#include <string.h>

#include "formats/blktrace/blktrace.h"
#include "result/records/block.h"
#include "result/records/core.h"
#include "result/writer.h"

#define MAX_WAITING 10000000
#define NONE 0 /* the first item is never used */

enum stage {
    QUEUED,    /* a bio */
    ALLOCATED, /* a bio that is in a request */
    ISSUED,
    REQUEUED,
};

struct item {
    struct blk_event event; /* the first of its stage; its sector and bytes are what remains */
    u32 next;               /* in its line, among its request's bios, or among the free */
    bool is_rest;           /* of a bio that was split */
    /* A request's own. */
    u32 bios, requeues, bytes;
    u64 sector, issued_ns;
};

struct line {
    u32 first, last;
};

struct disk_state {
    bool issues, completes;
    u64 empty_writes;
};

typedef VEC(u64) numbers;

struct assembly {
    const struct blk_trace *trace;
    struct writer *writer;
    const u64 *disk_ids, *task_ids;
    struct disk_state *disks;
    VEC(struct item) items;
    u32 free_item;
    struct idmap lines, origins;
    numbers part_origins, part_bytes;
    int err; /* once set, nothing more happens */
};

static enum op op_of(const struct blk_event *event)
{
    if (event->categories & BLK_IS_DISCARD)
        return OP_DISCARD;
    if (!event->bytes)
        return event->categories & BLK_IS_FLUSH ? OP_FLUSH : OP_OTHER;
    return event->categories & BLK_IS_WRITE ? OP_WRITE : OP_READ;
}

/* An event without data has no reliable sector, and an empty write loses its flush on the way. */
static u64 line_key(enum stage stage, const struct blk_event *event)
{
    u64 writes = !!(event->categories & BLK_IS_WRITE);
    u64 kind = event->bytes ? op_of(event) : OP_COUNT + writes;

    return hash_add(hash_add(stage | kind << 8 | (u64)event->disk << 16, 0),
                    event->bytes ? event->sector : 0);
}

static struct item *item_at(const struct assembly *assembly, u32 number)
{
    return &assembly->items.items[number];
}

/* NONE after a failure, and that item can be written to harmlessly. Items may move. */
static u32 new_item(struct assembly *assembly, struct blk_event event)
{
    u32 number = assembly->free_item;

    if (number) {
        assembly->free_item = item_at(assembly, number)->next;
    } else if (assembly->items.count > MAX_WAITING) {
        assembly->err = fail(-E2BIG, "more than %d bios and requests never end", MAX_WAITING);
    } else if (vec_push(&assembly->items, (struct item){0})) {
        assembly->err = -ENOMEM;
    } else {
        number = assembly->items.count - 1;
    }
    *item_at(assembly, number) = (struct item){event};
    return number;
}

static void drop_item(struct assembly *assembly, u32 number)
{
    item_at(assembly, number)->next = assembly->free_item;
    assembly->free_item = number;
}

static void put(struct assembly *assembly, enum stage stage, u32 number)
{
    struct item *item = item_at(assembly, number);
    struct line *line = number ? idmap__put(&assembly->lines, line_key(stage, &item->event)) : NULL;

    if (!line) {
        assembly->err = assembly->err ? assembly->err : fail_memory();
        return;
    }
    item->next = NONE;
    *(line->first ? &item_at(assembly, line->last)->next : &line->first) = number;
    line->last = number;
}

static u32 peek(const struct assembly *assembly, enum stage stage, const struct blk_event *event)
{
    const struct line *line = idmap__find(&assembly->lines, line_key(stage, event));

    return line ? line->first : NONE;
}

static u32 take(struct assembly *assembly, enum stage stage, const struct blk_event *event)
{
    struct line *line = idmap__find(&assembly->lines, line_key(stage, event));
    u32 number = line ? line->first : NONE;

    if (number && !(line->first = item_at(assembly, number)->next))
        idmap__remove(&assembly->lines, line_key(stage, event));
    return number;
}

/* Takes no more than the event's bytes: the rest of a larger bio goes on waiting. */
static u32 take_bio(struct assembly *assembly, enum stage stage, const struct blk_event *event)
{
    u32 bio = take(assembly, stage, event);
    struct blk_event rest = item_at(assembly, bio)->event;

    if (bio && rest.bytes > event->bytes) {
        rest.sector += event->bytes / SECTOR_BYTES;
        rest.bytes -= event->bytes;
        item_at(assembly, bio)->event.bytes = event->bytes;
        u32 other = new_item(assembly, rest);

        item_at(assembly, other)->is_rest = true;
        put(assembly, stage, other);
    }
    return bio;
}

static void queue(struct assembly *assembly, const struct blk_event *event)
{
    /* Some kernels announce the rest of a split bio again. */
    u32 known = peek(assembly, QUEUED, event);

    if (known && item_at(assembly, known)->is_rest)
        item_at(assembly, known)->is_rest = false;
    else
        put(assembly, QUEUED, new_item(assembly, *event));
}

/* A merge that finds no bio is one of two requests, and an insert may follow an allocation. */
static void allocate(struct assembly *assembly, const struct blk_event *event)
{
    if (event->action == BLK_INSERT &&
        (peek(assembly, ALLOCATED, event) || peek(assembly, REQUEUED, event)))
        return;
    u32 bio = take_bio(assembly, QUEUED, event);

    if (!bio && event->action != BLK_GET_REQUEST && event->action != BLK_INSERT)
        return;
    bio = bio ? bio : new_item(assembly, *event);
    item_at(assembly, bio)->event.time_ns = event->time_ns;
    put(assembly, ALLOCATED, bio);
}

/* Makes a request of the bios that wait within the event's sectors. It begins with the first. */
static u32 gather(struct assembly *assembly, const struct blk_event *event)
{
    struct item request = {*event, .bytes = event->bytes, .sector = event->sector};
    struct blk_event rest = *event;
    u32 last = NONE;

    do {
        u32 number = take_bio(assembly, ALLOCATED, &rest) ?: take_bio(assembly, QUEUED, &rest);
        struct item *bio = item_at(assembly, number);

        if (!number)
            break;
        if (!last || bio->event.time_ns < request.event.time_ns) {
            request.event.time_ns = bio->event.time_ns;
            request.event.cpu = bio->event.cpu;
        }
        request.event.categories |= bio->event.categories & (BLK_IS_FLUSH | BLK_IS_FUA);
        bio->next = NONE;
        *(last ? &item_at(assembly, last)->next : &request.bios) = number;
        last = number;
        rest.sector += bio->event.bytes / SECTOR_BYTES;
        rest.bytes -= MIN(bio->event.bytes, rest.bytes);
    } while (rest.bytes && !assembly->err);
    u32 number = new_item(assembly, *event);

    *item_at(assembly, number) = request;
    return number;
}

/* The empty write that a flush serves, if one waits. */
static u32 flush_asker(const struct assembly *assembly, const struct blk_event *flush)
{
    const struct blk_event write = {.disk = flush->disk, .categories = BLK_IS_WRITE};

    return peek(assembly, ALLOCATED, &write) ?: peek(assembly, QUEUED, &write);
}

static void issue(struct assembly *assembly, const struct blk_event *event)
{
    u32 number = take(assembly, REQUEUED, event) ?: gather(assembly, event);
    u32 asker = op_of(event) == OP_FLUSH ? flush_asker(assembly, event) : NONE;

    if (asker && !item_at(assembly, number)->bios) {
        u32 copy = new_item(assembly, item_at(assembly, asker)->event);

        item_at(assembly, number)->bios = copy;
    }
    item_at(assembly, number)->issued_ns = event->time_ns;
    put(assembly, ISSUED, number);
}

static u64 origin_of(struct assembly *assembly, const struct blk_event *bio)
{
    enum cause cause = op_of(bio) == OP_FLUSH          ? CAUSE_SYNC
                       : bio->categories & BLK_IS_META ? CAUSE_METADATA
                                                       : CAUSE_UNKNOWN;
    u64 task = assembly->task_ids[bio->task];
    u64 *id = task ? idmap__put(&assembly->origins, (u64)bio->task << 8 | cause) : NULL;

    if (task && !id)
        assembly->err = fail_memory();
    if (id && !*id) {
        *id = writer__new_id(assembly->writer);
        writer__add(assembly->writer, &origin_type,
                    &(struct origin_record){*id, task, .cause = cause, .basis = BASIS_INFERRED});
    }
    return id ? *id : 0;
}

/* Frees the request's bios. A run of bios from one origin is one part. */
static void set_origins(struct assembly *assembly, u32 bios, struct request_record *record)
{
    numbers *origins = &assembly->part_origins, *bytes = &assembly->part_bytes;
    u64 most = 0, claimed = 0;

    origins->count = bytes->count = 0;
    for (u32 number = bios, next; number && !assembly->err; number = next, record->bios++) {
        const struct item *bio = item_at(assembly, number);
        u64 origin = origin_of(assembly, &bio->event);

        if ((!origins->count || origins->items[origins->count - 1] != origin) &&
            (vec_push(origins, origin) || vec_push(bytes, 0))) {
            assembly->err = -ENOMEM;
            return;
        }
        bytes->items[bytes->count - 1] += bio->event.bytes;
        claimed += bio->event.bytes;
        if (bytes->items[bytes->count - 1] >= most) {
            most = bytes->items[bytes->count - 1];
            record->origin = origin;
            record->submitter = assembly->task_ids[bio->event.task];
        }
        next = bio->next;
        drop_item(assembly, number);
    }
    if (origins->count > 1 || (origins->count && claimed < record->bytes)) {
        record->part_origins = (struct list){origins->items, origins->count};
        record->part_bytes = (struct list){bytes->items, bytes->count};
    }
}

static void write_request(struct assembly *assembly, u32 number, u64 end_ns, u16 flags)
{
    const struct item *request = item_at(assembly, number);
    struct blk_event whole = request->event;

    whole.bytes = request->bytes;
    struct request_record record = {
        .time_ns = (s64)whole.time_ns,
        .disk = assembly->disk_ids[whole.disk],
        .sector = whole.bytes ? request->sector : 0,
        .bytes = whole.bytes,
        .flags = flags | blk_categories__flags(whole.categories),
        .op = op_of(&whole),
        .error = whole.error,
        .requeues = request->requeues,
        .cpu = whole.cpu,
    };

    if (!(flags & REQUEST_BAD_TIME)) {
        record.queue_ns = request->issued_ns - whole.time_ns;
        record.device_ns = end_ns - request->issued_ns;
    }
    set_origins(assembly, request->bios, &record);
    assembly->err = assembly->err ?: writer__add(assembly->writer, &request_type, &record);
    drop_item(assembly, number);
}

/* It is a bio of a device that has no requests, or it was issued before the trace began. */
static void complete_unissued(struct assembly *assembly, const struct blk_event *event)
{
    if (!event->bytes && event->categories & BLK_IS_WRITE) {
        /* An empty write; or else the end of the flushes around a write that is complete. */
        u32 bio = take(assembly, ALLOCATED, event) ?: take(assembly, QUEUED, event);

        assembly->disks[event->disk].empty_writes += bio != NONE;
        if (bio)
            drop_item(assembly, bio);
        return;
    }
    u32 number = gather(assembly, event);
    struct item *request = item_at(assembly, number);
    bool timed = request->bios && !assembly->disks[event->disk].issues;

    request->issued_ns = request->event.time_ns;
    if (number)
        write_request(assembly, number, event->time_ns, timed ? 0 : REQUEST_BAD_TIME);
}

static void complete(struct assembly *assembly, const struct blk_event *event)
{
    u32 number = take(assembly, ISSUED, event);
    struct blk_event *rest = &item_at(assembly, number)->event;

    if (!number) {
        complete_unissued(assembly, event);
        return;
    }
    rest->error = rest->error ? rest->error : event->error;
    if (event->bytes >= rest->bytes) {
        write_request(assembly, number, event->time_ns, 0);
        return;
    }
    rest->sector += event->bytes / SECTOR_BYTES;
    rest->bytes -= event->bytes;
    put(assembly, ISSUED, number);
}

static void follow(struct assembly *assembly, const struct blk_event *event)
{
    u32 number;

    if (event->action == BLK_QUEUE) {
        queue(assembly, event);
    } else if (event->action == BLK_ISSUE) {
        issue(assembly, event);
    } else if (event->action == BLK_COMPLETE) {
        complete(assembly, event);
    } else if (event->action != BLK_REQUEUE) {
        allocate(assembly, event);
    } else if ((number = take(assembly, ISSUED, event))) {
        item_at(assembly, number)->requeues++;
        put(assembly, REQUEUED, number);
    }
}

/* What still waits is unfinished; but in a trace that shows no completion, its times are unknown.
 */
static void write_rest(struct assembly *assembly, u64 end_ns)
{
    const struct line *line;

    idmap_each(line, &assembly->lines) {
        for (u32 number = line->first, next; number && !assembly->err; number = next) {
            struct item item = *item_at(assembly, number);
            bool is_bio = item.event.action != BLK_ISSUE;
            u16 flags = !assembly->disks[item.event.disk].completes ? REQUEST_BAD_TIME
                        : is_bio ? REQUEST_UNFINISHED | REQUEST_NOT_ISSUED
                                 : REQUEST_UNFINISHED;

            next = item.next;
            if (is_bio) {
                u32 bio = new_item(assembly, item.event);

                *item_at(assembly, number) =
                    (struct item){item.event, .bios = bio, .bytes = item.event.bytes,
                                  .sector = item.event.sector, .issued_ns = end_ns};
            }
            write_request(assembly, number, end_ns, flags);
        }
    }
    for (size_t i = 0; i < assembly->trace->disks.count; i++) {
        if (assembly->disks[i].empty_writes)
            writer__add(
                assembly->writer, &unrecorded_type,
                &(struct unrecorded_record){(s64)end_ns, assembly->disk_ids[i], OP_WRITE,
                                            .empty_writes = assembly->disks[i].empty_writes});
    }
}

int blk_requests__write(const struct blk_trace *trace, struct writer *writer, const u64 *disk_ids,
                        const u64 *task_ids)
{
    struct assembly assembly = {trace,
                                writer,
                                disk_ids,
                                task_ids,
                                calloc(trace->disks.count, sizeof(struct disk_state)),
                                .lines = IDMAP(struct line),
                                .origins = IDMAP(u64)};
    size_t count = trace->events.count;

    assembly.err = assembly.disks ? vec_push(&assembly.items, (struct item){0}) : fail_memory();
    for (size_t i = 0; !assembly.err && i < count; i++) {
        const struct blk_event *event = &trace->events.items[i];

        assembly.disks[event->disk].issues |= event->action == BLK_ISSUE;
        assembly.disks[event->disk].completes |= event->action == BLK_COMPLETE;
    }
    for (size_t i = 0; !assembly.err && i < count; i++)
        follow(&assembly, &trace->events.items[i]);
    if (!assembly.err && count)
        write_rest(&assembly, trace->events.items[count - 1].time_ns);
    free(assembly.disks);
    vec_free(&assembly.items);
    vec_free(&assembly.part_origins);
    vec_free(&assembly.part_bytes);
    idmap__free(&assembly.lines);
    idmap__free(&assembly.origins);
    return assembly.err;
}
