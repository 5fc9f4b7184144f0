#include "calls/record/rules.h"

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define RANGE_WAITS (SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WAIT_AFTER)

#define RULE(name, action, call, ...)                                                              \
    {                                                                                              \
        ACTION_##action, CALL_##call, SYSCALL_##name, __VA_ARGS__                                  \
    }
#define SYSCALL(name, ...) [__NR_##name] = RULE(name, __VA_ARGS__)

/* clang-format off */
static const struct call_rule syscalls[SYSCALL_RULES] = {
#ifdef __NR_open /* arm64 has only the newer forms of these */
    SYSCALL(open, OPEN, OPEN, .path = 1),
    SYSCALL(creat, OPEN, OPEN, .path = 1),
    SYSCALL(stat, PATH, STAT, .path = 1),
    SYSCALL(lstat, PATH, STAT, .path = 1),
    SYSCALL(rename, PATH, RENAME, .path = 1, .second = 2),
    SYSCALL(unlink, PATH, UNLINK, .path = 1),
    SYSCALL(rmdir, PATH, UNLINK, .path = 1),
#endif
    SYSCALL(openat, OPEN, OPEN, .fd = 1, .path = 2),
    SYSCALL(openat2, OPEN, OPEN, .fd = 1, .path = 2),
    SYSCALL(open_by_handle_at, OPEN, OPEN, .fd = 1),
    SYSCALL(close, PLAIN, CLOSE, .fd = 1),
    SYSCALL(read, PLAIN, READ, .fd = 1, .size = 3),
    SYSCALL(pread64, PLAIN, READ, .fd = 1, .size = 3, .offset = 4),
    SYSCALL(readv, PLAIN, READ, .fd = 1, .vector = 2, .size = 3),
    SYSCALL(preadv, PLAIN, READ, .fd = 1, .vector = 2, .size = 3, .offset = 4),
    SYSCALL(preadv2, PLAIN, READ, .fd = 1, .vector = 2, .size = 3, .offset = 4),
    SYSCALL(write, PLAIN, WRITE, .fd = 1, .size = 3),
    SYSCALL(pwrite64, PLAIN, WRITE, .fd = 1, .size = 3, .offset = 4),
    SYSCALL(writev, PLAIN, WRITE, .fd = 1, .vector = 2, .size = 3),
    SYSCALL(pwritev, PLAIN, WRITE, .fd = 1, .vector = 2, .size = 3, .offset = 4),
    SYSCALL(pwritev2, PLAIN, WRITE, .fd = 1, .vector = 2, .size = 3, .offset = 4, .flags = 6),
    SYSCALL(lseek, PLAIN, SEEK, .fd = 1),
    SYSCALL(fsync, PLAIN, SYNC, .fd = 1),
    SYSCALL(fdatasync, PLAIN, SYNC, .fd = 1),
    SYSCALL(sync_file_range, PLAIN, SYNC, .fd = 1, .offset = 2, .size = 3, .flags = 4, .waits_if = RANGE_WAITS),
    SYSCALL(syncfs, PLAIN, SYNC, .fd = 1),
    SYSCALL(sync, PLAIN, SYNC, .fd = 0),
    SYSCALL(msync, MAPPED, SYNC, .offset = 1, .size = 2, .flags = 3, .waits_if = MS_SYNC),
    SYSCALL(truncate, PATH, TRUNCATE, .path = 1, .size = 2),
    SYSCALL(ftruncate, PLAIN, TRUNCATE, .fd = 1, .size = 2),
    SYSCALL(fallocate, PLAIN, ALLOCATE, .fd = 1, .offset = 3, .size = 4),
    SYSCALL(fstat, PLAIN, STAT, .fd = 1),
    SYSCALL(newfstatat, PATH, STAT, .fd = 1, .path = 2),
    SYSCALL(statx, PATH, STAT, .fd = 1, .path = 2),
    SYSCALL(renameat, PATH, RENAME, .fd = 1, .path = 2, .second_fd = 3, .second = 4),
    SYSCALL(renameat2, PATH, RENAME, .fd = 1, .path = 2, .second_fd = 3, .second = 4),
    SYSCALL(unlinkat, PATH, UNLINK, .fd = 1, .path = 2),
    SYSCALL(mmap, PLAIN, MMAP, .size = 2, .fd = 5, .offset = 6),
    SYSCALL(sendfile, COPY, READ, .second_fd = 1, .fd = 2, .offset = 3, .size = 4),
    SYSCALL(copy_file_range, COPY, READ, .fd = 1, .offset = 2, .second_fd = 3, .second = 4, .size = 5),
    SYSCALL(splice, COPY, READ, .fd = 1, .offset = 2, .second_fd = 3, .second = 4, .size = 5),
    [__NR_linkat] = {ACTION_LINK, .fd = 1, .path = 2},
    [__NR_io_uring_enter] = {ACTION_BATCH},
    [__NR_io_submit] = {ACTION_AIO_SUBMIT},
    [__NR_io_getevents] = {ACTION_AIO_REAP},
    [__NR_io_pgetevents] = {ACTION_AIO_REAP},
};

static const struct call_rule aio[AIO_RULES] = {
    [IOCB_CMD_PREAD] = RULE(aio_pread, PLAIN, READ),
    [IOCB_CMD_PWRITE] = RULE(aio_pwrite, PLAIN, WRITE),
    [IOCB_CMD_PREADV] = RULE(aio_preadv, PLAIN, READ, .vector = true),
    [IOCB_CMD_PWRITEV] = RULE(aio_pwritev, PLAIN, WRITE, .vector = true),
    [IOCB_CMD_FSYNC] = RULE(aio_fsync, PLAIN, SYNC),
    [IOCB_CMD_FDSYNC] = RULE(aio_fdsync, PLAIN, SYNC),
};

/* By IORING_OP_ number, since the build host's headers may lack the newer names. */
static const struct call_rule uring[URING_RULES] = {
    [1] = RULE(io_uring_readv, PLAIN, READ, .vector = true),
    [2] = RULE(io_uring_writev, PLAIN, WRITE, .vector = true),
    [3] = RULE(io_uring_fsync, PLAIN, SYNC),
    [4] = RULE(io_uring_read_fixed, PLAIN, READ),
    [5] = RULE(io_uring_write_fixed, PLAIN, WRITE),
    [8] = RULE(io_uring_sync_file_range, PLAIN, SYNC, .waits_if = RANGE_WAITS),
    [17] = RULE(io_uring_fallocate, PLAIN, ALLOCATE),
    [18] = RULE(io_uring_openat, PATH, OPEN),
    [19] = RULE(io_uring_close, PLAIN, CLOSE),
    [21] = RULE(io_uring_statx, PATH, STAT),
    [22] = RULE(io_uring_read, PLAIN, READ),
    [23] = RULE(io_uring_write, PLAIN, WRITE),
    [28] = RULE(io_uring_openat2, PATH, OPEN),
    [35] = RULE(io_uring_renameat, PATH, RENAME),
    [36] = RULE(io_uring_unlinkat, PATH, UNLINK),
    [55] = RULE(io_uring_ftruncate, PLAIN, TRUNCATE),
    [60] = RULE(io_uring_readv_fixed, PLAIN, READ, .vector = true),
    [61] = RULE(io_uring_writev_fixed, PLAIN, WRITE, .vector = true),
};
/* clang-format on */

void call_rules__fill(struct call_config *config)
{
    memcpy(config->syscalls, syscalls, sizeof(syscalls));
    memcpy(config->aio, aio, sizeof(aio));
    memcpy(config->uring, uring, sizeof(uring));
}
