#include "ui/render/cell.h"

#include <ctype.h>
#include <math.h>

#include "base/units.h"
#include "query/blame_code.h"
#include "query/blame_text.h"
#include "query/function_names.h"
#include "query/table.h"

/* Reals beyond this do not fit an integer. */
#define LARGEST_WHOLE 9e18
/* Even where there is room, a wider site takes a shorter form. */
#define USUAL_SITE_WIDTH 80

static const char *last_part(const char *path)
{
    const char *slash = strrchr(path, '/');

    return slash && slash[1] ? slash + 1 : path;
}

static void add_place(struct buffer *out, const struct frame_record *frame, bool full)
{
    if (*frame->source) {
        buffer__printf(out, " %s", full ? frame->source : last_part(frame->source));
        if (frame->line)
            buffer__printf(out, ":%u", frame->line);
    } else if (*frame->function && *frame->module) {
        buffer__printf(out, *frame->module == '[' ? " %s" : " (%s)",
                       full ? frame->module : last_part(frame->module));
    }
}

void frame__format(struct buffer *out, const struct frame_record *frame, bool full)
{
    frame__add_name(out, frame);
    add_place(out, frame, full);
}

size_t stack__format_fold(struct buffer *out, const struct stack *stack, size_t first)
{
    size_t end = first;
    bool managed = false;

    for (size_t i = 0; !managed && i < stack->depth; i++)
        managed = frame__is_managed(stack->frames[i]);
    while (managed && end < stack->depth && stack->frames[end] != stack->site &&
           frame__is_engine(stack->frames[end]))
        end++;
    if (end - first < 2)
        return 0;
    buffer__printf(out, "(%zu native frames of %s)", end - first,
                   last_part(stack->frames[first]->module));
    return end - first;
}

void stack__format_names(struct buffer *out, const struct stack *stack)
{
    for (size_t i = 0; i < stack->depth; i++) {
        buffer__add_text(out, i ? ";" : "");
        /* Java and Rust names hold semicolons, which would read as more frames. */
        for (const char *at = frame__name(stack->frames[i]); *at; at++)
            buffer__add(out, *at == ';' ? "\\x3b" : at, *at == ';' ? 4 : 1);
    }
}

/* Each leaves out more than the one before. */
enum site_form {
    SITE_WHOLE,
    SITE_BARE,     /* no parameters, and no module */
    SITE_UNSCOPED, /* of the scopes of what stands beside it, only the last */
    SITE_UNPLACED, /* no line for a thin wrapper, whose caller says more */
    SITE_ALONE,
};

/* "File::Append" of "db::File::Append", and "Log.append" of "com.example.Log.append". */
static const char *within_last_scope(const char *name)
{
    const char *last = name, *before = name;

    for (const char *at = name; *name != '<' && *(at += strcspn(at, ":."));) {
        before = last;
        last = at += strspn(at, ":.");
    }
    return before;
}

static void format_site(struct buffer *out, const struct stack *stack, enum site_form form)
{
    const struct frame_record *site = stack->site, *beside = stack->via ?: stack->caller;

    if (form == SITE_WHOLE || !strstr(site->function, "::"))
        frame__add_name(out, site);
    else
        buffer__add_text(out, function__bare(site->function).text);
    if (form == SITE_WHOLE || (*site->source && !(form == SITE_UNPLACED && stack->caller)))
        add_place(out, site, false);
    if (form < SITE_UNSCOPED)
        stack__add_beside(out, stack);
    else if (form < SITE_ALONE && beside)
        buffer__printf(out, " %s %s", stack->via ? "via" : "from",
                       within_last_scope(function__bare(beside->function).text));
}

static void fit_site(struct buffer *out, const struct stack *stack, size_t width,
                     enum site_form shortest)
{
    size_t start = out->size;

    if (!stack__site(stack)) {
        buffer__add_text(out, "unknown");
        return;
    }
    for (enum site_form form = SITE_WHOLE; form <= shortest; form++) {
        out->size = start;
        format_site(out, stack, form);
        if (out->size - start <= width)
            return;
    }
}

void stack__format_within(struct buffer *out, const struct stack *stack, size_t width)
{
    size_t start = out->size;

    fit_site(out, stack, USUAL_SITE_WIDTH, SITE_UNSCOPED);
    if (out->size - start > width) {
        out->size = start;
        fit_site(out, stack, width, SITE_ALONE);
    }
}

static void format_count(struct buffer *out, s64 count)
{
    buffer__printf(out, "%s%s", count < 0 ? "-" : "",
                   units__count(count < 0 ? -(u64)count : (u64)count).text);
}

/* At least three significant digits, and no exponent for everyday values. */
static void format_real(struct buffer *out, double value)
{
    double size = fabs(value);

    if (size >= LARGEST_WHOLE || (size && size < 0.1))
        buffer__printf(out, "%.3g", value);
    else if (size >= 99.95 || !size)
        format_count(out, llround(value));
    else
        buffer__printf(out, "%.*f", size >= 9.995 ? 1 : 2, value);
}

static void format_number(struct buffer *out, enum column_type type, struct cell cell)
{
    double value = cell__value(cell);

    if (type == COLUMN_BYTES)
        buffer__add_text(out, units__size(value).text);
    else if (type == COLUMN_DURATION && fabs(value) < LARGEST_WHOLE)
        buffer__add_text(out, units__duration(llround(value)).text);
    else if (type == COLUMN_TIME)
        buffer__printf(out, "%.6f s", value / NS_PER_S);
    else if (type == COLUMN_PERCENT)
        buffer__printf(out, "%.1f%%", value);
    else if (type == COLUMN_BOOL)
        buffer__add_text(out, value ? "yes" : "no");
    else if (cell.kind == CELL_REAL)
        format_real(out, value);
    else if (type == COLUMN_NUMBER)
        buffer__add_number(out, cell.number);
    else
        format_count(out, cell.number);
}

static bool holds_functions(const struct column *column)
{
    return !strcmp(column->name, "function") || !strcmp(column->name, "tree");
}

void cell__format(struct buffer *out, const struct column *column, struct cell cell)
{
    if (cell.kind == CELL_TEXT && holds_functions(column))
        function__shorten(out, cell.text);
    else if (cell.kind == CELL_TEXT)
        buffer__add_text(out, cell.text);
    else if (cell.kind == CELL_NUMBER || cell.kind == CELL_REAL)
        format_number(out, column->type, cell);
    else if (cell.kind == CELL_STACK || column->type == COLUMN_STACK)
        stack__format_within(out, cell.kind == CELL_STACK ? cell.stack : NULL, SIZE_MAX);
    else
        buffer__add_char(out, '-');
}

void column__format_heading(struct buffer *out, const struct column *column)
{
    const char *unit = strrchr(column->name, '_');
    bool has_unit =
        unit && column->type != COLUMN_NUMBER && (!strcmp(unit, "_ns") || !strcmp(unit, "_pct"));

    for (const char *at = column->name; *at && !(has_unit && at == unit); at++)
        buffer__add_char(out, (char)toupper((u8)*at));
}

bool column__is_numeric(const struct column *column)
{
    return column__is_quantity(column) || column->type == COLUMN_NUMBER ||
           column->type == COLUMN_TIME;
}
