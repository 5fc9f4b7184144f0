#include "stacks/address_spaces.h"

#include <dirent.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>

#include "base/clock.h"
#include "platform/processes.h"

#define REREAD_PERIOD_NS (100 * NS_PER_MS)
#define MAX_MAPPINGS 8192

static void free_images(struct image *image)
{
    for (struct image *older; image; image = older) {
        older = image->older;
        vec_each(mapping, &image->mappings)
            binary__release(mapping->binary);
        binary__release(image->generated);
        vec_free(&image->mappings);
        free(image);
    }
}

void history__free(struct history *history)
{
    struct address_space *process;

    idmap_each(process, &history->by_pid)
        free_images(process->image);
    idmap__free(&history->by_pid);
    binaries__free(&history->binaries);
}

/* A reused pid keeps its history too: its new owner is one more image. */
static struct address_space *begin_image(struct history *history, u32 pid, s64 time_ns)
{
    struct image *image = calloc(1, sizeof(*image));
    struct address_space *process = image ? idmap__put(&history->by_pid, pid) : NULL;

    if (!process) {
        free(image);
        return NULL;
    }
    *image = (struct image){.since_ns = time_ns, .older = process->image};
    *process = (struct address_space){.pid = pid, .parent = process->parent, .image = image};
    return process;
}

static bool same_code(const struct mapping *a, const struct mapping *b)
{
    return a->binary->key == b->binary->key && a->base == b->base;
}

static bool covers(const struct mapping *outer, const struct mapping *inner)
{
    return outer->start <= inner->start && inner->end <= outer->end;
}

/* Runtimes that make code report the same pages over and over, at each mprotect. */
static bool already_mapped(const struct mappings *mappings, const struct mapping *newer)
{
    for (size_t i = mappings->count; i-- > 0;) {
        const struct mapping *old = &mappings->items[i];

        if (old->start < newer->end && newer->start < old->end)
            return covers(old, newer) && same_code(old, newer);
    }
    return false;
}

static void remove_mapping(struct mappings *mappings, size_t index)
{
    binary__release(mappings->items[index].binary);
    memmove(&mappings->items[index], &mappings->items[index + 1],
            (--mappings->count - index) * sizeof(struct mapping));
}

static void add_mapping(struct history *history, struct address_space *process,
                        const struct mapping_event *event, s64 since_ns)
{
    struct image *image = process->image;
    struct binary *binary =
        binaries__find(&history->binaries, event, process->parent, &image->generated);

    if (!binary)
        return;
    struct mapping mapping = {event->start, event->end,
                              binary->generated ? 0 : event->start - event->offset, since_ns,
                              binary};

    if (already_mapped(&image->mappings, &mapping))
        return;
    /* The oldest mappings are the program's and libc's, so room is made in the middle. */
    if (image->mappings.count == MAX_MAPPINGS)
        remove_mapping(&image->mappings, MAX_MAPPINGS / 2);
    if (vec_push(&image->mappings, mapping))
        return;
    process->outdated = true;
    binary__hold(binary);
}

struct maps_reader {
    struct history *history;
    struct address_space *space;
    s64 now_ns, since_ns;
};

static int add_listed_mapping(void *context, const struct process_mapping *listed)
{
    const struct maps_reader *reader = context;
    struct mapping_event event = {reader->space->pid, reader->now_ns,      listed->start,
                                  listed->end,        listed->offset,      listed->device,
                                  listed->inode,      .path = listed->path};

    /* The kernel's vsyscall page lies above all others. */
    if (listed->executable && listed->end <= INT64_MAX)
        add_mapping(reader->history, reader->space, &event, reader->since_ns);
    return 0;
}

bool history__reread(struct history *history, struct address_space *process, s64 since_ns)
{
    struct maps_reader reader = {history, process, clock__now(), since_ns};

    if (!process->suspect && reader.now_ns - process->read_ns < REREAD_PERIOD_NS)
        return false;
    process->suspect = false;
    process->read_ns = reader.now_ns;
    if (since_ns < process->image->since_ns)
        return false;
    process->maps_error = processes__read_maps((pid_t)process->pid, add_listed_mapping, &reader);
    return !process->maps_error;
}

struct address_space *history__adopt(struct history *history, u32 pid)
{
    struct address_space *process = idmap__find(&history->by_pid, pid);

    if (process || !(process = begin_image(history, pid, 0)))
        return process;
    /* A child that is held before its exec is about to drop all that it has mapped. */
    if ((process->suspect = binary__is_own_program(pid)))
        return process;
    history__reread(history, process, 0);
    /* If it has ended already, no event will say so. */
    if (!process->image->mappings.count)
        process->ended_ns = clock__now();
    return process;
}

void history__adopt_all(struct history *history)
{
    DIR *all = opendir("/proc");

    history->everything = true;
    if (!all)
        return;
    /* Of all the programs of a machine, most never have a stack taken. */
    history->binaries.copy_later = true;
    for (struct dirent *entry; (entry = readdir(all));) {
        u32 pid = strtoul(entry->d_name, NULL, 10);

        if (pid)
            history__adopt(history, pid);
    }
    history->binaries.copy_later = false;
    closedir(all);
}

void history__fork(struct history *history, u32 parent_pid, u32 pid, s64 time_ns)
{
    const struct address_space *parent = history->everything && parent_pid
                                             ? history__adopt(history, parent_pid)
                                             : idmap__find(&history->by_pid, parent_pid);

    if (!parent) {
        /* A stranger has taken the pid of a process that was followed. */
        if (idmap__find(&history->by_pid, pid))
            begin_image(history, pid, time_ns);
        return;
    }
    const struct mappings *inherited = &parent->image->mappings;
    bool suspect = parent->suspect;
    struct address_space *child = begin_image(history, pid, time_ns);

    if (!child || vec_append(&child->image->mappings, inherited->items, inherited->count))
        return;
    child->parent = parent_pid;
    child->suspect = suspect;
    vec_each(mapping, inherited)
        binary__hold(mapping->binary);
}

void history__exec(struct history *history, u32 pid, s64 time_ns)
{
    if (history->everything || idmap__find(&history->by_pid, pid))
        begin_image(history, pid, time_ns);
}

void history__exit(struct history *history, u32 pid, s64 time_ns)
{
    struct address_space *process = idmap__find(&history->by_pid, pid);

    if (process)
        process->ended_ns = time_ns;
}

void history__map(struct history *history, const struct mapping_event *event)
{
    struct address_space *process = idmap__find(&history->by_pid, event->pid);

    if (process)
        add_mapping(history, process, event, event->time_ns);
}

static void forget_hidden(struct mappings *mappings, s64 horizon_ns, s64 previous_ns)
{
    for (size_t newer = mappings->count;
         newer-- > 0 && mappings->items[newer].since_ns >= previous_ns;) {
        for (size_t old = newer; old-- > 0 && mappings->items[newer].since_ns < horizon_ns;) {
            if (covers(&mappings->items[newer], &mappings->items[old])) {
                remove_mapping(mappings, old);
                newer--;
            }
        }
    }
}

void history__sweep(struct history *history, s64 horizon_ns)
{
    VEC(u32) gone = {0};
    struct address_space *process;

    idmap_each(process, &history->by_pid) {
        struct image *image = process->image;

        /* Its other threads may live on. A lost event may also have been that of its end. */
        if ((process->suspect || (process->ended_ns && process->ended_ns < horizon_ns)) &&
            kill((pid_t)process->pid, 0) && errno == ESRCH) {
            if (!process->ended_ns)
                process->ended_ns = clock__now();
            else if (process->ended_ns < horizon_ns)
                (void)vec_push(&gone, process->pid);
        }
        forget_hidden(&image->mappings, horizon_ns, history->swept_ns);
        while (image->older && image->since_ns >= horizon_ns)
            image = image->older;
        free_images(image->older);
        image->older = NULL;
    }
    history->swept_ns = horizon_ns;
    vec_each(pid, &gone) {
        free_images(((struct address_space *)idmap__find(&history->by_pid, *pid))->image);
        idmap__remove(&history->by_pid, *pid);
    }
    vec_free(&gone);
}

const struct mapping *process__find(const struct address_space *process, s64 time_ns, u64 address)
{
    const struct image *image = process->image;

    while (image && image->since_ns > time_ns)
        image = image->older;
    for (size_t i = image ? image->mappings.count : 0; i-- > 0;) {
        const struct mapping *mapping = &image->mappings.items[i];

        if (address >= mapping->start && address < mapping->end && mapping->since_ns <= time_ns)
            return mapping;
    }
    return NULL;
}

static int by_value(const void *a, const void *b)
{
    return COMPARE(*(const u64 *)a, *(const u64 *)b);
}

int process__flatten(const struct address_space *process, struct mappings *flat)
{
    VEC(u64) edges = {0};
    int err = 0;

    flat->count = 0;
    vec_each(mapping, &process->image->mappings)
        if (vec_push(&edges, mapping->start) || vec_push(&edges, mapping->end))
            err = -ENOMEM;
    vec_sort(&edges, by_value);
    for (size_t i = 1; !err && i < edges.count; i++) {
        u64 start = edges.items[i - 1], end = edges.items[i];
        const struct mapping *top = start < end ? process__find(process, INT64_MAX, start) : NULL;
        struct mapping *last = flat->count ? &flat->items[flat->count - 1] : NULL;

        if (top && last && last->end == start && same_code(last, top))
            last->end = end;
        else if (top)
            err = vec_push(flat, (struct mapping){start, end, top->base, 0, top->binary});
    }
    vec_free(&edges);
    return err;
}
