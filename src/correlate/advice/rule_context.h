/* What the rules share: their inputs, each gathered once, and ways to report. Private. */
#pragma once

#include "base/units.h"
#include "calls/report/call_scan.h"
#include "correlate/advice/account.h"
#include "correlate/advice/advice.h"
#include "diskio/report/totals.h"

/* A habit must be worth this much of the run, and this much time. */
#define LEAST_SAVING_SHARE 0.1
#define LEAST_SAVING_NS (50 * NS_PER_MS)

/* A server is slow if a few requests take this long, and it moves data no faster than this. */
#define SLOW_REQUEST_NS (20 * NS_PER_MS)
#define LEAST_SLOW_REQUESTS 3
#define SLOW_SERVER_NS_PER_BYTE 40

#define KIB 1024.0
#define MIB (1024 * KIB)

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
    struct idmap habit_places; /* in advice->findings, plus 1 */

    struct account account;
    VEC(struct activity) activities; /* by file, process and thread; see activities.h */
    disk_totals_list disks;          /* of everybody's requests */
    cost_list costs;                 /* likewise, by origin, operation and disk */
    bool has_targets, has_mounts;
    VEC(struct remote_claim) remote_claims; /* see activities.h */

    bool has_sample;
    VEC(struct sampled_request) sample;
    double weights[MAX_HOSTS];
};

/* The time that savings are measured against. */
double rule_context__run_ns(const struct rule_context *ctx, u32 host);
bool rule_context__is_worthwhile(const struct rule_context *ctx, u32 host, double saving_ns);
/* Whether advice is for this origin: a target that passes the filter, or anyone if none is. */
bool rule_context__is_subject(const struct rule_context *ctx, const struct origin *origin);

/*
 * Both return the finding's number, for claims; or -errno. The first adds a finding that stands by
 * itself, and needs no claims if it has a saving. The second adds to the habit at the culprit's
 * line a case that weighs `ns`.
 */
long rule_context__add(struct rule_context *ctx, struct finding finding, const char *evidence, ...)
    PRINTF_LIKE(3, 4);
long rule_context__add_case(struct rule_context *ctx, const struct rule *rule,
                            struct culprit culprit, double ns, struct habit_totals totals);
#define rule_context__report(...) error_of(rule_context__add(__VA_ARGS__))

static inline int error_of(long number)
{
    return number < 0 ? (int)number : 0;
}

/* Accepts NULL. */
static inline bool disk__is_remote(const struct disk_record *disk)
{
    return disk && disk->kind != DEVICE_DISK;
}

/* Such a request may last as long as somebody holds the lock, however quick the server is. */
static inline bool request__is_for_lock(const struct request_record *request)
{
    return request->syscall == SYSCALL_flock || request->syscall == SYSCALL_fcntl;
}

struct culprit cost__culprit(const struct cost *cost);
/* Takes the sample of requests when it is first asked for. It leaves out those of incidents. */
int rule_context__sample(struct rule_context *ctx, const struct disk_record *disk,
                         struct disk_sample *sample);

/* The steps, in the order in which they claim time. */
int incidents__find(struct rule_context *ctx);
int device_rules__find_causes(struct rule_context *ctx);
int peer_rules__find_interleaving(struct rule_context *ctx);
int metadata_rules__apply(struct rule_context *ctx);
int remote_rules__apply(struct rule_context *ctx);
int file_rules__find_patterns(struct rule_context *ctx);
int slow_server_rule__apply(struct rule_context *ctx);
int peer_rules__find_stragglers(struct rule_context *ctx);
int file_rules__find_waits(struct rule_context *ctx);
int overlap_rule__apply(struct rule_context *ctx);
int device_rules__find_limits(struct rule_context *ctx);
int cpu_rule__apply(struct rule_context *ctx);
int platform_rules__apply(struct rule_context *ctx);
/* Turns claims into savings, and gives none to what is not worth telling. */
int savings__compute(struct rule_context *ctx);
/* Finds among the CPU samples the lines of habits whose calls were too quick to have stacks. */
int sampled_lines__find(struct rule_context *ctx);

/* Adds " at main (app.c:12)", with as much of that as is known. */
void evidence__add_place(struct buffer *text, const struct stack *stack);
/* Adds "/data/a", or "12 files, most of all /data/a". */
void evidence__add_files(struct buffer *text, const struct finding *finding);
/* Adds "the server of /mnt (host:/export)". */
void evidence__add_server(struct buffer *text, const struct disk_record *mount);

/* For evidence. */
#define DURATION(ns) (units__duration((s64)MIN((double)(ns), 0x1p62)).text)
#define SIZE(bytes) (units__size((double)(bytes)).text)
#define COUNT(count) (units__count((u64)MIN((double)(count) + 0.5, 0x1p62)).text)
