#include "dpdk/report/polls.h"

#include <string.h>

static u64 port_key(u32 host, u32 pid, u16 port)
{
    return (u64)host << 48 | (u64)pid << 16 | port;
}

struct poller_total *polls__poller(const struct polls *polls, u64 id)
{
    const size_t *number = idmap__find(&polls->poller_numbers, id);

    return number ? &polls->pollers.items[*number] : NULL;
}

struct thread_total *polls__thread(const struct polls *polls, u64 task_id)
{
    const size_t *number = idmap__find(&polls->thread_numbers, task_id);

    return number ? &polls->threads.items[*number] : NULL;
}

struct port_total *polls__port(const struct polls *polls, u32 host, u32 pid, u16 port)
{
    return idmap__find(&polls->ports, port_key(host, pid, port));
}

static int put_number(struct idmap *numbers, u64 id, size_t number)
{
    size_t *place = idmap__put(numbers, id);

    if (!place)
        return fail_memory();
    *place = number;
    return 0;
}

static int add_poller(void *context, const void *record, u32 host)
{
    const struct dpdk_poller_record *poller = record;
    struct polls *polls = context;
    const struct task_record *task = spans__task(polls->session, polls->filter, poller->task);

    if (!task || polls__poller(polls, poller->id))
        return 0;
    if (!polls__thread(polls, poller->task) &&
        (vec_push(&polls->threads, (struct thread_total){host, task}) ||
         put_number(&polls->thread_numbers, poller->task, polls->threads.count - 1)))
        return -ENOMEM;
    struct poller_total total = {
        .host = host,
        .task = task,
        .port = poller->port,
        .queue = poller->queue,
        .device = pool__text(&polls->texts, poller->device),
        .thread = polls__thread(polls, poller->task) - polls->threads.items,
        .polled = {INT64_MAX, INT64_MIN},
        .batches = IDMAP(u64),
    };

    if (!total.device || !idmap__put(&polls->ports, port_key(host, task->pid, poller->port)) ||
        vec_push(&polls->pollers, total))
        return fail_memory();
    return put_number(&polls->poller_numbers, poller->id, polls->pollers.count - 1);
}

/* DPDK chooses a virtual device's driver by the start of its name. */
static bool is_bonded(const struct poller_total *poller)
{
    return !strncmp(poller->device, "net_bonding", strlen("net_bonding")) ||
           !strncmp(poller->device, "eth_bond", strlen("eth_bond"));
}

static void mark_stacked(struct polls *polls)
{
    vec_each(poller, &polls->pollers) {
        for (size_t i = 0; is_bonded(poller) && !poller->stacked && i < polls->pollers.count; i++) {
            const struct poller_total *other = &polls->pollers.items[i];

            poller->stacked = other->thread == poller->thread && !is_bonded(other);
        }
        polls__port(polls, poller->host, poller->task->pid, poller->port)->stacked |=
            poller->stacked;
    }
}

int polls__open(struct polls *polls, struct session *session, const struct filter *filter)
{
    *polls = (struct polls){session, filter, .poller_numbers = IDMAP(size_t),
                            .thread_numbers = IDMAP(size_t), .ports = IDMAP(struct port_total)};
    int err = session__scan(session, &dpdk_poller_type, add_poller, polls);

    if (!err)
        mark_stacked(polls);
    return err;
}

void polls__free(struct polls *polls)
{
    vec_each(poller, &polls->pollers)
        idmap__free(&poller->batches);
    vec_free(&polls->pollers);
    vec_free(&polls->threads);
    idmap__free(&polls->poller_numbers);
    idmap__free(&polls->thread_numbers);
    idmap__free(&polls->ports);
    pool__free(&polls->texts);
}

struct poll_counts poll_counts__of(const struct dpdk_polls_record *record)
{
    struct poll_counts counts = {0};

    for (size_t i = 0; i < MIN(record->batches.count, record->counts.count); i++) {
        counts.all += record->counts.items[i];
        counts.empty += record->batches.items[i] ? 0 : record->counts.items[i];
    }
    return counts;
}

static int add_polls(void *context, const void *visited, UNUSED u32 host)
{
    const struct dpdk_polls_record *record = visited;
    struct polls *polls = context;
    struct poller_total *poller = polls__poller(polls, record->poller);
    struct span span = span__of(record->time_ns, record->duration_ns);
    double share = span__share(span, polls->filter);

    if (!poller || share <= 0)
        return 0;
    span = span__clip(span, polls->filter);
    poller->polled.begin_ns = MIN(poller->polled.begin_ns, span.begin_ns);
    poller->polled.end_ns = MAX(poller->polled.end_ns, span.end_ns);
    poller->packets += share_of(record->packets, share);
    for (size_t i = 0; i < MIN(record->batches.count, record->counts.count); i++) {
        u64 batch = MIN(record->batches.items[i], LARGEST_BATCH + 1);
        u64 count = share_of(record->counts.items[i], share);
        u64 *bin = idmap__put(&poller->batches, batch);

        if (!bin)
            return fail_memory();
        *bin += count;
        poller->polls += count;
        poller->empty_polls += batch ? 0 : count;
    }
    return 0;
}

static int add_spin(void *context, const void *visited, UNUSED u32 host)
{
    const struct dpdk_spin_record *record = visited;
    struct polls *polls = context;
    struct thread_total *thread = polls__thread(polls, record->task);
    double share = span__share(span__of(record->time_ns, record->duration_ns), polls->filter);

    if (thread) {
        thread->polling_ns += share * (double)record->duration_ns;
        thread->spin_ns += share * (double)MIN(record->spin_ns, record->duration_ns);
    }
    return 0;
}

static int add_port(void *context, const void *visited, u32 host)
{
    const struct dpdk_port_record *record = visited;
    struct polls *polls = context;
    struct port_total *port = polls__port(polls, host, record->pid, record->port);
    double share = span__share(span__of(record->time_ns, record->duration_ns), polls->filter);

    if (port && share > 0) {
        port->packets += share_of(record->packets, share);
        port->drops += share_of(record->missed, share) + share_of(record->errors, share);
        port->no_buffer += share_of(record->no_buffer, share);
        port->watched_ns += share * (double)record->duration_ns;
    }
    return 0;
}

int polls__sum(struct polls *polls)
{
    int err = spans__scan(polls->session, &dpdk_polls_type, polls->filter, add_polls, polls);

    err = err ?: spans__scan(polls->session, &dpdk_spin_type, polls->filter, add_spin, polls);
    err = err ?: spans__scan(polls->session, &dpdk_port_type, polls->filter, add_port, polls);
    vec_each(poller, &polls->pollers) {
        polls->threads.items[poller->thread].polls += poller->polls;
        polls->threads.items[poller->thread].empty_polls += poller->empty_polls;
    }
    return err;
}
