/* platio's end of the unwinder's maps: it loads them, fills them and empties the ring. */
#pragma once

#include "stacks/shared.h"

struct feed;
struct probe;

/* The kernel's maps, mapped here. */
struct feed_maps {
    struct stack_settings *settings;
    struct stack_range *ranges;
    struct stack_table *tables;
    struct unwind_row *rows;
    struct unwind_rule *rules;
    u64 *hints;
};

/* `words` of `payload` follow the event. */
typedef void (*feed_handler)(void *context, const struct stack_event *event, const u64 *payload,
                             size_t words);

int feed__open(struct probe *probe, feed_handler handler, void *context, struct feed **feed);
/* Accepts NULL. */
void feed__close(struct feed *feed);

const struct feed_maps *feed__maps(const struct feed *feed);
/* Ready when the ring wants reading. */
int feed__fd(const struct feed *feed);
/* Hands over some events. Returns true if that emptied the ring. */
bool feed__drain(struct feed *feed);

/* Gives a process a view. `ranges` are sorted; `layout` is as in struct stack_view. */
void feed__publish(struct feed *feed, u32 pid, u64 epoch, u64 layout,
                   const struct stack_range *ranges, size_t count);
/* Spares the kernel a search, and tells it rules whose tables it does not have. */
void feed__hint(struct feed *feed, u64 layout, u64 address, u32 rule);
