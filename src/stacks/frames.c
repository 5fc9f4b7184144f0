#include "stacks/frames.h"

#include <stdio.h>
#include <string.h>

#include "base/pool.h"
#include "result/held_ids.h"
#include "result/records/core.h"
#include "result/writer.h"
#include "stacks/function_watch.h"
#include "stacks/kallsyms.h"
#include "stacks/late_names.h"
#include "stacks/place_finder.h"
#include "stacks/sources.h"
#include "stacks/unread_runtimes.h"

#define CONTEXT_LINES 3
#define MAX_REMEMBERED (1 << 17)
#define MAX_NOTES 32

/* The frames at one place, innermost first. */
struct known {
    u32 first, count;
    bool watched, named;
    const struct unread_runtime *runtime;
};

struct frames {
    struct writer *writer;
    struct sources *sources; /* NULL unless source text is kept */
    struct place_finder *places;
    struct kallsyms kernel;
    struct idmap known; /* by a hash of the place */
    VEC(u64) known_ids;
    struct named_stack stack;
    struct late_names late;
    /* Even with a perf map, a few stacks have no frame from it. Advice is for when most lack one.
     */
    const struct unread_runtime *unmapped;
    long unmapped_lead;
    struct pool noted; /* what could not be read of binaries */
    bool noted_kernel;
    u32 era;
    _Atomic(struct function_watch *) watch; /* NULL until the main thread sets one */
};

int frames__open(struct writer *writer, const struct stacks_options *options,
                 struct frames **result)
{
    struct frames *frames = calloc(1, sizeof(*frames));

    if (!frames)
        return fail_memory();
    frames->writer = writer;
    frames->known = IDMAP(struct known);
    frames->late = LATE_NAMES;
    frames->places = place_finder__new();
    int err = !frames->places ? fail_memory()
              : options->keep_source
                  ? sources__open(writer, options->uid, options->gid, &frames->sources)
                  : 0;

    if (err)
        frames__close(frames);
    else
        *result = frames;
    return err;
}

void frames__close(struct frames *frames)
{
    if (!frames)
        return;
    function_watch__free(frames->watch);
    sources__close(frames->sources);
    place_finder__free(frames->places);
    kallsyms__free(&frames->kernel);
    idmap__free(&frames->known);
    vec_free(&frames->known_ids);
    named_stack__free(&frames->stack);
    pool__free(&frames->noted);
    free(frames);
}

void frames__prepare(struct frames *frames)
{
    kallsyms__read(&frames->kernel);
}

static void write_frame(struct frames *frames, struct known *known, struct frame_record *frame)
{
    frame->id = writer__new_id(frames->writer);
    if (!known->count)
        known->first = frames->known_ids.count;
    if (!vec_push(&frames->known_ids, frame->id))
        known->count++;
    known->named = *frame->function;
    if (frame->language == LANGUAGE_NATIVE && !known->runtime)
        known->runtime = unread_runtime__of(frame->function);
    writer__add(frames->writer, &frame_type, frame);
}

static void note_once(struct frames *frames, const char *problem)
{
    if (pool__find(&frames->noted, problem, strlen(problem)) >= 0)
        return;
    if (pool__count(&frames->noted) < MAX_NOTES && pool__text(&frames->noted, problem))
        record__note(frames->writer, NOTE_WARNING, "stacks", "%s", problem);
    else
        record__tally(frames->writer, "further_symbol_warnings", 1);
}

static void note_problems(struct frames *frames, struct binary *binary)
{
    for (const char *problem; (problem = module__next_problem(binary));)
        note_once(frames, problem);
}

void frames__end_batch(struct frames *frames, struct binary *binary)
{
    note_problems(frames, binary);
    module__end_batch(binary);
}

static void end_examination(void *frames, struct binary *binary)
{
    frames__end_batch(frames, binary);
}

int frames__watch(struct frames *frames, const struct stacks_watcher *watcher)
{
    frames->watch = function_watch__new(&(struct function_watch_parts){
        *watcher, frames->writer, frames->places, frames->sources, end_examination, frames});
    return frames->watch ? 0 : fail_memory();
}

static void keep_source(struct frames *frames, const struct binary *binary, const char *path,
                        u32 line, const struct source_check *check)
{
    if (frames->sources && path && line)
        sources__keep(frames->sources, binary, path, check, line - MIN(line, CONTEXT_LINES),
                      line + CONTEXT_LINES);
}

/* Writes the functions at one place in a binary's code, with their source text. */
static void write_place(struct frames *frames, struct binary *binary,
                        const struct code_place *place, struct known *known)
{
    for (size_t i = 0; i < place->count; i++) {
        const struct code_frame *frame = &place->frames[i];

        write_frame(frames, known,
                    &(struct frame_record){.function = frame->function,
                                           .module = binary->path,
                                           .address = place->address,
                                           .source = frame->source,
                                           .line = frame->line,
                                           .inlined = i + 1 < place->count});
        keep_source(frames, binary, frame->source, frame->line, &frame->check);
    }
}

/* These write a frame's records unless they have been. NULL when out of memory. */
static struct known *define_in_file(struct frames *frames, const struct raw_frame *raw,
                                    bool innermost)
{
    struct known *known = idmap__put(&frames->known, raw_frame__hash(raw));
    struct code_place place;

    if (!known)
        return NULL;
    bool to_watch = innermost && frames->watch && !known->watched;

    if (!known->count || to_watch)
        place_finder__find(frames->places, raw->binary, raw->location, &place);
    if (!known->count)
        write_place(frames, raw->binary, &place, known);
    if (to_watch)
        function_watch__add(frames->watch, raw->binary, raw->location, &place);
    known->watched |= to_watch;
    return known;
}

/* A runtime may put another function at the same address, so the name is part of the key. */
static struct known *define_generated(struct frames *frames, const struct raw_frame *raw)
{
    struct code_place place;

    module__find_generated(raw->binary, raw->location, &place);
    const char *name = place.frames[0].function;
    struct known *known =
        idmap__put(&frames->known, hash_add(raw_frame__hash(raw), hash_bytes(name, strlen(name))));

    if (known && !known->count)
        write_place(frames, raw->binary, &place, known);
    return known;
}

static struct known *define_named(struct frames *frames, const struct raw_frame *raw)
{
    const struct frame_name *name = raw->name;
    struct known *known = idmap__put(&frames->known, raw_frame__hash(raw));

    if (!known || known->count)
        return known;
    write_frame(frames, known,
                &(struct frame_record){.function = name->function,
                                       .module = name->module,
                                       .source = name->source,
                                       .line = raw->location,
                                       .inlined = raw->inlined,
                                       .language = name->language});
    keep_source(frames, raw->binary, name->source, raw->location, NULL);
    return known;
}

/* But for a sample's first, these are return addresses, which may lie just past their function. */
static struct kernel_symbol kernel_symbol(struct frames *frames, const struct raw_frame *raw,
                                          bool innermost)
{
    return kallsyms__find(&frames->kernel, raw->location - !innermost);
}

static struct known *define_in_kernel(struct frames *frames, const struct raw_frame *raw,
                                      bool innermost)
{
    struct kernel_symbol symbol = kernel_symbol(frames, raw, innermost);
    struct known *known = idmap__put(&frames->known, hash_add(0, symbol.start));

    if (known && !known->count)
        write_frame(frames, known,
                    &(struct frame_record){.function = symbol.name, .module = "[kernel]"});
    if (!frames->kernel.symbols.count && !frames->noted_kernel) {
        frames->noted_kernel = true;
        record__note(frames->writer, NOTE_UNAVAILABLE, "names of kernel functions",
                     "/proc/kallsyms hides its addresses; that takes CAP_SYSLOG, and "
                     "kernel.kptr_restrict below 2");
    }
    return known;
}

static struct known *define(struct frames *frames, const struct raw_frame *raw, bool innermost)
{
    switch (raw->kind) {
    case FRAME_IN_FILE:
        return define_in_file(frames, raw, innermost);
    case FRAME_GENERATED:
        return define_generated(frames, raw);
    case FRAME_NAMED:
        return define_named(frames, raw);
    case FRAME_IN_KERNEL:
        return define_in_kernel(frames, raw, innermost);
    }
    return NULL;
}

static size_t count_tracing_frames(struct frames *frames, const struct raw_frame *raw, size_t count)
{
    static const char *const prefixes[] = {"bpf_trace_run", "__bpf_trace_", "__traceiter_"};
    const size_t deepest = 6;

    for (size_t i = MIN(count, deepest); i-- > 0;)
        for (size_t j = 0; raw[i].kind == FRAME_IN_KERNEL && j < ARRAY_SIZE(prefixes); j++)
            if (!strncmp(kernel_symbol(frames, &raw[i], i == 0).name, prefixes[j],
                         strlen(prefixes[j])))
                return i + 1;
    return 0;
}

static void note_runtime(struct named_stack *stack, const struct known *known, bool generated)
{
    if (known->runtime && (!stack->runtime || known->runtime->hides_frame))
        stack->runtime = known->runtime;
    stack->has_mapped_frame |= generated && known->named;
}

static bool lacks_frames(const struct named_stack *stack)
{
    const struct unread_runtime *runtime = stack->runtime;

    return stack->unnamed.count || (runtime && (runtime->hides_frame || !stack->has_mapped_frame));
}

static void write_stack(struct frames *frames, const struct named_stack *stack)
{
    bool lacking = stack->end == STACK_COMPLETE && lacks_frames(stack);

    writer__add(frames->writer, &stack_type,
                &(struct stack_record){stack->id,
                                       {stack->frames.items, stack->frames.count},
                                       lacking ? STACK_UNKNOWN_RUNTIME : stack->end});
}

static void tell_of_runtime(struct frames *frames, const struct unread_runtime *runtime)
{
    char text[256];

    snprintf(text, sizeof(text),
             "platio cannot read the frames of %s, so its stacks show only native code%s%s",
             runtime->name, runtime->advice ? ": " : "", runtime->advice ?: "");
    note_once(frames, text);
}

static void settle_stack(void *context, struct named_stack *stack)
{
    struct frames *frames = context;
    const struct unread_runtime *runtime = stack->runtime;
    bool lacking = lacks_frames(stack);

    if (runtime && runtime->advice) {
        frames->unmapped = lacking ? runtime : frames->unmapped;
        frames->unmapped_lead += lacking ? 1 : -1;
    } else if (runtime && lacking) {
        tell_of_runtime(frames, runtime);
    } else if (lacking) {
        note_once(frames, "some generated code has no name: no /tmp/perf-PID.map covers it");
    }
}

static void rename_stack(void *context, struct named_stack *stack)
{
    struct frames *frames = context;
    size_t kept = 0;

    vec_each(frame, &stack->unnamed) {
        const struct known *known = define_generated(
            frames, &(struct raw_frame){FRAME_GENERATED, frame->binary, frame->address});

        if (!known || !known->count || !known->named) {
            stack->unnamed.items[kept++] = *frame;
            continue;
        }
        stack->frames.items[frame->index] = frames->known_ids.items[known->first];
        note_runtime(stack, known, true);
        binary__release(frame->binary);
    }
    if (kept == stack->unnamed.count)
        return;
    stack->unnamed.count = kept;
    write_stack(frames, stack);
}

static void forget_if_outdated(struct frames *frames)
{
    bool forgot = writer__has_forgotten(frames->writer, &frame_type, &frames->era);

    if (forgot) {
        struct held_ids held = HELD_IDS;

        late_names__hold(&frames->late, &held);
        writer__hold(frames->writer, &held);
    }
    if (forgot || frames->known.count > MAX_REMEMBERED) {
        idmap__free(&frames->known);
        frames->known_ids.count = 0;
    }
}

bool frames__await_names(const struct frames *frames)
{
    return frames->late.by_binary.count || place_finder__holds_any(frames->places) ||
           function_watch__is_behind(frames->watch);
}

void frames__retry_names(struct frames *frames, bool last)
{
    forget_if_outdated(frames);
    late_names__retry(&frames->late, last,
                      &(struct late_handlers){rename_stack, settle_stack, frames});
    function_watch__catch_up(frames->watch, last);
    place_finder__tidy(frames->places, last);
    if (last && frames->unmapped_lead > 0)
        tell_of_runtime(frames, frames->unmapped);
}

static bool add_frame(struct frames *frames, const struct raw_frame *raw, bool innermost)
{
    const struct known *known = define(frames, raw, innermost);
    struct named_stack *stack = &frames->stack;
    struct unnamed_frame unnamed = {stack->frames.count, raw->binary, raw->location};

    if (!known || !known->count ||
        vec_append(&stack->frames, frames->known_ids.items + known->first, known->count))
        return false;
    note_runtime(stack, known, raw->kind == FRAME_GENERATED);
    return raw->kind != FRAME_GENERATED || known->named || !vec_push(&stack->unnamed, unnamed);
}

void frames__write_stack(struct frames *frames, u64 id, const struct raw_frame *raw, size_t count,
                         enum stack_end end)
{
    struct named_stack *stack = &frames->stack;

    forget_if_outdated(frames);
    *stack = (struct named_stack){id, end, stack->frames, stack->unnamed};
    stack->frames.count = stack->unnamed.count = 0;
    for (size_t i = count_tracing_frames(frames, raw, count); i < count; i++) {
        /* With a frame missing, its callee would seem to be called by the next. */
        if (!add_frame(frames, &raw[i], i == 0)) {
            stack->end = STACK_SHED;
            break;
        }
    }
    write_stack(frames, stack);
    if (!stack->unnamed.count || !late_names__add(&frames->late, stack))
        settle_stack(frames, stack);
}
