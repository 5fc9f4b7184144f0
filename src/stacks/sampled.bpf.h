/*
 * The user stack of I/O, or a sample of them while `monitor` is over its ceiling.
 *
 * A stack is taken before anybody knows how long the I/O will last, so "quick" goes by its past: a
 * site is one thread's call from one depth on one descriptor, and each gets a few stacks in every
 * quarter of a second. Only what comes faster than that is left to chance.
 */
#pragma once

#include "result/records/block.h"
#include "stacks/user.bpf.h"

#define SAMPLED_SITES 4096
#define SURE_STACKS 16 /* halved for every two steps of the shift */
#define SITE_DESCRIPTORS 64
#define SITE_COUNT_MASK 0xffffffULL

/* The site and the epoch, above a count. Sites that collide only get more stacks. */
PROBE_MAP(shared_sampled_sites, ARRAY, u64, SAMPLED_SITES, 0);

enum stack_choice {
    CHOSEN_SURELY,
    CHOSEN_BY_CHANCE,
    NOT_CHOSEN,
};

INLINE enum stack_choice stack_choose(u32 shift, u32 epoch)
{
    struct pt_regs *regs = probe_user_regs();
    u64 descriptor = regs_syscall(regs) < 0 ? 0 : regs_argument(regs, 0) % SITE_DESCRIPTORS;
    u64 key = hash_add(hash_add(kernel_tid() | descriptor << 32, KREAD(regs, sp)), regs_pc(regs));
    u64 *site = map_at(&shared_sampled_sites, key % SAMPLED_SITES);

    if (!site)
        return CHOSEN_SURELY;
    u64 first = hash_add(key, epoch) & ~SITE_COUNT_MASK, count = *site - first;

    if (count > SITE_COUNT_MASK)
        count = 0;
    *site = first + count + 1;
    if (count < SURE_STACKS >> shift / 2)
        return CHOSEN_SURELY;
    return hash_add(hash_add(first, count), 0) >> (64 - shift) ? NOT_CHOSEN : CHOSEN_BY_CHANCE;
}

/* What to add to the id of the stack, if it is to be taken; else that with the lowest bit set. */
INLINE_IF_RECENT u64 stack_sampling_tag(void)
{
    const struct probe_state *state = map_at(&shared_state, 0);
    u64 shift = state ? state->stack_shift % 8 : 0;

    if (!shift || CURRENT(flags) & PF_IO_WORKER)
        return 0;
    enum stack_choice choice = stack_choose(shift, state->path_epoch);

    return choice == CHOSEN_SURELY ? 0 : shift << STACK_TAG_SHIFT | (choice == NOT_CHOSEN);
}

/* As stack_user, but unless the I/O is slow the id may be tagged: see origin_record__unpack. */
INLINE u64 stack_user_sampled(u32 hook, bool slow)
{
    u64 tag = probe_config.lean && !slow ? stack_sampling_tag() : 0;

    return tag & 1 ? tag - 1 : stack_user(hook) | tag;
}
