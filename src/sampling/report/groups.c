#include "sampling/report/groups.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/suggest.h"
#include "query/spans.h"

#define LEAST_IPC_SAMPLES 5

struct summing {
    struct groups *groups;
    const struct profile_entry *entry;
    u64 entry_key;
    frame_list frames;
    struct idmap frame_keys; /* from a frame's address to its u64 key */
};

int groups__parse_keys(const char *list)
{
    static const char *const names[] = {"function", "symbol", "line",  "loop", "module", "process",
                                        "thread",   "stack",  "event", "pid",  "tid"};
    static const u32 synonyms[] = {BY_PROCESS, BY_THREAD};
    const int first_synonym = ARRAY_SIZE(names) - ARRAY_SIZE(synonyms);
    char name[64];
    u32 keys = 0;

    while (list && *(list += strspn(list, ", "))) {
        size_t length = strcspn(list, ", ");

        snprintf(name, sizeof(name), "%.*s", (int)length, list);
        list += length;
        int key = suggest__choice(name, names, ARRAY_SIZE(names));

        if (key < 0)
            return fail_within(key, "cannot group hotspots");
        keys |= key < first_synonym ? 1U << key : synonyms[key - first_synonym];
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

static u64 key_of_frame(struct summing *summing, const struct frame_record *frame)
{
    u64 *known = idmap__put(&summing->frame_keys, (uintptr_t)frame);
    u32 keys = summing->groups->keys;

    if (!frame || (known && *known))
        return frame ? *known : 0;
    u64 key =
        keys & BY_FRAME & ~BY_MODULE ? frame__function_key(frame) : hash_text(1, frame->module);

    if (keys & BY_LINE)
        key = hash_add(hash_text(key, frame->source), frame->line);
    if (known)
        *known = key;
    return key;
}

static u64 key_of_entry(const struct profile_entry *entry, u32 keys)
{
    u64 key = keys & (BY_PROCESS | BY_THREAD) ? process_key(0, entry->task) : 0;

    if (keys & BY_THREAD)
        key = hash_text(hash_add(key, entry->task->tid), entry->task->thread);
    if (keys & BY_STACK)
        key = hash_add(hash_add(key, (uintptr_t)entry->stack), (uintptr_t)entry->kernel_stack);
    return key;
}

static u64 slot_of(const struct profile_event *event, u64 key)
{
    return hash_add(key, event->record.id);
}

static int add(struct summing *summing, u64 place_key, const struct frame_record *frame,
               const struct loop *loop, bool own)
{
    const struct profile_entry *entry = summing->entry;
    u64 key = hash_add(hash_add(0, summing->entry_key), place_key);
    struct group *group = idmap__put(&summing->groups->all, slot_of(entry->event, key));

    if (!group)
        return fail_memory();
    if (!group->entry)
        *group = (struct group){entry, frame, loop, key};
    if (own) {
        group->samples += entry->samples;
        group->self += entry->value;
    }
    if (group->last != entry) {
        group->total_samples += entry->samples;
        group->total += entry->value;
    }
    group->last = entry;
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

static int add_loops(struct summing *summing, size_t index, bool own)
{
    const struct frame_record *frame = summing->frames.items[index];
    const struct loop *loop =
        loops__find(&summing->groups->loops, summing->entry->event->host, frame);
    int err = 0;

    /* What is in no loop still has a row, so that the shares add up. */
    if (!loop && own)
        return add(summing, key_of_frame(summing, frame), frame, NULL, true);
    for (; !err && loop; loop = loop->parent, own = false)
        err = add(summing, hash_add(key_of_frame(summing, frame), loop->record.address),
                  owner_of(loop, &summing->frames, index), loop, own);
    return err;
}

static int add_entry(struct summing *summing, const struct profile_entry *entry)
{
    u32 keys = summing->groups->keys;
    const frame_list *frames = &summing->frames;
    int err = profile_entry__frames(entry, &summing->frames);
    bool own = true;

    summing->entry = entry;
    summing->entry_key = key_of_entry(entry, keys);
    for (size_t i = 0; !err && keys & BY_FRAME && i < frames->count; i++) {
        const struct frame_record *frame = frames->items[i];

        if (frame->inlined && keys & (BY_SYMBOL | BY_LOOP))
            continue;
        err = keys & BY_LOOP ? add_loops(summing, i, own)
                             : add(summing, key_of_frame(summing, frame), frame, NULL, own);
        own = false;
    }
    if (!err && own)
        err =
            add(summing, 0, keys & BY_STACK && frames->count ? frames->items[0] : NULL, NULL, true);
    return err;
}

static int by_weight(const void *left, const void *right)
{
    const struct group *a = *(const struct group *const *)left;
    const struct group *b = *(const struct group *const *)right;

    if (a->entry->event != b->entry->event)
        return COMPARE(a->entry->event, b->entry->event);
    if (a->self != b->self)
        return COMPARE(b->self, a->self);
    if (a->total != b->total)
        return COMPARE(b->total, a->total);
    int order = strcmp(frame__name(a->frame), frame__name(b->frame));

    return order ? order : COMPARE(a->entry, b->entry);
}

static int list_shown(struct groups *groups)
{
    const struct group *group;

    if (vec_reserve(&groups->shown, groups->all.count + 1))
        return -ENOMEM;
    idmap_each(group, &groups->all) {
        if (groups->keys & BY_EVENT || !(group->entry->event->record.flags & PMU_EVENT_AUXILIARY))
            groups->shown.items[groups->shown.count++] = group;
    }
    vec_sort(&groups->shown, by_weight);
    return 0;
}

int groups__sum(struct groups *groups, struct session *session, const struct filter *filter,
                u32 keys)
{
    struct summing summing = {groups, .frame_keys = IDMAP(u64)};

    *groups = (struct groups){.keys = keys, .all = IDMAP(struct group)};
    int err = profile__read(&groups->profile, session, filter);

    if (!err && keys & BY_LOOP)
        err = loops__read(&groups->loops, session);
    vec_each(entry, &groups->profile.entries)
        err = err ? err : add_entry(&summing, entry);
    vec_free(&summing.frames);
    idmap__free(&summing.frame_keys);
    return err ? err : list_shown(groups);
}

void groups__free(struct groups *groups)
{
    profile__free(&groups->profile);
    loops__free(&groups->loops);
    idmap__free(&groups->all);
    vec_free(&groups->shown);
}

/* NULL if the measure was not sampled. */
static const struct group *counterpart(const struct groups *groups, const struct group *group,
                                       enum measure measure)
{
    static const struct group empty;
    const struct profile_event *event =
        profile__measure(&groups->profile, group->entry->event->host, measure);

    if (!event || event->record.flags & PMU_EVENT_COUNT_ONLY)
        return NULL;
    const struct group *found = idmap__find(&groups->all, slot_of(event, group->key));

    return found ? found : &empty;
}

double groups__measure(const struct groups *groups, const struct group *group, enum measure measure)
{
    const struct group *other = counterpart(groups, group, measure);

    return other ? other->self : NAN;
}

double groups__ipc(const struct groups *groups, const struct group *group)
{
    const struct group *cycles = counterpart(groups, group, MEASURE_CYCLES);
    const struct group *instructions = counterpart(groups, group, MEASURE_INSTRUCTIONS);

    if (!cycles || !instructions || MIN(cycles->samples, instructions->samples) < LEAST_IPC_SAMPLES)
        return NAN;
    return profile__ipc(instructions->entry->event, instructions->self, cycles->entry->event,
                        cycles->self);
}
