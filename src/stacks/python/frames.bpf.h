/* Walks the current thread's Python frames, and sends each new stack of them once. */
#pragma once

#include "stacks/python/code.bpf.h"
#include "stacks/python/threads.bpf.h"

#define PYTHON_TAG_BITS 3ULL /* from 3.14, of the reference to a frame's code */
#define PYTHON_INSTRUCTION_BYTES 2
#define PYTHON_NEEDS_CONTENTS (-2)

/*
 * From 3.11 a frame's callers usually lie just before it, so those are read with it. Returns where
 * the frame is in the work area's window, or -1.
 */
INLINE s64 python_load_frame(struct python_work *work, u32 level, u64 frame)
{
    const struct python_layout *layout = &work->process.layout;
    u64 end = frame + layout->frame_bytes;

    if (frame < work->window_start || end > work->window_end) {
        u64 before = MIN(frame & (STACK_PAGE_BYTES - 1), PYTHON_WINDOW_BYTES - sizeof(u64));

        work->window_start = layout->minor < 11 || USER_READS_LOCK ? frame : frame - before;
        work->window_end = end;
        if (!PYTHON_LOAD(work, level, window, end - work->window_start, work->window_start))
            return -1;
    }
    return frame - work->window_start;
}

/* Fills in all but the key and the offset. Returns where the frame is, as its version has it. */
INLINE u64 python_read_frame(struct python_work *work, const u8 *bytes, struct python_frame *frame)
{
    const struct python_layout *layout = &work->process.layout;

    work->next_frame = PYTHON_FIELD(u64, bytes, layout->frame_previous);
    frame->code = PYTHON_FIELD(u64, bytes, layout->frame_code) & ~PYTHON_TAG_BITS;
    if (layout->minor < 11) {
        frame->is_entry = true;
        frame->owner = 0;
        return PYTHON_FIELD(s32, bytes, layout->frame_instruction);
    }
    frame->owner = PYTHON_FIELD(u8, bytes, layout->frame_owner);
    frame->is_entry = layout->minor == 11 ? PYTHON_FIELD(u8, bytes, layout->frame_is_entry)
                                          : frame->owner == PYTHON_OWNER_EVALUATOR;
    return PYTHON_FIELD(u64, bytes, layout->frame_instruction);
}

/* The frame that is being added. */
INLINE struct python_frame *python_new_frame(struct python_work *work)
{
    return &work->stack.frames[work->count & (PYTHON_MAX_FRAMES - 1)];
}

/* Fills in the offset. A sample can catch the innermost frame when it is only half made. */
INLINE bool python_place_frame(struct python_work *work, struct python_frame *frame,
                               u64 instruction)
{
    const struct python_layout *layout = &work->process.layout;

    if (layout->minor < 11) {
        frame->offset = layout->minor == 10 ? instruction * PYTHON_INSTRUCTION_BYTES : instruction;
        return true;
    }
    u64 offset = instruction - frame->code - layout->code_bytecode;

    frame->offset = offset;
    return work->count || (offset + PYTHON_INSTRUCTION_BYTES) / PYTHON_INSTRUCTION_BYTES <=
                              *(u64 *)&work->code[PYTHON_OBJECT_LENGTH];
}

INLINE int python_add_frame(struct python_work *work, struct python_frame *frame, u64 key)
{
    frame->key = key;
    work->hash = hash_add(work->hash + key, *(u64 *)&frame->offset);
    work->count++;
    return work->next_frame ? UNWIND_MORE : STACK_COMPLETE;
}

/* Adds one frame, or leaves that to its caller. Returns UNWIND_MORE, or why the stack ends. */
GLOBAL int python_step(u32 level)
{
    struct python_work *work = map_at(&shared_python_work, level);
    s64 at = work ? python_load_frame(work, level, work->next_frame) : -1;

    if (!work || at < 0)
        return STACK_UNREADABLE;
    const u8 *bytes = &work->window[at & (PYTHON_WINDOW_BYTES - sizeof(u64))];
    struct python_frame *frame = python_new_frame(work);
    u64 instruction = python_read_frame(work, bytes, frame);

    if (frame->owner >= PYTHON_OWNER_EVALUATOR) {
        frame->offset = 0;
        return python_add_frame(work, frame, 0);
    }
    if (frame->code != work->code_address) {
        work->code_address = frame->code;
        if (!python_key_by_number(work, level,
                                  PYTHON_FIELD(u64, bytes, work->process.layout.frame_function)))
            return STACK_UNREADABLE;
    }
    if (!python_place_frame(work, frame, instruction))
        return STACK_UNREADABLE;
    return work->key ? python_add_frame(work, frame, work->key) : PYTHON_NEEDS_CONTENTS;
}

/* Adds the frame whose code has just had its key from its contents. Returns as python_step. */
GLOBAL int python_finish_step(u32 level)
{
    struct python_work *work = map_at(&shared_python_work, level);

    if (!work)
        return STACK_UNREADABLE;
    if (work->function)
        id_cache_put(&shared_python_functions, PYTHON_FUNCTION_SLOTS, work->function, work->key);
    return python_add_frame(work, python_new_frame(work), work->key);
}

GLOBAL int python_step_batch(u32 level)
{
    struct python_work *work = map_at(&shared_python_work, level);
    int end = UNWIND_MORE;

    if (!work)
        return STACK_UNREADABLE;
#pragma nounroll
    for (int i = 0; i < STACK_BATCH && end == UNWIND_MORE; i++) {
        if ((end = python_step(level)) != PYTHON_NEEDS_CONTENTS)
            continue;
        python_key_by_contents(work, level);
        end = python_finish_step(level);
    }
    return end;
}

GLOBAL int python_send_batch(u32 level, u64 first)
{
#pragma nounroll
    for (u64 i = 0; i < STACK_BATCH; i++)
        python_send_code(level, first + i);
    return 0;
}

/* Returns the stack's key, or 0. One that lacks some code has another, and is tried again. */
GLOBAL u64 python_send_stack(u32 level)
{
    struct python_work *work = map_at(&shared_python_work, level);

    if (!work)
        return 0;
    u64 count = work->count, key = hash_add(work->hash, work->missing) | 1;

    barrier_var(count);
    work->stack.event.kind = STACK_EVENT_PYTHON_STACK;
    work->stack.event.id = key;
    if (count > PYTHON_MAX_FRAMES ||
        bpf_ringbuf_output(&shared_stack_ring, &work->stack,
                           sizeof(struct stack_event) + count * sizeof(struct python_frame),
                           BPF_RB_NO_WAKEUP))
        return 0;
    if (!work->missing)
        probe_cache_id(hash_add(work->hash, work->era), key);
    return key;
}

/* Returns the key of the stack if it has been sent. */
GLOBAL u64 python_end_walk(u32 level, int end, u32 hook)
{
    struct stack_settings *settings = map_at(&shared_stack_settings, 0);
    struct python_work *work = map_at(&shared_python_work, level);

    if (!work || !settings)
        return 0;
    work->stack.event.end = end == UNWIND_MORE ? STACK_TOO_DEEP : end;
    work->hash = hash_add(work->hash, end);
    work->era = settings->interpreted_era;
    work->missing = 0;
    work->budget =
        (hook_is_atomic(hook) ? STACK_ATOMIC_COPY_PAGES : STACK_COPY_PAGES) * STACK_PAGE_BYTES;
    return probe_known_id(hash_add(work->hash, work->era));
}

/* Returns false if the thread runs no Python. */
GLOBAL int python_begin_walk(u32 level, u32 pid)
{
    const struct stack_interpreter *interpreter = map_at(&shared_stack_interpreters, pid);
    struct python_work *work = map_at(&shared_python_work, level);

    if (!work || !interpreter || interpreter->language != LANGUAGE_PYTHON)
        return false;
    work->process = interpreter->python;
    work->serial = interpreter->serial;
    work->count = work->window_start = work->window_end = work->cold_streak = 0;
    __builtin_memset(work->last_hashed, 0, sizeof(work->last_hashed));
    work->code_address = PYTHON_TAG_BITS; /* which no frame has */
    work->hash = STACK_EVENT_PYTHON_STACK;
    return true;
}

/* The key of the current thread's Python frames, or 0. Its loops are here to spare a nested call.
 */
INLINE u64 python_take(u32 hook, u32 level, u32 pid, u64 place)
{
    int end = UNWIND_MORE;

    if (!python_begin_walk(level, pid) || !python_find_frame(level, place))
        return 0;
#pragma nounroll
    for (int i = 0; i < PYTHON_MAX_FRAMES / STACK_BATCH && end == UNWIND_MORE; i++)
        end = python_step_batch(level);
    u64 key = python_end_walk(level, end, hook);

    if (key)
        return key;
#pragma nounroll
    for (u64 first = 0; first < PYTHON_MAX_FRAMES; first += STACK_BATCH)
        python_send_batch(level, first);
    return python_send_stack(level);
}
