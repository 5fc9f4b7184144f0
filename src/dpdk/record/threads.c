#include "dpdk/record/threads.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"
#include "platform/processes.h"

struct inner_id {
    u64 pid_namespace;
    u32 id;
};

typedef bool (*task_test)(pid_t id, const void *wanted);

/* Among a process's threads; for a pid of 0, among all processes. */
static pid_t find_task(pid_t pid, task_test test, const void *wanted)
{
    char path[64] = "/proc";
    pid_t found = 0;

    if (pid)
        snprintf(path, sizeof(path), "/proc/%d/task", pid);
    DIR *dir = opendir(path);

    if (!dir)
        return 0;
    for (const struct dirent *entry; !found && (entry = readdir(dir));) {
        pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

        if (id && test(id, wanted))
            found = id;
    }
    closedir(dir);
    return found;
}

static bool is_interrupt_thread(pid_t tid, UNUSED const void *wanted)
{
    char name[32];

    /* It was renamed in 23.11. */
    return !file__read_text(name, sizeof(name), "/proc/%d/comm", tid) &&
           (strcmp(name, "eal-intr-thread") == 0 || strcmp(name, "dpdk-intr") == 0);
}

pid_t threads__find_interrupt_thread(pid_t pid)
{
    return find_task(pid, is_interrupt_thread, NULL);
}

static bool has_other_seccomp(pid_t tid, const void *context)
{
    const struct process_status *usual = context;
    struct process_status own;

    return !processes__read_status(tid, &own) && (own.seccomp_mode != usual->seccomp_mode ||
                                                  own.seccomp_filters != usual->seccomp_filters);
}

pid_t threads__find_confined_otherwise(pid_t tid)
{
    struct process_status usual;

    return processes__read_status(tid, &usual) ? 0 : find_task(tid, has_other_seccomp, &usual);
}

static u64 namespace_of(const char *process)
{
    struct stat status;
    char path[64];

    snprintf(path, sizeof(path), "/proc/%s/ns/pid", process);
    return stat(path, &status) ? 0 : status.st_ino;
}

static bool has_inner_id(pid_t id, const void *context)
{
    const struct inner_id *wanted = context;
    struct process_status status;
    char number[16];

    snprintf(number, sizeof(number), "%d", id);
    return namespace_of(number) == wanted->pid_namespace && !processes__read_status(id, &status) &&
           (u32)status.inner_id == wanted->id;
}

pid_t threads__outer_pid(u64 pid_namespace, u32 inner_pid)
{
    if (pid_namespace == namespace_of("self"))
        return (pid_t)inner_pid;
    return pid_namespace ? find_task(0, has_inner_id, &(struct inner_id){pid_namespace, inner_pid})
                         : 0;
}

pid_t threads__outer_tid(u64 pid_namespace, pid_t outer_pid, u32 inner_tid)
{
    if (pid_namespace == namespace_of("self"))
        return (pid_t)inner_tid;
    return outer_pid
               ? find_task(outer_pid, has_inner_id, &(struct inner_id){pid_namespace, inner_tid})
               : 0;
}
