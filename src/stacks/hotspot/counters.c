#include "stacks/hotspot/counters.h"

#include <string.h>

#include "base/clock.h"
#include "stacks/sites.h"

/* The format is that of hsperfdata files, which other JVMs read, so it does not change. */
#define FIRST_ENTRY_AT 24
#define ENTRY_NAME_AT 4
#define ENTRY_VALUE_AT 16
#define MAX_ENTRIES 4096

u64 counters__find(struct vm *vm, const char *name)
{
    u64 start = vm__get(vm, 0, vm->layout.perf_start), top = vm__get(vm, 0, vm->layout.perf_top);
    u64 entry = start ? start + vm__number(vm, start + FIRST_ENTRY_AT, sizeof(u32)) : top;
    char text[64];

    for (int i = 0; i < MAX_ENTRIES && entry < top && !vm->failed; i++) {
        u64 size = vm__number(vm, entry, sizeof(u32));

        vm__text(vm, entry + vm__number(vm, entry + ENTRY_NAME_AT, sizeof(u32)), text,
                 sizeof(text));
        if (!strcmp(text, name))
            return entry + vm__number(vm, entry + ENTRY_VALUE_AT, sizeof(u32));
        if (!size)
            break;
        entry += size;
    }
    return 0;
}

/*
 * With -XX:-UsePerfData, collections stand in for unloaded classes: a class that is on a stack can
 * be unloaded only by a collection that starts later.
 */
static void search(struct counters *counters, struct vm *vm)
{
    const struct vm_layout *layout = &vm->layout;
    u64 top = vm__get(vm, 0, layout->perf_top), heap = vm__get(vm, 0, layout->java_heap);

    if (counters->at[0] && top == counters->searched_top)
        return;
    u64 unloads = counters->at[0] ?: counters__find(vm, "java.cls.unloadedClasses");
    u64 code = counters__find(vm, "sun.ci.totalCompiles");

    if (vm->failed || !heap)
        return;
    counters->at[0] = unloads ?: heap + layout->collections.at;
    counters->at[1] = code;
    counters->searched_top = top;
}

static u32 read_number(struct vm *vm, u64 address)
{
    u32 number;

    return address && vm->read(vm->context, address, &number, sizeof(number)) ? number + 1 : 0;
}

u64 counters__read_pair(struct vm *vm, const u64 at[2])
{
    return site_pair(read_number(vm, at[0]), read_number(vm, at[1]));
}

bool counters__update(struct counters *counters, struct vm *vm)
{
    vm__begin(vm);
    if (!counters->at[1])
        search(counters, vm);
    u64 now = counters__read_pair(vm, counters->at);

    if (counted_unloads(now) != counted_unloads(counters->now))
        counters->unloaded_ns = clock__now();
    counters->now = now;
    return !vm->failed && (!counters->at[0] || counted_unloads(now));
}
