#include "formats/parquet/stacks.h"

static const struct parquet_column stack_columns[] = {
    {"stack_id", VALUE_INTEGER},
    {"frames", VALUE_INTEGER},
    {"stack", VALUE_TEXT},
};

static const struct parquet_column frame_columns[] = {
    {"stack_id", VALUE_INTEGER},   {"depth", VALUE_INTEGER},       {"function", VALUE_TEXT, true},
    {"module", VALUE_TEXT, true},  {"source", VALUE_TEXT, true},   {"line", VALUE_INTEGER, true},
    {"inlined", VALUE_BOOL, true}, {"language", VALUE_TEXT, true},
};

static u64 add_text(u64 hash, const char *text)
{
    return hash_add(hash, hash_bytes(text, strlen(text)));
}

/* Stored tables hold these ids, so they must not change from one release to the next. */
static s64 hash_stack(const struct stack *stack)
{
    u64 hash = hash_add(1, stack->depth);

    for (size_t i = 0; i < stack->depth; i++) {
        const struct frame_record *frame = stack->frames[i];

        hash = add_text(add_text(add_text(hash, frame__name(frame)), frame->module), frame->source);
        hash = add_text(hash_add(hash, (u64)frame->line << 1 | !!frame->inlined),
                        frame__language(frame));
    }
    return (s64)(hash >> 1 ?: 1);
}

s64 used_stacks__id(struct used_stacks *used, const struct stack *stack)
{
    s64 *id = idmap__put(&used->ids, (uintptr_t)stack);

    if (id && *id)
        return *id;
    const struct stack **known = id ? idmap__put(&used->by_id, *id = hash_stack(stack)) : NULL;

    if (!known)
        return fail_memory();
    *known = stack;
    return *id;
}

/* Keeps the first failure in `*err`. */
static s64 text_value(struct table_file *table, const char *text, int *err)
{
    long number = *text ? row_group__text(&table->rows, text) : VALUE_NULL;

    if (*text && number < 0)
        *err = (int)number;
    return number;
}

/* Outermost first, as flame graphs take it. */
static int add_stack(struct table_file *table, s64 id, const struct stack *stack)
{
    struct buffer text = {0};
    int err = 0;

    for (size_t i = stack->depth; i--;) {
        for (const char *at = frame__name(stack->frames[i]); *at; at++)
            buffer__add_char(&text, *at == ';' ? ':' : *at);
        if (i)
            buffer__add_char(&text, ';');
    }
    const s64 values[] = {id, (s64)stack->depth, text_value(table, buffer__text(&text), &err)};

    err = err ?: text.err;
    buffer__free(&text);
    return err ? err : table_file__add(table, values);
}

static int add_frames(struct table_file *table, s64 id, const struct stack *stack)
{
    int err = 0;

    for (size_t depth = 0; !err && depth < stack->depth; depth++) {
        const struct frame_record *frame = stack->frames[depth];
        const s64 values[] = {
            id,
            (s64)depth,
            text_value(table, frame__name(frame), &err),
            text_value(table, frame->module, &err),
            text_value(table, frame->source, &err),
            frame->line ? (s64)frame->line : VALUE_NULL,
            !!frame->inlined,
            text_value(table, frame__language(frame), &err),
        };

        err = err ? err : table_file__add(table, values);
    }
    return err;
}

static int write_table(const struct used_stacks *used, struct file_place place,
                       const struct parquet_column *columns, size_t count,
                       int (*add)(struct table_file *table, s64 id, const struct stack *stack))
{
    struct table_file *table = calloc(1, sizeof(*table));
    const struct stack **stack;

    if (!table)
        return fail_memory();
    table->place = place;
    table->schema.count = count;
    memcpy(table->schema.columns, columns, count * sizeof(*columns));
    int status = table_file__begin(table);

    idmap_each(stack, &used->by_id)
        status = status ? status : add(table, (s64)idmap__key(stack), *stack);
    status = table_file__finish(table, MIN(status, 0));
    free(table);
    return status;
}

int used_stacks__write(const struct used_stacks *used, struct file_place place)
{
    place.partition.table = STACKS_TABLE;
    int err = write_table(used, place, stack_columns, ARRAY_SIZE(stack_columns), add_stack);

    place.partition.table = FRAMES_TABLE;
    return err ?: write_table(used, place, frame_columns, ARRAY_SIZE(frame_columns), add_frames);
}

void used_stacks__free(struct used_stacks *used)
{
    idmap__free(&used->ids);
    idmap__free(&used->by_id);
}
