/* Writes requests as blktrace's events Q, G, D and C, in one stream and in order of time. */
#include "base/buffer.h"
#include "base/log.h"
#include "base/units.h"
#include "formats/blktrace/blktrace.h"
#include "formats/exporting.h"
#include "query/table.h"

#define COLUMNS                                                                                    \
    "time_ns,disk_slot,op_number,flag_bits,errno,sector,bytes,device_ns,latency_ns,tid,thread,"    \
    "submitter_tid,submitter"
enum {
    TIME,
    DISK_SLOT,
    OP,
    FLAGS,
    ERRNO,
    SECTOR,
    BYTES,
    DEVICE,
    LATENCY,
    TID,
    THREAD,
    SUBMITTER_TID,
    SUBMITTER
};

struct blk_writer {
    const struct export_job *job;
    struct buffer out;
    VEC(struct blk_record) due; /* a heap of the events still to come, the earliest on top */
    u32 arrivals;               /* in `sequence` while they wait, to break ties */
    struct idmap sequences, named;
    u64 untimed, remote;
};

static bool is_before(const struct blk_record *a, const struct blk_record *b)
{
    return a->time_ns != b->time_ns ? a->time_ns < b->time_ns
                                    : (s32)(a->sequence - b->sequence) < 0;
}

static int schedule(struct blk_writer *writer, struct blk_record record, u32 action, u64 delay_ns)
{
    size_t at = writer->due.count;

    record.action |= action;
    record.time_ns += delay_ns;
    record.sequence = writer->arrivals++;
    if (vec_push(&writer->due, record))
        return -ENOMEM;
    for (; at && is_before(&record, &writer->due.items[(at - 1) / 2]); at = (at - 1) / 2)
        writer->due.items[at] = writer->due.items[(at - 1) / 2];
    writer->due.items[at] = record;
    return 0;
}

static struct blk_record take_earliest(struct blk_writer *writer)
{
    struct blk_record *heap = writer->due.items, earliest = heap[0];
    size_t count = --writer->due.count, at = 0;

    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && is_before(&heap[child + 1], &heap[child]);
        if (!is_before(&heap[child], &heap[count]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    return earliest;
}

static int write_until(struct blk_writer *writer, u64 time_ns)
{
    while (writer->due.count && writer->due.items[0].time_ns <= time_ns) {
        struct blk_record record = take_earliest(writer);
        u32 *sequence = idmap__put(&writer->sequences, record.device);

        if (!sequence)
            return fail_memory();
        record.sequence = ++*sequence;
        buffer__add(&writer->out, (const char *)&record, sizeof(record));
    }
    return buffer__flush(&writer->out, writer->job->stream);
}

static void write_note(struct blk_writer *writer, struct blk_record like, enum blk_note note,
                       const void *payload, u16 size)
{
    const struct blk_record record = {
        .magic = like.magic,
        .time_ns = like.time_ns,
        .action = BLK_IS_NOTE << BLK_CATEGORY_SHIFT | note,
        .pid = like.pid,
        .device = like.device,
        .payload_size = size,
    };

    buffer__add(&writer->out, (const char *)&record, sizeof(record));
    buffer__add(&writer->out, payload, size);
}

static int introduce(struct blk_writer *writer, const struct blk_record *record, const char *thread)
{
    bool is_first = !writer->named.count, *named = idmap__put(&writer->named, record->pid);
    char name[BLK_NAME_SIZE] = "";
    s64 start_ns, wall_ns;

    if (!named)
        return fail_memory();
    reader__start(session__reader(writer->job->query.session, 0), &start_ns, &wall_ns);
    if (is_first && wall_ns) {
        u64 now_ns = (u64)wall_ns + record->time_ns - (u64)start_ns;

        write_note(writer, *record, BLK_NOTE_WALL_CLOCK,
                   (u32[]){now_ns / NS_PER_S, now_ns % NS_PER_S}, 8);
    }
    if (*named || !thread)
        return 0;
    *named = true;
    /* blkparse prints names as they are. */
    for (size_t i = 0; i < sizeof(name) - 1 && thread[i]; i++)
        name[i] = (char)(thread[i] >= ' ' && thread[i] <= '~' ? thread[i] : '?');
    write_note(writer, *record, BLK_NOTE_PROCESS, name, sizeof(name));
    return 0;
}

static u32 categories_of(const struct cell *row)
{
    static const u16 by_op[OP_COUNT] = {
        [OP_READ] = BLK_IS_READ,
        [OP_WRITE] = BLK_IS_WRITE,
        [OP_DISCARD] = BLK_IS_WRITE | BLK_IS_DISCARD,
        [OP_FLUSH] = BLK_IS_READ | BLK_IS_FLUSH,
    };

    return (u32)(BLK_IS_FS | by_op[row[OP].number] | blk_categories__of(row[FLAGS].number))
           << BLK_CATEGORY_SHIFT;
}

static int add_request(void *context, const struct cell *row)
{
    struct blk_writer *writer = context;
    const u16 flags = row[FLAGS].number;
    const size_t slot = row[DISK_SLOT].number;
    const struct disk_record *disk =
        slot ? session__disk_at(writer->job->query.session, slot - 1) : NULL;
    const bool by_origin = row[TID].kind;
    struct blk_record record = {
        .magic = BLK_MAGIC | 7,
        .time_ns = export_job__clock(writer->job, row[TIME].number),
        .sector = row[SECTOR].number,
        /* With a size, the tools would take an unknown operation for a read. */
        .bytes = row[OP].number == OP_OTHER ? 0 : row[BYTES].number,
        .action = categories_of(row),
        .pid = row[by_origin ? TID : SUBMITTER_TID].number,
        .device = disk && disk->device ? disk->device : slot,
    };
    const u32 queue = BLK_IS_QUEUE << BLK_CATEGORY_SHIFT;

    if (flags & REQUEST_REMOTE) {
        writer->remote++;
        return 0;
    }
    writer->untimed += !row[LATENCY].kind;
    if (!row[LATENCY].kind)
        return 0;
    int err = write_until(writer, record.time_ns)
                  ?: introduce(writer, &record, row[by_origin ? THREAD : SUBMITTER].text);

    if (!err && !(flags & REQUEST_START_UNSEEN))
        err = schedule(writer, record, queue | BLK_QUEUE, 0)
                  ?: schedule(writer, record, queue | BLK_GET_REQUEST, 0);
    if (!err && !(flags & (REQUEST_NOT_ISSUED | REQUEST_ISSUE_UNSEEN)))
        err = schedule(writer, record, BLK_IS_ISSUE << BLK_CATEGORY_SHIFT | BLK_ISSUE,
                       row[LATENCY].number - row[DEVICE].number);
    record.error = (u16)-row[ERRNO].number;
    if (!err && !(flags & REQUEST_UNFINISHED))
        err = schedule(writer, record, BLK_IS_COMPLETE << BLK_CATEGORY_SHIFT | BLK_COMPLETE,
                       row[LATENCY].number);
    return err;
}

static int export_blktrace(const struct export_job *job)
{
    struct blk_writer writer = {job, .sequences = IDMAP(u32), .named = IDMAP(bool)};
    int err = export_job__check_requests(job, "blktrace");

    err = err ? err : view__each("requests", COLUMNS, &job->query, add_request, &writer);
    err = err ? err : write_until(&writer, UINT64_MAX);
    if (!err && writer.untimed)
        log__warn("left out %s requests whose times are unknown",
                  units__count(writer.untimed).text);
    if (!err && writer.remote)
        log__warn("left out %s requests to remote mounts, which have no sectors",
                  units__count(writer.remote).text);
    buffer__free(&writer.out);
    vec_free(&writer.due);
    idmap__free(&writer.sequences);
    idmap__free(&writer.named);
    return err ? err : export_job__warn_of_losses(job);
}

const struct exporter blktrace_exporter = {
    .name = "blktrace",
    .help = "block requests, for blkparse, btt and iowatcher",
    .binary = true,
    .run = export_blktrace,
};
