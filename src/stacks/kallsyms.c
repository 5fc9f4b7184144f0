#include "stacks/kallsyms.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "stacks/demangle.h"

#define REREAD_PERIOD_NS (10 * NS_PER_S)
#define PAGE_BYTES 4096
/* The file gives no sizes. A longer gap is not one function, but the end of some module's code. */
#define MAX_FUNCTION_BYTES (128 << 10)
#define END_MARK 0 /* the offset of "" */

static int add_line(struct kallsyms *kernel, char *line)
{
    u64 address = strtoull(line, &line, 16);

    if (!address || strlen(line) < 4 || !strchr("tTwW", line[1]))
        return 0;
    char *name = line + 3;

    name[strcspn(name, "\t\n")] = 0;
    name[demangle__plain_length(name)] = 0;
    /* Padding before each function; it would double the table. */
    if (!strncmp(name, "__pfx_", strlen("__pfx_")))
        return 0;
    if (!strcmp(name, "_etext") || !strcmp(name, "_einittext"))
        return intervals__add(&kernel->symbols, address, address + 1, END_MARK);
    u64 offset = kernel->names.count;

    if (vec_append(&kernel->names, name, strlen(name) + 1))
        return -ENOMEM;
    return intervals__add(&kernel->symbols, address, address + 1, offset);
}

static void set_ends(struct intervals *symbols)
{
    intervals__sort(symbols);
    for (size_t i = 0; i < symbols->count; i++) {
        struct interval *symbol = &symbols->items[i];
        u64 gap = i + 1 < symbols->count ? symbol[1].start - symbol->start : UINT64_MAX;

        if (symbol->value != END_MARK)
            symbol->end = gap <= MAX_FUNCTION_BYTES ? symbol->start + gap
                                                    : (symbol->start | (PAGE_BYTES - 1)) + 1;
        symbol->reach = symbol->end;
    }
}

void kallsyms__read(struct kallsyms *kernel)
{
    FILE *file = fopen("/proc/kallsyms", "re");
    char line[1024];

    kernel->symbols.count = kernel->names.count = 0;
    kernel->read_ns = clock__now();
    if (!file)
        return;
    int err = vec_push(&kernel->names, 0);

    while (!err && fgets_unlocked(line, sizeof(line), file))
        err = add_line(kernel, line);
    fclose(file);
    if (err)
        kernel->symbols.count = 0;
    set_ends(&kernel->symbols);
}

struct kernel_symbol kallsyms__find(struct kallsyms *kernel, u64 address)
{
    const struct interval *symbol = intervals__find(&kernel->symbols, address);

    /* A module may have been loaded since. */
    if (!symbol && (!kernel->read_ns ||
                    (kernel->symbols.count && clock__now() - kernel->read_ns > REREAD_PERIOD_NS))) {
        kallsyms__read(kernel);
        symbol = intervals__find(&kernel->symbols, address);
    }
    return symbol ? (struct kernel_symbol){kernel->names.items + symbol->value, symbol->start}
                  : (struct kernel_symbol){""};
}

void kallsyms__free(struct kallsyms *kernel)
{
    vec_free(&kernel->symbols);
    vec_free(&kernel->names);
}
