/* Who waited for a request. Only the waits that were kept singly can be linked. */
#pragma once

#include "query/filter.h"

struct waiters;

struct wait {
    s64 begin_ns, end_ns;
    const struct task_record *task; /* NULL where unknown, as is the stack */
    const struct stack *stack;
    u64 sector;
    u32 host;
    u8 kind, flags; /* enum wait_kind, enum wait_flags */
};

/* A link from a request to a wait. */
struct waiter {
    const struct wait *wait; /* NULL if no wait is known */
    u64 wait_ns;             /* the part of the wait during which the request was under way */
    enum basis basis;        /* exact if the request's completion woke the thread */
    bool for_tag;            /* the thread was submitting the request, which did not exist yet */
};

int waiters__open(struct session *session, struct waiters **waiters);
/* Holds only the waits that those requests of requests__slowest can be linked to. */
int waiters__open_for_slowest(struct session *session, const struct filter *filter, u64 limit,
                              struct waiters **waiters);
/* Accepts NULL. */
void waiters__close(struct waiters *waiters);
/* Every wait, by its beginning. They last as long as `waiters`. */
const struct wait *waiters__all(const struct waiters *waiters, size_t *count);

/*
 * The best link: an exact one, or else the longest. A thread that waited for a tag has several,
 * which count as one, with the sum of their times. Any thread may call this.
 */
struct waiter waiters__find(const struct waiters *waiters, const struct request_record *request);
/* Every link, each once. */
void waiters__each(const struct waiters *waiters, const struct request_record *request,
                   void (*visit)(void *context, struct waiter waiter), void *context);
