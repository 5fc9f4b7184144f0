/* Copies a stack that cannot be unwound here yet, so that platio can unwind it. */
#pragma once

#include "stacks/task.bpf.h"
#include "stacks/work.bpf.h"

/* How much is copied where the top of the stack is unknown. */
#define STACK_BLIND_PAGES 16
#define STACK_LARGEST_BYTES (64 << 20)
#define STACK_PAGE_WORDS (STACK_PAGE_BYTES / sizeof(u64))
#define STACK_PIECE_WORDS 8
#define STACK_HASHED_WORDS 64 /* in one call */

/* The end of the stack that holds `sp`, or 0. libc puts a thread's own data just above it. */
INLINE u64 stack_top(u64 sp)
{
    u64 main_top = KREAD(stack_current_mm(), start_stack), thread_top = stack_thread_pointer();

    if (main_top - sp < STACK_LARGEST_BYTES)
        return main_top;
    return thread_top - sp < STACK_LARGEST_BYTES ? thread_top : 0;
}

/* The kernel takes no lock for a read onto the task's own stack. */
INLINE bool stack_load_pieces(u64 *words, u64 address)
{
#pragma nounroll
    for (u32 at = 0; at < STACK_PAGE_WORDS; at += STACK_PIECE_WORDS) {
        u64 piece[STACK_PIECE_WORDS];

        if (bpf_probe_read_user(piece, sizeof(piece), (u64 *)address + at))
            return false;
        __builtin_memcpy(words + at, piece, sizeof(piece));
    }
    return true;
}

/* Reads one page of the copy into the payload, after its address. */
GLOBAL int stack_load_page(u32 level, u64 page)
{
    struct stack_work *work = map_at(&shared_stack_work, level);

    if (!work)
        return false;
    u64 address = (work->first.sp & -STACK_PAGE_BYTES) + page * STACK_PAGE_BYTES +
                  (page < STACK_ATOMIC_COPY_PAGES / 2 ? 0 : work->copy_gap);

    work->payload[0] = address;
    if (USER_READS_LOCK)
        return stack_load_pieces(&work->payload[1], address);
    return !bpf_probe_read_user(&work->payload[1], STACK_PAGE_BYTES, (void *)address);
}

GLOBAL int stack_hash_words(u32 level, u64 first)
{
    struct stack_work *work = map_at(&shared_stack_work, level);

    if (!work)
        return 0;
    const u64 *words = &work->payload[1 + (first & (STACK_PAGE_WORDS - STACK_HASHED_WORDS))];
    u64 even = work->hash, odd = work->payload[0];

#pragma nounroll
    for (u32 i = 0; i < STACK_HASHED_WORDS; i += 4) {
        even = hash_add(hash_add(even, words[i]), words[i + 2]);
        odd = hash_add(hash_add(odd, words[i + 1]), words[i + 3]);
    }
    work->hash = hash_add(even, odd);
    return 0;
}

/* Hashes or sends pages. Returns false if the ring is full. An untouched page holds no frame. */
GLOBAL int stack_take_page_batch(u32 level, u64 first, u64 pages, int sending)
{
    struct stack_work *work = map_at(&shared_stack_work, level);

#pragma nounroll
    for (u64 i = 0; work && i < STACK_BATCH && first + i < pages; i++) {
        if (!stack_load_page(level, first + i))
            continue;
        if (sending && !stack_send(work, ARRAY_SIZE(work->payload), BPF_RB_NO_WAKEUP))
            return false;
#pragma nounroll
        for (u64 word = 0; !sending && word < STACK_PAGE_WORDS; word += STACK_HASHED_WORDS)
            stack_hash_words(level, word);
    }
    return true;
}

INLINE bool stack_take_pages(u32 level, u64 pages, const bool sending)
{
#pragma nounroll
    for (u64 first = 0; first < STACK_COPY_PAGES && first < pages; first += STACK_BATCH) {
        if (!stack_take_page_batch(level, first, pages, sending))
            return false;
    }
    return true;
}

/*
 * Returns how many pages to copy. An atomic hook takes only the two ends of a large stack, which
 * still hold every frame if what lies between them is a buffer.
 */
GLOBAL u32 stack_plan_copy(u32 hook, u32 level)
{
    struct stack_work *work = map_at(&shared_stack_work, level);

    if (!work)
        return 0;
    u64 top = stack_top(work->first.sp), first = work->first.sp & -STACK_PAGE_BYTES;
    u64 pages = top ? (top - first) / STACK_PAGE_BYTES + 1 : STACK_BLIND_PAGES;

    work->copy_gap = 0;
    if (!hook_is_atomic(hook) || pages <= STACK_ATOMIC_COPY_PAGES)
        return MIN(pages, STACK_COPY_PAGES);
    work->copy_gap = (pages - STACK_ATOMIC_COPY_PAGES) * STACK_PAGE_BYTES;
    return STACK_ATOMIC_COPY_PAGES;
}

/* One system call can ask for its stack thousands of times: equal copies are sent once. */
GLOBAL u64 stack_copy(u32 hook, u32 level)
{
    struct stack_work *work = map_at(&shared_stack_work, level);

    /* Copies give way first, leaving room for stacks that are already unwound. */
    if (!work || bpf_ringbuf_query(&shared_stack_ring, BPF_RB_AVAIL_DATA) > STACK_RING_COPY_BYTES)
        return 0;
    work->hash = hash_add(hash_add(work->event.epoch, work->first.pc), work->first.sp);
    work->hash = hash_add(work->hash, work->event.interpreted);
    for (int i = 0; i < UNWIND_REGISTERS; i++)
        work->hash = hash_add(work->hash, work->first.others[i]);
    work->hash = hash_add(work->hash, work->first.counters);
    u64 pages = stack_plan_copy(hook, level);

    stack_take_pages(level, pages, false);
    u64 id = probe_known_id(work->hash);

    if (id)
        return id;
    work->event.kind = STACK_EVENT_PAGE;
    work->event.id = probe_new_id();
    work->event.time_ns = bpf_ktime_get_ns();
    work->event.sender = bpf_get_smp_processor_id() * STACK_LEVELS + level;
    if (!stack_take_pages(level, pages, true))
        return 0;
    work->event.kind = STACK_EVENT_COPY;
    struct stack_copy_registers *registers = (void *)work->payload;

    registers->first = work->first;
    bpf_probe_read_kernel(registers->general, sizeof(registers->general), probe_user_regs());
    if (!stack_send(work, sizeof(*registers) / sizeof(u64), BPF_RB_FORCE_WAKEUP))
        return 0;
    probe_count(COUNTER_COPIED_STACKS, 1);
    probe_cache_id(work->hash, work->event.id);
    return work->event.id;
}
