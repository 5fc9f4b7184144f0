/* The metrics' names and meanings. docs/metrics.md lists them too. */
#include <unistd.h>

#include "base/file.h"
#include "formats/metrics/metrics.h"
#include "formats/metrics/text.h"
#include "query/histogram.h"

#define each_shown(series, set)                                                                    \
    vec_each(series, &(set)->all)                                                                  \
        if ((series)->shown)

static const struct device_numbers *numbers_of(const struct series *series)
{
    return (const struct device_numbers *)series->total;
}

static bool has_operation(const struct series *series, enum op op)
{
    return op == OP_READ || op == OP_WRITE || numbers_of(series)->ops[op].requests;
}

static void print_by_operation(struct buffer *out, const struct series_set *devices,
                               const char *name, const char *help, enum metric_unit unit,
                               size_t offset)
{
    char label[32];

    metric__begin(out, name, "counter", help);
    each_shown(series, devices)
    {
        for (enum op op = 0; op < OP_COUNT; op++) {
            const u64 *numbers = (const u64 *)&numbers_of(series)->ops[op];

            snprintf(label, sizeof(label), "op=\"%s\"", op_names[op]);
            if (has_operation(series, op))
                metric__add_sample(out, name, series->labels, label, unit,
                                   numbers[offset / sizeof(u64)]);
        }
    }
}

static void print_histogram(struct buffer *out, const struct series *series, enum op op)
{
    const struct op_numbers *numbers = &numbers_of(series)->ops[op];
    size_t first = histogram__range_of(FIRST_BUCKET_NS);
    char labels[64], bound[24];
    u64 count = 0;

    for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
        snprintf(bound, sizeof(bound), "%g", (double)histogram__bound(first + bucket) / NS_PER_S);
        snprintf(labels, sizeof(labels), "op=\"%s\",le=\"%s\"", op_names[op],
                 bucket + 1 < BUCKETS ? bound : "+Inf");
        count += numbers->buckets[bucket];
        metric__add_sample(out, "device_latency_seconds_bucket", series->labels, labels, AS_COUNT,
                           count);
    }
    *strchr(labels, ',') = '\0';
    metric__add_sample(out, "device_latency_seconds_sum", series->labels, labels, NS_AS_SECONDS,
                       numbers->latency_ns);
    metric__add_sample(out, "device_latency_seconds_count", series->labels, labels, AS_COUNT,
                       count);
}

static void print_device_kinds(struct buffer *out, const struct series_set *devices)
{
    char labels[64];

    metric__begin(out, "device_info", "gauge",
                  "A device's kind, and whether it passes its I/O on to others.");
    each_shown(series, devices)
    {
        const struct device_numbers *device = numbers_of(series);

        if (!device->kind || series == devices->all.items)
            continue;
        snprintf(labels, sizeof(labels), "kind=\"%s\",stacked=\"%s\"",
                 device_kind_names[device->kind - 1], device->stacked ? "true" : "false");
        metric__add_sample(out, "device_info", series->labels, labels, AS_COUNT, 1);
    }
}

static void print_devices(struct buffer *out, const struct series_set *devices)
{
    print_device_kinds(out, devices);
    print_by_operation(out, devices, "device_bytes_total", "Bytes of requests.", AS_COUNT,
                       offsetof(struct op_numbers, bytes));
    print_by_operation(out, devices, "device_requests_total", "Requests.", AS_COUNT,
                       offsetof(struct op_numbers, requests));
    print_by_operation(out, devices, "device_errors_total", "Requests that failed.", AS_COUNT,
                       offsetof(struct op_numbers, errors));
    print_by_operation(out, devices, "device_throttled_seconds_total",
                       "Waits for a cgroup's limit or a tag, before requests existed.",
                       NS_AS_SECONDS, offsetof(struct op_numbers, throttle_ns));
    metric__begin(out, "device_latency_seconds", "histogram",
                  "Time from a request's allocation to its completion.");
    each_shown(series, devices)
    {
        for (enum op op = 0; op < OP_COUNT; op++) {
            if (has_operation(series, op))
                print_histogram(out, series, op);
        }
    }
    metric__begin(out, "device_stuck_seconds", "gauge",
                  "Age of the oldest request seen stuck in flight in the latest interval.");
    each_shown(series, devices) metric__add_sample(out, "device_stuck_seconds", series->labels, "",
                                                   NS_AS_SECONDS, numbers_of(series)->stuck_ns);
}

static void print_costs(struct buffer *out, const struct series_set *set, const char *time_name,
                        const char *bytes_name)
{
    metric__begin(out, time_name, "counter", "Sum of the latencies of the requests it caused.");
    each_shown(series, set)
        metric__add_sample(out, time_name, series->labels, "", NS_AS_SECONDS,
                           ((const struct cost_numbers *)series->total)->latency_ns);
    metric__begin(out, bytes_name, "counter", "Bytes of the requests it caused.");
    each_shown(series, set)
    {
        const struct cost_numbers *numbers = (const struct cost_numbers *)series->total;

        metric__add_sample(out, bytes_name, series->labels, "op=\"read\"", AS_COUNT,
                           numbers->read_bytes);
        metric__add_sample(out, bytes_name, series->labels, "op=\"write\"", AS_COUNT,
                           numbers->write_bytes);
    }
}

static void print_one(struct buffer *out, const char *name, const char *help, enum metric_unit unit,
                      u64 value)
{
    metric__begin(out, name, strstr(name, "_total") ? "counter" : "gauge", help);
    metric__add_sample(out, name, "", "", unit, value);
}

static void print_incidents(struct buffer *out, const struct metrics *metrics)
{
    static const char *const outcomes[SAVE_OUTCOMES] = {"outcome=\"saved\"", "outcome=\"skipped\"",
                                                        "outcome=\"failed\""};

    print_one(out, "thread_stuck_seconds",
              "Longest wait for storage in which a thread was seen stuck in the latest interval.",
              NS_AS_SECONDS, metrics->thread_stuck_ns);
    print_one(out, "incidents_total", "Stalls of requests or threads.", AS_COUNT,
              metrics->incidents);
    if (!metrics->saving)
        return;
    metric__begin(out, "incident_saves_total", "counter", "What --save-on-slow did about them.");
    for (size_t i = 0; i < SAVE_OUTCOMES; i++)
        metric__add_sample(out, "incident_saves_total", outcomes[i], "", AS_COUNT,
                           metrics->saves[i]);
}

static void print_own_memory(struct buffer *out)
{
    char text[128];
    const char *pages = file__read_text(text, sizeof(text), "/proc/self/statm") ? NULL : text;

    if (pages && (pages = strchr(pages, ' ')))
        print_one(out, "resident_memory_bytes", "platio's resident memory.", AS_COUNT,
                  strtoull(pages, NULL, 10) * sysconf(_SC_PAGESIZE));
}

static void print_own(struct buffer *out, const struct metrics *metrics,
                      const struct interval *interval)
{
    s64 start_ns, start_wall_ns;

    reader__start(session__reader(interval->session, 0), &start_ns, &start_wall_ns);
    metric__begin(out, "lost_events_total", "counter", "Events that platio could not record.");
    each_shown(series, &metrics->losses)
        metric__add_sample(out, "lost_events_total", series->labels, "", AS_COUNT, *series->total);
    print_one(out, "output_failures_total",
              "Intervals for which a file could not be written, or lacks records.", AS_COUNT,
              interval->failures);
    metric__begin(out, "cpu_seconds_total", "counter", "platio's own CPU time.");
    metric__add_sample(out, "cpu_seconds_total", "part=\"threads\"", "", NS_AS_SECONDS,
                       metrics->thread_ns);
    metric__add_sample(out, "cpu_seconds_total", "part=\"hooks\"", "", NS_AS_SECONDS,
                       metrics->hook_ns);
    print_own_memory(out);
    print_one(out, "recording", "0 while platio is paused, and after it has ended.", AS_COUNT,
              !interval->paused && !interval->last);
    print_one(out, "start_time_seconds", "When the counters began, in Unix time.", NS_AS_SECONDS,
              start_wall_ns);
    print_one(out, "timestamp_seconds", "When the latest interval ended, in Unix time.",
              NS_AS_SECONDS, interval->to_wall_ns);
}

void metrics__print(const struct metrics *metrics, const struct interval *interval,
                    struct buffer *out)
{
    print_devices(out, &metrics->devices);
    print_costs(out, &metrics->containers, "container_io_seconds_total", "container_bytes_total");
    print_costs(out, &metrics->functions, "function_io_seconds_total", "function_bytes_total");
    print_incidents(out, metrics);
    print_own(out, metrics, interval);
}
