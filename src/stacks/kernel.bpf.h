/*
 * Takes the current kernel stack. On x86-64 the kernel's own unwinder costs over a microsecond, so
 * a walk is remembered as the words of the stack that hold its return addresses.
 *
 * Kernel frames have fixed sizes. If the innermost return address is where it was and is the same,
 * the next frame is the same function's, so its return address is where it was too, and so on.
 * Which of several equal words is the real return address is unknown, so all are remembered; those
 * that have changed when a real walk gives the same stack were left by earlier calls, and go.
 */
#pragma once

#include "stacks/work.bpf.h"

#define STACK_TRACE_SETS 8
#define STACK_TRACE_WAYS 8
#define STACK_TRACE_SLOTS 64
#define STACK_TRACE_REACH 512 /* words above the hook's context */
#define STACK_SCAN_WORDS 32   /* in one call */
#define STACK_TASK_BYTES 32768
#define STACK_KERNEL_TEXT 0xffffffff80000000ULL
/* The program's own frames lie below its context. */
#define STACK_OWN_FRAMES 3

struct stack_trace_slot {
    s32 value; /* sign-extended, it is an address in the kernel's text */
    u32 offset;
};

struct stack_trace {
    u64 id;
    u32 owner, count;
    struct stack_trace_slot slots[STACK_TRACE_SLOTS];
};

struct stack_trace_set {
    u32 latest, victim;
    u64 covered; /* while learning: a bit for each frame that has a slot */
    struct stack_trace ways[STACK_TRACE_WAYS];
};

/* Only the holder of a CPU's first work area uses its traces. */
PROBE_MAP(shared_stack_traces, PERCPU_ARRAY, struct stack_trace_set, STACK_TRACE_SETS, 0);

INLINE u32 stack_owner(u32 hook)
{
    return probe_config.object << 16 | hook;
}

INLINE struct stack_trace_set *stack_trace_set(u32 owner)
{
    return map_at(&shared_stack_traces, (owner + (owner >> 16) * 3) % STACK_TRACE_SETS);
}

INLINE struct stack_trace *stack_trace_way(struct stack_trace_set *set, u64 way)
{
    barrier_var(way);
    return &set->ways[way % STACK_TRACE_WAYS];
}

/* How many bytes of the task's stack lie above `base`; 0 on another stack, an interrupt's. */
INLINE u64 stack_room_above(u64 base)
{
    u64 room = (u64)probe_user_regs() - base, most = UNWIND_ARM64 ? 0 : STACK_TASK_BYTES;

    /* Else clang leaves the callers' arguments unset, and the verifier refuses their calls. */
    if (UNWIND_ARM64)
        barrier_var(most);
    return room < most ? room : 0;
}

INLINE_IF_RECENT u64 stack_check_trace(u32 owner, u32 way, u64 base, u64 room)
{
    struct stack_trace_set *set = stack_trace_set(owner);

    if (!set)
        return 0;
    struct stack_trace *trace = stack_trace_way(set, way);

    if (trace->owner != owner || !trace->count)
        return 0;
    for (u32 i = 0; i < STACK_TRACE_SLOTS && i < trace->count; i++)
        if (trace->slots[i].offset >= room ||
            (s64)kernel_load(base + trace->slots[i].offset, 8) != trace->slots[i].value)
            return 0;
    set->latest = way;
    return trace->id;
}

GLOBAL_IF_RECENT u64 stack_check_other_trace(u32 owner, u32 way, u64 base, u64 room)
{
    return stack_check_trace(owner, way, base, room);
}

GLOBAL u64 stack_check_other_traces(u32 owner, u32 latest, u64 base, u64 room)
{
    for (u32 i = 1; i < STACK_TRACE_WAYS; i++) {
        u64 id = stack_check_other_trace(owner, latest + i, base, room);

        if (id)
            return id;
    }
    return 0;
}

INLINE u64 stack_recall_trace(u32 owner, u64 base)
{
    struct stack_trace_set *set = stack_trace_set(owner);
    u64 room = stack_room_above(base);

    if (!set || !room)
        return 0;
    u32 latest = set->latest;

    return stack_check_trace(owner, latest, base, room)
               ?: stack_check_other_traces(owner, latest, base, room);
}

/* A bit for each frame of the walk in the first work area that returns to `word`. */
GLOBAL u64 stack_frames_at(u64 word)
{
    struct stack_work *work = map_at(&shared_stack_work, 0);
    u64 frames = 0;

    if (!work || word < STACK_KERNEL_TEXT)
        return 0;
    for (u32 i = 0; i < STACK_KERNEL_FRAMES && i < work->frames; i++) {
        u64 difference = (u32)(work->payload[i] ^ word) - 1ULL;

        barrier_var(difference);
        frames |= difference >> 63 << i;
    }
    return frames;
}

/* Adds a word to the trace if it is one of the walk's return addresses. */
GLOBAL int stack_learn_word(u32 owner, u32 way, u32 offset, u64 word)
{
    struct stack_trace_set *set = stack_trace_set(owner);
    u64 frames = stack_frames_at(word);

    if (!set || !frames)
        return 0;
    struct stack_trace *trace = stack_trace_way(set, way);

    set->covered |= frames;
    trace->slots[trace->count++ % STACK_TRACE_SLOTS] = (struct stack_trace_slot){word, offset};
    return 0;
}

/*
 * Whether the trace pins down every frame. The outermost is excused: the kernel leaves a gap of
 * random size below it, and it is the entry stub that the frame before it implies.
 */
INLINE bool stack_trace_sound(struct stack_trace_set *set, struct stack_trace *trace, u32 frames)
{
    u64 needed = ((1ULL << (frames - 1)) - 1) & -(1ULL << STACK_OWN_FRAMES);

    if (trace->count > STACK_TRACE_SLOTS || !needed || (set->covered & needed) != needed)
        trace->count = 0;
    return trace->count;
}

GLOBAL int stack_prune_trace(u32 owner, u32 way, u64 base, u32 frames)
{
    struct stack_trace_set *set = stack_trace_set(owner);

    if (!set)
        return false;
    struct stack_trace *trace = stack_trace_way(set, way);
    u64 room = stack_room_above(base);
    u32 count = trace->count;

    trace->count = 0;
    set->covered = 0;
    for (u32 i = 0; i < STACK_TRACE_SLOTS && i < count; i++) {
        struct stack_trace_slot slot = trace->slots[i];

        if (slot.offset < room && (s64)kernel_load(base + slot.offset, 8) == slot.value)
            stack_learn_word(owner, way, slot.offset, slot.value);
    }
    return stack_trace_sound(set, trace, frames);
}

GLOBAL int stack_scan_words(u32 owner, u32 way, u64 base, u64 start, u64 room)
{
    for (u64 offset = start, i = 0; i < STACK_SCAN_WORDS && offset < room;
         i++, offset += sizeof(u64)) {
        u64 word = kernel_load(base + offset, 8);

        if (word >= STACK_KERNEL_TEXT)
            stack_learn_word(owner, way, offset, word);
    }
    return 0;
}

GLOBAL int stack_learn_trace(u32 owner, u64 base, u64 id, u32 frames)
{
    struct stack_trace_set *set = stack_trace_set(owner);
    u64 room = stack_room_above(base);
    u32 way = 0;

    if (!set || !room || frames >= STACK_KERNEL_FRAMES)
        return 0;
    while (way < STACK_TRACE_WAYS && (set->ways[way].id != id || set->ways[way].owner != owner))
        way++;
    if (way == STACK_TRACE_WAYS)
        way = set->victim++;
    else if (stack_prune_trace(owner, way, base, frames))
        return 0;
    struct stack_trace *trace = stack_trace_way(set, way);

    trace->id = id;
    trace->owner = owner;
    trace->count = 0;
    set->covered = 0;
    for (u64 word = 0; word < STACK_TRACE_REACH; word += STACK_SCAN_WORDS)
        stack_scan_words(owner, way, base, word * sizeof(u64), room);
    return stack_trace_sound(set, trace, frames);
}

/* Defines the walk of `bytes` that bpf_get_stack left in the work area. */
GLOBAL u64 stack_define_kernel(u32 hook, u32 level, u64 base, u32 bytes)
{
    struct stack_work *work = map_at(&shared_stack_work, level);
    u64 hash = STACK_EVENT_KERNEL;

    if (!work)
        return 0;
    work->frames = bytes / sizeof(u64);
    for (u32 i = 0; i < STACK_KERNEL_FRAMES && i < work->frames; i++)
        hash = hash_add(hash, work->payload[i]);
    work->hash = hash;
    work->event.kind = STACK_EVENT_KERNEL;
    work->event.end = work->frames < STACK_KERNEL_FRAMES ? STACK_COMPLETE : STACK_TOO_DEEP;
    u64 id = stack_define(level);

    if (id && level == 0)
        stack_learn_trace(stack_owner(hook), base, id, work->frames);
    return id ? id : stack_shed();
}

INLINE u64 stack_kernel(void *ctx, u32 hook)
{
    if (probe_config.lean)
        return 0;
    u32 level = stack_claim();
    struct stack_work *work = map_at(&shared_stack_work, level);

    if (!work)
        return stack_shed();
    u64 base = as_number(ctx), id = level == 0 ? stack_recall_trace(stack_owner(hook), base) : 0;

    if (!id) {
        long bytes = bpf_get_stack(ctx, work->payload, STACK_KERNEL_FRAMES * sizeof(u64), 0);

        if (bytes > 0)
            id = stack_define_kernel(hook, level, base, bytes);
    }
    claim_drop(&work->claims);
    return id;
}
