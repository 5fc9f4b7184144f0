/* The `dpdk` and `dpdk-batches` views. */
#include "dpdk/report/polls.h"
#include "query/view.h"

typedef int (*poller_writer)(struct rows *rows, const struct polls *polls,
                             const struct poller_total *poller);

enum {
    PORT,
    DEVICE = 6, /* only in `dpdk` */
};

/* Where ports are added together, a bonded one is left to its members. */
static int fill(const struct query *query, struct rows *rows, poller_writer add_rows,
                bool by_device)
{
    bool adds_ports = query->group_by && *query->group_by && !rows__wants(rows, PORT) && !by_device;
    struct polls polls;
    int err = polls__open(&polls, query->session, &query->filter) ?: polls__sum(&polls);

    remark_unavailable(query, rows, DPDK_TOPIC);
    if (!polls.pollers.count && !filter__kinds(&query->filter) &&
        !session__unavailable(query->session, DPDK_TOPIC))
        rows__remark(rows, "DPDK was not recorded: `platio collect io -k dpdk=true` does that.");
    vec_each(poller, &polls.pollers)
        if (!err && poller->polls && !(adds_ports && poller->stacked))
            err = add_rows(rows, &polls, poller);
    polls__free(&polls);
    return err;
}

static int add_queue(struct rows *rows, const struct polls *polls,
                     const struct poller_total *poller)
{
    const struct thread_total *thread = &polls->threads.items[poller->thread];
    const struct port_total *port =
        polls__port(polls, poller->host, poller->task->pid, poller->port);
    double polled_ns = (double)session__recorded_ns(polls->session, poller->host,
                                                    poller->polled.begin_ns, poller->polled.end_ns);
    const struct cell unknown = {0};
    bool watched = port->watched_ns > 0;
    struct cell cells[] = {
        cell__number(poller->port),
        cell__number(poller->queue),
        cell__tid(poller->task),
        cell__text(poller->task->thread),
        cell__pid(poller->task),
        cell__process(poller->task),
        cell__text(poller->device),
        cell__number(poller->polls),
        cell__number(poller->empty_polls),
        cell__percent(poller->empty_polls, poller->polls),
        cell__number(poller->packets),
        cell__real((double)poller->packets * NS_PER_S / polled_ns),
        cell__real((double)poller->packets / (double)(poller->polls - poller->empty_polls)),
        cell__percent(thread->empty_polls, thread->polls),
        cell__real(100 * thread->spin_ns / thread->polling_ns),
        watched ? cell__number(port->drops) : unknown,
        cell__real((double)port->drops * NS_PER_S / port->watched_ns),
        cell__percent(port->drops, port->drops + port->packets),
        watched ? cell__number(port->no_buffer) : unknown,
    };

    return rows__add(rows, poller->host, cells);
}

static int fill_queues(const struct query *query, struct rows *rows)
{
    remark_unavailable(query, rows, DPDK_DROPS_TOPIC);
    return fill(query, rows, add_queue, rows__wants(rows, DEVICE));
}

/* clang-format off */
#define POLLER_COLUMNS \
    {"port", COLUMN_NUMBER, FOLD_DROP, "DPDK's number of the port"}, \
    {"queue", COLUMN_NUMBER, FOLD_DROP, "its receive queue"}, \
    {"tid", COLUMN_NUMBER, FOLD_DROP, "the thread that polled it"}, \
    {"thread", COLUMN_TEXT, FOLD_DROP, "its name"}, \
    {"pid", COLUMN_NUMBER, FOLD_DROP, "its process"}, \
    {"process", COLUMN_TEXT, FOLD_DROP, "that one's name"}
/* clang-format on */

static const struct column queue_columns[] = {
    POLLER_COLUMNS,
    {"device", COLUMN_TEXT, FOLD_DROP, "the port's name; a real one's PCI address"},
    {"polls", COLUMN_COUNT, FOLD_SUM, "calls of rte_eth_rx_burst"},
    {"empty_polls", COLUMN_COUNT, FOLD_SUM, "those that returned nothing"},
    {"spin_pct", COLUMN_PERCENT, FOLD_DROP, "the empty share of these polls"},
    {"packets", COLUMN_COUNT, FOLD_SUM, "packets received"},
    {"packets_per_s", COLUMN_REAL, FOLD_SUM, "their rate, from the first poll to the last"},
    {"batch_avg", COLUMN_REAL, FOLD_DROP, "packets in the average poll that was not empty"},
    {"thread_spin_pct", COLUMN_PERCENT, FOLD_MAX, "the empty share of all the thread's polls"},
    {"spin_time_pct", COLUMN_PERCENT, FOLD_MAX, "the share of its time with all queues empty"},
    {"port_drops", COLUMN_COUNT, FOLD_MAX, "packets that the whole port missed or found damaged"},
    {"port_drops_per_s", COLUMN_REAL, FOLD_MAX, "their rate"},
    {"port_drop_pct", COLUMN_PERCENT, FOLD_MAX, "their share of the packets that arrived"},
    {"port_no_buffer", COLUMN_COUNT, FOLD_MAX, "the port's failures to allocate an mbuf"},
};

const struct view dpdk_view = {
    .name = "dpdk",
    .rank = VIEWS_PLATFORM + 3,
    .help = "DPDK receive polls, spin time and drops, by port, queue and thread",
    .columns = queue_columns,
    .column_count = ARRAY_SIZE(queue_columns),
    .text_columns = "port,queue,tid,polls,spin_pct,spin_time_pct,packets,packets_per_s,batch_avg,"
                    "port_drops",
    .sort = "pid,port,queue,tid",
    .filters = FILTER_TASK | FILTER_TIME,
    .fill = fill_queues,
};

static int add_batches(struct rows *rows, UNUSED const struct polls *polls,
                       const struct poller_total *poller)
{
    const u64 *count;
    int err = 0;

    idmap_each(count, &poller->batches) {
        struct cell cells[] = {
            cell__number(poller->port),
            cell__number(poller->queue),
            cell__tid(poller->task),
            cell__text(poller->task->thread),
            cell__pid(poller->task),
            cell__process(poller->task),
            cell__number(idmap__key(count)),
            cell__number(*count),
            cell__percent(*count, poller->polls),
        };

        if (!err && *count)
            err = rows__add(rows, poller->host, cells);
    }
    return err;
}

static int fill_batches(const struct query *query, struct rows *rows)
{
    return fill(query, rows, add_batches, false);
}

static const struct column batch_columns[] = {
    POLLER_COLUMNS,
    {"batch", COLUMN_NUMBER, FOLD_DROP, "packets that a poll returned; 513 is more than 512"},
    {"count", COLUMN_COUNT, FOLD_SUM, "such polls"},
    {"polls_pct", COLUMN_PERCENT, FOLD_DROP, "their share of this thread's polls of this queue"},
};

const struct view dpdk_batches_view = {
    .name = "dpdk-batches",
    .rank = VIEWS_PLATFORM + 4,
    .help = "how many packets DPDK's receive polls returned",
    .columns = batch_columns,
    .column_count = ARRAY_SIZE(batch_columns),
    .text_columns = "port,queue,tid,batch,count,polls_pct",
    .sort = "pid,port,queue,tid,batch",
    .filters = FILTER_TASK | FILTER_TIME,
    .fill = fill_batches,
};
