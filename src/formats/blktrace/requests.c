/*
 * Puts requests together from events. Merges need no bookkeeping: an issue takes in whatever waits
 * within its sectors. A trace may have any subset of the kinds of event, so what an event means
 * depends on which other kinds its disk shows.
 */
#include "formats/blktrace/assembly.h"

/* A driver that gives a request back gets it again sooner than this. */
#define LONGEST_RETRY_NS NS_PER_S
/* Of the sectors between a request's known bios, so many are searched for more. */
#define MOST_SEARCHED_SECTORS 16384

/* Going backwards, pairs each issue (or without those, each insert) with an end, if one is left. */
static int mark_endless(struct blk_trace *trace)
{
    struct idmap ends = IDMAP(u64);
    int err = 0;

    for (size_t i = trace->events.count; !err && i--;) {
        struct blk_event *event = &trace->events.items[i];
        bool has_issues = trace->disks.items[event->disk].actions & 1 << BLK_ISSUE;
        u64 key = hash_add(blk_event__key(event), event->bytes), *count;

        if (event->action == BLK_COMPLETE || event->action == BLK_REQUEUE) {
            if ((count = idmap__put(&ends, key)))
                ++*count;
            else
                err = fail_memory();
        } else if (event->action == (has_issues ? BLK_ISSUE : BLK_INSERT)) {
            count = idmap__find(&ends, key);
            event->endless = !count;
            if (count && !--*count)
                idmap__remove(&ends, key);
        }
    }
    idmap__free(&ends);
    return err;
}

static void queue(struct assembly *assembly, const struct blk_event *event)
{
    struct pending_table *pending = &assembly->pending;
    u32 known = pending__peek(pending, STAGE_QUEUED, event);
    bool all_move_on =
        shows(assembly, event, SHOWS_REQUESTS) ||
        (shows(assembly, event, 1 << BLK_GET_REQUEST) && shows(assembly, event, SHOWS_MERGES));

    /* Some kernels announce the rest of a split bio again. */
    if (known && io_at(assembly, known)->is_rest) {
        io_at(assembly, known)->is_rest = false;
        return;
    }
    if (known && !all_move_on)
        pending__put(pending, STAGE_PARKED, pending__remove(pending, known));
    pending__put(pending, STAGE_QUEUED,
                 pending__new(pending, (struct pending_io){*event, .start_seen = true}));
}

/* A bio gets a request of its own, or joins another's. */
static void allocate(struct assembly *assembly, const struct blk_event *event)
{
    struct pending_table *pending = &assembly->pending;
    u32 bio = pending__take_bio(pending, STAGE_QUEUED, event);
    bool merges = 1 << event->action & SHOWS_MERGES;

    /* Either two requests merge, whose bios are known; or an insert will show the whole. */
    if (!bio && merges &&
        (shows(assembly, event, 1 << BLK_QUEUE) ||
         (shows(assembly, event, SHOWS_REQUESTS) &&
          pending__peek(pending, STAGE_ALLOCATED, event)) ||
         (shows(assembly, event, 1 << BLK_INSERT) && !shows(assembly, event, SHOWS_BIOS))))
        return;
    bio = bio ?: pending__new(pending, (struct pending_io){*event});
    struct pending_io *io = io_at(assembly, bio);

    io->event.time_ns = event->time_ns;
    io->event.action = event->action;
    io->start_seen = !merges;
    pending__put(pending, STAGE_ALLOCATED, bio);
}

/* The earlier I/O that this event repeats, since the two have only one end between them. */
static u32 find_repeated(struct assembly *assembly, enum stage stage, const struct blk_event *event)
{
    struct pending_table *pending = &assembly->pending;
    u32 number = pending__find_size(pending, pending__peek(pending, stage, event), event);
    const struct pending_io *io = io_at(assembly, number);
    bool partly_done = io->bytes > io->event.bytes;

    /* Without completions, only the lack of a bio of its own shows a repeat. */
    if (!shows(assembly, event, 1 << BLK_COMPLETE | SHOWS_BIOS))
        return NO_IO;
    return io->event.endless || partly_done ? number : NO_IO;
}

/* An insert stands for the allocation where nothing earlier is shown. It recurs after a requeue. */
static void insert(struct assembly *assembly, const struct blk_event *event)
{
    struct pending_table *pending = &assembly->pending;
    bool has_issues = shows(assembly, event, 1 << BLK_ISSUE);

    if (shows(assembly, event, SHOWS_BIOS))
        return;
    u32 number = pending__peek(pending, STAGE_REQUEUED, event);

    if (number && !has_issues)
        pending__put(pending, STAGE_ISSUED, pending__remove(pending, number));
    if (number || (has_issues && find_repeated(assembly, STAGE_ISSUED, event)))
        return;
    if (!has_issues && (number = find_repeated(assembly, STAGE_ALLOCATED, event)))
        io_at(assembly, number)->event.endless = event->endless;
    else
        allocate(assembly, event);
}

static u32 take_any_bio(struct assembly *assembly, const struct blk_event *event)
{
    return pending__take_bio(&assembly->pending, STAGE_ALLOCATED, event)
               ?: pending__take_bio(&assembly->pending, STAGE_QUEUED, event);
}

/* Makes a request of the bios that wait within the event's sectors. It begins with the first. */
static u32 gather(struct assembly *assembly, const struct blk_event *event)
{
    struct pending_io request = {*event, .is_request = true, .bytes = event->bytes,
                                 .sector = event->sector};
    struct blk_event rest = *event;
    bool discards = blk_event__op(event) == OP_DISCARD;
    u32 last = NO_IO, searched = 0;

    do {
        u32 number = take_any_bio(assembly, &rest);
        struct pending_io *bio = io_at(assembly, number);
        u32 step = number ? bio->event.bytes : SECTOR_BYTES;

        if (!number &&
            (discards || !assembly->pending.bio_count || searched++ == MOST_SEARCHED_SECTORS))
            break;
        rest.sector += step / SECTOR_BYTES;
        rest.bytes -= MIN(step, rest.bytes);
        if (!number)
            continue;
        if (bio->start_seen &&
            (!request.start_seen || bio->event.time_ns < request.event.time_ns)) {
            request.event.time_ns = bio->event.time_ns;
            request.event.cpu = bio->event.cpu;
            request.start_seen = true;
        }
        request.event.categories |= bio->event.categories & (BLK_IS_FLUSH | BLK_IS_FUA);
        bio->next = NO_IO;
        *(last ? &io_at(assembly, last)->next : &request.bios) = number;
        last = number;
    } while (rest.bytes && !assembly->pending.err);
    /* One discard can hold ranges that lie apart, and no event says which. */
    if (discards && request.bios)
        assembly->disks[event->disk].unclaimed_discard_bytes += rest.bytes;
    return pending__new(&assembly->pending, request);
}

/* The kernel makes a flush itself, for the empty writes that wait. The first is its origin. */
static void adopt_empty_write(struct assembly *assembly, u32 flush)
{
    struct pending_table *pending = &assembly->pending;
    const struct blk_event write = {.disk = io_at(assembly, flush)->event.disk,
                                    .categories = BLK_IS_WRITE};
    u32 bio = pending__peek(pending, STAGE_ALLOCATED, &write)
                  ?: pending__peek(pending, STAGE_QUEUED, &write);

    if (blk_event__op(&io_at(assembly, flush)->event) != OP_FLUSH || io_at(assembly, flush)->bios)
        return;
    io_at(assembly, flush)->start_seen =
        io_at(assembly, flush)->issue_seen && shows(assembly, &write, SHOWS_BIOS);
    if (!bio)
        return;
    u32 copy = pending__new(pending, (struct pending_io){io_at(assembly, bio)->event});

    io_at(assembly, flush)->bios = copy;
    io_at(assembly, bio)->flushed = true;
    while (!shows(assembly, &write, 1 << BLK_COMPLETE) && (bio = take_any_bio(assembly, &write))) {
        assembly->disks[write.disk].empty_writes++;
        pending__drop(pending, bio);
    }
}

/* A request that brings no bio may be one that was given back, with no event to say so. */
static u32 reissue_or_gather(struct assembly *assembly, const struct blk_event *event)
{
    u32 number = gather(assembly, event);
    bool could_have_bios = event->bytes || shows(assembly, event, 1 << BLK_COMPLETE);
    u32 earlier = io_at(assembly, number)->bios || !could_have_bios
                      ? NO_IO
                      : find_repeated(assembly, STAGE_ISSUED, event);
    struct pending_io *request = io_at(assembly, earlier);

    if (!earlier)
        return number;
    pending__drop(&assembly->pending, number);
    request->requeues++;
    /* It may as well have ended unseen, so the long wait is no fact. */
    if (!request->start_seen && event->time_ns - request->issued_ns > LONGEST_RETRY_NS)
        request->event.time_ns = event->time_ns;
    return pending__remove(&assembly->pending, earlier);
}

static void issue(struct assembly *assembly, const struct blk_event *event)
{
    u32 number = pending__take(&assembly->pending, STAGE_REQUEUED, event)
                     ?: reissue_or_gather(assembly, event);
    struct pending_io *request = io_at(assembly, number);

    request->issued_ns = event->time_ns;
    request->issue_seen = true;
    request->event.endless = event->endless;
    adopt_empty_write(assembly, number);
    pending__put(&assembly->pending, STAGE_ISSUED, number);
}

/* Of like requests the oldest ends first, unless one will never end and it has long been there. */
static u32 take_issued(struct assembly *assembly, const struct blk_event *event)
{
    struct pending_table *pending = &assembly->pending;
    u32 first = pending__peek(pending, STAGE_ISSUED, event);
    u32 number = pending__find_size(pending, first, event);
    struct pending_io *oldest = io_at(assembly, number);
    u32 next =
        number && oldest->event.endless ? pending__find_size(pending, oldest->next, event) : NO_IO;

    if (next && io_at(assembly, next)->issued_ns - oldest->issued_ns > LONGEST_RETRY_NS) {
        /* It stays, out of the way of later searches. */
        pending__put(pending, STAGE_PARKED, pending__remove(pending, number));
        return pending__remove(pending, next);
    }
    if (next)
        io_at(assembly, next)->event.endless = true;
    return pending__remove(pending, number ?: first);
}

/* The request that an event ends, or gives back. Its issue may be missing from the trace. */
static u32 take_request(struct assembly *assembly, const struct blk_event *event)
{
    struct pending_table *pending = &assembly->pending;
    u32 number = take_issued(assembly, event) ?: pending__take(pending, STAGE_REQUEUED, event);
    struct blk_event whole = *event;

    if (number)
        return number;
    u32 bio = pending__best(pending, STAGE_ALLOCATED, event);

    /* Alone, an event without data ends an empty write, or the flushes around an earlier write. */
    if (!event->bytes && (is_empty_write(event) || !(event->categories & BLK_IS_FLUSH)) &&
        (is_empty_write(event) || !(bio || pending__peek(pending, STAGE_QUEUED, event))))
        return NO_IO;
    whole.bytes = MAX(event->bytes, bio ? io_at(assembly, bio)->event.bytes : 0);
    number = gather(assembly, &whole);
    adopt_empty_write(assembly, number);
    /* A stacked disk has no queue: its bios are in the device at once. */
    if (assembly->trace->disks.items[event->disk].stacked &&
        !shows(assembly, event, 1 << BLK_ISSUE | 1 << BLK_GET_REQUEST)) {
        io_at(assembly, number)->issue_seen = io_at(assembly, number)->start_seen;
        io_at(assembly, number)->issued_ns = io_at(assembly, number)->event.time_ns;
    }
    return number;
}

/* A write with flushes around it completes once more, without data but with its sector. */
static bool completed_before(struct assembly *assembly, const struct blk_event *write)
{
    u64 key = hash_add(hash_add(write->disk, 0), write->sector);
    __auto_type recent = &assembly->recent_writes[(key >> 32) % RECENT_WRITES];
    bool found = recent->key == key && write->time_ns - recent->time_ns < LONGEST_RETRY_NS;

    if (write->bytes || found)
        *recent = (__typeof__(*recent)){write->bytes ? key : 0, write->time_ns};
    return found;
}

static void complete(struct assembly *assembly, const struct blk_event *event)
{
    u32 number = take_request(assembly, event);
    struct blk_event *rest = &io_at(assembly, number)->event;
    bool again = event->categories & BLK_IS_WRITE && completed_before(assembly, event);

    if (!number && is_empty_write(event)) {
        u32 bio = take_any_bio(assembly, event);

        assembly->disks[event->disk].empty_writes +=
            bio || (!again && !shows(assembly, event, SHOWS_BIOS));
        pending__drop(&assembly->pending, bio);
    }
    if (!number)
        return;
    rest->error = rest->error ?: event->error;
    if (event->bytes >= rest->bytes) {
        request_writer__add(&assembly->out, &assembly->pending, number, event->time_ns, 0);
        return;
    }
    rest->sector += event->bytes / SECTOR_BYTES;
    rest->bytes -= event->bytes;
    pending__put(&assembly->pending, STAGE_ISSUED, number);
}

static void follow(struct assembly *assembly, const struct blk_event *event)
{
    u32 number;

    if (event->action == BLK_QUEUE) {
        queue(assembly, event);
    } else if (event->action == BLK_INSERT) {
        insert(assembly, event);
    } else if (event->action == BLK_ISSUE) {
        issue(assembly, event);
    } else if (event->action == BLK_COMPLETE) {
        complete(assembly, event);
    } else if (event->action != BLK_REQUEUE) {
        allocate(assembly, event);
    } else if ((number = take_request(assembly, event))) {
        io_at(assembly, number)->requeues++;
        pending__put(&assembly->pending, STAGE_REQUEUED, number);
    }
}

int blk_requests__write(struct blk_trace *trace, struct writer *writer, const u64 *disk_ids,
                        const u64 *task_ids)
{
    struct assembly assembly = {trace, .out = {trace, writer, disk_ids, task_ids, IDMAP(u64)},
                                .disks = calloc(trace->disks.count, sizeof(struct disk_state))};
    size_t count = trace->events.count;
    int *err = &assembly.pending.err;

    if (!pending__init(&assembly.pending))
        *err = assembly.disks ? mark_endless(trace) : fail_memory();
    for (size_t i = 0; !*err && i < count; i++)
        follow(&assembly, &trace->events.items[i]);
    if (!*err && count)
        assembly__write_unfinished(&assembly, trace->events.items[count - 1].time_ns);
    free(assembly.disks);
    pending__free(&assembly.pending);
    request_writer__free(&assembly.out);
    return *err;
}
