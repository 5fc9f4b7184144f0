/*
 * Keeps a value for each group of things, numbered in order of arrival:
 *     struct groups groups = GROUPS(BY_FILE | BY_CALL, struct call_sums);
 */
#pragma once

#include "base/pool.h"
#include "query/session.h"

enum group_key {
    BY_PROCESS = 1 << 0, /* its pid and name */
    BY_PROGRAM = 1 << 1, /* its name, and whether it is a target */
    BY_TARGET = 1 << 2,  /* whether it is one */
    BY_TID = 1 << 3,     /* the process and the thread's id */
    BY_THREAD = 1 << 4,  /* those, and the thread's name and kind */
    BY_CGROUP = 1 << 5,
    BY_FILE = 1 << 6, /* its path, because file systems reuse inode numbers at once */
    BY_STACK = 1 << 7,
    BY_KERNEL_STACK = 1 << 8,
    /* Of one frame. Each address without a symbol is a function of its own. */
    BY_MODULE = 1 << 9,
    BY_FUNCTION = 1 << 10,
    BY_SYMBOL = 1 << 11, /* the same, where the caller passes over inlined frames */
    BY_LINE = 1 << 12,   /* the function, source file and line, and what is shown beside them */
    BY_SITE = 1 << 13,   /* the same, but without lines each calling instruction stands apart */
    BY_LOOP = 1 << 14,   /* the function and a loop in it */
    /* Of what was done. */
    BY_CAUSE = 1 << 15, /* and basis */
    BY_OP = 1 << 16,
    BY_DISK = 1 << 17,
    BY_CALL = 1 << 18,
    BY_SYSCALL = 1 << 19,
    /* In the user's terms. */
    BY_TITLE = 1 << 20,     /* and the process's name */
    BY_FILE_NAME = 1 << 21, /* file__name, which several paths may share */
    BY_DIRECTORY = 1 << 22,
    BY_ROLE = 1 << 23, /* task__role */
    /* Each by its name. BY_PROCESS, BY_TID, BY_THREAD and BY_TITLE take all of them in. */
    BY_NAMESPACE = 1 << 24,
    BY_POD = 1 << 25,       /* and its namespace */
    BY_CONTAINER = 1 << 26, /* and its pod and namespace */
    BY_OWN = 1 << 27,       /* this bit and those above are the caller's */
};

#define BY_FRAME (BY_MODULE | BY_FUNCTION | BY_SYMBOL | BY_LINE | BY_SITE | BY_LOOP)

/* Something to put into a group. Each pointer is NULL where it is unknown. */
struct group_member {
    u32 host;
    const struct task_record *task;
    const struct file_record *file;
    const struct stack *stack, *kernel_stack;
    const struct frame_record *frame; /* NULL for the one that stack__site blames */
    const struct disk_record *disk;
    u64 loop;
    u64 bucket; /* the caller's own; it always tells groups apart, as the host does */
    u8 cause, basis, op, call, syscall;
};

static inline struct group_member origin__member(const struct origin *origin, u32 host)
{
    return (struct group_member){host,
                                 origin->task,
                                 origin->file,
                                 origin->stack,
                                 origin->kernel_stack,
                                 .cause = origin->cause,
                                 .basis = origin->basis};
}

/*
 * What a group's members have in common. What is unknown, or not grouped by, is 0. It has no
 * padding, and the session keeps one copy of each text, so that equal keys have equal bytes.
 */
struct group {
    const char *process, *title, *thread, *cgroup, *file, *directory, *module, *function, *source;
    const char *container, *pod, *namespace;
    const char *beside; /* the function of the stack's `via` or `caller` */
    const struct stack *stack, *kernel_stack;
    const struct disk_record *disk;
    u64 address, loop, bucket;
    u32 host, pid, tid, line;
    u16 task_flags, syscall;
    u8 cause, basis, op, call;
};

/* From a group's latest members, for what is derived from a task or a file. */
struct group_example {
    const struct task_record *task;
    const struct file_record *file;
};

struct groups {
    u32 by; /* enum group_key values, for groups__add */
    size_t value_size;
    struct pool keys;
    VEC(u8) values;
    VEC(struct group_example) examples; /* of the groups that groups__get made */
};

#define GROUPS(grouping, type) ((struct groups){(grouping), sizeof(type)})

/*
 * The number of the group with this key, which has no padding; or -ENOMEM. A new group's value is
 * zeroed, and earlier values may move.
 */
long groups__add_key(struct groups *groups, const void *key, size_t size);
/* The same for the group of a member, whose key is a struct group. */
long groups__add(struct groups *groups, const struct group_member *member);
/* That group's value; NULL when out of memory. */
void *groups__get(struct groups *groups, const struct group_member *member);
/* The value of the group with this key, or NULL. */
void *groups__find(const struct groups *groups, const struct group *key);
void groups__free(struct groups *groups);

static inline size_t groups__count(const struct groups *groups)
{
    return pool__count(&groups->keys);
}

static inline const void *groups__key(const struct groups *groups, size_t number)
{
    return pool__get(&groups->keys, number, NULL);
}

static inline void *groups__value(const struct groups *groups, size_t number)
{
    return groups->values.items + number * groups->value_size;
}
