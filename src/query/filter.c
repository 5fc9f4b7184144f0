#include "query/filter.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "platform/remote_mounts.h"
#include "query/terms.h"

/* The kernel cuts a process's name to this many bytes. */
#define PROCESS_NAME_BYTES 15

static bool names_tasks(const struct filter *filter)
{
    return filter->pid || filter->process || filter->cgroup ||
           container_choice__is_set(&filter->containers);
}

u32 filter__kinds(const struct filter *filter)
{
    bool request =
        filter->ops || filter->causes || filter->min_bytes || filter->max_bytes != UINT64_MAX;
    bool duration = filter->slower_than_ns > 0 || filter->faster_than_ns != INT64_MAX;
    bool time = filter->from_ns != INT64_MIN || filter->to_ns != INT64_MAX;

    return (filter->devices.count ? FILTER_DEVICE : 0) | (request ? FILTER_REQUEST : 0) |
           (names_tasks(filter) ? FILTER_TASK : 0) | (filter->file_glob ? FILTER_FILE : 0) |
           (filter->function ? FILTER_FUNCTION : 0) | (duration ? FILTER_DURATION : 0) |
           (time ? FILTER_TIME : 0);
}

struct filter filter__only(const struct filter *filter, u32 kinds)
{
    struct filter kept = FILTER_ALL;

    kept.with_own = filter->with_own;
    if (kinds & FILTER_DEVICE)
        kept.devices = filter->devices;
    if (kinds & FILTER_REQUEST) {
        kept.ops = filter->ops;
        kept.causes = filter->causes;
        kept.min_bytes = filter->min_bytes;
        kept.max_bytes = filter->max_bytes;
    }
    if (kinds & FILTER_TASK) {
        kept.pid = filter->pid;
        kept.process = filter->process;
        kept.cgroup = filter->cgroup;
        kept.containers = filter->containers;
    }
    kept.file_glob = kinds & FILTER_FILE ? filter->file_glob : NULL;
    kept.function = kinds & FILTER_FUNCTION ? filter->function : NULL;
    if (kinds & FILTER_DURATION) {
        kept.slower_than_ns = filter->slower_than_ns;
        kept.faster_than_ns = filter->faster_than_ns;
    }
    if (kinds & FILTER_TIME) {
        kept.from_ns = filter->from_ns;
        kept.to_ns = filter->to_ns;
        kept.by_completion = filter->by_completion;
    }
    return kept;
}

static const char *without_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) ? text : text + strlen(prefix);
}

static bool is_process(const char *process, const char *wanted)
{
    return strlen(process) == PROCESS_NAME_BYTES ? !strncmp(process, wanted, PROCESS_NAME_BYTES)
                                                 : !strcmp(process, wanted);
}

static bool is_within_cgroup(const char *cgroup, const char *wanted)
{
    wanted = without_prefix(without_prefix(wanted, "/sys/fs/cgroup"), "/");
    size_t length = strlen(wanted);

    if (!*cgroup)
        return false;
    cgroup = without_prefix(cgroup, "/");
    length -= length && wanted[length - 1] == '/';
    return !length ||
           (!strncmp(cgroup, wanted, length) && (!cgroup[length] || cgroup[length] == '/'));
}

static bool is_in_containers(const struct task_record *task, const struct container_choice *choice)
{
    struct container_choice names = {task->container, task->pod, task->namespace};

    return container_choice__matches(choice, &names, task->cgroup);
}

bool filter__task(const struct filter *filter, const struct task_record *task)
{
    if (!task)
        return !names_tasks(filter);
    return (filter->with_own || !(task->flags & TASK_OWN)) &&
           (!filter->pid || task->pid == filter->pid) &&
           (!filter->process || is_process(task->process, filter->process)) &&
           (!filter->cgroup || is_within_cgroup(task->cgroup, filter->cgroup)) &&
           (!container_choice__is_set(&filter->containers) ||
            is_in_containers(task, &filter->containers));
}

bool filter__file(const struct filter *filter, const struct file_record *file)
{
    const char *glob = filter->file_glob;

    if (!glob || !file || !*file->path)
        return !glob;
    return path__matches(file->path, glob) ||
           (file__name(file) != file->path && !fnmatch(glob, file__name(file), 0));
}

/* "Get" names "db::Table::Get(int) const" and the compiler's copy "Get.part.0", too. */
static bool is_function(const char *name, const char *wanted)
{
    const char *parameters = strchrnul(without_prefix(name, "(anonymous namespace)"), '(');
    size_t length = strlen(wanted);

    for (const char *at = name; length && (at = strstr(at, wanted)) && at <= parameters; at++) {
        const char *rest = at + length;
        bool begins = at == name || at[-1] == ':' || at[-1] == ' ';
        bool is_copy = rest != without_prefix(rest, ".part.") ||
                       rest != without_prefix(rest, ".isra.") ||
                       rest != without_prefix(rest, ".constprop.") || !strcmp(rest, ".cold");

        if (begins && (!*rest || *rest == '(' || *rest == '<' || is_copy))
            return true;
    }
    return false;
}

bool filter__stack(const struct filter *filter, const struct stack *stack)
{
    if (!filter->function)
        return true;
    for (size_t i = 0; stack && i < stack->depth; i++) {
        if (is_function(frame__name(stack->frames[i]), filter->function))
            return true;
    }
    return false;
}

bool filter__origin(const struct filter *filter, const struct origin *origin)
{
    static const struct origin unknown;

    origin = origin ? origin : &unknown;
    return (!filter->causes || (filter->causes >> origin->cause & 1)) &&
           filter__task(filter, origin->task) && filter__file(filter, origin->file) &&
           (filter__stack(filter, origin->stack) || filter__stack(filter, origin->kernel_stack));
}

static const char *next_line(const char *line)
{
    line = strchrnul(line, '\n');
    return *line ? line + 1 : line;
}

static bool has_line(const char *lines, const char *wanted)
{
    for (const char *line = lines; *line; line = next_line(line)) {
        if (strcspn(line, "\n") == strlen(wanted) && !strncmp(line, wanted, strlen(wanted)))
            return true;
    }
    return false;
}

static const char *bare_name(const char *device)
{
    return without_prefix(without_prefix(device, "/dev/"), "mapper/");
}

/* Whether the result knows the name. `named` may be NULL. */
static bool mark_by_name(const struct session *session, const char *name, u8 *named)
{
    bool found = false;

    for (size_t i = 0; i < session__disk_count(session); i++) {
        const struct disk_record *disk = session__disk_at(session, i);
        bool matches = !strcmp(disk->name, name) || has_line(disk->aliases, name);

        if (matches && named)
            named[i] = DISK_COUNTED;
        found |= matches || has_line(disk->lower, name);
    }
    /* A disk that was recorded but stayed idle has no definition. */
    for (u32 host = 0; host < session__host_count(session); host++) {
        const struct fact_record *recorded = session__fact(session, host, "devices");

        found |= recorded && has_line(recorded->text, name);
    }
    return found;
}

/* How much of a path is the mount point, if the path lies beneath that; else 0. */
static size_t mount_depth(const char *point, size_t length, const char *path)
{
    bool holds = length && *point == '/' && !strncmp(point, path, length) &&
                 (length == 1 || path[length] == '/' || !path[length]);

    return holds ? length : 0;
}

/* Goes by the text of the path, since the mount may be gone, elsewhere, or hung. */
static bool mark_by_mount(const struct session *session, const char *path, u8 *named)
{
    char point[PATH_MAX];
    size_t deepest = 0;

    for (size_t i = 0; i < session__disk_count(session); i++) {
        const struct disk_record *disk = session__disk_at(session, i);

        deepest = MAX(deepest, mount_depth(disk->name, strlen(disk->name), path));
        for (const char *line = disk->aliases; *line; line = next_line(line))
            deepest = MAX(deepest, mount_depth(line, strcspn(line, "\n"), path));
    }
    snprintf(point, sizeof(point), "%.*s", (int)deepest, path);
    return deepest && (deepest > 1 || bare_name(path) == path) &&
           mark_by_name(session, point, named);
}

/* This machine's links, such as /dev/disk/by-id/..., count only where the result has no answer. */
static bool mark_device(const struct session *session, const char *device, u8 *named)
{
    char target[PATH_MAX];

    if (mark_by_name(session, bare_name(device), named) || mark_by_mount(session, device, named))
        return true;
    if (remote_mounts__resolve(device, target))
        return mark_by_mount(session, target, named);
    return strchr(device, '/') && realpath(device, target) &&
           mark_by_name(session, bare_name(target), named);
}

/* Each disk joins the queue at most twice, once as named and once as lying beneath another. */
static void show_lower_disks(const struct session *session, u8 *choices, size_t *queue)
{
    size_t queued = 0;

    for (size_t i = 0; i < session__disk_count(session); i++) {
        if (choices[i])
            queue[queued++] = i;
    }
    for (size_t at = 0; at < queued; at++) {
        const struct disk_record *disk = session__disk_at(session, queue[at]);

        for (const char *line = disk->lower; *line; line = next_line(line)) {
            long lower =
                session__disk_named(session, id__host(disk->id), line, strcspn(line, "\n"));

            if (lower >= 0 && choices[lower] != DISK_SHOWN) {
                choices[lower] = DISK_SHOWN;
                queue[queued++] = lower;
            }
        }
    }
}

/* Beside a disk, what loop devices asked of a mount may be that disk's I/O over again. */
static void show_under_loops(const struct session *session, u8 *choices)
{
    bool any_disk = false;

    for (size_t i = 0; i < session__disk_count(session); i++)
        any_disk |= choices[i] && session__disk_at(session, i)->kind == DEVICE_DISK;
    for (size_t i = 0; any_disk && i < session__disk_count(session); i++) {
        if (choices[i] && session__disk_at(session, i)->flags & DISK_UNDER_LOOP)
            choices[i] = DISK_SHOWN;
    }
}

u8 *filter__choose_disks(const struct filter *filter, const struct session *session)
{
    size_t count = session__disk_count(session);
    size_t *queue = calloc(2 * count + 1, sizeof(*queue));
    u8 *choices = queue ? calloc(count + 1, 1) : NULL;

    if (!choices) {
        error__set("out of memory");
    } else if (filter->devices.count) {
        vec_each(device, &filter->devices)
            mark_device(session, *device, choices);
        show_lower_disks(session, choices, queue);
        show_under_loops(session, choices);
    } else {
        for (size_t i = 0; i < count; i++)
            choices[i] =
                session__disk_at(session, i)->flags & DISK_STACKED ? DISK_SHOWN : DISK_COUNTED;
    }
    free(queue);
    return choices;
}

bool filter__repeats_mount(const struct filter *filter, const struct session *session,
                           const u8 *choices, const struct disk_record *disk,
                           const struct task_record *task)
{
    if (!task || !disk || disk->server_pid == task->pid ||
        filter__kinds(filter) & (FILTER_TASK | FILTER_FILE | FILTER_FUNCTION))
        return false;
    for (size_t i = 0; i < session__disk_count(session); i++) {
        const struct disk_record *mount = session__disk_at(session, i);

        if (mount->server_pid && mount->server_pid == task->pid && choices[i] == DISK_COUNTED &&
            id__host(mount->id) == id__host(disk->id))
            return true;
    }
    return false;
}

struct filter filter__across_devices(const struct filter *filter, const struct session *session)
{
    struct filter narrowed = *filter;
    size_t count = session__disk_count(session);

    for (size_t i = 0; count > 1 && i < count; i++)
        narrowed.without_servers |= session__disk_at(session, i)->server_pid != 0;
    return narrowed;
}

bool filter__disk(const struct filter *filter, const struct session *session,
                  const struct disk_record *disk)
{
    if (!filter->devices.count || !disk)
        return !filter->devices.count;
    long number = session__disk_number(session, disk->id);
    u8 *choices = filter__choose_disks(filter, session);
    bool passes = choices && number >= 0 && choices[number] != DISK_LEFT_OUT;

    free(choices);
    return passes;
}

int filter__check(const struct filter *filter, const struct session *session)
{
    vec_each(device, &filter->devices) {
        char names[512] = "";
        size_t used = 0;

        if (mark_device(session, *device, NULL))
            continue;
        for (size_t i = 0; i < session__disk_count(session) && used < sizeof(names); i++)
            used += snprintf(names + used, sizeof(names) - used, "%s%s", i ? ", " : "",
                             session__disk_at(session, i)->name);
        return fail(-ENODEV, "no request was recorded on the device '%s'; the result has %s%s",
                    *device, used ? names : "no devices", used < sizeof(names) ? "" : "...");
    }
    return 0;
}
