/* What is kept for each thread that makes file calls. */
#pragma once

#include "calls/files.bpf.h"

#define THREAD_STREAMS 16

struct stream {
    u64 identity; /* of the file */
    struct call_stream place;
};

struct thread {
    u64 task, task_stamp;

    /* The system call in progress; its rule's action is ACTION_NONE between calls. */
    struct call_rule rule;
    s64 begin_ns;
    u64 bios;
    struct file *open_file;
    u64 identity, file;
    u32 flags, region_shift;
    u64 arguments[8]; /* numbered as in rules, so the first is always 0 */

    struct stream streams[THREAD_STREAMS]; /* by descriptor */
};

/* By the kernel's own thread id. User space sets the size. */
PROBE_MAP(threads, HASH, struct thread, 1, 0);
PROBE_MAP(blank_thread, ARRAY, struct thread, 1, 0);

INLINE struct thread *find_thread(void)
{
    return map_at(&threads, KREAD(current_task(), pid));
}

/* NULL, counted as a lost call, if the map is full. */
INLINE struct thread *need_thread(void)
{
    u32 tid = KREAD(current_task(), pid);
    struct thread *thread = map_at(&threads, tid);

    if (thread)
        return thread;
    thread = map_at(&blank_thread, 0);
    if (thread)
        bpf_map_update_elem(&threads, &tid, thread, BPF_NOEXIST);
    thread = map_at(&threads, tid);
    if (!thread)
        probe_count(COUNTER_LOST_CALLS, 1);
    return thread;
}

INLINE void forget_thread(u32 tid)
{
    if (map_at(&threads, tid))
        bpf_map_delete_elem(&threads, &tid);
}

INLINE u64 thread_argument(const struct thread *thread, u32 number)
{
    return thread->arguments[number & 7];
}

/* A change of its own name shows at once. A new cgroup or process name shows with path_epoch. */
INLINE u64 thread_task(struct thread *thread, u32 hook)
{
    struct probe_state *shared = map_at(&shared_state, 0);
    u64 stamp = hash_name(shared ? shared->path_epoch : 0, current_task());

    if (stamp != thread->task_stamp || !thread->task) {
        thread->task = probe_task_id(hook);
        thread->task_stamp = stamp;
    }
    return thread->task;
}

INLINE struct stream *thread_stream(struct thread *thread, u64 fd)
{
    return &thread->streams[fd & (THREAD_STREAMS - 1)];
}

/* The flag of the pattern that a read or write follows. */
INLINE u32 thread_pattern(struct thread *thread, u64 fd, u64 identity, u64 offset, u64 bytes)
{
    struct stream *stream = thread_stream(thread, fd);

    if (stream->identity != identity)
        *stream = (struct stream){.identity = identity};
    return call_stream__advance(&stream->place, offset, bytes);
}
