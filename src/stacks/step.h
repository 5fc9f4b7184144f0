/*
 * Steps from one frame to its caller. The same code runs in the kernel, on a live stack, and in
 * platio, on a copy of one.
 */
#pragma once

#include "stacks/sites.h"

/* Each side defines this. `cursor` is the first member of the state of whoever walks. */
static bool unwind_read(struct unwind_cursor *cursor, u64 address, u64 *word);

/* An address within the instruction that the frame is executing. */
UNWIND_INLINE u64 unwind_address(const struct unwind_cursor *cursor)
{
    return cursor->now.pc - cursor->after_call;
}

/* A signal handler returns to the first instruction of a function that never called it. */
UNWIND_INLINE u64 unwind_shown_address(const struct unwind_cursor *cursor,
                                       const struct unwind_rule *rule)
{
    return rule->kind == UNWIND_SIGNAL ? cursor->now.pc : unwind_address(cursor);
}

UNWIND_INLINE bool unwind_get(struct unwind_cursor *cursor, const int index, u64 *value)
{
    u64 at = cursor->saved_at[index];

    cursor->first_values_used |= ~cursor->restored & 1U << index;
    cursor->saved_at[index] = 0;
    if (at && !unwind_read(cursor, at, &cursor->now.others[index]))
        return false;
    *value = cursor->now.others[index];
    return true;
}

UNWIND_INLINE void unwind_saved(struct unwind_cursor *cursor, const int index, u64 address)
{
    cursor->saved_at[index] = address;
    cursor->restored |= 1U << index;
}

/* The offsets are those of the registers in the kernel's struct rt_sigframe. */
UNWIND_INLINE int unwind_signal(struct unwind_cursor *cursor)
{
    u64 frame = cursor->now.sp;

    unwind_saved(cursor, UNWIND_FP, frame + (UNWIND_ARM64 ? 544 : 120));
    unwind_saved(cursor, UNWIND_BASE, frame + (UNWIND_ARM64 ? 464 : 128));
    unwind_saved(cursor, UNWIND_LINK, frame + (UNWIND_ARM64 ? 552 : 104));
    cursor->after_call = 0;
    if (!unwind_read(cursor, frame + (UNWIND_ARM64 ? 560 : 160), &cursor->now.sp) ||
        !unwind_read(cursor, frame + (UNWIND_ARM64 ? 568 : 168), &cursor->now.pc))
        return STACK_UNREADABLE;
    return UNWIND_MORE;
}

UNWIND_INLINE int unwind_return(struct unwind_cursor *cursor, const struct unwind_rule *rule,
                                u64 cfa)
{
    u64 pc = 0;

    if (!rule->return_at && cursor->after_call)
        return STACK_NO_UNWIND_INFO;
    if (rule->return_at ? !unwind_read(cursor, cfa + rule->return_at, &pc)
                        : !unwind_get(cursor, UNWIND_LINK, &pc))
        return STACK_UNREADABLE;
    if (rule->fp_at)
        unwind_saved(cursor, UNWIND_FP, cfa + rule->fp_at);
    if (rule->base_at)
        unwind_saved(cursor, UNWIND_BASE, cfa + rule->base_at);
    /* arm64 signs return addresses in their top bits. */
    cursor->now.pc = UNWIND_ARM64 ? pc & ((1ULL << 48) - 1) : pc;
    cursor->now.sp = cfa;
    cursor->after_call = 1;
    return cursor->now.pc ? UNWIND_MORE : STACK_UNKNOWN_CODE;
}

/* Moves to the caller and returns UNWIND_MORE, or returns why the stack ends here. */
UNWIND_INLINE int unwind_step(struct unwind_cursor *cursor, const struct unwind_rule *rule)
{
    u64 from = cursor->now.sp;
    u32 kind = rule->kind;

    if (kind == UNWIND_NONE)
        return STACK_NO_UNWIND_INFO;
    if (kind == UNWIND_OUTERMOST)
        return STACK_COMPLETE;
    if (kind == UNWIND_SIGNAL)
        return unwind_signal(cursor);
    if ((kind == UNWIND_FROM_FP || kind == UNWIND_AT_FP) && !unwind_get(cursor, UNWIND_FP, &from))
        return STACK_UNREADABLE;
    if (kind == UNWIND_FROM_BASE && !unwind_get(cursor, UNWIND_BASE, &from))
        return STACK_UNREADABLE;
    /* Code that keeps no frame pointer leaves any number in that register. */
    if (from < cursor->now.sp)
        return STACK_NO_UNWIND_INFO;
    u64 cfa = from + rule->cfa;

    if (kind == UNWIND_AT_SP || kind == UNWIND_AT_FP) {
        if (!unwind_read(cursor, cfa, &cfa))
            return STACK_UNREADABLE;
        cfa += rule->extra;
    } else if (kind == UNWIND_PLT && (cursor->now.pc & 15) >= rule->extra) {
        cfa += 8;
    }
    int end = unwind_return(cursor, rule, cfa);

    if (kind == UNWIND_AT_FP)
        unwind_saved(cursor, UNWIND_FP, from);
    return end;
}

/*
 * Reads the words of a site's frame, and fits the site's rule to that frame. Returns UNWIND_MORE,
 * or why the stack ends before the frame.
 */
UNWIND_INLINE int unwind_enter_site(struct unwind_cursor *cursor, struct unwind_site *site,
                                    u64 words[SITE_WORDS])
{
    struct unwind_rule *rule = &site->rule;
    u64 from = cursor->now.sp, caller_sp;

    words[0] = words[1] = (u32)site->guard;
    if (rule->kind == UNWIND_FROM_FP && !unwind_get(cursor, UNWIND_FP, &from))
        return STACK_UNREADABLE;
    if (!site->reads)
        return UNWIND_MORE;
    if (from < cursor->now.sp)
        return STACK_NO_UNWIND_INFO;
    if (!unwind_read(cursor, from + site->word_at[0], &words[0]))
        return STACK_UNREADABLE;
    if (site->reads == 1)
        return UNWIND_MORE;
    if (!unwind_read(cursor, from + site->word_at[1], &words[1]) ||
        !unwind_read(cursor, from + site->caller_sp_at, &caller_sp))
        return STACK_UNREADABLE;
    u64 moved = caller_sp - (from + rule->cfa);

    /* Where it lies further down, the caller does not go by its sp. */
    if (moved < SITE_MAX_MOVE_BYTES) {
        rule->cfa += (s32)moved;
        rule->return_at -= (s32)moved;
        rule->fp_at -= (s32)moved;
    }
    return UNWIND_MORE;
}

/* Then moves to the caller, and returns as unwind_step does. */
UNWIND_INLINE int unwind_leave_site(struct unwind_cursor *cursor, const struct unwind_site *site)
{
    const struct unwind_rule *rule = &site->rule;
    u64 from = rule->kind == UNWIND_FROM_FP ? cursor->now.others[UNWIND_FP] : cursor->now.sp;

    if (rule->kind == UNWIND_OUTERMOST)
        return STACK_COMPLETE;
    if (rule->kind == UNWIND_NONE || from < cursor->now.sp)
        return STACK_NO_UNWIND_INFO;
    return unwind_return(cursor, rule, from + rule->cfa);
}
