/* Reads a user stack, and remembers the words that a walk read, so that it need not be repeated. */
#pragma once

#include "stacks/work.bpf.h"

#define STACK_MEMOS 128
#define STACK_MEMO_BATCH 8
/* So many words are checked without a call. */
#ifdef PROBE_RECENT
#define STACK_MEMO_INLINE 48
#else
#define STACK_MEMO_INLINE 0
#endif

/* Only the holder of a CPU's first work area uses its memos. */
PROBE_MAP(shared_stack_memos, PERCPU_ARRAY, struct stack_memo, STACK_MEMOS, 0);

/* Each call of the helper costs as much as a few KiB, so it reads ahead: `span` bytes, if given. */
INLINE bool stack_peek(struct stack_work *work, u64 address, u64 span, u64 *word)
{
    u64 at = address - work->buffer_start;

    if (USER_READS_LOCK) { /* but not for a read onto the task's own stack */
        u64 value;
        bool found = !bpf_probe_read_user(&value, sizeof(value), (void *)address);

        *word = value;
        return found;
    }
    if (at >= work->buffer_size) {
        u64 in_page = STACK_PAGE_BYTES - (address & (STACK_PAGE_BYTES - 1));
        u64 size = span ?: MIN(in_page, STACK_READ_AHEAD_BYTES);

        barrier_var(size);
        if (size > STACK_BUFFER_BYTES)
            return false;
        work->buffer_size = 0;
        if (bpf_probe_read_user(work->buffer, size, (void *)address))
            return false;
        work->buffer_start = address;
        work->buffer_size = size;
        at = 0;
    }
    /* By the address of a byte, clang would load the word a byte at a time. */
    *word = ((const u64 *)work->buffer)[at % STACK_BUFFER_BYTES / sizeof(u64)];
    return true;
}

/* Reads a word for a walk, and adds it to the walk's memo. */
INLINE bool stack_read(struct stack_work *work, u64 address, u64 *word)
{
    u64 slot = work->memo.count++, offset = address - work->first.sp;

    if (address & 7 || !stack_peek(work, address, 0, word))
        return false;
    barrier_var(slot);
    if (slot < STACK_MEMO_SLOTS) {
        work->memo.words[slot] = *word;
        work->memo.offsets[slot] = offset;
    }
    if (offset >> 32)
        work->memo.count += STACK_MEMO_SLOTS;
    return true;
}

INLINE u32 stack_read_number(u64 address)
{
    u32 number;

    return address && !bpf_probe_read_user(&number, sizeof(number), (void *)address) ? number + 1
                                                                                     : 0;
}

GLOBAL u64 stack_read_pair(u64 first_at, u64 second_at)
{
    return site_pair(stack_read_number(first_at), stack_read_number(second_at));
}

INLINE u64 stack_first_values_differ(const struct stack_memo *memo, const struct stack_work *work)
{
    u64 differ = 0;

    for (int i = 0; i < UNWIND_REGISTERS; i++)
        differ |=
            (memo->first_values[i] ^ work->first.others[i]) * (memo->first_values_used >> i & 1);
    return differ;
}

INLINE bool stack_holds_words(struct stack_work *work, const struct stack_memo *memo, u64 first,
                              const u32 count)
{
#pragma nounroll
    for (u32 turn = 0; turn < count; turn++) {
        u64 i = first + turn, word;

        /* Or clang 19 keeps the address of each array on the stack, which has no room for them. */
        barrier_var(memo);
        barrier_var(i);
        if (i >= STACK_MEMO_SLOTS || i >= memo->count)
            break;
        if (!stack_peek(work, work->first.sp + memo->offsets[i], memo->spans[i], &word) ||
            word != memo->words[i])
            return false;
    }
    return true;
}

GLOBAL int stack_holds_batch(u32 index, u64 first)
{
    struct stack_memo *memo = map_at(&shared_stack_memos, index);
    struct stack_work *work = map_at(&shared_stack_work, 0);

    return memo && work && stack_holds_words(work, memo, first, STACK_MEMO_BATCH);
}

/* The id of a remembered walk if the stack still holds the words that it read, or 0. */
INLINE_IF_RECENT u64 stack_check_memo(u32 index, u64 key)
{
    struct stack_memo *memo = map_at(&shared_stack_memos, index);
    struct stack_work *work = map_at(&shared_stack_work, 0);

    if (!memo || !work || memo->key != key || stack_first_values_differ(memo, work))
        return 0;
    if (memo->counters &&
        stack_read_pair(memo->counters_at[0], memo->counters_at[1]) != memo->counters)
        return 0;
    if (!stack_holds_words(work, memo, 0, STACK_MEMO_INLINE))
        return 0;
#pragma nounroll
    for (u32 first = STACK_MEMO_INLINE; first < STACK_MEMO_SLOTS && first < memo->count;
         first += STACK_MEMO_BATCH) {
        if (!stack_holds_batch(index, first))
            return 0;
    }
    memo->recalled = true;
    return memo->id;
}

/*
 * Has the word in slot `first` be read together with that in `slot`, if they are near enough.
 * Returns the slot whose read covers the latter.
 */
GLOBAL u32 stack_extend_span(u64 first, u64 slot)
{
    struct stack_work *work = map_at(&shared_stack_work, 0);

    barrier_var(first);
    barrier_var(slot);
    if (!work || first >= STACK_MEMO_SLOTS || slot >= STACK_MEMO_SLOTS)
        return 0;
    struct stack_memo *memo = &work->memo;
    u64 distance = (u64)memo->offsets[slot] - memo->offsets[first];

    memo->spans[slot] = sizeof(u64);
    if (distance >= STACK_BUFFER_BYTES)
        return slot;
    memo->spans[first] = MAX(memo->spans[first], distance + sizeof(u64));
    return first;
}

/* The same for a batch of slots, of `count` in all. */
GLOBAL u32 stack_extend_spans(u32 first, u32 from, u32 count)
{
#pragma nounroll
    for (u32 i = 0; i < STACK_BATCH && from + i < count; i++)
        first = stack_extend_span(first, from + i);
    return first;
}

/* Of a key's two places, one whose memo has not been of use lately; or STACK_MEMOS. */
GLOBAL u32 stack_spare_memo(u64 key)
{
    struct stack_memo *first = map_at(&shared_stack_memos, key % STACK_MEMOS);
    struct stack_memo *second = map_at(&shared_stack_memos, (key ^ 1) % STACK_MEMOS);

    if (!first || !second)
        return STACK_MEMOS;
    u32 place = !first->recalled    ? key % STACK_MEMOS
                : !second->recalled ? (key ^ 1) % STACK_MEMOS
                                    : STACK_MEMOS;

    first->recalled = second->recalled = false;
    return place;
}

GLOBAL int stack_keep_memo(u64 key, u64 id)
{
    struct stack_memo *memo =
        map_at(&shared_stack_memos, stack_spare_memo(key ^ (hash_add(0, id) >> 63)));
    struct stack_work *work = map_at(&shared_stack_work, 0);

    if (!memo || !work || work->memo.count > STACK_MEMO_SLOTS)
        return 0;
    /* Where many paths take turns, none would be met again before it was replaced. */
    if (memo->key && memo->candidate != id) {
        memo->candidate = id;
        return 0;
    }
#pragma nounroll
    for (u32 slot = 0, first = 0; slot < STACK_MEMO_SLOTS; slot += STACK_BATCH)
        first = stack_extend_spans(first, slot, work->memo.count);
    work->memo.key = key;
    work->memo.id = id;
    work->memo.first_values_used = work->cursor.first_values_used;
    __builtin_memcpy(work->memo.first_values, work->first.others, sizeof(work->first.others));
    return bpf_probe_read_kernel(memo, sizeof(*memo), &work->memo);
}

INLINE u64 stack_memo_key(const struct stack_work *work)
{
    return hash_add(hash_add(work->event.epoch, work->first.pc), work->first.sp);
}

/* The place of the first memo with this key, if there is one. It has two: key and key ^ 1. */
INLINE u32 stack_memo_place(u64 key)
{
    const struct stack_memo *memo = map_at(&shared_stack_memos, key % STACK_MEMOS);

    return (memo && memo->key == key ? key : key ^ 1) % STACK_MEMOS;
}

GLOBAL_IF_RECENT u64 stack_check_other_memo(u32 index, u64 key)
{
    return stack_check_memo(index, key);
}
