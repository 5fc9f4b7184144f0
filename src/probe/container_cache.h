/* The containers that were seen lately, in bounded memory, and the tasks that await their names. */
#pragma once

#include <sys/types.h>

#include "base/idmap.h"
#include "base/vec.h"
#include "platform/container.h"
#include "result/records/definitions.h"

struct known_container {
    char *container, *pod, *namespace; /* one block from malloc; NULL until a name is found */
    s64 searched_ns;                   /* when the last search ended; or 0 */
    bool queued;
};

/* A zeroed one is empty. */
struct container_cache {
    struct idmap young, old;
    VEC(struct task_record *) awaiting; /* oldest first, each in one block with its texts */
};

/* The containers on a cgroup's path. */
struct nest {
    struct container_ref refs[MAX_NESTED_CONTAINERS];
    size_t count;
    char short_id[CONTAINER_SHORT_ID_DIGITS + 1];
    const struct container_ref *named; /* the one that `names` is of */
    struct container_choice names;     /* they last until the cache is next used */
    bool is_queued, is_stale;          /* any that could still change those */
};

/*
 * The outermost container that has a name, since one can call the cgroups within it what it likes.
 * Failing that, the innermost one's short id.
 */
void container_cache__look(struct container_cache *cache, const char *cgroup, struct nest *nest);
/* Notes that a search for them is to come, or has ended. */
void container_cache__set_queued(struct container_cache *cache, const struct nest *nest,
                                 bool queued);
/* Its entry, zeroed if it is new; NULL when out of memory. Earlier entries may move or go. */
struct known_container *container_cache__get(struct container_cache *cache,
                                             const struct container_ref *ref);
void known_container__name(struct known_container *known, const struct container_names *names);
/* Keeps a copy, unless too many wait already. */
void container_cache__await(struct container_cache *cache, const struct task_record *task);
void container_cache__free(struct container_cache *cache);
