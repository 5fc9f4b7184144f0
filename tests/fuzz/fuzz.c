/* The list of targets, and their files. */
#include "fuzz.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"

extern const struct fuzz_target result_target, index_target, unwind_target, perfmap_target,
    csv_target, sddf_target, blktrace_target, blkparse_target, hotspot_target, jar_target,
    bytecode_target, python_target;

const struct fuzz_target *const fuzz_targets[] = {
    &result_target,
    &index_target,
    &unwind_target,
    &perfmap_target,
    &csv_target,
    &sddf_target,
    &blktrace_target,
    &blkparse_target,
    &bytecode_target,
    &hotspot_target,
    &jar_target,
    &python_target,
    NULL,
};

size_t fuzz__refusals;
static char work[PATH_MAX / 2];

void fuzz__work_in(const char *folder)
{
    snprintf(work, sizeof(work), "%s", folder);
    log__set_muted(true);
}

const char *fuzz__path(const char *name)
{
    static char paths[8][PATH_MAX];
    static size_t calls;
    char *path = paths[calls++ % ARRAY_SIZE(paths)];

    if (name[0] == '/')
        return name;
    snprintf(path, PATH_MAX, "%s/%s", work, name);
    return path;
}

fuzz_bytes fuzz__read(const char *name)
{
    int fd = open(fuzz__path(name), O_RDONLY);
    fuzz_bytes bytes = {0};
    struct stat status;

    REQUIRE(fd >= 0 && !fstat(fd, &status) && !vec_reserve(&bytes, status.st_size));
    REQUIRE(read(fd, bytes.items, status.st_size) == status.st_size);
    bytes.count = status.st_size;
    close(fd);
    return bytes;
}

void fuzz__write(const char *name, const void *bytes, size_t size)
{
    int fd = open(fuzz__path(name), O_WRONLY | O_CREAT | O_TRUNC, 0600);

    REQUIRE(fd >= 0 && !file__write_all(fd, bytes, size));
    close(fd);
}

void fuzz__take_file(const char *name, seed_taker take)
{
    fuzz_bytes bytes = fuzz__read(name);

    take(bytes.items, bytes.count);
    vec_free(&bytes);
}

static glob_t files_in(const char *folder)
{
    char pattern[PATH_MAX + 2];
    glob_t found = {0};

    snprintf(pattern, sizeof(pattern), "%s/*", folder);
    glob(pattern, 0, NULL, &found);
    return found;
}

void fuzz__each_seed(const struct fuzz_target *target, seed_taker take)
{
    char folder[PATH_MAX];

    snprintf(folder, sizeof(folder), TESTS_FOLDER "/fuzz/seeds/%s", target->name);
    glob_t found = files_in(folder);

    for (size_t i = 0; i < found.gl_pathc; i++)
        fuzz__take_file(found.gl_pathv[i], take);
    globfree(&found);
    if (target->make_seeds)
        target->make_seeds(take);
}

int fuzz__new_result(const char *name)
{
    const char *path = fuzz__path(name);
    glob_t found = files_in(path);

    for (size_t i = 0; i < found.gl_pathc; i++)
        unlink(found.gl_pathv[i]);
    globfree(&found);
    mkdir(path, 0700);
    int fd = open(path, O_RDONLY | O_DIRECTORY);

    REQUIRE(fd >= 0);
    return fd;
}

void fuzz__copy_stored_result(const char *name)
{
    fuzz_bytes segment = fuzz__read(STORED_RESULT "/000000.plt");
    char path[NAME_MAX];

    close(fuzz__new_result(name));
    snprintf(path, sizeof(path), "%s/000000.plt", name);
    fuzz__write(path, segment.items, segment.count);
    vec_free(&segment);
}
