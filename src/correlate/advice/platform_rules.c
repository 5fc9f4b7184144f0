/* Rules on PCIe links and DPDK cores. */
#include <math.h>
#include <stdio.h>

#include "correlate/advice/rule_context.h"
#include "dpdk/report/polls.h"
#include "query/table.h"
#include "result/records/pcie.h"

/* A link that never carries this much is not what holds its device back. */
#define LEAST_LINK_PERCENT 50
#define IDLE_SPIN_SHARE 0.9
#define SATURATED_SPIN_SHARE 0.05

static const struct rule slow_link = {
    "slow-pcie-link",
    "Move the device to a slot that offers all of its lanes and speed; if the slot does, reseat "
    "it and check the firmware's PCIe settings.",
};
static const struct rule idle_core = {
    "idle-dpdk-core",
    "Give its queues to another core, or let it sleep: Rx interrupts or rte_power_pmd_mgmt.",
    .saves_cpu = true,
};
static const struct rule saturated_core = {
    "saturated-dpdk-core",
    "Spread the packets over more queues and cores with RSS, or do less for each; 'platio collect "
    "hotspots' shows where the time goes.",
};

struct link_check {
    struct rule_context *ctx;
    struct table links; /* the `pcie` view, once it is needed */
};

static bool holds(const struct table *table, size_t row, const char *column, const char *text)
{
    struct cell cell = table__cell(table, row, column);

    return cell.kind == CELL_TEXT && !strcmp(cell.text, text);
}

/* Names the costliest user of the device's disks. False if the filter wants other things. */
static bool find_user(const struct rule_context *ctx, const char *disks, struct culprit *culprit)
{
    vec_each(cost, &ctx->costs) {
        for (const char *name = disks; *name && cost->disk; name += *name == '\n') {
            size_t length = strcspn(name, "\n");

            if (cost->host == culprit->host && strlen(cost->disk->name) == length &&
                !strncmp(name, cost->disk->name, length) &&
                rule_context__is_subject(ctx, cost->origin)) {
                *culprit = cost__culprit(cost);
                return true;
            }
            name += length;
        }
    }
    return !(filter__kinds(ctx->filter) & ~FILTER_TIME);
}

static int report_link(struct rule_context *ctx, const struct pci_device_record *device, u32 host,
                       double percent, double peak_percent)
{
    struct finding finding = {&slow_link, {host}};

    if (!(fmax(percent, peak_percent) >= LEAST_LINK_PERCENT) ||
        !find_user(ctx, device->disks, &finding.culprit))
        return 0;
    /* The time on the wire, less what the better link would need. */
    finding.saving_ns = rule_context__run_ns(ctx, host) * percent / 100 *
                        (1 - link__capacity(device->speed, device->width) /
                                 link__capacity(device->best_speed, device->best_width));
    return rule_context__report(ctx, finding,
                                "used %.0f%% of the link of %s (%s), which %s %s "
                                "instead of %s",
                                percent, device->address, device->name,
                                device->link_state == LINK_TRAINED_LOW ? "trained at"
                                                                       : "its slot limits to",
                                link__text(device->speed, device->width).text,
                                link__text(device->best_speed, device->best_width).text);
}

static int check_link(void *context, const void *record, u32 host)
{
    const struct pci_device_record *device = record;
    struct link_check *check = context;
    struct rule_context *ctx = check->ctx;
    const struct table *links = &check->links;
    struct query query = {ctx->session, FILTER_ALL};

    if (device->link_state != LINK_SLOT_LIMITED && device->link_state != LINK_TRAINED_LOW)
        return 0;
    query.filter.from_ns = ctx->filter->from_ns;
    query.filter.to_ns = ctx->filter->to_ns;
    int err = links->columns.count ? 0 : table__query(&check->links, "pcie", &query);

    for (size_t row = 0; !err && row < links->row_count; row++) {
        if (holds(links, row, "address", device->address) &&
            (session__host_count(ctx->session) == 1 ||
             holds(links, row, "host", session__host_name(ctx->session, host))))
            return report_link(ctx, device, host, cell__value(table__cell(links, row, "link_pct")),
                               cell__value(table__cell(links, row, "link_peak_pct")));
    }
    return err;
}

static int check_core(struct rule_context *ctx, const struct polls *polls, size_t number)
{
    const struct thread_total *thread = &polls->threads.items[number];
    struct finding finding = {&idle_core, {thread->host, thread->task}, thread->spin_ns};
    double spin = thread->spin_ns / thread->polling_ns;
    u64 packets = 0, drops = 0;
    char dropped[80] = "";

    vec_each(poller, &polls->pollers) {
        const struct port_total *port =
            polls__port(polls, poller->host, poller->task->pid, poller->port);

        if (poller->thread != number)
            continue;
        packets += poller->packets;
        drops = MAX(drops, port ? port->drops : 0);
    }
    if (spin >= IDLE_SPIN_SHARE && !drops)
        return rule_context__report(
            ctx, finding,
            "spun in thread %s (tid %u) for %.1f%% of %s, to receive %s packets "
            "in %s polls",
            thread->task->thread, thread->task->tid, 100 * spin, DURATION(thread->polling_ns),
            COUNT(packets), COUNT(thread->polls));
    if (spin > SATURATED_SPIN_SHARE || thread->polls <= thread->empty_polls)
        return 0;
    if (drops)
        snprintf(dropped, sizeof(dropped), ", while its port dropped %s", COUNT(drops));
    finding.rule = &saturated_core;
    finding.saving_ns = (thread->polling_ns - thread->spin_ns) / 2; /* with a second core */
    return rule_context__report(
        ctx, finding,
        "worked in thread %s (tid %u) for %.1f%% of %s, on %s packets in "
        "batches of %.1f%s",
        thread->task->thread, thread->task->tid, 100 * (1 - spin), DURATION(thread->polling_ns),
        COUNT(packets), (double)packets / (double)(thread->polls - thread->empty_polls), dropped);
}

static int check_cores(struct rule_context *ctx)
{
    struct polls polls;
    int err = polls__open(&polls, ctx->session, ctx->filter) ?: polls__sum(&polls);

    for (size_t i = 0; !err && i < polls.threads.count; i++) {
        if (polls.threads.items[i].polls && polls.threads.items[i].polling_ns > 0)
            err = check_core(ctx, &polls, i);
    }
    polls__free(&polls);
    return err;
}

int platform_rules__apply(struct rule_context *ctx)
{
    struct link_check check = {ctx};
    int err = session__scan(ctx->session, &pci_device_type, check_link, &check);

    table__free(&check.links);
    return err || ctx->filter->devices.count ? err : check_cores(ctx);
}
