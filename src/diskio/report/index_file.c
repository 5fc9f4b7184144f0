/* Publishes and fetches the words of an index. */
#include <ctype.h>
#include <dirent.h>
#include <endian.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "base/atomic_file.h"
#include "base/file.h"
#include "diskio/report/index.h"

#define MAX_INDEX_BYTES (256 << 20)

static int is_segment(const struct dirent *entry)
{
    return isdigit((u8)entry->d_name[0]);
}

/* The fingerprint covers only the chunks' headers. The files' times give away any other edit. */
static int take_stamp(struct reader *reader, u64 *stamp)
{
    struct dirent **entries;
    int count = scandirat(reader__dir_fd(reader), ".", &entries, is_segment, NULL);

    if (count < 0)
        return fail_errno("cannot list the result");
    *stamp = hash_add(reader__fingerprint(reader), reader__size(reader));
    for (int i = 0; i < count; i++) {
        struct stat status;

        if (!fstatat(reader__dir_fd(reader), entries[i]->d_name, &status, AT_SYMLINK_NOFOLLOW))
            *stamp += hash_add(hash_add(0, status.st_mtim.tv_sec), status.st_mtim.tv_nsec);
        free(entries[i]);
    }
    free(entries);
    return 0;
}

static void swap_words(index_words *words)
{
    vec_each(word, words)
        *word = htole64(*word);
}

static int publish(int dir_fd, const void *bytes, size_t size)
{
    struct stat directory;
    struct atomic_file file;

    if (fstat(dir_fd, &directory))
        return fail_errno("cannot examine the result");
    if (geteuid() && geteuid() != directory.st_uid)
        return fail(-EPERM, "the result belongs to another user");
    if (!(directory.st_mode & S_IWUSR))
        return fail(-EROFS, "the result is read-only");
    int err = atomic_file__create(&file, dir_fd, 0600);

    if (!err) {
        err = file__write_all(file.fd, bytes, size);
        if (!err && !geteuid() && fchown(file.fd, directory.st_uid, directory.st_gid))
            err = -errno;
        err = atomic_file__finish(&file, INDEX_NAME, ATOMIC_REPLACE, err);
    }
    return err ? fail(err, "cannot write " INDEX_NAME ": %s", strerror(-err)) : 0;
}

int index_file__write(struct reader *reader, index_words *words)
{
    size_t raw_size = words->count * sizeof(u64), size = ZSTD_compressBound(raw_size);

    if (raw_size > MAX_INDEX_BYTES)
        return fail(-E2BIG, "it would be too large");
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    void *frame = malloc(size);
    int err = zstd && frame ? take_stamp(reader, &words->items[0]) : fail_memory();

    if (!err) {
        swap_words(words);
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, 1);
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
        size = ZSTD_compress2(zstd, frame, size, words->items, raw_size);
        err = ZSTD_isError(size) ? fail(-EIO, "cannot compress: %s", ZSTD_getErrorName(size))
                                 : publish(reader__dir_fd(reader), frame, size);
    }
    ZSTD_freeCCtx(zstd);
    free(frame);
    return err;
}

static int unpack(const void *frame, size_t size, index_words *words)
{
    unsigned long long raw_size = ZSTD_getFrameContentSize(frame, size);

    if (raw_size > MAX_INDEX_BYTES || !raw_size || raw_size % sizeof(u64))
        return fail(-EBADMSG, "it is damaged");
    if (vec_reserve(words, raw_size / sizeof(u64)))
        return -ENOMEM;
    if (ZSTD_decompress(words->items, raw_size, frame, size) != raw_size)
        return fail(-EBADMSG, "it is damaged");
    words->count = raw_size / sizeof(u64);
    swap_words(words);
    return 0;
}

static int fetch(int dir_fd, int fd, index_words *words)
{
    struct stat directory, status;

    if (fstat(dir_fd, &directory) || fstat(fd, &status))
        return fail_errno("cannot examine it");
    if (!S_ISREG(status.st_mode) || status.st_size > MAX_INDEX_BYTES)
        return fail(-EBADMSG, "it is not an index");
    if (status.st_uid != directory.st_uid)
        return fail(-EPERM, "it does not belong to the result's owner");
    void *frame = malloc(status.st_size + 1);

    if (!frame)
        return fail_memory();
    int err = read(fd, frame, status.st_size) == status.st_size
                  ? unpack(frame, status.st_size, words)
                  : fail(-EIO, "it cannot be read");

    free(frame);
    return err;
}

int index_file__read(struct reader *reader, index_words *words)
{
    int dir_fd = reader__dir_fd(reader);
    int fd = openat(dir_fd, INDEX_NAME, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    u64 stamp = 0;

    if (fd < 0)
        return fail_errno("cannot open " INDEX_NAME);
    int err = fetch(dir_fd, fd, words);

    close(fd);
    err = err ? err : take_stamp(reader, &stamp);
    return err || words->items[0] == stamp ? err : fail(-ESTALE, "the result has changed");
}
