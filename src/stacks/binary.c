#include "stacks/binary.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/pool.h"
#include "stacks/module.h"

#define UNUSED_LIFE_NS NS_PER_S
#define GET_GENERATION _IOR('v', 1, long) /* FS_IOC_GETVERSION */

static s64 nanoseconds(struct timespec time)
{
    return (s64)((u64)time.tv_sec * NS_PER_S + time.tv_nsec);
}

int binary__open_regular(int dir_fd, const char *path, int flags, struct stat *status)
{
    int place = openat(dir_fd, path, O_PATH | O_CLOEXEC | flags), fd = -1;
    char link[32];

    if (place < 0)
        return -1;
    snprintf(link, sizeof(link), "/proc/self/fd/%d", place);
    if (!fstat(place, status) && S_ISREG(status->st_mode))
        fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    close(place);
    return fd;
}

int binary__open_beside(const struct binary *binary, const char *path, int flags,
                        struct stat *status)
{
    if (binary->root_fd < 0)
        return binary__open_regular(AT_FDCWD, path, flags, status);
    return binary__open_regular(binary->root_fd, path + strspn(path, "/"), flags, status);
}

bool binary__intact(const struct binary *binary)
{
    struct stat now;

    return binary->fd >= 0 && !fstat(binary->fd, &now) && now.st_size == binary->status.st_size &&
           nanoseconds(now.st_mtim) == nanoseconds(binary->status.st_mtim);
}

/* Both times move when a file is written. One alone may come from a rename or a wrong clock. */
static bool written_since(const struct stat *status, s64 time_ns)
{
    s64 now = clock__read(CLOCK_REALTIME), then = now - (clock__now() - time_ns);
    s64 modified = nanoseconds(status->st_mtim);

    return modified > then && modified <= now && nanoseconds(status->st_ctim) > then;
}

static bool is_mapped_file(int fd, const struct stat *status, const struct mapping_event *mapping)
{
    struct statfs system;
    long generation = 0;

    if (fstatfs(fd, &system) || written_since(status, mapping->time_ns))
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

PRINTF_LIKE(3, 4)
static bool try_path(struct binary *binary, const struct mapping_event *mapping, const char *format,
                     ...)
{
    char path[PATH_MAX + 64];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(path, sizeof(path), format, arguments);
    va_end(arguments);
    int fd = binary__open_regular(AT_FDCWD, path, 0, &binary->status);

    if (fd >= 0 && is_mapped_file(fd, &binary->status, mapping))
        binary->fd = fd;
    else if (fd >= 0)
        close(fd);
    return binary->fd >= 0;
}

static bool open_mapped_file(struct binary *binary, const struct mapping_event *mapping,
                             u32 relative)
{
    return try_path(binary, mapping, "/proc/%u/root%s", mapping->pid, binary->path) ||
           try_path(binary, mapping, "/proc/%u/map_files/%llx-%llx", mapping->pid, mapping->start,
                    mapping->end) ||
           try_path(binary, mapping, "/proc/%u/exe", mapping->pid) ||
           try_path(binary, mapping, "/proc/%u/root%s", relative, binary->path) ||
           try_path(binary, mapping, "%s", binary->path);
}

/* Every 64-bit process has the same vDSO as platio. Its section headers come last. */
static void open_vdso(struct binary *binary)
{
    const Elf64_Ehdr *image = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    int fd = image ? memfd_create("vdso", MFD_CLOEXEC) : -1;

    if (fd < 0)
        return;
    if (file__write_all(fd, image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize) ||
        fstat(fd, &binary->status))
        close(fd);
    else
        binary->fd = fd;
}

static bool same_inode(const char *path, const char *other_path)
{
    struct stat one, other;

    return !stat(path, &one) && !stat(other_path, &other) && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

bool binary__is_own_program(u32 pid)
{
    char program[32];

    snprintf(program, sizeof(program), "/proc/%u/exe", pid);
    return same_inode(program, "/proc/self/exe");
}

static int open_foreign_root(u32 pid)
{
    char root[32], mounts[32];

    snprintf(root, sizeof(root), "/proc/%u/root", pid);
    snprintf(mounts, sizeof(mounts), "/proc/%u/ns/mnt", pid);
    if (same_inode(root, "/") && same_inode(mounts, "/proc/self/ns/mnt"))
        return -1;
    return open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static struct binary *add_binary(struct binaries *binaries, const char *path, u32 pid)
{
    static const char deleted[] = " (deleted)";
    struct binary *binary = calloc(1, sizeof(*binary));
    size_t length = strlen(path);

    if (length > strlen(deleted) && !strcmp(path + length - strlen(deleted), deleted))
        length -= strlen(deleted);
    if (!binary || !(binary->path = strndup(path, length)) || vec_push(&binaries->all, binary)) {
        free(binary ? binary->path : NULL);
        free(binary);
        return NULL;
    }
    binary->fd = -1;
    binary->root_fd = open_foreign_root(pid);
    return binary;
}

static struct binary *add_generated(struct binaries *binaries, const struct mapping_event *mapping)
{
    struct binary *binary = add_binary(binaries, "[jit]", mapping->pid);
    char status[4096];

    if (!binary)
        return NULL;
    binary->generated = true;
    binary->key = hash_add(mapping->time_ns, mapping->pid);
    binary->inner_pid = mapping->pid;
    binary->status.st_uid = geteuid();
    if (file__read_text(status, sizeof(status), "/proc/%u/status", mapping->pid))
        return binary;
    char *user = strstr(status, "\nUid:"), *pids = strstr(status, "\nNSpid:");

    if (user)
        binary->status.st_uid = strtoul(user + strlen("\nUid:"), NULL, 10);
    for (pids = pids ? pids + strlen("\nNSpid:") : NULL; pids && *pids == '\t' && pids[1] != '\t';)
        binary->inner_pid = strtoul(pids + 1, &pids, 10);
    return binary;
}

static struct binary *find_file(struct binaries *binaries, const struct mapping_event *mapping,
                                u32 relative)
{
    u64 identity = hash_add(hash_add(0, mapping->device), mapping->inode);

    /* The subvolumes of a btrfs share a device, and repeat inode numbers. */
    identity = hash_add(identity, hash_bytes(mapping->path, strlen(mapping->path)));
    identity = hash_add(identity, mapping->generation);
    struct binary **known = idmap__put(&binaries->by_inode, identity);

    if (!known || (*known && binary__intact(*known)))
        return known ? *known : NULL;
    struct binary *binary = add_binary(binaries, mapping->path, mapping->pid);

    if (!binary)
        return NULL;
    if (!strcmp(mapping->path, "[vdso]"))
        open_vdso(binary);
    else if (!mapping->inode || !open_mapped_file(binary, mapping, relative))
        binary->status = (struct stat){0};
    binary->key = hash_add(hash_add(binary->status.st_dev, binary->status.st_size), mapping->inode);
    binary->key =
        hash_add(binary->key, binary->fd < 0 ? identity : (u64)nanoseconds(binary->status.st_ctim));
    return *known = binary;
}

static bool holds_elf(const struct binary *binary)
{
    char magic[SELFMAG];

    return pread(binary->fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
}

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

struct binary *binaries__find(struct binaries *binaries, const struct mapping_event *mapping,
                              u32 relative, struct binary **generated)
{
    const char *path = mapping->path;

    if ((path[0] == '/' && mapping->inode && !starts_with(path, "/dev/zero")) ||
        starts_with(path, "[v")) {
        struct binary *binary = find_file(binaries, mapping, relative);

        /* Some runtimes map their code twice, through a memfd: once to write, once to run. */
        if (!binary || !starts_with(path, "/memfd:") || holds_elf(binary))
            return binary;
    }
    if (!*generated)
        *generated = binary__hold(add_generated(binaries, mapping));
    return *generated;
}

static void close_binary(struct binary *binary)
{
    module__close(binary->module);
    if (binary->fd >= 0)
        close(binary->fd);
    if (binary->root_fd >= 0)
        close(binary->root_fd);
    free(binary->path);
    free(binary);
}

static bool expired(const struct binary *binary, s64 now)
{
    return binary->unused_since && now - binary->unused_since >= UNUSED_LIFE_NS;
}

void binaries__sweep(struct binaries *binaries, s64 now, void (*closing)(void *, struct binary *),
                     void *context)
{
    struct idmap kept_inodes = IDMAP(struct binary *);
    struct binary **known, **moved;
    size_t kept = 0;

    vec_each(binary, &binaries->all)
        if ((*binary)->references || !(*binary)->unused_since)
            (*binary)->unused_since = (*binary)->references ? 0 : now;
    idmap_each(known, &binaries->by_inode)
        if (*known && !expired(*known, now) &&
            (moved = idmap__put(&kept_inodes, idmap__key(known))))
            *moved = *known;
    idmap__free(&binaries->by_inode);
    binaries->by_inode = kept_inodes;
    vec_each(binary, &binaries->all) {
        if (expired(*binary, now)) {
            closing(context, *binary);
            close_binary(*binary);
        } else {
            binaries->all.items[kept++] = *binary;
        }
    }
    binaries->all.count = kept;
}

void binaries__free(struct binaries *binaries)
{
    vec_each(binary, &binaries->all)
        close_binary(*binary);
    vec_free(&binaries->all);
    idmap__free(&binaries->by_inode);
}
