/* The mean number of target threads in each state, over time. A filter on processes narrows them.
 */
#include "query/spans.h"
#include "query/tracks.h"
#include "result/records/waits.h"

struct thread_tracks {
    const struct session *session;
    const struct filter *filter;
    struct tracks *tracks;
    struct track *states[MAX_HOSTS][THREAD_ASLEEP];
};

static int draw_span(void *context, const void *record, u32 host)
{
    static const char *const names[] = {"threads_running", "threads_runnable", "threads_iowait"};
    const struct thread_span_record *thread = record;
    const u64 spent_ns[] = {thread->running_ns, thread->runnable_ns, thread->iowait_ns};
    struct thread_tracks *chart = context;
    struct span span = span__of(thread->time_ns, thread->duration_ns);

    if (!thread->duration_ns || !spans__task(chart->session, chart->filter, thread->task))
        return 0;
    for (int state = 0; state < THREAD_ASLEEP; state++) {
        struct track **track = &chart->states[host][state];

        if (!*track && !(*track = tracks__get(chart->tracks, host, "", "%s", names[state])))
            return fail_memory();
        tracks__add_level(chart->tracks, *track, span.begin_ns, span.end_ns,
                          (double)spent_ns[state] / (double)thread->duration_ns);
    }
    return 0;
}

static int fill(struct session *session, const struct filter *filter, struct tracks *tracks)
{
    struct thread_tracks chart = {session, filter, tracks};

    return spans__scan(session, &thread_span_type, filter, draw_span, &chart);
}

const struct track_source threads_track_source = {TRACKS_THREADS, fill};
