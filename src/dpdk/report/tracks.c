/* The tracks of DPDK: each thread's spin, and each port's packets and drops. */
#include "query/tracks.h"

#include <math.h>
#include <stdio.h>

#include "dpdk/report/polls.h"

/* A percentage is drawn as two amounts, and then divided interval by interval. */
struct ratio {
    struct track *part, whole;
};

struct thread_tracks {
    struct ratio polls, time;
};

struct track_builder {
    struct polls polls;
    struct tracks *tracks;
    struct thread_tracks *threads;
    struct track **packets; /* for each poller, its port's */
    bool several_processes;
};

static int add_ratio(struct track_builder *builder, const struct thread_total *thread,
                     const char *name, struct ratio *ratio, struct span span, u64 part, u64 whole)
{
    const struct tracks *tracks = builder->tracks;

    if (!ratio->part) {
        ratio->part = tracks__get(builder->tracks, thread->host, "%", "%s:%s/%u", name,
                                  thread->task->thread, thread->task->tid);
        ratio->whole.values = calloc(tracks->intervals + 1, sizeof(double));
    }
    if (!ratio->part || !ratio->whole.values)
        return fail_memory();
    tracks__add_amount(tracks, ratio->part, span.begin_ns, span.end_ns, (double)part);
    tracks__add_amount(tracks, &ratio->whole, span.begin_ns, span.end_ns, (double)whole);
    return 0;
}

static void finish_ratio(const struct tracks *tracks, struct ratio *ratio)
{
    for (size_t i = 0; ratio->part && ratio->whole.values && i < tracks->intervals; i++) {
        double whole = ratio->whole.values[i];

        ratio->part->values[i] = whole > 0 ? 100 * ratio->part->values[i] / whole : NAN;
    }
    free(ratio->whole.values);
}

static struct track *port_track(struct track_builder *builder, const char *name, u32 host, u32 pid,
                                u16 port)
{
    char whose[16] = "";

    if (builder->several_processes)
        snprintf(whose, sizeof(whose), "/%u", pid);
    return tracks__get(builder->tracks, host, "1/s", "%s:port%u%s", name, port, whose);
}

static int draw_polls(void *context, const void *visited, u32 host)
{
    const struct dpdk_polls_record *record = visited;
    struct track_builder *builder = context;
    const struct poller_total *poller = polls__poller(&builder->polls, record->poller);
    struct span span = span__of(record->time_ns, record->duration_ns);
    struct poll_counts counts = poll_counts__of(record);

    if (!poller)
        return 0;
    struct track **packets = &builder->packets[poller - builder->polls.pollers.items];

    if (!*packets &&
        !(*packets = port_track(builder, "dpdk_packets", host, poller->task->pid, poller->port)))
        return -ENOMEM;
    tracks__add_amount(builder->tracks, *packets, span.begin_ns, span.end_ns,
                       (double)record->packets);
    return add_ratio(builder, &builder->polls.threads.items[poller->thread], "dpdk_spin",
                     &builder->threads[poller->thread].polls, span, counts.empty, counts.all);
}

static int draw_spin(void *context, const void *visited, UNUSED u32 host)
{
    const struct dpdk_spin_record *record = visited;
    struct track_builder *builder = context;
    const struct thread_total *thread = polls__thread(&builder->polls, record->task);

    if (!thread)
        return 0;
    return add_ratio(builder, thread, "dpdk_spin_time",
                     &builder->threads[thread - builder->polls.threads.items].time,
                     span__of(record->time_ns, record->duration_ns),
                     MIN(record->spin_ns, record->duration_ns), record->duration_ns);
}

static int draw_drops(void *context, const void *visited, u32 host)
{
    const struct dpdk_port_record *record = visited;
    struct track_builder *builder = context;
    struct span span = span__of(record->time_ns, record->duration_ns);

    if (!polls__port(&builder->polls, host, record->pid, record->port))
        return 0;
    struct track *drops = port_track(builder, "dpdk_drops", host, record->pid, record->port);

    if (!drops)
        return -ENOMEM;
    tracks__add_amount(builder->tracks, drops, span.begin_ns, span.end_ns,
                       (double)record->missed + (double)record->errors);
    return 0;
}

static int draw(struct track_builder *builder)
{
    const struct polls *polls = &builder->polls;

    for (size_t i = 1; i < polls->threads.count; i++) {
        const struct thread_total *thread = &polls->threads.items[i];

        builder->several_processes |=
            thread->host == thread[-1].host && thread->task->pid != thread[-1].task->pid;
    }
    builder->threads = calloc(polls->threads.count, sizeof(*builder->threads));
    builder->packets = calloc(polls->pollers.count, sizeof(struct track *));
    int err = builder->threads && builder->packets ? 0 : fail_memory();

    err = err ?: spans__scan(polls->session, &dpdk_polls_type, polls->filter, draw_polls, builder);
    err = err ?: spans__scan(polls->session, &dpdk_spin_type, polls->filter, draw_spin, builder);
    err = err ?: spans__scan(polls->session, &dpdk_port_type, polls->filter, draw_drops, builder);
    for (size_t i = 0; builder->threads && i < polls->threads.count; i++) {
        finish_ratio(builder->tracks, &builder->threads[i].polls);
        finish_ratio(builder->tracks, &builder->threads[i].time);
    }
    free(builder->threads);
    free(builder->packets);
    return err;
}

static int fill(struct session *session, const struct filter *filter, struct tracks *tracks)
{
    struct track_builder builder = {.tracks = tracks};
    int err = polls__open(&builder.polls, session, filter);

    if (!err && builder.polls.pollers.count)
        err = draw(&builder);
    polls__free(&builder.polls);
    return err;
}

static int extend_to_polls(void *context, const void *visited, UNUSED u32 host)
{
    const struct dpdk_polls_record *record = visited;
    s64 *end_ns = context;

    *end_ns = MAX(*end_ns, span__of(record->time_ns, record->duration_ns).end_ns);
    return 0;
}

static int extend_to_spin(void *context, const void *visited, UNUSED u32 host)
{
    const struct dpdk_spin_record *record = visited;
    s64 *end_ns = context;

    *end_ns = MAX(*end_ns, span__of(record->time_ns, record->duration_ns).end_ns);
    return 0;
}

/* The counters are last read just after the run, and the views count all of that reading. */
static int extend(struct session *session, const struct filter *filter, s64 *end_ns)
{
    return spans__scan(session, &dpdk_polls_type, filter, extend_to_polls, end_ns)
               ?: spans__scan(session, &dpdk_spin_type, filter, extend_to_spin, end_ns);
}

const struct track_source dpdk_track_source = {TRACKS_IO + 1, fill, extend};
