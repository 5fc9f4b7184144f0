/* Whether any disk has ever had a cgroup's I/O limit. Until one has, no bio is held back. */
#pragma once

#include "diskio/record/kernel.bpf.h"

#define MAX_CHECKED_QUEUES 256

struct cgroup_subsys_state___limits {
    struct cgroup_subsys_state___limits *parent;
} CORE;

struct blkcg {
    struct hlist_head blkg_list;
} CORE;

struct blkcg_gq {
    struct request_queue *q;
    struct hlist_node blkcg_node;
} CORE;

/* A queue gets its throttling state when a limit is first set, or before Linux 6.10 at once. */
INLINE bool queue_may_throttle(struct request_queue *queue)
{
    return KHAS(struct request_queue, td) && KREAD(queue, td);
}

/* The root cgroup has a link to every queue. Where it cannot tell, the answer is yes. */
INLINE bool any_queue_may_throttle(void)
{
    struct cgroup_subsys_state___limits *root = (void *)task_io_state(current_task());

    if (!KHAS(struct request_queue, td))
        return false;
    if (!root || !KHAS(struct blkcg, blkg_list) || !KHAS(struct blkcg_gq, blkcg_node) ||
        !KHAS(struct blkcg_gq, q))
        return true;
    for (int depth = 0; depth < MAX_CGROUP_DEPTH && KREAD(root, parent); depth++)
        root = KREAD(root, parent);
    struct hlist_node *link = KREAD((struct blkcg *)root, blkg_list.first);

    for (int i = 0; i < MAX_CHECKED_QUEUES && link; i++, link = KREAD(link, next)) {
        if (queue_may_throttle(KREAD(KCONTAINER(link, struct blkcg_gq, blkcg_node), q)))
            return true;
    }
    return link || KREAD(root, parent);
}

bool limits_exist = false; /* platio has seen that some queue may throttle */

INLINE bool current_may_be_throttled(void)
{
    return limits_exist && KREAD(task_io_cgroup(current_task()), level) > 0;
}
