/* What to call a frame, and which frame of a stack to blame. */
#include <fnmatch.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "base/pool.h"
#include "query/blame.h"

static const char *const runtime_modules[] = {
    "libc.",  "libc-",       "libpthread", "librt",  "libstdc++", "libc++",      "libgcc_s",
    "ld-",    "libaio.",     "liburing",   "[vdso]", "[kernel]",  "libgfortran", "libplatio",
    "libmpi", "libopen-pal", "libmca_",    "mca_",   NULL,
};

/* Runtime code that is inlined or linked statically lies in the program's own module. */
static const char *const runtime_sources[] = {
    "/usr/include/", "/rustc/", "/usr/src/rustc", "../sysdeps/", NULL,
};

static const char *const runtime_prefixes[] = {
    "__libc_",  "__GI_",     "_IO_",     "__syscall",   "__internal_syscall",
    "__memcpy", "__memmove", "__memset", "__io_uring_", "io_uring_",
    "std::",    "<std::",    "core::",   "syscall.",    "runtime.",
    "runtime/", "internal/", "os.",      "io.",         "bufio.",
    NULL,
};

static const char *const runtime_functions[] = {
    "read",   "write",   "pread",   "pwrite",    "pread64",      "pwrite64",  "readv", "writev",
    "preadv", "pwritev", "preadv2", "pwritev2",  "preadv64",     "pwritev64", "fsync", "fdatasync",
    "msync",  "sync",    "syncfs",  "syscall",   "open",         "open64",    "close", "fread",
    "fwrite", "fflush",  "fclose",  "io_submit", "new_do_write", NULL,
};

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    for (; text && *prefixes; prefixes++) {
        if (*text == **prefixes && !strncmp(text, *prefixes, strlen(*prefixes)))
            return true;
    }
    return false;
}

static bool is_runtime(const struct frame_record *frame)
{
    const char *function = frame->function ? frame->function : "";

    if (starts_with_any(frame->module ? basename(frame->module) : NULL, runtime_modules) ||
        starts_with_any(frame->source, runtime_sources) ||
        starts_with_any(function, runtime_prefixes))
        return true;
    /* A function with a source line is the program's own, whatever it is called. */
    for (const char *const *name = runtime_functions; !frame->line && *name; name++) {
        if (!strcmp(function + strspn(function, "_"), *name))
            return true;
    }
    return false;
}

static struct globs {
    const char *const *items;
    size_t count;
} skipped, owned;

void blame__set_globs(const char *const *skip, size_t skip_count, const char *const *own,
                      size_t own_count)
{
    skipped = (struct globs){skip, skip_count};
    owned = (struct globs){own, own_count};
}

static bool matches(const struct globs *globs, const struct frame_record *frame)
{
    const char *texts[] = {frame->function, frame->module, basename(frame->module), frame->source,
                           basename(frame->source)};

    for (size_t i = 0; i < globs->count * ARRAY_SIZE(texts); i++) {
        if (!fnmatch(globs->items[i / ARRAY_SIZE(texts)], texts[i % ARRAY_SIZE(texts)], 0))
            return true;
    }
    return false;
}

const struct frame_record *stack__site(const struct stack *stack)
{
    if (!stack || !stack->depth)
        return NULL;
    for (size_t i = 0; owned.count && i < stack->depth; i++) {
        if (matches(&owned, stack->frames[i]) && !matches(&skipped, stack->frames[i]))
            return stack->frames[i];
    }
    for (size_t i = 0; i < stack->depth; i++) {
        if (!is_runtime(stack->frames[i]) && !matches(&skipped, stack->frames[i]))
            return stack->frames[i];
    }
    return stack->frames[0];
}

/* Few frames lack a symbol and are ever shown, so their names are made on demand, and kept. */
const char *frame__name(const struct frame_record *frame)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct pool names;
    char text[320];

    if (frame && frame->function && *frame->function)
        return frame->function;
    if (!frame || !frame->module || !*frame->module)
        return "unknown";
    if (!frame->address)
        return basename(frame->module);
    snprintf(text, sizeof(text), "%.255s+0x%llx", basename(frame->module), frame->address);
    pthread_mutex_lock(&lock);
    const char *name = pool__text(&names, text);

    pthread_mutex_unlock(&lock);
    return name ? name : basename(frame->module);
}

const char *stack__why_cut(const struct stack *stack)
{
    static const char *const reasons[] = {
        [STACK_COMPLETE] = NULL,
        [STACK_TOO_DEEP] = "it is deeper than the limit",
        [STACK_NO_UNWIND_INFO] = "the code has no unwind information",
        [STACK_UNREADABLE] = "its memory could not be read",
        [STACK_UNKNOWN_CODE] = "it leads outside every known mapping",
        [STACK_SHED] = "it was given up under load",
        [STACK_32_BIT] = "the program is a 32-bit one",
        [STACK_UNKNOWN_RUNTIME] = "the frames of its runtime could not be read",
    };

    return (size_t)stack->end < ARRAY_SIZE(reasons) ? reasons[stack->end] : "the cause is unknown";
}
