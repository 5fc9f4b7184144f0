#include "probe/names.h"

#include <linux/magic.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "result/records/definitions.h"
#include "result/writer.h"

#define PATH_BYTES (2 * PROBE_PATH_BYTES + 512)
#define MOUNTS_FRESH_NS (100 * NS_PER_MS)
#define MAX_NAMELESS_FILES 16384
#define ZFS_SUPER_MAGIC 0x2fc12fc1

/* The latest few. */
struct nameless_ids {
    u64 ids[4];
};

void names__join(char *path, const char *names, size_t size)
{
    memcpy(path, "/", 2);
    for (size_t at = 0; at < size;) {
        size_t length = strnlen(names + at, size - at - 1);
        char *to = path + size - at - length - 1;

        *to = '/';
        memcpy(to + 1, names + at, length);
        at += length + 1;
        path[size] = '\0';
    }
}

void names__take_task(void *context, const void *bytes, size_t size)
{
    struct names *names = context;
    const struct task_event *event = bytes;
    char process[PROBE_NAME_BYTES + 1] = "", thread[PROBE_NAME_BYTES + 1] = "", cgroup[PATH_BYTES];

    memcpy(process, event->process, PROBE_NAME_BYTES);
    memcpy(thread, event->thread, PROBE_NAME_BYTES);
    names__join(cgroup, event->cgroup, size - sizeof(*event));
    struct task_record task = {event->id, event->pid, event->tid, event->flags,
                               process,   thread,     cgroup};

    first_titles__write(&names->titles, names->containers, event, task);
    recent_names__add_task(names->recent, &task);
}

static const char *as_prefix(const char *folder)
{
    return strcmp(folder, "/") != 0 ? folder : "";
}

/* The mount that shows the most of the file system, among those that hold the path. */
static const struct mount_entry *find_mount(const struct names *names, u32 device, const char *path)
{
    const struct mount_entry *best = NULL;

    vec_each(mount, &names->mounts.list) {
        size_t length = strlen(as_prefix(mount->root));

        if (mount->device == device && !strncmp(path, mount->root, length) &&
            (path[length] == '/' || !path[length]) &&
            (!best || length < strlen(as_prefix(best->root))))
            best = mount;
    }
    return best;
}

static bool is_local(u32 magic)
{
    static const u32 kinds[] = {
        EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,       BTRFS_SUPER_MAGIC,    F2FS_SUPER_MAGIC,
        ZFS_SUPER_MAGIC,  SQUASHFS_MAGIC,        EROFS_SUPER_MAGIC_V1, TMPFS_MAGIC,
        RAMFS_MAGIC,      OVERLAYFS_SUPER_MAGIC, PROC_SUPER_MAGIC,     SYSFS_MAGIC,
        HUGETLBFS_MAGIC,  CGROUP2_SUPER_MAGIC,   BDEVFS_MAGIC,
    };

    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (kinds[i] == magic)
            return true;
    }
    return false;
}

static void note_name(struct names *names, u64 key, const struct file_record *file)
{
    struct named_file *oldest = &names->latest[names->named_count++ % LATEST_FILES];

    free(oldest->path);
    *oldest = (struct named_file){key, strdup(file->path), file->flags};
}

static bool take_earlier_name(const struct names *names, u64 key, struct file_record *file)
{
    for (const struct named_file *named = names->latest; named < names->latest + LATEST_FILES;
         named++) {
        if (named->key == key && named->path) {
            file->path = named->path;
            file->flags = named->flags;
            return true;
        }
    }
    return false;
}

/*
 * A file that was opened with O_TMPFILE is "#INODE" to the kernel. It need not be FILE_DELETED: a
 * hook in the middle of linkat finds the link counted, but its name not yet listed.
 */
static bool is_nameless(const struct file_record *file)
{
    char name[32];

    snprintf(name, sizeof(name), "/#%llu", file->inode);
    return !strcmp(strrchr(file->path, '/') ?: "", name);
}

/*
 * Such a file is mostly written before it is linked. Its ids from that time are defined again, with
 * the first name that it gets.
 */
static void follow_nameless(struct names *names, const struct file_event *event,
                            struct file_record file)
{
    u64 key = hash_add(hash_add((u64)event->device << 32 | event->generation, 0), event->inode);
    struct nameless_ids *known = idmap__find(&names->nameless, key);
    bool nameless = event->generation && is_nameless(&file);
    bool named = !nameless && !(file.flags & FILE_DELETED);

    if (named)
        note_name(names, key, &file);
    if (known && named) {
        for (size_t i = 0; i < ARRAY_SIZE(known->ids) && (file.id = known->ids[i]); i++)
            writer__add(names->writer, &file_type, &file);
        idmap__remove(&names->nameless, key);
    } else if (nameless && take_earlier_name(names, key, &file)) {
        writer__add(names->writer, &file_type, &file);
    } else if (nameless) {
        if (names->nameless.count >= MAX_NAMELESS_FILES)
            idmap__free(&names->nameless);
        names->nameless.value_size = sizeof(*known);
        known = idmap__put(&names->nameless, key);
        if (known) { /* otherwise it keeps the kernel's name */
            memmove(known->ids + 1, known->ids, sizeof(known->ids) - sizeof(*known->ids));
            known->ids[0] = file.id;
        }
    }
}

void names__take_file(void *context, const void *bytes, size_t size)
{
    struct names *names = context;
    const struct file_event *event = bytes;
    char inner[PATH_BYTES], path[PATH_BYTES];
    struct file_record file = {event->id, inner, event->device, event->flags, event->inode};

    names__join(inner, event->names, size - sizeof(*event));
    if (event->within_device && !(file.flags & FILE_PATH_CUT)) {
        if (clock__now() - names->mounts_read_ns > MOUNTS_FRESH_NS) {
            mounts__read(&names->mounts);
            names->mounts_read_ns = clock__now();
        }
        const struct mount_entry *mount = find_mount(names, event->device, inner);

        if (mount && snprintf(path, sizeof(path), "%s%s", as_prefix(mount->point),
                              inner + strlen(as_prefix(mount->root))) < (int)sizeof(path))
            file.path = path;
        else
            file.flags |= FILE_PATH_CUT;
    }
    if (file.flags & FILE_PATH_CUT) {
        snprintf(path, sizeof(path), "...%.*s", PATH_BYTES - 4, inner);
        file.path = path;
    }
    file.flags |= is_local(event->magic) ? FILE_LOCAL : 0;
    writer__add(names->writer, &file_type, &file);
    recent_names__add_file(names->recent, &file);
    follow_nameless(names, event, file);
    if (names->file_defined)
        names->file_defined(names->context, &file);
}

void names__free(struct names *names)
{
    first_titles__free(&names->titles);
    mounts__free(&names->mounts);
    idmap__free(&names->nameless);
    for (size_t i = 0; i < LATEST_FILES; i++)
        free(names->latest[i].path);
}
