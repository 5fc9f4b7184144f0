/* Running processes, as /proc shows them. */
#pragma once

#include <sys/types.h>

#include "base/vec.h"

struct process {
    pid_t pid, parent;
    u64 birth; /* in clock ticks since boot: tells apart two holders of one pid */
    char name[16];
};

/* A zeroed list is empty; free with vec_free. */
struct process_list {
    struct process *items;
    size_t count, capacity;
};

/* What /proc/PID/status says of a thread. */
struct process_status {
    pid_t pid;      /* of its process */
    pid_t inner_id; /* its own id, in its own PID namespace */
    uid_t uid;
    long seccomp_mode, seccomp_filters; /* Linux tells the second from 5.9 on */
};

/* A line of /proc/PID/maps. */
struct process_mapping {
    u64 start, end, offset;
    bool executable, shared;
    dev_t device;
    u64 inode;
    const char *path; /* "" if it is anonymous */
};

/* Fails if /proc is missing, or numbers processes as another PID namespace does. */
int processes__check_proc(void);
/* -ESRCH if it does not exist, or has ended and only awaits its parent. */
int processes__read(pid_t pid, struct process *process);
/* The same for the process that a thread belongs to. */
int processes__read_owner(pid_t tid, struct process *process);
int processes__read_status(pid_t tid, struct process_status *status);
/* Calls `visit` for each mapping, lowest first, until it returns an error. */
int processes__read_maps(pid_t pid, int (*visit)(void *context, const struct process_mapping *),
                         void *context);
/* The device of one of its mounts, as the kernel numbers it; 0 if unknown. */
u32 processes__mount_device(pid_t pid, u64 mount);
/* As the BPF side chooses: the blkio cgroup of version 1, or else the unified one; or "". */
void processes__read_cgroup(pid_t pid, pid_t tid, char *path, size_t size);
/* Nanoseconds since its birth. */
s64 processes__age(const struct process *process);
bool processes__is_alive(const struct process *process);
/* Whether `name` is what it calls itself, or the name of its program. */
bool processes__is_named(const struct process *process, const char *name);

/* Adds every living process. */
int processes__list(struct process_list *list);
/* Adds those in a cgroup's directory, and in the cgroups below it. */
int processes__list_cgroup(const char *path, struct process_list *list);
