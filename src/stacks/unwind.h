/* Unwind rules, and the registers that they act on. */
#pragma once

#include "result/records/definitions.h"

#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
#define UNWIND_ARM64 1
#else
#define UNWIND_ARM64 0
#endif

#define UNWIND_MAX_FRAMES 256
#define UNWIND_GENERAL_REGISTERS (UNWIND_ARM64 ? 31 : 15) /* with which struct pt_regs begins */
#define UNWIND_MORE (-1) /* not an enum stack_end: there is another frame */
#define UNWIND_INLINE static inline __attribute__((always_inline))

/* The registers that a frame's address can depend on, besides the stack pointer. */
enum unwind_register {
    UNWIND_FP,   /* rbp, x29 */
    UNWIND_BASE, /* rbx, x19 */
    UNWIND_LINK, /* rdi, where vfork keeps its return address; x30 */
    UNWIND_REGISTERS,
};

/* How to find the canonical frame address (CFA), which is the caller's stack pointer. */
enum unwind_kind {
    UNWIND_NONE,      /* the binary does not say, or says it in a way that is not supported */
    UNWIND_OUTERMOST, /* there is no caller */
    UNWIND_FROM_SP,   /* sp + cfa */
    UNWIND_FROM_FP,   /* fp + cfa */
    UNWIND_FROM_BASE, /* base + cfa */
    UNWIND_AT_SP,     /* the word at sp + cfa, plus `extra`: hand-written code that moves sp */
    UNWIND_AT_FP,     /* the word at fp + cfa, and the caller's fp is at fp: a realigned frame */
    UNWIND_PLT,       /* sp + cfa, plus 8 from byte `extra` of each 16-byte entry */
    UNWIND_SIGNAL,    /* the kernel saved every register at sp */
    UNWIND_BY_SITE,   /* look in sites.h; `cfa` only makes each process's rule a different one */
};

/* Places are in bytes from the CFA. A place of 0 means that the register was not saved. */
struct unwind_rule {
    s32 cfa;
    s32 return_at; /* 0: the return address is in the link register */
    s32 fp_at;
    s16 base_at;
    u8 kind, extra;
};

/* On arm64 this is right unless a frame keeps more than its frame record at its top. */
#define UNWIND_FRAME_POINTER_RULE                                                                  \
    ((struct unwind_rule){.kind = UNWIND_FROM_FP, .cfa = 16, .return_at = -8, .fp_at = -16})

/* For a function's first instruction. */
#define UNWIND_LEAF_RULE                                                                           \
    ((struct unwind_rule){                                                                         \
        .kind = UNWIND_FROM_SP, .cfa = UNWIND_ARM64 ? 0 : 8, .return_at = UNWIND_ARM64 ? 0 : -8})

struct unwind_registers {
    u64 pc, sp, others[UNWIND_REGISTERS];
    u64 counters; /* of a runtime that generates code, read with the stack; or 0. See sites.h */
};

/* Saved registers are read only if a rule needs them, so that a walk depends on few words. */
struct unwind_cursor {
    struct unwind_registers now;
    u64 saved_at[UNWIND_REGISTERS]; /* where the value is, if it has not been read yet */
    u32 restored;                   /* a bit for each register that no longer has its first value */
    u32 first_values_used;          /* a bit for each register whose first value mattered */
    u32 after_call;                 /* pc is a return address, not an interrupted instruction */
};
