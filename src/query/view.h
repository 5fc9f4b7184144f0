/*
 * A view is a table: its columns, declared once, and the query that fills it. Every front end
 * draws views through table.h. To add one, define `const struct view NAME_view` and put NAME into
 * VIEWS in its Makemodule.am. It gains the columns of derived.h, for which it must fill
 * `process` with cell__process, and `file` with cell__file.
 */
#pragma once

#include "query/filter.h"

enum column_type {
    COLUMN_TEXT,
    COLUMN_PATH,   /* text that is shortened from the left */
    COLUMN_NUMBER, /* an integer that is not a quantity: a pid, a sector */
    COLUMN_COUNT,
    COLUMN_BYTES,
    COLUMN_DURATION, /* ns */
    COLUMN_TIME,     /* ns since collection began */
    COLUMN_REAL,
    COLUMN_PERCENT, /* a real from 0 to 100 */
    COLUMN_BOOL,
    COLUMN_STACK,
};

/* What --group-by does with a column that is not among its keys. */
enum fold {
    FOLD_DROP,
    FOLD_SUM,
    FOLD_MAX,
    FOLD_MIN,
};

struct column {
    const char *name;
    enum column_type type;
    enum fold fold;
    const char *help;
    bool is_private; /* set in answers: see struct view */
};

enum cell_kind {
    CELL_NULL,
    CELL_NUMBER, /* also for COLUMN_BOOL */
    CELL_REAL,
    CELL_TEXT,
    CELL_STACK,
    CELL_OBJECT, /* only in private columns */
    /* Only on the way into `rows` or a table, which keep the name. Derived columns read the rest.
     */
    CELL_TASK,
    CELL_FILE,
};

/* A zeroed cell is unknown, and its number is 0. A column may mix kinds, as `quality` does. */
struct cell {
    enum cell_kind kind;
    union {
        s64 number;
        double real;
        const char *text; /* any bytes; copied by whoever keeps the row */
        const struct stack *stack;
        const void *object; /* lasts for the visit of its row */
        const struct task_record *task;
        const struct file_record *file; /* one of a session's */
    };
};

static inline struct cell cell__number(s64 number)
{
    return (struct cell){CELL_NUMBER, .number = number};
}

static inline struct cell cell__count(u64 count)
{
    return cell__number((s64)MIN(count, (u64)INT64_MAX));
}

static inline struct cell cell__count_if(bool known, u64 count)
{
    return known ? cell__count(count) : (struct cell){0};
}

/* NAN and infinities are unknown. */
static inline struct cell cell__real(double real)
{
    return (struct cell){__builtin_isfinite(real) ? CELL_REAL : CELL_NULL, .real = real};
}

/* Unknown for a whole of 0, and never above 100. */
static inline struct cell cell__percent(u64 part, u64 whole)
{
    return whole ? cell__real(100 * (double)MIN(part, whole) / (double)whole) : (struct cell){0};
}

/* NULL and "" are unknown. */
static inline struct cell cell__text(const char *text)
{
    return (struct cell){text && *text ? CELL_TEXT : CELL_NULL, .text = text};
}

static inline struct cell cell__stack(const struct stack *stack)
{
    return (struct cell){stack ? CELL_STACK : CELL_NULL, .stack = stack};
}

static inline struct cell cell__object(const void *object)
{
    return (struct cell){object ? CELL_OBJECT : CELL_NULL, .object = object};
}

static inline struct cell cell__pid(const struct task_record *task)
{
    return task && task->pid ? cell__number(task->pid) : (struct cell){0};
}

static inline struct cell cell__tid(const struct task_record *task)
{
    return task && task->tid ? cell__number(task->tid) : (struct cell){0};
}

static inline struct cell cell__process(const struct task_record *task)
{
    return (struct cell){task ? CELL_TASK : CELL_NULL, .task = task};
}

static inline struct cell cell__file(const struct file_record *file)
{
    return (struct cell){file ? CELL_FILE : CELL_NULL, .file = file};
}

/* A task or file as its name, and any other cell as it is. */
static inline struct cell cell__plain(struct cell cell)
{
    if (cell.kind < CELL_TASK)
        return cell;
    return cell__text(cell.kind == CELL_TASK ? cell.task->process : file__name(cell.file));
}

static inline struct cell cell__node(s32 node)
{
    return node < 0 ? (struct cell){0} : cell__number(node);
}

/* Sees each row of a view before it is grouped, sorted or cut: to search, or to give up early. */
struct row_filter {
    u64 columns; /* a bit for each of the view's columns that it reads */
    bool drops;  /* whether it may leave rows out */
    /* Gets a cell for each column of view__column_at. Returns 1 to keep the row, 0, or -errno. */
    int (*keep)(struct row_filter *row_filter, u32 host, const struct cell *cells);
};

/*
 * Lists of columns are separated by commas. NULL and 0 ask for the view's default. `columns` may
 * also be "all", or begin with + to add to the default.
 */
struct query {
    struct session *session;
    struct filter filter;
    const char *columns, *group_by;
    const char *sort; /* quantities descend and the rest ascend, unless a name has a + or - */
    u64 limit;        /* 0 for all rows */
    s64 interval_ns;
    bool has_limit;    /* the user gave `limit`, perhaps as 0 */
    bool brief;        /* the default columns are the view's text_columns */
    bool only_columns; /* `columns` is all: several results add no host to it */
    bool any_order;    /* the rows need not be in the view's order, which may be quicker */
    bool with_private; /* `columns` may name private columns, as view__each lets it */
    struct row_filter *row_filter; /* or NULL */
};

/* Takes the rows of a view, and groups, sorts and cuts them as the query says. */
struct rows;

/* One cell for each of the view's columns. Returns 0 to go on, 1 if it has enough, or -errno. */
int rows__add(struct rows *rows, u32 host, const struct cell *cells);
/* The same, with a cell for each of the view's private columns too. */
int rows__add_private(struct rows *rows, u32 host, const struct cell *cells,
                      const struct cell *private_cells);
/* Whether rows are grouped, and by no column that is summed, so that one can come in shares. */
bool rows__takes_shares(const struct rows *rows);
/* Only a row's first share counts in the column `rows`. */
int rows__add_share(struct rows *rows, u32 host, const struct cell *cells,
                    const struct cell *private_cells, bool first);
/* Whether anything reads this column, so that a costly one can be left unknown. */
bool rows__wants(const struct rows *rows, size_t column);
bool rows__wants_any(const struct rows *rows, size_t first, size_t end);
/* Whether anything reads a user stack or its blamed frame, or filters by it. */
bool rows__wants_code(const struct rows *rows);
bool rows__wants_private(const struct rows *rows, size_t column);
/*
 * The keys (query/groups.h) of `title`, `directory`, `container`, `pod` and `namespace`, if the
 * user named them. A view that sums adds them to its own; without them, a sum shows the title or
 * directory of one of its parts.
 */
u32 rows__finer_keys(const struct rows *rows);
/*
 * For a view that keeps containers apart: shows them even where it hides `process`. Text gains
 * `container` and `pod` if `seen` has their keys. Call before the first row.
 */
void rows__show_containers(struct rows *rows, u32 seen);
/* How many rows are needed if they come in the view's own order; 0 for all. */
u64 rows__needed(const struct rows *rows);
/* Leaves a column out unless the user names it. Call before the first row. */
void rows__hide(struct rows *rows, size_t column);
/* A sentence for people, such as "not available: no uncore PMU". It is never a row. */
void rows__remark(struct rows *rows, const char *format, ...) PRINTF_LIKE(2, 3);

#define ESTIMATES_REMARK                                                                           \
    "Sums by stack are estimates: past --max-cost, monitor sampled the stacks of quick I/O."

/* Tells why a part of the result is missing, if it is. */
static inline void remark_unavailable(const struct query *query, struct rows *rows,
                                      const char *topic)
{
    const char *reason = session__unavailable(query->session, topic);

    if (reason)
        rows__remark(rows, "%s: not available: %s", topic, reason);
}

/* The questions that views answer, in the order in which they are listed; catalog.c words them. */
enum view_rank {
    VIEWS_FIRST = 100,
    VIEWS_DISKS = 200,
    VIEWS_ORIGINS = 300,
    VIEWS_CALLS = 400,
    VIEWS_THREADS = 500,
    VIEWS_CPU = 600,
    VIEWS_TIME = 700,
    VIEWS_RANKS = 800,
    VIEWS_PLATFORM = 900,
};

struct view {
    const char *name, *help;
    u32 rank; /* an enum view_rank, plus its place among that question's views */
    const struct column *columns;
    size_t column_count;
    size_t late_count; /* its last columns follow the derived ones, which keep their place in CSV */
    /* What front ends need and users do not, such as a row's identity. No list shows these. */
    const struct column *private_columns;
    size_t private_count;
    const char *text_columns; /* the default of text output; NULL for all */
    const char *grid_columns; /* those of `platio view`, the most telling first; NULL as for text */
    const char *page_columns; /* what the page lists about a row, beside what it draws */
    const char *trace_columns; /* what a row's slice carries in an exported timeline */
    const char *sort;          /* the default order; NULL where `fill` gives rows in order */
    u32 filters;               /* the enum filter_kind values that it honours; others are refused */
    bool has_intervals;        /* `fill` reads query->interval_ns */
    bool is_plain;             /* its columns may mean anything, so none is derived from them */
    bool estimates;            /* its sums make up for stacks that were not sampled */
    const char *unit_column;   /* rows that differ in it are never folded together; or NULL */
    /* Set where `fill` reads query->group_by itself. Negative, with a message, for a wrong list. */
    int (*parse_groups)(const char *group_by);
    /* May return what rows__add returned. */
    int (*fill)(const struct query *query, struct rows *rows);
};

/* Ends with NULL. */
extern const struct view *const view_table[];
