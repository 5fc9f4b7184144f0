/* Where the targets spent CPU time, or caused other events. */
#pragma once

#include "result/record.h"

/* Topics of the notes that say why these records are missing. An event's topic is its name. */
#define SAMPLES_TOPIC "CPU samples"
#define LOOPS_TOPIC "loops"
#define PMU_TOPIC "hardware events"

/* What an event measures, where the views need to know. */
enum measure {
    MEASURE_OTHER = 0,
    MEASURE_TIME = 1, /* in ns */
    MEASURE_CYCLES = 2,
    MEASURE_INSTRUCTIONS = 3,
    MEASURE_CACHE_MISSES = 4,
    MEASURES,
};

enum pmu_event_flags {
    PMU_EVENT_AUXILIARY = 1,   /* nobody asked for it: it is there for IPC and the like */
    PMU_EVENT_USER_ONLY = 2,   /* it leaves out the kernel */
    PMU_EVENT_ESTIMATED = 4,   /* its counts are sums of its samples' weights */
    PMU_EVENT_PER_THREAD = 8,  /* it is enabled only while a target runs */
    PMU_EVENT_COUNT_ONLY = 16, /* its PMU cannot sample */
    PMU_EVENT_SOME_CPUS = 32,  /* only one kind of core has it, so its counts are never scaled */
    PMU_EVENT_UNAVAILABLE = 64,
};

/* In the order asked for. */
struct pmu_event_record {
    u64 id;
    const char *name;
    u8 measure, flags;
    u8 precise;            /* perf_event_attr.precise_ip */
    u64 frequency, period; /* one of them is 0 */
};

struct sample_record {
    s64 time_ns;
    u64 event, task;
    u64 stack, kernel_stack; /* the second is 0 if user code ran */
    u64 place;  /* 0, or a stack of the one instruction that precise sampling blames instead */
    u64 weight; /* the events that it stands for */
    u32 cpu;
};

/* What an event's counters gained, over all targets. */
struct event_count_record {
    s64 time_ns;
    u64 duration_ns;
    u64 event;
    u64 count, value; /* as counted, and scaled up for the time without a counter */
    u64 enabled_ns, running_ns;
};

/* A cycle in the machine code of a function. It is written after the loop that holds it. */
struct loop_record {
    u64 id, parent;
    const char *function, *module;
    u64 address;        /* of its entry, as in a frame_record */
    struct list ranges; /* start, end, start, end... of its code, inner loops included */
    const char *source;
    u32 first_line, last_line;
};

extern const struct record_type pmu_event_type, sample_type, event_count_type, loop_type;
