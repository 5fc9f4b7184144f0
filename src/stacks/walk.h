/* Finds the code behind a user stack's frames, unwinding the stack first if it is a copy. */
#pragma once

#include "stacks/address_spaces.h"
#include "stacks/raw_frame.h"
#include "stacks/unwind_tables.h"

/* A runtime adds its own frames to those that were unwound. */
#define WALK_MAX_FRAMES (4 * UNWIND_MAX_FRAMES)

/* Some bytes of a stack. */
struct stack_piece {
    u64 address, size;
    const u8 *bytes;
};

/* A frame of generated code that has sites. */
struct site_frame {
    u64 address;
    bool after_call;
    u64 words[SITE_WORDS];
};

struct walk {
    struct unwind_cursor cursor;
    struct unwind_tables *tables;
    const struct followed_process *process;
    s64 time_ns;
    const struct stack_piece *pieces;
    size_t piece_count;
    const u64
        *general_registers; /* of the kernel's copy, in the order of struct pt_regs; or NULL */
    u64 interpreted;        /* as in struct stack_event */

    size_t count;
    enum stack_end end;
    struct raw_frame frames[WALK_MAX_FRAMES];
    /* What was looked up for each frame of a copy, and what was found. */
    u64 addresses[UNWIND_MAX_FRAMES];
    u32 rules[UNWIND_MAX_FRAMES];

    /* One for each FRAME_GENERATED whose binary has sites, in order. */
    size_t site_count;
    struct site_frame sites[UNWIND_MAX_FRAMES];
    u64 counters; /* as the kernel read them, or 0 */
};

/* The caller sets `process` and `time_ns`, and for a copy `tables` and the pieces too. */
void walk__unwind(struct walk *walk, const struct unwind_registers *registers);
void walk__locate(struct walk *walk, const u64 *payload, size_t words, enum stack_end end);

/* For a runtime's `step`. Steps over the last frame, and returns as unwind_step does. */
int walk__step_site(struct walk *walk, const struct unwind_site *site);
/* Has the kernel do so from now on. `counters_at` are those of the process; either may be 0. */
void walk__teach_site(struct walk *walk, const struct unwind_site *site, const u64 counters_at[2]);
