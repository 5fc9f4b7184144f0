#include "probe/trigger.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/units.h"
#include "probe/device_scope.h"
#include "probe/probe.h"
#include "probe/recent_names.h"
#include "result/records/core.h"
#include "result/writer.h"

/* A request with an inferred origin is written two ticks after the call that it ended. */
#define HOLD_NS (50 * NS_PER_MS)

/* The least telling first. */
enum offer_kind {
    OFFER_NONE,
    OFFER_WAIT,
    OFFER_CALL,
    OFFER_REQUEST,
};

struct offer {
    enum offer_kind kind;
    s64 start_ns, end_ns;
};

struct trigger {
    struct writer *writer;
    s64 slow_ns;
    struct device_scope scope;
    struct recent_names names;

    struct offer held;
    struct stall stall;
    s64 due_ns;
    bool looked, fired, repeats;
    s64 settled_ns; /* what was slow by then belongs to an earlier stall */
};

int trigger__open(const struct collect_options *options, struct writer *writer, struct probe *probe,
                  struct trigger **result)
{
    *result = NULL;
    if (!(options->stop_on_slow_ns || options->save_on_slow_ns) || !probe)
        return 0;
    struct trigger *trigger = *result = calloc(1, sizeof(*trigger));

    if (!trigger)
        return fail_memory();
    trigger->writer = writer;
    trigger->slow_ns = options->stop_on_slow_ns ?: options->save_on_slow_ns;
    trigger->repeats = options->save_on_slow_ns;
    /* Only calls need their files. Many files would take memory, and push the tasks out. */
    trigger->names.only_tasks = options->calls == CALLS_NONE;
    probe__share_names(probe, &trigger->names);
    return device_scope__init(&trigger->scope, options);
}

void trigger__close(struct trigger *trigger)
{
    if (!trigger)
        return;
    device_scope__free(&trigger->scope);
    recent_names__free(&trigger->names);
    free(trigger);
}

s64 trigger__stuck_ns(const struct trigger *trigger)
{
    return trigger ? MIN(trigger->slow_ns, STUCK_NS) : STUCK_NS;
}

void trigger__name_task(struct trigger *trigger, const struct task_record *task)
{
    if (trigger)
        recent_names__add_task(&trigger->names, task);
}

void trigger__name_file(struct trigger *trigger, const struct file_record *file)
{
    if (trigger)
        recent_names__add_file(&trigger->names, file);
}

static bool outranks_held(const struct trigger *trigger, struct offer offer)
{
    const struct offer *held = &trigger->held;

    if (trigger->fired)
        return false;
    if (offer.kind == held->kind)
        return offer.start_ns < held->start_ns;
    return offer.kind > held->kind && (!held->kind || offer.start_ns < held->end_ns);
}

/* With --save-on-slow, any offer shows that the stall goes on. */
static bool would_hold(const struct trigger *trigger, struct offer offer, s64 waited_ns)
{
    if (!trigger || waited_ns <= trigger->slow_ns)
        return false;
    if (!trigger->repeats)
        return outranks_held(trigger, offer);
    return offer.start_ns + trigger->slow_ns > trigger->settled_ns;
}

static void PRINTF_LIKE(3, 4)
    hold(struct trigger *trigger, struct offer offer, const char *format, ...)
{
    va_list arguments;

    trigger->stall.seen_ns = clock__now();
    if (!outranks_held(trigger, offer))
        return;
    if (!trigger->held.kind)
        trigger->due_ns = clock__now() + HOLD_NS;
    trigger->held = offer;
    trigger->stall.start_ns = offer.start_ns;
    trigger->stall.kind = offer.kind == OFFER_REQUEST ? "a slow request"
                          : offer.kind == OFFER_CALL  ? "a slow file call"
                                                      : "a blocked thread";
    va_start(arguments, format);
    vsnprintf(trigger->stall.text, sizeof(trigger->stall.text), format, arguments);
    va_end(arguments);
}

static const char *process_of(struct trigger *trigger, u64 task)
{
    return recent_names__find(&trigger->names, task).text ?: "a target";
}

void trigger__offer_request(struct trigger *trigger, const struct request_record *request)
{
    s64 latency_ns = (s64)(request->queue_ns + request->device_ns);
    s64 total_ns = latency_ns + (s64)request->throttle_ns;
    struct offer offer = {OFFER_REQUEST, request->time_ns, request->time_ns + latency_ns};

    /* What is left in the kernel's table at the end may be a bio whose end went unseen. */
    if (request->flags & REQUEST_UNFINISHED || !would_hold(trigger, offer, total_ns))
        return;
    /* The writes of one save must not bring about the next. */
    if (!trigger->repeats ||
        !(recent_names__find(&trigger->names, request->submitter).flags & TASK_OWN))
        hold(trigger, offer, "a request (%s) took %s", op_names[request->op],
             units__duration(total_ns).text);
}

/*
 * Such a call can last as long as its peer is silent, or until the program reaps it. If storage
 * held it up, a wait or a request is offered too.
 */
static bool may_be_sleep(const struct call_record *call, const char *path)
{
    if (call->flags & (CALL_ASYNC | CALL_UNTIMED) || call->result == -EINTR ||
        call->syscall == SYSCALL_sendfile || call->syscall == SYSCALL_splice)
        return true;
    return !(call->flags & CALL_ON_DEVICE) && path && path__is_kernels(path);
}

void trigger__offer_call(struct trigger *trigger, const struct call_record *call)
{
    s64 span_ns = (s64)call__span_ns(call);
    struct offer offer = {OFFER_CALL, call->time_ns, call->time_ns + span_ns};

    if (!would_hold(trigger, offer, span_ns))
        return;
    struct recent_name name = recent_names__find(&trigger->names, call->file);
    struct file_record file = {call->file, name.text, name.device, name.flags};

    if (!may_be_sleep(call, file.path) &&
        device_scope__has_file(&trigger->scope, file.path ? &file : NULL))
        hold(trigger, offer, "a file call (%s) of %s%s%s took %s", syscall__name(call->syscall),
             process_of(trigger, call->task), file.path ? " on " : "", file.path ?: "",
             units__duration(span_ns).text);
}

/* A wait that is over tells nothing of its disk, so with --device its call or request must do. */
void trigger__offer_wait(struct trigger *trigger, const struct wait_record *wait)
{
    s64 duration_ns = (s64)wait->duration_ns;
    struct offer offer = {OFFER_WAIT, wait->time_ns, wait->time_ns + duration_ns};

    if (would_hold(trigger, offer, duration_ns) && !wait_kind__is_async(wait->kind) &&
        !trigger->scope.disks.count)
        hold(trigger, offer, "a storage wait (%s) of %s took %s", wait_kind__name(wait->kind),
             process_of(trigger, wait->task), units__duration(duration_ns).text);
}

static void offer_thread(struct trigger *trigger, struct offer offer,
                         const struct stuck_record *stuck)
{
    pid_t tid = (pid_t)recent_names__find(&trigger->names, stuck->task).tid;
    struct blocked_call call;

    blocked_call__read(tid, &call);
    if (device_scope__has_call(&trigger->scope, &call))
        hold(trigger, offer, "a thread of %s was still blocked (%s)%s%s after %s",
             process_of(trigger, stuck->task), wait_kind__name(stuck->wait_kind),
             *call.path ? " on " : "", call.path, units__duration((s64)stuck->age_ns).text);
}

void trigger__offer_stuck(struct trigger *trigger, const struct stuck_record *stuck, s64 waited_ns)
{
    struct offer offer = {stuck->kind == STUCK_THREAD ? OFFER_WAIT : OFFER_REQUEST,
                          stuck->time_ns - (s64)stuck->age_ns, stuck->time_ns};

    if (!would_hold(trigger, offer, waited_ns))
        return;
    if (stuck->kind == STUCK_THREAD)
        offer_thread(trigger, offer, stuck);
    else
        hold(trigger, offer, "a request (%s) was still in flight after %s",
             stuck->flags & STUCK_NO_DETAIL ? "from before collection" : op_names[stuck->op],
             units__duration(waited_ns).text);
}

bool trigger__wants_look(struct trigger *trigger)
{
    if (!trigger || !trigger->held.kind || trigger->looked)
        return false;
    trigger->looked = true;
    return trigger->held.kind != OFFER_REQUEST;
}

bool trigger__settle(struct trigger *trigger, s64 now_ns)
{
    if (!trigger || !trigger->held.kind)
        return false;
    if (!trigger->fired && (trigger->held.kind == OFFER_REQUEST || now_ns >= trigger->due_ns)) {
        writer__add(trigger->writer, &mark_type,
                    &(struct mark_record){trigger->held.start_ns, MARK_USER,
                                          trigger->repeats ? INCIDENT_MARK : TRIGGER_MARK});
        if (!trigger->repeats)
            record__note(trigger->writer, NOTE_WARNING, "--stop-on-slow",
                         "%s; the mark " TRIGGER_MARK " is at its start", trigger->stall.text);
        record__tally(trigger->writer, "incidents", 1);
        trigger->fired = true;
    }
    return trigger->fired;
}

const struct stall *trigger__stall(const struct trigger *trigger)
{
    return trigger && trigger->fired ? &trigger->stall : NULL;
}

void trigger__rearm(struct trigger *trigger)
{
    if (!trigger)
        return;
    trigger->settled_ns = trigger->stall.seen_ns;
    trigger->held = (struct offer){0};
    trigger->looked = trigger->fired = false;
}
