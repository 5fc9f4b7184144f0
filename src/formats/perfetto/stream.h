/*
 * Writes Perfetto's packets: tracks, and events on them. Texts and stacks are sent once each. The
 * first failure sticks, and perfetto__flush returns it.
 */
#pragma once

#include "base/buffer.h"
#include "base/pool.h"
#include "formats/formats.h"

enum interned_kind {
    INTERNED_NAME,
    INTERNED_KEY,
    INTERNED_FUNCTION,
    INTERNED_SOURCE,
    INTERNED_MODULE,
    INTERNED_FRAME,
    INTERNED_STACK,
    INTERNED_KINDS,
};

struct perfetto {
    const struct export_job *job;
    struct buffer out;
    struct buffer event, interned; /* of the packet under way */
    struct pool known[INTERNED_KINDS];
    u64 tracks;
    int err;
};

/* Slices on one track must nest, so those that overlap go to sibling tracks of one name. */
struct lane {
    u64 track;
    s64 free_ns;
};

struct lanes {
    u64 parent;
    const char *name;
    VEC(struct lane) list;
};

enum event_type {
    EVENT_BEGIN = 1,
    EVENT_END = 2,
    EVENT_INSTANT = 3,
    EVENT_COUNTER = 4,
};

void perfetto__open(struct perfetto *perfetto, const struct export_job *job);
int perfetto__flush(struct perfetto *perfetto);
void perfetto__free(struct perfetto *perfetto);

/* Each returns the new track. A parent of 0 is none, and a NULL unit is for slices. */
u64 perfetto__track(struct perfetto *perfetto, u64 parent, const char *name, const char *unit);
u64 perfetto__process(struct perfetto *perfetto, u32 pid, const char *name);
u64 perfetto__thread(struct perfetto *perfetto, u32 pid, u32 tid, const char *name);
/* A track that is free for the span. */
u64 perfetto__lane(struct perfetto *perfetto, struct lanes *lanes, s64 begin_ns, s64 end_ns);

/* These add to the next event. What is NULL or empty is left out. */
void perfetto__name(struct perfetto *perfetto, const char *name);
void perfetto__text(struct perfetto *perfetto, const char *key, const char *text);
void perfetto__number(struct perfetto *perfetto, const char *key, s64 number);
void perfetto__stack(struct perfetto *perfetto, const struct stack *stack);
void perfetto__flow(struct perfetto *perfetto, u64 id, bool ends);
void perfetto__value(struct perfetto *perfetto, double value);
void perfetto__send(struct perfetto *perfetto, enum event_type type, u64 track, s64 time_ns);
