#include "platform/mount_watch.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/background.h"
#include "base/clock.h"
#include "platform/remote_mounts.h"

/* A file system exists before it is mounted, so a search is repeated, ever more seldom. */
#define FIRST_DELAY_NS (20 * NS_PER_MS)
#define LAST_DELAY_NS (60 * NS_PER_S)
#define PATIENCE_NS (500 * NS_PER_MS)

static const struct mount_entry *widest(const struct mounts *mounts, u32 device)
{
    const struct mount_entry *best = NULL;

    vec_each(mount, &mounts->list) {
        if (mount->device == device && (!best || strlen(mount->root) < strlen(best->root)))
            best = mount;
    }
    return best;
}

const struct mount_entry *mount_watch__find(const struct mount_watch *watch, u32 device)
{
    return widest(&watch->own, device) ?: widest(&watch->foreign, device);
}

static void read_own(struct mount_watch *watch)
{
    size_t kept = 0;

    mounts__read(&watch->own);
    vec_each(mount, &watch->own.list) {
        if (mount->remote)
            watch->own.list.items[kept++] = *mount;
    }
    watch->own.list.count = kept;
}

/* Whether this is the first process met of its namespace. */
static bool is_first(struct pool *namespaces, const char *process)
{
    char path[64], name[64];
    size_t known = pool__count(namespaces);

    snprintf(path, sizeof(path), "/proc/%.16s/ns/mnt", process);
    ssize_t length = readlink(path, name, sizeof(name));

    return length > 0 && pool__add(namespaces, name, length) == (long)known;
}

static void search_namespaces(void *data)
{
    struct mounts *found = data, table = {0};
    struct pool namespaces = {0};
    DIR *processes = opendir("/proc");

    is_first(&namespaces, "self");
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

        if (pid <= 0 || !is_first(&namespaces, entry->d_name))
            continue;
        mounts__read_of(&table, pid);
        vec_each(mount, &table.list) {
            if (mount->remote && !widest(found, mount->device))
                mounts__add(found, *widest(&table, mount->device));
        }
    }
    if (processes)
        closedir(processes);
    mounts__free(&table);
    pool__free(&namespaces);
}

static bool backing_devices_changed(struct mount_watch *watch)
{
    char text[32] = "";
    u64 uevents =
        pread(watch->uevents_fd, text, sizeof(text) - 1, 0) > 0 ? strtoull(text, NULL, 10) : 1;

    if (uevents == watch->uevents)
        return false;
    u64 before = watch->backing_devices;

    watch->uevents = uevents;
    watch->backing_devices = remote_mounts__hash();
    return watch->backing_devices != before;
}

static void begin_search(struct mount_watch *watch)
{
    watch->search =
        background__start(search_namespaces, &(struct mounts){0}, sizeof(struct mounts));
}

static bool end_search(struct mount_watch *watch, s64 wait_ns)
{
    const struct mounts *found = watch->search ? background__result(watch->search, wait_ns) : NULL;

    if (!found)
        return false;
    mounts__free(&watch->foreign);
    watch->foreign = *found;
    background__release(watch->search);
    watch->search = NULL;
    return true;
}

void mount_watch__open(struct mount_watch *watch)
{
    *watch = (struct mount_watch){
        .table_fd = open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC),
        .uevents_fd = open("/sys/kernel/uevent_seqnum", O_RDONLY | O_CLOEXEC),
    };
    if (backing_devices_changed(watch))
        begin_search(watch);
    read_own(watch);
    end_search(watch, PATIENCE_NS);
}

void mount_watch__close(struct mount_watch *watch)
{
    end_search(watch, PATIENCE_NS);
    background__release(watch->search);
    if (watch->table_fd > 0)
        close(watch->table_fd);
    if (watch->uevents_fd > 0)
        close(watch->uevents_fd);
    mounts__free(&watch->own);
    mounts__free(&watch->foreign);
}

void mount_watch__search(struct mount_watch *watch, s64 now_ns)
{
    watch->search_due_ns = now_ns;
    watch->search_delay_ns = FIRST_DELAY_NS;
}

bool mount_watch__poll(struct mount_watch *watch, s64 now_ns)
{
    bool changed = poll(&(struct pollfd){watch->table_fd, POLLPRI}, 1, 0) > 0;

    if (changed)
        read_own(watch);
    if (backing_devices_changed(watch))
        mount_watch__search(watch, now_ns);
    changed |= end_search(watch, 0);
    if (!watch->search && watch->search_due_ns && now_ns >= watch->search_due_ns) {
        bool again = watch->backing_devices && watch->search_delay_ns < LAST_DELAY_NS;

        begin_search(watch);
        watch->search_due_ns = again ? now_ns + watch->search_delay_ns : 0;
        watch->search_delay_ns *= 2;
    }
    return changed;
}
