/* One table as text: libsmartcols lines up the columns, and what goes below a row is put in. */
#include <libsmartcols.h>

#include "base/safe.h"
#include "ui/render/cell.h"
#include "ui/render/layout.h"
#include "ui/render/width.h"

#define BELOW_INDENT 4

struct grid {
    const struct table *table;
    const struct text_style *style;
    struct column_layout *layouts;
    struct libscols_table *aligned;
    size_t heading_lines;
    struct buffer out, line, scratch[2];
};

static int add_columns(struct grid *grid)
{
    scols_table_enable_noheadings(grid->aligned, true);
    scols_table_enable_noencoding(grid->aligned, true);
    scols_table_set_termforce(grid->aligned, SCOLS_TERMFORCE_NEVER);
    if (scols_table_set_column_separator(grid->aligned, "  "))
        return fail_memory();
    grid->heading_lines = 1;
    for (size_t i = 0; i < grid->table->columns.count; i++) {
        int flags = column__is_numeric(&grid->table->columns.items[i]) ? SCOLS_FL_RIGHT : 0;

        if (grid->layouts[i].place != PLACE_BESIDE)
            continue;
        if (!scols_table_new_column(grid->aligned, "", 0, flags))
            return fail_memory();
        if (grid->layouts[i].heading[0][0])
            grid->heading_lines = 2;
    }
    return 0;
}

/* A site keeps its file and line if it can, at the cost of the end of the function's name. */
static void fit_site(struct buffer *out, char *text, size_t width, bool unicode)
{
    char *place = strrchr(text, ' ');
    size_t place_width = place ? width__of(place) : 0;

    if (!place || place_width + 8 > width) {
        width__fit(out, text, width, CUT_LEFT, unicode);
        return;
    }
    *place = '\0';
    width__fit(out, text, width - place_width, CUT_RIGHT, unicode);
    buffer__printf(out, " %s", place + 1);
}

static const char *fitted_cell(struct grid *grid, size_t index, struct cell cell)
{
    const struct column *column = &grid->table->columns.items[index];
    const char *text = layout__cell_text(grid->scratch, column, cell, grid->style);
    size_t width = grid->layouts[index].width;
    struct buffer *fitted = buffer__reset(&grid->line);

    if (width__of(text) <= width)
        return text;
    if (cell.kind == CELL_STACK) {
        stack__format_within(buffer__reset(&grid->scratch[0]), cell.stack, width);
        safe__terminal(buffer__reset(&grid->scratch[1]), buffer__text(&grid->scratch[0]),
                       grid->style->unicode);
        text = buffer__text(&grid->scratch[1]);
        if (width__of(text) <= width)
            return text;
        fit_site(fitted, grid->scratch[1].bytes, width, grid->style->unicode);
    } else {
        width__fit(fitted, text, width, column->type == COLUMN_PATH ? CUT_LEFT : CUT_RIGHT,
                   grid->style->unicode);
    }
    return buffer__text(fitted);
}

/* Lines are numbered from the first heading. */
static int add_line(struct grid *grid, size_t number)
{
    struct libscols_line *line = scols_table_new_line(grid->aligned, NULL);
    size_t headings = grid->heading_lines, position = 0;

    for (size_t i = 0; line && i < grid->table->columns.count; i++) {
        if (grid->layouts[i].place != PLACE_BESIDE)
            continue;
        const char *text =
            number < headings ? grid->layouts[i].heading[number + 2 - headings]
                              : fitted_cell(grid, i, table__row(grid->table, number - headings)[i]);

        if (scols_line_set_data(line, position++, text))
            return fail_memory();
    }
    return line ? 0 : fail_memory();
}

/* Writes out what `line` holds, safe and wrapped. */
static void end_line(struct grid *grid, size_t indent)
{
    struct buffer *safe = buffer__reset(&grid->scratch[1]);

    safe__terminal(safe, buffer__text(&grid->line), grid->style->unicode);
    width__wrap(&grid->out, buffer__text(safe), grid->style->width, indent);
}

static struct buffer *start_line(struct grid *grid, int indent)
{
    buffer__printf(buffer__reset(&grid->line), "%*s", indent, "");
    return &grid->line;
}

static void write_source(struct grid *grid, const struct frame_record *frame)
{
    const char *text = session__source_line(grid->style->stacks, frame->source, frame->line);

    if (!text)
        return;
    buffer__printf(start_line(grid, BELOW_INDENT + 4), "%u | ", frame->line);
    for (text += strspn(text, " \t"); *text; text++)
        buffer__add_char(&grid->line, (char)(*text == '\t' ? ' ' : *text));
    end_line(grid, BELOW_INDENT + 8);
}

static void write_stack(struct grid *grid, const struct column *column, const struct stack *stack)
{
    bool is_user = !strcmp(column->name, "stack");
    const struct frame_record *site = is_user && stack->depth ? stack__site(stack) : NULL;

    if (!is_user) {
        buffer__printf(start_line(grid, BELOW_INDENT), "%s:", column->name);
        end_line(grid, 0);
    }
    for (size_t i = 0; i < stack->depth; i++) {
        const struct frame_record *frame = stack->frames[i];
        bool blamed = site && frame == site;

        buffer__add_text(start_line(grid, BELOW_INDENT), blamed ? "> " : "  ");
        size_t folded = stack__format_fold(&grid->line, stack, i);

        if (folded) {
            i += folded - 1;
        } else {
            frame__format(&grid->line, frame, blamed);
            buffer__add_text(&grid->line, frame->inlined ? " (inlined)" : "");
        }
        end_line(grid, BELOW_INDENT + 4);
        if (blamed) {
            write_source(grid, frame);
            site = NULL;
        }
    }
    if (stack__why_cut(stack)) {
        buffer__printf(start_line(grid, BELOW_INDENT + 2), "(the stack is incomplete: %s)",
                       stack__why_cut(stack));
        end_line(grid, BELOW_INDENT + 4);
    }
}

/* A sentence that was cut is repeated in full. */
static bool goes_below(struct grid *grid, size_t index, struct cell cell)
{
    const struct column *column = &grid->table->columns.items[index];
    const struct column_layout *layout = &grid->layouts[index];

    if (layout->place != PLACE_BESIDE)
        return layout->place == PLACE_BELOW &&
               (cell.kind != CELL_NULL || !strcmp(column->name, "stack"));
    return layout__is_prose(column, cell) &&
           width__of(layout__cell_text(grid->scratch, column, cell, grid->style)) > layout->width;
}

/* Lines break between values, so that a number stays with its name and unit. */
static void write_overflow(struct grid *grid, const struct cell *cells)
{
    size_t used = 0;

    for (size_t i = 0; i < grid->table->columns.count; i++) {
        const struct column *column = &grid->table->columns.items[i];

        if (grid->layouts[i].place != PLACE_OVERFLOW || cells[i].kind == CELL_NULL)
            continue;
        size_t width = COLUMN_GAP + strlen(column->name) + strlen(": ") +
                       width__of(layout__cell_text(grid->scratch, column, cells[i], grid->style));

        if (used && used + width > grid->style->width) {
            end_line(grid, BELOW_INDENT + 2);
            used = 0;
        }
        if (!used)
            used = start_line(grid, BELOW_INDENT - COLUMN_GAP)->size;
        buffer__printf(&grid->line, "%*s%s: ", COLUMN_GAP, "", column->name);
        cell__format(&grid->line, column, cells[i]);
        used += width;
    }
    if (used)
        end_line(grid, BELOW_INDENT + 2);
}

static void write_below(struct grid *grid, size_t row)
{
    const struct column *columns = grid->table->columns.items;
    const struct cell *cells = table__row(grid->table, row);
    bool full = grid->style->stacks;

    write_overflow(grid, cells);
    for (size_t i = 0; i < grid->table->columns.count; i++) {
        if ((full && cells[i].kind == CELL_STACK) || !goes_below(grid, i, cells[i]))
            continue;
        buffer__printf(start_line(grid, BELOW_INDENT), "%s: ", columns[i].name);
        cell__format(&grid->line, &columns[i], cells[i]);
        end_line(grid, BELOW_INDENT + 2);
    }
    for (size_t i = 0; full && i < grid->table->columns.count; i++) {
        if (cells[i].kind == CELL_STACK)
            write_stack(grid, &columns[i], cells[i].stack);
    }
    if (full && row + 1 < grid->table->row_count)
        buffer__add_char(&grid->out, '\n');
}

/* No cell holds a newline, so each line of `text` is one heading or row. */
static void write_lines(struct grid *grid, const char *text)
{
    for (size_t i = 0; i < grid->heading_lines + grid->table->row_count; i++) {
        size_t length = strcspn(text, "\n"), kept = length;
        bool bold = i < grid->heading_lines && grid->style->bold;

        while (kept && text[kept - 1] == ' ')
            kept--;
        buffer__printf(&grid->out, bold ? BOLD("%.*s") "\n" : "%.*s\n", (int)kept, text);
        if (i >= grid->heading_lines)
            write_below(grid, i - grid->heading_lines);
        text += length + (text[length] != '\0');
    }
}

static int write_rows(struct grid *grid)
{
    char *text = NULL;

    grid->layouts = calloc(grid->table->columns.count, sizeof(*grid->layouts));
    grid->aligned = scols_new_table();
    if (!grid->layouts || !grid->aligned)
        return fail_memory();
    int err = layout__make(grid->layouts, grid->table, grid->style);

    if (!err)
        err = add_columns(grid);
    for (size_t i = 0; !err && i < grid->heading_lines + grid->table->row_count; i++)
        err = add_line(grid, i);
    if (!err && (scols_print_table_to_string(grid->aligned, &text) || !text))
        err = fail_memory();
    if (!err)
        write_lines(grid, text);
    free(text);
    return err;
}

int text__write_table(const struct table *table, const struct text_style *style, FILE *stream)
{
    struct grid grid = {table, style};
    int err = table->row_count && table->columns.count ? write_rows(&grid) : 0;

    vec_each(remark, &table->remarks) {
        buffer__add_text(start_line(&grid, 0), *remark);
        end_line(&grid, 2);
    }
    if (!err && (grid.line.err || grid.scratch[0].err || grid.scratch[1].err))
        err = fail_memory();
    if (!err)
        err = buffer__flush(&grid.out, stream);
    scols_unref_table(grid.aligned);
    free(grid.layouts);
    buffer__free(&grid.out);
    buffer__free(&grid.line);
    buffer__free(&grid.scratch[0]);
    buffer__free(&grid.scratch[1]);
    return err;
}
