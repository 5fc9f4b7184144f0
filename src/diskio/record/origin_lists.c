#include "diskio/record/origin_lists.h"

#include "result/held_ids.h"

#define GENERATION_NS (120 * NS_PER_S)
#define GENERATION_PARTS 150000

struct placed_part {
    u32 start; /* in the list */
    struct origin_part part;
};

struct origin_list {
    VEC(struct placed_part) parts;
    u64 bytes_unused;
    bool reused;
};

void origin_lists__init(struct origin_lists *lists)
{
    *lists = (struct origin_lists){IDMAP(struct origin_list), IDMAP(struct origin_list)};
}

static void free_generation(struct idmap *generation)
{
    struct origin_list *list;

    idmap_each(list, generation)
        vec_free(&list->parts);
    idmap__free(generation);
}

void origin_lists__free(struct origin_lists *lists)
{
    free_generation(&lists->young);
    free_generation(&lists->old);
}

void origin_lists__age(struct origin_lists *lists, s64 now_ns)
{
    if (now_ns - lists->turned_ns < GENERATION_NS && lists->young_parts < GENERATION_PARTS)
        return;
    free_generation(&lists->old);
    lists->old = lists->young;
    lists->young = IDMAP(struct origin_list);
    lists->young_parts = 0;
    lists->turned_ns = now_ns;
}

static void hold_generation(const struct idmap *generation, struct held_ids *held)
{
    const struct origin_list *list;

    idmap_each(list, generation) {
        vec_each(placed, &list->parts)
            held_ids__add(held, placed->part.origin);
    }
}

void origin_lists__hold(const struct origin_lists *lists, struct held_ids *held)
{
    hold_generation(&lists->young, held);
    hold_generation(&lists->old, held);
}

static struct idmap *generation_of(struct origin_lists *lists, u64 id)
{
    return idmap__find(&lists->old, id) ? &lists->old : &lists->young;
}

int origin_lists__take(struct origin_lists *lists, const struct origin_list_event *event)
{
    struct origin_list *list = idmap__put(generation_of(lists, event->list), event->list);
    u32 start = event->position;

    if (!list)
        return -ENOMEM;
    list->reused = event->reused;
    for (u32 i = 0; i < event->count; start += event->parts[i++].bytes) {
        if (vec_push(&list->parts, (struct placed_part){start, event->parts[i]}))
            return -ENOMEM;
        list->bytes_unused += event->parts[i].bytes;
    }
    lists->young_parts += event->count;
    return 0;
}

/* Appends the stretch of a list that `whole` names, gaps included. */
static int cut_list(struct origin_lists *lists, const struct origin_part *whole, part_list *parts)
{
    struct idmap *generation = generation_of(lists, whole->list);
    struct origin_list *list = idmap__find(generation, whole->list);
    u64 at = whole->position, end = at + whole->bytes;

    lists->missing += !list;
    for (size_t i = 0; list && i < list->parts.count; i++) {
        const struct placed_part *placed = &list->parts.items[i];
        u64 from = MAX(placed->start, at), to = MIN((u64)placed->start + placed->part.bytes, end);
        struct origin_part piece = placed->part;

        if (from >= to)
            continue;
        part_cut(&piece, from - placed->start, to - from);
        if ((from > at && vec_push(parts, (struct origin_part){.bytes = from - at})) ||
            vec_push(parts, piece))
            return -ENOMEM;
        list->bytes_unused -= MIN(piece.bytes, list->bytes_unused);
        at = to;
    }
    if (list && !list->reused && !list->bytes_unused) {
        if (generation == &lists->young)
            lists->young_parts -= list->parts.count;
        vec_free(&list->parts);
        idmap__remove(generation, whole->list);
    }
    return at < end ? vec_push(parts, (struct origin_part){.bytes = end - at}) : 0;
}

static struct origin_part first_piece(struct origin_lists *lists, struct origin_part whole)
{
    if (!whole.list)
        return whole;
    const struct origin_list *list = idmap__find(generation_of(lists, whole.list), whole.list);

    for (size_t i = 0; list && i < list->parts.count; i++) {
        struct placed_part placed = list->parts.items[i];

        if (whole.position >= placed.start && whole.position - placed.start < placed.part.bytes) {
            placed.part.position += whole.position - placed.start;
            return placed.part;
        }
    }
    return (struct origin_part){0};
}

u64 origin_lists__first(struct origin_lists *lists, const struct origin_part *part)
{
    return first_piece(lists, first_piece(lists, *part)).origin;
}

/* A request's list may name its bios' lists, and those name no others. */
int origin_lists__expand(struct origin_lists *lists, const struct origin_part *part,
                         part_list *parts)
{
    part_list outer = {0};

    if (!part->list)
        return vec_push(parts, *part);
    int err = cut_list(lists, part, &outer);

    vec_each(piece, &outer) {
        if (!err)
            err = piece->list ? cut_list(lists, piece, parts) : vec_push(parts, *piece);
    }
    vec_free(&outer);
    return err;
}
