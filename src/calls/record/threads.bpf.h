/* What is kept for each thread that makes file calls. */
#pragma once

#include "calls/record/files.bpf.h"
#include "probe/copy.bpf.h"
#include "probe/slot_table.bpf.h"

#define THREAD_STREAMS 64 /* each costs 256 KiB over all threads, or 576 KiB with -a */
/* A thread's title is read at each of its first calls, and from then on this often. */
#define EAGER_TASK_CHECKS 1024
#define TASK_CHECK_NS (100 * NS_PER_US)
/* For each task_stamp, which lasts up to a quarter of a second. */
#define WRITE_STACKS 1024
#define CALLER_SLOTS 1024

struct stream {
    u64 identity; /* of the file */
    struct call_stream place;
};

struct copy_side {
    u64 position; /* before the call */
    u64 duration_ns;
    u32 file_flags, flags;
};

struct copy {
    struct copy_side sides[COPY_ENDS];
    struct file *source;
    u64 cached_pages, last_cached_read; /* the source's, before the call */
    u64 filled_bytes;
};

/* The file that the operations of one io_submit append to, and where they should leave its end. */
struct aio_appends {
    struct inode *inode;
    u64 end;
};

struct thread {
    u64 task, task_stamp;
    u64 write_stacks; /* taken under this stamp */
    u64 task_checks;
    s64 task_checked_ns;

    /* The system call in progress; its rule's action is ACTION_NONE between calls. */
    struct call_rule rule;
    s64 number, begin_ns;
    u32 bios, cache_fills; /* the thread's counts, before it */
    struct file *open_file;
    union {
        u64 position_before; /* the file's, for a transfer that uses it */
        u64 size_before;     /* for an append */
    };
    struct file_facts file;
    u64 arguments[8]; /* numbered as in rules, so the first is always 0 */
    union {
        struct copy copy;
        struct aio_appends appends;
    };

    struct stream streams[THREAD_STREAMS]; /* by descriptor */
};

struct thread_entry {
    struct slot slot;
    struct thread thread __attribute__((aligned(64))); /* the array starts on a cache line */
};

/* For user space, which keeps the file of a long call defined. */
const volatile u32 caller_file_offset = offsetof(struct thread_entry, thread.file.id);

/* By the kernel's own thread id. User space sets the size of the overflow. */
DEFINE_SLOT_TABLE(caller, struct thread_entry, CALLER_SLOTS, slot_by_number, HASH, 1, SPARSE)

/* NULL for a thread that has made no file call as a target. */
INLINE struct thread *find_thread(void)
{
    struct thread_entry *entry = caller_find(kernel_tid());

    if (!entry)
        return NULL;
    barrier_var(entry); /* or the sum is made before the test, which the verifier refuses */
    return &entry->thread;
}

GLOBAL int add_thread(void)
{
    struct thread_entry *entry = caller_add(kernel_tid());
    const struct thread_entry *blank = map_at(&caller_blank, 0);

    if (entry && blank)
        bpf_probe_read_kernel(&entry->thread, sizeof(entry->thread), &blank->thread);
    else
        probe_count(COUNTER_LOST_CALLS, 1);
    return 0;
}

/* NULL, counted as a lost call, if there is no room. */
INLINE struct thread *need_thread(void)
{
    struct thread *thread = find_thread();

    if (thread)
        return thread;
    add_thread();
    return find_thread();
}

INLINE u64 thread_argument(const struct thread *thread, u32 number)
{
    return thread->arguments[number & 7];
}

/* A change of its own name or cgroup shows at once. A new process name shows with path_epoch. */
INLINE u64 task_stamp(void)
{
    struct probe_state *shared = map_at(&shared_state, 0);
    u64 epoch = shared ? shared->path_epoch : 0;

    return hash_name(hash_add(epoch << 32, (u64)CURRENT(cgroups)) +
                         probe_title_stamp(CURRENT(tgid)),
                     current_task());
}

INLINE bool title_was_read_in_call(void)
{
    const struct thread_note *note = call_note();

    return note && note->title_read;
}

/* A new title shows only in the process's memory, which costs too much to read at every call. */
INLINE bool task_is_current(const struct call_record *call, const struct thread *thread)
{
    return thread->task && thread->task_stamp == task_stamp() &&
           thread->task_checks >= EAGER_TASK_CHECKS &&
           (call->time_ns - thread->task_checked_ns < TASK_CHECK_NS || title_was_read_in_call());
}

/*
 * Writes and syncs need their stacks to be set against the requests that they cause later. A
 * thread that does little but write would spend a tenth of its time on them, so it has a limit.
 */
INLINE bool call_wants_stack(const struct call_record *call, const struct thread *thread)
{
    return call_is_kept(call) ||
           (call->flags & CALL_ON_DEVICE &&
            (call->call == CALL_SYNC ||
             (call->call == CALL_WRITE && thread->write_stacks < WRITE_STACKS)));
}

INLINE void put_stack(struct call_record *call, struct thread *thread, u64 stack)
{
    if (call->call == CALL_WRITE && !call_is_kept(call) && ++thread->write_stacks == WRITE_STACKS)
        probe_count(COUNTER_WRITE_STACK_LIMITS, 1);
    call->stack = stack;
}

/* Returns false if there is work for add_caller. */
INLINE bool add_known_caller(struct call_record *call, struct thread *thread)
{
    call->task = thread->task;
    if (!task_is_current(call, thread))
        return false;
    if (!call_wants_stack(call, thread))
        return true;
    u64 stack = probe_call_stack();

    if (stack)
        put_stack(call, thread, stack);
    return stack;
}

INLINE void add_caller(struct call_record *call, struct thread *thread, u32 hook)
{
    if (!task_is_current(call, thread)) {
        u64 stamp = thread->task_stamp;

        thread->task = probe_task_id();
        thread->task_stamp = task_stamp();
        thread->task_checks++;
        thread->task_checked_ns = call->time_ns;
        if (stamp != thread->task_stamp)
            thread->write_stacks = 0;
    }
    call->task = thread->task;
    if (call_wants_stack(call, thread))
        put_stack(call, thread, stack_user(hook));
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
