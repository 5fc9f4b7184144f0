#include "pcie/report/traffic.h"

#include <math.h>
#include <stdio.h>

/* A few turns of multiplexed counters say little about a peak. */
#define SHORTEST_PEAK_NS (50 * NS_PER_MS)

static bool keep_text(struct traffic *traffic, const char **text)
{
    *text = pool__text(&traffic->texts, *text);
    return *text != NULL;
}

static int add_meter(void *context, const void *record, u32 host)
{
    struct meter_total meter = {host, *(const struct meter_record *)record};
    struct traffic *traffic = context;

    if (meter.record.kind >= METER_KIND_COUNT || traffic__meter(traffic, meter.record.id))
        return 0;
    if (meter.record.mapping >= MAPPING_COUNT)
        meter.record.mapping = MAPPING_NONE;
    if (!keep_text(traffic, &meter.record.address) || !keep_text(traffic, &meter.record.pmu) ||
        vec_push(&traffic->meters, meter))
        return fail_memory();
    size_t *number = idmap__put(&traffic->meter_numbers, meter.record.id);

    if (!number)
        return fail_memory();
    *number = traffic->meters.count - 1;
    return 0;
}

static int add_device(void *context, const void *record, u32 host)
{
    struct device_total device = {host, *(const struct pci_device_record *)record};
    struct pci_device_record *copy = &device.record;
    struct traffic *traffic = context;

    if (copy->link_state >= LINK_STATE_COUNT)
        copy->link_state = LINK_UNKNOWN;
    if (!keep_text(traffic, &copy->address) || !keep_text(traffic, &copy->name) ||
        !keep_text(traffic, &copy->root_port) || !keep_text(traffic, &copy->disks) ||
        !keep_text(traffic, &copy->interfaces))
        return fail_memory();
    return vec_push(&traffic->devices, device);
}

int traffic__open(struct traffic *traffic, struct session *session, const struct filter *filter)
{
    *traffic = (struct traffic){session, filter, .meter_numbers = IDMAP(size_t)};
    int err = session__scan(session, &meter_type, add_meter, traffic);

    if (!err)
        err = session__scan(session, &pci_device_type, add_device, traffic);
    vec_each(device, &traffic->devices) {
        struct meter_total *meter = traffic__meter(traffic, device->record.meter);

        if (meter && !meter->device_count++)
            meter->device = &device->record;
    }
    return err;
}

void traffic__free(struct traffic *traffic)
{
    vec_free(&traffic->meters);
    vec_free(&traffic->devices);
    idmap__free(&traffic->meter_numbers);
    pool__free(&traffic->texts);
}

struct meter_total *traffic__meter(const struct traffic *traffic, u64 id)
{
    const size_t *number = id ? idmap__find(&traffic->meter_numbers, id) : NULL;

    return number ? &traffic->meters.items[*number] : NULL;
}

/* A stack or the chipset also carries devices that are not listed. */
static bool is_one_device(const struct meter_total *meter)
{
    return meter && meter->device_count == 1 &&
           (meter->record.kind == METER_ROOT_PORT || meter->record.kind == METER_WIRE);
}

bool traffic__counts_alone(const struct traffic *traffic, const struct pci_device_record *device)
{
    return is_one_device(traffic__meter(traffic, device->meter));
}

static void note_peak(struct meter_total *meter, const struct traffic_record *sample)
{
    bool to_device =
        sample->metric == METRIC_INBOUND_READ || sample->metric == METRIC_OUTBOUND_WRITE;
    double *bytes = &meter->interval_bytes[to_device ? TO_DEVICE : TO_HOST];

    if (meter->interval_ns != sample->time_ns)
        meter->interval_bytes[TO_HOST] = meter->interval_bytes[TO_DEVICE] = 0;
    meter->interval_ns = sample->time_ns;
    *bytes += (double)sample->bytes;
    if (sample->duration_ns >= SHORTEST_PEAK_NS)
        meter->peak = MAX(meter->peak, *bytes * NS_PER_S / (double)sample->duration_ns);
}

static int add_sample(void *context, const void *record, u32 host)
{
    const struct traffic_record *sample = record;
    struct traffic *traffic = context;
    struct meter_total *meter = traffic__meter(traffic, sample->meter);
    double share = span__share_in_run(span__of(sample->time_ns, sample->duration_ns),
                                      traffic->filter, traffic->session, host);
    double ns = share * (double)sample->duration_ns;

    if (!meter || sample->metric >= METRIC_COUNT || share <= 0)
        return 0;
    struct metric_total *total = &meter->metrics[sample->metric];

    total->recorded_ns += ns;
    if (!sample->coverage)
        return 0;
    total->bytes += share * (double)sample->bytes;
    total->measured_ns += ns;
    total->counted_ns += ns * MIN(sample->coverage, FULL_COVERAGE) / FULL_COVERAGE;
    note_peak(meter, sample);
    return 0;
}

int traffic__sum(struct traffic *traffic)
{
    return spans__scan(traffic->session, &traffic_type, traffic->filter, add_sample, traffic);
}

struct meter_label meter_total__label(const struct meter_total *meter)
{
    const struct meter_record *record = &meter->record;
    struct meter_label label;
    const size_t size = sizeof(label.text);

    if (is_one_device(meter))
        snprintf(label.text, size, "%s", meter->device->address);
    else if (record->kind == METER_STACK)
        snprintf(label.text, size, "socket%d/%s", record->socket, record->pmu);
    else if (record->kind == METER_IO_UNIT)
        snprintf(label.text, size, "socket%d/unit%d", record->socket, record->part);
    else if (*record->address)
        snprintf(label.text, size, "%s", record->address);
    else
        snprintf(label.text, size, "socket%d", record->socket);
    return label;
}

double meter_total__bytes(const struct meter_total *meter, enum metric metric)
{
    return meter->metrics[metric].measured_ns > 0 ? meter->metrics[metric].bytes : NAN;
}

double meter_total__rate(const struct meter_total *meter, enum metric metric)
{
    const struct metric_total *total = &meter->metrics[metric];

    return total->measured_ns > 0 ? total->bytes * NS_PER_S / total->measured_ns : 0;
}

double meter_total__coverage_pct(const struct meter_total *meter)
{
    double least = NAN;

    for (int metric = 0; metric < METRIC_COUNT; metric++) {
        const struct metric_total *total = &meter->metrics[metric];

        if (total->recorded_ns > 0)
            least = fmin(least, 100 * total->counted_ns / total->recorded_ns);
    }
    return least;
}

bool meter_total__is_vacant(const struct meter_total *meter)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (meter->metrics[metric].bytes > 0)
            return false;
    return meter->record.kind == METER_STACK && !meter->device;
}

void remark_missing_counters(const struct query *query, struct rows *rows, const char *topic,
                             const char *fact)
{
    const char *last = "";

    for (u32 host = 0; host < session__host_count(query->session); host++) {
        const struct fact_record *missing = session__fact(query->session, host, fact);

        if (missing && strcmp(missing->text, last) != 0) {
            rows__remark(rows, "%s: not available: %s", topic, missing->text);
            last = missing->text;
        }
    }
}
