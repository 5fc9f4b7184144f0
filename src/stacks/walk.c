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

void walk__teach_site(struct walk *walk, const struct unwind_site *site, const u64 counters_at[2])
{
    u32 owner = walk->rules[walk->count - 1];

    unwind_tables__add_site(walk->tables, owner, SITE_OF_PROCESS, 0,
                            &(struct unwind_site){.watched_at = {counters_at[0], counters_at[1]}});
    unwind_tables__add_site(walk->tables, owner, unwind_address(&walk->cursor),
                            walk->cursor.after_call, site);
}

int walk__step_site(struct walk *walk, const struct unwind_site *site)
{
    struct site_frame *frame = &walk->sites[walk->site_count];
    struct unwind_site fitted = *site;
    int end = unwind_enter_site(&walk->cursor, &fitted, frame->words);

    if (end != UNWIND_MORE) {
        walk->count--;
        return end;
    }
    frame->address = unwind_address(&walk->cursor);
    frame->after_call = walk->cursor.after_call;
    walk->site_count++;
    return unwind_leave_site(&walk->cursor, &fitted);
}

static int step(struct walk *walk)
{
    u64 address = unwind_address(&walk->cursor);

    if (walk->count == UNWIND_MAX_FRAMES)
        return STACK_TOO_DEEP;
    struct raw_frame *frame = add_frame(walk, address);

    if (!frame) {
        unwind_tables__add_site(walk->tables, walk->process->layout, address, SITE_OF_NO_CODE,
                                &(struct unwind_site){0});
        return STACK_UNKNOWN_CODE;
    }
    u32 number = unwind_tables__find(walk->tables, frame->binary, frame->location);
    const struct unwind_rule *rule = unwind_tables__rule(walk->tables, number);
    int end;

    walk->addresses[walk->count - 1] = address;
    walk->rules[walk->count - 1] = number;
    if (frame->kind == FRAME_GENERATED && runtimes__step(walk, &end))
        return end;
    if (rule->kind == UNWIND_BY_SITE)
        return STACK_NO_UNWIND_INFO;
    frame->location += unwind_shown_address(&walk->cursor, rule) - address;
    return unwind_step(&walk->cursor, rule);
}

void walk__unwind(struct walk *walk, const struct unwind_registers *registers)
{
    int end;

    walk->cursor = (struct unwind_cursor){.now = *registers};
    walk->count = walk->site_count = 0;
    walk->counters = registers->counters;
    while ((end = step(walk)) == UNWIND_MORE)
        ;
    walk->end = end;
}

/* Returns the word after the frame's last. */
static const u64 *add_site_frame(struct walk *walk, const u64 *word, const u64 *end)
{
    struct site_frame *frame = &walk->sites[walk->site_count];
    u64 header = *word++;

    *frame = (struct site_frame){header & SITE_ADDRESS_MASK, header >> SITE_AFTER_CALL_SHIFT & 1};
    for (size_t i = 0; i < MIN(header >> SITE_WORDS_SHIFT & 3, SITE_WORDS) && word < end; i++)
        frame->words[i] = *word++;
    if (!walk->site_count++ && word < end)
        walk->counters = *word++;
    return word;
}

void walk__locate(struct walk *walk, const u64 *payload, size_t words, enum stack_end end)
{
    const u64 *word = payload;

    walk->count = walk->site_count = walk->counters = 0;
    while (word < payload + words && walk->count < UNWIND_MAX_FRAMES &&
           add_frame(walk, *word & SITE_FRAME ? *word & SITE_ADDRESS_MASK : *word))
        word = *word & SITE_FRAME ? add_site_frame(walk, word, payload + words) : word + 1;
    walk->end = word == payload + words            ? end
                : walk->count == UNWIND_MAX_FRAMES ? STACK_TOO_DEEP
                                                   : STACK_UNKNOWN_CODE;
}
