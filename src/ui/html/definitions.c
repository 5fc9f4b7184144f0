/* What the page's tables refer to: origins, stacks, frames and lines of source. */
#include "query/blame_code.h"
#include "query/function_names.h"
#include "query/origin_columns.h"
#include "ui/html/page_data.h"

#define CONTEXT_LINES 3
#define TAB_WIDTH 4

static int add_origins(struct page_data *data)
{
    static const char *const names[] = {
        "pid",   "tid",  "process",   "thread", "title",      "role",         "cause",
        "basis", "file", "directory", "stack",  "stack_note", "kernel_stack", NULL,
    };
    struct table table;
    int err = table__name_columns(&table, names);

    for (size_t i = 0; !err && i < data->origins.items.count; i++) {
        const struct origin *origin = data->origins.items.items[i];
        const struct task_record *task = origin->task;
        struct cell own[ORIGIN_COLUMN_COUNT];

        origin__fill(origin, NULL, 0, own);
        const struct cell cells[] = {
            own[ORIGIN_PID],
            own[ORIGIN_TID],
            own[ORIGIN_PROCESS],
            own[ORIGIN_THREAD],
            cell__text(task ? task->title : NULL),
            cell__text(task ? task__role(task) : NULL),
            own[ORIGIN_CAUSE],
            own[ORIGIN_BASIS],
            own[ORIGIN_FILE],
            cell__text(origin->file ? file__directory(origin->file) : NULL),
            own[ORIGIN_STACK],
            own[ORIGIN_STACK_NOTE],
            own[ORIGIN_KERNEL_STACK],
        };

        err = table__add_row(&table, cells);
    }
    page_data__add_table(data, "origins", &table);
    table__free(&table);
    return err;
}

static void add_frame_member(struct page_data *data, const char *name,
                             const struct frame_record *frame)
{
    if (frame)
        buffer__printf(&data->json, ",\"%s\":%lld", name, page_data__frame(data, frame).number);
}

static void add_stacks(struct page_data *data)
{
    page_data__begin_member(data, "stacks");
    buffer__add_char(&data->json, '[');
    for (size_t i = 0; i < data->stacks.items.count; i++) {
        const struct stack *stack = data->stacks.items.items[i];

        buffer__add_text(&data->json, i ? ",{\"frames\":[" : "{\"frames\":[");
        for (size_t at = 0; at < stack->depth; at++) {
            buffer__add_text(&data->json, at ? "," : "");
            buffer__add_number(&data->json, page_data__frame(data, stack->frames[at]).number);
        }
        buffer__add_char(&data->json, ']');
        add_frame_member(data, "site", stack->site);
        add_frame_member(data, "via", stack->via);
        add_frame_member(data, "caller", stack->caller);
        buffer__add_text(&data->json, ",\"cut\":");
        page_data__add_text(data, stack__why_cut(stack));
        buffer__add_char(&data->json, '}');
    }
    buffer__add_char(&data->json, ']');
}

static const char *expand_tabs(struct buffer *out, const char *text)
{
    for (buffer__reset(out); *text; text++) {
        if (*text == '\t')
            buffer__printf(out, "%*s", (int)(TAB_WIDTH - out->size % TAB_WIDTH), "");
        else if (*text != '\r' || text[1])
            buffer__add_char(out, *text);
    }
    return buffer__text(out);
}

static int add_source(struct page_data *data, const struct frame_record *frame, struct table *lines,
                      struct idmap *seen)
{
    u64 path = hash_bytes(frame->source, strlen(frame->source));
    int err = 0;

    for (u64 line = frame->line - MIN(frame->line - 1, CONTEXT_LINES);
         !err && line <= (u64)frame->line + CONTEXT_LINES; line++) {
        const char *text = session__source_line(data->query.session, frame->source, (u32)line);

        if (!text || idmap__find(seen, hash_add(path, line)))
            continue;
        const struct cell cells[] = {cell__text(frame->source), cell__number((s64)line),
                                     cell__text(expand_tabs(&data->scratch, text))};

        err = idmap__put(seen, hash_add(path, line)) ? table__add_row(lines, cells) : fail_memory();
    }
    return err;
}

static int add_frames(struct page_data *data)
{
    static const char *const frame_names[] = {"name",    "long_name", "module",  "source", "line",
                                              "inlined", "language",  "managed", "engine", NULL};
    static const char *const line_names[] = {"source", "line", "text", NULL};
    struct table frames, lines = {0};
    struct idmap seen = IDMAP(bool);
    int err = table__name_columns(&frames, frame_names);

    err = err ? err : table__name_columns(&lines, line_names);
    for (size_t i = 0; !err && i < data->frames.items.count; i++) {
        const struct frame_record *frame = data->frames.items.items[i];
        const char *name = frame__name(frame);

        function__shorten(buffer__reset(&data->scratch), name);
        const char *shortened = buffer__text(&data->scratch);
        const struct cell cells[] = {
            cell__text(shortened),
            cell__text(strcmp(name, shortened) != 0 ? name : NULL),
            cell__text(frame->module),
            cell__text(frame->source),
            frame->line ? cell__number(frame->line) : (struct cell){0},
            cell__number(frame->inlined),
            cell__text(frame__language(frame)),
            cell__number(frame__is_managed(frame)),
            cell__number(frame__is_engine(frame)),
        };

        err = table__add_row(&frames, cells);
        if (!err && frame->line && *frame->source)
            err = add_source(data, frame, &lines, &seen);
    }
    page_data__add_table(data, "frames", &frames);
    page_data__add_table(data, "lines", &lines);
    table__free(&frames);
    table__free(&lines);
    idmap__free(&seen);
    return err;
}

int page_data__add_definitions(struct page_data *data)
{
    int err = add_origins(data);

    add_stacks(data);
    return err ? err : add_frames(data);
}
