/* The rate of each counted event over time, and instructions per cycle. */
#include <math.h>

#include "query/spans.h"
#include "query/tracks.h"
#include "sampling/report/profile.h"

struct counter_scan {
    struct session *session;
    const struct filter *filter;
    struct tracks *tracks;
    struct profile profile;
    struct track **of_event; /* NULL for one that is not drawn */
};

static struct track *track_of(const struct counter_scan *scan, const struct profile_event *event)
{
    return event ? scan->of_event[event - scan->profile.events.items] : NULL;
}

static int draw_count(void *context, const void *record, UNUSED u32 host)
{
    const struct event_count_record *count = record;
    const struct counter_scan *scan = context;
    struct track *track = track_of(scan, profile__event(&scan->profile, count->event));
    struct span span = span__of(count->time_ns, count->duration_ns);

    /* An event that waited for a counter all this while leaves a gap. */
    if (track)
        tracks__add_amount(scan->tracks, track, span.begin_ns, span.end_ns,
                           count->enabled_ns && !count->running_ns ? INFINITY
                                                                   : (double)count->value);
    return 0;
}

static int draw_sample(void *context, const void *record, UNUSED u32 host)
{
    const struct sample_record *sample = record;
    const struct counter_scan *scan = context;
    struct profile_entry entry;

    if (profile__resolve(&scan->profile, scan->session, scan->filter, sample, &entry) &&
        track_of(scan, entry.event))
        tracks__add_amount(scan->tracks, track_of(scan, entry.event), sample->time_ns,
                           sample->time_ns, (double)sample->weight * entry.event->scale);
    return 0;
}

static int draw_ipc(const struct counter_scan *scan, u32 host)
{
    const struct profile *profile = &scan->profile;
    const struct track *cycles = track_of(scan, profile__measure(profile, host, MEASURE_CYCLES));
    const struct track *instructions =
        track_of(scan, profile__measure(profile, host, MEASURE_INSTRUCTIONS));

    if (!cycles || !instructions)
        return 0;
    struct track *ipc = tracks__get(scan->tracks, host, "", "ipc");

    for (size_t i = 0; ipc && i < scan->tracks->intervals; i++)
        ipc->values[i] = cycles->values[i] > 0 ? instructions->values[i] / cycles->values[i] : NAN;
    return ipc ? 0 : -ENOMEM;
}

/* Counters know nothing of threads or functions, so a filter on those draws from the samples. */
static int draw(struct counter_scan *scan)
{
    const struct filter *filter = scan->filter;
    bool sampled = filter__kinds(filter) & (FILTER_TASK | FILTER_FUNCTION);
    u8 left_out = PMU_EVENT_UNAVAILABLE | (sampled ? PMU_EVENT_COUNT_ONLY : 0);
    size_t count = scan->profile.events.count, drawn = 0;

    /* The tracks of threads show CPU time better than a timer does. */
    for (size_t i = 0; i < count; i++) {
        const struct profile_event *event = &scan->profile.events.items[i];

        if (event->record.flags & left_out ||
            (event->record.measure == MEASURE_TIME && event->record.flags & PMU_EVENT_ESTIMATED))
            continue;
        scan->of_event[i] =
            tracks__get(scan->tracks, event->host, "1/s", "events:%s", event->record.name);
        if (!scan->of_event[i])
            return -ENOMEM;
        tracks__zero(scan->tracks, scan->of_event[i]);
        drawn++;
    }
    int err = !drawn    ? 0
              : sampled ? session__scan_between(scan->session, &sample_type, filter->from_ns,
                                                filter->to_ns, draw_sample, scan)
                        : spans__scan(scan->session, &event_count_type, filter, draw_count, scan);

    for (size_t i = 0; i < count; i++) {
        for (size_t at = 0; scan->of_event[i] && at < scan->tracks->intervals; at++) {
            if (isinf(scan->of_event[i]->values[at]))
                scan->of_event[i]->values[at] = NAN;
        }
    }
    for (u32 host = 0; !err && host < session__host_count(scan->session); host++)
        err = draw_ipc(scan, host);
    return err;
}

static int fill(struct session *session, const struct filter *filter, struct tracks *tracks)
{
    struct counter_scan scan = {session, filter, tracks};
    int err = profile__read_events(&scan.profile, session, filter);

    scan.of_event = calloc(scan.profile.events.count + 1, sizeof(struct track *));
    if (!err)
        err = scan.of_event ? draw(&scan) : fail_memory();
    free(scan.of_event);
    profile__free(&scan.profile);
    return err;
}

const struct track_source counters_track_source = {TRACKS_THREADS + 2, fill};
