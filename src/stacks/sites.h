/*
 * Rules for generated code, which has no tables. A runtime describes each place in its code when a
 * copy of a stack first shows it, and from then on the kernel steps over it.
 */
#pragma once

#include "stacks/unwind.h"

#define STACK_SITES (1 << 14)
#define SITE_WORDS 2
#define SITE_MAX_MOVE_BYTES (1 << 20)
#define SITE_OF_PROCESS 0 /* the address of the site whose `watched_at` are the counters */

/* Places are in bytes from the register that the rule starts from. */
struct unwind_site {
    u64 key;                 /* 0 while it is being written */
    struct unwind_rule rule; /* if it finds a caller, then from sp or fp */

    /*
     * Code that can be freed has a guard: the site holds while these two 32-bit numbers are as in
     * `guard`. The first tells this code from any other that had its address.
     */
    u64 watched_at[2], guard;
    u32 checked; /* the count of new code when the guard last held */

    /* A frame has `words` words: `reads` from the stack, and then the guard's first number. */
    s16 word_at[SITE_WORDS];
    u8 words, reads;
    s16 caller_sp_at; /* with two reads: where the frame keeps its caller's sp, which it moved */
};

/* Two numbers of a process in one word. Each is one more than was read, so 0 means unknown. */
UNWIND_INLINE u64 site_pair(u32 first, u32 second)
{
    return first | (u64)second << 32;
}

/* The first counter changes before the words of a frame can come to mean another function. */
UNWIND_INLINE u32 counted_unloads(u64 counters)
{
    return counters;
}

/*
 * The second counts new code, a moment after that can first run. Code that takes the very place of
 * old code is mostly of a class that was loaded again, so this changes with either; or it is 0.
 * Until it changes, no guard needs another look.
 */
UNWIND_INLINE u32 counted_code(u64 counters)
{
    u32 new_code = counters >> 32;

    return new_code ? new_code + counted_unloads(counters) : 0;
}

/* For `after_call`, with a code map's layout as the owner: no code lies at the address. */
#define SITE_OF_NO_CODE 2

/* `owner` is the number of the process's UNWIND_BY_SITE rule. A key has places key and key ^ 1. */
UNWIND_INLINE u64 site_key(u32 owner, u64 address, u32 after_call)
{
    return hash_add(hash_add(owner, after_call), address);
}

/*
 * In a STACK_EVENT_USER, a site's frame is its address with these bits, and then its words. The
 * counters follow the first such frame.
 */
#define SITE_FRAME (1ULL << 63)
#define SITE_AFTER_CALL_SHIFT 62
#define SITE_WORDS_SHIFT 60
#define SITE_MAX_PAYLOAD_WORDS 500
#define SITE_ADDRESS_MASK ((1ULL << SITE_WORDS_SHIFT) - 1)
