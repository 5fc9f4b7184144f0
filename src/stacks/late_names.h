/*
 * Stacks that have frames of generated code with no name yet. A runtime may write its perf map long
 * after the code has run, as late as its exit, so they are kept until their process has gone.
 */
#pragma once

#include "result/records/definitions.h"
#include "stacks/binary.h"

struct held_ids;
struct unread_runtime;

struct unnamed_frame {
    size_t index; /* in the stack */
    struct binary *binary;
    u64 address;
};

/* A stack as it is written, with what shows whether a runtime's frames are missing from it. */
struct named_stack {
    u64 id;
    enum stack_end end; /* of its walk */
    VEC(u64) frames;
    VEC(struct unnamed_frame) unnamed;
    const struct unread_runtime *runtime; /* one that it passes through, or NULL */
    bool has_mapped_frame;
};

struct late_names {
    struct idmap by_binary;
    size_t frames;
};

#define LATE_NAMES ((struct late_names){.by_binary = IDMAP(struct late_process)})

/* The stacks whose first unnamed frame is of this process. */
struct late_process {
    struct binary *binary;
    size_t symbols; /* in its perf map when they were last tried */
    VEC(struct named_stack) stacks;
};

struct late_handlers {
    /* The map has grown. Frames that it names are to leave `unnamed`, and release their binary. */
    void (*rename)(void *context, struct named_stack *stack);
    /* The stack will not change again. */
    void (*settle)(void *context, struct named_stack *stack);
    void *context;
};

/* Keeps a copy. False if there is no room. */
bool late_names__add(struct late_names *late, const struct named_stack *stack);
/* Looks at the perf maps again. With `last`, every stack is then let go. */
void late_names__retry(struct late_names *late, bool last, const struct late_handlers *handlers);
/* Names the frames that a stack will use when it is written again. */
void late_names__hold(const struct late_names *late, struct held_ids *held);
void named_stack__free(struct named_stack *stack);
