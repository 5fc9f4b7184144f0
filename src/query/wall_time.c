#include "query/wall_time.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"

#define FRACTION_DIGITS 6
#define SECONDS_PER_DAY 86400
/* Nanoseconds since 1970 overflow in 2262. */
#define FIRST_YEAR 1970
#define LAST_YEAR 2200

static time_t second_of(s64 wall_ns)
{
    return wall_ns / NS_PER_S - (wall_ns % NS_PER_S < 0);
}

/* Returns where the offset begins. */
static size_t write_local(struct wall_text *out, time_t second, char between, const char *after)
{
    struct tm local = {0};

    localtime_r(&second, &local);
    size_t length =
        strftime(out->text, sizeof(out->text), between == 'T' ? "%FT%T" : "%F %T", &local);
    int minutes = (int)(labs(local.tm_gmtoff) / 60);

    snprintf(out->text + length, sizeof(out->text) - length, "%s%c%02d:%02d", after,
             local.tm_gmtoff < 0 ? '-' : '+', minutes / 60, minutes % 60);
    return length + strlen(after);
}

const char *wall_time__format(struct wall_text *out, s64 wall_ns)
{
    time_t second = second_of(wall_ns);
    s64 fraction = (wall_ns % NS_PER_S + NS_PER_S) % NS_PER_S / NS_PER_US;

    if (!out->fraction_at || second != out->second)
        out->fraction_at = write_local(out, second, 'T', ".000000") - FRACTION_DIGITS;
    out->second = second;
    for (size_t i = FRACTION_DIGITS; i--; fraction /= 10)
        out->text[out->fraction_at + i] = (char)('0' + fraction % 10);
    return out->text;
}

struct wall_text wall_time__brief(s64 wall_ns)
{
    struct wall_text out = {0};

    write_local(&out, second_of(wall_ns), ' ', " ");
    return out;
}

static size_t count_digits(const char *text)
{
    return strspn(text, "0123456789");
}

/* Steps past one of these characters, if it comes next. */
static bool take_any(const char **at, const char *characters)
{
    bool found = **at && strchr(characters, **at);

    *at += found;
    return found;
}

static bool take_number(const char **at, size_t digits, int most, int *value)
{
    if (count_digits(*at) < digits)
        return false;
    for (*value = 0; digits--; ++*at)
        *value = *value * 10 + (**at - '0');
    return *value <= most;
}

/* Two digits, after a separator that ISO 8601's basic format leaves out. */
static bool take_field(const char **at, const char *separator, int most, int *value)
{
    take_any(at, separator);
    return take_number(at, 2, most, value);
}

static bool has_field(const char *at)
{
    return *at == ':' || isdigit((u8)*at);
}

static bool take_date(const char **at, struct tm *fields)
{
    int year, month, day;

    if (!take_number(at, 4, LAST_YEAR, &year) || !take_field(at, "-", 12, &month) ||
        !take_field(at, "-", 31, &day))
        return false;
    *fields = (struct tm){.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    timegm(fields);
    return year >= FIRST_YEAR && fields->tm_mon == month - 1 && fields->tm_mday == day;
}

static bool take_time_of_day(const char **at, struct typed_time *typed)
{
    struct tm *fields = &typed->fields;

    if (!take_number(at, count_digits(*at) == 1 ? 1 : 2, 23, &fields->tm_hour) ||
        !take_field(at, ":", 59, &fields->tm_min))
        return false;
    if (!has_field(*at))
        return true;
    if (!take_field(at, ":", 59, &fields->tm_sec))
        return false;
    if (!take_any(at, ".,"))
        return true;
    for (s64 unit_ns = NS_PER_S / 10; isdigit((u8) * *at); unit_ns /= 10)
        typed->fraction_ns += unit_ns * (*(*at)++ - '0');
    return isdigit((u8)(*at)[-1]);
}

/* Of the zones' names only these are taken, since the others are ambiguous. */
static bool read_zone(const char *at, struct typed_time *typed)
{
    int hours, minutes = 0;

    at += strspn(at, " ");
    typed->has_offset = *at;
    if (!*at || !strcasecmp(at, "Z") || !strcasecmp(at, "UTC") || !strcasecmp(at, "GMT"))
        return true;
    long sign = *at == '-' ? -1 : 1;

    if (!take_any(&at, "+-") || !take_number(&at, 2, 23, &hours) ||
        (has_field(at) && !take_field(&at, ":", 59, &minutes)))
        return false;
    typed->offset_s = sign * 60 * (hours * 60 + minutes);
    return !*at;
}

int typed_time__parse(const char *text, struct typed_time *typed)
{
    size_t digits = count_digits(text);
    const char *at = text;

    *typed = (struct typed_time){.has_date = (digits == 4 && text[digits] == '-') ||
                                             (digits == 8 && text[digits] == 'T')};
    if (!typed->has_date && !(digits && digits <= 2 && text[digits] == ':'))
        return 0;
    bool sound = !typed->has_date || take_date(&at, &typed->fields);

    if (sound && *at)
        sound = (!typed->has_date || take_any(&at, "Tt ")) && take_time_of_day(&at, typed) &&
                read_zone(at, typed);
    if (sound)
        return 1;
    return fail(-EINVAL,
                "'%s' is not a clock time such as 13:44:00, 2026-03-01T13:44:00 or "
                "2026-03-01T13:44:00.250+01:00",
                text);
}

void typed_time__set_date(struct typed_time *typed, s64 wall_ns, int days)
{
    time_t second = second_of(wall_ns) + typed->offset_s;
    struct tm date = {0};

    (typed->has_offset ? gmtime_r : localtime_r)(&second, &date);
    typed->fields.tm_year = date.tm_year;
    typed->fields.tm_mon = date.tm_mon;
    typed->fields.tm_mday = date.tm_mday + days;
}

static long local_offset(time_t second)
{
    struct tm local = {0};

    localtime_r(&second, &local);
    return local.tm_gmtoff;
}

size_t typed_time__moments(const struct typed_time *typed, s64 wall_ns[static 2])
{
    struct tm fields = typed->fields;
    time_t as_utc = timegm(&fields);
    const long offsets[] = {local_offset(as_utc - SECONDS_PER_DAY),
                            local_offset(as_utc + SECONDS_PER_DAY)};
    size_t count = 0;

    if (fields.tm_year + 1900 < FIRST_YEAR - 1 || fields.tm_year + 1900 > LAST_YEAR)
        return 0;
    for (size_t i = 0; i < (typed->has_offset || offsets[0] == offsets[1] ? 1 : 2); i++) {
        time_t second = as_utc - (typed->has_offset ? typed->offset_s : offsets[i]);

        if (typed->has_offset || local_offset(second) == offsets[i])
            wall_ns[count++] = second * NS_PER_S + typed->fraction_ns;
    }
    return count;
}
