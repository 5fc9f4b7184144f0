#include "ui/render/layout.h"

#include "base/safe.h"
#include "ui/render/cell.h"
#include "ui/render/width.h"

struct table_layout {
    struct column_layout *layouts;
    const struct column *columns;
    size_t count, width;
};

const char *layout__cell_text(struct buffer scratch[2], const struct column *column,
                              struct cell cell, const struct text_style *style)
{
    cell__format(buffer__reset(&scratch[0]), column, cell);
    safe__terminal(buffer__reset(&scratch[1]), buffer__text(&scratch[0]), style->unicode);
    return buffer__text(&scratch[1]);
}

bool layout__is_prose(const struct column *column, struct cell cell)
{
    size_t spaces = 0;

    /* C++ and Rust names have spaces too. */
    if (cell.kind != CELL_TEXT || column->type == COLUMN_PATH || strstr(cell.text, "::"))
        return false;
    for (const char *at = cell.text; *at; at++)
        spaces += *at == ' ';
    return spaces >= 3;
}

static size_t heading_width(const struct column_layout *layout)
{
    return MAX(width__of(layout->heading[0]), width__of(layout->heading[1]));
}

static void measure(struct column_layout *layout, const struct table *table, size_t index,
                    const struct text_style *style, struct buffer scratch[2])
{
    const struct column *column = &table->columns.items[index];
    size_t known = 0, sentences = 0;

    *layout = (struct column_layout){0};
    column__format_heading(buffer__reset(&scratch[0]), column);
    safe__terminal(buffer__reset(&scratch[1]), buffer__text(&scratch[0]), false);
    snprintf(layout->heading[1], sizeof(layout->heading[1]), "%s", buffer__text(&scratch[1]));
    for (size_t row = 0; row < table->row_count; row++) {
        struct cell cell = table__row(table, row)[index];
        size_t width = width__of(layout__cell_text(scratch, column, cell, style));

        layout->cell_width = MAX(layout->cell_width, width);
        known += cell.kind != CELL_NULL;
        sentences += layout__is_prose(column, cell);
    }
    layout->prose = sentences * 2 > known;
    layout->width = MAX(layout->cell_width, heading_width(layout));
}

/* The narrowest that a column can be and still tell its values apart. Numbers are never cut. */
static size_t least_width(const struct table_layout *whole, size_t index)
{
    const struct column_layout *layout = &whole->layouts[index];
    enum column_type type = whole->columns[index].type;
    size_t least = type == COLUMN_STACK ? 32 : 20;

    if (layout->prose)
        return layout->width;
    return MIN(layout->width, MAX(least, heading_width(layout)));
}

static size_t total_width(const struct table_layout *whole, bool least)
{
    size_t total = 0;

    for (size_t i = 0; i < whole->count; i++) {
        if (whole->layouts[i].place == PLACE_BESIDE)
            total += (total ? COLUMN_GAP : 0) +
                     (least ? least_width(whole, i) : whole->layouts[i].width);
    }
    return total;
}

/* Breaks a heading at the underscore that leaves it narrowest. */
static void split_heading(struct column_layout *layout)
{
    char *name = layout->heading[1], *best = NULL;
    size_t length = strlen(name);

    for (char *at = strchr(name, '_'); at; at = strchr(at + 1, '_')) {
        size_t before = at - name,
               width = MAX(MAX(before, length - before - 1), layout->cell_width);

        if (width < layout->width) {
            layout->width = width;
            best = at;
        }
    }
    if (!best)
        return;
    memcpy(layout->heading[0], name, best - name);
    memmove(name, best + 1, strlen(best + 1) + 1);
}

/* Sentences leave the line first, then stacks, then paths; then the last columns. */
static int removal_priority(const struct table_layout *whole, size_t index)
{
    enum column_type type = whole->columns[index].type;

    return whole->layouts[index].prose ? 3 : type == COLUMN_STACK ? 2 : type == COLUMN_PATH;
}

/* False if only one column is left. */
static bool remove_column(struct table_layout *whole)
{
    size_t chosen = 0, left = 0;

    for (size_t i = 0; i < whole->count; i++) {
        if (whole->layouts[i].place == PLACE_BESIDE &&
            (!left++ || removal_priority(whole, i) >= removal_priority(whole, chosen)))
            chosen = i;
    }
    if (left > 1)
        whole->layouts[chosen].place =
            removal_priority(whole, chosen) ? PLACE_BELOW : PLACE_OVERFLOW;
    return left > 1;
}

/* Takes from the widest column until all fit. */
static void narrow_columns(struct table_layout *whole)
{
    for (size_t i = 0; i < whole->count; i++)
        whole->layouts[i].width = MIN(whole->layouts[i].width, whole->width);
    for (size_t total = total_width(whole, false); total > whole->width; total--) {
        struct column_layout *widest = NULL;

        for (size_t i = 0; i < whole->count; i++) {
            struct column_layout *layout = &whole->layouts[i];

            if (layout->place == PLACE_BESIDE && layout->width > least_width(whole, i) &&
                (!widest || layout->width > widest->width))
                widest = layout;
        }
        if (!widest)
            return;
        widest->width--;
    }
}

static void fit(struct table_layout *whole)
{
    if (total_width(whole, false) <= whole->width)
        return;
    for (size_t i = 0; i < whole->count; i++) {
        if (column__is_numeric(&whole->columns[i]) || whole->columns[i].type == COLUMN_BOOL)
            split_heading(&whole->layouts[i]);
    }
    while (total_width(whole, true) > whole->width && remove_column(whole))
        continue;
    narrow_columns(whole);
}

int layout__make(struct column_layout *layouts, const struct table *table,
                 const struct text_style *style)
{
    struct table_layout whole = {layouts, table->columns.items, table->columns.count, style->width};
    struct buffer scratch[2] = {0};
    size_t beside = whole.count;

    for (size_t i = 0; i < whole.count; i++)
        measure(&layouts[i], table, i, style, scratch);
    for (size_t i = 0; style->stacks && i < whole.count; i++) {
        if (beside > 1 && (whole.columns[i].type == COLUMN_STACK || layouts[i].prose)) {
            layouts[i].place = PLACE_BELOW;
            beside--;
        }
    }
    if (style->width)
        fit(&whole);
    int err = scratch[0].err || scratch[1].err ? fail_memory() : 0;

    buffer__free(&scratch[0]);
    buffer__free(&scratch[1]);
    return err;
}
