#include "stacks/hotspot/bytecode.h"

#define MAX_LOOPS 64

enum {
    IINC = 132,
    IFEQ = 153,
    GOTO = 167,
    TABLESWITCH = 170,
    LOOKUPSWITCH = 171,
    INVOKEVIRTUAL = 182,
    INVOKESPECIAL = 183,
    INVOKESTATIC = 184,
    INVOKEINTERFACE = 185,
    INVOKEDYNAMIC = 186,
    WIDE = 196,
    IFNULL = 198,
    IFNONNULL = 199,
    GOTO_W = 200,
    FAST_INVOKEVFINAL = 227,
    FAST_LINEARSWITCH = 228,
    FAST_BINARYSWITCH = 229,
    INVOKEHANDLE = 233,
};

/*
 * By opcode, 20 to a row; from 203 they are HotSpot's own. Where it has joined two instructions,
 * the second is still in place. 0 is for those whose length varies, and for a breakpoint.
 */
static const char lengths[] = "11111111111111112323"
                              "32222211111111111111"
                              "11111111111111222221"
                              "11111111111111111111"
                              "11111111111111111111"
                              "11111111111111111111"
                              "11111111111131111111"
                              "11111111111113333333"
                              "33333333320011111133"
                              "33333553231133110433"
                              "55033333333333333333"
                              "111122230023133312";

static s32 big_endian(struct bytes code, u64 at, size_t size)
{
    struct bytes rest = bytes__from(code, at);
    u32 number = __builtin_bswap32(bytes__unsigned(&rest, size));

    return (s32)number >> 8 * (sizeof(number) - size);
}

/* 0 or less if it is unknown. */
static s64 length_at(struct bytes code, u32 bci)
{
    u8 opcode = code.at[bci];
    s64 table = (bci + 4) & ~3U; /* of a switch; it begins with the default */

    if (opcode == WIDE)
        return (u8)big_endian(code, bci + 1, 1) == IINC ? 6 : 4;
    if (opcode == TABLESWITCH)
        return table - bci + 16 +
               4 * ((s64)big_endian(code, table + 8, 4) - big_endian(code, table + 4, 4));
    if (opcode == LOOKUPSWITCH || opcode == FAST_LINEARSWITCH || opcode == FAST_BINARYSWITCH)
        return table - bci + 8 + 8 * (s64)big_endian(code, table + 4, 4);
    return opcode < sizeof(lengths) - 1 ? lengths[opcode] - '0' : 0;
}

static enum call_kind call_kind(u8 opcode)
{
    if (opcode == INVOKESPECIAL || opcode == INVOKESTATIC)
        return CALL_FIXED;
    if (opcode == INVOKEVIRTUAL || opcode == FAST_INVOKEVFINAL)
        return CALL_VIRTUAL;
    if (opcode == INVOKEINTERFACE)
        return CALL_INTERFACE;
    return opcode == INVOKEDYNAMIC || opcode == INVOKEHANDLE ? CALL_DYNAMIC : CALL_NONE;
}

bool bytecode__next(struct bytes code, u32 *bci, struct bytecode *bytecode)
{
    s64 left = (s64)bytes__left(&code) - *bci, length = left > 0 ? length_at(code, *bci) : 0;

    if (length <= 0 || length > left)
        return false;
    struct bytes operands = bytes__from(code, *bci + 1);
    u8 opcode = code.at[*bci];

    *bytecode =
        (struct bytecode){*bci, call_kind(opcode), bytes__unsigned(&operands, sizeof(u16)), 1};
    if ((opcode >= IFEQ && opcode <= GOTO) || opcode == IFNULL || opcode == IFNONNULL ||
        opcode == GOTO_W)
        bytecode->jump = big_endian(code, *bci + 1, length - 1);
    *bci += length;
    return true;
}

/* They are in the order of their ends. javac may close a loop from within an inner one. */
static struct bci_range whole_loop(const struct bci_range *jumps, size_t count, size_t index)
{
    struct bci_range loop = jumps[index];

    for (size_t i = index + 1; i < count; i++)
        if (jumps[i].first >= loop.first && jumps[i].first <= loop.last)
            loop.last = jumps[i].last;
    return loop;
}

bool bytecode__loop_around(struct bytes code, bool innermost, struct bci_range *range)
{
    struct bci_range jumps[MAX_LOOPS], best = {0};
    struct bytecode next;
    size_t count = 0;
    bool found = false;
    u32 bci = 0;

    while (count < MAX_LOOPS && bytecode__next(code, &bci, &next))
        if (next.jump <= 0)
            jumps[count++] = (struct bci_range){next.bci + next.jump, next.bci};
    for (size_t i = 0; i < count && bci == bytes__left(&code); i++) {
        struct bci_range loop = whole_loop(jumps, count, i);

        if (loop.first > range->first || loop.last < range->last)
            continue;
        if (!found || innermost == (loop.last - loop.first < best.last - best.first))
            best = loop;
        found = true;
    }
    *range = found ? best : *range;
    return found;
}
