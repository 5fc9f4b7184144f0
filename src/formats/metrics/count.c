/* Adds an interval to the metrics. */
#include "base/path.h"
#include "diskio/report/totals.h"
#include "formats/metrics/metrics.h"
#include "formats/metrics/text.h"
#include "result/records/stuck.h"

#define MOST_DEVICES 256
#define MOST_CONTAINERS 256
#define MOST_FUNCTIONS 20
#define MOST_KINDS_OF_LOSS 64

#define OTHER "\"[other]\""
#define UNKNOWN "[unknown]"
#define LOSS_PREFIX "lost_"
#define WORDS(bytes) ((bytes) / sizeof(u64))

struct metrics metrics__make(void)
{
    size_t counters = WORDS(offsetof(struct device_numbers, stuck_ns));
    size_t costs = WORDS(sizeof(struct cost_numbers));

    return (struct metrics){
        SERIES_SET("device=" OTHER, MOST_DEVICES, counters,
                   WORDS(sizeof(struct device_numbers)) - counters),
        SERIES_SET("container=" OTHER ",pod=\"\",namespace=\"\"", MOST_CONTAINERS, costs, 0),
        SERIES_SET("process=" OTHER ",function=" OTHER, MOST_FUNCTIONS, costs, 0),
        SERIES_SET("kind=" OTHER, MOST_KINDS_OF_LOSS, 1, 0),
        .stuck_until_ns = INT64_MIN,
    };
}

void metrics__free(struct metrics *metrics)
{
    series_set__free(&metrics->devices);
    series_set__free(&metrics->containers);
    series_set__free(&metrics->functions);
    series_set__free(&metrics->losses);
    buffer__free(&metrics->labels);
}

static void add_label(struct metrics *metrics, const char *name, const char *value)
{
    metric__add_label(&metrics->labels, name, value, strlen(value));
}

/* The series of the labels that were added since the last call. NULL when out of memory. */
static struct series *take_labels(struct metrics *metrics, struct series_set *set, double weight)
{
    const char *labels = buffer__text(&metrics->labels);
    struct series *series = metrics->labels.err ? NULL : series_set__get(set, labels);

    buffer__reset(&metrics->labels)->err = 0;
    if (series)
        series->weight += weight;
    return series;
}

static struct device_numbers *device_of(struct metrics *metrics, const struct disk_record *disk,
                                        double weight)
{
    add_label(metrics, "device", disk ? disk->name : UNKNOWN);
    struct series *series = take_labels(metrics, &metrics->devices, weight);

    return series ? (struct device_numbers *)series->gain : NULL;
}

/* An idle disk has its zeroes too, so that a rate sees its first requests. */
static int describe_devices(struct metrics *metrics, const struct session *session)
{
    for (size_t i = 0; i < session__disk_count(session); i++) {
        const struct disk_record *disk = session__disk_at(session, i);
        struct device_numbers *device = device_of(metrics, disk, 0);

        if (!device)
            return -ENOMEM;
        if (!(disk->flags & DISK_UNDER_LOOP)) {
            device->kind = disk->kind + 1;
            device->stacked = !!(disk->flags & DISK_STACKED);
        }
    }
    return 0;
}

static void add_operation(struct op_numbers *numbers, const struct op_totals *totals)
{
    const struct op_counts *counts = &totals->counts;
    size_t first = histogram__range_of(FIRST_BUCKET_NS) - 1;

    numbers->requests += counts->requests;
    numbers->bytes += counts->bytes;
    numbers->errors += counts->errors - counts->denials;
    numbers->throttle_ns += counts->throttle_ns;
    numbers->latency_ns += counts->queue_ns + counts->device_ns;
    for (size_t range = 0; range < HISTOGRAM_RANGES; range++)
        numbers->buckets[MIN(MAX(range, first) - first, BUCKETS - 1)] +=
            histogram__range_count(&totals->latency, range);
}

static int add_devices(struct metrics *metrics, struct session *session,
                       const struct filter *filter)
{
    disk_totals_list disks;
    int err = totals__by_disk(session, filter, &disks);

    vec_each(disk, &disks) {
        for (enum op op = 0; !err && op < OP_COUNT; op++) {
            struct device_numbers *device =
                device_of(metrics, disk->disk, (double)disk->ops[op].counts.requests);

            if (device)
                add_operation(&device->ops[op], &disk->ops[op]);
            err = device ? 0 : -ENOMEM;
        }
    }
    disk_totals_list__free(&disks);
    return err;
}

static void label_container(struct metrics *metrics, const struct origin *origin)
{
    const struct task_record *task = origin->task;

    add_label(metrics, "container", task ? task->container : UNKNOWN);
    add_label(metrics, "pod", task ? task->pod : "");
    add_label(metrics, "namespace", task ? task->namespace : "");
}

/* Every user can read the metrics, and perf maps put paths into names: "JS:*load /home/a/b.js:1".
 */
static size_t length_without_path(const char *function)
{
    for (const char *slash = function; (slash = strchr(slash, '/')); slash++) {
        const char *start = slash;

        while (start > function && start[-1] == '.')
            start--;
        if (start == function || strchr(" :(", start[-1]))
            return start - function - (start > function);
    }
    return strlen(function);
}

/* Without a symbol, frame__name would give the name of a file. */
static void label_function(struct metrics *metrics, const struct origin *origin)
{
    const struct frame_record *site = stack__site(origin->stack);
    size_t length = site ? length_without_path(site->function) : 0;

    add_label(metrics, "process", origin->task ? origin->task->process : UNKNOWN);
    if (length)
        metric__add_label(&metrics->labels, "function", site->function, length);
    else
        add_label(metrics, "function", UNKNOWN);
}

static int add_costs(struct metrics *metrics, struct session *session, const struct filter *filter,
                     u32 keys, struct series_set *set,
                     void (*label)(struct metrics *metrics, const struct origin *origin))
{
    cost_list costs;
    int err = totals__by_origin(session, filter, keys, &costs);

    for (size_t i = 0; !err && i < costs.count; i++) {
        const struct cost *cost = &costs.items[i];

        label(metrics, cost->origin);
        struct series *series = take_labels(metrics, set, (double)cost->sums.latency_ns);

        if (!series) {
            err = -ENOMEM;
            break;
        }
        struct cost_numbers *numbers = (struct cost_numbers *)series->gain;

        numbers->latency_ns += cost->sums.latency_ns;
        numbers->read_bytes += cost->read_bytes;
        numbers->write_bytes += cost->write_bytes;
    }
    vec_free(&costs);
    return err;
}

struct scan {
    struct metrics *metrics;
    const struct session *session;
};

/* Drivers sleep uninterruptibly too. */
static bool waits_for_storage(const struct session *session, const struct stuck_record *stuck)
{
    const struct file_record *file = session__file(session, stuck->file);

    return stuck->flags & (STUCK_IN_IOWAIT | STUCK_FROZEN) ||
           (file && *file->path == '/' && !path__is_kernels(file->path));
}

static int add_sight(void *context, const void *record, u32 host UNUSED)
{
    const struct scan *scan = context;
    const struct stuck_record *stuck = record;
    struct metrics *metrics = scan->metrics;

    if (stuck->flags & STUCK_NOT_YET ||
        (stuck->kind == STUCK_THREAD && !waits_for_storage(scan->session, stuck)))
        return 0;
    metrics->incidents +=
        !metrics->saving && stuck->time_ns - (s64)stuck->age_ns > metrics->stuck_until_ns;
    metrics->stuck_until_ns = MAX(metrics->stuck_until_ns, stuck->time_ns);
    if (stuck->kind == STUCK_THREAD) {
        metrics->thread_stuck_ns = MAX(metrics->thread_stuck_ns, stuck->age_ns);
        return 0;
    }
    struct device_numbers *device =
        device_of(metrics, session__disk(scan->session, stuck->disk), (double)stuck->age_ns);

    if (device)
        device->stuck_ns = MAX(device->stuck_ns, stuck->age_ns);
    return device ? 0 : -ENOMEM;
}

static int add_loss(struct metrics *metrics, const char *kind, u64 count)
{
    add_label(metrics, "kind", kind);
    struct series *series = take_labels(metrics, &metrics->losses, (double)count);

    if (series)
        *series->gain += count;
    return series ? 0 : -ENOMEM;
}

static int add_tally(void *context, const void *record, u32 host UNUSED)
{
    const struct tally_record *tally = record;
    struct metrics *metrics = context;
    const struct {
        const char *name;
        u64 *sum;
    } sums[] = {
        {OWN_THREAD_TALLY, &metrics->thread_ns},
        {OWN_HOOK_TALLY, &metrics->hook_ns},
        {metrics->saving ? "incidents" : "", &metrics->incidents},
        {"saved_results", &metrics->saves[SAVE_DONE]},
        {"unsaved_incidents", &metrics->saves[SAVE_SKIPPED]},
        {"failed_saves", &metrics->saves[SAVE_FAILED]},
    };

    for (size_t i = 0; i < ARRAY_SIZE(sums); i++)
        *sums[i].sum += strcmp(tally->name, sums[i].name) ? 0 : tally->count;
    return strncmp(tally->name, LOSS_PREFIX, strlen(LOSS_PREFIX))
               ? 0
               : add_loss(metrics, tally->name + strlen(LOSS_PREFIX), tally->count);
}

int metrics__add(struct metrics *metrics, const struct interval *interval)
{
    struct series_set *const sets[] = {&metrics->devices, &metrics->containers, &metrics->functions,
                                       &metrics->losses};
    struct session *session = interval->session;
    struct filter all = FILTER_ALL;

    all.with_own = true; /* as the kernel's counters are */
    all.without_depth = true;
    metrics->saving = session__fact(session, 0, "save_on_slow_ns");
    metrics->thread_stuck_ns = 0;
    int err = describe_devices(metrics, session) ?: add_devices(metrics, session, &all);

    err = err ?: session__scan(session, &stuck_type, add_sight, &(struct scan){metrics, session});
    err = err ?: add_loss(metrics, "requests", 0);
    err = err ?: session__scan(session, &tally_type, add_tally, metrics);
    /* BY_PROGRAM keeps a task that is unknown apart from one outside every container. */
    err = err
              ?: add_costs(metrics, session, &all, BY_PROGRAM | BY_CONTAINER, &metrics->containers,
                           label_container);
    err = err
              ?: add_costs(metrics, session, &all,
                           BY_PROGRAM | BY_FUNCTION | ESTIMATED | ACROSS_FILES, &metrics->functions,
                           label_function);
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
        series_set__settle(sets[i], interval->to_ns - interval->from_ns);
    return err == -ENOMEM ? fail(err, "out of memory") : err;
}
