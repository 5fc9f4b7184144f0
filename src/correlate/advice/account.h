/*
 * The account of time: how each thread spent its life, and which finding has claimed what of it.
 * Incidents claim first, then the reasons that lie in a disk, and habits get what is left.
 */
#pragma once

#include "base/idmap.h"
#include "query/spans.h"
#include "result/records/waits.h"

/* A run is cut into this many bins, to tell what went on side by side. */
#define RUN_BINS 128

struct thread_account {
    const struct task_record *task;
    u32 host;
    bool timed; /* its states were recorded; if not, its life is the whole run */
    struct span life;
    double life_ns; /* without pauses */
    u32 samples, spin_samples;
    double running_ns, runnable_ns, wait_ns, handoff_ns, handoffs;
    double waits_ns[WAIT_KINDS];
    double delays_ns[WAIT_KINDS]; /* of those: what incidents and disks have claimed */
    double claimed_ns;            /* by any finding */
};

/* What a thread did in one bin of the run. */
struct thread_load {
    u32 thread, bin;
    float running_ns, wait_ns;
};

/* Time that a thread would not need, but for a finding. */
struct claim {
    u32 finding, thread;
    double ns;
    struct span span;
};

struct account {
    struct session *session;
    const struct filter *filter;
    struct span runs[MAX_HOSTS]; /* within the filter's range */
    VEC(struct thread_account) threads;
    VEC(struct thread_load) loads;
    VEC(struct claim) claims; /* one for each finding and thread */
    struct idmap thread_places, load_places, claim_places;
};

/* Free it after a failure too. */
int account__open(struct account *account, struct session *session, const struct filter *filter);
void account__free(struct account *account);

/* Counts the threads' samples. */
int account__find_spinning(struct account *account);
/* Whether the run ended because the targets did. */
bool account__has_ended(const struct account *account, u32 host);

/* The place in `threads`, where the thread is added if it is new; or -ENOMEM. NULL is a thread. */
long account__thread(struct account *account, u32 host, const struct task_record *task);
/* The same, but -1 if it is not there. */
long account__find_thread(const struct account *account, u32 host, const struct task_record *task);
int account__claim(struct account *account, size_t finding, size_t thread, double ns,
                   struct span span);

static inline double span__ns(struct span span)
{
    return (double)MAX(span.end_ns - span.begin_ns, 0);
}

static inline double span__overlap_ns(struct span a, struct span b)
{
    return span__ns((struct span){MAX(a.begin_ns, b.begin_ns), MIN(a.end_ns, b.end_ns)});
}

/* A span that is all 0 holds nothing yet. */
static inline void span__cover(struct span *span, struct span more)
{
    if (span->begin_ns || span->end_ns)
        more = (struct span){MIN(span->begin_ns, more.begin_ns), MAX(span->end_ns, more.end_ns)};
    *span = more;
}

/* A span cut into `count` equal bins. */
struct time_bins {
    struct span span;
    size_t count;
};

static inline s64 bins__step_ns(struct time_bins bins)
{
    return (s64)span__ns(bins.span) / (s64)bins.count + 1;
}

static inline struct span bins__span(struct time_bins bins, size_t bin)
{
    s64 begin_ns = bins.span.begin_ns + (s64)bin * bins__step_ns(bins);

    return (struct span){begin_ns, MIN(begin_ns + bins__step_ns(bins), bins.span.end_ns)};
}

/* The bin that holds a time, or else the nearest. */
static inline size_t bins__at(struct time_bins bins, s64 time_ns)
{
    return MIN((size_t)(MAX(time_ns - bins.span.begin_ns, 0) / bins__step_ns(bins)),
               bins.count - 1);
}

/* Visits the number of each bin that a span meets. */
#define bins_each(bin, bins, span)                                                                 \
    for (size_t bin = bins__at(bins, (span).begin_ns), last_ = bins__at(bins, (span).end_ns);      \
         (bin) <= last_; (bin)++)

/* The share of a span that lies in a bin that it meets. */
static inline double bins__share(struct time_bins bins, size_t bin, struct span span)
{
    return span__ns(span) ? span__overlap_ns(span, bins__span(bins, bin)) / span__ns(span) : 1;
}

static inline struct time_bins account__bins(const struct account *account, u32 host)
{
    return (struct time_bins){account->runs[host], RUN_BINS};
}

/* The session keeps one copy of each name. */
static inline u64 task__program_key(u32 host, const struct task_record *task)
{
    return hash_add(hash_add(task__container_key(task), host), task ? (uintptr_t)task->process : 0);
}

static inline u64 task__process_key(u32 host, const struct task_record *task)
{
    return hash_add(task__program_key(host, task), task->pid);
}

static inline double thread__busy_ns(const struct thread_account *thread)
{
    return thread->running_ns + thread->runnable_ns + thread->wait_ns;
}

static inline bool threads__share_process(const struct thread_account *a,
                                          const struct thread_account *b)
{
    return a->host == b->host && a->task->pid == b->task->pid &&
           a->task->process == b->task->process;
}
