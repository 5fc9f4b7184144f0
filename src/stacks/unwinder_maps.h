/* platio's end of the unwinder's maps: it loads them, fills them and empties the ring. */
#pragma once

#include "stacks/shared.h"

struct unwinder_maps;
struct probe;

/* The kernel's maps, mapped here. */
struct unwinder_arrays {
    struct stack_settings *settings;
    struct stack_range *ranges;
    struct stack_table *tables;
    struct unwind_row *rows;
    struct unwind_rule *rules;
    u64 *hints;
    struct unwind_site *sites;
};

/* `words` of `payload` follow the event. */
typedef void (*stack_event_handler)(void *context, const struct stack_event *event,
                                    const u64 *payload, size_t words);

int unwinder_maps__open(struct probe *probe, stack_event_handler handler, void *context,
                        struct unwinder_maps **maps);
/* Accepts NULL. */
void unwinder_maps__close(struct unwinder_maps *maps);

const struct unwinder_arrays *unwinder_maps__arrays(const struct unwinder_maps *maps);
/* Ready when the ring wants reading. */
int unwinder_maps__fd(const struct unwinder_maps *maps);
/* Hands over some events. Returns true if that emptied the ring. */
bool unwinder_maps__drain(struct unwinder_maps *maps);

/* Gives a process a code map. `ranges` are sorted; `layout` is as in struct code_map. */
void unwinder_maps__publish(struct unwinder_maps *maps, u32 pid, u64 epoch, u64 layout,
                            const struct stack_range *ranges, size_t count);
/* NULL takes away the one that the process had. */
void unwinder_maps__set_interpreter(struct unwinder_maps *maps, u32 pid,
                                    const struct stack_interpreter *interpreter);
/* Spares the kernel a search, and tells it rules whose tables it does not have. */
void unwinder_maps__hint(struct unwinder_maps *maps, u64 layout, u64 address, u32 rule);
