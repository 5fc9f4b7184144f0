#include "formats/blktrace/pending.h"

#define MAX_PENDING 10000000
#define LONGEST_SEARCH 64

struct io_list {
    u32 first, last;
};

enum op blk_event__op(const struct blk_event *event)
{
    if (event->categories & BLK_IS_DISCARD)
        return OP_DISCARD;
    if (!event->bytes)
        return event->categories & BLK_IS_FLUSH ? OP_FLUSH : OP_OTHER;
    return event->categories & BLK_IS_WRITE ? OP_WRITE : OP_READ;
}

/* An event without data has no reliable sector, and an empty write loses its flush on the way. */
u64 blk_event__key(const struct blk_event *event)
{
    u64 writes = !!(event->categories & BLK_IS_WRITE);
    u64 kind = event->bytes ? blk_event__op(event) : OP_COUNT + writes;

    return hash_add(hash_add(kind | (u64)event->disk << 8, 0), event->bytes ? event->sector : 0);
}

static u64 list_key(enum stage stage, const struct blk_event *event)
{
    return hash_add(blk_event__key(event), stage);
}

int pending__init(struct pending_table *pending)
{
    *pending = (struct pending_table){.lists = IDMAP(struct io_list)};
    return pending->err = vec_push(&pending->items, (struct pending_io){0});
}

void pending__free(struct pending_table *pending)
{
    vec_free(&pending->items);
    idmap__free(&pending->lists);
}

u32 pending__new(struct pending_table *pending, struct pending_io io)
{
    u32 number = pending->first_free;

    if (number)
        pending->first_free = pending__at(pending, number)->next;
    else if (pending->items.count > MAX_PENDING)
        pending->err = fail(-E2BIG, "more than %d bios and requests never end", MAX_PENDING);
    else if (vec_push(&pending->items, io))
        pending->err = -ENOMEM;
    else
        number = pending->items.count - 1;
    *pending__at(pending, number) = io;
    return number;
}

void pending__drop(struct pending_table *pending, u32 number)
{
    if (!number)
        return;
    pending__at(pending, number)->next = pending->first_free;
    pending->first_free = number;
}

void pending__put(struct pending_table *pending, enum stage stage, u32 number)
{
    struct pending_io *io = pending__at(pending, number);
    struct io_list *list = number ? idmap__put(&pending->lists, list_key(stage, &io->event)) : NULL;

    if (!list) {
        pending->err = pending->err ?: fail_memory();
        return;
    }
    io->next = NO_IO;
    io->stage = stage;
    *(list->first ? &pending__at(pending, list->last)->next : &list->first) = number;
    list->last = number;
    pending->bio_count += stage <= STAGE_ALLOCATED;
}

u32 pending__peek(const struct pending_table *pending, enum stage stage,
                  const struct blk_event *event)
{
    const struct io_list *list = idmap__find(&pending->lists, list_key(stage, event));

    return list ? list->first : NO_IO;
}

u32 pending__find_size(const struct pending_table *pending, u32 number,
                       const struct blk_event *event)
{
    for (int i = 0; number && i < LONGEST_SEARCH; i++) {
        if (pending__at(pending, number)->event.bytes == event->bytes)
            return number;
        number = pending__at(pending, number)->next;
    }
    return NO_IO;
}

u32 pending__best(const struct pending_table *pending, enum stage stage,
                  const struct blk_event *event)
{
    u32 first = pending__peek(pending, stage, event);

    return pending__find_size(pending, first, event) ?: first;
}

u32 pending__remove(struct pending_table *pending, u32 number)
{
    const struct pending_io *io = pending__at(pending, number);
    u64 key = list_key(io->stage, &io->event);
    struct io_list *list = number ? idmap__find(&pending->lists, key) : NULL;
    u32 previous = NO_IO;

    if (!list)
        return NO_IO;
    for (u32 at = list->first; at != number; at = pending__at(pending, at)->next)
        previous = at;
    *(previous ? &pending__at(pending, previous)->next : &list->first) = io->next;
    if (list->last == number)
        list->last = previous;
    if (!list->first)
        idmap__remove(&pending->lists, key);
    pending->bio_count -= io->stage <= STAGE_ALLOCATED;
    return number;
}

u32 pending__take(struct pending_table *pending, enum stage stage, const struct blk_event *event)
{
    return pending__remove(pending, pending__best(pending, stage, event));
}

u32 pending__take_bio(struct pending_table *pending, enum stage stage,
                      const struct blk_event *event)
{
    u32 bio = pending__take(pending, stage, event);
    struct pending_io rest = *pending__at(pending, bio);

    if (bio && rest.event.bytes > event->bytes) {
        rest.event.sector += event->bytes / SECTOR_BYTES;
        rest.event.bytes -= event->bytes;
        rest.is_rest = true;
        pending__at(pending, bio)->event.bytes = event->bytes;
        pending__put(pending, stage, pending__new(pending, rest));
    }
    return bio;
}

static int by_time(const void *a, const void *b, void *pending)
{
    return blk_event__by_time(&pending__at(pending, *(const u32 *)a)->event,
                              &pending__at(pending, *(const u32 *)b)->event);
}

void pending__take_all(struct pending_table *pending, io_numbers *all)
{
    const struct io_list *list;

    idmap_each(list, &pending->lists) {
        for (u32 at = list->first; at && !pending->err; at = pending__at(pending, at)->next)
            pending->err = vec_push(all, at);
    }
    idmap__free(&pending->lists);
    pending->bio_count = 0;
    if (all->count)
        qsort_r(all->items, all->count, sizeof(*all->items), by_time, pending);
}
