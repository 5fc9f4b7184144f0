#include "query/plan.h"

#include <stdio.h>
#include <string.h>

#include "base/suggest.h"

#define NAME_SIZE 64

static const struct column host_column = {"host", COLUMN_TEXT, FOLD_DROP,
                                          "the machine that the result was recorded on"};
static const struct column rows_column = {"rows", COLUMN_COUNT, FOLD_SUM,
                                          "how many rows were folded into the group"};

int column_list__find(const struct column_list *list, size_t column)
{
    const u8 *found = memchr(list->items, (int)column, list->count);

    return found ? (int)(found - list->items) : -1;
}

void column_list__add(struct column_list *list, size_t column)
{
    if (column_list__find(list, column) < 0)
        list->items[list->count++] = column;
}

void column_list__insert(struct column_list *list, size_t position, size_t column)
{
    memmove(list->items + position + 1, list->items + position, list->count++ - position);
    list->items[position] = column;
}

/* Copies the next name of a list and steps past it. False at the end. */
static bool next_name(const char **list, char name[NAME_SIZE])
{
    if (!*list)
        return false;
    *list += strspn(*list, ", ");
    size_t length = strcspn(*list, ", ");

    snprintf(name, NAME_SIZE, "%.*s", (int)length, *list);
    *list += length;
    return length > 0;
}

/* Takes a name as text output heads it too: in any case, and without its unit. */
static int find_column(const struct plan *plan, const struct view *view, const char *name)
{
    static const char *const units[] = {"", "_ns", "_pct"};
    struct suggestion near = {.typed = name};
    size_t length = strlen(name);

    for (size_t unit = 0; unit < ARRAY_SIZE(units); unit++) {
        for (size_t i = 0; i < plan->column_count; i++) {
            const char *known = plan->columns[i].column.name;

            if (!strncasecmp(known, name, length) && !strcmp(known + length, units[unit]))
                return (int)i;
        }
    }
    for (size_t i = 0; i < plan->host; i++)
        suggestion__offer(&near, plan->columns[i].column.name);
    return fail(-EINVAL,
                "the view '%s' has no column '%s'%s; 'platio report %s --list' shows its columns",
                view->name, name, suggestion__text(&near), view->name);
}

/* Whether a column has a value once the rows are grouped, or left as they are. */
static bool survives(const struct plan *plan, size_t column)
{
    const struct derived_column *derived = plan__derived(plan, column);

    if (!plan->keys.count)
        return column != plan->rows;
    if (derived && derived->kind == DERIVED_WALL_TIME &&
        column_list__find(&plan->keys, derived->source) >= 0)
        return true;
    return plan->columns[column].column.fold != FOLD_DROP ||
           column_list__find(&plan->keys, column) >= 0;
}

static int find_surviving(const struct plan *plan, const struct view *view, const char *name)
{
    int column = find_column(plan, view, name);

    if (column < 0 || survives(plan, column))
        return column;
    if (!plan->keys.count)
        return fail(-EINVAL, "the column '%s' needs --group-by", name);
    return fail(-EINVAL, "a group has no single '%s': add that column to --group-by", name);
}

static int plan_keys(struct plan *plan, const struct view *view, const char *list)
{
    char name[NAME_SIZE];

    while (next_name(&list, name)) {
        int column = find_column(plan, view, name);

        if (column < 0)
            return column;
        if ((size_t)column == plan->rows)
            return fail(-EINVAL, "cannot group by 'rows', which is the size of a group");
        plan->columns[column].named = true;
        column_list__add(&plan->keys, column);
    }
    return 0;
}

/* A view that makes its own groups does not know of the derived columns that show them. */
static void name_derived_groups(struct plan *plan, const char *list)
{
    char name[NAME_SIZE];

    while (next_name(&list, name)) {
        for (size_t i = plan->first_derived; i < plan->host; i++) {
            if (!strcmp(plan->columns[i].column.name, name))
                plan->columns[i].named = plan->columns[i].grouped = true;
        }
    }
}

static int plan_groups(struct plan *plan, const struct view *view, const char *list)
{
    int err = view->parse_groups ? view->parse_groups(list) : plan_keys(plan, view, list);

    if (err < 0)
        return err;
    if (view->parse_groups)
        name_derived_groups(plan, list);
    return plan->keys.count ? plan_keys(plan, view, view->unit_column) : 0;
}

static bool sums_a_count(const struct plan *plan)
{
    for (size_t i = 0; i < plan->shown.count; i++) {
        const struct column *column = &plan->columns[plan->shown.items[i]].column;

        if (column->type == COLUMN_COUNT && column->fold == FOLD_SUM)
            return true;
    }
    return false;
}

static void show_surviving(struct plan *plan, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        if (survives(plan, i))
            column_list__add(&plan->shown, i);
    }
}

/* `list` is NULL for all of the view's columns. */
static int show_defaults(struct plan *plan, const struct view *view, const char *list)
{
    char name[NAME_SIZE];

    for (size_t i = 0; i < plan->keys.count; i++)
        column_list__add(&plan->shown, plan->keys.items[i]);
    for (size_t i = plan->first_derived; i < plan->host; i++) {
        if (plan->columns[i].grouped)
            column_list__add(&plan->shown, i);
    }
    if (!list)
        show_surviving(plan, 0, view->column_count - view->late_count);
    while (next_name(&list, name)) {
        int column = find_column(plan, view, name);

        if (column < 0)
            return column;
        if (survives(plan, column))
            column_list__add(&plan->shown, column);
    }
    if (plan->keys.count && !sums_a_count(plan))
        column_list__add(&plan->shown, plan->rows);
    return 0;
}

static int plan_shown(struct plan *plan, const struct view *view, const struct query *query)
{
    const char *list = query->columns && *query->columns ? query->columns : "+";
    bool all = !strcmp(list, "all"), defaults = all || list[0] == '+';
    bool several = query->session && session__host_count(query->session) > 1;
    char name[NAME_SIZE];

    if (several && survives(plan, plan->host) && (defaults || !query->only_columns))
        column_list__add(&plan->shown, plan->host);
    if (defaults) {
        int err = show_defaults(plan, view, query->brief && !all ? view->text_columns : NULL);

        if (err)
            return err;
        list = all ? NULL : list + 1;
    }
    while (next_name(&list, name)) {
        int column = find_surviving(plan, view, name);

        if (column < 0)
            return column;
        plan->columns[column].named = true;
        column_list__add(&plan->shown, column);
    }
    /* Last of all, so that every other column keeps its place in a script's CSV. */
    if (all || (defaults && !query->brief)) {
        show_surviving(plan, plan->first_derived, plan->host);
        show_surviving(plan, view->column_count - view->late_count, view->column_count);
    }
    return plan->shown.count ? 0 : fail(-EINVAL, "--columns names no column");
}

static void add_order(struct plan *plan, size_t column, char sign)
{
    if (column_list__find(&plan->order, column) >= 0)
        return;
    plan->columns[column].descending =
        sign ? sign == '-' : column__is_quantity(&plan->columns[column].column);
    column_list__add(&plan->order, column);
}

/* Groups whose default order was folded away go by time if they have one, and else by weight. */
static void order_groups(struct plan *plan)
{
    const struct derived_column *derived = plan__derived(plan, plan->keys.items[0]);

    if (plan->columns[derived ? derived->source : plan->keys.items[0]].column.type == COLUMN_TIME) {
        add_order(plan, plan->keys.items[0], 0);
        return;
    }
    for (size_t i = 0; i < plan->shown.count; i++) {
        size_t column = plan->shown.items[i];

        if (plan->columns[column].column.fold == FOLD_SUM &&
            column_list__find(&plan->keys, column) < 0) {
            add_order(plan, column, 0);
            return;
        }
    }
    add_order(plan, plan->rows, 0);
}

static int plan_order(struct plan *plan, const struct view *view, const char *asked)
{
    bool is_default = !asked || !*asked || (view->sort && !strcmp(asked, view->sort));
    const char *list = is_default ? view->sort : asked;
    char word[NAME_SIZE];

    while (next_name(&list, word)) {
        bool has_sign = word[0] == '+' || word[0] == '-';
        int column = (is_default ? find_column : find_surviving)(plan, view, word + has_sign);

        if (column < 0)
            return column;
        if (survives(plan, column))
            add_order(plan, column, (char)(has_sign ? word[0] : 0));
    }
    if (plan->keys.count && !plan->order.count)
        order_groups(plan);
    plan->own_order = is_default && !plan->keys.count;
    return 0;
}

int plan__make(struct plan *plan, const struct view *view, const struct query *query)
{
    struct derived_column derived[DERIVED_KINDS] = {0};
    size_t count = view->column_count + derived__find(view, derived);

    if (count + 3 + view->private_count > PLAN_MAX_COLUMNS)
        return fail(-E2BIG, "the view '%s' has too many columns", view->name);
    *plan = (struct plan){.column_count = count + 2,
                          .first_derived = view->column_count,
                          .host = count,
                          .rows = count + 1,
                          .host_number = count + 2,
                          .first_private = count + 3};
    memcpy(plan->derived, derived, sizeof(derived));
    for (size_t i = 0; i < count; i++)
        plan->columns[i].column = *view__column_at(view, i);
    plan->columns[plan->host].column = host_column;
    plan->columns[plan->rows].column = rows_column;
    if (query->with_private) {
        plan->columns[plan->column_count++].column = (struct column){"host_number", COLUMN_NUMBER};
        for (size_t i = 0; i < view->private_count; i++)
            plan->columns[plan->column_count++].column = view->private_columns[i];
        for (size_t i = plan->host_number; i < plan->column_count; i++)
            plan->columns[i].column.is_private = true;
    }

    int err = plan_groups(plan, view, query->group_by);

    if (!err)
        err = plan_shown(plan, view, query);
    return err || query->any_order ? err : plan_order(plan, view, query->sort);
}
