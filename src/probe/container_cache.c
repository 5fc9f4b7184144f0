#include "probe/container_cache.h"

#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/pool.h"

#define GENERATION_CONTAINERS 2048
#define MAX_AWAITING_TASKS 65536
/* A container without a name is sought again this long after, if it shows another task. */
#define NAMELESS_NS (30 * NS_PER_S)

static void free_generation(struct idmap *generation)
{
    struct known_container *known;

    idmap_each(known, generation)
        free(known->container);
    idmap__free(generation);
}

struct known_container *container_cache__get(struct container_cache *cache,
                                             const struct container_ref *ref)
{
    u64 key = hash_add(hash_bytes(ref->id, strlen(ref->id)),
                       hash_bytes(ref->parent, strlen(ref->parent)));
    struct known_container *known = idmap__find(&cache->young, key);

    if (known)
        return known;
    const struct known_container *old = idmap__find(&cache->old, key);
    struct known_container kept = old ? *old : (struct known_container){0};

    if (old)
        idmap__remove(&cache->old, key);
    if (cache->young.count >= GENERATION_CONTAINERS) {
        free_generation(&cache->old);
        cache->old = cache->young;
        cache->young = (struct idmap){0};
    }
    cache->young.value_size = sizeof(kept);
    known = idmap__put(&cache->young, key);
    if (known)
        *known = kept;
    else
        free(kept.container);
    return known;
}

void container_cache__look(struct container_cache *cache, const char *cgroup, struct nest *nest)
{
    nest->count = container__find_refs(cgroup, nest->refs);
    nest->names = (struct container_choice){0};
    nest->is_queued = nest->is_stale = false;
    for (size_t i = 0; i < nest->count; i++) {
        const struct known_container *known = container_cache__get(cache, &nest->refs[i]);

        nest->named = &nest->refs[i];
        if (known && known->container) {
            nest->names = (struct container_choice){known->container, known->pod, known->namespace};
            return;
        }
        nest->is_queued |= known && known->queued;
        nest->is_stale |= known && !known->queued &&
                          (!known->searched_ns || clock__now() - known->searched_ns > NAMELESS_NS);
    }
    if (nest->count && !*nest->named->parent) {
        snprintf(nest->short_id, sizeof(nest->short_id), "%.12s", nest->named->id);
        nest->names.container = nest->short_id;
    }
}

void container_cache__set_queued(struct container_cache *cache, const struct nest *nest,
                                 bool queued)
{
    for (size_t i = 0; i < nest->count; i++) {
        struct known_container *known = container_cache__get(cache, &nest->refs[i]);

        if (known) {
            known->queued = queued;
            known->searched_ns = queued ? known->searched_ns : clock__now();
        }
    }
}

/* Copies a text to `*end`, which moves past it. */
static char *pack(char **end, const char *text)
{
    char *copy = *end;

    *end = stpcpy(copy, text ?: "") + 1;
    return copy;
}

void known_container__name(struct known_container *known, const struct container_names *names)
{
    char *end =
        malloc(strlen(names->container) + strlen(names->pod) + strlen(names->namespace) + 3);

    if (!end)
        return error__set_memory();
    free(known->container);
    known->container = pack(&end, names->container);
    known->pod = pack(&end, names->pod);
    known->namespace = pack(&end, names->namespace);
}

void container_cache__await(struct container_cache *cache, const struct task_record *task)
{
    if (cache->awaiting.count >= MAX_AWAITING_TASKS)
        return;
    struct task_record *copy = malloc(sizeof(*copy) + strlen(task->process) + strlen(task->thread) +
                                      strlen(task->cgroup) + strlen(task->title ?: "") + 4);

    if (!copy)
        return error__set_memory();
    char *end = (char *)(copy + 1);

    *copy = (struct task_record){task->id, task->pid, task->tid, task->flags};
    copy->process = pack(&end, task->process);
    copy->thread = pack(&end, task->thread);
    copy->cgroup = pack(&end, task->cgroup);
    copy->title = pack(&end, task->title);
    if (vec_push(&cache->awaiting, copy))
        free(copy);
}

void container_cache__free(struct container_cache *cache)
{
    free_generation(&cache->young);
    free_generation(&cache->old);
    vec_each(task, &cache->awaiting)
        free(*task);
    vec_free(&cache->awaiting);
}
