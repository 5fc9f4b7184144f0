#include "base/units.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

#define LARGEST 9e18

/* Reads digits with an optional fraction. Returns what follows them, or NULL if there are none. */
static const char *read_decimal(const char *text, long double *value)
{
    long double divisor = 1;
    bool any = false, fraction = false;

    for (*value = 0; isdigit((u8)*text) || (*text == '.' && !fraction); text++) {
        if (*text == '.') {
            fraction = true;
            continue;
        }
        *value = *value * 10 + (*text - '0');
        divisor *= fraction ? 10 : 1;
        any = true;
    }
    *value /= divisor;
    return any ? text + strspn(text, " ") : NULL;
}

int units__parse_duration(const char *text, s64 bare_unit_ns, s64 *ns)
{
    const struct {
        const char *name;
        s64 ns;
    } units[] = {
        {"", bare_unit_ns},     {"ns", 1},       {"us", NS_PER_US},    {"\xc2\xb5s", NS_PER_US},
        {"ms", NS_PER_MS},      {"s", NS_PER_S}, {"m", 60 * NS_PER_S}, {"min", 60 * NS_PER_S},
        {"h", 3600 * NS_PER_S},
    };
    long double value;
    const char *unit = read_decimal(text, &value);

    for (size_t i = 0; unit && i < ARRAY_SIZE(units); i++) {
        if (strcmp(unit, units[i].name) != 0 || !units[i].ns)
            continue;
        value *= units[i].ns;
        if (!(value < LARGEST))
            return fail(-ERANGE, "'%s' is too long a time", text);
        *ns = llroundl(value);
        return 0;
    }
    if (unit && !*unit && value == 0) {
        *ns = 0;
        return 0;
    }
    return fail(-EINVAL, "'%s' is not a time: give a number with ns, us, ms, s, m or h", text);
}

int units__parse_size(const char *text, u64 *bytes)
{
    static const char prefixes[] = "kmgt";
    long double value;
    const char *unit = read_decimal(text, &value);
    const char *prefix = unit && *unit ? strchr(prefixes, tolower((u8)*unit)) : NULL;

    if (prefix) {
        value = ldexpl(value, 10 * (int)(prefix - prefixes + 1));
        unit += tolower((u8)unit[1]) == 'i' ? 2 : 1;
    }
    if (!unit || (*unit && strcasecmp(unit, "b") != 0))
        return fail(-EINVAL, "'%s' is not a size: give bytes, or a number with K, M, G or T", text);
    if (!(value < LARGEST))
        return fail(-ERANGE, "'%s' is too large a size", text);
    *bytes = llroundl(value);
    return 0;
}

int units__parse_integer(const char *text, s64 low, s64 high, s64 *value)
{
    char *end;

    errno = 0;
    *value = strtoll(text, &end, 10);
    if (end == text || *end)
        return fail(-EINVAL, "'%s' is not a whole number", text);
    if (errno || *value < low || *value > high)
        return fail(-ERANGE, "%s is not between %lld and %lld", text, low, high);
    return 0;
}

/* Three significant digits, and none after the point of a whole number. */
static struct units_text scale(double value, double step, const char *const *names)
{
    struct units_text out;

    for (; names[1] && fabs(value) >= step - 0.5; names++)
        value /= step;
    double size = fabs(value);
    int decimals = size >= 99.95 || value == floor(value) ? 0 : size >= 9.995 ? 1 : 2;

    snprintf(out.text, sizeof(out.text), "%.*f %s", decimals, value, *names);
    return out;
}

struct units_text units__duration(s64 ns)
{
    return scale((double)ns, 1000, (const char *const[]){"ns", "us", "ms", "s", NULL});
}

struct units_text units__size(double bytes)
{
    return scale(bytes, 1024, (const char *const[]){"B", "KiB", "MiB", "GiB", "TiB", "PiB", NULL});
}

struct units_text units__count(u64 count)
{
    struct units_text out = {0};
    char digits[24], *to = out.text;
    int length = snprintf(digits, sizeof(digits), "%llu", count);

    for (int i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *to++ = ',';
        *to++ = digits[i];
    }
    return out;
}
