#include "stacks/mapped_file.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/device.h"
#include "base/error.h"
#include "base/file.h"
#include "platform/file_worker.h"
#include "platform/remote_mounts.h"

#define GET_GENERATION _IOR('v', 1, long) /* FS_IOC_GETVERSION */
/* Descriptors that are left to the rest of platio, and to reading one file at a time. */
#define SPARE_DESCRIPTORS 64
/* A file that was built just now is likely to be deleted or overwritten soon. */
#define FRESH_NS (3600 * NS_PER_S)
#define PATH_BYTES (PATH_MAX + 64)

enum way {
    WAY_ROOT_OF_PROCESS,
    WAY_MAP_FILES, /* only for CAP_SYS_ADMIN */
    WAY_PROGRAM,
    WAYS_OF_PROCESS,
};

#define WAYS (ROOT_PROCESSES * WAYS_OF_PROCESS + 1)

/* Writes one of the paths that may lead to a mapped file. False if there is none of that number. */
static bool path_to(const struct mapping_event *mapping, const u32 *pids, int way, char *path)
{
    u32 pid = way < WAYS - 1 ? pids[way / WAYS_OF_PROCESS] : 0;

    if (way == WAYS - 1)
        snprintf(path, PATH_BYTES, "%s", mapping->path);
    else if (way % WAYS_OF_PROCESS == WAY_ROOT_OF_PROCESS)
        snprintf(path, PATH_BYTES, "/proc/%u/root%s", pid, mapping->path);
    else if (way % WAYS_OF_PROCESS == WAY_MAP_FILES)
        snprintf(path, PATH_BYTES, "/proc/%u/map_files/%llx-%llx", pid, mapping->start,
                 mapping->end);
    else
        snprintf(path, PATH_BYTES, "/proc/%u/exe", pid);
    return pid || way == WAYS - 1;
}

static bool has_same_contents(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           nanoseconds(a->st_mtim) == nanoseconds(b->st_mtim);
}

/* Both times move when a file is written. One alone may come from a rename or a wrong clock. */
static bool written_since(const struct stat *status, s64 time_ns)
{
    s64 now = clock__read(CLOCK_REALTIME), then = now - (clock__now() - time_ns);
    s64 modified = nanoseconds(status->st_mtim);

    return modified > then && modified <= now && nanoseconds(status->st_ctim) > then;
}

static bool is_mapped_inode(int fd, const struct stat *status, const struct mapping_event *mapping)
{
    struct statfs system;
    long generation = 0;

    if (fstatfs(fd, &system))
        return false;
    /* These two show stat another device, and overlayfs may number its layer in the top bits. */
    if (system.f_type == OVERLAYFS_SUPER_MAGIC)
        return (u32)status->st_ino == (u32)mapping->inode;
    if (status->st_ino != mapping->inode ||
        (status->st_dev != mapping->device && system.f_type != BTRFS_SUPER_MAGIC))
        return false;
    /* A new file often gets the inode number of one that was just deleted. */
    return !mapping->generation || ioctl(fd, GET_GENERATION, &generation) ||
           (u32)generation == (u32)mapping->generation;
}

static int open_path(const struct mapped_file *file, const char *path, struct stat *status)
{
    int fd = open_regular_file_in_place(path, status), err = 0;

    if (fd < 0)
        return fd;
    if (!is_mapped_inode(fd, status, &file->mapping))
        err = -ENOENT;
    else if (file->status.st_ino ? !has_same_contents(status, &file->status)
                                 : written_since(status, file->mapping.time_ns))
        err = -ETXTBSY;
    if (err)
        close(fd);
    return err ? err : fd;
}

/* Of the failures of several ways, the one that says most. A process that is ending refuses all. */
static int weight_of(int err)
{
    if (err == -ENOENT || err == -ENOTDIR || err == -ESRCH || err == -EPERM)
        return 0;
    return err == -EACCES ? 1 : 2;
}

static int open_original(const struct mapped_file *file, struct stat *status)
{
    char path[PATH_BYTES];
    u32 pids[ROOT_PROCESSES];
    int err = -ENOENT;

    target_root__processes(&file->root, pids);
    for (int way = 0; way < WAYS; way++) {
        int fd = path_to(&file->mapping, pids, way, path) ? open_path(file, path, status) : -ENOENT;

        if (fd >= 0)
            return fd;
        /* The parent may be platio's own, which it has no business with. */
        if (weight_of(fd) > weight_of(err) && (fd != -EACCES || !way || way == WAYS - 1))
            err = fd;
    }
    return err;
}

static u64 mount_of(int fd, const char *path)
{
    struct statx status;

    return !statx(fd, path, AT_EMPTY_PATH, STATX_MNT_ID, &status) && status.stx_mask & STATX_MNT_ID
               ? status.stx_mnt_id
               : 0;
}

static bool may_stay_open(int fd, const struct stat *status)
{
    u64 mount = mount_of(fd, "");

    return status->st_nlink && mount && mount == mount_of(AT_FDCWD, "/");
}

/*
 * Most services have a mount namespace of their own, which a descriptor from there would keep
 * alive. Takes `fd`, and returns one of the same file on platio's own root mount if there is that.
 */
static int prefer_own_mount(const struct mapped_file *file, int fd, const struct stat *status)
{
    struct stat own;

    if (!file->root.identity || !file->root.is_own_directory || may_stay_open(fd, status))
        return fd;
    int own_fd = open_regular_file_in_place(file->mapping.path, &own);

    if (own_fd < 0)
        return fd;
    bool same =
        own.st_dev == status->st_dev && own.st_ino == status->st_ino && may_stay_open(own_fd, &own);

    close(same ? fd : own_fd);
    return same ? own_fd : fd;
}

/* The kernel hands out the lowest free descriptor, so at least `fd` others are in use. */
static bool descriptors_are_short(int fd)
{
    struct rlimit limit;

    return !getrlimit(RLIMIT_NOFILE, &limit) && (u64)fd + SPARE_DESCRIPTORS > limit.rlim_cur;
}

static int duplicate(int fd)
{
    int second = fcntl(fd, F_DUPFD_CLOEXEC, 0);

    return second < 0 ? -errno : second;
}

static void keep(struct mapped_file *file, struct elf_copy kept, bool is_copy)
{
    pthread_mutex_lock(&file->lock);
    if (file->kept.fd >= 0)
        close(file->kept.fd);
    file->kept = kept;
    file->is_copy = is_copy && kept.fd >= 0;
    pthread_mutex_unlock(&file->lock);
}

/* Puts a copy in the place of the open file, if that loses no names. */
static void replace_by_copy(struct mapped_file *file, u64 room)
{
    struct elf_copy copy;
    int fd = mapped_file__read_intact(file, file->kept.fd) ? duplicate(file->kept.fd) : -1;

    if (fd < 0 || elf_copy__make(fd, room, room, &copy))
        return;
    if (copy.lacks_debug)
        close(copy.fd);
    else
        keep(file, copy, true);
}

/* Every 64-bit process has the same vDSO as platio. Its section headers come last. */
static int copy_vdso(struct mapped_file *file)
{
    const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);

    if (!image)
        return -ENOENT;
    size_t size = image->e_shoff + (size_t)image->e_shnum * image->e_shentsize;
    int fd = memfd_create("vdso", MFD_CLOEXEC);
    int err = fd < 0 ? -errno : file__write_all(fd, image, size);

    if (fd >= 0)
        keep(file, (struct elf_copy){fd, size}, true);
    return err;
}

static bool starts_as_elf(int fd)
{
    char magic[SELFMAG];

    return pread(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}

/* What to copy of a file on a remote mount, and what became of that. */
struct fetch {
    u64 debug_limit, limit;     /* as for elf_copy__make */
    u64 code_offset, code_size; /* or, with a size, these bytes */

    struct stat status; /* the inode is 0 if it was not found */
    struct elf_copy copy;
    bool is_elf;

    struct mapped_file file;
    char path[PATH_MAX];
};

static int run_fetch(UNUSED int lent, void *data)
{
    struct fetch *fetch = data;
    struct stat status;

    fetch->file.mapping.path = fetch->path;
    int fd = open_original(&fetch->file, &status);

    if (fd < 0)
        return fd;
    fetch->status = status;
    if (fetch->code_size)
        return copy_file_part(fd, fetch->code_offset, fetch->code_size);
    fetch->is_elf = starts_as_elf(fd);
    if (fetch->limit)
        return elf_copy__make(fd, fetch->debug_limit, fetch->limit, &fetch->copy) ?: fetch->copy.fd;
    close(fd);
    return -EFBIG;
}

static int fetch_remote(const struct mapped_file *file, const struct mapping_event *mapping,
                        const struct target_root *root, struct fetch *fetch)
{
    fetch->file.mapping = *mapping;
    fetch->file.status = file->status;
    fetch->file.root.first_pid = root->first_pid;
    fetch->file.root.parent = root->parent;
    fetch->file.root.recent_pid = root->recent_pid;
    snprintf(fetch->path, sizeof(fetch->path), "%s", mapping->path);
    return file_worker__run(file->remote_mount, run_fetch, -1, fetch, sizeof(*fetch));
}

static void find_remote(struct mapped_file *file, u64 room)
{
    struct fetch fetch = {room, room};
    int fd = fetch_remote(file, &file->mapping, &file->root, &fetch);

    file->status = fetch.status;
    file->is_elf = fetch.is_elf;
    file->error = fetch.status.st_ino ? 0 : fd;
    fetch.copy.fd = fd;
    if (fd >= 0 && descriptors_are_short(fd))
        close(fd);
    else if (fd >= 0)
        keep(file, fetch.copy, true);
}

/* The remote mount that holds it, or that a path to it leads through; or 0. */
static u32 find_remote_mount(const struct mapped_file *file)
{
    const pid_t users[] = {(pid_t)file->root.first_pid, (pid_t)file->root.parent};
    u32 mount = device__of(file->mapping.device);
    char path[PATH_BYTES];

    if (remote_mounts__may_hang(mount, users, ARRAY_SIZE(users)))
        return mount;
    snprintf(path, sizeof(path), "/proc/%d/root%s", users[0], file->mapping.path);
    return remote_mounts__on_the_way(AT_FDCWD, 0, path)
               ?: remote_mounts__on_the_way(AT_FDCWD, 0, file->mapping.path);
}

void mapped_file__init(struct mapped_file *file, const struct mapping_event *mapping, u32 parent)
{
    *file = (struct mapped_file){.mapping = *mapping, .kept.fd = -1};
    pthread_mutex_init(&file->lock, NULL);
    target_root__init(&file->root, mapping->pid, parent);
}

void mapped_file__find(struct mapped_file *file, u64 room, bool copy_later)
{
    struct elf_copy copy;
    struct stat status;

    if (!file->mapping.inode) {
        file->error = strcmp(file->mapping.path, "[vdso]") ? -ENOENT : copy_vdso(file);
        return;
    }
    if ((file->remote_mount = find_remote_mount(file))) {
        find_remote(file, copy_later ? 0 : room);
        return;
    }
    int fd = open_original(file, &status);

    if (fd < 0) {
        file->error = fd;
        return;
    }
    fd = prefer_own_mount(file, fd, &status);
    file->status = status;
    file->is_elf = starts_as_elf(fd);
    if (copy_later && status.st_nlink)
        room = 0;
    if (descriptors_are_short(fd)) {
        close(fd);
    } else if (may_stay_open(fd, &status)) {
        file->on_root_mount = true;
        keep(file, (struct elf_copy){fd}, false);
        if (room && clock__read(CLOCK_REALTIME) - nanoseconds(status.st_ctim) < FRESH_NS)
            replace_by_copy(file, room);
    } else if (!elf_copy__make(fd, room, room, &copy)) {
        keep(file, copy, true);
    }
}

void mapped_file__free(struct mapped_file *file)
{
    keep(file, (struct elf_copy){-1}, false);
    pthread_mutex_destroy(&file->lock);
}

static bool is_open_itself(const struct mapped_file *file)
{
    return file->kept.fd >= 0 && !file->is_copy;
}

static bool is_at_hand(const struct mapped_file *file)
{
    return file->on_root_mount && file->kept.fd >= 0 && !file->kept.lacks_debug;
}

bool mapped_file__is_at_hand(struct mapped_file *file)
{
    pthread_mutex_lock(&file->lock);
    bool at_hand = is_at_hand(file);

    pthread_mutex_unlock(&file->lock);
    return at_hand;
}

bool mapped_file__is_settled(struct mapped_file *file)
{
    pthread_mutex_lock(&file->lock);
    bool settled = is_open_itself(file) && file->root.is_own_directory && is_at_hand(file);

    pthread_mutex_unlock(&file->lock);
    return settled;
}

bool mapped_file__is_current(struct mapped_file *file, const struct mapping_event *mapping,
                             u32 parent)
{
    const u32 pids[ROOT_PROCESSES] = {mapping->pid, parent};
    char path[PATH_BYTES];
    struct stat status;

    if (file->error || !mapping->inode)
        return !file->error;
    if (is_open_itself(file))
        return mapped_file__read_intact(file, file->kept.fd);
    if (file->remote_mount) {
        struct target_root root = {.first_pid = mapping->pid, .parent = parent};
        struct fetch fetch = {0};

        return fetch_remote(file, mapping, &root, &fetch) == SERVER_SILENCE || fetch.status.st_ino;
    }
    for (int way = 0; way < WAYS; way++)
        if (path_to(mapping, pids, way, path) && !stat(path, &status) &&
            has_same_contents(&status, &file->status))
            return true;
    return false;
}

void mapped_file__release_deleted(struct mapped_file *file, u64 room)
{
    struct elf_copy copy = {.fd = -1};
    struct stat status;

    if (!is_open_itself(file) || fstat(file->kept.fd, &status) || status.st_nlink)
        return;
    int fd = mapped_file__read_intact(file, file->kept.fd) ? duplicate(file->kept.fd) : -1;

    if (fd >= 0)
        elf_copy__make(fd, room, room, &copy);
    keep(file, copy, true);
}

bool mapped_file__read_intact(const struct mapped_file *file, int fd)
{
    struct stat now;

    if (fstat(fd, &now))
        return false;
    /* A copy is another inode, which nobody writes. */
    return now.st_ino != file->status.st_ino || now.st_dev != file->status.st_dev ||
           has_same_contents(&now, &file->status);
}

static int open_again(const struct mapped_file *file, enum file_part part, u64 offset, u64 size)
{
    struct elf_copy copy;
    struct stat status;

    if (file->remote_mount)
        return fetch_remote(file, &file->mapping, &file->root,
                            &(struct fetch){part == PART_DEBUG ? ELF_COPY_ALL : 0, ELF_COPY_ALL,
                                            offset, part == PART_CODE ? size : 0});
    int fd = open_original(file, &status);

    if (fd < 0 || part == PART_CODE || may_stay_open(fd, &status))
        return fd;
    if (!elf_copy__make(fd, part == PART_DEBUG ? ELF_COPY_ALL : 0, ELF_COPY_ALL, &copy))
        return copy.fd;
    return open_original(file, &status);
}

static int open_part(struct mapped_file *file, enum file_part part, u64 offset, u64 size)
{
    if (file->error)
        return file->error;
    pthread_mutex_lock(&file->lock);
    bool has_part = file->kept.fd >= 0 && !(part == PART_CODE && file->kept.lacks_code) &&
                    !(part == PART_DEBUG && file->kept.lacks_debug);
    int fd = has_part ? duplicate(file->kept.fd) : -1;

    pthread_mutex_unlock(&file->lock);
    if (!has_part)
        return open_again(file, part, offset, size);
    if (fd < 0 || mapped_file__read_intact(file, fd))
        return fd;
    close(fd);
    return -ETXTBSY;
}

int mapped_file__open(struct mapped_file *file, enum file_part part)
{
    return open_part(file, part, 0, file->status.st_size);
}

int mapped_file__open_code(struct mapped_file *file, u64 offset, u64 size)
{
    return open_part(file, PART_CODE, offset, size);
}

const char *mapped_file__explain(int err)
{
    static _Thread_local char text[128];

    switch (-err) {
    case ENOENT:
        return "was deleted, replaced or unmounted before platio could read it";
    case ETXTBSY:
        return "was overwritten while it was in use";
    case EACCES:
        return "could not be opened: permission denied (other users' files take CAP_SYS_PTRACE and "
               "CAP_DAC_READ_SEARCH)";
    case EMFILE:
        return "could not be opened: platio has too few file descriptors (raise `ulimit -n`)";
    case -SERVER_SILENCE:
        return "could not be read: the server of its mount did not answer in time";
    case EBADMSG:
        return "has a damaged compressed section";
    default:
        snprintf(text, sizeof(text), "could not be read: %s", strerror(-err));
        return text;
    }
}
