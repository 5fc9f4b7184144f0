/* A session's PCI devices and meters, with what each meter counted in a time range. */
#pragma once

#include "query/spans.h"
#include "query/view.h"
#include "result/records/pcie.h"

enum direction {
    TO_HOST,
    TO_DEVICE,
};

struct metric_total {
    double bytes;
    double measured_ns, counted_ns, recorded_ns; /* without gaps; by coverage; with gaps */
};

struct meter_total {
    u32 host;
    struct meter_record record;
    struct metric_total metrics[METRIC_COUNT];
    const struct pci_device_record *device; /* the first of those that it counts, or NULL */
    size_t device_count;
    double peak; /* bytes a second in the busiest interval; on PCIe, in one direction */

    s64 interval_ns; /* the start of the interval that `interval_bytes` sums up */
    double interval_bytes[2];
};

struct device_total {
    u32 host;
    struct pci_device_record record;
};

struct traffic {
    struct session *session;
    const struct filter *filter;
    VEC(struct meter_total) meters;
    VEC(struct device_total) devices;
    struct idmap meter_numbers;
    struct pool texts;
};

/* Reads the definitions. Free `traffic` even after a failure. */
int traffic__open(struct traffic *traffic, struct session *session, const struct filter *filter);
/* Fills in the meters' totals. */
int traffic__sum(struct traffic *traffic);
void traffic__free(struct traffic *traffic);

/* NULL if the definition is lost. */
struct meter_total *traffic__meter(const struct traffic *traffic, u64 id);
/* Whether a meter counts this device and no other. */
bool traffic__counts_alone(const struct traffic *traffic, const struct pci_device_record *device);

struct meter_label {
    char text[96];
};

/* Short and unique within a host: "0000:18:00.0", "socket0", "socket1/uncore_iio_3". */
struct meter_label meter_total__label(const struct meter_total *meter);
/* NAN where nothing was measured. */
double meter_total__bytes(const struct meter_total *meter, enum metric metric);
/* Bytes a second while it was measured, or else 0. */
double meter_total__rate(const struct meter_total *meter, enum metric metric);
/* The share of the time that its least counted metric was counted, or NAN. */
double meter_total__coverage_pct(const struct meter_total *meter);
/* A stack with no known device and no traffic, of which a server has many. */
bool meter_total__is_vacant(const struct meter_total *meter);

/* Leaves a remark for each host that has the fact, which tells why it has no counters. */
void remark_missing_counters(const struct query *query, struct rows *rows, const char *topic,
                             const char *fact);

static inline struct cell cell__whole(double value)
{
    return value >= 0 && value < 0x1p63 ? cell__number((s64)(value + 0.5)) : (struct cell){0};
}
