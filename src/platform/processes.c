#include "platform/processes.h"

#include <dirent.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_THREADS = 20,
    STAT_BIRTH = 22,
};

int processes__check_proc(void)
{
    char self[16] = "";

    if (readlink("/proc/self", self, sizeof(self) - 1) < 0 || strtol(self, NULL, 10) != getpid())
        return fail(-ENOENT, "/proc is not mounted for this PID namespace; "
                             "run `mount -t proc proc /proc`, or give unshare --mount-proc");
    return 0;
}

int processes__read(pid_t pid, struct process *process)
{
    char text[1024], state = 'X';
    long threads = 0;

    *process = (struct process){.pid = pid};
    file__read_text(text, sizeof(text), "/proc/%d/stat", pid);
    /* The name may hold spaces and parentheses. */
    const char *name = strchr(text, '('), *at = strrchr(text, ')');

    if (name && at)
        snprintf(process->name, sizeof(process->name), "%.*s", (int)(at - name - 1), name + 1);
    for (int field = STAT_STATE; at && field <= STAT_BIRTH && (at = strchr(at, ' ')); field++) {
        at++;
        if (field == STAT_STATE)
            state = *at;
        else if (field == STAT_PARENT)
            process->parent = (pid_t)strtol(at, NULL, 10);
        else if (field == STAT_THREADS)
            threads = strtol(at, NULL, 10);
        else if (field == STAT_BIRTH)
            process->birth = strtoull(at, NULL, 10);
    }
    /* A main thread that ended before the others shows as a zombie too. */
    if (state == 'X' || (state == 'Z' && threads <= 1))
        return fail(-ESRCH, "there is no running process with pid %d", pid);
    return 0;
}

int processes__read_owner(pid_t tid, struct process *process)
{
    char text[512];

    file__read_text(text, sizeof(text), "/proc/%d/status", tid);
    const char *line = strstr(text, "\nTgid:");

    return processes__read(line ? (pid_t)strtol(line + strlen("\nTgid:"), NULL, 10) : tid, process);
}

bool processes__is_alive(const struct process *process)
{
    struct process now;

    return !processes__read(process->pid, &now) && now.birth == process->birth;
}

bool processes__is_named(const struct process *process, const char *name)
{
    char link[32], path[PATH_MAX] = "";

    if (!strcmp(process->name, name))
        return true;
    snprintf(link, sizeof(link), "/proc/%d/exe", process->pid);
    if (readlink(link, path, sizeof(path) - 1) > 0 &&
        (!strcmp(path, name) || !strcmp(basename(path), name)))
        return true;
    /* The kernel cuts names short. Only then is the command line read, since that can block. */
    if (strncmp(process->name, name, sizeof(process->name) - 1) != 0)
        return false;
    file__read_text(path, sizeof(path), "/proc/%d/cmdline", process->pid);
    return !strcmp(basename(path), name);
}

static int add_if_alive(struct process_list *list, const char *number)
{
    pid_t pid = (pid_t)strtol(number, NULL, 10);
    struct process process;

    return pid > 0 && !processes__read(pid, &process) ? vec_push(list, process) : 0;
}

int processes__list(struct process_list *list)
{
    DIR *listing = opendir("/proc");
    int err = 0;

    if (!listing)
        return fail_errno("cannot list the processes in /proc");
    for (const struct dirent *entry; !err && (entry = readdir(listing));)
        err = add_if_alive(list, entry->d_name);
    closedir(listing);
    return err;
}

static int add_members(const char *cgroup, struct process_list *list)
{
    char path[PATH_MAX], line[32];
    int err = 0;

    snprintf(path, sizeof(path), "%s/cgroup.procs", cgroup);
    FILE *members = fopen(path, "re");

    if (!members)
        return fail_errno("cannot read %s", path);
    while (!err && fgets(line, sizeof(line), members))
        err = add_if_alive(list, line);
    fclose(members);
    return err;
}

/* Recurses as deep as the cgroups, which PATH_MAX bounds. */
int processes__list_cgroup(const char *path, struct process_list *list)
{
    int err = add_members(path, list);
    DIR *listing = err ? NULL : opendir(path);
    char below[PATH_MAX];

    if (!listing)
        return err;
    for (const struct dirent *entry; !err && (entry = readdir(listing));) {
        if (entry->d_type != DT_DIR || !strcmp(entry->d_name, ".") ||
            !strcmp(entry->d_name, "..") ||
            snprintf(below, sizeof(below), "%s/%s", path, entry->d_name) >= PATH_MAX)
            continue;
        /* One may vanish while it is read. */
        if (processes__list_cgroup(below, list) == -ENOMEM)
            err = -ENOMEM;
    }
    closedir(listing);
    return err;
}
