/* What the hooks of different objects tell each other about the current thread. */
#pragma once

#include "probe/task.bpf.h"

#define THREAD_SLOTS (1 << 16)

/*
 * A user stack cannot change during a system call, so all hooks within one share the first that is
 * taken. The call collector sees calls begin and end. In `monitor` only file systems do, for syncs.
 */
struct thread_note {
    u32 bios, cache_fills;
    u32 caller;      /* the thread that is in a call, or 0 */
    u32 client;      /* the thread that waits for a file server's answer, or 0 */
    bool title_read; /* during that call */
    struct cached_id stack;
};

PROBE_MAP(shared_threads, ARRAY, struct thread_note, THREAD_SLOTS, 0);

/* Neighbouring threads get separate cache lines. Threads 65,536 apart share a note. */
INLINE struct thread_note *thread_note_of(u32 tid)
{
    tid &= THREAD_SLOTS - 1;
    return map_at(&shared_threads, (tid << 2 | tid >> 14) & (THREAD_SLOTS - 1));
}

INLINE struct thread_note *thread_note(void)
{
    return thread_note_of(kernel_tid());
}

/* The kernel marks few such waits as I/O. `tid` is the kernel's own, and any thread may end one. */
INLINE void probe_set_awaits_server(u32 tid, bool awaits)
{
    struct thread_note *note = thread_note_of(tid);

    if (note && (awaits || note->client == tid))
        note->client = awaits ? tid : 0;
}

INLINE bool probe_awaits_server(u32 tid)
{
    const struct thread_note *note = thread_note_of(tid);

    return note && note->client == tid;
}

/* Grows whenever the current thread submits a bio. Only a change means anything. */
INLINE u64 probe_thread_bios(void)
{
    const struct thread_note *note = thread_note();

    return note ? note->bios : 0;
}

/* Grows, and wraps, by the pages of files that the current thread adds to the page cache. */
INLINE u32 probe_thread_cache_fills(void)
{
    const struct thread_note *note = thread_note();

    return note ? note->cache_fills : 0;
}

INLINE void probe_call_began(void)
{
    struct thread_note *note = thread_note();

    if (note) {
        note->stack.id = 0;
        note->title_read = false;
        note->caller = kernel_tid();
    }
}

INLINE void probe_call_ended(void)
{
    struct thread_note *note = thread_note();

    if (note)
        note->caller = 0;
}

/* In `monitor`, no other call would put right a sync whose end went unseen. */
INLINE bool may_be_noted_call(void)
{
    if (!probe_config.lean)
        return true;
    s32 call = regs_syscall(probe_user_regs());

    return call == __NR_fsync || call == __NR_fdatasync;
}

/* NULL outside a call. */
INLINE struct thread_note *call_note(void)
{
    struct thread_note *note = thread_note();

    return note && note->caller == kernel_tid() && may_be_noted_call() ? note : NULL;
}

/*
 * The registers guard against a call whose end went unseen. The epoch renews the stack of a call
 * that lasts longer than a flight recorder keeps definitions.
 */
INLINE u64 call_stack_check(u64 id)
{
    const struct probe_state *state = map_at(&shared_state, 0);
    struct pt_regs *regs = probe_user_regs();

    return hash_add(hash_add(KREAD(regs, sp), regs_pc(regs) << 16 ^ kernel_tid()),
                    id + (state ? (u64)state->path_epoch << 40 : 0));
}

/* The user stack that was taken earlier in the current call, or 0. */
INLINE u64 probe_call_stack(void)
{
    const volatile struct thread_note *note = call_note();

    if (!note)
        return 0;
    u64 id = note->stack.id;

    return id && note->stack.check == call_stack_check(id) ? id : 0;
}

INLINE void probe_keep_call_stack(u64 id)
{
    struct thread_note *note = call_note();

    if (note)
        note->stack = (struct cached_id){id, call_stack_check(id)};
}
