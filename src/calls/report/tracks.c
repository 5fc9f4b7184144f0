/* File calls over time. */
#include "query/tracks.h"
#include "calls/report/call_scan.h"

enum {
    TRACK_CALLS,
    TRACK_READ,
    TRACK_WRITE,
    TRACK_COUNT,
};

struct call_tracks {
    struct tracks *tracks;
    struct track *hosts[MAX_HOSTS][TRACK_COUNT];
};

static int make_tracks(struct tracks *tracks, u32 host, struct track **made)
{
    static const char *const names[] = {"calls", "call_read_bytes", "call_write_bytes"};

    for (size_t i = 0; i < TRACK_COUNT; i++) {
        made[i] = tracks__get(tracks, host, i == TRACK_CALLS ? "1/s" : "B/s", "%s", names[i]);
        if (!made[i])
            return fail_memory();
        tracks__zero(tracks, made[i]);
    }
    return 0;
}

static int draw_total(void *context, const struct group_member *member,
                      const struct call_total_record *total)
{
    struct call_tracks *chart = context;
    struct track **own = chart->hosts[member->host];
    s64 end_ns = total->time_ns + (s64)total->span_ns;

    if (!own[TRACK_CALLS] && make_tracks(chart->tracks, member->host, own))
        return -ENOMEM;
    tracks__add_amount(chart->tracks, own[TRACK_CALLS], total->time_ns, end_ns,
                       (double)total->sums.count);
    if (call__moves_data(member->call))
        tracks__add_amount(chart->tracks, own[member->call == CALL_READ ? TRACK_READ : TRACK_WRITE],
                           total->time_ns, end_ns, (double)total->sums.bytes);
    return 0;
}

static int fill(struct session *session, const struct filter *filter, struct tracks *tracks)
{
    struct call_tracks chart = {tracks};
    struct filter calls = *filter;

    /* Durations are those of requests. Stored totals are spread over their spans, and so cut. */
    calls.slower_than_ns = 0;
    calls.faster_than_ns = INT64_MAX;
    if (calls__detail(session) != CALL_DETAIL_TRACE) {
        calls.from_ns = INT64_MIN;
        calls.to_ns = INT64_MAX;
    }
    return calls__each_finest(session, &calls, draw_total, &chart);
}

const struct track_source calls_track_source = {TRACKS_IO, fill};
