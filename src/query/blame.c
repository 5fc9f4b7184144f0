#include "query/blame.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>

#include "query/blame_code.h"
#include "query/function_names.h"

struct verdict {
    bool decided, thin;
    u8 kind; /* enum code_kind */
};

struct choice {
    struct blame *blame;
    const struct stack *stack;
    bool managed; /* the stack has such frames */
    int err;
};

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

/* From the start of any part of the path, to its end or to that of a directory. */
static bool matches_path(const char *typed, const char *path)
{
    char glob[PATH_MAX];

    /* A shell completes a directory as "./src/". */
    snprintf(glob, sizeof(glob), "%s%s", strncmp(typed, "./", 2) != 0 ? typed : typed + 2,
             *typed && typed[strlen(typed) - 1] == '/' ? "*" : "");
    for (const char *at = path; *at; at += *at == '/' ? 1 : strcspn(at, "/")) {
        if ((at == path || *at != '/') && !fnmatch(glob, at, FNM_LEADING_DIR))
            return true;
    }
    return false;
}

/* With or without its parameters, and with any number of the scopes that it is in. */
static bool matches_function(const char *glob, const char *function)
{
    struct bare_name bare = function__bare(function);

    for (const char *at = bare.text; *at; at += strcspn(at, ":./"), at += strspn(at, ":./")) {
        if (!fnmatch(glob, at, 0))
            return true;
    }
    return *function && !fnmatch(glob, function, 0);
}

static bool matches(const struct globs *globs, const struct frame_record *frame)
{
    for (size_t i = 0; i < globs->count; i++) {
        if (matches_function(globs->items[i], frame->function) ||
            matches_path(globs->items[i], frame->source) ||
            matches_path(globs->items[i], frame->module))
            return true;
    }
    return false;
}

/* A session keeps one copy of each text, and all lines of a function are judged alike. */
static u64 key_of(const struct frame_record *frame)
{
    u64 key = hash_add(frame->language << 1 | !frame->line, (uintptr_t)frame->function << 8);

    return hash_add(hash_add(key, (uintptr_t)frame->module), (uintptr_t)frame->source);
}

static struct verdict verdict_on(struct choice *choice, const struct frame_record *frame)
{
    struct verdict *verdict = idmap__put(&choice->blame->verdicts, key_of(frame));

    if (!verdict) {
        choice->err = fail_memory();
        return (struct verdict){.kind = CODE_SKIPPED};
    }
    if (!verdict->decided) {
        verdict->decided = true;
        verdict->kind = matches(&skipped, frame) ? CODE_SKIPPED
                        : matches(&owned, frame) ? CODE_PREFERRED
                                                 : frame__code_kind(frame);
        verdict->thin = verdict->kind <= CODE_OWN && frame__is_thin_wrapper(frame);
    }
    return *verdict;
}

/* multiprocessing starts a worker with python -c, whose text then looks like the user's. */
static bool starts_worker(const struct stack *stack, size_t place)
{
    if (stack->frames[place]->language != LANGUAGE_PYTHON ||
        strcmp(stack->frames[place]->source, "<string>") != 0)
        return false;
    while (place--) {
        const char *source = stack->frames[place]->source;

        if (stack->frames[place]->language == LANGUAGE_PYTHON)
            return strstr(source, "/multiprocessing/spawn.py") ||
                   strstr(source, "/multiprocessing/forkserver.py");
    }
    return false;
}

static enum code_kind kind_at(struct choice *choice, size_t place)
{
    const struct frame_record *frame = choice->stack->frames[place];
    enum code_kind kind = verdict_on(choice, frame).kind;

    if (!choice->managed || kind == CODE_PREFERRED || kind == CODE_SKIPPED)
        return kind;
    if (!frame__is_managed(frame))
        return CODE_RUNTIME;
    return starts_worker(choice->stack, place) ? CODE_STANDARD : kind;
}

/* The innermost frame of the best kind. Among the preferred ones, it is one with a name. */
static size_t find_site(struct choice *choice)
{
    enum code_kind best = CODE_SKIPPED, enough = owned.count ? CODE_PREFERRED : CODE_OWN;
    size_t site = 0;

    for (size_t place = 0; place < choice->stack->depth; place++) {
        enum code_kind kind = kind_at(choice, place);
        bool named = *choice->stack->frames[place]->function;

        if (kind < best || (kind == best && kind == CODE_PREFERRED && named)) {
            best = kind;
            site = place;
        }
        if (kind == enough && named)
            return place;
    }
    return site;
}

/* A program's I/O layer is known by its innermost function, and a library by its entry. */
static const struct frame_record *find_via(struct choice *choice, size_t site)
{
    const struct frame_record *entry = NULL;

    for (size_t place = 0; place < site; place++) {
        const struct frame_record *frame = choice->stack->frames[place];
        enum code_kind kind = kind_at(choice, place);

        if (kind == CODE_IO_LAYER && *frame->function)
            return frame;
        if ((kind == CODE_PACKAGE || kind == CODE_STANDARD) && *frame->function)
            entry = frame;
    }
    return entry;
}

static const struct frame_record *find_caller(struct choice *choice, size_t site)
{
    for (size_t place = site + 1; place < choice->stack->depth; place++) {
        const struct frame_record *frame = choice->stack->frames[place];

        if (kind_at(choice, place) <= CODE_OWN && *frame->function &&
            !verdict_on(choice, frame).thin)
            return frame;
    }
    return NULL;
}

int blame__choose(struct blame *blame, struct stack *stack)
{
    struct choice choice = {blame, stack};

    blame->verdicts.value_size = sizeof(struct verdict);
    stack->site = stack->via = stack->caller = NULL;
    stack->reaches_own_code = false;
    if (!stack->depth)
        return 0;
    for (size_t place = 0; !choice.managed && place < stack->depth; place++)
        choice.managed = frame__is_managed(stack->frames[place]);
    size_t site = find_site(&choice);

    stack->site = stack->frames[site];
    stack->reaches_own_code =
        kind_at(&choice, site) <= CODE_IO_LAYER && stack->end != STACK_UNKNOWN_RUNTIME;
    if (verdict_on(&choice, stack->site).thin)
        stack->caller = find_caller(&choice, site);
    if (!stack->caller && kind_at(&choice, site) <= CODE_UNNAMED)
        stack->via = find_via(&choice, site);
    return choice.err;
}

void blame__free(struct blame *blame)
{
    idmap__free(&blame->verdicts);
}
