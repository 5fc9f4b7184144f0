#include "pcie/record/counters.h"

#include <linux/perf_event.h>
#include <math.h>
#include <unistd.h>

#include "base/clock.h"
#include "platform/perf.h"
#include "result/writer.h"

/* Groups take turns every jiffy, so that even eight of them at HZ=100 each get one. */
#define INTERVAL_NS (100 * NS_PER_MS)

/* The layout of read() with PERF_FORMAT_GROUP and both times. */
struct group_reading {
    u64 count, enabled_ns, running_ns;
    u64 values[MAX_GROUP_EVENTS];
};

struct open_group {
    int fds[MAX_GROUP_EVENTS];
    size_t opened;
    struct group_reading last; /* its count is 0 if it could not be read */
};

struct metric_sum {
    bool counted;
    double bytes, coverage; /* of this interval; the coverage is that of its worst event */
    double total;
};

struct open_meter {
    struct metric_sum metrics[METRIC_COUNT];
};

struct counters {
    const struct uncore_plan *plan;
    struct writer *writer;
    struct open_group *groups;
    struct open_meter *meters;
    u64 *ids;
    bool recording;
    s64 last_ns;
};

/* Uncore drivers refuse a sample period and every exclude_ bit. */
static int open_group(const struct event_group *group, struct open_group *open)
{
    for (; open->opened < group->count; open->opened++) {
        const u64 *config = group->events[open->opened].config;
        struct perf_event_attr attr = {
            .type = group->pmu->type,
            .size = sizeof(attr),
            .config = config[0],
            .config1 = config[1],
            .config2 = config[2],
            .read_format = PERF_FORMAT_GROUP | PERF_READING_FORMAT,
        };
        int fd = perf__open_in_group(&attr, -1, group->cpu, open->opened ? open->fds[0] : -1);

        if (fd < 0 && (errno == EACCES || errno == EPERM))
            return fail(-EPERM, "%s needs root or CAP_PERFMON", group->pmu->name);
        if (fd < 0)
            return fail_errno("cannot open event %#llx of %s on CPU %d", config[0],
                              group->pmu->name, group->cpu);
        open->fds[open->opened] = fd;
    }
    return 0;
}

static void record_meters(struct counters *counters)
{
    for (size_t i = 0; i < counters->plan->meters.count; i++) {
        const struct meter *meter = &counters->plan->meters.items[i];
        struct meter_record record = {
            .id = counters->ids[i] = writer__new_id(counters->writer),
            .kind = meter->kind,
            .mapping = meter->mapping,
            .address = meter->address.text,
            .pmu = meter->pmu,
            .socket = meter->socket,
            .node = meter->node,
            .part = meter->part,
            .speed = meter->link.speed,
            .width = meter->link.width,
        };

        writer__add(counters->writer, &meter_type, &record);
    }
}

int counters__open(const struct uncore_plan *plan, struct writer *writer, struct counters **result)
{
    struct counters *counters = calloc(1, sizeof(*counters));

    if (!counters)
        return fail_memory();
    counters->plan = plan;
    counters->writer = writer;
    counters->groups = calloc(plan->groups.count, sizeof(*counters->groups));
    counters->meters = calloc(plan->meters.count, sizeof(*counters->meters));
    counters->ids = calloc(plan->meters.count, sizeof(*counters->ids));
    int err = counters->groups && counters->meters && counters->ids ? 0 : fail_memory();

    for (size_t i = 0; !err && i < plan->groups.count; i++)
        err = open_group(&plan->groups.items[i], &counters->groups[i]);
    if (err) {
        counters__close(counters);
        return err;
    }
    if (writer)
        record_meters(counters);
    *result = counters;
    return 0;
}

void counters__close(struct counters *counters)
{
    if (!counters)
        return;
    for (size_t i = 0; counters->groups && i < counters->plan->groups.count; i++)
        for (size_t event = counters->groups[i].opened; event--;)
            close(counters->groups[i].fds[event]);
    free(counters->groups);
    free(counters->meters);
    free(counters->ids);
    free(counters);
}

static struct perf_reading event_reading(const struct group_reading *group, size_t event)
{
    return (struct perf_reading){group->values[event], group->enabled_ns, group->running_ns};
}

static void read_group(struct counters *counters, size_t index)
{
    const struct event_group *group = &counters->plan->groups.items[index];
    struct open_group *open = &counters->groups[index];
    struct group_reading now = {0};

    if (read(open->fds[0], &now, sizeof(now)) <= 0 || now.count != group->count)
        now.count = 0;
    for (size_t i = 0; i < group->count; i++) {
        struct metric_sum *sum = &counters->meters[group->meter].metrics[group->events[i].metric];
        double count = 0, share = 0;

        if (now.count && open->last.count)
            share = perf__scale(perf__gain(event_reading(&open->last, i), event_reading(&now, i)),
                                &count);
        sum->bytes += count * counters->plan->platform->bytes_per_count;
        sum->coverage = sum->counted ? MIN(sum->coverage, share) : share;
        sum->counted = true;
    }
    open->last = now;
}

static void record_interval(struct counters *counters, size_t meter, s64 now_ns)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        struct metric_sum *sum = &counters->meters[meter].metrics[metric];
        struct traffic_record record = {
            .time_ns = counters->last_ns,
            .duration_ns = now_ns - counters->last_ns,
            .meter = counters->ids[meter],
            .metric = metric,
            .coverage = (u16)ceil(sum->coverage * FULL_COVERAGE),
            .bytes = sum->coverage > 0 ? llround(sum->bytes) : 0,
        };

        if (sum->counted && counters->recording) {
            writer__add(counters->writer, &traffic_type, &record);
            /* The last interval may be too short for every group's turn, and matters little. */
            bool gap = !record.coverage && record.duration_ns >= INTERVAL_NS;

            sum->total += gap ? NAN : (double)record.bytes;
        }
        sum->counted = false;
        sum->bytes = 0;
    }
}

/* While recording is off, this only takes the readings that the next interval starts from. */
static void sample(struct counters *counters)
{
    s64 now_ns = clock__now();

    for (size_t i = 0; i < counters->plan->groups.count; i++)
        read_group(counters, i);
    for (size_t i = 0; i < counters->plan->meters.count; i++)
        record_interval(counters, i, now_ns);
    counters->last_ns = now_ns;
}

void counters__set_recording(struct counters *counters, bool on)
{
    if (!counters || on == counters->recording)
        return;
    sample(counters);
    counters->recording = on;
}

void counters__tick(struct counters *counters, s64 now_ns)
{
    if (counters && counters->recording && now_ns - counters->last_ns >= INTERVAL_NS)
        sample(counters);
}

const u64 *counters__meter_ids(const struct counters *counters)
{
    return counters->ids;
}

double counters__total(const struct counters *counters, size_t meter, enum metric metric)
{
    return counters->meters[meter].metrics[metric].total;
}
