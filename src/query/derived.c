#include "query/derived.h"

#include <string.h>

#include "query/container_columns.h"
#include "query/table.h"

#define WALL_TIME_HELP "time_ns on the wall clock: ISO 8601, in the local time zone"

static const struct {
    const char *source;
    struct column column;
} kinds[DERIVED_KINDS] = {
    [DERIVED_WALL_TIME] = {"time_ns", {"wall_time", COLUMN_TEXT, FOLD_DROP, WALL_TIME_HELP}},
    [DERIVED_TITLE] = {"process",
                       {"title", COLUMN_TEXT, FOLD_DROP,
                        "what a target called itself in argv[0]; naming it splits sums"}},
    [DERIVED_DIRECTORY] = {"file",
                           {"directory", COLUMN_PATH, FOLD_DROP,
                            "the file's parent, cut to --depth levels"}},
    [DERIVED_LANGUAGE] = {"stack",
                          {"language", COLUMN_TEXT, FOLD_DROP,
                           "that of the stack's blamed frame: native, python or java"}},
    [DERIVED_CONTAINER] = {"process", {"container", COLUMN_TEXT, FOLD_DROP, CONTAINER_HELP}},
    [DERIVED_POD] = {"process", {"pod", COLUMN_TEXT, FOLD_DROP, POD_HELP}},
    [DERIVED_NAMESPACE] = {"process", {"namespace", COLUMN_TEXT, FOLD_DROP, NAMESPACE_HELP}},
};

static const struct column first_wall_time = {"wall_time", COLUMN_TEXT, FOLD_MIN, WALL_TIME_HELP};

static int own_column(const struct view *view, const char *name)
{
    for (size_t i = 0; i < view->column_count; i++) {
        if (!strcmp(view->columns[i].name, name))
            return (int)i;
    }
    return -1;
}

size_t derived__find(const struct view *view, struct derived_column found[static DERIVED_KINDS])
{
    size_t count = 0;

    for (enum derived_kind kind = 0; !view->is_plain && kind < DERIVED_KINDS; kind++) {
        int source = own_column(view, kinds[kind].source);

        if (source < 0 || own_column(view, kinds[kind].column.name) >= 0)
            continue;
        bool folds = kind == DERIVED_WALL_TIME && view->columns[source].fold == FOLD_MIN;

        found[count++] =
            (struct derived_column){kind, folds ? &first_wall_time : &kinds[kind].column, source};
    }
    return count;
}

const struct column *view__column_at(const struct view *view, size_t position)
{
    struct derived_column derived[DERIVED_KINDS];

    if (position < view->column_count)
        return &view->columns[position];
    position -= view->column_count;
    return position < derived__find(view, derived) ? derived[position].column : NULL;
}

const struct column *view__listed_column(const struct view *view, size_t position)
{
    struct derived_column derived[DERIVED_KINDS];
    size_t early = view->column_count - view->late_count, count = derived__find(view, derived);

    if (position < early)
        return &view->columns[position];
    if (position < early + count)
        return derived[position - early].column;
    return position - count < view->column_count ? &view->columns[position - count] : NULL;
}

struct cell derived__cell(enum derived_kind kind, struct cell source,
                          const struct wall_clock *clock, u32 host)
{
    s64 wall_ns;

    if (kind == DERIVED_TITLE && source.kind == CELL_TASK)
        return cell__text(source.task->title);
    if (kind >= DERIVED_CONTAINER && source.kind == CELL_TASK)
        return cell__text(kind == DERIVED_CONTAINER ? source.task->container
                          : kind == DERIVED_POD     ? source.task->pod
                                                    : source.task->namespace);
    if (kind == DERIVED_DIRECTORY && source.kind == CELL_FILE)
        return cell__text(file__directory(source.file));
    if (kind == DERIVED_LANGUAGE && source.kind == CELL_STACK && stack__site(source.stack))
        return cell__text(frame__language(stack__site(source.stack)));
    /* Rows whose times read alike are one group. */
    if (kind == DERIVED_WALL_TIME && source.kind == CELL_NUMBER &&
        wall_clock__read(clock, host, source.number, &wall_ns))
        return cell__number(wall_ns - wall_ns % NS_PER_US);
    return (struct cell){0};
}

struct cell derived__show(struct cell wall_time, struct wall_text *text)
{
    return cell__text(wall_time.kind ? wall_time__format(text, wall_time.number) : NULL);
}
