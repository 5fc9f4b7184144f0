#include "stacks/kallsyms.h"

#include <stdint.h>
#include <string.h>

#include "base/clock.h"
#include "stacks/demangle.h"

#define REREAD_PERIOD_NS (10 * NS_PER_S)
#define PAGE_BYTES 4096
#define LINE_BYTES 1024
/* The file gives no sizes. A longer gap is not one function, but the end of some module's code. */
#define MAX_FUNCTION_BYTES (128 << 10)
#define END_MARK 0 /* the offset of "" */

static int add_line(struct kallsyms *kernel, kernel_functions *symbols, char *line)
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
    if (!strcmp(name, "_stext"))
        kernel->text_start = address;
    if (!strcmp(name, "_etext"))
        kernel->text_end = address;
    if (!strcmp(name, "_etext") || !strcmp(name, "_einittext"))
        return vec_push(symbols, (struct kernel_function){address, 1, END_MARK});
    u32 offset = kernel->names.count;

    if (vec_append(&kernel->names, name, strlen(name) + 1))
        return -ENOMEM;
    return vec_push(symbols, (struct kernel_function){address, 0, offset});
}

static int by_start(const void *left, const void *right)
{
    const struct kernel_function *a = left, *b = right;

    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->name, b->name);
}

static void set_ends(kernel_functions *symbols)
{
    vec_sort(symbols, by_start);
    for (size_t i = 0; i < symbols->count; i++) {
        struct kernel_function *symbol = &symbols->items[i];
        u64 gap = i + 1 < symbols->count ? symbol[1].start - symbol->start : UINT64_MAX;

        if (symbol->name != END_MARK)
            symbol->bytes =
                gap <= MAX_FUNCTION_BYTES ? gap : PAGE_BYTES - symbol->start % PAGE_BYTES;
    }
}

/* Of several names for one function, the last. NULL if none holds the address. */
static const struct kernel_function *search(const kernel_functions *symbols, u64 address)
{
    size_t low = 0;

    for (size_t high = symbols->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (symbols->items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    const struct kernel_function *symbol = low ? &symbols->items[low - 1] : NULL;

    return symbol && address - symbol->start < symbol->bytes ? symbol : NULL;
}

static void close_rest(struct kallsyms *kernel)
{
    if (kernel->rest)
        fclose(kernel->rest);
    kernel->rest = NULL;
}

/*
 * It stops at the BPF programs, which come last. The kernel takes the square of their number to
 * list them, each collection has a thousand, and only samples lie in them.
 */
void kallsyms__read(struct kallsyms *kernel)
{
    char line[LINE_BYTES];

    close_rest(kernel);
    kernel->symbols.count = kernel->programs.count = kernel->names.count = 0;
    kernel->read_ns = clock__now();
    if (!(kernel->rest = fopen("/proc/kallsyms", "re")))
        return;
    int err = vec_push(&kernel->names, 0);

    for (bool is_program = false;
         !err && !is_program && fgets_unlocked(line, sizeof(line), kernel->rest);) {
        is_program = strstr(line, "\t[bpf]");
        err = add_line(kernel, is_program ? &kernel->programs : &kernel->symbols, line);
    }
    if (err)
        kernel->symbols.count = 0;
    if (!kernel->symbols.count)
        close_rest(kernel);
    set_ends(&kernel->symbols);
}

static const struct kernel_function *find_program(struct kallsyms *kernel, u64 address)
{
    char line[LINE_BYTES];

    if (kernel->rest) {
        int err = 0;

        while (!err && fgets_unlocked(line, sizeof(line), kernel->rest))
            err = add_line(kernel, &kernel->programs, line);
        if (err)
            kernel->programs.count = 0;
        close_rest(kernel);
        set_ends(&kernel->programs);
    }
    return search(&kernel->programs, address);
}

static const struct kernel_function *find_anywhere(struct kallsyms *kernel, u64 address)
{
    const struct kernel_function *symbol = search(&kernel->symbols, address);

    /* A module's last function has no known end, and programs may lie just after it. */
    if (symbol && (address / PAGE_BYTES == symbol->start / PAGE_BYTES ||
                   (address >= kernel->text_start && address < kernel->text_end)))
        return symbol;
    const struct kernel_function *program = find_program(kernel, address);

    return program && (!symbol || program->start > symbol->start) ? program : symbol;
}

struct kernel_symbol kallsyms__find(struct kallsyms *kernel, u64 address)
{
    const struct kernel_function *symbol = find_anywhere(kernel, address);

    /* A module may have been loaded since. */
    if (!symbol && (!kernel->read_ns ||
                    (kernel->symbols.count && clock__now() - kernel->read_ns > REREAD_PERIOD_NS))) {
        kallsyms__read(kernel);
        symbol = find_anywhere(kernel, address);
    }
    return symbol ? (struct kernel_symbol){kernel->names.items + symbol->name, symbol->start}
                  : (struct kernel_symbol){""};
}

void kallsyms__free(struct kallsyms *kernel)
{
    close_rest(kernel);
    vec_free(&kernel->symbols);
    vec_free(&kernel->programs);
    vec_free(&kernel->names);
}
