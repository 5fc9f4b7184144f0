#include "diskio/record/recorder.h"

#include <stdint.h>

#include "diskio/record/remote/remote.h"
#include "probe/trigger.h"
#include "result/held_ids.h"
#include "result/writer.h"

#define MAX_INFERRED_ORIGINS 50000
/* A shorter time between a bio and its request is just the block layer's own work. */
#define SHORTEST_THROTTLE_NS (100 * NS_PER_US)
/* Reading the clock takes longer than this. The bits below would be a sixth of a request's size. */
#define GRAIN_NS 16

void recorder__init(struct recorder *recorder, struct writer *writer,
                    u64 (*disk_id)(void *context, u32 device), void *context)
{
    *recorder = (struct recorder){writer, disk_id, context, .inferred = IDMAP(u64)};
    origin_lists__init(&recorder->lists);
    journal_attribution__init(&recorder->attribution);
}

void recorder__free(struct recorder *recorder)
{
    origin_lists__free(&recorder->lists);
    journal_attribution__free(&recorder->attribution);
    idmap__free(&recorder->inferred);
    vec_free(&recorder->waiting);
    vec_free(&recorder->fs_events);
    vec_free(&recorder->expanded);
    vec_free(&recorder->merged);
    vec_free(&recorder->columns);
}

static u64 make_origin(struct recorder *recorder, struct origin_record origin)
{
    u64 hash = hash_add(
        hash_add(hash_add(origin.cause | origin.atime << 7, origin.task << 8), origin.stack),
        origin.file);

    if (recorder->inferred.count >= MAX_INFERRED_ORIGINS ||
        writer__has_forgotten(recorder->writer, NULL, &recorder->era))
        idmap__free(&recorder->inferred);
    u64 *id = idmap__put(&recorder->inferred, hash_add(hash, origin.task));

    if (id && !*id) {
        *id = origin.id = writer__new_id(recorder->writer);
        origin = origin_record__unpack(origin);
        writer__add(recorder->writer, &origin_type, &origin);
    }
    return id ? *id : 0;
}

/* The values of blk_status_t that have kept their meaning since Linux 5.10. */
static u8 errno_of(s16 status)
{
    static const u8 errors[] = {0,       EOPNOTSUPP, ETIMEDOUT, ENOSPC, ENOLINK, EREMOTEIO, EBADE,
                                ENODATA, EILSEQ,     ENOMEM,    EIO,    EREMCHG, EAGAIN,    EBUSY};

    if (status < 0)
        return -status <= 255 ? -status : EIO;
    return (size_t)status < ARRAY_SIZE(errors) ? errors[status] : EIO;
}

/*
 * The kernel's allocation time can be early, since it is cached for a whole plug and requests are
 * allocated in batches; and it is 0 with statistics off. The bio's own time bounds it.
 */
static void set_times(struct request_record *record, const struct io *io, u64 end_ns)
{
    bool has_no_issue =
        io->state & IO_BIO_BASED || (!io->issued_ns && io->flags & REQUEST_ISSUE_UNSEEN);
    u64 start = MAX(io->queued_ns, io->allocated_ns) / GRAIN_NS * GRAIN_NS;
    u64 issued = has_no_issue ? start : io->issued_ns ? io->issued_ns : end_ns;

    issued -= issued % GRAIN_NS;
    end_ns -= end_ns % GRAIN_NS;
    if (!io->issued_ns && !has_no_issue)
        record->flags |= io->queued_ns ? REQUEST_NOT_ISSUED : REQUEST_BAD_TIME;
    start = start ? MIN(start, issued) : issued;
    record->time_ns = (s64)start;
    if (end_ns < issued)
        record->flags |= REQUEST_BAD_TIME;
    if (record->flags & REQUEST_BAD_TIME)
        return;
    record->queue_ns = issued - start;
    record->device_ns = end_ns - issued;
    if (io->queued_ns && start >= io->queued_ns + SHORTEST_THROTTLE_NS)
        record->throttle_ns = start - io->queued_ns;
    if (io->flags & REQUEST_REMOTE) {
        record->reply_ns = MIN(io->reply_ns, record->queue_ns);
    } else if (io->held_ns) {
        record->throttle_ns += io->held_ns;
        record->flags |= REQUEST_CGROUP_THROTTLED;
    }
}

static u64 sector_of(const struct io *io)
{
    return io->op == OP_FLUSH || io->flags & REQUEST_REMOTE || io->sector == ~0ULL ? 0 : io->sector;
}

static void set_remote_fields(struct recorder *recorder, struct request_record *record,
                              const struct io *io)
{
    record->command = remote__command(recorder->remote, io);
    if (io->server && !(io->flags & REQUEST_UNFINISHED))
        remote__note_server(recorder->remote, io);
    record->syscall = io->syscall;
    record->retransmissions = io->requeues;
    record->requeues = 0;
    record->sent_bytes = io->sent_bytes;
    record->received_bytes = io->received_bytes;
}

static void write_request(struct recorder *recorder, const struct request_event *event,
                          const struct origin_part *largest, struct request_record *record)
{
    const struct io *io = &event->io;

    record->disk = recorder->disk_id(recorder->context, io->device);
    if (!record->disk)
        return;
    record->sector = sector_of(io);
    record->bytes = io->part.bytes;
    record->flags = io->flags;
    record->op = io->op;
    record->error = errno_of(io->status);
    record->requeues = io->requeues;
    record->bios = io->bios;
    record->cpu = io->cpu;
    record->submitter = io->submitter;
    record->origin = largest->origin;
    if (largest->offset) {
        record->flags |= REQUEST_HAS_OFFSET;
        record->offset_base = (s64)(largest->offset - 1 - record->sector * SECTOR_BYTES);
    }
    if (io->flags & REQUEST_REMOTE)
        set_remote_fields(recorder, record, io);
    set_times(record, io, event->completed_ns);
    writer__add(recorder->writer, &request_type, record);
    trigger__offer_request(recorder->trigger, record);
}

static int merge_part(struct recorder *recorder, struct origin_part part)
{
    vec_each(known, &recorder->merged) {
        if (known->origin == part.origin) {
            known->bytes += part.bytes;
            return 0;
        }
    }
    return vec_push(&recorder->merged, part);
}

/* Splits the bytes by weight. A flush has none to split, and goes to the first owner. */
static int merge_pending(struct recorder *recorder, const struct origin_part *part,
                         const struct request_event *event)
{
    struct shares owners = journal_attribution__owners(&recorder->attribution, part->origin, event);
    struct origin_record origin = {.cause = PENDING_CAUSE(part->origin)};
    u64 weight_left = 0, bytes_left = part->bytes;
    int err = 0;

    if (!owners.count)
        return merge_part(
            recorder, (struct origin_part){make_origin(recorder, origin), .bytes = part->bytes});
    for (size_t i = 0; i < owners.count; i++)
        weight_left += owners.items[i].weight;
    for (size_t i = 0; !err && weight_left && (bytes_left || !i); i++) {
        const struct share *owner = &owners.items[i];
        u32 bytes = bytes_left * owner->weight / weight_left;

        origin = (struct origin_record){.task = owner->task,
                                        .stack = owner->stack,
                                        .file = owner->file,
                                        .cause = origin.cause,
                                        .basis = BASIS_INFERRED,
                                        .atime = owner->atime};
        if (bytes || !part->bytes)
            err = merge_part(recorder,
                             (struct origin_part){make_origin(recorder, origin), .bytes = bytes});
        bytes_left -= bytes;
        weight_left -= owner->weight;
    }
    return err;
}

static int list_parts(struct recorder *recorder, struct request_record *record)
{
    size_t count = recorder->merged.count;

    if (count < 2)
        return 0;
    if (vec_reserve(&recorder->columns, 3 * count))
        return -ENOMEM;
    u64 *origins = recorder->columns.items, *bytes = origins + count, *offsets = bytes + count;

    for (size_t i = 0; i < count; i++) {
        origins[i] = recorder->merged.items[i].origin;
        bytes[i] = recorder->merged.items[i].bytes;
        offsets[i] = recorder->merged.items[i].offset;
    }
    record->part_origins = (struct list){origins, count};
    record->part_bytes = (struct list){bytes, count};
    record->part_offsets = (struct list){offsets, count};
    return 0;
}

/* Without memory for its parts the request is still written, with no origin. */
static void resolve_request(struct recorder *recorder, const struct request_event *event)
{
    struct request_record record = {0};
    struct origin_part largest = {0};

    recorder->expanded.count = recorder->merged.count = 0;
    int err = origin_lists__expand(&recorder->lists, &event->io.part, &recorder->expanded);

    vec_each(part, &recorder->expanded) {
        if (!err)
            err = part->origin & PENDING_BIT ? merge_pending(recorder, part, event)
                                             : merge_part(recorder, *part);
    }
    err = err ? err : list_parts(recorder, &record);
    vec_each(part, &recorder->merged) {
        if (!err && (part == recorder->merged.items || part->bytes > largest.bytes))
            largest = *part;
    }
    recorder->dropped += err != 0;
    write_request(recorder, event, &largest, &record);
}

static int take_request(struct recorder *recorder, const struct request_event *event)
{
    if (!event->io.part.list && !(event->io.part.origin & PENDING_BIT))
        write_request(recorder, event, &event->io.part, &(struct request_record){0});
    else if (vec_push(&recorder->waiting, *event))
        resolve_request(recorder, event);
    return 0;
}

static int take_stall(struct recorder *recorder, const struct fs_event *event)
{
    struct origin_record origin = {.task = event->task,
                                   .stack = event->stack,
                                   .file = event->file,
                                   .cause = CAUSE_WRITEBACK,
                                   .basis = BASIS_EXACT};
    struct stall_record stall = {(s64)event->time_ns, event->duration_ns,
                                 make_origin(recorder, origin)};

    writer__add(recorder->writer, &stall_type, &stall);
    return 0;
}

void recorder__take(void *context, const void *event, UNUSED size_t size)
{
    struct recorder *recorder = context;
    u32 kind = *(const u32 *)event;
    int err = kind == EVENT_REQUEST       ? take_request(recorder, event)
              : kind == EVENT_ORIGIN_LIST ? origin_lists__take(&recorder->lists, event)
              : kind == EVENT_STALL
                  ? take_stall(recorder, event)
                  : vec_push(&recorder->fs_events, *(const struct fs_event *)event);

    recorder->dropped += err != 0;
}

static int by_time(const void *a, const void *b)
{
    return COMPARE(((const struct fs_event *)a)->time_ns, ((const struct fs_event *)b)->time_ns);
}

static int by_completion(const void *a, const void *b)
{
    return COMPARE(((const struct request_event *)a)->completed_ns,
                   ((const struct request_event *)b)->completed_ns);
}

/* Events and requests are taken in turn, so that no request is blamed on a later change. */
void recorder__settle(struct recorder *recorder, u64 horizon_ns)
{
    size_t fs_events = 0, requests = 0;

    vec_sort(&recorder->fs_events, by_time);
    vec_sort(&recorder->waiting, by_completion);
    for (;;) {
        u64 event_ns = fs_events < recorder->fs_events.count
                           ? recorder->fs_events.items[fs_events].time_ns
                           : ~0ULL;
        u64 request_ns = requests < recorder->waiting.count
                             ? recorder->waiting.items[requests].completed_ns
                             : ~0ULL;

        if (MIN(event_ns, request_ns) >= horizon_ns)
            break;
        if (event_ns <= request_ns)
            recorder->dropped +=
                journal_attribution__take(&recorder->attribution,
                                          &recorder->fs_events.items[fs_events++]) != 0;
        else
            resolve_request(recorder, &recorder->waiting.items[requests++]);
    }
    vec_drop_front(&recorder->fs_events, fs_events);
    vec_drop_front(&recorder->waiting, requests);
    origin_lists__age(&recorder->lists, (s64)MIN(horizon_ns, (u64)INT64_MAX));
}

static void hold_origin(struct held_ids *held, u64 task, u64 stack, u64 file)
{
    held_ids__add(held, task);
    held_ids__add(held, stack_id__untagged(stack));
    held_ids__add(held, file);
}

/* A quiet volume's metadata can be written minutes after its change. */
static void hold_share(void *held, const struct share *share)
{
    hold_origin(held, share->task, share->stack, share->file);
}

void recorder__hold(const struct recorder *recorder, struct held_ids *held)
{
    vec_each(event, &recorder->fs_events)
        hold_origin(held, event->task, event->stack, event->file);
    journal_attribution__each_held(&recorder->attribution, hold_share, held);
    origin_lists__hold(&recorder->lists, held);
}

/* It starts when its request will, and who is to blame for a commit is not known before its end. */
void recorder__stuck(struct recorder *recorder, const struct io *io, s64 now_ns, u8 flags,
                     s64 waited_ns)
{
    u64 origin = origin_lists__first(&recorder->lists, &io->part);
    struct request_record request = {0};

    set_times(&request, io, now_ns);
    struct stuck_record stuck = {
        .time_ns = now_ns,
        .age_ns = MAX(now_ns - request.time_ns, 0),
        .kind = STUCK_REQUEST,
        .flags = flags,
        .count = 1,
        .disk = recorder->disk_id(recorder->context, io->device),
        .sector = sector_of(io),
        .bytes = io->part.bytes,
        .op = io->op,
        .origin = origin,
    };

    if (!stuck.disk)
        return;
    if (io->flags & REQUEST_REMOTE)
        stuck.command = remote__command(recorder->remote, io);
    if (origin & PENDING_BIT)
        stuck.origin =
            make_origin(recorder, (struct origin_record){.cause = PENDING_CAUSE(origin)});
    writer__add(recorder->writer, &stuck_type, &stuck);
    trigger__offer_stuck(recorder->trigger, &stuck, waited_ns);
}

static bool any_request_on(u32 device, const struct io *ios, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (ios[i].device == device && ios[i].state & IO_IS_REQUEST)
            return true;
    }
    return false;
}

static void count_empty_write(struct recorder *recorder, u32 device, u64 end_ns)
{
    struct unrecorded_record record = {.time_ns = (s64)end_ns,
                                       .disk = recorder->disk_id(recorder->context, device),
                                       .op = OP_WRITE,
                                       .empty_writes = 1};

    if (record.disk)
        writer__add(recorder->writer, &unrecorded_type, &record);
}

/* An empty write that no request holds up is over, though the kernel ran no hook at its end. */
void recorder__leftovers(struct recorder *recorder, const struct io *ios, size_t count, u64 end_ns)
{
    for (size_t i = 0; i < count; i++) {
        struct request_event event = {EVENT_REQUEST, .completed_ns = end_ns, .io = ios[i]};

        event.io.flags |= REQUEST_UNFINISHED;
        if (io__is_empty_write(&event.io) && !io__is_on_short_path(&event.io) &&
            !any_request_on(event.io.device, ios, count))
            count_empty_write(recorder, event.io.device, end_ns);
        else
            resolve_request(recorder, &event);
    }
}
