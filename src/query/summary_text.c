#include "query/summary_text.h"

#include <math.h>
#include <stdio.h>

struct counted_text counted(u64 count, const char *one, const char *many)
{
    struct counted_text out;

    snprintf(out.text, sizeof(out.text), "%s %s", units__count(count).text,
             count == 1 ? one : many);
    return out;
}

struct units_text share_text(u64 part, u64 whole)
{
    double percent = whole ? 100 * (double)part / (double)whole : 0;
    struct units_text out;

    if (part && percent < 1)
        snprintf(out.text, sizeof(out.text), "under 1%%");
    else if (part < whole && percent > 99)
        snprintf(out.text, sizeof(out.text), "%.1f%%", MIN(floor(percent * 10) / 10, 99.9));
    else
        snprintf(out.text, sizeof(out.text), "%.0f%%", percent);
    return out;
}

int page_table__add(struct table *table, const struct page *page, const struct page_column *columns,
                    const struct cell *cells, size_t count)
{
    VEC(struct cell) row = {0};
    int err = 0;

    for (size_t i = 0; !err && i < count; i++) {
        if (page->width < columns[i].least_width)
            continue;
        err = vec_push(&row, cells[i]);
        if (!err && !table->row_count)
            err = vec_push(&table->columns, (struct column){columns[i].name, columns[i].type});
    }
    err = err ? err : table__add_row(table, row.items);
    vec_free(&row);
    return err;
}
