/* The tasks and files that were defined or asked for lately, by id, in bounded memory. */
#pragma once

#include "base/idmap.h"
#include "result/records/definitions.h"

struct recent_name {
    char *text; /* a process's name, or a path */
    u32 tid;
    u32 device; /* of a file */
    u32 flags;
};

/* Starts zeroed. When `young` is full, `old` is dropped. */
struct recent_names {
    struct idmap young, old;
    bool only_tasks;
};

/* Both accept NULL for `names`. Without memory, the name stays unknown. */
void recent_names__add_task(struct recent_names *names, const struct task_record *task);
void recent_names__add_file(struct recent_names *names, const struct file_record *file);
/* All zeroes if it is unknown. Its text lasts until the next name is added. */
struct recent_name recent_names__find(struct recent_names *names, u64 id);
void recent_names__free(struct recent_names *names);
