#include "base/disk_budget.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

int disk_budget__add(struct disk_budget *budget, struct budget_item part)
{
    struct key {
        s64 time;
        char name[NAME_MAX + 1];
    } key = {part.time};

    snprintf(key.name, sizeof(key.name), "%s", part.name);
    if (vec_reserve(&budget->items, budget->items.count + 1))
        return -ENOMEM;
    long number = pool__add(&budget->keys, &key, offsetof(struct key, name) + strlen(key.name));

    if (number < 0)
        return (int)number;
    const char *kept = pool__get(&budget->keys, number, NULL);

    if ((size_t)number == budget->items.count)
        budget->items.items[budget->items.count++] =
            (struct budget_item){part.time, kept + offsetof(struct key, name)};
    budget->items.items[number].bytes += part.bytes;
    budget->bytes += part.bytes;
    return 0;
}

static int by_age(const void *a, const void *b)
{
    const struct budget_item *x = a, *y = b;

    return COMPARE(x->time, y->time) ?: strverscmp(x->name, y->name);
}

static bool is_exceeded(const struct disk_budget *budget)
{
    return budget->bytes > budget->most_bytes ||
           (budget->most_items && budget->items.count - budget->removed > budget->most_items);
}

int disk_budget__enforce(struct disk_budget *budget, item_remover remove, void *context)
{
    int err = 0;

    vec_sort(&budget->items, by_age);
    for (size_t i = 0; i + 1 < budget->items.count && is_exceeded(budget); i++) {
        int status = remove(context, &budget->items.items[i]);

        err = err ?: MIN(status, 0);
        if (status) {
            budget->bytes -= budget->items.items[i].bytes;
            budget->removed++;
        }
    }
    return err;
}

void disk_budget__free(struct disk_budget *budget)
{
    vec_free(&budget->items);
    pool__free(&budget->keys);
}
