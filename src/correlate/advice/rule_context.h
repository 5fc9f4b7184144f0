/* What the rules share: their inputs, each gathered once, and a way to report. Private. */
#pragma once

#include "base/units.h"
#include "calls/report/call_scan.h"
#include "correlate/advice/advice.h"
#include "diskio/report/totals.h"

/* A finding must be worth this much of the run, and this much time. */
#define LEAST_SAVING_SHARE 0.05
#define LEAST_SAVING_NS (20 * NS_PER_MS)

struct sampled_request {
    s64 begin_ns, end_ns;
    u64 throttle_ns, queue_ns;
    const struct origin *origin;
    u32 disk, chunk, bytes; /* `disk` is its number in the session */
    u16 cpu;
    u8 op;
    bool by_cgroup; /* it was throttled by one */
    bool alone;     /* it found the disk idle */
};

/* One disk's part of the sample, by time. Each request stands for `weight` of them. */
struct disk_sample {
    const struct sampled_request *requests;
    size_t count;
    double weight;
};

struct rule_context {
    struct session *session;
    const struct filter *filter;
    bool quick;
    struct advice *advice;
    struct pool finding_keys;

    disk_totals_list disks; /* of everybody's requests */
    cost_list costs;        /* likewise, by process, stack, file, cause, operation and disk */
    bool has_targets;

    bool has_sample;
    VEC(struct sampled_request) sample;
    double weights[MAX_HOSTS];
};

/* The time that savings are measured against. */
double rule_context__run_ns(const struct rule_context *ctx, u32 host);
bool rule_context__is_worthwhile(const struct rule_context *ctx, u32 host, double saving_ns);
/* Whether advice is for this origin: a target that passes the filter, or anyone if none is. */
bool rule_context__is_subject(const struct rule_context *ctx, const struct origin *origin);
int rule_context__report(struct rule_context *ctx, struct finding finding, const char *evidence,
                         ...) PRINTF_LIKE(3, 4);

struct culprit cost__culprit(const struct cost *cost);

/* Returns 0 or -errno. The record stands for `weight` of them. */
typedef int (*sample_visitor)(void *context, const void *record, u32 host, u32 chunk,
                              double weight);
/* Reads evenly spaced chunks, with about `most_rows` records a host; or all, for 0. */
int rule_context__scan(const struct rule_context *ctx, const struct record_type *type,
                       u64 most_rows, sample_visitor visit, void *context);
/* Takes the sample of requests when it is first asked for. */
int rule_context__sample(struct rule_context *ctx, const struct disk_record *disk,
                         struct disk_sample *sample);

/* Calls or requests of one kind on one file, and the place that spent longest in them. */
struct activity {
    struct call_sums sums;
    struct culprit culprit;
    u64 culprit_ns;
};

struct file_use {
    const struct file_record *file;
    const struct disk_record *disk; /* NULL unless it had requests */
    bool on_device, mapped;
    u64 bytes_seen; /* by the read calls that were looked at, without any weight */
    /* Calls. Writes with O_SYNC count only as `synced_writes`. */
    struct activity cached_reads, direct_reads, cached_writes, direct_writes, synced_writes, syncs;
    /* Requests that filled the page cache. */
    struct activity misses, readahead;
};

#define FILE_USES GROUPS(BY_FILE, struct file_use)

int file_uses__gather(struct groups *uses, struct rule_context *ctx);

int overlap_rule__apply(struct rule_context *ctx);
int file_rules__apply(struct rule_context *ctx);
int device_rules__apply(struct rule_context *ctx);
int platform_rules__apply(struct rule_context *ctx);

/* For the arguments of rule_context__report. */
#define DURATION(ns) (units__duration((s64)MIN((double)(ns), 0x1p62)).text)
#define SIZE(bytes) (units__size((double)(bytes)).text)
#define COUNT(count) (units__count((u64)(count)).text)
