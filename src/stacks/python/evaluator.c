#include "stacks/python/evaluator.h"

#include <unistd.h>

#include "base/idmap.h"
#include "base/vec.h"
#include "stacks/unwind.h"

/* What every linker writes: version 1, and a sorted table of 32-bit distances from the header. */
#define USUAL_HEADER 0x3b031b01
#define HEADER_BYTES 12
#define ENTRY_BYTES 8
#define LARGEST_FUNCTION (4 << 20)
#define JUMP_BYTES 6
#define ENOUGH_JUMPS 8 /* bytes that only look like jumps do not agree so often */

/* The starts of a binary's functions and of their parts. */
struct starts {
    struct bytes table;
    u64 base, count;
};

static struct starts read_starts(Elf *elf)
{
    u64 base = 0;
    struct bytes header = object__section(elf, ".eh_frame_hdr", &base);
    struct bytes table = bytes__from(header, HEADER_BYTES);
    bool usual = bytes__unsigned(&header, 4) == USUAL_HEADER;

    return (struct starts){table, base, usual ? bytes__left(&table) / ENTRY_BYTES : 0};
}

static u64 start_of(const struct starts *starts, u64 index)
{
    struct bytes entry = bytes__from(starts->table, index * ENTRY_BYTES);

    return starts->base + bytes__extend_sign(bytes__unsigned(&entry, 4), 32);
}

/* False outside of them, and in the last, whose end is unknown. */
static bool find_part(const struct starts *starts, u64 address, u64 *index)
{
    u64 low = 0, high = starts->count;

    while (low < high) {
        u64 middle = low + (high - low) / 2;

        if (start_of(starts, middle) <= address)
            low = middle + 1;
        else
            high = middle;
    }
    *index = low - 1;
    return low && low < starts->count;
}

static bool add_part(struct python_evaluator *evaluator, Elf *elf, const struct starts *starts,
                     u64 index)
{
    u64 start = start_of(starts, index), size = start_of(starts, index + 1) - start;
    GElf_Phdr segment;

    if (evaluator->count == PYTHON_EVALUATOR_PARTS || size > LARGEST_FUNCTION ||
        !object__segment_at(elf, start, &segment))
        return false;
    start += segment.p_offset - segment.p_vaddr;
    evaluator->parts[evaluator->count].start = start;
    evaluator->parts[evaluator->count++].end = start + size;
    return true;
}

/* Where a conditional jump of x86-64 at the start of the bytes leads, from its own place; or 0. */
static s64 jump_distance(struct bytes code)
{
    u64 opcode = bytes__unsigned(&code, 2);
    s64 distance = bytes__extend_sign(bytes__unsigned(&code, 4), 32);

    return (opcode & 0xf0ff) == 0x800f && !code.bad ? distance + JUMP_BYTES : 0;
}

/* A function jumps to the start of another, but into the middle only of a part of itself. */
static void add_cold_parts(struct python_evaluator *evaluator, Elf *elf,
                           const struct starts *starts, u64 first, struct bytes code)
{
    u64 start = start_of(starts, first), size = bytes__left(&code), index;
    struct idmap jumps = IDMAP(u32);

    for (u64 at = 0; at < size; at++) {
        u64 target = start + at + jump_distance(bytes__from(code, at));
        u32 *count = target - start >= size && find_part(starts, target, &index) &&
                             target != start_of(starts, index)
                         ? idmap__put(&jumps, index)
                         : NULL;

        if (count && ++*count == ENOUGH_JUMPS)
            add_part(evaluator, elf, starts, index);
    }
    idmap__free(&jumps);
}

void python_evaluator__find(struct python_evaluator *evaluator, Elf *elf, int fd, u64 address)
{
    struct starts starts = read_starts(elf);
    VEC(u8) code = {0};
    u64 index;

    evaluator->count = 0;
    /* Compilers for arm64 keep a function in one piece. */
    if (!find_part(&starts, address, &index) || !add_part(evaluator, elf, &starts, index) ||
        UNWIND_ARM64)
        return;
    u64 offset = evaluator->parts[0].start, size = evaluator->parts[0].end - offset;

    if (!vec_reserve(&code, size) && pread(fd, code.items, size, (off_t)offset) == (ssize_t)size)
        add_cold_parts(evaluator, elf, &starts, index, bytes__of(code.items, size));
    vec_free(&code);
}

bool python_evaluator__holds(const struct python_evaluator *evaluator, u64 offset)
{
    for (size_t i = 0; i < evaluator->count; i++)
        if (offset >= evaluator->parts[i].start && offset < evaluator->parts[i].end)
            return true;
    return false;
}
