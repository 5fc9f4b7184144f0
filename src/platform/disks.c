#include "platform/disks.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/device.h"
#include "base/file.h"
#include "platform/overlay.h"
#include "platform/remote_mounts.h"

#define MAX_OVERLAY_DEPTH 2 /* as in the kernel */

static PRINTF_LIKE(1, 2) bool exists(const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list args;

    va_start(args, path_format);
    vsnprintf(path, sizeof(path), path_format, args);
    va_end(args);
    return !access(path, F_OK);
}

struct disk_name disk_name__of_mount(u32 device)
{
    struct disk_name name;

    snprintf(name.text, sizeof(name.text), "0:%u", device);
    return name;
}

bool disk_name__is_mount(const struct disk_name *name)
{
    return !strncmp(name->text, "0:", 2);
}

bool disks__has(const struct disk_list *disks, const char *name)
{
    vec_each(disk, disks) {
        if (!strcmp(disk->text, name))
            return true;
    }
    return false;
}

static int add_name(struct disk_list *disks, const char *text)
{
    struct disk_name name = {0};

    if (strlen(text) >= sizeof(name.text) || disks__has(disks, text))
        return 0;
    memcpy(name.text, text, strlen(text));
    return vec_push(disks, name);
}

/* Adds the names in a folder. One that is missing has none. */
static PRINTF_LIKE(2, 3) int add_entries(struct disk_list *names, const char *path_format, ...)
{
    char path[PATH_MAX];
    struct dirent **entries;
    va_list args;
    int err = 0;

    va_start(args, path_format);
    vsnprintf(path, sizeof(path), path_format, args);
    va_end(args);
    int count = scandir(path, &entries, NULL, versionsort);

    for (int i = 0; i < count; i++) {
        if (!err && entries[i]->d_name[0] != '.')
            err = add_name(names, entries[i]->d_name);
        free(entries[i]);
    }
    if (count >= 0)
        free(entries);
    return err;
}

int disks__list(const char *sysfs, struct disk_list *disks)
{
    if (!exists("%s/block", sysfs))
        return fail_errno("cannot list the disks in %s/block", sysfs);
    return add_entries(disks, "%s/block", sysfs);
}

/* Adds the whole disk of a disk's or a partition's entry. -ENODEV, without a message, if none. */
static int add_whole_disk(const char *sysfs, const char *folder, const char *entry,
                          struct disk_list *disks)
{
    char path[PATH_MAX], real[PATH_MAX];

    if (snprintf(path, sizeof(path), "%s/%s/%s", sysfs, folder, entry) >= PATH_MAX ||
        !realpath(path, real))
        return -ENODEV;
    if (exists("%s/partition", real))
        *strrchr(real, '/') = '\0';
    return add_name(disks, basename(real));
}

/* nvme0c1n2 is the path to nvme0n2 through controller 1. Older kernels have no link for that. */
static bool is_nvme_path(const char *path, const char *head)
{
    if (strncmp(path, "nvme", 4) != 0)
        return false;
    size_t subsystem = 4 + strspn(path + 4, "0123456789");

    if (path[subsystem] != 'c' || strncmp(path, head, subsystem) != 0)
        return false;
    const char *controller = path + subsystem + 1;

    return !strcmp(controller + strspn(controller, "0123456789"), head + subsystem);
}

static int add_lower(const char *sysfs, const char *name, struct disk_list *lower)
{
    struct disk_list slaves = {0}, all = {0};
    int err = add_entries(&slaves, "%s/block/%s/slaves", sysfs, name);

    vec_each(slave, &slaves) {
        if (!err && add_whole_disk(sysfs, "class/block", slave->text, lower) == -ENOMEM)
            err = -ENOMEM;
    }
    if (!err && !strncmp(name, "nvme", 4))
        err = disks__list(sysfs, &all);
    vec_each(disk, &all) {
        if (!err && is_nvme_path(disk->text, name))
            err = add_name(lower, disk->text);
    }
    vec_free(&slaves);
    vec_free(&all);
    return err;
}

static int add_mapper_name(const char *sysfs, const char *mapper, struct disk_list *disks)
{
    struct disk_list all = {0};
    char name[NAME_MAX];
    int err = disks__list(sysfs, &all);

    if (!err)
        err = -ENODEV;
    vec_each(disk, &all) {
        if (!file__read_text(name, sizeof(name), "%s/block/%s/dm/name", sysfs, disk->text) &&
            !strcmp(name, mapper))
            err = add_name(disks, disk->text);
    }
    vec_free(&all);
    return err;
}

static int add_number(const char *sysfs, dev_t device, struct disk_list *disks)
{
    char number[32];

    snprintf(number, sizeof(number), "%u:%u", major(device), minor(device));
    return add_whole_disk(sysfs, "dev/block", number, disks);
}

/* A btrfs mount names only one of its devices. */
static int add_btrfs_members(const char *sysfs, dev_t device, struct disk_list *disks)
{
    char path[PATH_MAX], real[PATH_MAX];
    struct disk_list members = {0};
    int err = 0;

    snprintf(path, sizeof(path), "%s/dev/block/%u:%u", sysfs, major(device), minor(device));
    if (!realpath(path, real))
        return 0;
    snprintf(path, sizeof(path), "%s/fs/btrfs", sysfs);
    DIR *systems = opendir(path);

    for (const struct dirent *system; systems && !err && (system = readdir(systems));) {
        if (exists("%s/%s/devices/%s", path, system->d_name, basename(real)))
            err = add_entries(&members, "%s/%s/devices", path, system->d_name);
    }
    vec_each(member, &members) {
        if (!err)
            err = add_whole_disk(sysfs, "class/block", member->text, disks);
    }
    if (systems)
        closedir(systems);
    vec_free(&members);
    return err;
}

static const struct mount_entry *mount_of(const struct mounts *mounts, const char *path)
{
    struct statx file;

    if (statx(AT_FDCWD, path, 0, STATX_MNT_ID, &file) || !(file.stx_mask & STATX_MNT_ID))
        return NULL;
    vec_each(mount, &mounts->list) {
        if (mount->id == file.stx_mnt_id)
            return mount;
    }
    return NULL;
}

struct path_search {
    const char *sysfs;
    struct disk_list *disks;
    struct mounts mounts;
    int depth;  /* of overlays */
    bool found; /* a disk, whether or not it was in the list */
    bool met_overlay;
};

/* A path that lies on no disk adds nothing, and is no error. */
static int add_disks_of(void *context, const char *path)
{
    struct path_search *search = context;
    struct stat status;
    char point[PATH_MAX];
    u32 remote = search->depth ? remote_mounts__resolve(path, point) : 0;
    int err = -ENODEV;

    search->found |= remote != 0;
    if (remote)
        return add_name(search->disks, disk_name__of_mount(remote).text);
    if (stat(path, &status))
        return 0;
    dev_t device = S_ISBLK(status.st_mode) ? status.st_rdev : status.st_dev;
    /* btrfs and overlayfs make up their st_dev. */
    const struct mount_entry *mount = major(device) ? NULL : mount_of(&search->mounts, path);

    if (major(device)) {
        err = add_number(search->sysfs, device, search->disks);
    } else if (mount && overlay__is_one(mount) && search->depth < MAX_OVERLAY_DEPTH) {
        search->met_overlay = true;
        search->depth++;
        err = overlay__each_layer(&search->mounts, mount, add_disks_of, search);
        search->depth--;
        return err;
    } else if (mount && mount->source[0] == '/' && !stat(mount->source, &status) &&
               S_ISBLK(status.st_mode)) {
        err = add_number(search->sysfs, status.st_rdev, search->disks)
                  ?: add_btrfs_members(search->sysfs, status.st_rdev, search->disks);
    }
    search->found |= !err;
    return err == -ENODEV ? 0 : err;
}

static int add_path(const char *sysfs, const char *path, struct disk_list *disks)
{
    struct path_search search = {sysfs, disks};
    char text[PATH_MAX];
    struct stat status;
    u32 remote = remote_mounts__resolve(path, text);

    if (remote)
        return add_name(disks, disk_name__of_mount(remote).text);
    if (stat(path, &status))
        return fail(-ENODEV, "there is no block device or file named '%s'; lsblk lists devices",
                    path);
    if (!S_ISBLK(status.st_mode) && !major(status.st_dev))
        mounts__read(&search.mounts);
    int err = add_disks_of(&search, path);

    mounts__free(&search.mounts);
    if (err || search.found)
        return err;
    if (search.met_overlay)
        return fail(-ENODEV,
                    "%s is on an overlay whose layers are on no disk, or cannot be reached from "
                    "here; name the disk instead",
                    path);
    return fail(-ENODEV, "%s is not a block device, and its file system is not on one or remote",
                path);
}

static int add_named(const char *sysfs, const char *what, struct disk_list *disks)
{
    /* A container may have no /dev nodes for the host's disks. */
    const char *name = !strncmp(what, "/dev/", 5) && !exists("%s", what) ? basename(what) : what;
    int err = -ENODEV;

    if (*name && *name != '.' && !strchr(name, '/')) {
        err = add_whole_disk(sysfs, "class/block", name, disks);
        if (err == -ENODEV)
            err = add_mapper_name(sysfs, name, disks);
    }
    return err == -ENODEV ? add_path(sysfs, what, disks) : err;
}

int disks__resolve(const char *sysfs, const char *what, struct disk_list *disks)
{
    size_t first = disks->count;
    int err = add_named(sysfs, what, disks);

    for (size_t i = first; i < disks->count && !err; i++) {
        struct disk_name disk = disks->items[i]; /* a copy: the list grows */

        err = add_lower(sysfs, disk.text, disks);
    }
    return err;
}

static char *join_lines(const struct disk_list *names, const char *last)
{
    char *text = calloc(1, names->count * DISK_NAME_BYTES + strlen(last) + 1), *end = text;

    if (!text)
        return NULL;
    vec_each(name, names)
        end += sprintf(end, "%s%s", end == text ? "" : "\n", name->text);
    sprintf(end, "%s%s", end == text || !*last ? "" : "\n", last);
    return text;
}

static char *read_aliases(const char *sysfs, const char *name)
{
    struct disk_list entries = {0}, partitions = {0};
    char mapper[NAME_MAX];
    int err = add_entries(&entries, "%s/block/%s", sysfs, name);

    vec_each(entry, &entries) {
        if (!err && exists("%s/block/%s/%s/partition", sysfs, name, entry->text))
            err = add_name(&partitions, entry->text);
    }
    file__read_text(mapper, sizeof(mapper), "%s/block/%s/dm/name", sysfs, name);
    char *aliases = err ? NULL : join_lines(&partitions, mapper);

    vec_free(&entries);
    vec_free(&partitions);
    return aliases;
}

/* The node of the nearest device above the disk that has one: usually its PCI function. */
static s32 read_node(const char *sysfs, const char *name)
{
    char path[PATH_MAX], real[PATH_MAX];
    s64 node;

    snprintf(path, sizeof(path), "%s/block/%s", sysfs, name);
    if (!realpath(path, real))
        return -1;
    for (char *slash; (slash = strrchr(real, '/')); *slash = '\0') {
        if (!file__read_number(&node, "%s/numa_node", real))
            return (s32)node;
    }
    return -1;
}

static u32 read_device(const char *sysfs, const char *name)
{
    char text[32];

    return file__read_text(text, sizeof(text), "%s/block/%s/dev", sysfs, name)
               ? 0
               : device__parse(text);
}

int disks__describe(const char *sysfs, const char *name, struct disk_info *info)
{
    struct disk_list lower = {0};
    s64 block_size;

    *info = (struct disk_info){.node = -1};
    if (!*name || !exists("%s/block/%s", sysfs, name))
        return fail(-ENODEV, "there is no disk named '%s'", name);
    int err = add_lower(sysfs, name, &lower);

    info->device = read_device(sysfs, name);
    info->bio_based = !exists("%s/block/%s/mq", sysfs, name);
    info->stacked = lower.count;
    info->aliases = read_aliases(sysfs, name);
    info->lower = join_lines(&lower, "");
    info->node = read_node(sysfs, name);
    if (!file__read_number(&block_size, "%s/block/%s/queue/physical_block_size", sysfs, name))
        info->block_size = block_size;
    vec_free(&lower);
    return !err && (!info->aliases || !info->lower) ? fail_memory() : err;
}

void disk_info__free(struct disk_info *info)
{
    free(info->aliases);
    free(info->lower);
    info->aliases = info->lower = NULL;
}
