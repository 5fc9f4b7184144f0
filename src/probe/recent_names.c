#include "probe/recent_names.h"

#include <stdlib.h>
#include <string.h>

#define GENERATION_NAMES 49152

static void free_generation(struct idmap *generation)
{
    struct recent_name *name;

    idmap_each(name, generation)
        free(name->text);
    idmap__free(generation);
}

void recent_names__free(struct recent_names *names)
{
    free_generation(&names->young);
    free_generation(&names->old);
}

/* Takes over the text. */
static bool put(struct recent_names *names, u64 id, struct recent_name name)
{
    names->young.value_size = sizeof(name);
    struct recent_name *place = name.text ? idmap__put(&names->young, id) : NULL;

    free(place ? place->text : name.text);
    if (place)
        *place = name;
    return place;
}

static void add(struct recent_names *names, u64 id, struct recent_name name)
{
    if (names->young.count >= GENERATION_NAMES) {
        free_generation(&names->old);
        names->old = names->young;
        names->young = (struct idmap){0};
    }
    put(names, id, name);
}

void recent_names__add_task(struct recent_names *names, const struct task_record *task)
{
    if (names && task->flags & (TASK_TARGET | TASK_OWN))
        add(names, task->id,
            (struct recent_name){strdup(task->process), task->tid, 0, task->flags});
}

void recent_names__add_file(struct recent_names *names, const struct file_record *file)
{
    if (names && !names->only_tasks)
        add(names, file->id,
            (struct recent_name){strdup(file->path), 0, file->device, file->flags});
}

struct recent_name recent_names__find(struct recent_names *names, u64 id)
{
    const struct recent_name *young = idmap__find(&names->young, id);
    const struct recent_name *old = idmap__find(&names->old, id);
    struct recent_name name = young ? *young : old ? *old : (struct recent_name){0};

    if (young || !old)
        return name;
    idmap__remove(&names->old, id);
    return put(names, id, name) ? name : (struct recent_name){0};
}
