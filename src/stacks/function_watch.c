#include "stacks/function_watch.h"

#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/pool.h"
#include "result/records/core.h"

#define MAX_CODE_BYTES (16 << 20)
/* A watcher that can wait gets one part in this many of a CPU, and may save up for so long. */
#define SHARE 200
#define CREDIT_NS NS_PER_S
/* Beyond this much code, nothing more is put off. That bounds the search for loops at the end. */
#define MOST_WAITING_BYTES (1 << 20)

struct watched_function {
    struct stacks_function function; /* owns its name and code */
    struct function_watch *watch;
    struct binary *binary;
    u64 offset;
    enum {
        LINES_UNTRIED,
        LINES_READABLE,
        LINES_UNREADABLE,
    } lines;
};

struct function_watch {
    struct function_watch_parts parts;
    struct idmap seen; /* by a hash of the function */
    VEC(struct watched_function) waiting;
    size_t waiting_bytes;
    s64 due_ns; /* when the time that the watcher took has been earned */
};

struct function_watch *function_watch__new(const struct function_watch_parts *parts)
{
    struct function_watch *watch = malloc(sizeof(*watch));

    if (watch)
        *watch = (struct function_watch){*parts, IDMAP(bool)};
    return watch;
}

static u8 *read_code(struct binary *binary, u64 offset, u64 size)
{
    u8 *code = size <= MAX_CODE_BYTES ? malloc(size) : NULL;
    int fd = code ? mapped_file__open_code(&binary->file, offset, size) : -ENOMEM;
    bool read = fd >= 0 && pread(fd, code, size, (off_t)offset) == (ssize_t)size;

    if (fd >= 0)
        close(fd);
    if (read)
        return code;
    free(code);
    return NULL;
}

static void let_go(struct watched_function *watched)
{
    free((void *)watched->function.name);
    free((void *)watched->function.code);
    binary__release(watched->binary);
}

static void examine(struct watched_function *watched)
{
    const struct stacks_watcher *watcher = &watched->watch->parts.watcher;

    watcher->take(watcher->context, &watched->function);
}

void function_watch__add(struct function_watch *watch, struct binary *binary, u64 offset,
                         const struct code_place *place)
{
    u64 size = place->end - place->start;
    u64 key = hash_add(hash_bytes(binary->path, strlen(binary->path)), place->start);
    bool *seen = size ? idmap__put(&watch->seen, hash_add(key, place->end)) : NULL;

    if (!size || (seen && *seen))
        return;
    /* The code is read at once, since its file may be deleted. */
    struct watched_function watched = {
        {strdup(place->frames[place->count - 1].function), binary->path, place->start, place->end,
         read_code(binary, offset - (place->address - place->start), size)},
        watch,
        binary__hold(binary),
        offset,
    };

    if (!seen || !watched.function.name || !watched.function.code) {
        record__tally(watch->parts.writer, UNEXAMINED_TALLY, 1);
        let_go(&watched);
        return;
    }
    *seen = true;
    if (watch->parts.watcher.can_wait && watch->waiting_bytes + size <= MOST_WAITING_BYTES &&
        mapped_file__is_settled(&binary->file) && !vec_push(&watch->waiting, watched)) {
        watch->waiting_bytes += size;
        return;
    }
    examine(&watched);
    let_go(&watched);
}

bool function_watch__is_behind(const struct function_watch *watch)
{
    return watch && watch->waiting.count;
}

void function_watch__catch_up(struct function_watch *watch, bool all)
{
    size_t done = 0;

    if (!function_watch__is_behind(watch))
        return;
    watch->due_ns = MAX(watch->due_ns, clock__now() - CREDIT_NS);
    while (done < watch->waiting.count && (all || watch->due_ns <= clock__now())) {
        struct watched_function *watched = &watch->waiting.items[done++];
        s64 before_ns = clock__read(CLOCK_THREAD_CPUTIME_ID);

        examine(watched);
        watch->parts.end_batch(watch->parts.context, watched->binary);
        watch->waiting_bytes -= watched->function.end - watched->function.start;
        let_go(watched);
        if (all)
            place_finder__tidy(watch->parts.places, false);
        watch->due_ns += SHARE * (clock__read(CLOCK_THREAD_CPUTIME_ID) - before_ns);
    }
    vec_drop_front(&watch->waiting, done);
}

void function_watch__free(struct function_watch *watch)
{
    if (!watch)
        return;
    vec_each(watched, &watch->waiting)
        let_go(watched);
    vec_free(&watch->waiting);
    idmap__free(&watch->seen);
    free(watch);
}

static struct stacks_line line_of(const struct code_frame *frame)
{
    return frame->source && frame->line ? (struct stacks_line){frame->source, frame->line}
                                        : (struct stacks_line){0};
}

/* The cache may have named the function, so its module is read only if lines are wanted. */
struct stacks_lines stacks__lines_at(const struct stacks_function *function, u64 address)
{
    struct watched_function *watched = (struct watched_function *)function;
    struct code_lines lines = {0};

    if (watched->lines == LINES_UNTRIED) {
        struct code_place place;
        bool found = place_finder__find_in_module(watched->watch->parts.places, watched->binary,
                                                  watched->offset, &place);

        watched->lines = found ? LINES_READABLE : LINES_UNREADABLE;
    }
    if (watched->lines == LINES_READABLE)
        module__find_lines(watched->binary, address, &lines);
    return (struct stacks_lines){line_of(&lines.inner), line_of(&lines.outer)};
}

void stacks__keep_source(const struct stacks_function *function, const char *source, u32 first,
                         u32 last)
{
    const struct watched_function *watched = (const struct watched_function *)function;
    struct sources *sources = watched->watch->parts.sources;

    if (sources)
        sources__keep(sources, watched->binary, source, NULL, first, last);
}
