#include "stacks/frames.h"

#include <string.h>

#include "base/pool.h"
#include "result/records/core.h"
#include "result/writer.h"
#include "stacks/kallsyms.h"
#include "stacks/module.h"
#include "stacks/sources.h"

#define CONTEXT_LINES 3
#define MAX_REMEMBERED (1 << 17)
#define MAX_NOTES 32

/* The frames at one place, innermost first. */
struct known {
    u32 first, count;
    bool watched;
};

struct frames {
    struct writer *writer;
    struct sources *sources; /* NULL unless source text is kept */
    struct kallsyms kernel;
    struct idmap known; /* by a hash of the place */
    VEC(u64) known_ids, stack;
    struct pool noted; /* what could not be read of binaries */
    bool noted_kernel;
    u32 era;
    stacks_function_watcher watcher;
    void *context;
};

struct watched_function {
    struct stacks_function function;
    struct frames *frames;
    struct binary *binary;
};

int frames__open(struct writer *writer, const struct stacks_options *options,
                 struct frames **result)
{
    struct frames *frames = calloc(1, sizeof(*frames));

    if (!frames)
        return fail_memory();
    frames->writer = writer;
    frames->known = IDMAP(struct known);
    int err = options->keep_source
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
    sources__close(frames->sources);
    kallsyms__free(&frames->kernel);
    idmap__free(&frames->known);
    vec_free(&frames->known_ids);
    vec_free(&frames->stack);
    pool__free(&frames->noted);
    free(frames);
}

void frames__prepare(struct frames *frames)
{
    kallsyms__read(&frames->kernel);
}

void frames__watch(struct frames *frames, stacks_function_watcher watcher, void *context)
{
    frames->watcher = watcher;
    frames->context = context;
}

static void write_frame(struct frames *frames, struct known *known, struct frame_record *frame)
{
    frame->id = writer__new_id(frames->writer);
    if (!known->count)
        known->first = frames->known_ids.count;
    if (!vec_push(&frames->known_ids, frame->id))
        known->count++;
    writer__add(frames->writer, &frame_type, frame);
}

static void note_problems(struct frames *frames, struct binary *binary)
{
    for (const char *problem; (problem = module__next_problem(binary));) {
        size_t noted = pool__count(&frames->noted);

        if (pool__find(&frames->noted, problem, strlen(problem)) >= 0)
            continue;
        if (noted < MAX_NOTES && pool__text(&frames->noted, problem))
            record__note(frames->writer, NOTE_WARNING, "stacks", "%s", problem);
        else
            record__tally(frames->writer, "further_symbol_warnings", 1);
    }
}

void frames__end_batch(struct frames *frames, struct binary *binary)
{
    note_problems(frames, binary);
    module__end_batch(binary);
}

static void describe(struct frames *frames, const struct place *place, struct known *known)
{
    struct binary *binary = place->binary;
    struct code_place found;

    module__find(binary, place->offset, &found);
    for (size_t i = 0; i < found.count; i++) {
        const struct code_frame *frame = &found.frames[i];

        write_frame(frames, known,
                    &(struct frame_record){.function = frame->function,
                                           .module = binary->path,
                                           .address = found.address,
                                           .source = frame->source,
                                           .line = frame->line,
                                           .inlined = i + 1 < found.count});
        if (frames->sources && frame->source && frame->line)
            sources__keep(frames->sources, binary, frame->source, &frame->check,
                          frame->line - MIN(frame->line, CONTEXT_LINES),
                          frame->line + CONTEXT_LINES);
    }
}

static void tell_watcher(struct frames *frames, const struct place *place, u64 frame)
{
    struct code_place found;

    if (!module__find(place->binary, place->offset, &found))
        return;
    u8 *code = module__read_code(place->binary, found.start, found.end);
    char *name = strdup(found.frames[found.count - 1].function);
    struct watched_function watched = {
        {frame, found.address, name, place->binary->path, found.start, found.end, code},
        frames,
        place->binary,
    };

    if (code && name)
        frames->watcher(frames->context, &watched.function);
    else if (found.start != found.end)
        record__tally(frames->writer, "unexamined_functions", 1);
    free(code);
    free(name);
}

static void push_known(struct frames *frames, const struct known *known)
{
    if (known->count)
        (void)vec_append(&frames->stack, frames->known_ids.items + known->first, known->count);
}

static void push_user_frames(struct frames *frames, const struct place *place, bool innermost)
{
    u64 key = hash_add(place->binary->key, place->offset);
    struct code_place found;

    /* A runtime may put another function at the same address. */
    if (place->binary->generated && module__find(place->binary, place->offset, &found))
        key = hash_add(key, hash_bytes(found.frames[0].function, strlen(found.frames[0].function)));
    struct known *known = idmap__put(&frames->known, key);

    if (!known)
        return;
    if (!known->count)
        describe(frames, place, known);
    push_known(frames, known);
    if (innermost && frames->watcher && known->count && !known->watched) {
        known->watched = true;
        tell_watcher(frames, place, frames->known_ids.items[known->first]);
    }
}

/* But for a sample's first, these are return addresses, which may lie just past their function. */
static struct kernel_symbol kernel_symbol(struct frames *frames, const struct place *places,
                                          size_t index)
{
    return kallsyms__find(&frames->kernel, places[index].offset - (index > 0));
}

static size_t count_tracing_frames(struct frames *frames, const struct place *places, size_t count)
{
    static const char *const prefixes[] = {"bpf_trace_run", "__bpf_trace_", "__traceiter_"};
    const size_t deepest = 6;

    for (size_t i = MIN(count, deepest); i-- > 0;)
        for (size_t j = 0; j < ARRAY_SIZE(prefixes); j++)
            if (!strncmp(kernel_symbol(frames, places, i).name, prefixes[j], strlen(prefixes[j])))
                return i + 1;
    return 0;
}

static void push_kernel_frames(struct frames *frames, const struct place *places, size_t count)
{
    for (size_t i = count_tracing_frames(frames, places, count); i < count; i++) {
        struct kernel_symbol symbol = kernel_symbol(frames, places, i);
        struct known *known = idmap__put(&frames->known, hash_add(0, symbol.start));

        if (!known)
            return;
        if (!known->count)
            write_frame(frames, known,
                        &(struct frame_record){.function = symbol.name, .module = "[kernel]"});
        push_known(frames, known);
    }
    if (!frames->kernel.symbols.count && !frames->noted_kernel) {
        frames->noted_kernel = true;
        record__note(frames->writer, NOTE_UNAVAILABLE, "names of kernel functions",
                     "/proc/kallsyms hides its addresses; that takes CAP_SYSLOG, and "
                     "kernel.kptr_restrict below 2");
    }
}

void frames__write_stack(struct frames *frames, u64 id, const struct place *places, size_t count,
                         enum stack_end end)
{
    if (frames->known.count > MAX_REMEMBERED ||
        writer__has_forgotten(frames->writer, &frame_type, &frames->era)) {
        idmap__free(&frames->known);
        frames->known_ids.count = 0;
    }
    frames->stack.count = 0;
    if (count && !places[0].binary)
        push_kernel_frames(frames, places, count);
    else
        for (size_t i = 0; i < count; i++)
            push_user_frames(frames, &places[i], i == 0);
    writer__add(frames->writer, &stack_type,
                &(struct stack_record){id, {frames->stack.items, frames->stack.count}, end});
}

bool stacks__line_at(const struct stacks_function *function, u64 address, bool outermost,
                     const char **source, u32 *line)
{
    struct code_place found;

    module__find_address(((const struct watched_function *)function)->binary, address, &found);
    *source = found.frames[outermost ? found.count - 1 : 0].source;
    *line = found.frames[outermost ? found.count - 1 : 0].line;
    return *source && *line;
}

void stacks__keep_source(const struct stacks_function *function, const char *source, u32 first,
                         u32 last)
{
    const struct watched_function *watched = (const struct watched_function *)function;

    if (watched->frames->sources)
        sources__keep(watched->frames->sources, watched->binary, source, NULL, first, last);
}
