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
