/* What the views of CPUs, faults and threads have in common. */
#pragma once

#include "views/view.h"

/* Tells why a part of the result is missing, if it is. */
static inline void remark_unavailable(const struct query *query, struct rows *rows,
                                      const char *topic)
{
    const char *reason = session__unavailable(query->session, topic);

    if (reason)
        rows__remark(rows, "%s: not available: %s", topic, reason);
}

static inline struct cell cell__node(s32 node)
{
    return node < 0 ? (struct cell){0} : cell__number(node);
}
