#include "stacks/cache.h"

#include <dirent.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/atomic_file.h"
#include "base/file.h"
#include "base/log.h"
#include "base/path.h"
#include "platform/remote_mounts.h"
#include "stacks/object.h"
#include "stacks/target_root.h"

/* Part of each name. It changes with the layout of a file, and with the rules that a binary gets.
 */
#define CACHE_VERSION 3
#define MIN_ROWS 2000 /* smaller tables are built faster than a file is opened */
#define MAX_CACHE_BYTES (256 << 20)

/* Then the rules, then the rows. */
struct header {
    u32 rules, rows, checksum;
};

struct table_cache {
    int dir_fd;
    bool trimmed;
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

static int open_base(void)
{
    const char *base = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
    bool has_base = base && base[0] == '/';
    char path[PATH_MAX];

    /* A server that hangs would hold the threads that use the cache. */
    snprintf(path, sizeof(path), "%s/%splatio/unwind", has_base ? base : home ?: "",
             has_base ? "" : ".cache/");
    if (remote_mounts__on_the_way(AT_FDCWD, 0, path))
        return -1;
    if (has_base)
        return path__open_folder(base, strlen(base), geteuid());
    if (home && home[0] == '/')
        return enter(path__open_folder(home, strlen(home), geteuid()), ".cache");
    return -1;
}

struct table_cache *table_cache__open(void)
{
    int fd = enter(enter(open_base(), "platio"), "unwind");
    struct table_cache *cache = NULL;
    struct stat status;

    if (fd >= 0 && is_private(fd, &status) && (cache = calloc(1, sizeof(*cache)))) {
        cache->dir_fd = fd;
        return cache;
    }
    log__debug("unwind tables are not cached: there is no private local directory for them");
    if (fd >= 0)
        close(fd);
    return NULL;
}

void table_cache__close(struct table_cache *cache)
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
static bool name_of(int fd, const struct stat *status, char name[NAME_MAX])
{
    Elf *elf = object__open(fd);
    const void *id = NULL;
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &id) : 0;
    char hex[2 * MAX_BUILD_ID + 1];
    bool named = object__hex_id(id, size, hex);

    if (named)
        snprintf(name, NAME_MAX, "%s-%u-%lld-%lld.v%d", hex, status->st_uid,
                 (long long)status->st_size, nanoseconds(status->st_mtim), CACHE_VERSION);
    elf_end(elf);
    return named;
}

static u32 checksum(const struct unwind_table *table)
{
    uLong sum =
        crc32_z(0, (const u8 *)table->rows.items, table->rows.count * sizeof(struct unwind_row));

    for (size_t i = 0; i < pool__count(&table->rules); i++)
        sum = crc32_z(sum, pool__get(&table->rules, i, NULL), sizeof(struct unwind_rule));
    return sum;
}

static bool read_table(FILE *file, u64 size, struct unwind_table *table)
{
    struct header header;
    struct unwind_rule rule;

    if (fread(&header, sizeof(header), 1, file) != 1 || !header.rows || size > MAX_CACHE_BYTES ||
        size !=
            sizeof(header) + header.rules * sizeof(rule) + header.rows * sizeof(struct unwind_row))
        return false;
    for (long i = 0; i < header.rules; i++)
        if (fread(&rule, sizeof(rule), 1, file) != 1 || rule.kind > UNWIND_SIGNAL ||
            pool__add(&table->rules, &rule, sizeof(rule)) != i)
            return false;
    if (vec_reserve(&table->rows, header.rows))
        return false;
    table->rows.count = fread(table->rows.items, sizeof(struct unwind_row), header.rows, file);
    vec_each(row, &table->rows)
        if (row->rule >= header.rules)
            return false;
    return table->rows.count == header.rows && checksum(table) == header.checksum;
}

bool table_cache__get(struct table_cache *cache, int fd, const struct stat *binary,
                      struct unwind_table *table)
{
    char name[NAME_MAX];
    struct stat status;

    if (!cache || !name_of(fd, binary, name))
        return false;
    int kept = openat(cache->dir_fd, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    FILE *file = kept < 0 ? NULL : fdopen(kept, "r");
    bool found = file && is_private(kept, &status) && S_ISREG(status.st_mode) &&
                 read_table(file, status.st_size, table);

    if (file)
        fclose(file);
    else if (kept >= 0)
        close(kept);
    if (!found)
        unwind_table__free(table);
    return found;
}

/* A full cache starts afresh: what is still in use comes back at the cost of one build. */
static void trim(struct table_cache *cache)
{
    struct dirent **entries;
    struct stat status;
    int count = scandirat(cache->dir_fd, ".", &entries, NULL, NULL);
    s64 bytes = 0;

    cache->trimmed = true;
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

static bool write_table(int fd, const struct unwind_table *table)
{
    struct header header = {pool__count(&table->rules), table->rows.count, checksum(table)};
    VEC(u8) head = {0};
    int err = vec_append(&head, &header, sizeof(header));

    for (size_t i = 0; !err && i < header.rules; i++)
        err = vec_append(&head, pool__get(&table->rules, i, NULL), sizeof(struct unwind_rule));
    bool written = !err && !file__write_all(fd, head.items, head.count) &&
                   !file__write_all(fd, table->rows.items, header.rows * sizeof(struct unwind_row));

    vec_free(&head);
    return written;
}

void table_cache__put(struct table_cache *cache, int fd, const struct stat *binary,
                      const struct unwind_table *table)
{
    char name[NAME_MAX];
    struct atomic_file file;

    if (!cache || table->rows.count < MIN_ROWS || !name_of(fd, binary, name))
        return;
    if (!cache->trimmed)
        trim(cache);
    if (!atomic_file__create(&file, cache->dir_fd, 0600))
        atomic_file__finish(&file, name, ATOMIC_REPLACE, write_table(file.fd, table) ? 0 : -EIO);
}
