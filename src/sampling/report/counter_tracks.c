/* The rate of each counted event over time, and instructions per cycle. */
#include <math.h>

#include "query/spans.h"
#include "query/tracks.h"
#include "sampling/report/profile.h"

struct drawing {
    struct session *session;
    const struct filter *filter;
    struct tracks *tracks;
    struct profile profile;
    struct track **of_event; /* NULL for one that is not drawn */
};

static struct track *track_of(const struct drawing *drawing, const struct profile_event *event)
{
    return event ? drawing->of_event[event - drawing->profile.events.items] : NULL;
}

static int draw_count(void *context, const void *record, UNUSED u32 host)
{
    const struct event_count_record *count = record;
    const struct drawing *drawing = context;
    struct track *track = track_of(drawing, profile__event(&drawing->profile, count->event));
    struct span span = span__of(count->time_ns, count->duration_ns);

    /* An event that waited for a counter all this while leaves a gap. */
    if (track)
        tracks__add_amount(drawing->tracks, track, span.begin_ns, span.end_ns,
                           count->enabled_ns && !count->running_ns ? INFINITY
                                                                   : (double)count->value);
    return 0;
}

static int draw_sample(void *context, const void *record, UNUSED u32 host)
{
    const struct sample_record *sample = record;
    const struct drawing *drawing = context;
    struct profile_entry entry;

    if (profile__resolve(&drawing->profile, drawing->session, drawing->filter, sample, &entry) &&
        track_of(drawing, entry.event))
        tracks__add_amount(drawing->tracks, track_of(drawing, entry.event), sample->time_ns,
                           sample->time_ns, (double)sample->weight * entry.event->scale);
    return 0;
}

static int draw_ipc(const struct drawing *drawing, u32 host)
{
    const struct profile *profile = &drawing->profile;
    const struct track *cycles = track_of(drawing, profile__measure(profile, host, MEASURE_CYCLES));
    const struct track *instructions =
        track_of(drawing, profile__measure(profile, host, MEASURE_INSTRUCTIONS));

    if (!cycles || !instructions)
        return 0;
    struct track *ipc = tracks__get(drawing->tracks, host, "", "ipc");

    for (size_t i = 0; ipc && i < drawing->tracks->intervals; i++)
        ipc->values[i] = cycles->values[i] > 0 ? instructions->values[i] / cycles->values[i] : NAN;
    return ipc ? 0 : -ENOMEM;
}

/* Counters know nothing of threads or functions, so a filter on those draws from the samples. */
static int draw(struct drawing *drawing)
{
    const struct filter *filter = drawing->filter;
    bool sampled = filter__kinds(filter) & (FILTER_TASK | FILTER_FUNCTION);
    u8 left_out = PMU_EVENT_UNAVAILABLE | (sampled ? PMU_EVENT_COUNT_ONLY : 0);
    size_t count = drawing->profile.events.count, drawn = 0;

    /* The tracks of threads show CPU time better than a timer does. */
    for (size_t i = 0; i < count; i++) {
        const struct profile_event *event = &drawing->profile.events.items[i];

        if (event->record.flags & left_out ||
            (event->record.measure == MEASURE_TIME && event->record.flags & PMU_EVENT_ESTIMATED))
            continue;
        drawing->of_event[i] =
            tracks__get(drawing->tracks, event->host, "1/s", "events:%s", event->record.name);
        if (!drawing->of_event[i])
            return -ENOMEM;
        tracks__zero(drawing->tracks, drawing->of_event[i]);
        drawn++;
    }
    int err = !drawn ? 0
              : sampled
                  ? session__scan_between(drawing->session, &sample_type, filter->from_ns,
                                          filter->to_ns, draw_sample, drawing)
                  : spans__scan(drawing->session, &event_count_type, filter, draw_count, drawing);

    for (size_t i = 0; i < count; i++) {
        for (size_t at = 0; drawing->of_event[i] && at < drawing->tracks->intervals; at++) {
            if (isinf(drawing->of_event[i]->values[at]))
                drawing->of_event[i]->values[at] = NAN;
        }
    }
    for (u32 host = 0; !err && host < session__host_count(drawing->session); host++)
        err = draw_ipc(drawing, host);
    return err;
}

static int fill(struct session *session, const struct filter *filter, struct tracks *tracks)
{
    struct drawing drawing = {session, filter, tracks};
    int err = profile__read_events(&drawing.profile, session, filter);

    drawing.of_event = calloc(drawing.profile.events.count + 1, sizeof(struct track *));
    if (!err)
        err = drawing.of_event ? draw(&drawing) : fail_memory();
    free(drawing.of_event);
    profile__free(&drawing.profile);
    return err;
}

const struct track_source counters_track_source = {TRACKS_THREADS + 2, fill};
