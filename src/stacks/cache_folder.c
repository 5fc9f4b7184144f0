#include "stacks/cache_folder.h"

#include <dirent.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "platform/remote_mounts.h"
#include "stacks/object.h"
#include "stacks/target_root.h"

#define MAX_CACHE_BYTES (256 << 20)
#define BYTES_BETWEEN_TRIMS (16 << 20)

struct cache_folder {
    int dir_fd;
    s64 bytes_until_trim; /* the first write trims too */
};

static bool is_private(int fd, struct stat *status)
{
    return !fstat(fd, status) && status->st_uid == geteuid() &&
           !(status->st_mode & (S_IWGRP | S_IWOTH));
}

/* Closes `parent`. Nothing is made in, or followed from, a directory that another user controls. */
static int enter(int parent, const char *name)
{
    struct stat status;
    int fd = -1;

    if (parent < 0)
        return -1;
    if (is_private(parent, &status) && (!mkdirat(parent, name, 0700) || errno == EEXIST))
        fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    close(parent);
    return fd;
}

static int open_base(const char *kind)
{
    const char *base = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
    bool has_base = base && base[0] == '/';
    char path[PATH_MAX];

    /* A server that hangs would hold the threads that use the cache. */
    snprintf(path, sizeof(path), "%s/%splatio/%s", has_base ? base : home ?: "",
             has_base ? "" : ".cache/", kind);
    if (remote_mounts__on_the_way(AT_FDCWD, 0, path))
        return -1;
    if (has_base)
        return path__open_folder(base, strlen(base), geteuid());
    if (home && home[0] == '/')
        return enter(path__open_folder(home, strlen(home), geteuid()), ".cache");
    return -1;
}

struct cache_folder *cache_folder__open(const char *kind)
{
    int fd = enter(enter(open_base(kind), "platio"), kind);
    struct cache_folder *cache = NULL;
    struct stat status;

    if (fd >= 0 && is_private(fd, &status) && (cache = calloc(1, sizeof(*cache)))) {
        cache->dir_fd = fd;
        return cache;
    }
    log__debug("the cache '%s' is not used: there is no private local directory for it", kind);
    if (fd >= 0)
        close(fd);
    return NULL;
}

void cache_folder__close(struct cache_folder *cache)
{
    if (cache)
        close(cache->dir_fd);
    free(cache);
}

/*
 * Anyone can give a binary any build id, so the name also has the file's owner: one user's binary
 * cannot spoil the stacks of another's. The size and the time tell a stripped or patched copy from
 * the original, and builds that were given the same id from each other.
 */
bool cache_folder__name(int fd, const struct stat *binary, int version, char name[NAME_MAX])
{
    Elf *elf = object__open(fd);
    const void *id = NULL;
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &id) : 0;
    char hex[2 * MAX_BUILD_ID + 1];
    bool named = object__hex_id(id, size, hex);

    if (named)
        snprintf(name, NAME_MAX, "%s-%u-%lld-%lld.v%d", hex, binary->st_uid,
                 (long long)binary->st_size, nanoseconds(binary->st_mtim), version);
    elf_end(elf);
    return named;
}

FILE *cache_folder__read(const struct cache_folder *cache, const char *name, u64 *size)
{
    int fd =
        cache ? openat(cache->dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC) : -1;
    struct stat status;
    FILE *file = NULL;

    if (fd < 0)
        return NULL;
    if (is_private(fd, &status) && S_ISREG(status.st_mode) && status.st_size <= MAX_CACHE_BYTES) {
        *size = status.st_size;
        file = fdopen(fd, "r");
    }
    if (!file)
        close(fd);
    return file;
}

/* A full cache starts afresh: what is still in use comes back at the cost of one build. */
static void trim(struct cache_folder *cache)
{
    struct dirent **entries;
    struct stat status;
    int count = scandirat(cache->dir_fd, ".", &entries, NULL, NULL);
    s64 bytes = 0;

    cache->bytes_until_trim = BYTES_BETWEEN_TRIMS;
    if (count < 0)
        return;
    for (int i = 0; i < count; i++)
        if (!fstatat(cache->dir_fd, entries[i]->d_name, &status, AT_SYMLINK_NOFOLLOW))
            bytes += status.st_size;
    for (int i = 0; i < count; i++) {
        if (bytes > MAX_CACHE_BYTES)
            unlinkat(cache->dir_fd, entries[i]->d_name, 0);
        free(entries[i]);
    }
    free(entries);
}

void cache_folder__write(struct cache_folder *cache, const char *name, const void *head,
                         size_t head_size, const void *body, size_t body_size)
{
    struct atomic_file file;

    if (!cache)
        return;
    if (cache->bytes_until_trim <= 0)
        trim(cache);
    cache->bytes_until_trim -= (s64)(head_size + body_size);
    if (!atomic_file__create(&file, cache->dir_fd, 0600))
        atomic_file__finish(&file, name, ATOMIC_REPLACE,
                            file__write_all(file.fd, head, head_size)
                                ?: file__write_all(file.fd, body, body_size));
}
