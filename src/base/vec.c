#include "base/vec.h"

#include <stdint.h>
#include <string.h>

int vec__grow(void *items_address, size_t *capacity, size_t wanted, size_t item_size)
{
    size_t grown = MAX(MAX(wanted, *capacity * 2), 8);
    void *items;

    memcpy(&items, items_address, sizeof(items));
    items = grown <= PTRDIFF_MAX / item_size ? realloc(items, grown * item_size) : NULL;
    if (!items)
        return fail_memory();
    memcpy(items_address, &items, sizeof(items));
    *capacity = grown;
    return 0;
}

size_t vec__lower_bound(const void *items, size_t count, size_t item_size, const void *key,
                        int (*compare)(const void *, const void *))
{
    size_t low = 0;

    while (low < count) {
        size_t middle = low + (count - low) / 2;

        if (compare((const char *)items + middle * item_size, key) < 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}
