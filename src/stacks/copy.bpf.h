/* Copies a stack that cannot be unwound here yet, so that platio can unwind it. */
#pragma once

#include "stacks/work.bpf.h"

/* How much is copied where the top of the stack is unknown. */
#define STACK_BLIND_PAGES 16

struct task_struct___stacks {
    struct {
        unsigned long fsbase;
        struct {
            unsigned long tp_value;
        } uw;
    } thread;
} CORE;

/* The end of the stack that holds `sp`, or 0. libc puts a thread's own data just above it. */
INLINE u64 stack_top(u64 sp)
{
    const u64 reach = 64 << 20;
    struct task_struct___stacks *task = (void *)current_task();
    u64 main_top = KREAD(stack_current_mm(), start_stack);
#if UNWIND_ARM64
    u64 thread_top = KREAD(task, thread.uw.tp_value);
#else
    u64 thread_top = KREAD(task, thread.fsbase);
#endif

    if (main_top - sp < reach)
        return main_top;
    return thread_top - sp < reach ? thread_top : 0;
}

/* Reads a page into the payload. */
INLINE int stack_load_page(u32 level, u64 address)
{
    struct stack_work *work = map_at(&shared_stack_work, level);

    if (!work || bpf_probe_read_user(&work->payload[1], STACK_PAGE_BYTES, (void *)address))
        return false;
    work->payload[0] = address;
    return true;
}

GLOBAL int stack_hash_page(u32 level, u64 address)
{
    struct stack_work *work = map_at(&shared_stack_work, level);

    if (!work || !stack_load_page(level, address))
        return false;
    u64 even = work->hash, odd = address;

    for (u32 i = 1; i < ARRAY_SIZE(work->payload); i += 4) {
        even = hash_add(hash_add(even, work->payload[i]), work->payload[i + 2]);
        odd = hash_add(hash_add(odd, work->payload[i + 1]), work->payload[i + 3]);
    }
    work->hash = hash_add(even, odd);
    return true;
}

/* Returns false only if the ring is full. A page that was never touched holds no frame. */
GLOBAL int stack_send_page(u32 level, u64 address)
{
    struct stack_work *work = map_at(&shared_stack_work, level);

    return work && (!stack_load_page(level, address) ||
                    stack_send(work, ARRAY_SIZE(work->payload), BPF_RB_NO_WAKEUP));
}

/* Hashes the stack's pages, and returns how many there are. */
GLOBAL u32 stack_measure(u32 level, u64 sp)
{
    u64 top = stack_top(sp), first = sp & -STACK_PAGE_BYTES;
    u64 end = top ? top + 1 : first + (u64)STACK_BLIND_PAGES * STACK_PAGE_BYTES;
    u64 limit = first + (u64)STACK_COPY_PAGES * STACK_PAGE_BYTES;

    end = MIN(end, limit);
    for (u64 i = 0; i < STACK_COPY_PAGES && first + i * STACK_PAGE_BYTES < end; i++)
        stack_hash_page(level, first + i * STACK_PAGE_BYTES);
    return (end - first + STACK_PAGE_BYTES - 1) / STACK_PAGE_BYTES;
}

/* One system call can ask for its stack thousands of times: equal copies are sent once. */
GLOBAL u64 stack_copy(u32 hook, u32 level)
{
    struct stack_work *work = map_at(&shared_stack_work, level);

    /* Copies give way first, leaving room for stacks that are already unwound. */
    if (!work ||
        bpf_ringbuf_query(&shared_stack_ring, BPF_RB_AVAIL_DATA) > STACK_RING_BYTES / 8 * 7)
        return 0;
    work->hash = hash_add(hash_add(work->event.epoch, work->first.pc), work->first.sp);
    for (int i = 0; i < UNWIND_REGISTERS; i++)
        work->hash = hash_add(work->hash, work->first.others[i]);
    u64 first = work->first.sp & -STACK_PAGE_BYTES, pages = stack_measure(level, work->first.sp);
    u64 id = probe_recall(work->hash);

    if (id)
        return id;
    work->event.kind = STACK_EVENT_PAGE;
    work->event.id = probe_new_id(hook);
    work->event.time_ns = bpf_ktime_get_ns();
    work->event.sender = bpf_get_smp_processor_id() * STACK_LEVELS + level;
    for (u64 i = 0; i < STACK_COPY_PAGES && i < pages; i++)
        if (!stack_send_page(level, first + i * STACK_PAGE_BYTES))
            return 0;
    work->event.kind = STACK_EVENT_COPY;
    __builtin_memcpy(work->payload, &work->first, sizeof(work->first));
    if (!stack_send(work, sizeof(work->first) / sizeof(u64), BPF_RB_FORCE_WAKEUP))
        return 0;
    probe_count(COUNTER_COPIED_STACKS, 1);
    probe_remember(work->hash, work->event.id);
    return work->event.id;
}
