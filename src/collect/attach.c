#include "collect/attach.h"

#include <linux/magic.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/idmap.h"
#include "base/log.h"
#include "probe/probe.h"

#define CHECK_INTERVAL_NS (10 * NS_PER_MS)
#define MAX_SCANS 4

static int find_pid(struct attachment *attachment, pid_t pid)
{
    struct process process;
    int err = processes__read_owner(pid, &process);

    if (err)
        return fail(err, "cannot attach to pid %d: no such process", pid);
    if (process.pid == getpid())
        return fail(-EINVAL, "cannot attach to pid %d: it is platio itself", pid);
    if (process.pid != pid)
        log__info("%d is a thread; attaching to its process, %d", pid, process.pid);
    return vec_push(&attachment->processes, process);
}

/* Returns how many were added. */
static long add_named(struct attachment *attachment, const struct process_list *all,
                      const char *name)
{
    long found = 0;

    vec_each(process, all) {
        if (process->pid == getpid() || !processes__is_named(process, name))
            continue;
        if (vec_push(&attachment->processes, *process))
            return -ENOMEM;
        found++;
    }
    return found;
}

static int refuse_name(const struct process_list *all, const char *name)
{
    vec_each(process, all) {
        if (process->pid != getpid() && strcasestr(process->name, name))
            return fail(-ESRCH, "cannot attach to '%s': no such process; did you mean '%s'?", name,
                        process->name);
    }
    return fail(-ESRCH, "cannot attach to '%s': no such process; `ps -e` lists the names", name);
}

static int find_name(struct attachment *attachment, const char *name)
{
    struct process_list all = {0};
    char renamed[NAME_MAX];
    long found = processes__list(&all);

    if (!found)
        found = add_named(attachment, &all, name);
    if (!found) {
        /* DPDK 20.11 renamed its programs, and scripts still say "testpmd". */
        snprintf(renamed, sizeof(renamed), "dpdk-%s", name);
        found = add_named(attachment, &all, renamed);
        if (found > 0)
            log__info("no process is named %s; attaching to %s", name, renamed);
    }
    if (!found)
        found = refuse_name(&all, name);
    vec_free(&all);
    return found < 0 ? (int)found : 0;
}

static bool try_cgroup(struct attachment *attachment, const char *root, const char *path)
{
    char joined[PATH_MAX];
    struct statfs system;

    snprintf(joined, sizeof(joined), "%s%s", root, path);
    return !statfs(joined, &system) &&
           (system.f_type == CGROUP2_SUPER_MAGIC || system.f_type == CGROUP_SUPER_MAGIC) &&
           realpath(joined, attachment->cgroup);
}

/* Takes a directory, or a path as /proc/PID/cgroup shows it. */
static int find_cgroup(struct attachment *attachment, const char *path)
{
    size_t before = attachment->processes.count;

    if (!try_cgroup(attachment, "", path) && !try_cgroup(attachment, "/sys/fs/cgroup/", path) &&
        !try_cgroup(attachment, "/sys/fs/cgroup/unified/", path))
        return fail(-ENOENT, "cannot attach to '%s': no such cgroup; /proc/PID/cgroup names one",
                    path);
    int err = processes__list_cgroup(attachment->cgroup, &attachment->processes);

    attachment->awaiting_cgroup = attachment->processes.count == before;
    return err;
}

int attachment__find(struct attachment *attachment, const struct collect_options *options)
{
    int err = processes__check_proc();

    vec_each(pid, &options->pids) {
        if (!err)
            err = find_pid(attachment, *pid);
    }
    if (!err && options->process_name)
        err = find_name(attachment, options->process_name);
    if (!err && options->cgroup)
        err = find_cgroup(attachment, options->cgroup);
    return err;
}

struct process_tree {
    struct process_list members;
    struct idmap by_pid;
    struct probe *probe;
};

static int adopt(struct process_tree *tree, const struct process *process)
{
    if (process->pid == getpid() || idmap__find(&tree->by_pid, process->pid))
        return 0;
    if (!idmap__put(&tree->by_pid, process->pid))
        return fail_memory();
    if (tree->probe)
        probe__add_target(tree->probe, process->pid);
    return vec_push(&tree->members, *process);
}

static int adopt_descendants(struct process_tree *tree, const char *cgroup)
{
    struct process_list all = {0}, in_cgroup = {0};
    int err = processes__list(&all);

    if (!err && *cgroup)
        err = processes__list_cgroup(cgroup, &in_cgroup);
    vec_each(process, &in_cgroup) {
        if (!err)
            err = adopt(tree, process);
    }
    /* Pids wrap around, so a child can come before its parent. */
    for (size_t before = SIZE_MAX; !err && before != tree->members.count;) {
        before = tree->members.count;
        vec_each(process, &all) {
            if (!err && idmap__find(&tree->by_pid, process->parent))
                err = adopt(tree, process);
        }
    }
    vec_free(&all);
    vec_free(&in_cgroup);
    return err;
}

int attachment__make_targets(struct attachment *attachment, struct probe *probe)
{
    struct process_tree tree = {.by_pid = IDMAP(bool), .probe = probe};
    int err =
        probe && *attachment->cgroup ? probe__add_target_cgroup(probe, attachment->cgroup) : 0;
    size_t before = SIZE_MAX;

    vec_each(process, &attachment->processes) {
        if (!err && processes__is_alive(process))
            err = adopt(&tree, process);
    }
    /* One may fork after it was listed and before it became a target, so look again. */
    for (int scan = 0; !err && scan < MAX_SCANS && before != tree.members.count; scan++) {
        before = tree.members.count;
        err = adopt_descendants(&tree, attachment->cgroup);
    }
    idmap__free(&tree.by_pid);
    vec_free(&attachment->processes);
    attachment->processes = tree.members;
    if (!err && !tree.members.count && !*attachment->cgroup && !attachment->awaiting_containers)
        return fail(-ESRCH, "the target ended before recording could begin");
    return err;
}

static int find_successors(struct attachment *attachment, const struct probe *probe)
{
    struct process_list all = {0};
    int err = 0;

    if (*attachment->cgroup)
        err = processes__list_cgroup(attachment->cgroup, &attachment->processes);
    if (err == -ENOMEM || attachment->processes.count || !probe)
        return err;
    err = processes__list(&all);
    vec_each(process, &all) {
        if (!err && probe__is_target(probe, process->pid))
            err = vec_push(&attachment->processes, *process);
    }
    vec_free(&all);
    return err;
}

bool attachment__is_gone(struct attachment *attachment, const struct probe *probe, s64 now_ns)
{
    struct process_list *left = &attachment->processes;

    if (attachment->awaiting_containers || now_ns < attachment->next_check_ns)
        return false;
    attachment->next_check_ns = now_ns + CHECK_INTERVAL_NS;
    if (attachment->awaiting_cgroup && !access(attachment->cgroup, F_OK))
        return false;
    while (left->count && !processes__is_alive(&left->items[left->count - 1]))
        left->count--;
    if (!left->count && find_successors(attachment, probe) == -ENOMEM)
        return false;
    return !left->count;
}

void attachment__free(struct attachment *attachment)
{
    vec_free(&attachment->processes);
}
