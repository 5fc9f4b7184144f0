#include "sampling/record/loop_writer.h"

#include <string.h>

#include "base/pool.h"
#include "result/records/core.h"
#include "result/records/samples.h"
#include "result/writer.h"
#include "sampling/record/loop_forest.h"

/* In a function with more instructions in loops than this, not each one's line is looked up. */
#define MOST_LOOKUPS 4096
/* Lines of an inlined loop that lie further apart belong to other inlined functions. */
#define WIDEST_GAP 8
#define MOST_KEPT_LINES 24

struct loop_writer {
    struct writer *writer;
    struct stacks *stacks;
    struct disassembler *disassembler;

    /* Of the function in hand. */
    instruction_list code;
    struct loop_forest forest;
    struct pool sources;            /* so that the pointers of lines compare */
    VEC(struct stacks_lines) lines; /* for each instruction */
    VEC(u32) members;               /* of one loop */
    VEC(u64) ids, ranges;
};

static struct stacks_lines look_up(struct loop_writer *self, const struct stacks_function *function,
                                   u64 address)
{
    struct stacks_lines lines = stacks__lines_at(function, address);

    if (!lines.outer.source)
        return (struct stacks_lines){0};
    lines.outer.source = pool__text(&self->sources, lines.outer.source);
    if (lines.inner.source)
        lines.inner.source = pool__text(&self->sources, lines.inner.source);
    return lines;
}

static int look_up_lines(struct loop_writer *self, const struct stacks_function *function)
{
    size_t looping = 0;

    vec_each(loop, &self->forest.innermost)
        looping += *loop != NO_LOOP;
    self->lines.count = 0;
    for (size_t i = 0; i < self->code.count; i++) {
        const struct instruction *instruction = &self->code.items[i];
        struct stacks_lines lines = {0};

        if (self->forest.innermost.items[i] != NO_LOOP && instruction->step != STEP_PADDING &&
            (i % (looping / MOST_LOOKUPS + 1) == 0 || instruction->step == STEP_BRANCH))
            lines = look_up(self, function, instruction->address);
        if (vec_push(&self->lines, lines))
            return -ENOMEM;
    }
    return 0;
}

static bool same_line(struct stacks_line a, struct stacks_line b)
{
    return a.source == b.source && a.number == b.number;
}

/* The lines of the branch that repeats the loop; else of its last instruction that has any. */
static struct stacks_lines closing_lines(const struct loop_writer *self, u64 entry)
{
    struct stacks_lines found = {0};
    bool closes = false;

    vec_each(member, &self->members) {
        const struct instruction *instruction = &self->code.items[*member];
        bool repeats =
            instruction->step == STEP_BRANCH &&
            (instruction->target == entry || instruction->address + instruction->size == entry);

        if (self->lines.items[*member].outer.source && (repeats || !closes)) {
            found = self->lines.items[*member];
            closes = repeats;
        }
    }
    return found;
}

/* Whether the whole loop came from one inlined call, but for a few moved instructions. */
static bool is_inlined(const struct loop_writer *self, struct stacks_lines closing)
{
    size_t known = 0, inlined = 0;

    vec_each(member, &self->members) {
        const struct stacks_lines *lines = &self->lines.items[*member];

        known += lines->outer.source != NULL;
        inlined += same_line(lines->outer, closing.outer) && !same_line(lines->inner, lines->outer);
    }
    return !same_line(closing.inner, closing.outer) && inlined * 10 >= known * 9;
}

static void find_line_range(const struct loop_writer *self, struct loop_record *record)
{
    struct stacks_lines closing = closing_lines(self, record->address);
    bool inlined = is_inlined(self, closing);
    struct stacks_line start = inlined ? closing.inner : closing.outer;

    record->source = start.source;
    record->first_line = record->last_line = start.number;
    for (bool grown = start.source; grown;) {
        grown = false;
        vec_each(member, &self->members) {
            const struct stacks_lines *lines = &self->lines.items[*member];
            struct stacks_line line = inlined ? lines->inner : lines->outer;

            if (line.source != start.source ||
                (inlined && (line.number + WIDEST_GAP < record->first_line ||
                             line.number > record->last_line + WIDEST_GAP)))
                continue;
            grown |= line.number < record->first_line || line.number > record->last_line;
            record->first_line = MIN(record->first_line, line.number);
            record->last_line = MAX(record->last_line, line.number);
        }
    }
}

static int list_members(struct loop_writer *self, int loop)
{
    int err = 0;

    self->members.count = self->ranges.count = 0;
    for (u32 i = 0; !err && i < self->code.count; i++) {
        const struct instruction *instruction = &self->code.items[i];
        u64 range[] = {instruction->address, instruction->address + instruction->size};

        if (!loop_forest__holds(&self->forest, loop, i))
            continue;
        if (self->ranges.count && self->ranges.items[self->ranges.count - 1] == range[0])
            self->ranges.items[self->ranges.count - 1] = range[1];
        else
            err = vec_append(&self->ranges, range, ARRAY_SIZE(range));
        err = err ? err : vec_push(&self->members, i);
    }
    return err;
}

static int write_loop(struct loop_writer *self, const struct stacks_function *function, int loop)
{
    const struct natural_loop *found = &self->forest.loops.items[loop];
    int err = list_members(self, loop);
    struct loop_record record = {
        .id = self->ids.items[loop] = writer__new_id(self->writer),
        .parent = found->parent == NO_LOOP ? 0 : self->ids.items[found->parent],
        .function = function->name,
        .module = function->module,
        .address = self->code.items[found->entry].address,
        .ranges = {self->ranges.items, self->ranges.count},
    };

    if (err)
        return err;
    find_line_range(self, &record);
    if (record.source && record.last_line - record.first_line < MOST_KEPT_LINES)
        stacks__keep_source(function, record.source, record.first_line, record.last_line);
    writer__add(self->writer, &loop_type, &record);
    return 0;
}

static int write_loops(struct loop_writer *self, const struct stacks_function *function)
{
    int err = disassembler__run(self->disassembler, function->code, function->end - function->start,
                                function->start, &self->code);

    err = err ? err : loop_forest__find(&self->forest, &self->code);
    err = err ? err : look_up_lines(self, function);
    err = err ? err : vec_reserve(&self->ids, self->forest.loops.count + 1);
    for (int loop = (int)self->forest.loops.count; !err && loop-- > 0;)
        err = write_loop(self, function, loop);
    pool__free(&self->sources);
    return err;
}

static void take_function(void *context, const struct stacks_function *function)
{
    struct loop_writer *self = context;

    if (write_loops(self, function))
        record__tally(self->writer, UNEXAMINED_TALLY, 1);
}

int loop_writer__open(struct writer *writer, struct stacks *stacks, bool can_wait,
                      struct loop_writer **result)
{
    struct loop_writer *self = calloc(1, sizeof(*self));

    if (!self)
        return fail_memory();
    self->writer = writer;
    self->stacks = stacks;
    int err = disassembler__open(MACHINE_NATIVE, &self->disassembler)
                  ?: stacks__watch_functions(
                         stacks, &(struct stacks_watcher){take_function, self, can_wait});

    if (err) {
        disassembler__close(self->disassembler);
        free(self);
        return err;
    }
    *result = self;
    return 0;
}

void loop_writer__close(struct loop_writer *self)
{
    if (!self)
        return;
    stacks__finish(self->stacks);
    disassembler__close(self->disassembler);
    vec_free(&self->code);
    loop_forest__free(&self->forest);
    vec_free(&self->lines);
    vec_free(&self->members);
    vec_free(&self->ids);
    vec_free(&self->ranges);
    free(self);
}
