#include "diskio/record/origin_lists.h"

#define GENERATION_NS (120 * NS_PER_S)
#define GENERATION_PARTS 150000

struct placed_part {
    u32 start; /* in the spread */
    struct part part;
};

struct spread {
    VEC(struct placed_part) parts;
    u64 bytes_unused;
    bool reused;
};

void spreads__init(struct spreads *spreads)
{
    *spreads = (struct spreads){IDMAP(struct spread), IDMAP(struct spread)};
}

static void free_generation(struct idmap *generation)
{
    struct spread *spread;

    idmap_each(spread, generation)
        vec_free(&spread->parts);
    idmap__free(generation);
}

void spreads__free(struct spreads *spreads)
{
    free_generation(&spreads->young);
    free_generation(&spreads->old);
}

void spreads__age(struct spreads *spreads, s64 now_ns)
{
    if (now_ns - spreads->turned_ns < GENERATION_NS && spreads->young_parts < GENERATION_PARTS)
        return;
    free_generation(&spreads->old);
    spreads->old = spreads->young;
    spreads->young = IDMAP(struct spread);
    spreads->young_parts = 0;
    spreads->turned_ns = now_ns;
}

static struct idmap *generation_of(struct spreads *spreads, u64 id)
{
    return idmap__find(&spreads->old, id) ? &spreads->old : &spreads->young;
}

int spreads__take(struct spreads *spreads, const struct parts_event *event)
{
    struct spread *spread = idmap__put(generation_of(spreads, event->spread), event->spread);
    u32 start = event->position;

    if (!spread)
        return -ENOMEM;
    spread->reused = event->reused;
    for (u32 i = 0; i < event->count; start += event->parts[i++].bytes) {
        if (vec_push(&spread->parts, (struct placed_part){start, event->parts[i]}))
            return -ENOMEM;
        spread->bytes_unused += event->parts[i].bytes;
    }
    spreads->young_parts += event->count;
    return 0;
}

/* Appends the stretch of a spread that `whole` names, gaps included. */
static int cut_spread(struct spreads *spreads, const struct part *whole, part_list *parts)
{
    struct idmap *generation = generation_of(spreads, whole->spread);
    struct spread *spread = idmap__find(generation, whole->spread);
    u64 at = whole->position, end = at + whole->bytes;

    spreads->missing += !spread;
    for (size_t i = 0; spread && i < spread->parts.count; i++) {
        const struct placed_part *placed = &spread->parts.items[i];
        u64 from = MAX(placed->start, at), to = MIN((u64)placed->start + placed->part.bytes, end);
        struct part piece = placed->part;

        if (from >= to)
            continue;
        part_cut(&piece, from - placed->start, to - from);
        if ((from > at && vec_push(parts, (struct part){.bytes = from - at})) ||
            vec_push(parts, piece))
            return -ENOMEM;
        spread->bytes_unused -= MIN(piece.bytes, spread->bytes_unused);
        at = to;
    }
    if (spread && !spread->reused && !spread->bytes_unused) {
        if (generation == &spreads->young)
            spreads->young_parts -= spread->parts.count;
        vec_free(&spread->parts);
        idmap__remove(generation, whole->spread);
    }
    return at < end ? vec_push(parts, (struct part){.bytes = end - at}) : 0;
}

/* A request's spread may name its bios' spreads, and those name no others. */
int spreads__expand(struct spreads *spreads, const struct part *part, part_list *parts)
{
    part_list outer = {0};

    if (!part->spread)
        return vec_push(parts, *part);
    int err = cut_spread(spreads, part, &outer);

    vec_each(piece, &outer) {
        if (!err)
            err = piece->spread ? cut_spread(spreads, piece, parts) : vec_push(parts, *piece);
    }
    vec_free(&outer);
    return err;
}
