#include "stacks/hotspot/streams.h"

#include <stdint.h>

#define LAST_BYTE_BELOW 192
#define BITS_PER_BYTE 6
#define LONG_FORM 0xff

/* From 20, no byte of a number is 0, so each stands for one less. */
u32 stream__number(struct bytes *bytes, u32 version)
{
    u32 sum = 0;

    for (int i = 0; i < STREAM_NUMBER_BYTES; i++) {
        u32 byte = bytes__unsigned(bytes, 1);

        bytes->bad |= version >= 20 && !byte;
        sum += (byte - (version >= 20)) << (BITS_PER_BYTE * i);
        if (byte < LAST_BYTE_BELOW)
            break;
    }
    return sum;
}

/* The sign is the lowest bit. */
static u32 difference(struct bytes *bytes, u32 version)
{
    u32 number = stream__number(bytes, version);

    return number >> 1 ^ -(number & 1);
}

int stream__lines(struct bytes bytes, u32 version, java_lines *lines)
{
    struct java_line now = {0};

    for (u32 byte; (byte = bytes__unsigned(&bytes, 1));) {
        now.bci += byte == LONG_FORM ? difference(&bytes, version) : byte >> 3;
        now.line += byte == LONG_FORM ? difference(&bytes, version) : byte & 7;
        if (bytes.bad || now.bci > UINT16_MAX || now.line > UINT16_MAX)
            return -EINVAL;
        if (vec_push(lines, now))
            return -ENOMEM;
    }
    return bytes.bad ? -EINVAL : 0;
}

/* The table is in no order. Of equal entries the first counts if it is exact, else the last. */
u32 java_lines__find(const java_lines *lines, u32 bci)
{
    struct java_line best = {0};

    vec_each(entry, lines) {
        if (entry->bci == bci)
            return entry->line;
        if (entry->bci < bci && entry->bci >= best.bci)
            best = *entry;
    }
    return best.line;
}
