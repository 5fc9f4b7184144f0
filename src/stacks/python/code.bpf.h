/*
 * Gives a code object a key, and sends its name, file and line table. They are read here, while a
 * frame keeps them alive: by the time that platio came for them, they or the process could be gone.
 */
#pragma once

#include "stacks/python/memory.bpf.h"

/* These are the same in every version. */
#define PYTHON_OBJECT_TYPE 8
#define PYTHON_OBJECT_LENGTH 16
#define PYTHON_BYTES_DATA 32
#define PYTHON_STR_STATE 32
#define PYTHON_STR_COMPACT 0x20
#define PYTHON_STR_ASCII 0x40
#define PYTHON_HEADER_BYTES 40 /* every str and bytes has as many */

/* With their headers. A longer object takes a second read, and a longer read more time. */
#define PYTHON_USUAL_NAME_BYTES 112
#define PYTHON_USUAL_FILE_BYTES 192
#define PYTHON_USUAL_TABLE_BYTES 96 /* from 3.11, and one more for each instruction */
#define PYTHON_FUNCTION_SLOTS 8192
#define PYTHON_COLD_STREAK 3
#define PYTHON_LOAD_FAILED (-1)

PROBE_MAP(shared_python_functions, ARRAY, struct cached_id, PYTHON_FUNCTION_SLOTS, 0);

/* The contents of a str or a bytes. */
struct python_data {
    u64 start, size, width;
};

/* From the header in the work area's object. Only a str of a subclass has its text elsewhere. */
INLINE bool python_find_data(const struct python_work *work, bool is_text, struct python_data *data)
{
    const struct python_layout *layout = &work->process.layout;
    u64 state = work->object[PYTHON_STR_STATE];

    *data = (struct python_data){PYTHON_BYTES_DATA, *(u32 *)&work->object[PYTHON_OBJECT_LENGTH], 1};
    if (!is_text)
        return true;
    data->start = state & PYTHON_STR_ASCII ? layout->ascii_text : layout->other_text;
    data->width = state >> 2 & 7;
    data->size *= data->width;
    return state & PYTHON_STR_COMPACT;
}

/* Reads the start of an object, and returns a number that has where its contents begin and end. */
INLINE u64 python_load_object(struct python_work *work, u32 level, u64 address, u64 usual,
                              bool is_text)
{
    u64 in_page = STACK_PAGE_BYTES - (address & (STACK_PAGE_BYTES - 1));
    u64 size = MAX(MIN(in_page, MIN(usual, PYTHON_HASHED_BYTES)), PYTHON_HEADER_BYTES);
    struct python_data data;

    if (!PYTHON_LOAD(work, level, object, size, address) || !python_find_data(work, is_text, &data))
        return 0;
    u64 end = MIN(data.start + data.size, PYTHON_HASHED_BYTES);

    if (end > size && !PYTHON_LOAD(work, level, object, end, address))
        return 0;
    return data.start << 16 | end;
}

/* A hash of the length and the first contents of a str or a bytes; 0 if they cannot be read. */
INLINE u64 python_hash_object(struct python_work *work, u32 level, u64 address, u64 usual,
                              bool is_text)
{
    /* Hidden, so that the verifier follows one path through the loop. */
    u64 found = as_number((void *)python_load_object(work, level, address, usual, is_text));
    u64 start = found >> 16, end = found & 0xffff;

    barrier_var(end);
    if (!found || end > PYTHON_HASHED_BYTES)
        return 0;
    u64 even = 0, odd = *(u64 *)&work->object[PYTHON_OBJECT_LENGTH];
    u64 *words = (u64 *)&work->object[end];

    words[0] = words[1] = words[2] = words[3] = 0;
#pragma nounroll
    for (u64 i = 0; i < PYTHON_HASHED_BYTES && start + i < end; i += PYTHON_HASH_STEP_BYTES) {
        words = (u64 *)&work->object[(start + i) & (PYTHON_HASHED_BYTES - sizeof(u64))];
        even = hash_add(hash_add(even, words[0]), words[2]);
        odd = hash_add(hash_add(odd, words[1]), words[3]);
    }
    return hash_add(even + 1, odd);
}

/* Adds to the key the contents of an object of the code in the work area. */
GLOBAL int python_add_contents(u32 level, u64 kind, u64 field, u64 usual)
{
    struct python_work *work = map_at(&shared_python_work, level);

    barrier_var(kind);
    if (!work || kind >= PYTHON_PART_KINDS)
        return 0;
    u64 address = PYTHON_FIELD(u64, work->code, field);
    __auto_type last = &work->last_hashed[kind];

    if (address != last->address) {
        last->address = address;
        last->hash = python_hash_object(work, level, address, usual, kind != PYTHON_TABLE);
    }
    if (!last->hash) /* it may be paged in by the next walk */
        work->function = 0;
    work->key = hash_add(work->key, last->hash) | 1;
    return 0;
}

/* Each is mixed in alone, or nearby addresses and numbers could make up for one another. */
INLINE u64 python_identity(const struct python_work *work, u64 seed, u64 number)
{
    return hash_add(hash_add(seed, work->code_address), number);
}

/* Gives the code in the work area its key, where only its contents tell it apart. */
INLINE void python_key_by_contents(struct python_work *work, u32 level)
{
    const struct python_layout *layout = &work->process.layout;
    u64 instructions = layout->code_bytecode ? *(u32 *)&work->code[PYTHON_OBJECT_LENGTH] : 0;

    work->key = python_identity(work, 0, PYTHON_FIELD(u32, work->code, layout->code_first_line));
    python_add_contents(level, PYTHON_NAME, layout->code_name, PYTHON_USUAL_NAME_BYTES);
    python_add_contents(level, PYTHON_FILE, layout->code_file, PYTHON_USUAL_FILE_BYTES);
    python_add_contents(level, PYTHON_TABLE, layout->code_table,
                        PYTHON_USUAL_TABLE_BYTES + instructions);
}

/* Reads the fields of a code object into the work area, if it is one. */
INLINE bool python_load_code(struct python_work *work, u32 level, u64 address, u64 size)
{
    return PYTHON_LOAD(work, level, code, size, address) &&
           *(u64 *)&work->code[PYTHON_OBJECT_TYPE] == work->process.code_type;
}

/*
 * 3.11 numbers a function once it is often called, and anew if it is given other code. So while it
 * has that number, its code has the key that its contents gave before. Returns that key, or 0.
 * The innermost frame's code is always read, to check the frame by.
 * Callers are seldom called more often than their callees, so the walk soon stops asking.
 */
INLINE u64 python_recall_key(struct python_work *work, u32 level, u64 function)
{
    const struct python_layout *layout = &work->process.layout;
    u64 version_at = layout->function_version - layout->function_code;

    work->function = 0;
    if (!layout->function_version || !work->count || work->cold_streak++ >= PYTHON_COLD_STREAK ||
        !PYTHON_LOAD(work, level, code, version_at + sizeof(u32), function + layout->function_code))
        return 0;
    u64 version = PYTHON_FIELD(u32, work->code, version_at);

    if (!version || *(u64 *)work->code != work->code_address)
        return 0;
    work->cold_streak = 0;
    /* The functions of a stack tend to have nearby numbers, whose slots share cache lines. */
    work->function = python_identity(work, work->serial, version) * PYTHON_FUNCTION_SLOTS +
                     (work->serial + version) % PYTHON_FUNCTION_SLOTS;
    return id_cache_find(&shared_python_functions, PYTHON_FUNCTION_SLOTS, work->function);
}

/*
 * Sets the key of the work area's code, or returns false if it is no code. New code is apt to get
 * every address that freed code had. From 3.12 a process numbers its code; else the key is left 0.
 */
INLINE bool python_key_by_number(struct python_work *work, u32 level, u64 function)
{
    const struct python_layout *layout = &work->process.layout;

    if ((work->key = python_recall_key(work, level, function)))
        return true;
    if (!python_load_code(work, level, work->code_address, layout->code_table + sizeof(u64)))
        return false;
    u64 version = layout->code_version ? PYTHON_FIELD(u32, work->code, layout->code_version) : 0;

    if (version)
        work->key = hash_add(python_identity(work, work->serial, version),
                             PYTHON_FIELD(u64, work->code, layout->code_table)) |
                    1;
    return true;
}

/* Sends some of an object of the code in the work area. Returns whether it has more, or fails. */
GLOBAL int python_send_part(u32 level, u32 kind, u64 field, u64 offset)
{
    struct python_work *work = map_at(&shared_python_work, level);
    struct python_data data;

    if (!work)
        return PYTHON_LOAD_FAILED;
    u64 address = PYTHON_FIELD(u64, work->code, field);

    if (!PYTHON_LOAD(work, level, object, PYTHON_HEADER_BYTES, address) ||
        !python_find_data(work, kind != PYTHON_TABLE, &data) || offset > data.size)
        return PYTHON_LOAD_FAILED;
    struct python_part *part = &work->sent.part;

    part->kind = kind;
    part->width = data.width;
    part->offset = offset;
    part->size = MIN(data.size - offset, PYTHON_PART_BYTES);
    part->is_last = offset + part->size == data.size;
    if (!PYTHON_LOAD(work, level, sent.bytes, part->size, address + data.start + offset))
        return PYTHON_LOAD_FAILED;
    u64 size = (sizeof(work->sent.event) + sizeof(*part) + part->size + 7) & ~7ULL;

    barrier_var(size);
    if (size > sizeof(work->sent) ||
        bpf_ringbuf_output(&shared_stack_ring, &work->sent, size, BPF_RB_NO_WAKEUP))
        return PYTHON_LOAD_FAILED;
    work->budget -= MIN(work->budget, size);
    return !part->is_last;
}

/* Sends a frame's code unless it has been, and counts it as missing if it cannot. */
GLOBAL int python_send_code(u32 level, u64 index)
{
    struct python_work *work = map_at(&shared_python_work, level);

    if (!work || index >= work->count)
        return 0;
    const struct python_frame *frame = &work->stack.frames[index & (PYTHON_MAX_FRAMES - 1)];
    const struct python_layout *layout = &work->process.layout;
    u64 known = hash_add(frame->key, work->era);

    if (!frame->key || probe_known_id(known))
        return 0;
    work->missing++;
    if (!work->budget ||
        !python_load_code(work, level, frame->code,
                          MAX(layout->code_table + sizeof(u64), layout->code_bytecode)))
        return 0;
    work->sent.event = (struct stack_event){.kind = STACK_EVENT_PYTHON_CODE, .id = frame->key};
    work->sent.part.first_line = PYTHON_FIELD(s32, work->code, layout->code_first_line);
    work->sent.part.first_traceable = PYTHON_FIELD(s32, work->code, layout->code_first_traceable);
    if (python_send_part(level, PYTHON_NAME, layout->code_name, 0) == PYTHON_LOAD_FAILED ||
        python_send_part(level, PYTHON_FILE, layout->code_file, 0) == PYTHON_LOAD_FAILED)
        return 0;
    int more = true;

#pragma nounroll
    for (u64 i = 0; i < PYTHON_TABLE_PARTS && more == true; i++)
        more = python_send_part(level, PYTHON_TABLE, layout->code_table, i * PYTHON_PART_BYTES);
    if (more == PYTHON_LOAD_FAILED)
        return 0;
    work->missing--;
    probe_cache_id(known, known);
    return 0;
}
