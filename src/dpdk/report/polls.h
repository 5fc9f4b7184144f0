/* A session's DPDK pollers, with their totals in a filter's time range. */
#pragma once

#include "query/spans.h"
#include "result/records/dpdk.h"

struct poller_total {
    u32 host;
    const struct task_record *task;
    u16 port, queue;
    const char *device;
    bool stacked;  /* a bonded port, whose members' pollers have the same packets */
    size_t thread; /* its index in `threads` */
    u64 polls, empty_polls, packets;
    struct span polled;   /* from its first poll to its last */
    struct idmap batches; /* size to count, a u64 */
};

struct thread_total {
    u32 host;
    const struct task_record *task;
    u64 polls, empty_polls;
    double polling_ns, spin_ns;
};

struct port_total {
    u64 packets, drops, no_buffer;
    double watched_ns;
    bool stacked;
};

struct polls {
    struct session *session;
    const struct filter *filter;
    VEC(struct poller_total) pollers; /* only those whose thread passes the filter */
    VEC(struct thread_total) threads;
    struct idmap poller_numbers, thread_numbers, ports;
    struct pool texts;
};

/* Reads the definitions. Free `polls` even after a failure. */
int polls__open(struct polls *polls, struct session *session, const struct filter *filter);
int polls__sum(struct polls *polls);
void polls__free(struct polls *polls);

/* Each is NULL for what is filtered out, or lost. */
struct poller_total *polls__poller(const struct polls *polls, u64 id);
struct thread_total *polls__thread(const struct polls *polls, u64 task_id);
struct port_total *polls__port(const struct polls *polls, u32 host, u32 pid, u16 port);

struct poll_counts {
    u64 all, empty;
};

struct poll_counts poll_counts__of(const struct dpdk_polls_record *record);
