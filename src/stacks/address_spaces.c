#include "stacks/address_spaces.h"

#include <dirent.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>

#include "base/clock.h"
#include "platform/processes.h"

#define REREAD_PERIOD_NS (100 * NS_PER_MS)
#define MAX_MAPPINGS 8192

static void free_spaces(struct address_space *space)
{
    for (struct address_space *older; space; space = older) {
        older = space->older;
        loaded_runtimes__release(&space->runtimes);
        vec_each(mapping, &space->mappings)
            binary__release(mapping->binary);
        binary__release(space->generated);
        vec_free(&space->mappings);
        free(space);
    }
}

void address_spaces__free(struct address_spaces *spaces)
{
    struct followed_process *process;

    idmap_each(process, &spaces->by_pid)
        free_spaces(process->space);
    idmap__free(&spaces->by_pid);
    binaries__free(&spaces->binaries);
}

/* A reused pid keeps its earlier address spaces: its new owner has one more. */
static struct followed_process *begin_space(struct address_spaces *spaces, u32 pid, s64 time_ns)
{
    struct address_space *space = calloc(1, sizeof(*space));
    struct followed_process *process = space ? idmap__put(&spaces->by_pid, pid) : NULL;

    if (!process) {
        free(space);
        return NULL;
    }
    *space = (struct address_space){.since_ns = time_ns, .older = process->space};
    *process = (struct followed_process){.pid = pid, .parent = process->parent, .space = space};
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

static void add_mapping(struct address_spaces *spaces, struct followed_process *process,
                        const struct mapping_event *event, s64 since_ns)
{
    struct address_space *space = process->space;
    struct binary *binary =
        binaries__find(&spaces->binaries, event, process->parent, &space->generated);

    if (!binary)
        return;
    struct mapping mapping = {event->start, event->end,
                              binary->generated ? 0 : event->start - event->offset, since_ns,
                              binary};

    if (already_mapped(&space->mappings, &mapping))
        return;
    /* The oldest mappings are the program's and libc's, so room is made in the middle. */
    if (space->mappings.count == MAX_MAPPINGS)
        remove_mapping(&space->mappings, MAX_MAPPINGS / 2);
    if (vec_push(&space->mappings, mapping))
        return;
    process->outdated = true;
    space->runtimes.examined &= binary->generated;
    binary__hold(binary);
}

struct maps_reader {
    struct address_spaces *spaces;
    struct followed_process *process;
    s64 now_ns, since_ns;
};

static int add_listed_mapping(void *context, const struct process_mapping *listed)
{
    const struct maps_reader *reader = context;
    struct mapping_event event = {reader->process->pid, reader->now_ns,      listed->start,
                                  listed->end,          listed->offset,      listed->device,
                                  listed->inode,        .path = listed->path};

    /* The kernel's vsyscall page lies above all others. */
    if (listed->executable && listed->end <= INT64_MAX)
        add_mapping(reader->spaces, reader->process, &event, reader->since_ns);
    return 0;
}

bool address_spaces__reread(struct address_spaces *spaces, struct followed_process *process,
                            s64 since_ns)
{
    struct maps_reader reader = {spaces, process, clock__now(), since_ns};

    if (!process->suspect && reader.now_ns - process->read_ns < REREAD_PERIOD_NS)
        return false;
    process->suspect = false;
    process->read_ns = reader.now_ns;
    if (since_ns < process->space->since_ns)
        return false;
    process->maps_error = processes__read_maps((pid_t)process->pid, add_listed_mapping, &reader);
    return !process->maps_error;
}

struct followed_process *address_spaces__adopt(struct address_spaces *spaces, u32 pid)
{
    struct followed_process *process = idmap__find(&spaces->by_pid, pid);

    if (process || !(process = begin_space(spaces, pid, 0)))
        return process;
    /* A child that is held before its exec is about to drop all that it has mapped. */
    if ((process->suspect = binary__is_own_program(pid)))
        return process;
    address_spaces__reread(spaces, process, 0);
    /* If it has ended already, no event will say so. */
    if (!process->space->mappings.count)
        process->ended_ns = clock__now();
    return process;
}

void address_spaces__adopt_all(struct address_spaces *spaces)
{
    DIR *all = opendir("/proc");

    spaces->everything = true;
    if (!all)
        return;
    /* Of all the programs of a machine, most never have a stack taken. */
    spaces->binaries.copy_later = true;
    for (struct dirent *entry; (entry = readdir(all));) {
        u32 pid = strtoul(entry->d_name, NULL, 10);

        if (pid)
            address_spaces__adopt(spaces, pid);
    }
    spaces->binaries.copy_later = false;
    closedir(all);
}

void address_spaces__fork(struct address_spaces *spaces, u32 parent_pid, u32 pid, s64 time_ns)
{
    const struct followed_process *parent = spaces->everything && parent_pid
                                                ? address_spaces__adopt(spaces, parent_pid)
                                                : idmap__find(&spaces->by_pid, parent_pid);

    if (!parent) {
        /* A stranger has taken the pid of a process that was followed. */
        if (idmap__find(&spaces->by_pid, pid))
            begin_space(spaces, pid, time_ns);
        return;
    }
    const struct address_space *original = parent->space;
    const struct mappings *inherited = &original->mappings;
    bool suspect = parent->suspect;
    struct followed_process *child = begin_space(spaces, pid, time_ns);

    if (!child || vec_append(&child->space->mappings, inherited->items, inherited->count))
        return;
    child->parent = parent_pid;
    child->suspect = suspect;
    loaded_runtimes__inherit(&child->space->runtimes, &original->runtimes);
    vec_each(mapping, inherited)
        binary__hold(mapping->binary);
}

void address_spaces__exec(struct address_spaces *spaces, u32 pid, s64 time_ns)
{
    if (spaces->everything || idmap__find(&spaces->by_pid, pid))
        begin_space(spaces, pid, time_ns);
}

void address_spaces__exit(struct address_spaces *spaces, u32 pid, s64 time_ns)
{
    struct followed_process *process = idmap__find(&spaces->by_pid, pid);

    if (process)
        process->ended_ns = time_ns;
}

void address_spaces__map(struct address_spaces *spaces, const struct mapping_event *event)
{
    struct followed_process *process = idmap__find(&spaces->by_pid, event->pid);

    if (process)
        add_mapping(spaces, process, event, event->time_ns);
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

void address_spaces__sweep(struct address_spaces *spaces, s64 horizon_ns)
{
    VEC(u32) gone = {0};
    struct followed_process *process;

    idmap_each(process, &spaces->by_pid) {
        struct address_space *space = process->space;

        /* Its other threads may live on. A lost event may also have been that of its end. */
        if ((process->suspect || (process->ended_ns && process->ended_ns < horizon_ns)) &&
            kill((pid_t)process->pid, 0) && errno == ESRCH) {
            if (!process->ended_ns)
                process->ended_ns = clock__now();
            else if (process->ended_ns < horizon_ns)
                (void)vec_push(&gone, process->pid);
        }
        forget_hidden(&space->mappings, horizon_ns, spaces->swept_ns);
        while (space->older && space->since_ns >= horizon_ns)
            space = space->older;
        free_spaces(space->older);
        space->older = NULL;
    }
    spaces->swept_ns = horizon_ns;
    vec_each(pid, &gone) {
        free_spaces(((struct followed_process *)idmap__find(&spaces->by_pid, *pid))->space);
        idmap__remove(&spaces->by_pid, *pid);
    }
    vec_free(&gone);
}

struct address_space *followed_process__space(const struct followed_process *process, s64 time_ns)
{
    struct address_space *space = process->space;

    while (space && space->since_ns > time_ns)
        space = space->older;
    return space;
}

const struct mapping *followed_process__find(const struct followed_process *process, s64 time_ns,
                                             u64 address)
{
    const struct address_space *space = followed_process__space(process, time_ns);

    for (size_t i = space ? space->mappings.count : 0; i-- > 0;) {
        const struct mapping *mapping = &space->mappings.items[i];

        if (address >= mapping->start && address < mapping->end && mapping->since_ns <= time_ns)
            return mapping;
    }
    return NULL;
}

static int by_value(const void *a, const void *b)
{
    return COMPARE(*(const u64 *)a, *(const u64 *)b);
}

int followed_process__flatten(const struct followed_process *process, struct mappings *flat)
{
    VEC(u64) edges = {0};
    int err = 0;

    flat->count = 0;
    vec_each(mapping, &process->space->mappings)
        if (vec_push(&edges, mapping->start) || vec_push(&edges, mapping->end))
            err = -ENOMEM;
    vec_sort(&edges, by_value);
    for (size_t i = 1; !err && i < edges.count; i++) {
        u64 start = edges.items[i - 1], end = edges.items[i];
        const struct mapping *top =
            start < end ? followed_process__find(process, INT64_MAX, start) : NULL;
        struct mapping *last = flat->count ? &flat->items[flat->count - 1] : NULL;

        if (top && last && last->end == start && same_code(last, top))
            last->end = end;
        else if (top)
            err = vec_push(flat, (struct mapping){start, end, top->base, 0, top->binary});
    }
    vec_free(&edges);
    return err;
}
