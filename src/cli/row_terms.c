#include "cli/row_terms.h"

#include "query/function_names.h"
#include "query/table.h"

int row_term__parse(struct row_term *term, const char *text)
{
    const char *equals = strchr(text, '=');

    if (!equals || equals == text || !equals[1])
        return fail(-EINVAL, "'%s' is neither COLUMN=VALUE nor COLUMN!=VALUE", text);
    *term = (struct row_term){.value = equals + 1, .negated = equals[-1] == '!'};
    snprintf(term->column, sizeof(term->column), "%.*s", (int)(equals - term->negated - text),
             text);
    return 0;
}

static bool has_value(const struct column *column, struct cell cell, const char *value)
{
    char *end;

    if (cell.kind == CELL_NUMBER || cell.kind == CELL_REAL)
        return strtod(value, &end) == cell__value(cell) && !*end;
    if (cell.kind != CELL_TEXT)
        return false;
    return !strcmp(cell.text, value) ||
           (column->type == COLUMN_PATH && !strcmp(basename(cell.text), value)) ||
           (!strcmp(column->name, "function") && !strcmp(function__bare(cell.text).text, value));
}

static int keep(struct row_filter *row_filter, u32 host UNUSED, const struct cell *cells)
{
    const struct row_terms *terms = (struct row_terms *)row_filter;
    u64 wanted = 0, found = 0;

    vec_each(term, &terms->list) {
        bool has = has_value(view__column_at(terms->view, term->position), cells[term->position],
                             term->value);

        if (has && term->negated)
            return 0;
        wanted |= (u64)!term->negated << term->position;
        found |= (u64)has << term->position;
    }
    return wanted == found;
}

int row_terms__bind(struct row_terms *terms, const struct view *view)
{
    terms->view = view;
    terms->row_filter = (struct row_filter){.drops = true, .keep = keep};
    vec_each(term, &terms->list) {
        int position = view__column(view, term->column);

        if (position < 0)
            return fail(-EINVAL,
                        "the view '%s' has no column '%s'; 'platio report %s --list' shows its "
                        "columns",
                        view->name, term->column, view->name);
        if (position >= 64 || view__column_at(view, position)->type == COLUMN_STACK)
            return fail(-EINVAL, "rows cannot be chosen by '%s'", term->column);
        term->position = position;
        terms->row_filter.columns |= 1ULL << position;
    }
    return 0;
}
