#include "stacks/python/interleave.h"

#define INSTRUCTION_BYTES 2
#define PROLOGUE_CALLS 1 /* how deep the evaluator calls before it has a frame, or after */

static bool is_call(const struct python_interleaver *interleaver, const struct raw_frame *frame)
{
    return frame->kind == FRAME_IN_FILE && frame->binary->key == interleaver->binary->key &&
           python_evaluator__holds(&interleaver->build->evaluator, frame->location);
}

size_t python_interleaver__count_calls(const struct python_interleaver *interleaver,
                                       const struct walk *walk)
{
    size_t calls = 0;

    for (size_t i = 0; i < walk->count; i++)
        calls += is_call(interleaver, &walk->frames[i]);
    return calls;
}

static size_t count_entries(const struct python_stack *stack)
{
    size_t entries = 0;

    for (size_t i = 0; i < stack->count; i++)
        entries += stack->frames[i].is_entry != 0;
    return entries;
}

static void add_frame(struct walk *walk, struct raw_frame frame)
{
    if (walk->count < WALK_MAX_FRAMES)
        walk->frames[walk->count++] = frame;
    else
        walk->end = STACK_TOO_DEEP;
}

/* A traceback leaves out a frame that has yet to start, and the interpreter's own that never do. */
static bool has_started(const struct python_frame *frame, const struct python_code *code,
                        unsigned minor)
{
    return minor < 11 || frame->owner == PYTHON_OWNER_GENERATOR ||
           frame->offset >= (s64)code->first_traceable * INSTRUCTION_BYTES;
}

static void add_python_frame(struct python_interleaver *interleaver, struct walk *walk)
{
    static const struct python_code unknown;
    const struct python_frame *frame = &interleaver->stack->frames[interleaver->next];
    struct frame_name *name = &interleaver->names[interleaver->next++];
    const struct python_code *code =
        python_definitions__code(interleaver->definitions, frame->key) ?: &unknown;
    unsigned minor = interleaver->build->layout.minor;

    if (!frame->key || (code != &unknown && !has_started(frame, code, minor)))
        return;
    interleaver->unnamed |= !code->function || !code->source || !code->has_table;
    *name = (struct frame_name){.language = LANGUAGE_PYTHON,
                                .function = code->function ?: "",
                                .source = code->source ?: "",
                                .module = interleaver->binary->path};
    name->key = frame_name__key(name);
    add_frame(walk, (struct raw_frame){FRAME_NAMED, interleaver->generated,
                                       python_code__line(code, minor, frame->offset), name});
}

/* Adds the frames that one call of the evaluator runs or, if it is the last, all that are left. */
static void add_python_frames(struct python_interleaver *interleaver, struct walk *walk, bool all)
{
    const struct python_stack *stack = interleaver->stack;

    while (interleaver->next < stack->count) {
        bool is_entry = stack->frames[interleaver->next].is_entry;

        add_python_frame(interleaver, walk);
        if (is_entry && !all)
            return;
    }
}

/* The two stacks are matched from their innermost ends, since either may lack the other end. */
bool python_interleaver__run(struct python_interleaver *interleaver,
                             const struct python_stack *stack, struct walk *walk)
{
    size_t count = walk->count, calls = python_interleaver__count_calls(interleaver, walk);
    bool whole = walk->end == STACK_COMPLETE;
    bool spare_call = whole && stack->end == STACK_COMPLETE && calls == count_entries(stack) + 1;

    vec__copy(interleaver->native, walk->frames, count * sizeof(*walk->frames));
    interleaver->stack = stack;
    interleaver->next = walk->count = 0;
    interleaver->unnamed = false;
    for (size_t i = 0; i < count; i++) {
        size_t before = walk->count;

        if (is_call(interleaver, &interleaver->native[i])) {
            calls--;
            if (!spare_call || i > PROLOGUE_CALLS)
                add_python_frames(interleaver, walk, whole && !calls);
            spare_call = false;
        }
        if (walk->count == before)
            add_frame(walk, interleaver->native[i]);
        /* What follows did not call the last of these. */
        if (stack->end == STACK_TOO_DEEP && interleaver->next == stack->count)
            break;
    }
    add_python_frames(interleaver, walk, true);
    if (stack->end == STACK_TOO_DEEP)
        walk->end = STACK_TOO_DEEP;
    return stack->end != STACK_UNREADABLE && !interleaver->unnamed;
}
