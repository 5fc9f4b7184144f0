/* Holds the events of a trace's files, and writes what a result says about them. */
#include <stdint.h>
#include <string.h>

#include "base/device.h"
#include "base/log.h"
#include "base/units.h"
#include "formats/blktrace/blktrace.h"
#include "platform/cpus.h"
#include "result/records/block.h"
#include "result/records/core.h"
#include "result/records/definitions.h"
#include "result/writer.h"

#define MAX_EVENTS 50000000
#define MAX_TASKS 1000000
#define MAX_DISKS 1024
#define MAX_REMAPS 16384
#define MAX_EVENT_NS (1ULL << 62)
#define MAX_SPAN_NS (366ULL * 24 * 3600 * NS_PER_S)
#define TOPIC "blktrace"

struct sequence {
    u32 low, high;
    u64 count;
};

long blk_trace__task(struct blk_trace *trace, u32 pid, const char *name)
{
    struct blk_task task = {pid};

    if (name)
        memcpy(task.name, name, strnlen(name, BLK_NAME_SIZE - 1));
    long place = pool__add(&trace->task_keys, &task, sizeof(task));

    if (place >= MAX_TASKS)
        return fail(-E2BIG, "the trace has more than %d tasks", MAX_TASKS);
    return (size_t)place == trace->tasks.count && vec_push(&trace->tasks, task) ? -ENOMEM : place;
}

static long disk_of(struct blk_trace *trace, const struct blk_record *record)
{
    long place = pool__add(&trace->disk_keys, &record->device, sizeof(record->device));

    if (place >= MAX_DISKS)
        return fail(-E2BIG, "the trace has more than %d devices", MAX_DISKS);
    if (record->cpu >= MAX_CPUS)
        return fail(-EINVAL, "CPU %u is beyond the limit of %d", record->cpu, MAX_CPUS - 1);
    if (place < 0 || ((size_t)place == trace->disks.count &&
                      vec_push(&trace->disks, (struct blk_disk){record->device})))
        return -ENOMEM;
    trace->file_has_others |= trace->file_disk && trace->file_disk != (size_t)place + 1;
    trace->file_disk = place + 1;
    return place;
}

int blk_trace__count(struct blk_trace *trace, const struct blk_record *record)
{
    long disk = disk_of(trace, record);

    if (disk < 0)
        return (int)disk;
    trace->sequences.value_size = sizeof(struct sequence);
    struct sequence *sequence = idmap__put(&trace->sequences, disk * MAX_CPUS + record->cpu);

    if (!sequence)
        return fail_memory();
    sequence->low = sequence->count++ ? MIN(sequence->low, record->sequence) : record->sequence;
    sequence->high = MAX(sequence->high, record->sequence);
    return 0;
}

/* The kernel stores a negative errno in 16 bits. */
static u8 errno_of(u16 error)
{
    u16 positive = error > INT16_MAX ? (u16)-error : error;

    return positive <= UINT8_MAX ? positive : EIO;
}

int blk_trace__add(struct blk_trace *trace, const struct blk_record *record, const char *process,
                   u32 from)
{
    static const u32 wanted = 1 << BLK_QUEUE | 1 << BLK_BACK_MERGE | 1 << BLK_FRONT_MERGE |
                              1 << BLK_GET_REQUEST | 1 << BLK_REQUEUE | 1 << BLK_ISSUE |
                              1 << BLK_COMPLETE | 1 << BLK_INSERT;
    u32 action = record->action & 0xff, categories = record->action >> BLK_CATEGORY_SHIFT;

    if (action == BLK_REMAP && pool__count(&trace->remaps) < MAX_REMAPS)
        return pool__add(&trace->remaps, (u32[]){from, record->device}, 8) < 0 ? -ENOMEM : 0;
    trace->passthroughs += action == BLK_ISSUE && categories & BLK_IS_PASSTHROUGH;
    if (action > BLK_INSERT || !(wanted >> action & 1) || categories & BLK_IS_PASSTHROUGH)
        return 0;
    if (record->time_ns + BLK_MOST_NEGATIVE_NS >= MAX_EVENT_NS)
        return fail(-EINVAL, "its time, %llu ns, is impossible", record->time_ns);
    if (trace->events.count >= MAX_EVENTS)
        return fail(-E2BIG, "the trace has more than %s events; blkparse -w picks out a part",
                    units__count(MAX_EVENTS).text);
    /* These happen in an interrupt, to whatever task runs. */
    bool anonymous = action == BLK_COMPLETE || action == BLK_REQUEUE;
    long disk = disk_of(trace, record);
    long task = disk < 0 ? disk : blk_trace__task(trace, anonymous ? 0 : record->pid, process);

    if (task < 0)
        return (int)task;
    trace->disks.items[disk].actions |= 1 << action;
    return vec_push(&trace->events,
                    (struct blk_event){record->time_ns, record->sector, record->bytes,
                                       trace->events.count, task, disk, record->cpu, categories,
                                       action, errno_of(record->error)});
}

int blk_event__by_time(const void *a, const void *b)
{
    const struct blk_event *x = a, *y = b;

    return x->time_ns != y->time_ns ? COMPARE((s64)x->time_ns, (s64)y->time_ns)
                                    : COMPARE(x->order, y->order);
}

static struct units_text numbers_of(const struct blk_disk *disk)
{
    struct units_text numbers;

    snprintf(numbers.text, sizeof(numbers.text), "%u:%u", device__major(disk->device),
             device__minor(disk->device));
    return numbers;
}

static int define_disk(const struct blk_trace *trace, struct writer *writer, struct blk_disk *disk,
                       u64 id)
{
    struct units_text numbers = numbers_of(disk);
    VEC(char) lower = {0};
    int err = 0;

    vec_each(other, &trace->disks) {
        if (!err && other != disk &&
            pool__find(&trace->remaps, (u32[]){disk->device, other->device}, 8) >= 0)
            err = vec_append(&lower, other->name, strlen(other->name)) ?: vec_push(&lower, '\n');
    }
    disk->stacked = lower.count;
    if (lower.count)
        lower.items[lower.count - 1] = '\0';
    if (!err)
        err = writer__add(writer, &disk_type,
                          &(struct disk_record){id, disk->name, disk->device,
                                                disk->stacked ? DISK_STACKED : 0, numbers.text,
                                                lower.items, .node = -1});
    vec_free(&lower);
    return err;
}

/* blktrace knows a thread by its own id and name, and nothing of its process. */
static u64 define_task(struct writer *writer, const struct blk_task *task)
{
    u64 id = task->pid ? writer__new_id(writer) : 0;

    if (id)
        writer__add(
            writer, &task_type,
            &(struct task_record){id, task->pid, task->pid, TASK_IMPORTED, task->name, task->name});
    return id;
}

static void warn(struct writer *writer, s64 time_ns, const char *tally, u64 count, const char *what)
{
    char text[160];

    if (!count)
        return;
    snprintf(text, sizeof(text), "%s: %s", what, units__count(count).text);
    log__warn("%s", text);
    writer__add(writer, &tally_type, &(struct tally_record){time_ns, tally, count});
    writer__add(writer, &note_type, &(struct note_record){time_ns, NOTE_WARNING, TOPIC, text});
}

static u64 count_lost(const struct blk_trace *trace)
{
    const struct sequence *sequence;
    u64 lost = 0;

    idmap_each(sequence, &trace->sequences) {
        u64 expected = (u64)sequence->high - sequence->low + 1;

        lost += expected - MIN(expected, sequence->count);
    }
    return lost;
}

static bool has_any(const struct blk_trace *trace, u32 actions)
{
    vec_each(disk, &trace->disks) {
        if (disk->actions & actions)
            return true;
    }
    return false;
}

static void note_unavailable(struct writer *writer, s64 time_ns, const char *topic, const char *why)
{
    writer__add(writer, &note_type, &(struct note_record){time_ns, NOTE_UNAVAILABLE, topic, why});
}

static void write_remarks(const struct blk_trace *trace, struct writer *writer, s64 time_ns)
{
    record__number_fact(writer, "block_tracing", 1);
    record__text_fact(writer, "targets", "an imported blktrace");
    note_unavailable(writer, time_ns, "files and stacks",
                     "blktrace records only the task that queued the I/O");
    if (!has_any(trace, 1 << BLK_COMPLETE) || !has_any(trace, SHOWS_START | 1 << BLK_ISSUE))
        note_unavailable(writer, time_ns, "latency and queue depth",
                         "they need a trace with completions, and with issues or queueing");
    if (!has_any(trace, SHOWS_REQUESTS))
        note_unavailable(writer, time_ns, "requests as issued",
                         "the trace has no issues or completions, so each request is as it was "
                         "queued, with only the merges that the trace shows");
    warn(writer, time_ns, "lost_trace_events", trace->lost_events,
         "events missing from the trace's sequence");
    warn(writer, time_ns, "cut_trace_files", trace->cut_files, "files that end within an event");
    warn(writer, time_ns, "skipped_passthroughs", trace->passthroughs,
         "passthrough commands left out");
}

static int write_records(struct blk_trace *trace, struct writer *writer)
{
    u64 *disk_ids = calloc(trace->disks.count + trace->tasks.count, sizeof(u64));
    int err = 0;

    if (!disk_ids)
        return fail_memory();
    u64 *task_ids = disk_ids + trace->disks.count;

    vec_each(disk, &trace->disks) {
        if (!*disk->name)
            snprintf(disk->name, sizeof(disk->name), "%s", numbers_of(disk).text);
    }
    for (size_t i = 0; !err && i < trace->disks.count; i++) {
        disk_ids[i] = writer__new_id(writer);
        err = define_disk(trace, writer, &trace->disks.items[i], disk_ids[i]);
    }
    for (size_t i = 0; i < trace->tasks.count; i++)
        task_ids[i] = define_task(writer, &trace->tasks.items[i]);
    err = err ? err : blk_requests__write(trace, writer, disk_ids, task_ids);
    free(disk_ids);
    return err;
}

static void shift_negative_times(struct blk_trace *trace)
{
    s64 first_ns = (s64)trace->events.items[0].time_ns;

    if (first_ns >= 0)
        return;
    vec_each(event, &trace->events)
        event->time_ns -= first_ns;
    if (trace->wall_offset_ns)
        trace->wall_offset_ns = (s64)((u64)trace->wall_offset_ns + first_ns);
}

int blk_trace__write(struct blk_trace *trace, struct writer *writer)
{
    if (!trace->events.count)
        return fail(-EINVAL, "the trace holds no I/O");
    if (!has_any(trace, SHOWS_START | SHOWS_REQUESTS))
        return fail(-EINVAL, "the trace holds only merges and requeues, which show no request: "
                             "it needs some of the events Q, G, I, D and C");
    trace->lost_events = count_lost(trace);
    vec_sort(&trace->events, blk_event__by_time);
    shift_negative_times(trace);
    s64 first_ns = (s64)trace->events.items[0].time_ns;
    s64 last_ns = (s64)trace->events.items[trace->events.count - 1].time_ns;
    u64 wall_ns = trace->wall_offset_ns ? (u64)first_ns + (u64)trace->wall_offset_ns : 0;

    if ((u64)(last_ns - first_ns) > MAX_SPAN_NS)
        return fail(-EINVAL, "its events lie over a year apart: the files are damaged, or are "
                             "not of one trace");
    int err = writer__begin(writer, first_ns, wall_ns < MAX_EVENT_NS ? (s64)wall_ns : 0);

    err = err ? err : write_records(trace, writer);
    if (err)
        return err;
    write_remarks(trace, writer, first_ns);
    return writer__add(writer, &mark_type,
                       &(struct mark_record){last_ns + 1, MARK_END, "the imported trace ends"});
}

void blk_trace__free(struct blk_trace *trace)
{
    vec_free(&trace->events);
    vec_free(&trace->tasks);
    vec_free(&trace->disks);
    pool__free(&trace->task_keys);
    pool__free(&trace->disk_keys);
    pool__free(&trace->remaps);
    idmap__free(&trace->sequences);
}

static const struct {
    u16 category, flag;
} shared_flags[] = {
    {BLK_IS_SYNC, REQUEST_SYNC},      {BLK_IS_META, REQUEST_META},       {BLK_IS_FUA, REQUEST_FUA},
    {BLK_IS_FLUSH, REQUEST_PREFLUSH}, {BLK_IS_AHEAD, REQUEST_READAHEAD},
};

u16 blk_categories__flags(u16 categories)
{
    u16 flags = 0;

    for (size_t i = 0; i < ARRAY_SIZE(shared_flags); i++)
        flags |= categories & shared_flags[i].category ? shared_flags[i].flag : 0;
    return flags;
}

u16 blk_categories__of(u16 flags)
{
    u16 categories = 0;

    for (size_t i = 0; i < ARRAY_SIZE(shared_flags); i++)
        categories |= flags & shared_flags[i].flag ? shared_flags[i].category : 0;
    return categories;
}
