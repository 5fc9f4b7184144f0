/* The table `frames`, and the ids that join it to the stacks of other tables. */
#include "ui/sql/tables.h"

struct stack_scan {
    struct session *session;
    struct stack_numbers *numbers;
    struct rows *rows; /* or NULL */
};

static const struct column columns[] = {
    {"stack_id", COLUMN_NUMBER, FOLD_DROP, "as in the other tables"},
    {"depth", COLUMN_NUMBER, FOLD_DROP, "0 for the innermost frame"},
    {"function", COLUMN_TEXT, FOLD_DROP, "its name, or else its module and offset"},
    {"module", COLUMN_PATH, FOLD_DROP, "the program or library"},
    {"source", COLUMN_PATH, FOLD_DROP, "its source file"},
    {"line", COLUMN_NUMBER, FOLD_DROP, "its source line"},
    {"inlined", COLUMN_BOOL, FOLD_DROP, "whether it was inlined into the next frame"},
    {"language", COLUMN_TEXT, FOLD_DROP, "native, python or java"},
};

static int visit_stack(void *context, const void *record, u32 host)
{
    const struct stack_scan *scan = context;
    const struct stack *stack =
        session__stack(scan->session, ((const struct stack_record *)record)->id);
    struct idmap *known = &scan->numbers->by_address;
    int status = 0;

    if (!stack || idmap__find(known, (uintptr_t)stack))
        return 0;
    s64 *number = idmap__put(known, (uintptr_t)stack);

    if (!number)
        return fail_memory();
    *number = (s64)known->count;
    for (size_t depth = 0; scan->rows && !status && depth < stack->depth; depth++) {
        const struct frame_record *frame = stack->frames[depth];
        const struct cell cells[] = {
            cell__number(*number),
            cell__number((s64)depth),
            cell__text(frame__name(frame)),
            cell__text(frame->module),
            cell__text(frame->source),
            frame->line ? cell__number(frame->line) : (struct cell){0},
            cell__number(frame->inlined),
            cell__text(frame__language(frame)),
        };

        status = rows__add(scan->rows, host, cells);
    }
    return status;
}

static int walk_stacks(struct stack_scan scan)
{
    scan.numbers->by_address.value_size = sizeof(s64);
    return session__scan(scan.session, &stack_type, visit_stack, &scan);
}

int stack_numbers__load(struct stack_numbers *numbers, struct session *session)
{
    int err = numbers->loaded ? 0 : walk_stacks((struct stack_scan){session, numbers});

    numbers->loaded = !err;
    return err;
}

static int fill(const struct query *query, struct rows *rows)
{
    struct stack_numbers numbers = {0};
    int status = walk_stacks((struct stack_scan){query->session, &numbers, rows});

    idmap__free(&numbers.by_address);
    return status;
}

/* Other tables refer to it, so no filter narrows it. */
const struct view frames_view = {
    .name = "frames",
    .help = "each frame of each stack",
    .columns = columns,
    .column_count = ARRAY_SIZE(columns),
    .filters = FILTER_ANY,
    .fill = fill,
};
