#include "stacks/hotspot/accesses.h"

#include "base/vec.h"

#define MAX_WAY_BYTES 2048
#define MAX_TRAP_BYTES 256
#define MAX_BRANCHES 8
#define MAX_INSTRUCTIONS (1 << 14)
#define MAX_VISITS 2048

struct instruction {
    u64 start, end, target;
    enum action action;
    bool seen;
};

/* A search against the flow of control. */
struct search {
    struct decoder *decoder;
    VEC(struct instruction) code;
    size_t queue[MAX_VISITS], queued;
    struct checks *checks; /* it stops at these, unless this is NULL */
    bool lost;
};

static u64 scope_at(const struct decoder *decoder, u64 pc)
{
    u64 scope;

    return nmethod__next_described(decoder->vm, decoder->nmethod, pc, &scope) == pc ? scope : 0;
}

/* A check that fails branches to a call of the JVM, whose scope is that of the check. */
static u64 scope_of_trap(struct decoder *decoder, u64 start)
{
    for (u64 at = start; at - start < MAX_TRAP_BYTES;) {
        enum action action = decoder__next(decoder, &at);

        if (action == ACTION_CALL)
            return scope_at(decoder, at);
        if (action >= ACTION_BRANCH)
            break;
    }
    return 0;
}

/* An access that needs no check of its own may have been put before the one that was checked. */
static bool has_rival(struct decoder *decoder, u64 start)
{
    enum direction direction = decoder__direction(decoder);

    for (u64 at = start; at - start < MAX_TRAP_BYTES && !scope_at(decoder, at);) {
        enum action action = decoder__next(decoder, &at);

        if (action == ACTION_RAW_ACCESS && decoder__direction(decoder) == direction)
            return true;
        if (action >= ACTION_BRANCH)
            break;
    }
    return false;
}

u64 accesses__scope_before(struct decoder *decoder, u64 address)
{
    u64 at = nmethod__last_described(decoder->vm, decoder->nmethod, address);
    u64 start = at, scope = scope_at(decoder, at), branches[MAX_BRANCHES];
    size_t count = 0;
    enum action action;

    if (address - at > MAX_WAY_BYTES)
        return 0;
    for (u64 before = at; action = decoder__next(decoder, &at), at <= address; before = at) {
        /* A null check is described at its start, and may read an object's first word. */
        if (action >= ACTION_CALL || (action == ACTION_RAW_ACCESS && before != start))
            scope = count = 0;
        else if (action == ACTION_BRANCH)
            branches[count++ % MAX_BRANCHES] = decoder->target;
    }
    if (action != ACTION_FIELD_ACCESS && action != ACTION_RAW_ACCESS && action != ACTION_CALL)
        return 0;
    if (action != ACTION_CALL && has_rival(decoder, at))
        return 0;
    for (size_t i = 0; i < MIN(count, MAX_BRANCHES); i++) {
        u64 found = scope_of_trap(decoder, branches[(count - 1 - i) % MAX_BRANCHES]);

        if (found)
            return found;
    }
    return count > MAX_BRANCHES ? 0 : scope;
}

/* A computed jump could lead anywhere. The end of the code may be padded with anything. */
static bool read_code(struct search *search)
{
    for (u64 at = search->decoder->nmethod->entry; at < search->decoder->nmethod->stubs;) {
        struct instruction next = {at};

        next.action = decoder__next(search->decoder, &at);
        next.end = at;
        next.target = search->decoder->target;
        if ((next.action == ACTION_JUMP && !next.target) ||
            (at == UINT64_MAX && search->decoder->nmethod->stubs - next.start > 2 * sizeof(u64)) ||
            search->code.count == MAX_INSTRUCTIONS || vec_push(&search->code, next))
            return false;
    }
    return true;
}

/* Of the described place that control passes from `from` to the instruction at `to`, or 0. */
static u64 scope_between(struct decoder *decoder, const struct instruction *from, u64 to)
{
    if (from->action == ACTION_CALL)
        return scope_at(decoder, from->end);
    /* The other side of a branch that closes a loop is what follows the loop, and no check. */
    if (from->action != ACTION_BRANCH || from->target <= from->start)
        return 0;
    return scope_of_trap(decoder, to == from->end ? from->target : from->end);
}

static void go_back(struct search *search, struct instruction *from, u64 to)
{
    struct checks *checks = search->checks;
    u64 scope = checks ? scope_between(search->decoder, from, to) : 0;

    if (scope ? checks->count == MAX_CHECKS : search->queued == MAX_VISITS) {
        search->lost = true;
    } else if (scope) {
        checks->scopes[checks->count++] = scope;
    } else if (!from->seen) {
        from->seen = true;
        search->queue[search->queued++] = from - search->code.items;
    }
}

/* Returns whether it came round to where it began. */
static bool search_from(struct search *search, size_t first)
{
    vec_each(instruction, &search->code)
        instruction->seen = false;
    search->queue[0] = first;
    search->queued = 1;
    for (size_t i = 0; i < search->queued && !search->lost; i++) {
        u64 to = search->code.items[search->queue[i]].start;

        search->lost = search->checks && !search->queue[i];
        vec_each(from, &search->code)
            if (from->target == to || (from->end == to && from->action < ACTION_JUMP))
                go_back(search, from, to);
    }
    return search->code.items[first].seen;
}

bool accesses__checks_before(struct decoder *decoder, u64 address, struct checks *checks)
{
    struct search search = {decoder, .checks = checks};
    bool found = read_code(&search);
    size_t first = 0;

    *checks = (struct checks){0};
    while (first < search.code.count && search.code.items[first].start != address)
        first++;
    if ((found &= first < search.code.count)) {
        checks->unbroken = search_from(&search, first);
        search.checks = NULL;
        found = !search.lost && checks->count && (checks->unbroken || search_from(&search, first));
    }
    vec_free(&search.code);
    return found;
}
