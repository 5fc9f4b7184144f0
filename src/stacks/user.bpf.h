/* Unwinds the current task's user stack from the tables that platio has loaded. */
#pragma once

#include "stacks/copy.bpf.h"
#include "stacks/interpreted.bpf.h"
#include "stacks/memo.bpf.h"
#include "stacks/rules.bpf.h"
#include "stacks/step.h"

#define STACK_NEEDS_COPY (-2)

struct pt_regs___stacks {
    unsigned long bx;
} CORE;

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

/* Adds one frame. Returns as unwind_step does, or STACK_NEEDS_COPY. */
GLOBAL int stack_step(u32 level)
{
    struct stack_work *work = map_at(&shared_stack_work, level);

    if (!work)
        return STACK_SHED;
    u64 address = unwind_address(&work->cursor);
    int number = stack_rule_number(&work->code_map, address);

    if (number == STACK_NO_RANGE && !work->code_map.partial && work->frames)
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
    struct code_map *code_map = map_at(&shared_stack_code_maps, work->event.pid);

    if (!code_map)
        return STACK_NEEDS_COPY;
    work->code_map = *code_map;
    if (work->code_map.epoch != work->event.epoch ||
        code_map_expired(&work->code_map, settings->ranges_written))
        return STACK_NEEDS_COPY;
    work->cursor = (struct unwind_cursor){.now = work->first};
    work->hash = hash_add(STACK_EVENT_USER, work->code_map.layout);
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

/* Under which the stack is remembered. */
INLINE u64 stack_key(const struct stack_work *work)
{
    return stack_memo_key(work) ^ work->event.interpreted;
}

/* The id of the stack that starts at the work area's first registers, or 0 if it was shed. */
INLINE u64 stack_unwind(u32 hook, u32 level)
{
    struct stack_work *work = map_at(&shared_stack_work, level);

    if (!work)
        return 0;
    u64 key = stack_key(work), id;

    if (level == 0 && (id = stack_check_other_memo(stack_memo_place(key) ^ 1, key)))
        return id;
    int end = stack_walk(level);

    if (end == STACK_NEEDS_COPY)
        return stack_copy(hook, level);
    work->event.kind = STACK_EVENT_USER;
    work->event.end = end;
    work->hash = hash_add(work->hash, end ^ work->event.interpreted);
    id = stack_define(level);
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
    work->event.interpreted = stack_interpreted(hook, level, work->event.pid, stack_memo_key(work));
    work->buffer_size = 0;
    u64 key = stack_key(work), id = level == 0 ? stack_check_memo(stack_memo_place(key), key) : 0;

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
