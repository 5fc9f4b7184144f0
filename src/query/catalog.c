#include "query/catalog.h"

#include <string.h>

#define RANKS_PER_QUESTION 100

static const struct {
    enum view_rank rank;
    const char *text;
} questions[] = {
    {VIEWS_FIRST, "What matters most?"},
    {VIEWS_DISKS, "How busy and how fast were the disks?"},
    {VIEWS_ORIGINS, "Whose I/O was it?"},
    {VIEWS_CALLS, "What did the program ask for?"},
    {VIEWS_THREADS, "Why were threads not running?"},
    {VIEWS_CPU, "Where did the CPU time go?"},
    {VIEWS_TIME, "What happened when?"},
    {VIEWS_RANKS, "How even was a parallel job?"},
    {VIEWS_PLATFORM, "Is a link, the memory or a poller the limit?"},
};

static const char *question_of(u32 rank)
{
    for (size_t i = 0; i < ARRAY_SIZE(questions); i++) {
        if (rank / RANKS_PER_QUESTION == questions[i].rank / RANKS_PER_QUESTION)
            return questions[i].text;
    }
    return "What else is there?";
}

/* A view that has no rank comes last. */
static bool precedes(const struct view *a, const struct view *b)
{
    u32 x = a->rank ?: UINT32_MAX, y = b->rank ?: UINT32_MAX;

    return x != y ? x < y : strcmp(a->name, b->name) < 0;
}

static size_t count_before(const struct view *view)
{
    size_t count = 0;

    for (const struct view *const *other = view_table; *other; other++)
        count += precedes(*other, view);
    return count;
}

struct catalog_entry catalog__entry(size_t index)
{
    if (!index)
        return (struct catalog_entry){"summary", "the whole result on about one screen",
                                      question_of(VIEWS_FIRST)};
    for (const struct view *const *view = view_table; *view; view++) {
        if (count_before(*view) == index - 1)
            return (struct catalog_entry){(*view)->name, (*view)->help, question_of((*view)->rank)};
    }
    return (struct catalog_entry){0};
}

const char *catalog__view_name(size_t index, const char **help)
{
    struct catalog_entry entry = catalog__entry(index);

    *help = entry.help;
    return entry.name;
}

int catalog__views(struct table *table)
{
    static const struct column columns[] = {{"view"}, {"description"}, {"question"}};
    int err = vec_append(&table->columns, columns, ARRAY_SIZE(columns));
    struct catalog_entry entry;

    for (size_t i = 0; !err && (entry = catalog__entry(i)).name; i++)
        err = table__add_row(table, (struct cell[]){cell__text(entry.name), cell__text(entry.help),
                                                    cell__text(entry.question)});
    return err;
}

int catalog__columns(struct table *table, const struct view *view)
{
    static const struct column columns[] = {{"column"}, {"type"}, {"grouped"}, {"description"}};
    static const char *const types[] = {
        [COLUMN_TEXT] = "text",   [COLUMN_PATH] = "path",   [COLUMN_NUMBER] = "number",
        [COLUMN_COUNT] = "count", [COLUMN_BYTES] = "bytes", [COLUMN_DURATION] = "duration",
        [COLUMN_TIME] = "time",   [COLUMN_REAL] = "real",   [COLUMN_PERCENT] = "percent",
        [COLUMN_BOOL] = "bool",   [COLUMN_STACK] = "stack",
    };
    static const char *const folds[] = {[FOLD_SUM] = "sum", [FOLD_MAX] = "max", [FOLD_MIN] = "min"};
    int err = vec_append(&table->columns, columns, ARRAY_SIZE(columns));

    for (size_t i = 0; !err && view__listed_column(view, i); i++) {
        const struct column *column = view__listed_column(view, i);
        struct cell cells[] = {cell__text(column->name), cell__text(types[column->type]),
                               cell__text(folds[column->fold]), cell__text(column->help)};

        err = table__add_row(table, cells);
    }
    return err;
}
