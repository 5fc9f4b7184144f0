/* The summary's lines on DPDK: the busiest polling thread, and all packets and drops. */
#include <stdio.h>

#include "base/units.h"
#include "dpdk/report/polls.h"
#include "query/summary.h"

static double spin_time_pct(const struct thread_total *thread)
{
    return 100 * thread->spin_ns / thread->polling_ns;
}

static void write_packets(struct page *page, const struct polls *polls)
{
    u64 packets = 0, full_polls = 0, drops = 0;
    const struct port_total *port;
    char batches[48] = "";
    bool watched = false;

    vec_each(poller, &polls->pollers) {
        if (poller->stacked)
            continue;
        packets += poller->packets;
        full_polls += poller->polls - poller->empty_polls;
    }
    idmap_each(port, &polls->ports) {
        drops += port->stacked ? 0 : port->drops;
        watched |= port->watched_ns > 0;
    }
    if (full_polls)
        snprintf(batches, sizeof(batches), " in batches of %.1f",
                 (double)packets / (double)full_polls);
    page->line(page, "%s packets received%s; %s dropped", units__count(packets).text, batches,
               watched ? units__count(drops).text : "an unknown number");
}

static int write_section(const struct query *query, struct page *page)
{
    const struct thread_total *busiest = NULL;
    struct polls polls;
    size_t threads = 0;
    int err = polls__open(&polls, query->session, &query->filter) ?: polls__sum(&polls);

    vec_each(thread, &polls.threads) {
        if (!thread->polls || thread->polling_ns <= 0)
            continue;
        threads++;
        /* By time worked: a thread that only drained a queue once is not the busiest. */
        if (!busiest ||
            thread->polling_ns - thread->spin_ns > busiest->polling_ns - busiest->spin_ns)
            busiest = thread;
    }
    if (!err && busiest) {
        page->heading(page, "DPDK");
        write_packets(page, &polls);
        page->line(page, "Rx spin of %s (tid %u%s): %.1f%% of its polls, %.1f%% of its time",
                   busiest->task->thread, busiest->task->tid, threads > 1 ? ", the busiest" : "",
                   100.0 * (double)busiest->empty_polls / (double)busiest->polls,
                   spin_time_pct(busiest));
    }
    polls__free(&polls);
    return err;
}

const struct summary_section dpdk_summary_section = {
    .rank = SUMMARY_PLATFORM + 1,
    .members = {{"dpdk"}},
    .refuses = FILTER_ANY & ~(FILTER_TASK | FILTER_TIME),
    .write = write_section,
};
