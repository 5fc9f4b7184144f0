/* Unwinds the current task's user stack from the tables that platio has loaded. */
#pragma once

#include "stacks/copy.bpf.h"
#include "stacks/step.h"

#define STACK_MEMOS 64
#define STACK_MEMO_BATCH 8
#define STACK_NEEDS_COPY (-2)
#define STACK_NO_RULE (-1)
#define STACK_NO_RANGE (-2)

struct pt_regs___stacks {
    unsigned long bx;
} CORE;

PROBE_MAP(shared_stack_ranges, ARRAY, struct stack_range, STACK_RANGES, BPF_F_MMAPABLE);
PROBE_MAP(shared_stack_tables, ARRAY, struct stack_table, STACK_TABLES, BPF_F_MMAPABLE);
PROBE_MAP(shared_stack_rows, ARRAY, struct unwind_row, STACK_ROWS, BPF_F_MMAPABLE);
PROBE_MAP(shared_stack_rules, ARRAY, struct unwind_rule, STACK_RULES, BPF_F_MMAPABLE);
PROBE_MAP(shared_stack_hints, ARRAY, u64, STACK_HINTS, BPF_F_MMAPABLE);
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
    *word = *(u64 *)&work->buffer[at & (STACK_BUFFER_BYTES - 8)];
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

/* Leaves the word in the work area. */
GLOBAL int stack_read_for_step(u32 level, u64 address)
{
    struct stack_work *work = map_at(&shared_stack_work, level);

    return work && stack_read(work, address, &work->word);
}

/* A step has many of these, whose paths older verifiers would check in every combination. */
INLINE bool unwind_read(struct unwind_cursor *cursor, u64 address, u64 *word)
{
    struct stack_work *work = (void *)cursor;

#ifdef PROBE_RECENT
    return stack_read(work, address, word);
#else
    if (!stack_read_for_step(work->level, address))
        return false;
    *word = work->word;
    return true;
#endif
}

/*
 * The bisections compute with masks, not branches, which would give the verifier a path for each
 * outcome. This is all ones if `a` <= `b`, for numbers below 2^63.
 */
INLINE u64 stack_at_most(u64 a, u64 b)
{
    u64 difference = b - a;

    barrier_var(difference);
    return ~(u64)((s64)difference >> 63);
}

/* The last of `count` ranges that starts at or before `address`, or else the first. */
GLOBAL u32 stack_find_range(u64 first, u64 count, u64 address)
{
    for (int i = 0; i < 12 && count > 1; i++) {
        struct stack_range *range =
            map_at(&shared_stack_ranges, (first + count / 2) & (STACK_RANGES - 1));

        if (!range)
            break;
        first += count / 2 & stack_at_most(range->start, address);
        count -= count / 2;
    }
    return first & (STACK_RANGES - 1);
}

/* A table's first row has offset 0. */
GLOBAL int stack_find_row(u64 first, u64 count, u64 offset)
{
    for (int i = 0; i < 21 && count > 1; i++) {
        struct unwind_row *row = map_at(&shared_stack_rows, first + count / 2);

        if (!row)
            break;
        first += count / 2 & stack_at_most(row->offset, offset);
        count -= count / 2;
    }
    struct unwind_row *row = map_at(&shared_stack_rows, first);

    return row ? (int)row->rule : STACK_NO_RULE;
}

INLINE int stack_search_rule(u64 first, u64 count, u64 address)
{
    struct stack_range *range =
        map_at(&shared_stack_ranges, stack_find_range(first, count, address));

    if (!range || !count || address < range->start || address >= range->end)
        return STACK_NO_RANGE;
    const volatile struct stack_table *table = map_at(&shared_stack_tables, range->table);

    if (!table || !table->count)
        return STACK_NO_RULE;
    return stack_find_row(table->first, table->count, address - range->base);
}

INLINE int stack_rule_number(const struct stack_view *view, u64 address)
{
    u64 key = stack_hint_key(view->layout, address);
    volatile u64 *first = map_at(&shared_stack_hints, key & (STACK_HINTS - 1));

    if (!first)
        return STACK_NO_RULE;
    u64 hint = *first;

    if (stack_hint_matches(hint, key))
        return hint & (STACK_RULES - 1);
    volatile u64 *second = map_at(&shared_stack_hints, (key ^ 1) & (STACK_HINTS - 1));

    if (!second)
        return STACK_NO_RULE;
    u64 other = *second;

    if (stack_hint_matches(other, key))
        return other & (STACK_RULES - 1);
    int number = stack_search_rule(view->first, view->count, address);

    if (number >= 0 && hint && !other)
        *second = stack_hint(key, number);
    else if (number >= 0)
        *first = stack_hint(key, number);
    return number;
}

/* Adds one frame. Returns as unwind_step does, or STACK_NEEDS_COPY. */
GLOBAL int stack_step(u32 level)
{
    struct stack_work *work = map_at(&shared_stack_work, level);

    if (!work)
        return STACK_SHED;
    u64 address = unwind_address(&work->cursor);
    int number = stack_rule_number(&work->view, address);

    if (number == STACK_NO_RANGE && !work->view.partial && work->frames)
        return STACK_UNKNOWN_CODE;
    struct unwind_rule *rule = map_at(&shared_stack_rules, number);

    if (!rule)
        return STACK_NEEDS_COPY;
    address = unwind_shown_address(&work->cursor, rule);
    work->payload[work->frames++ & (UNWIND_MAX_FRAMES - 1)] = address;
    work->hash = hash_add(work->hash, address);
    return unwind_step(&work->cursor, rule);
}

/* Returns UNWIND_MORE, or why there can be no walk. */
GLOBAL int stack_begin_walk(u32 level)
{
    struct stack_settings *settings = map_at(&shared_stack_settings, 0);
    struct stack_work *work = map_at(&shared_stack_work, level);

    if (!work || !settings)
        return STACK_SHED;
    struct stack_view *view = map_at(&shared_stack_views, work->event.pid);

    if (!view)
        return STACK_NEEDS_COPY;
    work->view = *view;
    if (work->view.epoch != work->event.epoch ||
        stack_view_expired(&work->view, settings->ranges_written))
        return STACK_NEEDS_COPY;
    work->cursor = (struct unwind_cursor){.now = work->first};
    work->hash = hash_add(STACK_EVENT_USER, work->view.layout);
    work->frames = 0;
    work->level = level;
    work->memo.count = 0;
    return UNWIND_MORE;
}

GLOBAL int stack_step_batch(u32 level)
{
    int end = UNWIND_MORE;

#pragma nounroll
    for (int i = 0; i < STACK_BATCH && end == UNWIND_MORE; i++)
        end = stack_step(level);
    return end;
}

INLINE int stack_walk(u32 level)
{
    int end = stack_begin_walk(level);

#pragma nounroll
    for (int i = 0; i < UNWIND_MAX_FRAMES / STACK_BATCH && end == UNWIND_MORE; i++)
        end = stack_step_batch(level);
    return end == UNWIND_MORE ? STACK_TOO_DEEP : end;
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
HOT u64 stack_check_memo(u32 index, u64 key)
{
    struct stack_memo *memo = map_at(&shared_stack_memos, index);
    struct stack_work *work = map_at(&shared_stack_work, 0);

    if (!memo || !work || memo->key != key || stack_first_values_differ(memo, work))
        return 0;
#ifdef PROBE_RECENT
    return stack_holds_words(work, memo, 0, STACK_MEMO_SLOTS) ? memo->id : 0;
#else
#pragma nounroll
    for (u32 first = 0; first < STACK_MEMO_SLOTS && first < memo->count;
         first += STACK_MEMO_BATCH) {
        if (!stack_holds_batch(index, first))
            return 0;
    }
    return memo->id;
#endif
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

GLOBAL int stack_keep_memo(u64 key, u64 id)
{
    struct stack_memo *memo =
        map_at(&shared_stack_memos, (key ^ (hash_add(0, id) >> 63)) % STACK_MEMOS);
    struct stack_work *work = map_at(&shared_stack_work, 0);

    if (!memo || !work || work->memo.count > STACK_MEMO_SLOTS)
        return 0;
    /* Where many paths take turns, none would be met again before it was replaced. */
    if (memo->key && memo->candidate != id) {
        memo->candidate = id;
        return 0;
    }
    for (u32 slot = 0, first = 0; slot < STACK_MEMO_SLOTS && slot < work->memo.count; slot++)
        first = stack_extend_span(first, slot);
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

COLD u64 stack_check_other_memo(u32 index, u64 key)
{
    return stack_check_memo(index, key);
}

/* The id of the stack that starts at the work area's first registers, or 0 if it was shed. */
INLINE u64 stack_unwind(u32 hook, u32 level)
{
    struct stack_work *work = map_at(&shared_stack_work, level);

    if (!work)
        return 0;
    u64 key = stack_memo_key(work), id;

    if (level == 0 && (id = stack_check_other_memo(stack_memo_place(key) ^ 1, key)))
        return id;
    int end = stack_walk(level);

    if (end == STACK_NEEDS_COPY)
        return stack_copy(hook, level);
    work->event.kind = STACK_EVENT_USER;
    work->event.end = end;
    work->hash = hash_add(work->hash, end);
    id = stack_define(hook, level);
    /* An absent page may arrive, and so may the news of a mapping. */
    if (id && level == 0 && end != STACK_UNREADABLE && end != STACK_UNKNOWN_CODE)
        stack_keep_memo(key, id);
    return id;
}

INLINE void stack_read_registers(struct unwind_registers *first, struct pt_regs *regs)
{
    first->sp = KREAD(regs, sp);
    first->pc = regs_pc(regs);
#if UNWIND_ARM64
    first->others[UNWIND_FP] = KREAD(regs, regs[29]);
    first->others[UNWIND_BASE] = KREAD(regs, regs[19]);
    first->others[UNWIND_LINK] = KREAD(regs, regs[30]);
#else
    first->others[UNWIND_FP] = KREAD(regs, bp);
    first->others[UNWIND_BASE] = KREAD((struct pt_regs___stacks *)regs, bx);
    first->others[UNWIND_LINK] = KREAD(regs, di);
#endif
}

GLOBAL u64 stack_of_32_bit_task(void)
{
    struct stack_settings *settings = map_at(&shared_stack_settings, 0);

    if (!settings)
        return 0;
    if (!settings->saw_32_bit)
        settings->saw_32_bit = 1;
    return settings->id_of_32_bit;
}

INLINE bool in_interrupt(void)
{
    u64 local = 0;

    return !on_current_stack(as_number(&local));
}

GLOBAL u64 stack_take(u32 hook)
{
    struct mm_struct___stacks *mm = stack_current_mm();
    struct pt_regs *regs = probe_user_regs();

    /* Without start_code, exec has replaced the memory but not yet the registers. */
    if (CURRENT(flags) & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING) || !KREAD(mm, start_code))
        return 0;
    if (regs_are_32_bit(regs))
        return stack_of_32_bit_task();
    if (USER_READS_LOCK && in_interrupt())
        return stack_shed();
    u32 level = stack_claim();
    struct stack_work *work = map_at(&shared_stack_work, level);

    if (!work)
        return stack_shed();
    stack_read_registers(&work->first, regs);
    work->event.pid = current_pid();
    work->event.epoch = stack_epoch(work->event.pid, mm);
    work->buffer_size = 0;
    u64 key = stack_memo_key(work),
        id = level == 0 ? stack_check_memo(stack_memo_place(key), key) : 0;

    id = id ?: stack_unwind(hook, level);
    claim_drop(&work->claims);
    if (!id)
        return stack_shed();
    probe_keep_call_stack(id);
    return id;
}

INLINE u64 stack_user(u32 hook)
{
    return probe_call_stack() ?: stack_take(hook);
}
