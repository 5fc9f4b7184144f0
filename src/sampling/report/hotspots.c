#include "sampling/report/hotspots.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/suggest.h"

#define LEAST_IPC_SAMPLES 5

struct entry_walk {
    struct hotspots *hotspots;
    const struct profile_entry *entry;
    frame_list frames;
};

int hotspots__parse_keys(const char *list)
{
    static const char *const names[] = {"function", "symbol", "line",  "loop", "module", "process",
                                        "thread",   "stack",  "event", "pid",  "tid",    "title"};
    static const u32 values[ARRAY_SIZE(names)] = {BY_FUNCTION, BY_SYMBOL,  BY_LINE,   BY_LOOP,
                                                  BY_MODULE,   BY_PROCESS, BY_THREAD, BY_STACK,
                                                  BY_EVENT,    BY_PROCESS, BY_THREAD, BY_TITLE};
    char name[64];
    u32 keys = 0;

    while (list && *(list += strspn(list, ", "))) {
        size_t length = strcspn(list, ", ");

        snprintf(name, sizeof(name), "%.*s", (int)length, list);
        list += length;
        int key = suggest__choice(name, names, ARRAY_SIZE(names));

        if (key < 0)
            return fail_within(key, "cannot group hotspots");
        keys |= values[key];
    }
    if (keys & BY_LOOP && keys & BY_LINE)
        return fail(-EINVAL, "hotspots can be grouped by line or by loop, not by both");
    return (int)(keys & ~BY_EVENT ? keys : keys | BY_FUNCTION);
}

static u64 hash_text(u64 hash, const char *text)
{
    return hash_add(hash, hash_bytes(text, strlen(text)));
}

u64 frame__function_key(const struct frame_record *frame)
{
    if (!frame)
        return 0;
    u64 key = hash_text(1, frame->module);

    return *frame->function ? hash_text(key, frame->function) : hash_add(key, frame->address);
}

/* `frame` tells hotspots apart, and `shown` stands for this one. */
static int add(struct entry_walk *walk, const struct frame_record *frame,
               const struct frame_record *shown, const struct loop *loop, bool own)
{
    const struct profile_entry *entry = walk->entry;
    struct groups *all = &walk->hotspots->all;
    bool by_stack = all->by & BY_STACK;
    const struct group_member member = {
        .task = entry->task,
        .stack = by_stack ? entry->stack : NULL,
        .kernel_stack = entry->kernel_stack,
        .frame = frame,
        .loop = loop ? loop->record.address : 0,
        .bucket = entry->event->record.id,
    };
    long number = groups__add(all, &member);

    if (number < 0)
        return (int)number;
    struct hotspot *hotspot = groups__value(all, number);

    if (!hotspot->entry)
        *hotspot = (struct hotspot){entry, shown, loop, groups__key(all, number)};
    if (own) {
        hotspot->samples += entry->samples;
        hotspot->self += entry->value;
    }
    if (hotspot->last != entry) {
        hotspot->total_samples += entry->samples;
        hotspot->total += entry->value;
    }
    hotspot->last = entry;
    return 0;
}

/* Of the frames at one address, the outermost that stands on the loop's lines has the loop. */
static const struct frame_record *owner_of(const struct loop *loop, const frame_list *frames,
                                           size_t outermost)
{
    for (size_t i = outermost + 1; i-- > 0 && (i == outermost || frames->items[i]->inlined);) {
        const struct frame_record *frame = frames->items[i];

        if (frame->line >= loop->record.first_line && frame->line <= loop->record.last_line &&
            !strcmp(frame->source, loop->record.source))
            return frame;
    }
    return frames->items[outermost];
}

static int add_loops(struct entry_walk *walk, size_t index, bool own)
{
    const struct frame_record *frame = walk->frames.items[index];
    const struct loop *loop = loops__find(&walk->hotspots->loops, walk->entry->event->host, frame);
    int err = 0;

    /* What is in no loop still has a row, so that the shares add up. */
    if (!loop && own)
        return add(walk, frame, frame, NULL, true);
    for (; !err && loop; loop = loop->parent, own = false)
        err = add(walk, frame, owner_of(loop, &walk->frames, index), loop, own);
    return err;
}

static int add_entry(struct entry_walk *walk, const struct profile_entry *entry)
{
    u32 keys = walk->hotspots->keys;
    const frame_list *frames = &walk->frames;
    int err = profile_entry__frames(entry, &walk->frames);
    bool own = true;

    walk->entry = entry;

    for (size_t i = 0; !err && keys & BY_FRAME && i < frames->count; i++) {
        const struct frame_record *frame = frames->items[i];

        if (frame->inlined && keys & (BY_SYMBOL | BY_LOOP))
            continue;
        err = keys & BY_LOOP ? add_loops(walk, i, own) : add(walk, frame, frame, NULL, own);
        own = false;
    }
    if (!err && own)
        err =
            add(walk, NULL, keys & BY_STACK && frames->count ? frames->items[0] : NULL, NULL, true);
    return err;
}

static int by_weight(const void *left, const void *right)
{
    const struct hotspot *a = *(const struct hotspot *const *)left;
    const struct hotspot *b = *(const struct hotspot *const *)right;

    if (a->entry->event != b->entry->event)
        return COMPARE(a->entry->event, b->entry->event);
    if (a->self != b->self)
        return COMPARE(b->self, a->self);
    if (a->total != b->total)
        return COMPARE(b->total, a->total);
    int order = strcmp(frame__name(a->frame), frame__name(b->frame));

    return order ? order : COMPARE(a->entry, b->entry);
}

static int list_shown(struct hotspots *hotspots)
{
    size_t count = groups__count(&hotspots->all);

    if (vec_reserve(&hotspots->shown, count + 1))
        return -ENOMEM;
    for (size_t i = 0; i < count; i++) {
        const struct hotspot *hotspot = groups__value(&hotspots->all, i);

        if (hotspots->keys & BY_EVENT ||
            !(hotspot->entry->event->record.flags & PMU_EVENT_AUXILIARY))
            hotspots->shown.items[hotspots->shown.count++] = hotspot;
    }
    vec_sort(&hotspots->shown, by_weight);
    return 0;
}

int hotspots__sum(struct hotspots *hotspots, struct session *session, const struct filter *filter,
                  u32 keys)
{
    struct entry_walk walk = {hotspots};
    u32 by = keys | (keys & BY_FRAME ? BY_MODULE : 0) | (keys & BY_STACK ? BY_KERNEL_STACK : 0);

    *hotspots = (struct hotspots){.keys = keys, .all = GROUPS(by, struct hotspot)};
    int err = profile__read(&hotspots->profile, session, filter);

    if (!err && keys & BY_LOOP)
        err = loops__read(&hotspots->loops, session);
    vec_each(entry, &hotspots->profile.entries)
        err = err ? err : add_entry(&walk, entry);
    vec_free(&walk.frames);

    return err ? err : list_shown(hotspots);
}

void hotspots__free(struct hotspots *hotspots)
{
    profile__free(&hotspots->profile);
    loops__free(&hotspots->loops);
    groups__free(&hotspots->all);
    vec_free(&hotspots->shown);
}

/* NULL if the measure was not sampled. */
static const struct hotspot *counterpart(const struct hotspots *hotspots,
                                         const struct hotspot *hotspot, enum measure measure)
{
    static const struct hotspot empty;
    const struct profile_event *event =
        profile__measure(&hotspots->profile, hotspot->entry->event->host, measure);

    if (!event || event->record.flags & PMU_EVENT_COUNT_ONLY)
        return NULL;
    struct group key = *hotspot->key;

    key.bucket = event->record.id;
    const struct hotspot *found = groups__find(&hotspots->all, &key);

    return found ? found : &empty;
}

double hotspots__measure(const struct hotspots *hotspots, const struct hotspot *hotspot,
                         enum measure measure)
{
    const struct hotspot *other = counterpart(hotspots, hotspot, measure);

    return other ? other->self : NAN;
}

double hotspots__ipc(const struct hotspots *hotspots, const struct hotspot *hotspot)
{
    const struct hotspot *cycles = counterpart(hotspots, hotspot, MEASURE_CYCLES);
    const struct hotspot *instructions = counterpart(hotspots, hotspot, MEASURE_INSTRUCTIONS);

    if (!cycles || !instructions || MIN(cycles->samples, instructions->samples) < LEAST_IPC_SAMPLES)
        return NAN;
    return profile__ipc(instructions->entry->event, instructions->self, cycles->entry->event,
                        cycles->self);
}
