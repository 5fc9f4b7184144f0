/* Walks the current thread's Python frames, and sends each new stack of them once. */
#pragma once

#include "stacks/python/code.bpf.h"
#include "stacks/python/threads.bpf.h"

#define PYTHON_TAG_BITS 3ULL /* from 3.14, of the reference to a frame's code */
#define PYTHON_INSTRUCTION_BYTES 2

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

/* That of the frame that is being added. */
INLINE u64 *python_to_hash(struct python_work *work)
{
    return work->to_hash[work->count & (PYTHON_MAX_FRAMES - 1)];
}

/* Fills in the key and the offset. A sample can catch a frame that is only half made. */
INLINE bool python_place_frame(struct python_work *work, u32 level, struct python_frame *frame,
                               u64 instruction)
{
    const struct python_layout *layout = &work->process.layout;

    if (frame->code != work->last_code && !python_load_code(work, level, frame->code))
        return false;
    work->last_code = frame->code;
    frame->key = python_code_key(work, frame->code, python_to_hash(work));
    if (layout->minor < 11) {
        frame->offset = layout->minor == 10 ? instruction * PYTHON_INSTRUCTION_BYTES : instruction;
        return true;
    }
    u64 offset = instruction - frame->code - layout->code_bytecode;

    frame->offset = offset;
    return (offset + PYTHON_INSTRUCTION_BYTES) / PYTHON_INSTRUCTION_BYTES <=
           *(u64 *)&work->code[PYTHON_OBJECT_LENGTH];
}

/* Adds one frame. Returns UNWIND_MORE, or why the stack ends. */
GLOBAL int python_step(u32 level)
{
    struct python_work *work = map_at(&shared_python_work, level);
    s64 at = work ? python_load_frame(work, level, work->next_frame) : -1;

    if (!work || at < 0)
        return STACK_UNREADABLE;
    struct python_frame *frame = &work->stack.frames[work->count & (PYTHON_MAX_FRAMES - 1)];
    u64 instruction =
        python_read_frame(work, &work->window[at & (PYTHON_WINDOW_BYTES - sizeof(u64))], frame);

    frame->key = frame->offset = 0;
    __builtin_memset(python_to_hash(work), 0, sizeof(work->to_hash[0]));
    if (frame->owner < PYTHON_OWNER_EVALUATOR &&
        !python_place_frame(work, level, frame, instruction))
        return STACK_UNREADABLE;
    work->hash = hash_add(hash_add(work->hash, frame->key), *(u64 *)&frame->offset);
    work->count++;
    return work->next_frame ? UNWIND_MORE : STACK_COMPLETE;
}

GLOBAL int python_step_batch(u32 level)
{
    int end = UNWIND_MORE;

#pragma nounroll
    for (int i = 0; i < STACK_BATCH && end == UNWIND_MORE; i++)
        end = python_step(level);
    return end;
}

/* Returns false when all is done. */
GLOBAL int python_contents_batch(u32 level, u64 first)
{
    struct python_work *work = map_at(&shared_python_work, level);

    if (!work || !work->needs_contents)
        return false;
#pragma nounroll
    for (u64 i = 0; i < STACK_BATCH; i++) {
        if (!python_add_contents(level, first + i, PYTHON_NAME))
            return false;
        python_add_contents(level, first + i, PYTHON_FILE);
        python_add_contents(level, first + i, PYTHON_TABLE);
    }
    return true;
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
    work->count = work->window_start = work->window_end = work->needs_contents = 0;
    __builtin_memset(work->last_hashed, 0, sizeof(work->last_hashed));
    work->last_code = PYTHON_TAG_BITS; /* which no frame has */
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
#pragma nounroll
    for (u64 first = 0; first < PYTHON_MAX_FRAMES && python_contents_batch(level, first);
         first += STACK_BATCH)
        ;
    u64 key = python_end_walk(level, end, hook);

    if (key)
        return key;
#pragma nounroll
    for (u64 first = 0; first < PYTHON_MAX_FRAMES; first += STACK_BATCH)
        python_send_batch(level, first);
    return python_send_stack(level);
}
