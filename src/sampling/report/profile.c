#include "sampling/report/profile.h"

#include <math.h>
#include <string.h>

#include "query/spans.h"
#include "result/records/waits.h"

struct profile_scan {
    struct profile *profile;
    struct session *session;
    const struct filter *filter;
    struct idmap places;      /* from a hash of an entry's ids to 1 + its size_t place, or 0 */
    double *weights;          /* for each event, of all its samples in the time range */
    double cpu_ns[MAX_HOSTS]; /* of the targets, in the time range */
};

struct profile_event *profile__event(const struct profile *profile, u64 id)
{
    vec_each(event, &profile->events) {
        if (event->record.id == id)
            return event;
    }
    return NULL;
}

const struct profile_event *profile__measure(const struct profile *profile, u32 host,
                                             enum measure measure)
{
    vec_each(event, &profile->events) {
        if (event->host == host && event->record.measure == measure &&
            !(event->record.flags & PMU_EVENT_UNAVAILABLE))
            return event;
    }
    return NULL;
}

const struct profile_event *profile__main_event(const struct profile *profile, u32 host)
{
    vec_each(event, &profile->events) {
        if (event->host == host &&
            !(event->record.flags & (PMU_EVENT_UNAVAILABLE | PMU_EVENT_COUNT_ONLY)))
            return event;
    }
    return NULL;
}

static int add_event(void *context, const void *record, u32 host)
{
    struct profile *profile = context;
    struct profile_event event = {*(const struct pmu_event_record *)record, host};

    if (profile__event(profile, event.record.id))
        return 0;
    event.record.name = pool__text(&profile->names, event.record.name);
    if (event.record.measure >= MEASURES)
        event.record.measure = MEASURE_OTHER;
    event.ns_per = event.record.measure == MEASURE_TIME ? 1 : NAN;
    return event.record.name ? vec_push(&profile->events, event) : fail_memory();
}

static int add_count(void *context, const void *record, UNUSED u32 host)
{
    const struct event_count_record *count = record;
    const struct profile_scan *scan = context;
    struct profile_event *event = profile__event(scan->profile, count->event);
    double share = span__share(span__of(count->time_ns, count->duration_ns), scan->filter);

    if (event) {
        event->count += share * (double)count->count;
        event->counted_value += share * (double)count->value;
        event->enabled_ns += share * (double)count->enabled_ns;
        event->running_ns += share * (double)count->running_ns;
    }
    return 0;
}

int profile__read_events(struct profile *profile, struct session *session,
                         const struct filter *filter)
{
    struct profile_scan scan = {profile, session, filter};

    *profile = (struct profile){0};
    int err = session__scan(session, &pmu_event_type, add_event, profile);

    err = err ? err : spans__scan(session, &event_count_type, filter, add_count, &scan);
    vec_each(event, &profile->events)
        event->scale = event->count > 0 ? MAX(event->counted_value / event->count, 1) : 1;
    return err;
}

bool profile__resolve(const struct profile *profile, const struct session *session,
                      const struct filter *filter, const struct sample_record *sample,
                      struct profile_entry *entry)
{
    *entry = (struct profile_entry){
        .event = profile__event(profile, sample->event),
        .task = spans__task(session, filter, sample->task),
        .stack = session__stack(session, sample->stack),
        .kernel_stack = session__stack(session, sample->kernel_stack),
        .place = session__stack(session, sample->place),
    };
    return entry->event && entry->task && filter__time(filter, sample->time_ns) &&
           (filter__stack(filter, entry->stack) || filter__stack(filter, entry->kernel_stack) ||
            filter__stack(filter, entry->place));
}

static int add_sample(void *context, const void *record, UNUSED u32 host)
{
    const struct sample_record *sample = record;
    struct profile_scan *scan = context;
    struct profile *profile = scan->profile;
    struct profile_event *event = profile__event(profile, sample->event);

    if (!event || !filter__time(scan->filter, sample->time_ns))
        return 0;
    double value = (double)sample->weight * event->scale;
    u64 key = hash_add(hash_add(hash_add(0, sample->event), sample->task), sample->stack);
    size_t known = scan->places.count;
    size_t *place =
        idmap__put(&scan->places, hash_add(hash_add(key, sample->kernel_stack), sample->place));
    struct profile_entry entry;

    if (!place)
        return fail_memory();
    if (scan->places.count > known &&
        profile__resolve(profile, scan->session, scan->filter, sample, &entry)) {
        if (vec_push(&profile->entries, entry))
            return -ENOMEM;
        *place = profile->entries.count;
    }
    scan->weights[event - profile->events.items] += value;
    if (*place) {
        profile->entries.items[*place - 1].samples++;
        profile->entries.items[*place - 1].value += value;
        event->samples++;
        event->value += value;
    }
    return 0;
}

static int add_running(void *context, const void *record, u32 host)
{
    const struct thread_span_record *span = record;
    struct profile_scan *scan = context;

    scan->cpu_ns[host] += (double)span->running_ns *
                          span__share(span__of(span->time_ns, span->duration_ns), scan->filter);
    return 0;
}

/* Cycles become time at the targets' average clock rate. */
static int time_cycles(struct profile_scan *scan)
{
    bool scanned = false;
    int err = 0;

    vec_each(event, &scan->profile->events) {
        double weight = scan->weights[event - scan->profile->events.items];
        u8 flags = event->record.flags;

        if (event->record.measure != MEASURE_CYCLES || weight <= 0)
            continue;
        if (flags & PMU_EVENT_PER_THREAD && event->count > 0) {
            event->ns_per = event->running_ns / event->count;
            continue;
        }
        if (!scanned)
            err = spans__scan(scan->session, &thread_span_type, scan->filter, add_running, scan);
        scanned = true;
        if (scan->cpu_ns[event->host] > 0)
            event->ns_per = scan->cpu_ns[event->host] / weight;
    }
    return err;
}

int profile__read(struct profile *profile, struct session *session, const struct filter *filter)
{
    struct profile_scan scan = {profile, session, filter, IDMAP(size_t)};
    int err = profile__read_events(profile, session, filter);

    if (err || !profile->events.count)
        return err;
    scan.weights = calloc(profile->events.count, sizeof(double));
    if (!scan.weights)
        return fail_memory();
    err = session__scan_between(session, &sample_type, filter->from_ns, filter->to_ns, add_sample,
                                &scan);
    vec_each(event, &profile->events) {
        double sampled = scan.weights[event - profile->events.items];

        event->per_sampled = sampled > 0 && event->count > 0 ? event->counted_value / sampled : 1;
    }
    err = err ? err : time_cycles(&scan);
    free(scan.weights);
    idmap__free(&scan.places);
    return err;
}

void profile__free(struct profile *profile)
{
    vec_free(&profile->events);
    vec_free(&profile->entries);
    pool__free(&profile->names);
}

/* How many frames belong to the first function of machine code, with what was inlined into it. */
static size_t first_call(const struct stack *stack)
{
    size_t depth = 0;

    while (depth < stack->depth && stack->frames[depth++]->inlined)
        ;
    return depth;
}

/*
 * The thread ran on a little between the blamed instruction and the unwinding. If its function is
 * still on the stack, its callers are what lies beyond; if not, it has returned to the first frame.
 */
static size_t frames_overrun(const struct stack *stack, const struct frame_record *blamed)
{
    for (size_t i = 0; i < stack->depth; i++) {
        const struct frame_record *frame = stack->frames[i];

        if (!frame->inlined && !strcmp(frame->function, blamed->function) &&
            !strcmp(frame->module, blamed->module))
            return i + 1;
    }
    return 0;
}

int profile_entry__frames(const struct profile_entry *entry, frame_list *frames)
{
    const struct stack *kernel = entry->kernel_stack, *user = entry->stack, *place = entry->place;
    size_t skipped = 0;
    int err = 0;

    frames->count = 0;
    if (place && place->depth) {
        err = vec_append(frames, place->frames, first_call(place));
        if (!err && user)
            skipped = frames_overrun(user, frames->items[frames->count - 1]);
    } else if (kernel) {
        err = vec_append(frames, kernel->frames, kernel->depth);
    }
    return err || !user ? err : vec_append(frames, user->frames + skipped, user->depth - skipped);
}
