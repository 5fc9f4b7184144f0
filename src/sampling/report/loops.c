#include "sampling/report/loops.h"

#include <string.h>

static u64 function_key(u32 host, const char *module, const char *function)
{
    return hash_add(hash_add(host, hash_bytes(module, strlen(module))),
                    hash_bytes(function, strlen(function)));
}

/* Makes the record outlast its chunk. */
static bool keep_parts(struct pool *bytes, struct loop_record *record)
{
    long ranges = record->ranges.count
                      ? pool__add(bytes, record->ranges.items, record->ranges.count * sizeof(u64))
                      : -1;

    record->ranges.items = ranges < 0 ? NULL : pool__get(bytes, ranges, NULL);
    record->function = pool__text(bytes, record->function);
    record->module = pool__text(bytes, record->module);
    record->source = pool__text(bytes, record->source);
    return (ranges >= 0 || !record->ranges.count) && record->function && record->module &&
           record->source;
}

static int add_loop(void *context, const void *bytes, u32 host)
{
    struct loop_record record = *(const struct loop_record *)bytes;
    struct loops *loops = context;

    if (!record.id || idmap__find(&loops->by_id, record.id))
        return 0;
    struct loop *const *found = idmap__find(&loops->by_id, record.parent);
    const struct loop *parent = found ? *found : NULL;
    struct loop **first =
        idmap__put(&loops->by_function, function_key(host, record.module, record.function));
    struct loop **slot = idmap__put(&loops->by_id, record.id);

    if (!first || !slot || !keep_parts(&loops->bytes, &record) || !(*slot = malloc(sizeof(**slot))))
        return fail_memory();
    **slot = (struct loop){record, parent, parent ? parent->depth + 1 : 1, *first};
    *first = *slot;
    return 0;
}

int loops__read(struct loops *loops, struct session *session)
{
    *loops = (struct loops){IDMAP(struct loop *), IDMAP(struct loop *)};
    return session__scan(session, &loop_type, add_loop, loops);
}

void loops__free(struct loops *loops)
{
    struct loop **loop;

    idmap_each(loop, &loops->by_id)
        free(*loop);
    idmap__free(&loops->by_id);
    idmap__free(&loops->by_function);
    pool__free(&loops->bytes);
}

static bool holds(const struct loop *loop, u64 address)
{
    const struct list *ranges = &loop->record.ranges;

    for (size_t i = 0; i + 1 < ranges->count; i += 2) {
        if (address >= ranges->items[i] && address < ranges->items[i + 1])
            return true;
    }
    return false;
}

const struct loop *loops__find(const struct loops *loops, u32 host,
                               const struct frame_record *frame)
{
    struct loop *const *first =
        idmap__find(&loops->by_function, function_key(host, frame->module, frame->function));
    const struct loop *innermost = NULL;

    for (const struct loop *loop = first ? *first : NULL; loop; loop = loop->next_in_function) {
        if ((!innermost || loop->depth > innermost->depth) && holds(loop, frame->address))
            innermost = loop;
    }
    return innermost;
}
