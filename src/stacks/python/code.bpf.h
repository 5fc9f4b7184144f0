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

#define PYTHON_USUAL_TEXT_BYTES 192 /* a second read costs more than these */
#define PYTHON_LOAD_FAILED (-1)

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
INLINE u64 python_load_object(struct python_work *work, u32 level, u64 address, bool is_text)
{
    u64 in_page = STACK_PAGE_BYTES - (address & (STACK_PAGE_BYTES - 1));
    u64 size = MAX(MIN(in_page, is_text ? PYTHON_USUAL_TEXT_BYTES : PYTHON_HASHED_BYTES),
                   PYTHON_HEADER_BYTES);
    struct python_data data;

    if (!PYTHON_LOAD(work, level, object, size, address) || !python_find_data(work, is_text, &data))
        return 0;
    u64 end = MIN(data.start + data.size, PYTHON_HASHED_BYTES);

    if (end > size && !PYTHON_LOAD(work, level, object, end, address))
        return 0;
    return data.start << 16 | end;
}

/* A hash of the length and the first contents of a str or a bytes; 0 if they cannot be read. */
INLINE u64 python_hash_object(struct python_work *work, u32 level, u64 address, bool is_text)
{
    /* Hidden, so that the verifier follows one path through the loop. */
    u64 found = as_number((void *)python_load_object(work, level, address, is_text));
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

/* Adds the contents of one of its code's objects to a frame's key. False after the last frame. */
GLOBAL int python_add_contents(u32 level, u64 index, u64 kind)
{
    struct python_work *work = map_at(&shared_python_work, level);

    barrier_var(index);
    barrier_var(kind);
    if (!work || index >= PYTHON_MAX_FRAMES || index >= work->count || kind >= PYTHON_PART_KINDS)
        return false;
    u64 address = work->to_hash[index][kind], *key = &work->stack.frames[index].key;
    __auto_type last = &work->last_hashed[kind];

    if (!address)
        return true;
    if (address != last->address) {
        last->address = address;
        last->hash = python_hash_object(work, level, address, kind != PYTHON_TABLE);
    }
    *key = hash_add(*key, last->hash) | 1;
    work->hash = hash_add(work->hash, last->hash);
    return true;
}

/* Reads the fields of a code object into the work area, if it is one. */
INLINE bool python_load_code(struct python_work *work, u32 level, u64 address)
{
    const struct python_layout *layout = &work->process.layout;
    u64 size = MAX(layout->code_table + sizeof(u64), layout->code_bytecode);

    return PYTHON_LOAD(work, level, code, size, address) &&
           *(u64 *)&work->code[PYTHON_OBJECT_TYPE] == work->process.code_type;
}

/*
 * The key of the code in the work area. New code is apt to get every address that freed code had.
 * From 3.12 a process numbers its code objects; before, only their contents tell them apart.
 */
INLINE u64 python_code_key(struct python_work *work, u64 address, u64 to_hash[PYTHON_PART_KINDS])
{
    const struct python_layout *layout = &work->process.layout;
    u64 version = layout->code_version ? PYTHON_FIELD(u32, work->code, layout->code_version) : 0;
    u64 key = hash_add(address, PYTHON_FIELD(u32, work->code, layout->code_first_line));
    u64 table = PYTHON_FIELD(u64, work->code, layout->code_table);

    if (version)
        return hash_add(hash_add(key, work->serial + version), table) | 1;
    work->needs_contents = true;
    to_hash[PYTHON_NAME] = PYTHON_FIELD(u64, work->code, layout->code_name);
    to_hash[PYTHON_FILE] = PYTHON_FIELD(u64, work->code, layout->code_file);
    to_hash[PYTHON_TABLE] = table;
    return hash_add(key, table) | 1;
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
    if (!work->budget || !python_load_code(work, level, frame->code))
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
