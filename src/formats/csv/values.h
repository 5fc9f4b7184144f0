/* Numbers and dates as programs and spreadsheets write them. Messages name the value. */
#pragma once

#include "base/types.h"

struct number {
    double value;
    /*
     * The decimal mark, '.' or ',', that its spelling proves; or 0. "1,234,567" proves the point.
     */
    char proves;
    /*
     * The mark of a number such as 1,234, which may also set off thousands; or 0. `value` takes
     * it for a decimal mark, and is 1000 times too small if it is not.
     */
    char doubt;
};

/* Whether a field stands for no value: empty, N/A, NaN, null... */
bool value__is_missing(const char *text);
int value__parse_number(const char *text, struct number *number);
/* Exact. Refuses what a spreadsheet has rounded to a power of ten. */
int value__parse_whole(const char *text, u64 *value);
/* Nanoseconds since 1970 of a date and time, which is in UTC unless it gives an offset. */
int value__parse_date(const char *text, u64 *ns);
