#include "diskio/record/journal_attribution.h"

#include <string.h>

#include "base/device.h"
#include "base/vec.h"

#define MAX_OPEN_SYNCS 1024
#define CLOSED_SYNCS 4096
#define FORCE_LIFETIME_NS (500 * NS_PER_MS) /* a log force may have had nothing to write */
#define SYNC_LIFETIME_NS (60 * NS_PER_S)    /* its end may have been lost */
#define BURST_GAP_NS (20 * NS_PER_MS)
#define LONGEST_BURST_NS NS_PER_S

struct sync {
    u64 thread, begin_ns, end_ns;
    bool end_unseen;
    struct share who;
};

/* The changers that a burst of writes is for are those since the burst before it. */
struct window {
    struct shares changers, owners;
    u64 turned_ns, last_write_ns;
};

struct volume {
    VEC(struct sync) open;
    VEC(struct sync) closed; /* oldest end first */
    struct window journal, metadata;
};

void journal_attribution__init(struct journal_attribution *attribution)
{
    *attribution = (struct journal_attribution){IDMAP(struct volume), IDMAP(u32)};
}

void journal_attribution__free(struct journal_attribution *attribution)
{
    struct volume *volume;

    idmap_each(volume, &attribution->volumes) {
        vec_free(&volume->open);
        vec_free(&volume->closed);
    }
    idmap__free(&attribution->volumes);
    idmap__free(&attribution->volume_of_disk);
}

static bool same_code(const struct share *a, const struct share *b)
{
    return a->task == b->task && a->stack == b->stack && a->atime == b->atime;
}

/* A few files must not stand for all that one line has changed. */
static void drop_files(struct shares *shares)
{
    size_t kept = 0;

    for (size_t i = 0; i < shares->count; i++) {
        struct share share = shares->items[i], *like = shares->items;

        while (like < shares->items + kept && !same_code(like, &share))
            like++;
        if (like == shares->items + kept) {
            shares->items[kept++] = share;
        } else {
            like->weight += share.weight;
            like->file = 0;
            like->many_files = true;
        }
    }
    shares->count = kept;
}

static bool add_to_known(struct shares *shares, struct share who)
{
    for (struct share *share = shares->items; share < shares->items + shares->count; share++) {
        if (same_code(share, &who) && (share->file == who.file || share->many_files)) {
            share->weight += who.weight;
            return true;
        }
    }
    return false;
}

/* When all places are taken the lightest gives way, so that the frequent ones stay. */
static void add_share(struct shares *shares, struct share who)
{
    struct share *lightest = shares->items;

    if (add_to_known(shares, who))
        return;
    if (shares->count == MAX_SHARES) {
        drop_files(shares);
        if (add_to_known(shares, who))
            return;
    }
    if (shares->count < MAX_SHARES) {
        shares->items[shares->count++] = who;
        return;
    }
    for (struct share *share = shares->items; share < shares->items + shares->count; share++)
        lightest = share->weight < lightest->weight ? share : lightest;
    who.weight += lightest->weight;
    *lightest = who;
}

static void close_sync(struct volume *volume, size_t index, u64 end_ns)
{
    struct sync sync = volume->open.items[index];

    volume->open.items[index] = volume->open.items[--volume->open.count];
    if (volume->closed.count == CLOSED_SYNCS) {
        volume->closed.count /= 2;
        memcpy(volume->closed.items, volume->closed.items + volume->closed.count,
               volume->closed.count * sizeof(sync));
    }
    if (vec_reserve(&volume->closed, volume->closed.count + 1))
        return;
    size_t at = volume->closed.count++;

    sync.end_ns = end_ns;
    for (; at && volume->closed.items[at - 1].end_ns > end_ns; at--)
        volume->closed.items[at] = volume->closed.items[at - 1];
    volume->closed.items[at] = sync;
}

static u64 latest_end(const struct sync *sync)
{
    return sync->begin_ns + (sync->end_unseen ? FORCE_LIFETIME_NS : SYNC_LIFETIME_NS);
}

int journal_attribution__take(struct journal_attribution *attribution, const struct fs_event *event)
{
    struct volume *volume = idmap__put(&attribution->volumes, event->volume);
    struct share who = {event->task, event->stack, event->file, 1, event->kind == EVENT_ACCESS};

    if (!volume)
        return -ENOMEM;
    if (event->kind == EVENT_CHANGE || who.atime) {
        add_share(&volume->journal.changers, who);
        add_share(&volume->metadata.changers, who);
        return 0;
    }
    for (size_t i = volume->open.count; i--;) {
        const struct sync *sync = &volume->open.items[i];

        if (sync->thread == event->thread)
            close_sync(volume, i, event->time_ns);
        else if (event->time_ns > latest_end(sync))
            close_sync(volume, i, latest_end(sync));
    }
    if (event->kind == EVENT_SYNC_END)
        return 0;
    if (volume->open.count == MAX_OPEN_SYNCS)
        close_sync(volume, 0, event->time_ns);
    return vec_push(&volume->open, (struct sync){event->thread, event->time_ns, 0,
                                                 event->kind == EVENT_SYNC_FORCE, who});
}

/* A sync whose end is unseen is taken to end with the first request that serves it. */
static struct shares syncers_at(struct volume *volume, u64 time_ns, u64 completed_ns)
{
    struct shares shares = {0};

    for (size_t i = volume->closed.count; i-- && volume->closed.items[i].end_ns >= time_ns;) {
        if (volume->closed.items[i].begin_ns <= time_ns)
            add_share(&shares, volume->closed.items[i].who);
    }
    for (size_t i = volume->open.count; i--;) {
        const struct sync *sync = &volume->open.items[i];

        if (sync->begin_ns > time_ns || time_ns > latest_end(sync))
            continue;
        add_share(&shares, sync->who);
        if (sync->end_unseen)
            close_sync(volume, i, completed_ns);
    }
    return shares;
}

static void note_write(struct window *window, u64 time_ns, u64 completed_ns)
{
    bool new_burst = time_ns > window->last_write_ns + BURST_GAP_NS ||
                     time_ns > window->turned_ns + LONGEST_BURST_NS;

    if ((new_burst || !window->owners.count) && window->changers.count) {
        window->owners = window->changers;
        window->changers.count = 0;
        window->turned_ns = time_ns;
    }
    window->last_write_ns = MAX(window->last_write_ns, completed_ns);
}

void journal_attribution__each_held(const struct journal_attribution *attribution,
                                    void (*visit)(void *context, const struct share *share),
                                    void *context)
{
    const struct volume *volume;

    idmap_each(volume, &attribution->volumes) {
        const struct shares *lists[] = {&volume->journal.changers, &volume->journal.owners,
                                        &volume->metadata.changers, &volume->metadata.owners};

        for (size_t list = 0; list < ARRAY_SIZE(lists); list++) {
            for (size_t i = 0; i < lists[list]->count; i++)
                visit(context, &lists[list]->items[i]);
        }
        vec_each(sync, &volume->open)
            visit(context, &sync->who);
    }
}

static struct volume *find_volume(struct journal_attribution *attribution, u32 number, u32 disk)
{
    bool anonymous = !device__major(number);
    u32 *alias = anonymous ? idmap__put(&attribution->volume_of_disk, disk)
                           : idmap__find(&attribution->volume_of_disk, disk);
    struct volume *volume = idmap__find(&attribution->volumes, number);

    if (alias && anonymous)
        *alias = number;
    return volume || !alias ? volume : idmap__find(&attribution->volumes, *alias);
}

struct shares journal_attribution__owners(struct journal_attribution *attribution, u64 pending,
                                          const struct request_event *request)
{
    struct volume *volume = find_volume(attribution, PENDING_VOLUME(pending), request->io.device);
    const struct io *io = &request->io;
    u64 time_ns = io->queued_ns ? io->queued_ns : io->issued_ns;

    if (!volume)
        return (struct shares){0};
    if (PENDING_CAUSE(pending) == CAUSE_METADATA) {
        note_write(&volume->metadata, time_ns, request->completed_ns);
        return volume->metadata.owners;
    }
    struct shares syncers = syncers_at(volume, time_ns, request->completed_ns);

    note_write(&volume->journal, time_ns, request->completed_ns);
    return syncers.count ? syncers : volume->journal.owners;
}
