#include "stacks/python/lines.h"

#include <stdint.h>

#define NO_LINE 0
#define NO_LINE_DELTA (-128) /* in 3.10 */
#define INSTRUCTION_BYTES 2
#define ENTRY_START 0x80
#define NUMBER_GOES_ON 0x40

enum location_form {
    LOCATION_SAME_LINE = 10, /* those below it are too; the next two are one and two lines on */
    LOCATION_NO_COLUMNS = 13,
    LOCATION_LONG = 14,
    LOCATION_NONE = 15,
};

static s64 take_signed_byte(struct bytes *table)
{
    return bytes__extend_sign(bytes__unsigned(table, 1), 8);
}

/* 3.9: pairs of how far on the next line starts, and how many lines on that is. */
static s64 find_in_steps(struct bytes table, bool is_whole, s64 line, s64 offset)
{
    while (bytes__left(&table) >= 2) {
        offset -= (s64)bytes__unsigned(&table, 1);
        if (offset < 0)
            return line;
        line += take_signed_byte(&table);
    }
    return is_whole ? line : NO_LINE;
}

/* 3.10: pairs of the size of a range of instructions, and how many lines on it is. */
static s64 find_in_ranges(struct bytes table, s64 line, s64 offset)
{
    while (bytes__left(&table) >= 2) {
        offset -= (s64)bytes__unsigned(&table, 1);
        s64 delta = take_signed_byte(&table);

        if (delta != NO_LINE_DELTA)
            line += delta;
        if (offset < 0)
            return delta == NO_LINE_DELTA ? NO_LINE : line;
    }
    return NO_LINE;
}

/* Six bits in each byte, lowest first. The lowest of all is the sign. */
static s64 take_delta(struct bytes *table)
{
    u64 value = 0, byte = NUMBER_GOES_ON;

    for (unsigned bits = 0; byte & NUMBER_GOES_ON && bits < 32; bits += 6) {
        byte = bytes__unsigned(table, 1);
        value |= (byte & (NUMBER_GOES_ON - 1)) << bits;
    }
    table->bad |= (byte & (NUMBER_GOES_ON | ENTRY_START)) != 0;
    return value & 1 ? -(s64)(value >> 1) : (s64)(value >> 1);
}

/* From 3.11: entries, each of whose first byte has its form and its number of instructions. */
static s64 find_in_locations(struct bytes table, s64 line, s64 offset)
{
    while (bytes__left(&table)) {
        u64 first = bytes__unsigned(&table, 1), form = first >> 3 & 15;

        if (!(first & ENTRY_START)) /* of the columns of the last entry */
            continue;
        if (form == LOCATION_NO_COLUMNS || form == LOCATION_LONG)
            line += take_delta(&table);
        else if (form > LOCATION_SAME_LINE && form < LOCATION_NO_COLUMNS)
            line += (s64)form - LOCATION_SAME_LINE;
        if (table.bad)
            break;
        offset -= (s64)((first & 7) + 1) * INSTRUCTION_BYTES;
        if (offset < 0)
            return form == LOCATION_NONE ? NO_LINE : line;
    }
    return NO_LINE;
}

u32 python_lines__find(const struct python_lines *lines, unsigned minor, s32 offset)
{
    s64 line = lines->first_line;

    if (offset >= 0)
        line = minor < 10    ? find_in_steps(lines->table, lines->is_whole, line, offset)
               : minor == 10 ? find_in_ranges(lines->table, line, offset)
                             : find_in_locations(lines->table, line, offset);
    return line > 0 && line <= INT32_MAX ? line : NO_LINE;
}
