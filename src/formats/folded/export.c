/* Folded stacks, as flame graph tools read them: "process;outer;inner weight". */
#include <ctype.h>

#include "base/safe.h"
#include "formats/profile.h"

/* The format has no escapes, and reads a number after a space as a second weight. */
static void add_frame(struct buffer *line, const char *name, const char *suffix)
{
    if (line->size)
        buffer__add_char(line, ';');
    size_t start = line->size;

    safe__terminal(line, name, true);
    buffer__add_text(line, suffix);
    size_t end = line->size;

    for (size_t i = start; i < end; i++)
        line->bytes[i] = (char)(line->bytes[i] == ';' ? ':' : line->bytes[i]);
    while (end > start && (isdigit((u8)line->bytes[end - 1]) || line->bytes[end - 1] == '.'))
        end--;
    if (end > start && line->bytes[end - 1] == ' ')
        line->bytes[end - 1] = '_';
}

static void add_stack(struct buffer *line, const struct stack *stack, const char *suffix)
{
    for (size_t i = stack ? stack->depth : 0; i--;)
        add_frame(line, frame__name(stack->frames[i]), suffix);
}

static void fold(struct buffer *line, const struct weighted_stacks *stacks, size_t row)
{
    const char *host = weighted_stacks__text(stacks, row, "host");
    struct stack_gap gap = weighted_stacks__gap(stacks, row);

    if (host)
        add_frame(line, host, "");
    add_frame(line, weighted_stacks__text(stacks, row, "process") ?: "[unknown]", "");
    if (*gap.text)
        add_frame(line, gap.text, "");
    add_stack(line, weighted_stacks__stack(stacks, row, "stack"), "");
    add_stack(line, weighted_stacks__stack(stacks, row, "kernel_stack"), "_[k]");
}

static int write_lines(const struct weighted_stacks *stacks, FILE *stream)
{
    struct buffer line = {0};
    struct pool lines = {0};
    VEC(u64) sums = {0};
    int err = 0;

    for (size_t row = 0; !err && row < stacks->table.row_count; row++) {
        u64 value = weighted_stacks__value(stacks, row, stacks->chosen);

        if (!value)
            continue;
        fold(buffer__reset(&line), stacks, row);
        long number = line.err ? -ENOMEM : pool__add(&lines, line.bytes, line.size);

        if (number >= 0 && (size_t)number < sums.count)
            sums.items[number] += value;
        else
            err = number < 0 ? fail_memory() : vec_push(&sums, value);
    }
    for (size_t i = 0; !err && i < sums.count; i++) {
        buffer__printf(buffer__reset(&line), "%s %llu\n", (const char *)pool__get(&lines, i, NULL),
                       sums.items[i]);
        err = buffer__flush(&line, stream);
    }
    buffer__free(&line);
    pool__free(&lines);
    vec_free(&sums);
    return err;
}

static int export_folded(const struct export_job *job)
{
    struct weighted_stacks stacks;
    int err = weighted_stacks__load(&stacks, job) ?: write_lines(&stacks, job->stream);

    weighted_stacks__free(&stacks);
    return err;
}

const struct exporter folded_exporter = {
    .name = "folded",
    .help = "one line for each stack, for flame graphs",
    .takes = TAKES_METRIC,
    .run = export_folded,
};
