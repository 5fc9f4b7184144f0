#include "formats/csv/values.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/error.h"

#define MAX_NUMBER_BYTES 96
#define DIGITS "0123456789"

/* A number taken apart. */
struct digits {
    char plain[MAX_NUMBER_BYTES + 1]; /* as C writes it */
    char proves, doubt;
};

bool value__is_missing(const char *text)
{
    static const char *const words[] = {
        "",     "-",    "na",   "n/a",          "#n/a",        "nan",
        "-nan", "null", "none", "\xe2\x80\x93", "\xe2\x80\x94"};

    for (size_t i = 0; !isdigit((u8)*text) && i < ARRAY_SIZE(words); i++) {
        if (!strcasecmp(text, words[i]))
            return true;
    }
    return false;
}

/* Copies a number, with every mark that can only set off thousands as a space, and - for minus. */
static bool simplify(const char *text, char simple[MAX_NUMBER_BYTES + 1])
{
    static const char *const others[][2] = {{"'", " "},
                                            {"\xc2\xa0", " "},
                                            {"\xe2\x80\xaf", " "},
                                            {"\xe2\x80\x89", " "},
                                            {"\xe2\x80\x99", " "},
                                            {"\xe2\x88\x92", "-"}};

    if (strlen(text) > MAX_NUMBER_BYTES)
        return false;
    /* Spreadsheets keep a number as text with an apostrophe before it. */
    for (text += *text == '\''; *text; simple++) {
        size_t i = isdigit((u8)*text) ? ARRAY_SIZE(others) : 0;

        while (i < ARRAY_SIZE(others) && strncmp(text, others[i][0], strlen(others[i][0])) != 0)
            i++;
        *simple = *(i < ARRAY_SIZE(others) ? others[i][1] : text);
        text += i < ARRAY_SIZE(others) ? strlen(others[i][0]) : 1;
    }
    *simple = '\0';
    return true;
}

/* Reads a number whose decimal mark is `mark`. False if it cannot be one. */
static bool read_with_mark(const char *text, char mark, char *plain)
{
    if (*text == '-' || *text == '+')
        *plain++ = *text++;
    size_t whole = strspn(text, DIGITS), fraction = 0;
    char between = text[whole];
    bool grouped = whole >= 1 && whole <= 3 && *text != '0' && between && between != mark &&
                   strchr(" .,", between);

    plain = mempcpy(plain, text, whole);
    for (text += whole; grouped && *text == between && strspn(text + 1, DIGITS) == 3; text += 4)
        plain = mempcpy(plain, text + 1, 3);
    if (*text == mark) {
        fraction = strspn(++text, DIGITS);
        *plain++ = '.';
    }
    const char *rest = text + fraction;

    if (*rest == 'e' || *rest == 'E') {
        rest += 1 + (rest[1] == '-' || rest[1] == '+');
        if (!isdigit((u8)*rest))
            return false;
        rest += strspn(rest, DIGITS);
    }
    memcpy(plain, text, strlen(text) + 1);
    return whole + fraction && !*rest;
}

static int read_digits(const char *text, struct digits *digits)
{
    char simple[MAX_NUMBER_BYTES + 1], by_comma[MAX_NUMBER_BYTES + 1];

    digits->proves = digits->doubt = 0;
    if (!simplify(text, simple))
        return fail(-EINVAL, "'%.40s...' is too long for a number", text);
    const char *mark = strpbrk(simple, ".,");
    bool point = read_with_mark(simple, '.', digits->plain);
    bool comma = mark && read_with_mark(simple, ',', by_comma);

    if (!point && !comma)
        return fail(-EINVAL, "'%s' is not a number", text);
    /* Nobody groups thousands before an exponent. */
    if (point && comma && strpbrk(simple, "eE"))
        digits->proves = *mark;
    else if (point && comma)
        digits->doubt = *mark;
    else if (mark)
        digits->proves = point ? '.' : ',';
    if (digits->doubt == ',' || digits->proves == ',')
        memcpy(digits->plain, by_comma, strlen(by_comma) + 1);
    return 0;
}

int value__parse_number(const char *text, struct number *number)
{
    struct digits digits;
    int err = read_digits(text, &digits);

    if (err)
        return err;
    *number = (struct number){strtod(digits.plain, NULL), digits.proves, digits.doubt};
    return fabs(number->value) < 1e300 ? 0 : fail(-ERANGE, "'%s' is too large", text);
}

/* Rewrites 1.234E+3 as 1234. False unless the digits reach exactly to the units. */
static bool drop_exponent(char *plain)
{
    char *exponent = strpbrk(plain, "eE"), *point = strchr(plain, '.');

    if (!exponent)
        return true;
    if (!point || strtol(exponent + 1, NULL, 10) != exponent - point - 1)
        return false;
    *exponent = '\0';
    memmove(point, point + 1, strlen(point));
    return true;
}

int value__parse_whole(const char *text, u64 *value)
{
    struct digits digits;
    int err = read_digits(text, &digits);

    if (err)
        return err;
    if (!drop_exponent(digits.plain))
        return fail(-EINVAL, "'%s' has lost digits: save that column as whole numbers", text);
    char *point = strchr(digits.plain, '.');
    bool zeros = !point || !point[1 + strspn(point + 1, "0")];

    if (digits.doubt && zeros)
        return fail(-EINVAL, "'%s' is ambiguous: write it with digits alone", text);
    if (digits.plain[0] == '-' || (!digits.doubt && !zeros))
        return fail(-EINVAL, "'%s' is not a whole number of 0 or more", text);
    if (digits.doubt && point)
        memmove(point, point + 1, strlen(point));
    errno = 0;
    *value = strtoull(digits.plain, NULL, 10);
    return errno ? fail(-ERANGE, "'%s' is too large", text) : 0;
}

/* Returns what follows the date, or NULL with a message. */
static const char *read_day(const char *text, struct tm *time)
{
    static const char *const formats[] = {"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d",  "%d.%m.%Y",
                                          "%d-%b-%Y", "%d %b %Y", "%b %d, %Y", "%d/%m/%Y",
                                          "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y"};
    const char *found = NULL;

    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        struct tm day = {0};
        const char *rest = strptime(text, formats[i], &day);

        if (!rest || day.tm_year < 70 || day.tm_year > 300 || (*rest && !strchr(" T,", *rest)))
            continue;
        if (found && day.tm_mon != time->tm_mon) {
            error__set("'%s' is ambiguous: write the date as YYYY-MM-DD", text);
            return NULL;
        }
        found = rest;
        *time = day;
        if (formats[i][1] == 'Y')
            break;
    }
    if (!found)
        error__set("'%.80s' is not a date and time such as 2026-01-02 03:04:05.678", text);
    return found;
}

static const char *read_fraction(const char *text, s64 *ns)
{
    *ns = 0;
    if (*text != '.' && *text != ',')
        return text;
    text++;
    for (s64 unit = NS_PER_S / 10; isdigit((u8)*text); unit /= 10)
        *ns += unit * (*text++ - '0');
    return text;
}

/* Reads AM or PM and the zone, which may each be absent. False if anything else is there. */
static bool read_ending(const char *text, struct tm *time, long *offset)
{
    struct tm zone = {0};

    text += strspn(text, " ");
    if (!strncasecmp(text, "am", 2) || !strncasecmp(text, "pm", 2)) {
        if (time->tm_hour < 1 || time->tm_hour > 12)
            return false;
        time->tm_hour = time->tm_hour % 12 + (tolower((u8)*text) == 'p' ? 12 : 0);
        text += 2 + strspn(text + 2, " ");
    }
    if (!strncasecmp(text, "utc", 3) || !strncasecmp(text, "gmt", 3))
        text += 3;
    if (*text)
        text = strptime(text, "%z", &zone);
    *offset = zone.tm_gmtoff;
    return text && !*text;
}

int value__parse_date(const char *text, u64 *ns)
{
    struct tm time;
    s64 fraction = 0;
    long offset = 0;
    const char *rest = read_day(text, &time);

    if (!rest)
        return -EINVAL;
    rest = strptime(rest + strspn(rest, " T,"), "%H:%M:%S", &time);
    if (!rest || !read_ending(read_fraction(rest, &fraction), &time, &offset))
        return fail(-EINVAL, "'%.80s' has no time with seconds, such as 03:04:05.678", text);
    int day = time.tm_mday;
    s64 seconds = timegm(&time) - offset;

    if (time.tm_mday != day || seconds < 0)
        return fail(-EINVAL, "'%s' is not in the calendar", text);
    *ns = seconds * NS_PER_S + fraction;
    return 0;
}
