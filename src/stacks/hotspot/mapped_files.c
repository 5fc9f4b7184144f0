#include "stacks/hotspot/mapped_files.h"

#include <string.h>

#include "platform/process_memory.h"
#include "platform/processes.h"

struct question {
    u64 address;
    bool answer;
};

/* Nearly every access is to such a page, and this is far cheaper than a list of all mappings. */
static bool is_anonymous(u32 pid, u64 address)
{
    return (process_memory__page(pid, address) & (PAGE_IS_PRESENT | PAGE_IS_OF_FILE)) ==
           PAGE_IS_PRESENT;
}

/* The JVM's libraries and archives are mapped privately, but its heap may be shared. */
static int take_mapping(void *context, const struct process_mapping *mapping)
{
    static const char *const heaps[] = {"java_heap", "/jvmheap.", "/SYSV"};
    struct question *question = context;

    if (question->address >= mapping->end)
        return 0;
    question->answer = question->address >= mapping->start && mapping->shared;
    for (size_t i = 0; i < ARRAY_SIZE(heaps); i++)
        question->answer &= !strstr(mapping->path, heaps[i]);
    return 1;
}

bool mapped_files__hold(u32 pid, u64 address)
{
    struct question question = {address};

    if (address && !is_anonymous(pid, address))
        processes__read_maps((pid_t)pid, take_mapping, &question);
    return question.answer;
}
