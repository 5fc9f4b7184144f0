/*
 * Which end of a copy (sendfile, splice, copy_file_range) a thread waits for. The call collector
 * says when a copy begins, and the scheduler's hook adds up the time off the CPU for each end.
 */
#pragma once

#include "probe/task.bpf.h"

#define COPY_SLOTS 4096
#define MUTEX_FLAGS 7ULL /* in the low bits of its owner */

enum copy_end {
    COPY_SOURCE,
    COPY_DESTINATION,
    COPY_ENDS,
};

struct copy_waits {
    u64 task;         /* the thread that is copying, or 0 */
    u64 pipe;         /* if one end is a pipe */
    u64 source_pages; /* that the copy spans; 0 if the source is not read through the page cache */
    u32 pipe_end;
    u32 awaited_end;
    s64 off_cpu_since_ns;
    u64 off_cpu_ns[COPY_ENDS];
};

struct pipe_inode_info___copy {
    struct {
        struct {
            long counter;
        } owner;
    } mutex;
    unsigned int head, tail, max_usage;
} CORE;

struct task_struct___copy {
    struct pipe_inode_info___copy *splice_pipe;
} CORE;

/* By thread id. Of two threads that copy at once and share a slot, the later one has it. */
PROBE_MAP(shared_copies, ARRAY, struct copy_waits, COPY_SLOTS, 0);

INLINE struct copy_waits *copy_slot(struct task_struct *task)
{
    return map_at(&shared_copies, KREAD(task, pid) & (COPY_SLOTS - 1));
}

/* Most programs make no copy, so their context switches need not look at this table. */
INLINE void probe_copy_begins(struct copy_waits *copy)
{
    struct probe_state *state = map_at(&shared_state, 0);

    *copy = (struct copy_waits){.task = (u64)current_task()};
    if (state && !state->has_copies)
        state->has_copies = true;
}

/* NULL unless the thread is in a copy. */
INLINE struct copy_waits *probe_copy_of(struct task_struct *task)
{
    const struct probe_state *state = map_at(&shared_state, 0);
    struct copy_waits *copy = state && state->has_copies ? copy_slot(task) : NULL;

    return copy && copy->task == (u64)task ? copy : NULL;
}

/*
 * The end that the current thread is working on. It holds a pipe's lock while it works on the file
 * at the other end, and not while it waits for the pipe.
 *
 * Between two files the data goes through the thread's own pipe, which is filled and drained in
 * turn. A cached source fills it a page at a time, until it is full or has the last page.
 */
GLOBAL int copy_end_in_use(u64 given_pipe, u32 pipe_end, u64 source_pages)
{
    struct pipe_inode_info___copy *pipe = (void *)given_pipe;

    if (pipe) {
        u64 owner = kernel_load(given_pipe + KOFFSET(struct pipe_inode_info___copy, mutex), 8);

        return (owner & ~MUTEX_FLAGS) == (u64)current_task() ? !pipe_end : pipe_end;
    }
    pipe = KREAD((struct task_struct___copy *)current_task(), splice_pipe);
    u32 head = KREAD(pipe, head), tail = KREAD(pipe, tail), size = KREAD(pipe, max_usage);
    bool draining = tail & (size - 1) || head - tail >= size || head >= source_pages;

    return head != tail && draining ? COPY_DESTINATION : COPY_SOURCE;
}

/* `task` is the current one. */
INLINE void probe_copy_switched_out(struct task_struct *task, s64 now_ns)
{
    struct copy_waits *copy = probe_copy_of(task);

    if (copy) {
        copy->awaited_end = copy_end_in_use(copy->pipe, copy->pipe_end, copy->source_pages);
        copy->off_cpu_since_ns = now_ns;
    }
}

INLINE void probe_copy_switched_in(struct task_struct *task, s64 now_ns)
{
    struct copy_waits *copy = probe_copy_of(task);

    if (copy && copy->off_cpu_since_ns) {
        copy->off_cpu_ns[copy->awaited_end & 1] += now_ns - copy->off_cpu_since_ns;
        copy->off_cpu_since_ns = 0;
    }
}
