#include "probe/device_scope.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/device.h"
#include "platform/diskstats.h"
#include "platform/overlay.h"

#define MOUNTS_FRESH_NS NS_PER_S

int device_scope__init(struct device_scope *scope, const struct collect_options *options)
{
    *scope = (struct device_scope){0};
    vec_each(device, &options->devices) {
        if (disks__resolve("/sys", *device, &scope->disks))
            return -EINVAL;
    }
    return 0;
}

void device_scope__free(struct device_scope *scope)
{
    vec_free(&scope->disks);
    mounts__free(&scope->mounts);
}

static bool is_device_path(const char *path)
{
    return !strncmp(path, "/dev/", strlen("/dev/"));
}

static bool has_disk(const struct device_scope *scope, const char *name)
{
    struct disk_list beneath = {0};
    bool any = false;

    disks__resolve("/sys", name, &beneath);
    vec_each(disk, &beneath)
        any |= disks__has(&scope->disks, disk->text);
    vec_free(&beneath);
    return any;
}

static bool has_device(const struct device_scope *scope, u32 device)
{
    char link[64], target[PATH_MAX] = "";

    snprintf(link, sizeof(link), "/sys/dev/block/%u:%u", device__major(device),
             device__minor(device));
    return readlink(link, target, sizeof(target) - 1) > 0 && has_disk(scope, basename(target));
}

/* btrfs has a device number of its own, and only its source names a disk. */
static bool has_mount(const struct device_scope *scope, const struct mount_entry *mount)
{
    if (mount->remote)
        return disks__has(&scope->disks, disk_name__of_mount(mount->device).text);
    if (overlay__is_one(mount))
        return has_disk(scope, mount->point);
    return device__major(mount->device)
               ? has_device(scope, mount->device)
               : is_device_path(mount->source) && has_disk(scope, mount->source);
}

static void refresh_mounts(struct device_scope *scope)
{
    if (clock__now() - scope->mounts_read_ns < MOUNTS_FRESH_NS)
        return;
    mounts__read(&scope->mounts);
    scope->mounts_read_ns = clock__now();
}

static bool holds(const struct mount_entry *mount, const char *path)
{
    size_t length = strcmp(mount->point, "/") != 0 ? strlen(mount->point) : 0;

    return !strncmp(path, mount->point, length) && (path[length] == '/' || !path[length]);
}

bool device_scope__has_file(struct device_scope *scope, const struct file_record *file)
{
    const struct mount_entry *best = NULL;

    if (!scope->disks.count || !file)
        return !scope->disks.count;
    if (file->flags & FILE_BLOCK_DEVICE && is_device_path(file->path))
        return has_disk(scope, file->path);
    if (device__major(file->device))
        return has_device(scope, file->device);
    refresh_mounts(scope);
    vec_each(mount, &scope->mounts.list) {
        if (file->device ? mount->device == file->device
                         : holds(mount, file->path) &&
                               (!best || strlen(mount->point) >= strlen(best->point)))
            best = mount;
    }
    return best && has_mount(scope, best);
}

static bool other_disks_are_idle(const struct device_scope *scope)
{
    disk_counts busy = {0};
    bool idle = !diskstats__read_busy(&busy);

    vec_each(disk, &busy)
        idle &= disks__has(&scope->disks, disk->name.text);
    vec_free(&busy);
    return idle;
}

bool device_scope__name_mount(struct device_scope *scope, u32 device, struct blocked_call *call)
{
    if (!device || device__major(device))
        return false;
    refresh_mounts(scope);
    vec_each(mount, &scope->mounts.list) {
        if (mount->device == device && mount->remote) {
            snprintf(call->path, sizeof(call->path), "%s", mount->point);
            call->mount_id = (int)mount->id;
            return true;
        }
    }
    return false;
}

bool device_scope__has_call(struct device_scope *scope, const struct blocked_call *call)
{
    if (!scope->disks.count)
        return true;
    refresh_mounts(scope);
    vec_each(mount, &scope->mounts.list) {
        if (call->mount_id < 0 || mount->id != (u64)call->mount_id)
            continue;
        if (!strcmp(mount->point, "/dev"))
            return has_disk(scope, call->path);
        if (!overlay__is_one(mount))
            return has_mount(scope, mount);
    }
    return other_disks_are_idle(scope);
}
