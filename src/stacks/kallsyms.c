#include "stacks/kallsyms.h"

#include <stdint.h>
#include <string.h>

#include "base/clock.h"
#include "base/pool.h"
#include "stacks/demangle.h"

#define REREAD_PERIOD_NS (10 * NS_PER_S)
#define MOST_DOUBLINGS 6
#define PAGE_BYTES 4096
#define LINE_BYTES 1024
/* The file gives no sizes. A longer gap is not one function, but the end of some module's code. */
#define MAX_FUNCTION_BYTES (128 << 10)
#define END_MARK 0 /* the offset of "" */

static int add_line(struct kallsyms *kernel, kernel_functions *symbols, char *line, u32 module)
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
        return vec_push(symbols, (struct kernel_function){address, 1, module, END_MARK});
    u32 offset = kernel->names.count;

    if (vec_append(&kernel->names, name, strlen(name) + 1))
        return -ENOMEM;
    return vec_push(symbols, (struct kernel_function){address, 0, module, offset});
}

static int by_start(const void *left, const void *right)
{
    const struct kernel_function *a = left, *b = right;

    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->name, b->name);
}

/* The kernel's own come first, and in order. Only the others are sorted, and then merged in. */
static void sort(kernel_functions *symbols)
{
    struct kernel_function *items = symbols->items;
    kernel_functions rest = {0};
    size_t sorted = 1;

    while (sorted < symbols->count && by_start(&items[sorted - 1], &items[sorted]) <= 0)
        sorted++;
    if (sorted >= symbols->count)
        return;
    if (vec_append(&rest, items + sorted, symbols->count - sorted)) {
        symbols->count = 0;
        return;
    }
    vec_sort(&rest, by_start);
    for (size_t to = symbols->count; rest.count;)
        items[--to] = sorted && by_start(&items[sorted - 1], &rest.items[rest.count - 1]) > 0
                          ? items[--sorted]
                          : rest.items[--rest.count];
    vec_free(&rest);
}

static void set_ends(kernel_functions *symbols)
{
    sort(symbols);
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

/* Of the loaded modules' names and addresses. */
static u64 hash_modules(void)
{
    FILE *file = fopen("/proc/modules", "re");
    char line[LINE_BYTES];
    u64 hash = 0;

    while (file && fgets_unlocked(line, sizeof(line), file)) {
        const char *address = strstr(line, " 0x");

        hash = hash_add(hash_add(hash, hash_bytes(line, strcspn(line, " "))),
                        address ? strtoull(address, NULL, 16) : 0);
    }
    if (file)
        fclose(file);
    return hash;
}

/* It stops at the BPF programs, which come last: see bpf_names.h. */
void kallsyms__read(struct kallsyms *kernel)
{
    char line[LINE_BYTES];

    close_rest(kernel);
    kernel->symbols.count = kernel->programs.count = kernel->names.count = 0;
    kernel->read_ns = kernel->checked_ns = clock__now();
    kernel->modules = hash_modules();
    if (!(kernel->rest = fopen("/proc/kallsyms", "re")))
        return;
    int err = vec_push(&kernel->names, 0);
    u64 last_owner = 0;
    u32 module = 0;

    for (bool is_program = false;
         !err && !is_program && fgets_unlocked(line, sizeof(line), kernel->rest);) {
        const char *bracket = strchr(line, '\t');
        u64 owner = bracket ? hash_bytes(bracket, strlen(bracket)) : 0;

        module += owner != last_owner;
        last_owner = owner;
        is_program = bracket && !strcmp(bracket, "\t[bpf]\n");
        err = add_line(kernel, is_program ? &kernel->programs : &kernel->symbols, line, module);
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
            err = add_line(kernel, &kernel->programs, line, 0);
        if (err)
            kernel->programs.count = 0;
        close_rest(kernel);
        set_ends(&kernel->programs);
    }
    return search(&kernel->programs, address);
}

static struct kernel_symbol symbol_of(const struct kallsyms *kernel,
                                      const struct kernel_function *function)
{
    return function ? (struct kernel_symbol){kernel->names.items + function->name, function->start}
                    : (struct kernel_symbol){""};
}

/* A module's last function has no known end, and programs may lie just after it. */
static bool surely_holds(const struct kallsyms *kernel, const struct kernel_function *symbol,
                         u64 address)
{
    return address / PAGE_BYTES == symbol->start / PAGE_BYTES ||
           (address >= kernel->text_start && address < kernel->text_end);
}

static bool ends_in_its_module(const struct kallsyms *kernel, const struct kernel_function *symbol)
{
    return symbol + 1 < kernel->symbols.items + kernel->symbols.count &&
           symbol[1].module == symbol->module;
}

static struct kernel_symbol find_anywhere(struct kallsyms *kernel, u64 address)
{
    const struct kernel_function *symbol = search(&kernel->symbols, address);
    struct kernel_symbol found;

    if (!kernel->symbols.count || (symbol && surely_holds(kernel, symbol, address)))
        return symbol_of(kernel, symbol);
    bool in_module = symbol && ends_in_its_module(kernel, symbol);

    if ((found.name = bpf_names__find(&kernel->bpf, address, !in_module, &found.start)))
        return found;
    if (in_module && kernel->bpf.functions.count)
        return symbol_of(kernel, symbol);
    const struct kernel_function *program = find_program(kernel, address);

    return symbol_of(kernel,
                     program && (!symbol || program->start > symbol->start) ? program : symbol);
}

/* Some code, such as a thunk, never has a name, so reads that find none grow rarer. */
static bool may_be_outdated(struct kallsyms *kernel)
{
    s64 now_ns = clock__now();

    if (!kernel->read_ns)
        return true;
    if (!kernel->symbols.count || now_ns - kernel->checked_ns <= REREAD_PERIOD_NS)
        return false;
    kernel->checked_ns = now_ns;
    return now_ns - kernel->read_ns > REREAD_PERIOD_NS << MIN(kernel->vain_reads, MOST_DOUBLINGS) ||
           hash_modules() != kernel->modules;
}

struct kernel_symbol kallsyms__find(struct kallsyms *kernel, u64 address)
{
    struct kernel_symbol symbol = find_anywhere(kernel, address);

    if (!symbol.start && may_be_outdated(kernel)) {
        kallsyms__read(kernel);
        symbol = find_anywhere(kernel, address);
        kernel->vain_reads = symbol.start ? 0 : kernel->vain_reads + 1;
    }
    return symbol;
}

void kallsyms__free(struct kallsyms *kernel)
{
    close_rest(kernel);
    bpf_names__free(&kernel->bpf);
    vec_free(&kernel->symbols);
    vec_free(&kernel->programs);
    vec_free(&kernel->names);
}
