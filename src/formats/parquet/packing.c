#include "formats/parquet/packing.h"

#include <endian.h>
#include <stdint.h>

#include "formats/parquet/thrift.h"
#include "formats/proto.h"

#define GROUP 8 /* packed bits come in groups of this many numbers */
#define BLOCK 128
#define MINIBLOCK 32

void pack__bits(struct buffer *out, const u64 *numbers, size_t count, size_t padded, u32 width)
{
    size_t size = (padded * width + 7) / 8;
    u64 word = 0;
    u32 used = 0;

    if (!size || !buffer__grow(out, size + sizeof(word)))
        return;
    char *at = memset(out->bytes + out->size, 0, size);

    for (size_t i = 0; i < count; i++) {
        word |= numbers[i] << used;
        used += width;
        if (used < 64)
            continue;
        memcpy(at, &(u64){htole64(word)}, sizeof(word));
        at += sizeof(word);
        used -= 64;
        word = used ? numbers[i] >> (width - used) : 0;
    }
    memcpy(at, &(u64){htole64(word)}, sizeof(word));
    out->size += size;
}

static void put_literals(struct buffer *out, const u64 *numbers, size_t count, u32 width)
{
    size_t groups = (count + GROUP - 1) / GROUP;

    if (!count)
        return;
    proto__varint(out, groups << 1 | 1);
    pack__bits(out, numbers, count, groups * GROUP, width);
}

void pack__runs(struct buffer *out, const u64 *numbers, size_t count, u32 width)
{
    size_t pending = 0; /* where the numbers begin that are in no run */

    for (size_t at = 0, end; at < count; at = end) {
        for (end = at + 1; end < count && numbers[end] == numbers[at];)
            end++;
        /* Only the last group of all may be short, so the run fills up the one before it. */
        size_t first = at + (pending - at) % GROUP;

        if (first + GROUP > end)
            continue;
        put_literals(out, numbers + pending, first - pending, width);
        proto__varint(out, (end - first) << 1);
        pack__bits(out, numbers + at, 1, 1, width);
        pending = end;
    }
    put_literals(out, numbers + pending, count - pending, width);
}

/* Of `count` numbers, each of which has one before it. */
static void put_block(struct buffer *out, const u64 *numbers, size_t count, u32 step)
{
    u64 deltas[BLOCK], bits[BLOCK / MINIBLOCK] = {0};
    char widths[BLOCK / MINIBLOCK];
    s64 least = INT64_MAX;

    for (size_t i = 0; i < count; i++) {
        deltas[i] = numbers[i] - (numbers - 1)[i];
        least = MIN(least, (s64)deltas[i]);
    }
    for (size_t i = 0; i < count; i++)
        bits[i / MINIBLOCK] |= deltas[i] -= (u64)least;
    for (size_t i = 0; i < ARRAY_SIZE(widths); i++)
        widths[i] = (char)((bits_for(bits[i]) + step - 1) / step * step);
    thrift__zigzag(out, least);
    buffer__add(out, widths, sizeof(widths));
    for (size_t at = 0; at < count; at += MINIBLOCK)
        pack__bits(out, deltas + at, MIN(count - at, MINIBLOCK), MINIBLOCK, widths[at / MINIBLOCK]);
}

void pack__deltas(struct buffer *out, const u64 *numbers, size_t count, u32 step)
{
    proto__varint(out, BLOCK);
    proto__varint(out, BLOCK / MINIBLOCK);
    proto__varint(out, count);
    thrift__zigzag(out, count ? (s64)numbers[0] : 0);
    for (size_t at = 1; at < count; at += BLOCK)
        put_block(out, numbers + at, MIN(count - at, BLOCK), step);
}
