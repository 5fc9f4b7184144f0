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

static struct raw_frame *add_frame(struct walk *walk, u64 address)
{
    const struct mapping *mapping = followed_process__find(walk->process, walk->time_ns, address);

    if (!mapping)
        return NULL;
    atomic_store_explicit(&mapping->binary->file.root.recent_pid, walk->process->pid,
                          memory_order_relaxed);
    walk->frames[walk->count] =
        (struct raw_frame){mapping->binary->generated ? FRAME_GENERATED : FRAME_IN_FILE,
                           mapping->binary, address - mapping->base};
    return &walk->frames[walk->count++];
}

static int step(struct walk *walk)
{
    u64 address = unwind_address(&walk->cursor);

    if (walk->count == UNWIND_MAX_FRAMES)
        return STACK_TOO_DEEP;
    struct raw_frame *frame = add_frame(walk, address);

    if (!frame)
        return STACK_UNKNOWN_CODE;
    int end;

    walk->addresses[walk->count - 1] = address;
    walk->rules[walk->count - 1] = 0;
    if (frame->kind == FRAME_GENERATED && runtimes__step(walk, &end))
        return end;
    u32 number = unwind_tables__find(walk->tables, frame->binary, frame->location);
    const struct unwind_rule *rule = unwind_tables__rule(walk->tables, number);

    walk->rules[walk->count - 1] = number;
    frame->location += unwind_shown_address(&walk->cursor, rule) - address;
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
    while (walk->count < MIN(count, UNWIND_MAX_FRAMES) && add_frame(walk, addresses[walk->count]))
        ;
    walk->end = walk->count < count ? STACK_UNKNOWN_CODE : end;
}
