/* What a thread is doing as it leaves its CPU. */
#pragma once

#include "probe/file.bpf.h"

#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2

struct nameidata {
    struct path path;
    void *name; /* a struct filename, which begins with a pointer to the text */
    int dfd;
} CORE;

struct task_struct___sleeper {
    unsigned int __state;
    struct nameidata *nameidata;
} CORE;

struct task_struct___long_state {
    long state;
} CORE;

INLINE u32 task_state(struct task_struct *task)
{
    if (KHAS(struct task_struct___sleeper, __state))
        return KREAD((struct task_struct___sleeper *)task, __state);
    return KREAD((struct task_struct___long_state *)task, state);
}

/* The walk along a path that the current thread is in, or NULL. */
INLINE struct nameidata *current_walk(void)
{
    return KREAD((struct task_struct___sleeper *)current_task(), nameidata);
}

/* How far a walk has come. It sleeps also as it lets go of that, so this may have been freed. */
INLINE struct inode *walk_inode(struct nameidata *walk)
{
    return KTRY(KREAD(walk, path.dentry), d_inode);
}
