/* Puts together the stack copies that the kernel sends page by page. */
#pragma once

#include "stacks/walk.h"

struct copy {
    u64 id;
    VEC(struct stack_piece) pieces;
    VEC(u8) bytes;
};

struct copies {
    struct idmap by_sender; /* to struct copy */
};

#define COPIES ((struct copies){IDMAP(struct copy)})

void copies__add_page(struct copies *copies, const struct stack_event *event, const u64 *payload);
/* The pages that came before a STACK_EVENT_COPY. They last until the next page is added. */
const struct stack_piece *copies__take(struct copies *copies, const struct stack_event *event,
                                       size_t *count);
void copies__free(struct copies *copies);
