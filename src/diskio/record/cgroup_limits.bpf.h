/* Whether any cgroup has an I/O limit on any disk. While none has, no bio is held back. */
#pragma once

#include "diskio/record/kernel.bpf.h"

/* Past these, it is unknown. */
#define MAX_CHECKED_QUEUES 256
#define MAX_CHECKED_GROUPS 256
#define MAX_POLICIES 6

struct cgroup_subsys_state___limits {
    struct cgroup_subsys_state___limits *parent;
} CORE;

struct blkcg {
    struct hlist_head blkg_list;
} CORE;

struct blkcg_gq {
    struct request_queue *q;
    struct list_head q_node;
    struct hlist_node blkcg_node;
    void *pd[1];
} CORE;

struct request_queue___limits {
    struct list_head blkg_list;
} CORE;

/* Each array has a flag for reads and one for writes. */
struct throtl_grp {
    void *td;
    bool has_rules_bps[2], has_rules_iops[2];
} CORE;

struct throtl_grp___one_rule {
    bool has_rules[2];
} CORE;

/* A queue gets its throttling state when a limit is first set, or before Linux 6.10 at once. */
INLINE bool queue_may_throttle(struct request_queue *queue)
{
    return KHAS(struct request_queue, td) && KREAD(queue, td);
}

INLINE bool has_rules(struct throtl_grp *group)
{
    if (KHAS(struct throtl_grp, has_rules_bps))
        return kernel_try_load(KADDR(group, has_rules_bps), 2) ||
               kernel_try_load(KADDR(group, has_rules_iops), 2);
    return !KHAS(struct throtl_grp___one_rule, has_rules) ||
           kernel_try_load(KADDR((struct throtl_grp___one_rule *)group, has_rules), 2);
}

/* Of a cgroup's state on a queue for each policy, that for throttling leads back to the queue's. */
GLOBAL int group_has_limit(u64 link)
{
    struct blkcg_gq *group = KCONTAINER(link, struct blkcg_gq, q_node);
    void *throttling = KTRY(KTRY(group, q), td);

    if (!KHAS(struct throtl_grp, td))
        return true;
    for (u64 i = 0; i < MAX_POLICIES; i++) {
        struct throtl_grp *state =
            (void *)kernel_try_load(KADDR(group, pd) + i * sizeof(void *), 8);

        if (state && KTRY(state, td) == throttling)
            return has_rules(state);
    }
    return false;
}

#define FOUND_LIMIT ~0U

/* Returns how many more groups may be checked, or FOUND_LIMIT. No lock is held. */
GLOBAL u32 check_queue(u64 queue, u32 allowed)
{
    u64 head = KADDR((struct request_queue___limits *)queue, blkg_list);
    u64 link = kernel_try_load(head, 8);
    u32 checked = 0;

    for (; checked < MAX_CHECKED_GROUPS && link != head; checked++) {
        if (group_has_limit(link))
            return FOUND_LIMIT;
        link = kernel_try_load(link, 8);
    }
    return allowed - MIN(checked, allowed);
}

GLOBAL u32 check_linked_queue(u64 link, u32 allowed)
{
    struct request_queue *queue = KTRY(KCONTAINER(link, struct blkcg_gq, blkcg_node), q);

    return KTRY(queue, td) ? check_queue((u64)queue, allowed) : allowed;
}

/* The root cgroup has a link to every queue. */
INLINE enum limits find_any_limit(void)
{
    struct cgroup_subsys_state___limits *root = (void *)task_io_state(current_task());
    u32 allowed = MAX_CHECKED_GROUPS;

    if (!KHAS(struct request_queue, td))
        return NO_LIMIT;
    if (!root || !KHAS(struct blkcg, blkg_list) || !KHAS(struct blkcg_gq, blkcg_node) ||
        !KHAS(struct blkcg_gq, q) || !KHAS(struct blkcg_gq, q_node) || !KHAS(struct blkcg_gq, pd) ||
        !KHAS(struct request_queue___limits, blkg_list))
        return LIMITS_UNKNOWN;
    for (int depth = 0; depth < MAX_CGROUP_DEPTH && KREAD(root, parent); depth++)
        root = KREAD(root, parent);
    struct hlist_node *link = KREAD((struct blkcg *)root, blkg_list.first);

    for (int i = 0; i < MAX_CHECKED_QUEUES && link && allowed; i++, link = KTRY(link, next)) {
        allowed = check_linked_queue((u64)link, allowed);
        if (allowed == FOUND_LIMIT)
            return SOME_LIMIT;
    }
    return link || !allowed || KREAD(root, parent) ? LIMITS_UNKNOWN : NO_LIMIT;
}

bool limits_exist = false; /* or platio cannot tell */

INLINE bool current_may_be_throttled(void)
{
    return limits_exist && KREAD(task_io_cgroup(current_task()), level) > 0;
}
