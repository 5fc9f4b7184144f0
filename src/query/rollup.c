#include "query/rollup.h"

#include <string.h>

#include "base/buffer.h"

/*
 * Of what a directory has left, its costliest entry stands alone with a fifth of the cost, or with
 * a twentieth that is ten times the mean. So fewer than six entries are never rolled up.
 */
#define LARGE_SHARE (1.0 / 5)
#define NOTABLE_SHARE (1.0 / 20)
#define NOTABLE_TIMES_MEAN 10
#define LEAST_FILES 6
/* Bounds the recursion, for a made-up result. */
#define MOST_FORKS 256

struct leaf {
    const char *path;
    struct rollup_path *value;
};

/* A file, or a directory with all that lies below it: a stretch of the sorted leaves. */
struct entry {
    struct leaf *first;
    size_t count;
    double cost;
};

typedef VEC(struct entry) entry_list;

int rollup__add(struct rollup *rollup, const char *path, u64 cost)
{
    if (*path != '/')
        return 0;
    long number = groups__add_key(&rollup->paths, path, strlen(path));

    if (number < 0)
        return (int)number;
    /* Requests without times still count. */
    ((struct rollup_path *)groups__value(&rollup->paths, number))->cost += (double)cost + 1;
    return 0;
}

/* The length of the deepest directory that holds all of the entry, with its last slash. */
static size_t shared_length(struct entry entry)
{
    const char *first = entry.first->path, *last = entry.first[entry.count - 1].path;
    size_t length = 0;

    for (size_t at = 0; first[at] && first[at] == last[at]; at++)
        length = first[at] == '/' ? at + 1 : length;
    return length;
}

static int by_cost(const void *a, const void *b)
{
    const struct entry *x = a, *y = b;

    return COMPARE(y->cost, x->cost) ?: COMPARE(x->first, y->first);
}

static int list_entries(struct entry directory, size_t length, entry_list *entries)
{
    for (struct leaf *leaf = directory.first; leaf < directory.first + directory.count; leaf++) {
        const char *slash = strchr(leaf->path + length, '/');
        bool continues =
            slash && entries->count && !strncmp(leaf[-1].path, leaf->path, slash + 1 - leaf->path);

        if (!continues && vec_push(entries, (struct entry){leaf}))
            return -ENOMEM;
        entries->items[entries->count - 1].count++;
        entries->items[entries->count - 1].cost += leaf->value->cost;
    }
    vec_sort(entries, by_cost);
    return 0;
}

/* How many of the first entries stand alone. */
static size_t count_alone(const entry_list *entries)
{
    size_t alone = 0;
    double left = 0;

    vec_each(entry, entries)
        left += entry->cost;
    for (; alone < entries->count; left -= entries->items[alone++].cost) {
        double share = entries->items[alone].cost / left;
        size_t count = entries->count - alone;

        if (count >= LEAST_FILES && share < LARGE_SHARE &&
            (share < NOTABLE_SHARE || share * (double)count < NOTABLE_TIMES_MEAN))
            break;
    }
    return alone;
}

static int add_group(struct rollup *rollup, const entry_list *entries, size_t alone, size_t length)
{
    struct rollup_group group = {.has_exceptions = alone};
    struct buffer glob = {0};

    for (const struct entry *entry = entries->items + alone;
         entry < entries->items + entries->count; entry++) {
        for (size_t i = 0; i < entry->count; i++)
            entry->first[i].value->group = rollup->groups.count + 1;
        group.files += entry->count;
    }
    buffer__add(&glob, entries->items->first->path, length);
    buffer__add_char(&glob, '*');
    group.glob = glob.err ? NULL : pool__text(&rollup->globs, buffer__text(&glob));
    buffer__free(&glob);
    return group.glob ? vec_push(&rollup->groups, group) : fail_memory();
}

static int settle(struct rollup *rollup, struct entry directory, u32 forks)
{
    if (directory.count < LEAST_FILES || forks == MOST_FORKS)
        return 0;
    size_t length = shared_length(directory);
    entry_list entries = {0};
    int err = list_entries(directory, length, &entries);
    /* The root, which holds everything, would say nothing. */
    size_t alone = length > 1 ? count_alone(&entries) : entries.count;

    for (size_t i = 0; !err && i < alone; i++)
        err = settle(rollup, entries.items[i], forks + 1);
    if (!err && alone < entries.count)
        err = add_group(rollup, &entries, alone, length);
    vec_free(&entries);
    return err;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct leaf *)a)->path, ((const struct leaf *)b)->path);
}

int rollup__settle(struct rollup *rollup)
{
    VEC(struct leaf) leaves = {0};
    int err = 0;

    for (size_t i = 0; !err && i < groups__count(&rollup->paths); i++)
        err = vec_push(&leaves, (struct leaf){groups__key(&rollup->paths, i),
                                              groups__value(&rollup->paths, i)});
    vec_sort(&leaves, by_path);
    err = err ? err : settle(rollup, (struct entry){leaves.items, leaves.count}, 0);
    vec_free(&leaves);
    return err;
}

const struct rollup_group *rollup__find(const struct rollup *rollup, const char *path)
{
    long number = pool__find(&rollup->paths.keys, path, strlen(path));
    const struct rollup_path *found = number < 0 ? NULL : groups__value(&rollup->paths, number);

    return found && found->group ? &rollup->groups.items[found->group - 1] : NULL;
}

void rollup__free(struct rollup *rollup)
{
    groups__free(&rollup->paths);
    vec_free(&rollup->groups);
    pool__free(&rollup->globs);
}
