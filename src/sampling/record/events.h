/* Turns the names of events into what perf_event_open takes, with libpfm4. */
#pragma once

#include <linux/perf_event.h>

#include "base/vec.h"
#include "result/records/samples.h"

#define EVENT_NAME_BYTES 256

struct event {
    char name[EVENT_NAME_BYTES];
    struct perf_event_attr attr; /* has a period or a frequency only if the name gave one */
    enum measure measure;
    u8 flags; /* enum pmu_event_flags */
    u64 id;   /* of its pmu_event_record */
};

/* -EINVAL, with near names in the message, for one that libpfm4 does not know. */
int event__encode(struct event *event, const char *name);
/* Quick also where it is false, since it looks for no near names. */
bool event__is_known(const char *name);
/* Whether a PMU counts it, rather than the kernel. */
bool event__is_hardware(const struct event *event);

struct event_name {
    const char *pmu, *name; /* "NAME" or "NAME:MASK" */
    const char *description;
};

/* Returns 0 to go on, or -errno. */
typedef int (*event_name_visitor)(void *context, const struct event_name *name);
/* Visits the events of this machine's cores, and the kernel's generic ones. */
int events__list(event_name_visitor visit, void *context);
