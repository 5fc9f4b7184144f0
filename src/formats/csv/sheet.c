#include "formats/csv/sheet.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "base/units.h"
#include "formats/csv/fields.h"
#include "formats/csv/header.h"
#include "formats/csv/values.h"
#include "formats/lines.h"
#include "result/records/imported.h"

#define MAX_TITLE_LINES 1000
#define DELIMITERS ",;\t|"

struct parser {
    struct sheet *sheet;
    struct lines lines;
    struct fields fields;
    struct header header;
    char delimiter;
    char decimal_mark; /* as the user gave it, or 0 */
    bool proves_point, proves_comma;
    u64 start_sum, end_sum; /* of the intervals so far */
    u32 row_line;           /* where the current row begins */
};

/* The empty text for a column that the header or the row lacks. */
static const char *field_of(const struct parser *parser, int column)
{
    return column >= 0 && (size_t)column < parser->fields.row.count
               ? parser->fields.row.items[column]
               : "";
}

static int in_column(const struct parser *parser, int column, int err)
{
    return err ? fail_within(err, "%s", parser->header.columns.items[column].name) : 0;
}

static int read_stamp(const struct parser *parser, enum role role, u64 *stamp)
{
    int column = parser->header.at[role];
    const char *text = field_of(parser, column);

    if (!*text)
        return in_column(parser, column, fail(-EINVAL, "the time is missing"));
    return in_column(parser, column,
                     parser->header.clock == STAMP_UTC ? value__parse_date(text, stamp)
                                                       : value__parse_whole(text, stamp));
}

static int read_id(const struct parser *parser, enum role role, u32 *id)
{
    int column = parser->header.at[role];
    const char *text = field_of(parser, column);
    u64 value = 0;
    int err = value__is_missing(text) || !strcmp(text, "-1") ? 0 : value__parse_whole(text, &value);

    if (!err && value > INT32_MAX)
        err = fail(-ERANGE, "'%s' is too large", text);
    *id = value;
    return in_column(parser, column, err);
}

static int add_entry(struct parser *parser, const struct series *series, struct entry entry)
{
    struct sheet *sheet = parser->sheet;
    long number = pool__add(&sheet->series, series, sizeof(*series));

    if (number < 0)
        return (int)number;
    if (number >= MAX_SERIES)
        return fail(-E2BIG, "the file passes the limit of %s names", units__count(MAX_SERIES).text);
    if (sheet->entries.count == MAX_ENTRIES)
        return fail(-E2BIG, "the file passes the limit of %s values: split it",
                    units__count(MAX_ENTRIES).text);
    entry.series = number;
    entry.line = parser->row_line;
    return vec_push(&sheet->entries, entry);
}

static int add_interval(struct parser *parser, struct series series)
{
    const char *name = field_of(parser, parser->header.at[ROLE_NAME]);
    struct entry entry = {0};
    int err = read_stamp(parser, ROLE_START, &entry.stamp);

    if (!err)
        err = read_stamp(parser, ROLE_END, &entry.end_stamp);
    if (err)
        return err;
    if (entry.end_stamp < entry.stamp)
        return fail(-EINVAL, "the interval ends before it starts");
    if (!*name)
        return fail(-EINVAL, "the interval has no name");
    if (strlen(name) > MAX_NAME_BYTES)
        return fail(-EINVAL, "the name is longer than %d bytes", MAX_NAME_BYTES);
    if (parser->sheet->entries.count > 1 && entry.stamp == parser->start_sum &&
        entry.end_stamp == parser->end_sum)
        return fail(-EINVAL, "'%s' is the sum of the rows above, not an interval: remove it", name);
    parser->start_sum += entry.stamp;
    parser->end_sum += entry.end_stamp;
    series.kind = IMPORTED_INTERVAL;
    series.name = pool__text(&parser->sheet->names, name);
    return series.name ? add_entry(parser, &series, entry) : fail_memory();
}

static int read_value(struct parser *parser, const char *text, struct entry *entry)
{
    struct number number;
    int err = value__parse_number(text, &number);

    if (err)
        return err;
    if (parser->decimal_mark && number.proves && number.proves != parser->decimal_mark)
        return fail(-EINVAL, "'%s' is not a number with the decimal mark '%c'", text,
                    parser->decimal_mark);
    parser->proves_point |= number.proves == '.';
    parser->proves_comma |= number.proves == ',';
    entry->value = number.value;
    entry->doubt = number.doubt;
    return 0;
}

static int add_samples(struct parser *parser, struct series series)
{
    struct entry entry = {0};
    int err = read_stamp(parser, ROLE_STAMP, &entry.stamp);

    for (int i = 0; !err && (size_t)i < parser->header.columns.count; i++) {
        const struct header_column *column = &parser->header.columns.items[i];
        const char *text = field_of(parser, i);

        /* Remarks can be left out, but numbers are a counter whose kind was not given. */
        if (column->role == ROLE_OTHER && !value__parse_number(text, &(struct number){0}))
            return fail(-EINVAL, "the column '%s' is ambiguous: " COUNTER_HINT, column->name);
        if ((column->role != ROLE_TOTAL && column->role != ROLE_INSTANT) || value__is_missing(text))
            continue;
        series.name = column->name;
        series.kind = column->role == ROLE_TOTAL ? IMPORTED_TOTAL : IMPORTED_INSTANT;
        err = in_column(parser, i, read_value(parser, text, &entry));
        if (!err)
            err = add_entry(parser, &series, entry);
    }
    return err;
}

/* A row may stop before pid and tid together, or before columns that have no heading. */
static bool may_stop_at(const struct parser *parser, size_t count)
{
    const struct header *header = &parser->header;

    for (size_t i = count; i < header->columns.count; i++) {
        enum role role = header->columns.items[i].role;
        bool is_id = role == ROLE_PID || role == ROLE_TID;

        if (role != ROLE_BLANK && !(is_id && header->at[ROLE_PID] >= (int)count))
            return false;
    }
    return parser->lines.ended;
}

/* A field too many or too few moves the values after it into other columns. */
static int check_width(const struct parser *parser)
{
    const struct header *header = &parser->header;
    size_t count = parser->fields.row.count, wanted = header->columns.count;

    if (count < wanted && !may_stop_at(parser, count))
        return fail(-EINVAL, "it has %zu %s, but the header has %zu", count,
                    count == 1 ? "field" : "fields", wanted);
    if (count > wanted && parser->delimiter == ',' && header__has_counters(header))
        return fail(-EINVAL,
                    "it has %zu fields, but the header has %zu; a number that holds a comma needs "
                    "quotes",
                    count, wanted);
    for (size_t i = 0; i < count; i++) {
        const char *text = parser->fields.row.items[i];

        if (*text && (i >= wanted || header->columns.items[i].role == ROLE_BLANK))
            return fail(-EINVAL, "'%.80s' stands in column %zu, which has no heading", text, i + 1);
    }
    return 0;
}

static int take_header(struct parser *parser, bool first)
{
    struct sheet *sheet = parser->sheet;
    int err = header__read(&parser->header, parser->fields.row.items, parser->fields.row.count,
                           &sheet->names);

    if (err)
        return err;
    if (!first && parser->header.clock != sheet->clock)
        return fail(-EINVAL, "a second header names another clock: split the file there");
    sheet->clock = parser->header.clock;
    vec_each(column, &parser->header.columns) {
        if (column->role == ROLE_OTHER)
            sheet->ignored_column = column->name;
    }
    return 0;
}

static bool is_empty(const struct fields *fields)
{
    vec_each(field, &fields->row) {
        if (**field)
            return false;
    }
    return true;
}

static int take_row(struct parser *parser)
{
    struct series series = {0};

    if (is_empty(&parser->fields))
        return 0;
    int err = check_width(parser);

    if (!err)
        err = read_id(parser, ROLE_PID, &series.pid);
    if (!err)
        err = read_id(parser, ROLE_TID, &series.tid);
    if (!err)
        err = header__has_counters(&parser->header) ? add_samples(parser, series)
                                                    : add_interval(parser, series);
    if (err != -EINVAL)
        return err;
    /* What is no data may be the header of a file that was joined on, or a comment. */
    if (header__is_one(parser->fields.row.items, parser->fields.row.count))
        return take_header(parser, false);
    return parser->fields.row.count == 1 && parser->fields.row.items[0][0] == '#' ? 0 : err;
}

/* Skips titles. The delimiter is the one under which a line reads as a header. */
static int find_header(struct parser *parser)
{
    int got = 0;

    while (parser->lines.number < MAX_TITLE_LINES && (got = lines__next(&parser->lines)) > 0) {
        for (const char *delimiter = DELIMITERS; *delimiter; delimiter++) {
            fields__free(&parser->fields);
            fields__init(&parser->fields, *delimiter);
            int err = fields__feed(&parser->fields, parser->lines.text.items);

            if (err > 0 && header__is_one(parser->fields.row.items, parser->fields.row.count)) {
                parser->delimiter = *delimiter;
                err = take_header(parser, true);
            }
            if (err < 0)
                return fail_within(err, "line %u", parser->lines.number);
            if (parser->delimiter)
                return 0;
        }
    }
    if (got < 0)
        return got;
    return fail(-EINVAL,
                "no line%s is a header: intervals need 'name,start_tsc.CLOCK,end_tsc,pid,tid', and "
                "counters 'tsc.CLOCK,NAME.COUNT,NAME.INST,pid,tid'",
                got ? " of the first 1,000" : "");
}

static int read_rows(struct parser *parser)
{
    bool within_row = false;
    int got;

    while ((got = lines__next(&parser->lines)) > 0) {
        if (!within_row)
            parser->row_line = parser->lines.number;
        int err = fields__feed(&parser->fields, parser->lines.text.items);

        within_row = !err;
        if (err > 0)
            err = take_row(parser);
        if (err < 0)
            return fail_within(err, "line %u", parser->row_line);
    }
    if (!got && within_row)
        return fail(-EINVAL, "line %u: a quote opens and never closes", parser->row_line);
    return got;
}

/*
 * The file's decimal mark, or 0 if nothing tells. With no other sign the format's own point is
 * believed, except between semicolons: those are written where the decimal mark is a comma.
 */
static char decimal_mark_for(const struct parser *parser, char doubt)
{
    if (parser->decimal_mark)
        return parser->decimal_mark;
    if (parser->proves_point != parser->proves_comma)
        return parser->proves_point ? '.' : ',';
    return doubt == '.' && parser->delimiter != ';' && !parser->proves_comma ? '.' : 0;
}

static int settle_doubts(const struct parser *parser)
{
    vec_each(entry, &parser->sheet->entries) {
        if (!entry->doubt)
            continue;
        char mark = decimal_mark_for(parser, entry->doubt);
        double thousands = round(entry->value * 1000);

        if (!mark)
            return fail(-EINVAL,
                        "line %u: %s: '%.0f%c%03.0f' is ambiguous, since it may mean %.3f or %.0f: "
                        "give --decimal-mark point or --decimal-mark comma",
                        entry->line, sheet__series(parser->sheet, entry)->name, trunc(entry->value),
                        entry->doubt, fmod(fabs(thousands), 1000), entry->value, thousands);
        if (mark != entry->doubt)
            entry->value = thousands;
    }
    return 0;
}

int sheet__read(struct sheet *sheet, FILE *file, char decimal_mark)
{
    struct parser parser = {sheet, .decimal_mark = decimal_mark};

    *sheet = (struct sheet){0};
    fields__init(&parser.fields, ',');
    const struct encoding *encoding = NULL;
    int err = encoding__of_file(file, &encoding) ?: lines__open(&parser.lines, file, encoding);

    if (!err)
        err = find_header(&parser);
    if (!err)
        err = read_rows(&parser);
    if (!err)
        err = settle_doubts(&parser);
    sheet->legacy_encoding = parser.lines.beyond_ascii && !encoding->is_unicode;
    lines__close(&parser.lines);
    fields__free(&parser.fields);
    vec_free(&parser.header.columns);
    return err;
}

void sheet__free(struct sheet *sheet)
{
    vec_free(&sheet->entries);
    pool__free(&sheet->series);
    pool__free(&sheet->names);
}
