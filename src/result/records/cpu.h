/* What the CPUs did, and the targets' page faults. */
#pragma once

#include "result/record.h"

/* Topics of the notes that say why these records are missing. */
#define CPU_TOPIC "CPU states"
#define FAULTS_TOPIC "page faults"
#define FAULT_SITES_TOPIC "page fault stacks"

/* Written when a CPU is first seen online. */
struct cpu_record {
    u32 cpu;
    s32 node; /* NUMA node, or -1 */
};

/* The whole machine over about 100 ms. A CPU that is online and not in `cpus` was idle. */
struct cpu_span_record {
    s64 time_ns;
    u64 duration_ns;
    struct list online; /* ranges of CPU numbers: first, last, first, last... */
    struct list cpus, active_ns, iowait_ns;
    /* Sampled integrals over time: of the threads in I/O wait, and of min(those, idle CPUs). */
    u64 blocked_ns, stalled_ns;
};

/* What the kernel's fault counters of one process gained. */
struct faults_record {
    s64 time_ns;
    u64 duration_ns;
    u64 task;  /* any of its threads */
    u64 birth; /* tells apart the processes that had one pid */
    u64 minor, major;
};

/* Faults of one thread at one place. `minor` is scaled up from samples. */
struct fault_site_record {
    s64 time_ns;
    u64 duration_ns;
    u64 task, stack, file;
    u8 anonymous; /* the memory has no file; else a `file` of 0 is unknown */
    u64 minor, major;
};

extern const struct record_type cpu_type, cpu_span_type, faults_type, fault_site_type;
