#include "formats/parquet/tables.h"

#include <math.h>

#include "query/table.h"

/* What the rows of `code` come to without their files, which makes the best estimates. */
#define LINES_TABLE "lines"
#define LINES_KEYS "process,container,pod,namespace,op,function,source,line,stack_note"

/* How a column of the file comes of a row of the view. */
enum conversion {
    CONVERT_VALUE,
    CONVERT_STACK,
    CONVERT_WALL_TIME,
    CONVERT_WORDS,  /* only what is text, in a column that mixes kinds */
    CONVERT_WEIGHT, /* of a request's stack */
    CONVERT_RECORDING,
    CONVERT_PERIOD_START,
    CONVERT_PERIOD_END,
};

struct table_writer {
    struct row_sink sink; /* first */
    const struct parquet_table *table;
    struct table_job *job;
    struct field_source {
        enum conversion conversion;
        size_t cell;
    } sources[PARQUET_MAX_COLUMNS];
    s64 period_start, period_end;
    bool has_stacks;
    bool is_lean; /* without the columns that follow from others, and would take a third of it */
    bool kept;    /* the file is there already */
    struct table_file file;
};

/* Idle time has no rows elsewhere, yet rates depend on it. */
static int fill_periods(const struct query *query, struct rows *rows)
{
    const struct filter *filter = &query->filter;
    const struct cell cells[] = {
        cell__number(session__recorded_ns(query->session, 0, filter->from_ns, filter->to_ns))};

    return rows__add(rows, 0, cells);
}

static const struct view periods_view = {
    .name = "periods",
    .columns = &(const struct column){"recorded_ns", COLUMN_DURATION, FOLD_SUM, "less any pauses"},
    .column_count = 1,
    .filters = FILTER_ANY,
    .fill = fill_periods,
};

static bool is_named(const char *name, const char *const *names)
{
    while (*names && strcmp(name, *names) != 0)
        names++;
    return *names;
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

int parquet_table__next(const char **list, struct parquet_table *table)
{
    if (!*list)
        return 0;
    size_t length = strcspn(*list, ",");

    *table = (struct parquet_table){0};
    snprintf(table->name, sizeof(table->name), "%.*s", (int)length, *list);
    *list = (*list)[length] ? *list + length + 1 : NULL;
    if (is_named(table->name, NAMES(STACKS_TABLE, FRAMES_TABLE)))
        return fail(-EINVAL, "'%s' is written with every view that has stacks: name such a view",
                    table->name);
    table->group_by = strcmp(table->name, LINES_TABLE) ? NULL : LINES_KEYS;
    table->view = strcmp(table->name, periods_view.name)
                      ? view__find(table->group_by ? "code" : table->name)
                      : &periods_view;
    if (!table->view)
        return -EINVAL;
    table->unfiltered = !strcmp(table->name, "quality");
    table->at_end = is_named(table->name, NAMES("dirty", "imported"));
    for (char *dash = table->name; (dash = strchr(dash, '-'));)
        *dash = '_';
    return 1;
}

static int add_column(struct table_writer *writer, const char *name, const char *ending,
                      enum value_type type, bool repeats, struct field_source source)
{
    struct parquet_schema *schema = &writer->file.schema;

    if (schema->count == PARQUET_MAX_COLUMNS)
        return fail(-E2BIG, "the view '%s' has too many columns", writer->table->view->name);
    struct parquet_column *column = &schema->columns[schema->count];

    *column = (struct parquet_column){.type = type, .repeats = repeats};
    snprintf(column->name, sizeof(column->name), "%s%s", name, ending);
    writer->sources[schema->count++] = source;
    return 0;
}

static int take_column(struct table_writer *writer, const struct column *column, size_t cell)
{
    struct field_source value = {CONVERT_VALUE, cell};
    const char *name = column->name;

    if (is_named(name, NAMES("host", "wall_time")))
        return 0;
    if (column->is_private && !strcmp(name, "parts"))
        return add_column(writer, "stack_weight", "", VALUE_INTEGER, true,
                          (struct field_source){CONVERT_WEIGHT, cell});
    if (column->is_private || column->type == COLUMN_BOOL)
        return add_column(writer, name, "", VALUE_BOOL, true, value);
    switch (column->type) {
    case COLUMN_TEXT:
    case COLUMN_PATH:
        if (column->fold != FOLD_SUM)
            return add_column(writer, name, "", VALUE_TEXT, true, value);
        return add_column(writer, name, "", VALUE_REAL, false, value)
                   ?: add_column(writer, name, "_text", VALUE_TEXT, true,
                                 (struct field_source){CONVERT_WORDS, cell});
    case COLUMN_STACK:
        writer->has_stacks = true;
        return add_column(writer, name, "_id", VALUE_INTEGER, true,
                          (struct field_source){CONVERT_STACK, cell});
    case COLUMN_REAL:
    case COLUMN_PERCENT:
        return add_column(writer, name, "", VALUE_REAL, false, value);
    default:
        break;
    }
    bool repeats = is_named(name, NAMES("pid", "tid", "line", "submitter_tid"));
    bool left_out = writer->is_lean && is_named(name, NAMES("time_ns", "device_ns"));
    int err = left_out ? 0 : add_column(writer, name, "", VALUE_INTEGER, repeats, value);

    if (err || strcmp(name, "time_ns") != 0)
        return err;
    return add_column(writer, "wall_time", "", VALUE_TIMESTAMP, false,
                      (struct field_source){CONVERT_WALL_TIME, cell});
}

static int add_timestamp(struct table_writer *writer, const char *name, enum conversion conversion)
{
    return add_column(writer, name, "", VALUE_TIMESTAMP, true, (struct field_source){conversion});
}

/* A date with several spans runs the view for each, and gets the same columns. */
static int take_columns(struct row_sink *sink, const struct column *columns, size_t count)
{
    struct table_writer *writer = (struct table_writer *)sink;
    int err = 0;

    writer->file.schema.count = 0;
    for (size_t i = 0; !err && i < count; i++)
        err = take_column(writer, &columns[i], i);
    if (!err && view__column(writer->table->view, "time_ns") < 0)
        err = add_timestamp(writer, "period_start", CONVERT_PERIOD_START)
                  ?: add_timestamp(writer, "period_end", CONVERT_PERIOD_END);
    return err ? err : add_timestamp(writer, "recording", CONVERT_RECORDING);
}

static s64 real_value(double real)
{
    s64 bits;

    /* The bits of -0.0 are those of a null. */
    memcpy(&bits, &(double){real ? real : 0}, sizeof(bits));
    return bits;
}

static int convert_text(struct table_writer *writer, struct cell cell, s64 *value)
{
    char number[32];

    if (cell.kind == CELL_NUMBER)
        snprintf(number, sizeof(number), "%lld", cell.number);
    else if (cell.kind == CELL_REAL)
        snprintf(number, sizeof(number), "%.15g", cell.real);
    else if (cell.kind != CELL_TEXT)
        return 0;
    *value = row_group__text(&writer->file.rows, cell.kind == CELL_TEXT ? cell.text : number);
    return (int)MIN(*value, 0);
}

static s64 convert_number(enum value_type type, struct cell cell)
{
    if (cell.kind != CELL_NUMBER && cell.kind != CELL_REAL)
        return VALUE_NULL;
    if (type == VALUE_REAL)
        return real_value(cell__value(cell));
    s64 number = cell.kind == CELL_NUMBER ? cell.number : llround(cell.real);

    return type == VALUE_BOOL ? number != 0 : number;
}

/* For how many requests this one's stack stands. */
static s64 stack_weight(const struct request_part *largest)
{
    return origin__is_unsampled(largest->origin) ? 0 : MAX(largest->origin->sampling, 1);
}

/* Leaves `*value` alone for a null. */
static int convert(struct table_writer *writer, size_t column, const struct cell *cells, s64 *value)
{
    const struct field_source *source = &writer->sources[column];
    enum value_type type = writer->file.schema.columns[column].type;
    struct cell cell = cells[source->cell];

    switch (source->conversion) {
    case CONVERT_VALUE:
        if (type == VALUE_TEXT)
            return convert_text(writer, cell, value);
        *value = convert_number(type, cell);
        break;
    case CONVERT_WORDS:
        return cell.kind == CELL_TEXT ? convert_text(writer, cell, value) : 0;
    case CONVERT_STACK:
        if (cell.kind != CELL_STACK)
            break;
        *value = used_stacks__id(writer->job->stacks, cell.stack);
        return (int)MIN(*value, 0);
    case CONVERT_WALL_TIME:
        if (cell.kind == CELL_NUMBER)
            *value = dates__timestamp(writer->job->dates, cell.number);
        break;
    case CONVERT_WEIGHT:
        *value = stack_weight(cell.object);
        break;
    case CONVERT_RECORDING:
        *value = writer->job->recording;
        break;
    case CONVERT_PERIOD_START:
        *value = writer->period_start;
        break;
    case CONVERT_PERIOD_END:
        *value = writer->period_end;
        break;
    }
    return 0;
}

/* The file of stacks may be missing even so, if its writer was killed. */
static int note_stacks(struct table_writer *writer, const struct cell *cells)
{
    int err = 0;

    for (size_t i = 0; !err && i < writer->file.schema.count; i++) {
        if (writer->sources[i].conversion == CONVERT_STACK)
            err = convert(writer, i, cells, &(s64){0});
    }
    return writer->has_stacks ? err : 1;
}

static int take_row(struct row_sink *sink, const struct cell *cells)
{
    struct table_writer *writer = (struct table_writer *)sink;
    s64 values[PARQUET_MAX_COLUMNS];
    int status = writer->kept ? 1 : table_file__begin(&writer->file);

    writer->kept = status > 0;
    writer->job->has_stacks |= writer->has_stacks;
    if (writer->kept)
        return note_stacks(writer, cells);
    for (size_t i = 0; !status && i < writer->file.schema.count; i++) {
        values[i] = VALUE_NULL;
        status = convert(writer, i, cells, &values[i]);
    }
    return status ? status : table_file__add(&writer->file, values);
}

/* Sums need to know which layer counts, and what was sampled. The text of wall_time is slow. */
static void list_request_columns(const struct view *view, struct buffer *list)
{
    const struct column *column;

    for (size_t i = 0; (column = view__column_at(view, i)); i++) {
        if (strcmp(column->name, "wall_time") != 0)
            buffer__printf(list, "%s,", column->name);
    }
    buffer__add_text(list, "counted,parts");
}

static int write_span(struct table_writer *writer, struct query query, s64 from_ns, s64 to_ns)
{
    const struct dates *dates = writer->job->dates;
    struct filter *filter = &query.filter;

    filter->from_ns = MAX(filter->from_ns, from_ns);
    filter->to_ns = MIN(filter->to_ns, to_ns);
    if (filter->from_ns >= filter->to_ns)
        return 0;
    s64 end_ns = MIN(filter->to_ns, session__end(query.session));
    s64 start_ns = MIN(MAX(filter->from_ns, session__begin(query.session)), end_ns);

    writer->period_start = dates__timestamp(dates, start_ns);
    writer->period_end = writer->period_start + (end_ns - start_ns) / NS_PER_US;
    return view__run(writer->table->view, &query, &writer->sink);
}

static int write_spans(struct table_writer *writer, const struct query *query)
{
    const struct parquet_table *table = writer->table;
    const struct dates *dates = writer->job->dates;
    s64 day = writer->file.place.partition.day;
    int err = 0;

    if (table->unfiltered || !(table->view->filters & FILTER_TIME)) {
        bool is_due = day == dates__day(dates, session__begin(query->session));

        return is_due ? write_span(writer, *query, INT64_MIN, INT64_MAX) : 0;
    }
    vec_each(span, &dates->spans) {
        if (!err && span->day == day)
            err = write_span(writer, *query, span->from_ns, span->to_ns);
    }
    return err;
}

int parquet_table__write(const struct parquet_table *table, struct table_job *job)
{
    struct table_writer *writer = calloc(1, sizeof(*writer));
    struct query query = job->query;
    struct buffer columns = {0};

    if (!writer)
        return fail_memory();
    writer->sink = (struct row_sink){take_columns, take_row};
    writer->table = table;
    writer->job = job;
    writer->file.place = job->place;
    writer->file.place.partition.table = table->name;
    query.group_by = table->group_by;
    query.any_order = true;
    if (table->unfiltered) {
        query.filter = FILTER_ALL;
        writer->file.place.provenance.selection = 0;
    }
    if (!strcmp(table->name, "requests")) {
        writer->is_lean = !job->all_columns;
        list_request_columns(table->view, &columns);
        query.columns = buffer__text(&columns);
        query.only_columns = query.with_private = true;
    }
    int err = table_file__finish(&writer->file, columns.err ?: write_spans(writer, &query));

    buffer__free(&columns);
    free(writer);
    return err;
}
