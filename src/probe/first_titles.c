#include "probe/first_titles.h"

#include <string.h>

#include "base/vec.h"
#include "probe/containers.h"

/* With -a, most of a machine's threads may never run. */
#define MAX_UNTITLED_THREADS 4096 /* of one process */

struct untitled_thread {
    u64 id;
    u32 tid, flags;
    char process[PROBE_NAME_BYTES + 1], thread[PROBE_NAME_BYTES + 1];
    char *cgroup;
};

struct older_process {
    char *title; /* the first that was seen, or NULL */
    VEC(struct untitled_thread) untitled;
};

static void forget_untitled(struct older_process *process)
{
    vec_each(thread, &process->untitled)
        free(thread->cgroup);
    vec_free(&process->untitled);
}

static void note_untitled(struct older_process *process, const struct task_record *task)
{
    if (process->untitled.count >= MAX_UNTITLED_THREADS)
        return;
    struct untitled_thread thread = {task->id, task->tid, task->flags,
                                     .cgroup = strdup(task->cgroup)};

    memcpy(thread.process, task->process, strnlen(task->process, PROBE_NAME_BYTES));
    memcpy(thread.thread, task->thread, strnlen(task->thread, PROBE_NAME_BYTES));
    if (!thread.cgroup || vec_push(&process->untitled, thread))
        free(thread.cgroup);
}

static void define_again(struct older_process *process, struct containers *containers,
                         const struct task_record *titled)
{
    process->title = strdup(titled->title);
    vec_each(thread, &process->untitled) {
        /* Under another name, it has called exec since. */
        if (!strcmp(thread->process, titled->process))
            containers__write_task(containers, (struct task_record){thread->id, titled->pid,
                                                                    thread->tid, thread->flags,
                                                                    thread->process, thread->thread,
                                                                    thread->cgroup, titled->title});
    }
    forget_untitled(process);
}

/* Without memory, a title stays unknown. */
void first_titles__write(struct first_titles *titles, struct containers *containers,
                         const struct task_event *event, struct task_record task)
{
    char title[TITLE_BYTES + 1] = "";
    struct older_process *process = NULL;

    task.title = memcpy(title, event->title, TITLE_BYTES);
    titles->processes.value_size = sizeof(*process);
    if (task.flags & TASK_TARGET && (!titles->since_ns || event->born_ns < titles->since_ns))
        process = idmap__put(&titles->processes, task.pid);
    if (process && !process->title && *title)
        define_again(process, containers, &task);
    else if (process && !process->title && event->title_unseen)
        note_untitled(process, &task);
    else if (process && event->title_unseen) /* the title came first, through another CPU's ring */
        task.title = process->title;
    containers__write_task(containers, task);
}

void first_titles__free(struct first_titles *titles)
{
    struct older_process *process;

    idmap_each(process, &titles->processes) {
        forget_untitled(process);
        free(process->title);
    }
    idmap__free(&titles->processes);
}
