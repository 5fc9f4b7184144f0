/* The samples of a session, summed up by event, thread and stack. */
#pragma once

#include "base/pool.h"
#include "query/filter.h"
#include "result/records/samples.h"

struct profile_event {
    struct pmu_event_record record;
    u32 host;
    u64 samples;        /* these two are of the samples that pass the filter */
    double value;       /* the sum of their weights, times `scale` */
    double scale;       /* makes up for the time without a counter */
    double per_sampled; /* events counted for each that its samples stand for */
    double ns_per;      /* CPU time for each event; NAN unless it is a measure of time */
    double count, counted_value, enabled_ns, running_ns; /* its counts within the time range */
};

struct profile_entry {
    const struct profile_event *event;
    const struct task_record *task;
    const struct stack *stack, *kernel_stack, *place; /* each may be NULL */
    u64 samples;
    double value;
};

struct profile {
    VEC(struct profile_event) events; /* host by host, each in the order asked for */
    VEC(struct profile_entry) entries;
    struct pool names;
};

/* Free it after a failure too. This reads the events and their counts, but no samples. */
int profile__read_events(struct profile *profile, struct session *session,
                         const struct filter *filter);
int profile__read(struct profile *profile, struct session *session, const struct filter *filter);
void profile__free(struct profile *profile);

/* NULL if there is none. */
struct profile_event *profile__event(const struct profile *profile, u64 id);
/* A host's first event that is of this measure and was recorded, or NULL. */
const struct profile_event *profile__measure(const struct profile *profile, u32 host,
                                             enum measure measure);
/* A host's first event that was sampled, or NULL. */
const struct profile_event *profile__main_event(const struct profile *profile, u32 host);

/* From what some samples of each stand for. All samples together give the IPC of the counters. */
static inline double profile__ipc(const struct profile_event *instructions, double done,
                                  const struct profile_event *cycles, double taken)
{
    return done * instructions->per_sampled / (taken * cycles->per_sampled);
}

/* Fills in all but the sums. False if the filter leaves the sample out, or its event is unknown. */
bool profile__resolve(const struct profile *profile, const struct session *session,
                      const struct filter *filter, const struct sample_record *sample,
                      struct profile_entry *entry);

typedef VEC(const struct frame_record *) frame_list;

/* Sets `frames` to all of an entry's, innermost first: the kernel's, then the user's. */
int profile_entry__frames(const struct profile_entry *entry, frame_list *frames);
