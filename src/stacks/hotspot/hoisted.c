#include "stacks/hotspot/hoisted.h"

#include <fnmatch.h>
#include <stdio.h>

#include "stacks/hotspot/bytecode.h"

#define MAX_DEPTH 4
#define MAX_METHODS 64 /* whose bytecode is read for one place */
#define ARRAY_DATA_AT 8

struct search {
    struct methods *methods;
    enum direction direction;
    int methods_read;
};

/* The calls that may have made the access. */
struct suspects {
    bool any;
    size_t count;                        /* of scopes; 0 if they are on several lines */
    struct java_scope scopes[MAX_DEPTH]; /* outermost first */
};

struct callee {
    char name[2 * JAVA_NAME_BYTES]; /* as the caller has it: java/nio/ByteBuffer.get */
    u64 method;                     /* if it can be no other, or 0 */
};

/* The caller frees it. NULL if it cannot be read. */
static u8 *read_bytecode(struct search *search, u64 address, struct bytes *code, u64 *pool)
{
    const struct java_method *method =
        search->methods_read++ < MAX_METHODS ? methods__now(search->methods, address) : NULL;
    u8 *copy = method && method->code_size && method->code_size <= UINT16_MAX
                   ? malloc(method->code_size)
                   : NULL;

    if (copy && vm__read(search->methods->vm, method->code, copy, method->code_size)) {
        *code = bytes__of(copy, method->code_size);
        *pool = method->constants;
        return copy;
    }
    free(copy);
    return NULL;
}

/* Two indexes, of which the first is the lower half. */
static u32 pair_at(struct vm *vm, u64 pool, u16 index)
{
    return vm__number(vm, pool + vm->layout.pool_bytes.at + index * sizeof(u64), sizeof(u32));
}

/* Until 21, a virtual call has its method in the second word, or else a small index. */
static u64 resolved_method(struct vm *vm, u64 entry, enum call_kind kind)
{
    const struct vm_layout *layout = &vm->layout;
    u64 method = vm->version > 21
                     ? vm__pointer(vm, entry)
                     : vm__get(vm, entry, kind == CALL_FIXED ? layout->entry_f1 : layout->entry_f2);

    return method > UINT16_MAX ? method : 0;
}

static bool read_callee(struct methods *methods, u64 pool, const struct bytecode *call,
                        struct callee *callee)
{
    struct vm *vm = methods->vm;
    const struct vm_layout *layout = &vm->layout;
    u64 cache = vm__get(vm, pool, layout->pool_cache);
    u64 entries = vm->version > 21 ? vm__get(vm, cache, layout->cache_entries) + ARRAY_DATA_AT
                                   : cache + layout->cache_bytes.at;
    u64 entry = entries + call->entry * layout->entry_bytes.at;
    u32 reference = pair_at(vm, pool, vm__get(vm, entry, layout->entry_index));
    char class[JAVA_NAME_BYTES], name[JAVA_NAME_BYTES];

    if (!methods__constant(vm, pool, pair_at(vm, pool, reference) >> 16, class) ||
        !methods__constant(vm, pool, (u16)pair_at(vm, pool, reference >> 16), name))
        return false;
    snprintf(callee->name, sizeof(callee->name), "%s.%s", class, name);
    callee->method = call->call == CALL_INTERFACE ? 0 : resolved_method(vm, entry, call->call);
    return true;
}

static bool is_among(const char *name, const char *const *globs)
{
    while (*globs && fnmatch(*globs, name, 0))
        globs++;
    return *globs;
}

static bool is_innocent(const char *name, enum direction direction)
{
    static const char *const loads[] = {"java/nio/*Buffer.get*",
                                        "java/lang/foreign/MemorySegment.get*", NULL};
    static const char *const stores[] = {"java/nio/*Buffer.put*",
                                         "java/lang/foreign/MemorySegment.set*", NULL};
    static const char *const neither[] = {"java/nio/*Buffer.limit",
                                          "java/nio/*Buffer.position",
                                          "java/nio/*Buffer.capacity",
                                          "java/nio/*Buffer.*emaining",
                                          "java/lang/foreign/MemorySegment.byteSize",
                                          "java/lang/Math.*",
                                          "java/lang/Byte.*",
                                          "java/lang/Short.*",
                                          "java/lang/Integer.*",
                                          "java/lang/Long.*",
                                          "java/lang/Float.*",
                                          "java/lang/Double.*",
                                          "java/lang/System.*Time*",
                                          "java/util/*Random.next*",
                                          NULL};

    return is_among(name, neither) || (direction == DIRECTION_STORE && is_among(name, loads)) ||
           (direction == DIRECTION_LOAD && is_among(name, stores));
}

static struct suspects find_suspects(struct search *search, u64 method, struct bci_range range,
                                     size_t depth);

static struct suspects suspects_in_call(struct search *search, u64 pool,
                                        const struct bytecode *call, size_t depth)
{
    static const char *const jdk[] = {"java/*", "jdk/*", "sun/*", NULL};
    struct callee callee;

    if (call->call == CALL_DYNAMIC || !read_callee(search->methods, pool, call, &callee))
        return (struct suspects){true};
    if (is_innocent(callee.name, search->direction))
        return (struct suspects){false};
    if (!callee.method || depth == MAX_DEPTH || is_among(callee.name, jdk))
        return (struct suspects){true};
    struct suspects found = find_suspects(search, callee.method, WHOLE_METHOD, depth);

    if (found.any && !found.count)
        found.scopes[found.count++] = (struct java_scope){callee.method, UNKNOWN_BCI};
    return found;
}

static u32 line_of(struct search *search, u64 address, u32 bci)
{
    const struct java_method *method = methods__now(search->methods, address);

    return method ? java_lines__find(&method->lines, bci) : 0;
}

/* `depth` is how many scopes lie outside this one. */
static struct suspects find_suspects(struct search *search, u64 method, struct bci_range range,
                                     size_t depth)
{
    struct suspects found = {false};
    struct bytecode next;
    struct bytes code;
    u32 bci = 0;
    u64 pool;
    u8 *copy = read_bytecode(search, method, &code, &pool);

    while (copy && (found.count || !found.any) && bytecode__next(code, &bci, &next)) {
        struct suspects inner = next.call && next.bci >= range.first && next.bci <= range.last
                                    ? suspects_in_call(search, pool, &next, depth + 1)
                                    : (struct suspects){false};

        if (inner.any && found.any) {
            found.count =
                line_of(search, method, next.bci) == line_of(search, method, found.scopes[0].bci);
        } else if (inner.any) {
            found = (struct suspects){true, 1 + inner.count, {{method, next.bci}}};
            memcpy(found.scopes + 1, inner.scopes, inner.count * sizeof(*inner.scopes));
        }
    }
    bool whole = copy && bci == bytes__left(&code);

    free(copy);
    return whole ? found : (struct suspects){true};
}

static bool widen_to_loop(struct search *search, u64 method, bool innermost,
                          struct bci_range *range)
{
    struct bytes code;
    u64 pool;
    u8 *copy = read_bytecode(search, method, &code, &pool);
    bool found = copy && bytecode__loop_around(code, innermost, range);

    free(copy);
    return found;
}

/*
 * Fills in the scopes that all checks share, from the outermost. The last may differ in its bci,
 * so each has a span. Returns their number.
 */
static size_t shared_scopes(const struct decoder *decoder, const struct checks *checks,
                            struct java_scope shared[MAX_SCOPES],
                            struct bci_range spans[MAX_SCOPES])
{
    struct java_scope scopes[MAX_SCOPES];
    size_t levels = checks->count ? MAX_SCOPES : 0;

    for (size_t i = 0; i < checks->count; i++) {
        size_t count = nmethod__scopes(decoder->vm, decoder->nmethod, checks->scopes[i], scopes);

        levels = MIN(levels, count);
        for (size_t level = 0; level < levels; level++) {
            struct java_scope scope = scopes[count - 1 - level];
            struct bci_range *span = &spans[level];

            if (!i) {
                shared[level] = scope;
                *span = (struct bci_range){scope.bci, scope.bci};
            } else if (scope.method != shared[level].method) {
                levels = level;
            } else if (scope.bci != shared[level].bci) {
                *span = (struct bci_range){MIN(span->first, scope.bci), MAX(span->last, scope.bci)};
                levels = level + 1;
            }
        }
    }
    return levels;
}

/*
 * A check is moved to the head of a loop that holds its access. If nothing is checked on the way
 * round, the last checks are those of the access's own loop. Else they may be of any loop nearby,
 * so only the outermost is sure. Returns how many scopes lie outside the loop's, or -1.
 */
static int find_loop(struct search *search, struct decoder *decoder, u64 address,
                     struct java_scope outer[MAX_SCOPES], struct bci_range *loop)
{
    struct bci_range spans[MAX_SCOPES];
    struct checks checks;

    if (!accesses__checks_before(decoder, address, &checks))
        return -1;
    size_t levels = shared_scopes(decoder, &checks, outer, spans);

    for (size_t i = 0; i < levels; i++) {
        size_t level = checks.unbroken ? levels - 1 - i : i;

        *loop = spans[level];
        if (widen_to_loop(search, outer[level].method, checks.unbroken, loop))
            return (int)level;
    }
    return -1;
}

size_t hoisted__scopes(struct methods *methods, struct decoder *decoder, u64 address,
                       const u64 *registers, struct java_scope scopes[MAX_SCOPES])
{
    struct vm *vm = methods->vm;
    u64 end = address;
    enum action action = decoder__next(decoder, &end);

    if ((action != ACTION_FIELD_ACCESS && action != ACTION_RAW_ACCESS) ||
        !vm->in_mapped_file(vm->context, decoder__address(decoder, registers)))
        return 0;
    struct search search = {methods, decoder__direction(decoder)};
    struct suspects found = find_suspects(&search, decoder->nmethod->method, WHOLE_METHOD, 0);
    struct java_scope outer[MAX_SCOPES];
    struct bci_range loop;
    size_t count = 0;
    int level = 0;

    if (!found.count) {
        search.methods_read = 0;
        level = find_loop(&search, decoder, address, outer, &loop);
        if (level < 0 || level + MAX_DEPTH > MAX_SCOPES)
            return 0;
        found = find_suspects(&search, outer[level].method, loop, 0);
    }
    while (found.count)
        scopes[count++] = found.scopes[--found.count];
    while (count && level)
        scopes[count++] = outer[--level];
    return count;
}
