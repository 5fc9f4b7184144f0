/* The working memory of the CPython walker, and its reads of the target's. */
#pragma once

#include "stacks/work.bpf.h"

#define PYTHON_WINDOW_BYTES 2048
#define PYTHON_STRUCT_BYTES 256 /* a frame's or a code object's fields lie within these */
#define PYTHON_HASHED_BYTES 512
#define PYTHON_HASH_STEP_BYTES 32
#define PYTHON_PIECE_BYTES 16

struct python_work {
    struct python_process process;
    u64 serial;
    u64 thread_pointer, is_alone;
    u64 interpreter, thread, has_state; /* of the search for the thread's state */
    u64 next_frame, count, hash;
    u64 code_address, key;     /* of the last frame that had code */
    u64 function, cold_streak; /* see python_recall_key */
    struct {
        u64 address, hash;
    } last_hashed[PYTHON_PART_KINDS];
    u64 era, budget, missing; /* of the sending of code */
    u64 window_start, window_end;
    u8 window[PYTHON_WINDOW_BYTES + PYTHON_STRUCT_BYTES]; /* of frames */
    u8 code[PYTHON_STRUCT_BYTES];
    u8 object[PYTHON_HASHED_BYTES + PYTHON_HASH_STEP_BYTES];
    struct {
        struct stack_event event;
        struct python_part part;
        u8 bytes[PYTHON_PART_BYTES];
    } sent;
    struct {
        struct stack_event event;
        struct python_frame frames[PYTHON_MAX_FRAMES];
    } stack;
};

/* Each goes with the stack_work of its level. */
PROBE_MAP(shared_python_work, PERCPU_ARRAY, struct python_work, STACK_LEVELS, 0);

#define PYTHON_FIELD(type, bytes, offset)                                                          \
    (*(const type *)&(bytes)[(offset) & (PYTHON_STRUCT_BYTES - sizeof(type))])

/* 0 if it cannot be read. */
INLINE u64 python_word(u64 address)
{
    u64 word;

    bpf_probe_read_user(&word, sizeof(word), (void *)address);
    return word;
}

/* The kernel takes no lock for a read onto the task's own stack. */
GLOBAL int python_load_pieces(u32 level, u64 to, u64 size, u64 address)
{
    struct python_work *work = map_at(&shared_python_work, level);

    if (!USER_READS_LOCK || !work || size > PYTHON_PART_BYTES ||
        to > sizeof(*work) - PYTHON_PART_BYTES)
        return false;
    u8 *start = (u8 *)work + to;

    /* What follows the object may be absent. Each array has room for whole pieces. */
#pragma nounroll
    for (u64 done = 0; done < PYTHON_PART_BYTES && done < size; done += PYTHON_PIECE_BYTES) {
        u64 piece[2], left = size - done;

        barrier_var(left);
        if (left > sizeof(piece))
            left = sizeof(piece);
        if (bpf_probe_read_user(piece, left, (void *)(address + done)))
            return false;
        __builtin_memcpy((u64 *)(start + done), piece, sizeof(piece));
    }
    return true;
}

INLINE bool python_load(struct python_work *work, u32 level, const u64 to, const u64 room, u64 size,
                        u64 address)
{
    barrier_var(size);
    if (size > room)
        return false;
    if (USER_READS_LOCK)
        return python_load_pieces(level, to, size, address);
    return !bpf_probe_read_user((u8 *)work + to, size, (void *)address);
}

/* Reads into an array of the work area. */
#define PYTHON_LOAD(work, level, member, size, address)                                            \
    python_load(work, level, __builtin_offsetof(struct python_work, member),                       \
                sizeof((work)->member), size, address)
