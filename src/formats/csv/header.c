#include "formats/csv/header.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* A heading in lower case, without spaces and punctuation: "starttscclockmonotonicraw". */
struct key {
    char text[48];
};

static struct key key_of(const char *heading)
{
    struct key key = {0};

    for (size_t used = 0; *heading && used < sizeof(key.text) - 1; heading++) {
        if (!strchr(" _-.#\t\n", *heading))
            key.text[used++] = (char)tolower((u8)*heading);
    }
    return key;
}

static const char *after(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) ? NULL : text + strlen(start);
}

/* For a time column, sets `clock` to the rest of its key. */
static enum role role_of(const char *heading, const struct key *key, const char **clock)
{
    const char *dot = strrchr(heading, '.');
    struct key ending = key_of(dot ? dot : "");

    *clock = NULL;
    if (!strcmp(ending.text, "count") || !strcmp(ending.text, "inst"))
        return ending.text[0] == 'c' ? ROLE_TOTAL : ROLE_INSTANT;
    if ((*clock = after(key->text, "starttsc")))
        return ROLE_START;
    if ((*clock = after(key->text, "endtsc")))
        return ROLE_END;
    if ((*clock = after(key->text, "tsc")))
        return ROLE_STAMP;
    if (!strcmp(key->text, "pid") || !strcmp(key->text, "tid"))
        return key->text[0] == 'p' ? ROLE_PID : ROLE_TID;
    if (!strcmp(key->text, "name"))
        return ROLE_NAME;
    return *heading ? ROLE_OTHER : ROLE_BLANK;
}

/* The clock that the rest of a key names, or -1. */
static int clock_named(const char *name)
{
    static const struct {
        const char *name;
        enum stamp_clock clock;
    } clocks[] = {
        {"clockmonotonicraw", STAMP_RAW},
        {"clockmonotonic", STAMP_MONOTONIC},
        {"rdtsc", STAMP_TSC},
        {"tsc", STAMP_TSC},
        {"utc", STAMP_UTC},
    };

    for (size_t i = 0; i < ARRAY_SIZE(clocks); i++) {
        if (!strcmp(name, clocks[i].name))
            return clocks[i].clock;
    }
    return -1;
}

bool header__is_one(char *const *fields, size_t count)
{
    size_t times = 0, others = 0;
    bool has_clock = false;

    for (size_t i = 0; i < count; i++) {
        if (isdigit((u8)fields[i][0]) && !strchr(fields[i], '.'))
            continue;
        struct key key = key_of(fields[i]);
        const char *clock;
        enum role role = role_of(fields[i], &key, &clock);

        times += role == ROLE_START || role == ROLE_STAMP;
        others += role != ROLE_START && role != ROLE_STAMP && role < ROLE_BLANK;
        has_clock |= clock && clock_named(clock) >= 0;
    }
    return times && (others || (has_clock && count > 1));
}

static int take_clock(int *clock, const char *heading, const char *name, enum role role)
{
    int named = clock_named(name);

    if (role == ROLE_END && !*name)
        return 0;
    if (!strcmp(name, "qpc"))
        return fail(-EINVAL, "'%s' is on a clock of Windows, which no result has", heading);
    if (named < 0)
        return fail(-EINVAL,
                    "'%.80s' must end in the name of its clock: .CLOCK_MONOTONIC_RAW, "
                    ".CLOCK_MONOTONIC, .RDTSC or .UTC",
                    heading);
    if (*clock >= 0 && *clock != named)
        return fail(-EINVAL, "the start and the end are on different clocks");
    *clock = named;
    return 0;
}

static int add_column(struct header *header, char *heading, struct pool *names, int *clock)
{
    struct key key = key_of(heading);
    const char *clock_name;
    struct header_column column = {role_of(heading, &key, &clock_name)};
    bool is_counter = column.role == ROLE_TOTAL || column.role == ROLE_INSTANT;
    size_t length = is_counter ? (size_t)(strrchr(heading, '.') - heading) : strlen(heading);

    while (length && heading[length - 1] == ' ')
        length--;
    if (is_counter && !length)
        return fail(-EINVAL, "the counter in column %zu has no name", header->columns.count + 1);
    if (length > MAX_NAME_BYTES)
        return fail(-EINVAL, "the name of column %zu is longer than %d bytes",
                    header->columns.count + 1, MAX_NAME_BYTES);
    long number = pool__add(names, heading, length);

    if (number < 0)
        return (int)number;
    column.name = pool__get(names, number, NULL);
    vec_each(earlier, &header->columns) {
        if (earlier->role == column.role &&
            (column.role < SINGLE_ROLES || (is_counter && earlier->name == column.name)))
            return fail(-EINVAL, "the header has '%s' twice", heading);
    }
    if (column.role < SINGLE_ROLES)
        header->at[column.role] = (int)header->columns.count;
    int err = clock_name ? take_clock(clock, heading, clock_name, column.role) : 0;

    return err ? err : vec_push(&header->columns, column);
}

static int check_counters(const struct header *header)
{
    size_t counters = 0;

    vec_each(column, &header->columns) {
        if (column->role == ROLE_START || column->role == ROLE_END)
            return fail(-EINVAL, "'%s' cannot stand among counters", column->name);
        counters += column->role == ROLE_TOTAL || column->role == ROLE_INSTANT;
    }
    return counters ? 0 : fail(-EINVAL, "the header names no counter: " COUNTER_HINT);
}

static int check_intervals(const struct header *header)
{
    vec_each(column, &header->columns) {
        if (column->role == ROLE_TOTAL || column->role == ROLE_INSTANT)
            return fail(-EINVAL, "the counter '%s' cannot stand among intervals", column->name);
    }
    if (header->at[ROLE_NAME] < 0 || header->at[ROLE_END] < 0)
        return fail(-EINVAL, "the header lacks the column '%s'",
                    header->at[ROLE_NAME] < 0 ? "name" : "end_tsc");
    return 0;
}

int header__read(struct header *header, char *const *fields, size_t count, struct pool *names)
{
    int clock = -1, err = 0;

    header->columns.count = 0;
    for (size_t i = 0; i < SINGLE_ROLES; i++)
        header->at[i] = -1;
    for (size_t i = 0; !err && i < count; i++)
        err = add_column(header, fields[i], names, &clock);
    if (err)
        return err;
    header->clock = clock;
    if (header__has_counters(header) && header->at[ROLE_NAME] >= 0)
        header->columns.items[header->at[ROLE_NAME]].role = ROLE_OTHER;
    return header__has_counters(header) ? check_counters(header) : check_intervals(header);
}
