#include "correlate/waits/why.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/units.h"
#include "query/container_columns.h"

/* A phase is named if it took at least a twentieth of the whole. */
#define LEAST_SHARE 20

PRINTF_LIKE(2, 3) static void say(struct why *why, const char *format, ...)
{
    size_t used = strlen(why->text);
    va_list args;

    va_start(args, format);
    vsnprintf(why->text + used, sizeof(why->text) - used, format, args);
    va_end(args);
}

static void begin_clause(struct why *why)
{
    if (why->text[0])
        say(why, "; ");
}

static void say_ahead(struct why *why, const struct queued_before *ahead)
{
    if (!ahead->count) {
        say(why, " with no request ahead");
        return;
    }
    say(why, " behind %s", units__count(ahead->most).text);
    if (ahead->cause != CAUSE_UNKNOWN)
        say(why, " %s", cause_names[ahead->cause]);
    say(why, ahead->most == 1 ? " request" : " requests");
    if (!ahead->task)
        say(why, " of unknown origin");
    else if (ahead->task->pid)
        say(why, " from pid %u (%.64s)", ahead->task->pid, ahead->task->process);
    else
        say(why, " from %.64s", ahead->task->process);
    say(why, "%s", task__in_container(ahead->task).text);
    u64 others = ahead->count - ahead->most;

    if (others)
        say(why, " and %s other%s", units__count(others).text, others == 1 ? "" : "s");
}

static void say_service(struct why *why, const struct request *request)
{
    const struct disk_record *disk = request->disk;
    char name[COMMAND_NAME_BYTES];
    const char *command = disk__command(disk, request->record->command, name);

    if (command)
        say(why, "%s ", command);
    if (disk && disk->kind == DEVICE_CALLS)
        say(why, "blocked");
    else
        say(why, "%s%s", request__has_device_time(request) ? "" : "queued or ",
            request->record->flags & REQUEST_REMOTE ? "at the server" : "in the device");
    say(why, " %s", units__duration((s64)request->device_ns).text);
}

void why__explain(struct why *why, const struct request *request, const struct queued_before *ahead)
{
    const struct request_record *record = request->record;
    u64 least_ns = MAX((request->throttle_ns + request->latency_ns) / LEAST_SHARE, 1);
    bool mostly_queued = request->queue_ns > request->device_ns;
    bool mostly_throttled = request->throttle_ns > MAX(request->queue_ns, request->device_ns);

    why->text[0] = '\0';
    if (!request->timed) {
        say(why, "its times are not known");
        return;
    }
    if (request->throttle_ns >= least_ns)
        say(why, "throttled %s %s", units__duration((s64)request->throttle_ns).text,
            record->flags & REQUEST_CGROUP_THROTTLED ? "by its cgroup's limit"
                                                     : "waiting for a tag or a rate limiter");
    /* The requests ahead are told once, with the longest phase that they can account for. */
    if (ahead && mostly_throttled && request__tag_wait_ns(record)) {
        say_ahead(why, ahead);
        ahead = NULL;
    }
    if (request->queue_ns >= least_ns) {
        begin_clause(why);
        say(why, "queued %s", units__duration((s64)request->queue_ns).text);
        if (mostly_queued && (record->flags & REQUEST_PREFLUSH))
            say(why, ", with its cache flush,");
        if (ahead && mostly_queued)
            say_ahead(why, ahead);
    }
    if (request->device_ns >= least_ns || !why->text[0]) {
        begin_clause(why);
        say_service(why, request);
        if (ahead && !mostly_queued)
            say_ahead(why, ahead);
    }
    if (record->requeues)
        say(why, "; requeued %u time%s", record->requeues, record->requeues == 1 ? "" : "s");
    if (record->retransmissions)
        say(why, "; sent again %u time%s", record->retransmissions,
            record->retransmissions == 1 ? "" : "s");
    if (record->flags & REQUEST_NOT_ISSUED)
        say(why, "; never issued");
    if (record->flags & REQUEST_UNFINISHED)
        say(why, "; still in flight at the end");
}

void why__add_waiter(struct why *why, struct waiter waiter)
{
    if (!waiter.wait)
        return;
    begin_clause(why);
    if (waiter.wait->task)
        say(why, "%.64s (tid %u)", waiter.wait->task->thread, waiter.wait->task->tid);
    else
        say(why, "a thread");
    say(why, " waited %s", units__duration((s64)waiter.wait_ns).text);
}
