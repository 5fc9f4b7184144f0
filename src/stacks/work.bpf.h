/* The unwinder's ring, its working memory and its notes of processes. */
#pragma once

#include "probe/probe.bpf.h"
#include "stacks/shared.h"
#include "stacks/sites.h"

/* Hooks interrupt and preempt one another, so each CPU has several work areas. */
#define STACK_LEVELS 4
#define STACK_BUFFER_BYTES 4096
#define STACK_READ_AHEAD_BYTES 1024
#define STACK_MEMO_SLOTS 192 /* a frame of HotSpot's interpreter takes five */
#define STACK_RING_WAKE_BYTES (STACK_RING_BYTES / 16) /* fuller than this, it wakes platio */
/* Fuller than this, it takes no copies. An object whose stacks matter less sets a lower mark. */
#ifndef STACK_RING_COPY_EIGHTHS
#define STACK_RING_COPY_EIGHTHS 7
#endif
#define STACK_RING_COPY_BYTES (STACK_RING_BYTES / 8 * STACK_RING_COPY_EIGHTHS)
/* Older verifiers check each turn of a loop, so long ones call a function for this many turns. */
#define STACK_BATCH 16

/* Each object defines this: whether the hook can run in an interrupt or under a spin lock. */
INLINE bool hook_is_atomic(u32 hook);

struct mm_struct___stacks {
    unsigned long exec_vm, start_code, start_stack;
} CORE;

/* The words that a walk read. Another from the same registers that finds them is the same. */
struct stack_memo {
    u64 key, id;
    u64 candidate; /* the stack that takes this place if it is the next to want it */
    u64 recalled;  /* since another stack last wanted this place */
    u32 count, first_values_used;
    u64 first_values[UNWIND_REGISTERS];
    u64 counters, counters_at[2]; /* see sites.h; 0 unless the walk passed a site */
    u64 words[STACK_MEMO_SLOTS];
    u32 offsets[STACK_MEMO_SLOTS]; /* from the first stack pointer */
    u16 spans[STACK_MEMO_SLOTS];   /* bytes to read here, to get the next words too */
};

struct stack_work {
    struct unwind_cursor cursor;
    u32 claims, frames; /* the latter counts words of the payload */
    u32 past_site;      /* the walk has passed one */
    u32 urgent;         /* platio needs the process's memory to name the frames */
    u32 owner;          /* of the sites that it is among, or 0 */
    u32 site_wanted_at; /* with this many frames, a site that is missing takes a copy */
    struct unwind_site site;
    u64 site_words[SITE_WORDS];
    u64 level, word; /* for stack_read_for_step */
    struct unwind_registers first;
    struct code_map code_map;
    u64 hash;
    struct stack_memo memo;
    u64 copy_gap; /* the bytes that a copy leaves out of the middle of a stack */
    u64 buffer_start, buffer_size;
    u8 buffer[STACK_BUFFER_BYTES]; /* of the user stack, read ahead */
    struct stack_event event;
    u64 payload[1 + STACK_PAGE_BYTES / sizeof(u64)];
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
    __uint(max_entries, STACK_RING_BYTES);
} shared_stack_ring SEC(".maps");

PROBE_MAP(shared_stack_settings, ARRAY, struct stack_settings, 1, BPF_F_MMAPABLE);
PROBE_MAP(shared_stack_work, PERCPU_ARRAY, struct stack_work, STACK_LEVELS, 0);
PROBE_MAP(shared_stack_processes, HASH, struct stack_process, STACK_PROCESSES, 0);
/* Code maps of processes that had already ended when they were written are left to age out. */
PROBE_MAP(shared_stack_code_maps, LRU_HASH, struct code_map, STACK_PROCESSES, 0);

GLOBAL int stack_claim_deeper(void)
{
    for (int level = 1; level < STACK_LEVELS; level++) {
        struct stack_work *work = map_at(&shared_stack_work, level);

        if (work && claim_take(&work->claims))
            return level;
    }
    return STACK_LEVELS;
}

/* The level of a free work area, now claimed; or STACK_LEVELS. */
INLINE u32 stack_claim(void)
{
    struct stack_work *first = map_at(&shared_stack_work, 0);

    return first && claim_take(&first->claims) ? 0 : stack_claim_deeper();
}

GLOBAL u64 stack_shed(void)
{
    struct stack_settings *settings = map_at(&shared_stack_settings, 0);

    probe_count(COUNTER_SHED_STACKS, 1);
    return settings ? settings->shed_id : 0;
}

/* Sends the work area's event with `words` of its payload. */
INLINE bool stack_send(struct stack_work *work, u64 words, u64 flags)
{
    barrier_var(words);
    return words <= ARRAY_SIZE(work->payload) &&
           !bpf_ringbuf_output(&shared_stack_ring, &work->event,
                               sizeof(work->event) + words * sizeof(u64), flags);
}

/* The id of the frames in the work area, which are sent unless they have been; or 0. */
GLOBAL u64 stack_define(u32 level)
{
    struct stack_work *work = map_at(&shared_stack_work, level);

    if (!work)
        return 0;
    u64 id = probe_known_id(work->hash);
    bool urgent = work->urgent;

    work->urgent = false;
    if (id)
        return id;
    bool wake =
        urgent || bpf_ringbuf_query(&shared_stack_ring, BPF_RB_AVAIL_DATA) > STACK_RING_WAKE_BYTES;

    work->event.id = probe_new_id();
    work->event.time_ns = bpf_ktime_get_ns();
    if (!stack_send(work, work->frames, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP))
        return 0;
    probe_cache_id(work->hash, work->event.id);
    return work->event.id;
}

INLINE struct mm_struct___stacks *stack_current_mm(void)
{
    return (void *)CURRENT(mm);
}

INLINE void stack_send_news(enum stack_event_kind kind, u32 pid, u64 epoch)
{
    struct stack_event *event = bpf_ringbuf_reserve(&shared_stack_ring, sizeof(*event), 0);

    if (event) {
        *event = (struct stack_event){.kind = kind, .pid = pid, .time_ns = epoch, .epoch = epoch};
        /* Unasked, the kernel wakes nobody for a record that lies behind an unread one. */
        bpf_ringbuf_submit(event, kind == STACK_EVENT_CHANGE ? BPF_RB_FORCE_WAKEUP : 0);
    }
}

/* An NMI must not change a hash map: it may have interrupted the holder of a bucket's lock. */
INLINE bool stack_add_process(u32 pid, const struct stack_process *process)
{
#ifdef STACK_IN_NMI
    stack_send_news(STACK_EVENT_UNKNOWN_PROCESS, pid, process->epoch);
    return false;
#else
    return !bpf_map_update_elem(&shared_stack_processes, &pid, process, BPF_NOEXIST);
#endif
}

/* Starts a new epoch, which outdates the process's code map, and asks platio for another code map.
 */
GLOBAL u64 stack_begin_epoch(u32 pid, u64 code_pages)
{
    struct stack_process process = {bpf_ktime_get_ns(), code_pages};
    struct stack_process *known = map_at(&shared_stack_processes, pid);

    if (known) {
        known->epoch = process.epoch;
        barrier();
        known->code_pages = code_pages;
    }
    if (known || stack_add_process(pid, &process))
        stack_send_news(STACK_EVENT_CHANGE, pid, process.epoch);
    return process.epoch;
}

/*
 * No tracepoint reports munmap, but it changes the number of executable pages. That number is
 * also checked before each mmap, so that one library cannot take another's place unseen.
 */
INLINE u64 stack_epoch(u32 pid, struct mm_struct___stacks *mm)
{
    const volatile struct stack_process *process = map_at(&shared_stack_processes, pid);
    u64 code_pages = KREAD(mm, exec_vm);

    if (process && process->code_pages == code_pages)
        return process->epoch;
    return stack_begin_epoch(pid, code_pages);
}
