/* The `hotspots` view. */
#include <stdio.h>

#include "sampling/report/cells.h"
#include "sampling/report/hotspots.h"

enum {
    SELF_PCT,
    TOTAL_PCT,
    SELF_NS,
    TOTAL_NS,
    SAMPLES,
    TOTAL_SAMPLES,
    VALUE,
    TOTAL_VALUE,
    EVENT,
    IPC,
    CACHE_MISSES,
    PID,
    TID,
    PROCESS,
    THREAD,
    FUNCTION,
    SOURCE,
    LINE,
    LAST_LINE,
    DEPTH,
    LOOP,
    PARENT_LOOP,
    MODULE,
    STACK,
    STACK_COMPLETE_COLUMN,
    KERNEL_STACK,
    STACK_NOTE,
    LANGUAGE,
    COLUMNS
};

static const struct column columns[COLUMNS] = {
    [SELF_PCT] = {"self_pct", COLUMN_PERCENT, FOLD_SUM, "its own share of the event"},
    [TOTAL_PCT] = {"total_pct", COLUMN_PERCENT, FOLD_DROP, "with what it calls, and inner loops"},
    [SELF_NS] = {"self_ns", COLUMN_DURATION, FOLD_SUM, "its own CPU time"},
    [TOTAL_NS] = {"total_ns", COLUMN_DURATION, FOLD_DROP, "with what it calls, and inner loops"},
    [SAMPLES] = {"samples", COLUMN_COUNT, FOLD_SUM, "samples in its own code"},
    [TOTAL_SAMPLES] = {"total_samples", COLUMN_COUNT, FOLD_DROP, "samples with it on the stack"},
    [VALUE] = {"value", COLUMN_COUNT, FOLD_SUM, "the events that its own samples stand for"},
    [TOTAL_VALUE] = {"total_value", COLUMN_COUNT, FOLD_DROP, "those of total_samples"},
    [EVENT] = {"event", COLUMN_TEXT, FOLD_DROP, "what was sampled"},
    [IPC] = {"ipc", COLUMN_REAL, FOLD_DROP, "instructions per cycle in its own code"},
    [CACHE_MISSES] = {"cache_misses", COLUMN_COUNT, FOLD_SUM, "in its own code"},
    [PID] = {"pid", COLUMN_NUMBER, FOLD_DROP, "with --group-by process or thread"},
    [TID] = {"tid", COLUMN_NUMBER, FOLD_DROP, "with --group-by thread"},
    [PROCESS] = {"process", COLUMN_TEXT, FOLD_DROP, "the process's name"},
    [THREAD] = {"thread", COLUMN_TEXT, FOLD_DROP, "the thread's name"},
    [FUNCTION] = {"function", COLUMN_TEXT, FOLD_DROP, "its name, or module+offset"},
    [SOURCE] = {"source", COLUMN_PATH, FOLD_DROP, "the source file"},
    [LINE] = {"line", COLUMN_NUMBER, FOLD_DROP, "with --group-by line; or a loop's first line"},
    [LAST_LINE] = {"last_line", COLUMN_NUMBER, FOLD_DROP, "a loop's last line"},
    [DEPTH] = {"depth", COLUMN_NUMBER, FOLD_DROP, "1 for an outermost loop; 0 outside all loops"},
    [LOOP] = {"loop", COLUMN_TEXT, FOLD_DROP, "with --group-by loop: the address of its entry"},
    [PARENT_LOOP] = {"parent_loop", COLUMN_TEXT, FOLD_DROP, "that of the loop around it"},
    [MODULE] = {"module", COLUMN_PATH, FOLD_DROP, "the program or library"},
    [STACK] = {"stack", COLUMN_STACK, FOLD_DROP, "with --group-by stack: the user frames"},
    [STACK_COMPLETE_COLUMN] = {"stack_complete", COLUMN_BOOL, FOLD_DROP,
                               "whether it reaches the start of its thread"},
    [KERNEL_STACK] = {"kernel_stack", COLUMN_STACK, FOLD_DROP, "the kernel's frames above them"},
    [STACK_NOTE] = {"stack_note", COLUMN_TEXT, FOLD_DROP, "why the user stack is incomplete"},
    [LANGUAGE] = {"language", COLUMN_TEXT, FOLD_DROP, "the function's: native, python or java"},
};

#define BY_CODE (BY_FUNCTION | BY_SYMBOL | BY_LINE | BY_LOOP | BY_STACK)

/* The keys that give a column a value; 0 for any. */
static const u32 needs[COLUMNS] = {
    [PID] = BY_PROCESS | BY_THREAD,
    [TID] = BY_THREAD,
    [PROCESS] = BY_PROCESS | BY_THREAD | BY_TITLE,
    [THREAD] = BY_THREAD,
    [FUNCTION] = BY_CODE,
    [SOURCE] = BY_CODE,
    [LINE] = BY_LINE | BY_LOOP,
    [LAST_LINE] = BY_LOOP,
    [DEPTH] = BY_LOOP,
    [LOOP] = BY_LOOP,
    [PARENT_LOOP] = BY_LOOP,
    [MODULE] = BY_CODE | BY_MODULE,
    [STACK] = BY_STACK,
    [STACK_COMPLETE_COLUMN] = BY_STACK,
    [KERNEL_STACK] = BY_STACK,
    [STACK_NOTE] = BY_STACK,
    [LANGUAGE] = BY_CODE,
};

static bool has_value(u32 keys, size_t column)
{
    return !needs[column] || needs[column] & keys;
}

/* Text has room only for the columns that tell rows apart. */
static void hide_for_text(struct rows *rows, const struct hotspots *hotspots)
{
    const struct profile *profile = &hotspots->profile;
    bool timed = false;

    vec_each(event, &profile->events)
        timed |= event->ns_per > 0;
    const bool hidden[COLUMNS] = {
        [TOTAL_PCT] = !(hotspots->keys & BY_FRAME),
        [SELF_NS] = !timed,
        [EVENT] = count_sampled_events(profile, hotspots->keys & BY_EVENT) < 2,
        [IPC] = !profile__measure(profile, 0, MEASURE_INSTRUCTIONS),
        [CACHE_MISSES] = !profile__measure(profile, 0, MEASURE_CACHE_MISSES),
        [FUNCTION] = !has_value(hotspots->keys, FUNCTION),
        [SOURCE] = !(hotspots->keys & (BY_LINE | BY_LOOP)),
        [MODULE] = !(hotspots->keys & (BY_FUNCTION | BY_SYMBOL | BY_MODULE)),
    };

    for (size_t column = 0; column < COLUMNS; column++) {
        if (hidden[column])
            rows__hide(rows, column);
    }
}

static struct cell cell__address(char text[static 20], const struct loop *loop)
{
    snprintf(text, 20, "0x%llx", loop ? loop->record.address : 0);
    return cell__text(loop ? text : NULL);
}

static int add_row(struct rows *rows, const struct hotspots *hotspots,
                   const struct hotspot *hotspot)
{
    const struct profile_entry *entry = hotspot->entry;
    const struct profile_event *event = entry->event;
    const struct frame_record *frame = hotspot->frame;
    const struct loop *loop = hotspot->loop;
    bool by_loop = hotspots->keys & BY_LOOP;
    char address[20], parent_address[20];
    struct cell cells[COLUMNS] = {
        [SELF_PCT] = cell__event_share(event, hotspot->self),
        [TOTAL_PCT] = cell__event_share(event, hotspot->total),
        [SELF_NS] = cell__event_time(event, hotspot->self),
        [TOTAL_NS] = cell__event_time(event, hotspot->total),
        [SAMPLES] = cell__number((s64)hotspot->samples),
        [TOTAL_SAMPLES] = cell__number((s64)hotspot->total_samples),
        [VALUE] = cell__rounded(hotspot->self),
        [TOTAL_VALUE] = cell__rounded(hotspot->total),
        [EVENT] = cell__text(event->record.name),
        [IPC] = cell__real(hotspots__ipc(hotspots, hotspot)),
        [CACHE_MISSES] = cell__rounded(hotspots__measure(hotspots, hotspot, MEASURE_CACHE_MISSES)),
        [PID] = cell__pid(entry->task),
        [TID] = cell__tid(entry->task),
        [PROCESS] = cell__process(entry->task),
        [THREAD] = cell__text(entry->task->thread),
        [FUNCTION] = cell__text(frame__name(frame)),
        [SOURCE] = cell__text(loop    ? loop->record.source
                              : frame ? frame->source
                                      : NULL),
        [LINE] = cell__line(loop                ? loop->record.first_line
                            : frame && !by_loop ? frame->line
                                                : 0),
        [LAST_LINE] = cell__line(loop ? loop->record.last_line : 0),
        [LOOP] = cell__address(address, loop),
        [PARENT_LOOP] = cell__address(parent_address, loop ? loop->parent : NULL),
        [MODULE] = cell__text(frame ? frame->module : NULL),
        [STACK] = cell__stack(entry->stack),
        [KERNEL_STACK] = cell__stack(entry->kernel_stack),
        [STACK_NOTE] = cell__text(entry->stack ? stack__why_cut(entry->stack) : NULL),
        [LANGUAGE] = cell__text(frame ? frame__language(frame) : NULL),
    };

    /* Loops are found only in user code that a symbol covers. */
    if (loop || (frame && frame->address && *frame->function))
        cells[DEPTH] = cell__number(loop ? loop->depth : 0);
    if (entry->stack)
        cells[STACK_COMPLETE_COLUMN] = cell__number(entry->stack->end == STACK_COMPLETE);
    for (size_t column = 0; column < COLUMNS; column++) {
        if (!has_value(hotspots->keys, column))
            cells[column] = (struct cell){0};
    }
    return rows__add(rows, event->host, cells);
}

static int fill(const struct query *query, struct rows *rows)
{
    int keys = hotspots__parse_keys(query->group_by);
    struct hotspots hotspots;

    if (keys < 0)
        return keys;
    if (has_value(keys, PROCESS))
        keys |= (int)rows__finer_keys(rows);
    int err = hotspots__sum(&hotspots, query->session, &query->filter, keys);

    for (size_t column = 0; column < COLUMNS; column++) {
        if (!has_value(keys, column) && column != FUNCTION && (column != MODULE || query->brief))
            rows__hide(rows, column);
    }
    if (query->brief)
        hide_for_text(rows, &hotspots);
    remark_on_samples(query, rows, &hotspots.profile);
    if (keys & BY_LOOP)
        remark_unavailable(query, rows, LOOPS_TOPIC);
    vec_each(hotspot, &hotspots.shown)
        err = err ? err : add_row(rows, &hotspots, *hotspot);
    hotspots__free(&hotspots);
    return err;
}

const struct view hotspots_view = {
    .name = "hotspots",
    .rank = VIEWS_CPU,
    .help = "CPU samples by function, or by symbol, line, loop, module, process, thread or stack",
    .columns = columns,
    .column_count = COLUMNS,
    .text_columns = "self_pct,total_pct,self_ns,samples,event,ipc,cache_misses,pid,tid,process,"
                    "thread,function,source,line,last_line,depth,module,stack",
    .filters = SAMPLE_FILTERS,
    .parse_groups = hotspots__parse_keys,
    .fill = fill,
};
