/* Unwinds the current task's user stack from the tables that platio has loaded. */
#pragma once

#include "stacks/copy.bpf.h"
#include "stacks/interpreted.bpf.h"
#include "stacks/walk.bpf.h"

struct pt_regs___stacks {
    unsigned long bx;
} CORE;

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
