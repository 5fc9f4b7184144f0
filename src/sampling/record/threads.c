#include "sampling/record/threads.h"

#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "base/vec.h"
#include "probe/containers.h"
#include "result/writer.h"

/* A thread that began before the events did is looked up in /proc. */
static struct thread_name *find(struct thread_names *names, u32 tid)
{
    struct thread_name *thread = idmap__put(&names->by_tid, tid);
    char name[4 * THREAD_NAME_BYTES];

    if (thread && !*thread->name && !file__read_text(name, sizeof(name), "/proc/%u/comm", tid))
        memcpy(thread->name, name, strnlen(name, THREAD_NAME_BYTES - 1));
    return thread;
}

static void copy_name(struct thread_names *names, u32 tid, char name[THREAD_NAME_BYTES])
{
    const struct thread_name *thread = find(names, tid);

    memcpy(name, thread ? thread->name : (char[THREAD_NAME_BYTES]){0}, THREAD_NAME_BYTES);
}

void thread_names__rename(struct thread_names *names, u32 tid, const char *name)
{
    struct thread_name *thread = idmap__put(&names->by_tid, tid);

    if (thread) {
        *thread = (struct thread_name){0};
        memcpy(thread->name, name, strnlen(name, THREAD_NAME_BYTES - 1));
    }
}

void thread_names__fork(struct thread_names *names, u32 parent_tid, u32 tid)
{
    char name[THREAD_NAME_BYTES];

    copy_name(names, parent_tid, name);
    thread_names__rename(names, tid, name);
}

void thread_names__exit(struct thread_names *names, u32 tid, s64 time_ns)
{
    struct thread_name *thread = idmap__find(&names->by_tid, tid);

    if (thread)
        thread->ended_ns = time_ns;
}

void thread_names__sweep(struct thread_names *names, s64 before_ns)
{
    const struct thread_name *thread;
    VEC(u64) ended = {0};

    idmap_each(thread, &names->by_tid) {
        if (thread->ended_ns && thread->ended_ns < before_ns)
            (void)vec_push(&ended, idmap__key(thread));
    }
    vec_each(tid, &ended)
        idmap__remove(&names->by_tid, *tid);
    vec_free(&ended);
}

u64 thread_names__task(struct thread_names *names, u32 pid, u32 tid, u32 flags)
{
    char process[THREAD_NAME_BYTES], cgroup[1024];
    struct thread_name *thread;

    if (writer__has_forgotten(names->writer, &task_type, &names->era)) {
        idmap_each(thread, &names->by_tid)
            thread->id = 0;
    }
    copy_name(names, pid, process);
    thread = find(names, tid);
    if (!thread)
        return 0;
    if (thread->id && thread->flags == flags && !strcmp(thread->process, process))
        return thread->id;
    thread->id = writer__new_id(names->writer);
    thread->flags = flags;
    memcpy(thread->process, process, sizeof(process));
    processes__read_cgroup((pid_t)pid, (pid_t)tid, cgroup, sizeof(cgroup));
    containers__write_task(names->containers, (struct task_record){thread->id, pid, tid, flags,
                                                                   process, thread->name, cgroup});
    return thread->id;
}
