#include "stacks/hotspot/prologues.h"

#define LINK_BYTES 16 /* the return address and the caller's frame pointer */
#define CALL_BYTES (UNWIND_ARM64 ? 0 : 8)

enum effect {
    OTHER, /* not an instruction of a prologue or an epilogue */
    NOTHING,
    GROW,
    SHRINK,
    PUSH, /* of the frame pointer, and on arm64 of the link register with it */
    POP,
    STORE, /* the same, into a frame that has its size */
    LOAD,
    SET_FP,
    RETURN,
};

struct instruction {
    enum effect effect;
    u64 amount;
};

struct frame_state {
    u64 bytes;
    bool saved;
};

#if UNWIND_ARM64
static struct instruction decode(struct bytes *code)
{
    static const struct {
        u32 mask, bits;
        enum effect effect;
    } forms[] = {
        {0xff8003ff, 0xd10003ff, GROW},    /* sub sp, sp, #n */
        {0xff8003ff, 0x910003ff, SHRINK},  /* add sp, sp, #n */
        {0xffffffff, 0xa9bf7bfd, PUSH},    /* stp x29, x30, [sp, #-16]! */
        {0xffffffff, 0xa8c17bfd, POP},     /* ldp x29, x30, [sp], #16 */
        {0xffc07fff, 0xa9007bfd, STORE},   /* stp x29, x30, [sp, #n] */
        {0xffc07fff, 0xa9407bfd, LOAD},    /* ldp x29, x30, [sp, #n] */
        {0xff8003ff, 0x910003fd, SET_FP},  /* add x29, sp, #n */
        {0xffffffff, 0xd65f03c0, RETURN},  /* ret */
        {0xfffff01f, 0xd503201f, NOTHING}, /* nop, and the signing of return addresses */
        {0xff8003ff, 0xd10003e9, NOTHING}, /* sub x9, sp, #n: these four probe the stack */
        {0xffffffff, 0xf900013f, NOTHING}, /* str xzr, [x9] */
        {0xffe0001f, 0x92800009, NOTHING}, /* mov x9, #-n */
        {0xffffffff, 0xf8296bff, NOTHING}, /* str xzr, [sp, x9] */
        {0xffc003ff, 0xf9400388, NOTHING}, /* ldr x8, [x28, #n]: these four poll for a safepoint */
        {0xffffffff, 0xb940011f, NOTHING}, /* ldr wzr, [x8] */
        {0xffffffff, 0xeb2863ff, NOTHING}, /* cmp sp, x8 */
        {0xff00001f, 0x54000008, NOTHING}, /* b.hi */
    };
    u32 word = bytes__unsigned(code, sizeof(word));

    for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
        if ((word & forms[i].mask) == forms[i].bits)
            return (struct instruction){forms[i].effect, (word >> 10 & 0xfff)
                                                             << (word >> 22 & 1 ? 12 : 0)};
    return (struct instruction){OTHER};
}
#else
static struct instruction decode(struct bytes *code)
{
    static const struct {
        const char *start;
        u8 operand_bytes;
        enum effect effect;
    } forms[] = {
        {"\x48\x83\xec", 1, GROW}, /* sub rsp, n */
        {"\x48\x81\xec", 4, GROW},
        {"\x48\x83\xc4", 1, SHRINK}, /* add rsp, n */
        {"\x48\x81\xc4", 4, SHRINK},
        {"\x55", 0, PUSH},
        {"\x5d", 0, POP},
        {"\x48\x89\x6c\x24", 1, STORE}, /* mov [rsp + n], rbp */
        {"\x48\x89\xac\x24", 4, STORE},
        {"\x48\x8b\xec", 0, SET_FP},
        {"\x48\x89\xe5", 0, SET_FP},
        {"\xc3", 0, RETURN},
        {"\x89\x84\x24", 4, NOTHING}, /* mov [rsp - n], eax: probes the stack */
        {"\x49\x3b\x67", 1, NOTHING}, /* cmp rsp, [r15 + n]: the rest poll for a safepoint */
        {"\x49\x3b\xa7", 4, NOTHING},
        {"\x0f\x87", 4, NOTHING},     /* ja */
        {"\x4d\x8b\x57", 1, NOTHING}, /* mov r10, [r15 + n] */
        {"\x4d\x8b\x97", 4, NOTHING},
        {"\x41\x85\x02", 0, NOTHING}, /* test [r10], eax */
    };

    for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
        size_t length = strlen(forms[i].start);

        if (length + forms[i].operand_bytes > bytes__left(code) ||
            memcmp(code->at, forms[i].start, length) != 0)
            continue;
        bytes__take(code, length);
        return (struct instruction){forms[i].effect, bytes__unsigned(code, forms[i].operand_bytes)};
    }
    return (struct instruction){OTHER};
}
#endif

/* Returns false at an instruction that does not belong, with the state before it. */
static bool follow(struct bytes code, struct frame_state *state)
{
    while (bytes__left(&code)) {
        struct instruction next = decode(&code);
        u64 amount =
            next.effect == PUSH || next.effect == POP ? LINK_BYTES - CALL_BYTES : next.amount;

        if (next.effect == OTHER || next.effect == RETURN)
            return false;
        if (next.effect == GROW || next.effect == PUSH)
            state->bytes += amount;
        if (next.effect == SHRINK || next.effect == POP)
            state->bytes -= amount;
        if (next.effect == PUSH || next.effect == STORE)
            state->saved = true;
        if (next.effect == POP || next.effect == LOAD)
            state->saved = false;
    }
    return true;
}

static struct unwind_rule rule_of(struct frame_state state, u64 frame_bytes)
{
    if (state.bytes > frame_bytes || state.bytes < (state.saved ? LINK_BYTES : CALL_BYTES))
        return (struct unwind_rule){.kind = UNWIND_NONE};
    return (struct unwind_rule){.kind = UNWIND_FROM_SP,
                                .cfa = (s32)state.bytes,
                                .return_at = state.saved || CALL_BYTES ? -8 : 0,
                                .fp_at = state.saved ? -LINK_BYTES : 0};
}

struct unwind_rule prologue__whole_rule(u64 frame_bytes)
{
    return rule_of((struct frame_state){frame_bytes, true}, frame_bytes);
}

static bool starts_epilogue(struct bytes code, u64 frame_bytes)
{
    struct instruction first = decode(&code);

    return first.effect == LOAD ||
           (first.effect == SHRINK && first.amount == frame_bytes - LINK_BYTES);
}

struct unwind_rule prologue__rule(const struct stopped_code *code)
{
    size_t size = bytes__left(&code->before);
    bool whole = code->past_prologue;

    if (code->since_entry <= size) {
        struct frame_state state = {CALL_BYTES};

        if (follow(bytes__from(code->before, size - code->since_entry), &state))
            return rule_of(state, code->frame_bytes);
        whole |= state.saved && state.bytes == code->frame_bytes;
    }
    for (size_t start = 0; start < size; start += UNWIND_ARM64 ? 4 : 1) {
        struct bytes rest = bytes__from(code->before, start);
        struct frame_state state = {code->frame_bytes, true};

        if (starts_epilogue(rest, code->frame_bytes) && follow(rest, &state))
            return rule_of(state, code->frame_bytes);
    }
    return whole ? prologue__whole_rule(code->frame_bytes)
                 : (struct unwind_rule){.kind = UNWIND_NONE};
}

struct unwind_rule prologue__stub_rule(const u8 next[PROLOGUE_AHEAD_BYTES])
{
    struct bytes code = bytes__of(next, PROLOGUE_AHEAD_BYTES);
    enum effect effect = decode(&code).effect;

    if (effect == PUSH || effect == RETURN)
        return UNWIND_LEAF_RULE;
    return effect == SET_FP ? prologue__whole_rule(LINK_BYTES) : UNWIND_FRAME_POINTER_RULE;
}
