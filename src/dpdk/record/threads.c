#include "dpdk/record/threads.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/file.h"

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

struct seccomp_state {
    long mode, filters; /* Linux tells the second from 5.9 on */
};

static long status_number(const char *status, const char *label)
{
    const char *line = strstr(status, label);

    return line ? strtol(line + strlen(label), NULL, 10) : 0;
}

static bool read_seccomp(pid_t tid, struct seccomp_state *state)
{
    char status[16384];

    if (file__read_text(status, sizeof(status), "/proc/%d/status", tid))
        return false;
    state->mode = status_number(status, "\nSeccomp:");
    state->filters = status_number(status, "\nSeccomp_filters:");
    return true;
}

static bool has_other_seccomp(pid_t tid, const void *context)
{
    const struct seccomp_state *usual = context;
    struct seccomp_state own;

    return read_seccomp(tid, &own) && (own.mode != usual->mode || own.filters != usual->filters);
}

pid_t threads__find_confined_otherwise(pid_t tid)
{
    struct seccomp_state usual;

    return read_seccomp(tid, &usual) ? find_task(tid, has_other_seccomp, &usual) : 0;
}

static u64 namespace_of(const char *process)
{
    struct stat status;
    char path[64];

    snprintf(path, sizeof(path), "/proc/%s/ns/pid", process);
    return stat(path, &status) ? 0 : status.st_ino;
}

/* NSpid lists a task's ids from the outermost namespace to its own. */
static bool has_inner_id(pid_t id, const void *context)
{
    const struct inner_id *wanted = context;
    char number[16], status[16384], *line;

    snprintf(number, sizeof(number), "%d", id);
    if (namespace_of(number) != wanted->pid_namespace ||
        file__read_text(status, sizeof(status), "/proc/%d/status", id) ||
        !(line = strstr(status, "\nNSpid:\t")))
        return false;
    *strchrnul(line + 1, '\n') = '\0';
    return strtoul(strrchr(line, '\t'), NULL, 10) == wanted->id;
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
