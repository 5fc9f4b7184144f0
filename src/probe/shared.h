/* What the probe's two sides agree on. */
#pragma once

#include "base/types.h"

/* Every event starts with one of these, as a u32. A collector numbers its own from its base. */
enum event_kind {
    EVENT_TASK = 0,
    EVENT_FILE = 1,
    EVENT_STACKS = 8,
    EVENT_DISKIO = 16,
    EVENT_CPUSTATE = 32,
    EVENT_WAITS = 40,
    EVENT_SAMPLING = 48,
    EVENT_CALLS = 56,
    EVENT_KINDS = 64,
};

/* Counters are numbered in the same way. */
enum counter {
    COUNTER_LOST_DEFINITIONS = 0,
    COUNTER_STACKS = 8,
    COUNTER_DISKIO = 16,
    COUNTER_CPUSTATE = 32,
    COUNTER_WAITS = 40,
    COUNTER_SAMPLING = 48,
    COUNTER_CALLS = 56,
    COUNTERS = 64,
};

#define PROBE_HOOKS 16  /* programs of one object that can define things */
#define PROBE_OBJECTS 7 /* so that their lanes leave out the writer's */
#define PROBE_ID_LANES 128
#define PROBE_MAX_RINGS 256  /* CPUs beyond this many share rings */
#define PROBE_PIDS (1 << 22) /* PID_MAX_LIMIT */
#define PROBE_NAME_BYTES 16
#define PROBE_PATH_BYTES 4096
/* The number of no helper and no type. The loader puts bpf_rdonly_cast and its type there. */
#define PROBE_UNLINKED_CAST 0x7ca57ca5

enum role {
    ROLE_NONE,
    ROLE_TARGET,
    ROLE_TARGET_AT_EXEC,
    ROLE_OWN,
};

/* Fixed before loading, so that the verifier drops the branches that this kernel cannot run. */
struct probe_config {
    u32 object, cpus, rings;
    u32 pid_namespace; /* inode number of platio's own; 0 if that is the initial one */
    u32 page_shift;
    bool has_task_btf, has_task_regs;
};

#define PROBE_ROLES_PER_PAGE 4096

/* The enum role of each process, by pid. */
struct role_page {
    u8 roles[PROBE_ROLES_PER_PAGE];
};

struct probe_counters {
    u64 counts[COUNTERS];
};

struct probe_state {
    u32 recording;
    u32 everything; /* every process is a target */
    u64 cgroup_id;  /* 0, or the target cgroup */
    u32 cgroup_hierarchy;
    u32 path_epoch; /* changes when paths should be checked again */
};

struct task_event {
    u32 kind;
    u32 pid, tid, flags;
    u64 id;
    char process[PROBE_NAME_BYTES], thread[PROBE_NAME_BYTES];
    char cgroup[]; /* names, innermost first, each ending in NUL */
};

struct file_event {
    u32 kind;
    u32 device, flags;
    u32 within_device; /* the names start at the root of the file system, not of the process */
    u64 id, inode;
    char names[]; /* innermost first, each ending in NUL */
};
