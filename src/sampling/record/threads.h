/* Without BPF: follows the names of threads, and writes a task_record for each that is sampled. */
#pragma once

#include "base/idmap.h"

struct containers;
struct writer;

#define THREAD_NAME_BYTES 16

struct thread_name {
    char name[THREAD_NAME_BYTES];
    char process[THREAD_NAME_BYTES]; /* as in the record */
    u64 id;                          /* of its record, or 0 */
    u32 flags;
    s64 ended_ns;
};

struct thread_names {
    struct writer *writer;
    struct containers *containers;
    u32 era;
    struct idmap by_tid; /* to struct thread_name */
};

void thread_names__rename(struct thread_names *names, u32 tid, const char *name);
void thread_names__fork(struct thread_names *names, u32 parent_tid, u32 tid);
void thread_names__exit(struct thread_names *names, u32 tid, s64 time_ns);
/* Forgets the threads that ended before this time. */
void thread_names__sweep(struct thread_names *names, s64 before_ns);
/* The id of the thread's record; 0 when out of memory. */
u64 thread_names__task(struct thread_names *names, u32 pid, u32 tid, u32 flags);
