/* What the two sides of the unwinder agree on. */
#pragma once

#include "probe/shared.h"
#include "stacks/python/shared.h"
#include "stacks/unwind.h"

#define STACK_RING_BYTES (8 << 20)
#define STACK_PROCESSES 8192
#define STACK_RANGES (1 << 15)
#define CODE_MAP_RANGES 2048
#define STACK_TABLES (1 << 14)
#define STACK_ROWS (1 << 20)
#define STACK_RULES (1 << 15)
#define STACK_HINTS (1 << 16)
#define STACK_KERNEL_FRAMES 64
#define STACK_PAGE_BYTES 4096
#define STACK_COPY_PAGES 256
#define STACK_ATOMIC_COPY_PAGES 16 /* as much as perf copies in an NMI */

#define COUNTER_SHED_STACKS COUNTER_STACKS
#define COUNTER_COPIED_STACKS (COUNTER_STACKS + 1)

struct stack_settings {
    u64 shed_id, id_of_32_bit; /* stacks without frames that say why they have none */
    u64 ranges_written;
    u64 saw_32_bit;
    u64 has_interpreters; /* some process has had a stack_interpreter */
    u64 interpreted_era;  /* changes when interpreted frames should be defined again */
};

/* A rule holds from its row's offset in the file up to that of the next row. */
struct unwind_row {
    u32 offset, rule;
};

/* A binary's rows in shared_stack_rows. The count is 0 until they are there. */
struct stack_table {
    u32 first, count;
};

enum {
    STACK_TABLE_ABSENT,         /* never filled */
    STACK_TABLE_FRAME_POINTERS, /* for generated code */
};

/* Executable addresses of a process. An address less `base` is an offset in the file. */
struct stack_range {
    u64 start, end, base, table;
};

/*
 * The kernel's note of when a process's code last changed. It is in a map of its own so that
 * platio, which writes code maps, can never undo a change.
 */
struct stack_process {
    u64 epoch;      /* a time */
    u64 code_pages; /* mm->exec_vm at that time */
};

/* How the kernel finds the frames that a process's interpreter keeps apart from its stacks. */
struct stack_interpreter {
    u64 serial;   /* differs for each address space */
    u64 language; /* which member follows */
    union {
        struct python_process python;
    };
};

/* A process's sorted ranges. They lie in a circular log: a code map expires when it is overrun. */
struct code_map {
    u64 epoch;  /* the code map holds only while the process has this one */
    u64 layout; /* equal for code maps in which every address means the same */
    u64 first;
    u32 count;
    u32 partial; /* some ranges did not fit */
};

UNWIND_INLINE bool code_map_expired(const struct code_map *code_map, u64 ranges_written)
{
    return ranges_written - code_map->first > STACK_RANGES - 2 * CODE_MAP_RANGES;
}

/*
 * A hint is one word that names the rule for an address: the rule's number in the bits that chose
 * the hint's place, and the rest of the key above. Each key has two places, key and key ^ 1.
 */
UNWIND_INLINE u64 stack_hint_key(u64 layout, u64 address)
{
    return hash_add(layout, address);
}

UNWIND_INLINE u64 stack_hint(u64 key, u32 rule)
{
    return (key & ~(u64)(STACK_HINTS - 1)) | (key & 1) << 15 | rule;
}

UNWIND_INLINE bool stack_hint_matches(u64 hint, u64 key)
{
    return (hint ^ stack_hint(key, 0)) < STACK_RULES;
}

enum stack_event_kind {
    STACK_EVENT_CHANGE,          /* the process has a new epoch */
    STACK_EVENT_UNKNOWN_PROCESS, /* it needs a stack_process, which an NMI cannot add */
    STACK_EVENT_USER,            /* then an address within each frame's instruction */
    STACK_EVENT_KERNEL,          /* then return addresses */
    STACK_EVENT_PAGE,            /* then the address of a page of a stack, and its bytes */
    STACK_EVENT_COPY, /* then struct stack_copy_registers; it follows the pages of the same id */

    STACK_EVENT_RUNTIME, /* this and the rest are for struct runtime's take_event */
    STACK_EVENT_PYTHON_CODE = STACK_EVENT_RUNTIME,
    STACK_EVENT_PYTHON_STACK,
};

struct stack_copy_registers {
    struct unwind_registers first;
    u64 general[UNWIND_GENERAL_REGISTERS];
};

struct stack_event {
    u16 kind, end;
    u32 pid;
    u64 id;
    s64 time_ns;
    u64 epoch;
    u64 sender;      /* who is making the copy: each makes one at a time */
    u64 interpreted; /* the key of a user stack's interpreted frames, or 0 */
};
