#include "platform/processes.h"

#include <dirent.h>
#include <limits.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/device.h"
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

/* Calls `take` for each line of a file in /proc/PID, without its end, until it returns an error. */
static int read_lines(pid_t pid, const char *name, int (*take)(void *, char *), void *context)
{
    char path[48], *line = NULL;
    size_t size = 0;
    int err = 0;

    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    FILE *file = fopen(path, "re");

    if (!file)
        return fail_errno("cannot open %s", path);
    while (!err && getline(&line, &size, file) > 0) {
        line[strcspn(line, "\n")] = '\0';
        err = take(context, line);
    }
    if (!err && ferror(file))
        err = fail_errno("cannot read %s", path);
    free(line);
    fclose(file);
    return err;
}

static int take_status_line(void *context, char *line)
{
    struct process_status *status = context;
    const char *label = strsep(&line, ":");

    if (!line)
        return 0;
    if (!strcmp(label, "Tgid"))
        status->pid = (pid_t)strtol(line, NULL, 10);
    else if (!strcmp(label, "Uid"))
        status->uid = strtoul(line, NULL, 10);
    else if (!strcmp(label, "NSpid")) /* from the outermost namespace to its own */
        status->inner_id = (pid_t)strtol(strrchr(line, '\t') ?: line, NULL, 10);
    else if (!strcmp(label, "Seccomp"))
        status->seccomp_mode = strtol(line, NULL, 10);
    else if (!strcmp(label, "Seccomp_filters"))
        status->seccomp_filters = strtol(line, NULL, 10);
    return 0;
}

int processes__read_status(pid_t tid, struct process_status *status)
{
    *status = (struct process_status){.pid = tid, .inner_id = tid};
    return read_lines(tid, "status", take_status_line, status);
}

int processes__read_owner(pid_t tid, struct process *process)
{
    struct process_status status;

    return processes__read(processes__read_status(tid, &status) ? tid : status.pid, process);
}

struct mapping_visitor {
    int (*visit)(void *, const struct process_mapping *);
    void *context;
};

/* A line is "start-end rwxp offset major:minor inode   path". */
static int take_maps_line(void *context, char *line)
{
    const struct mapping_visitor *visitor = context;
    struct process_mapping mapping = {.start = strtoull(line, &line, 16)};

    mapping.end = strtoull(line + (*line == '-'), &line, 16);
    if (strlen(line) < strlen(" rwxp "))
        return 0;
    mapping.executable = line[3] == 'x';
    mapping.shared = line[4] == 's';
    mapping.offset = strtoull(line + strlen(" rwxp "), &line, 16);
    u32 major = strtoul(line, &line, 16), minor = strtoul(line + (*line == ':'), &line, 16);

    mapping.device = makedev(major, minor);
    mapping.inode = strtoull(line, &line, 10);
    mapping.path = line + strspn(line, " ");
    return visitor->visit(visitor->context, &mapping);
}

int processes__read_maps(pid_t pid, int (*visit)(void *, const struct process_mapping *),
                         void *context)
{
    return read_lines(pid, "maps", take_maps_line, &(struct mapping_visitor){visit, context});
}

struct mount_search {
    u64 id;
    u32 device;
};

/* A line begins "id parent major:minor". */
static int take_mount_line(void *context, char *line)
{
    struct mount_search *search = context;

    if (strtoull(line, &line, 10) != search->id || !strtoull(line, &line, 10))
        return 0;
    search->device = device__parse(line + 1);
    return 1;
}

u32 processes__mount_device(pid_t pid, u64 mount)
{
    struct mount_search search = {mount};

    read_lines(pid, "mountinfo", take_mount_line, &search);
    return search.device;
}

s64 processes__age(const struct process *process)
{
    return clock__read(CLOCK_BOOTTIME) - (s64)process->birth * (NS_PER_S / sysconf(_SC_CLK_TCK));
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

void processes__read_cgroup(pid_t pid, pid_t tid, char *path, size_t size)
{
    char text[4096] = "\n";

    *path = '\0';
    if (file__read_text(text + 1, sizeof(text) - 1, "/proc/%d/task/%d/cgroup", pid, tid))
        return;
    const char *line = strstr(text, ":blkio:/");

    if (!line || line[8] == '\n' || !line[8])
        line = strstr(text, "\n0::/");
    if (line) {
        line = strchr(line, '/');
        snprintf(path, size, "%.*s", (int)strcspn(line, "\n"), line);
    }
}
