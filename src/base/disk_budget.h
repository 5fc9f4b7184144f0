/* Keeps the things that platio has left in a folder within a size, by removing the oldest. */
#pragma once

#include "base/pool.h"

/* Its age goes by `time`, in any unit, and then by the numbers in its name. */
struct budget_item {
    s64 time;
    const char *name;
    u64 bytes;
};

/* Set the limits, and zero the rest. */
struct disk_budget {
    u64 most_bytes;
    size_t most_items; /* 0 for any number */
    u64 bytes;         /* of the items that remain */
    size_t removed;
    VEC(struct budget_item) items;
    struct pool keys;
};

/* Returns 1 if the item is gone, 0 if it has to stay, or -errno. */
typedef int (*item_remover)(void *context, const struct budget_item *item);

/* Copies the name. Parts with one time and name make one item. */
int disk_budget__add(struct disk_budget *budget, struct budget_item part);
/*
 * Removes the oldest items until the rest fit, but never the newest. One that fails counts as
 * gone, so that no newer one pays for it, and the first failure is returned. Only disk_budget__free
 * may follow.
 */
int disk_budget__enforce(struct disk_budget *budget, item_remover remove, void *context);
void disk_budget__free(struct disk_budget *budget);

/* What to prune to where files come often, so that their folder is seldom listed. */
static inline u64 disk_budget__low_mark(u64 budget_bytes)
{
    return budget_bytes - budget_bytes / 10;
}
