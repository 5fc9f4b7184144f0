/* What the probe's two sides agree on. */
#pragma once

#include "base/types.h"
#include "probe/title_cut.h"

/* How many kinds of event, and how many counters, each collector can number from its base. */
#define PROBE_RANGE 32

/* Every event starts with one of these, as a u32. They are not stored, so they can change. */
enum event_kind {
    EVENT_TASK,
    EVENT_FILE,
    EVENT_TYPED_PATH, /* a file_event whose first name is as it was typed */
    EVENT_STACKS = PROBE_RANGE,
    EVENT_DISKIO = EVENT_STACKS + PROBE_RANGE,
    EVENT_CPUSTATE = EVENT_DISKIO + PROBE_RANGE,
    EVENT_WAITS = EVENT_CPUSTATE + PROBE_RANGE,
    EVENT_SAMPLING = EVENT_WAITS + PROBE_RANGE,
    EVENT_CALLS = EVENT_SAMPLING + PROBE_RANGE,
    EVENT_KINDS = EVENT_CALLS + PROBE_RANGE,
};

enum counter {
    COUNTER_LOST_DEFINITIONS,
    COUNTER_MISSED_MOVES,
    COUNTER_STACKS = EVENT_STACKS,
    COUNTER_DISKIO = EVENT_DISKIO,
    COUNTER_CPUSTATE = EVENT_CPUSTATE,
    COUNTER_WAITS = EVENT_WAITS,
    COUNTER_SAMPLING = EVENT_SAMPLING,
    COUNTER_CALLS = EVENT_CALLS,
    COUNTERS = EVENT_KINDS,
};

#define PROBE_MAX_RINGS 256  /* CPUs beyond this many share rings */
#define PROBE_PIDS (1 << 22) /* PID_MAX_LIMIT */
#define PROBE_NAME_BYTES 16
#define PROBE_PATH_BYTES 4096

enum role {
    ROLE_NONE,
    ROLE_TARGET,
    ROLE_TARGET_AT_EXEC,
    ROLE_OWN,
};

/* Fixed before loading, so that the verifier drops the branches that this kernel cannot run. */
struct probe_config {
    u32 object; /* its place in the order of loading */
    u32 cpus, rings;
    u32 pid_namespace; /* inode number of platio's own; 0 if that is the initial one */
    u32 page_shift;
    bool has_task_btf, has_task_regs;
    bool user_reads_lock; /* see release__user_reads_lock */
    bool lean;            /* see collect_options__is_lean */
};

#define PROBE_ROLES_PER_PAGE 4096

/* The enum role of each process, by pid. */
struct role_page {
    u8 roles[PROBE_ROLES_PER_PAGE];
};

/* The start of each entry of a slot table: see slot_table.bpf.h. */
struct slot {
    u64 key; /* 0 if it is free */
    u32 claims;
    u32 overflowed; /* keys that belong here, but are in the hash map */
};

struct probe_counters {
    u64 counts[COUNTERS];
};

enum recording {
    RECORDING_OFF,
    RECORDING_RUN,
    RECORDING_LATE,
};

#define TARGET_CONTAINER_SLOTS 1024

struct probe_state {
    u32 recording;  /* enum recording */
    u32 everything; /* every process is a target */
    u64 cgroup_id;  /* 0, or the target cgroup */
    u32 cgroup_hierarchy;
    u32 path_epoch;   /* changes when paths should be checked again */
    u32 stack_shift;  /* see stacks/sampled.bpf.h */
    u32 waking_bytes; /* while platio dozes, a ring with this many wakes it; else 0 */
    u64 has_copies;   /* a target has begun one: see copy.bpf.h */
    u64 has_target_containers;
    u64 target_containers[TARGET_CONTAINER_SLOTS]; /* each cgroup_name__key, in the slot it picks */
};

struct task_event {
    u32 kind;
    u32 pid, tid, flags;
    u64 id;
    s64 born_ns;      /* its process */
    u64 title_unseen; /* no hook has run in its process yet */
    u64 title[TITLE_WORDS];
    char process[PROBE_NAME_BYTES], thread[PROBE_NAME_BYTES];
    char cgroup[]; /* names, innermost first, each ending in NUL */
};

struct file_event {
    u32 kind;
    u32 device, flags;
    u32 within_device; /* the names start at the root of the file system, not of the process */
    u32 magic;         /* of the file system */
    u32 generation;    /* tells apart the files that have had this inode number; or 0 */
    u64 id, inode;
    char names[]; /* innermost first, each ending in NUL */
};
