#include "stacks/walk.h"

#include <string.h>

#include "stacks/step.h"

static bool unwind_read(struct unwind_cursor *cursor, u64 address, u64 *word)
{
    const struct walk *walk = (const struct walk *)cursor;

    for (size_t i = 0; i < walk->piece_count; i++) {
        const struct stack_piece *piece = &walk->pieces[i];

        if (piece->size >= sizeof(*word) &&
            address - piece->address <= piece->size - sizeof(*word)) {
            memcpy(word, piece->bytes + (address - piece->address), sizeof(*word));
            return true;
        }
    }
    return false;
}

static struct place *add_place(struct walk *walk, u64 address)
{
    const struct mapping *mapping = process__find(walk->process, walk->time_ns, address);

    if (!mapping)
        return NULL;
    atomic_store_explicit(&mapping->binary->file.root.recent_pid, walk->process->pid,
                          memory_order_relaxed);
    walk->places[walk->count] = (struct place){mapping->binary, address - mapping->base};
    return &walk->places[walk->count++];
}

static int step(struct walk *walk)
{
    u64 address = unwind_address(&walk->cursor);

    if (walk->count == UNWIND_MAX_FRAMES)
        return STACK_TOO_DEEP;
    struct place *place = add_place(walk, address);

    if (!place)
        return STACK_UNKNOWN_CODE;
    u32 number = rulebook__find(walk->rulebook, place->binary, place->offset);
    const struct unwind_rule *rule = rulebook__rule(walk->rulebook, number);

    walk->addresses[walk->count - 1] = address;
    walk->rules[walk->count - 1] = number;
    place->offset += unwind_shown_address(&walk->cursor, rule) - address;
    return unwind_step(&walk->cursor, rule);
}

void walk__unwind(struct walk *walk, const struct unwind_registers *registers)
{
    int end;

    walk->cursor = (struct unwind_cursor){.now = *registers};
    walk->count = 0;
    while ((end = step(walk)) == UNWIND_MORE)
        ;
    walk->end = end;
}

void walk__locate(struct walk *walk, const u64 *addresses, size_t count, enum stack_end end)
{
    walk->count = 0;
    while (walk->count < MIN(count, UNWIND_MAX_FRAMES) && add_place(walk, addresses[walk->count]))
        ;
    walk->end = walk->count < count ? STACK_UNKNOWN_CODE : end;
}
