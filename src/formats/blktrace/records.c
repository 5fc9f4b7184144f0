#include "formats/blktrace/records.h"

#include <string.h>

#include "result/writer.h"

/* These threads write back what others made dirty. */
static bool works_for_others(const struct blk_task *task)
{
    return !strncmp(task->name, "kworker/", strlen("kworker/")) ||
           !strncmp(task->name, "flush-", strlen("flush-"));
}

static u64 origin_of(struct request_writer *out, const struct blk_event *bio, int *err)
{
    enum cause cause = blk_event__op(bio) == OP_FLUSH  ? CAUSE_SYNC
                       : bio->categories & BLK_IS_META ? CAUSE_METADATA
                                                       : CAUSE_UNKNOWN;
    u64 task = out->task_ids[bio->task];
    u64 *id = task ? idmap__put(&out->origins, (u64)bio->task << 8 | cause) : NULL;

    if (task && !id)
        *err = fail_memory();
    if (id && !*id) {
        bool unknown = works_for_others(&out->trace->tasks.items[bio->task]);

        *id = writer__new_id(out->writer);
        writer__add(out->writer, &origin_type,
                    &(struct origin_record){*id, task, .cause = cause,
                                            .basis = unknown ? BASIS_UNKNOWN : BASIS_INFERRED});
    }
    return id ? *id : 0;
}

/* A run of bios from one origin is one part. */
static void set_origins(struct request_writer *out, struct pending_table *pending, u32 bios,
                        struct request_record *record)
{
    __auto_type origins = &out->part_origins;
    __auto_type bytes = &out->part_bytes;
    u64 most = 0, claimed = 0;

    origins->count = bytes->count = 0;
    for (u32 number = bios, next; number && !pending->err; number = next, record->bios++) {
        const struct pending_io *bio = pending__at(pending, number);
        u64 origin = origin_of(out, &bio->event, &pending->err);

        if ((!origins->count || origins->items[origins->count - 1] != origin) &&
            (vec_push(origins, origin) || vec_push(bytes, 0))) {
            pending->err = -ENOMEM;
            return;
        }
        bytes->items[bytes->count - 1] += bio->event.bytes;
        claimed += bio->event.bytes;
        if (bytes->items[bytes->count - 1] >= most) {
            most = bytes->items[bytes->count - 1];
            record->origin = origin;
            record->submitter = out->task_ids[bio->event.task];
        }
        next = bio->next;
        pending__drop(pending, number);
    }
    if (origins->count > 1 || (origins->count && claimed < record->bytes)) {
        record->part_origins = (struct list){origins->items, origins->count};
        record->part_bytes = (struct list){bytes->items, bytes->count};
    }
}

static void set_times(const struct pending_io *request, u64 end_ns, struct request_record *record)
{
    u64 issued_ns = request->issue_seen ? request->issued_ns : request->event.time_ns;

    if (record->flags & REQUEST_BAD_TIME || (!request->start_seen && !request->issue_seen)) {
        record->flags |= REQUEST_BAD_TIME;
        return;
    }
    if (record->flags & REQUEST_NOT_ISSUED)
        issued_ns = end_ns;
    else if (!request->issue_seen)
        record->flags |= REQUEST_ISSUE_UNSEEN;
    else if (!request->start_seen)
        record->flags |= REQUEST_START_UNSEEN;
    record->queue_ns = issued_ns - request->event.time_ns;
    record->device_ns = end_ns - issued_ns;
}

void request_writer__add(struct request_writer *out, struct pending_table *pending, u32 number,
                         u64 end_ns, u16 flags)
{
    const struct pending_io *request = pending__at(pending, number);
    struct blk_event whole = request->event;

    whole.bytes = request->bytes;
    struct request_record record = {
        .time_ns = (s64)whole.time_ns,
        .disk = out->disk_ids[whole.disk],
        .sector = whole.bytes ? request->sector : 0,
        .bytes = whole.bytes,
        .flags = flags | blk_categories__flags(whole.categories),
        .op = blk_event__op(&whole),
        .error = whole.error,
        .requeues = request->requeues,
        .cpu = whole.cpu,
    };

    set_times(request, end_ns, &record);
    set_origins(out, pending, request->bios, &record);
    pending->err = pending->err ?: writer__add(out->writer, &request_type, &record);
    pending__drop(pending, number);
}

void request_writer__free(struct request_writer *out)
{
    idmap__free(&out->origins);
    vec_free(&out->part_origins);
    vec_free(&out->part_bytes);
}
