/* Page faults over time. A filter on processes narrows them. */
#include "query/spans.h"
#include "query/tracks.h"
#include "result/records/cpu.h"

struct fault_tracks {
    const struct session *session;
    const struct filter *filter;
    struct tracks *tracks;
    struct {
        struct track *minor, *major;
    } hosts[MAX_HOSTS];
};

static int draw_faults(void *context, const void *record, u32 host)
{
    const struct faults_record *faults = record;
    struct fault_tracks *chart = context;
    struct tracks *tracks = chart->tracks;
    struct track **minor = &chart->hosts[host].minor, **major = &chart->hosts[host].major;
    struct span span = span__of(faults->time_ns, faults->duration_ns);

    if (!*minor) {
        *minor = tracks__get(tracks, host, "1/s", "minor_faults");
        *major = tracks__get(tracks, host, "1/s", "major_faults");
        if (!*minor || !*major)
            return fail_memory();
        tracks__zero(tracks, *minor);
        tracks__zero(tracks, *major);
    }
    if (spans__task(chart->session, chart->filter, faults->task)) {
        tracks__add_amount(tracks, *minor, span.begin_ns, span.end_ns, (double)faults->minor);
        tracks__add_amount(tracks, *major, span.begin_ns, span.end_ns, (double)faults->major);
    }
    return 0;
}

static int fill(struct session *session, const struct filter *filter, struct tracks *tracks)
{
    struct fault_tracks chart = {session, filter, tracks};

    return spans__scan(session, &faults_type, filter, draw_faults, &chart);
}

const struct track_source faults_track_source = {TRACKS_CPU + 1, fill};
