/*
 * The exact calls that are recorded. A row's place is its stored number on every architecture, so
 * add only at the end. Adding a row is all that it takes to record a call.
 *
 *     SYSCALL(name, action, call, arguments...)
 *     LEGACY(...)       the same, for one that arm64 has only in a newer form
 *     AIO(name, IOCB_CMD_ opcode, action, call, ...)
 *     URING(name, IORING_OP_ number, action, call, ...)
 *
 * `call` is an enum call. The action and the arguments are those of struct call_rule. io_uring's
 * opcodes go by number, since the build host's headers may lack the newer names.
 */
#pragma once

/* clang-format off */
#define EACH_SYSCALL(SYSCALL, LEGACY, AIO, URING) \
    LEGACY(open, OPEN, OPEN, .path = 1) \
    SYSCALL(openat, OPEN, OPEN, .fd = 1, .path = 2) \
    SYSCALL(openat2, OPEN, OPEN, .fd = 1, .path = 2) \
    LEGACY(creat, OPEN, OPEN, .path = 1) \
    SYSCALL(open_by_handle_at, OPEN, OPEN, .fd = 1) \
    SYSCALL(close, PLAIN, CLOSE, .fd = 1) \
    SYSCALL(read, PLAIN, READ, .fd = 1, .size = 3) \
    SYSCALL(pread64, PLAIN, READ, .fd = 1, .size = 3, .offset = 4) \
    SYSCALL(readv, PLAIN, READ, .fd = 1, .vector = 2, .size = 3) \
    SYSCALL(preadv, PLAIN, READ, .fd = 1, .vector = 2, .size = 3, .offset = 4) \
    SYSCALL(preadv2, PLAIN, READ, .fd = 1, .vector = 2, .size = 3, .offset = 4) \
    SYSCALL(write, PLAIN, WRITE, .fd = 1, .size = 3) \
    SYSCALL(pwrite64, PLAIN, WRITE, .fd = 1, .size = 3, .offset = 4) \
    SYSCALL(writev, PLAIN, WRITE, .fd = 1, .vector = 2, .size = 3) \
    SYSCALL(pwritev, PLAIN, WRITE, .fd = 1, .vector = 2, .size = 3, .offset = 4) \
    SYSCALL(pwritev2, PLAIN, WRITE, .fd = 1, .vector = 2, .size = 3, .offset = 4, .flags = 6) \
    SYSCALL(lseek, PLAIN, SEEK, .fd = 1) \
    SYSCALL(fsync, PLAIN, SYNC, .fd = 1) \
    SYSCALL(fdatasync, PLAIN, SYNC, .fd = 1) \
    SYSCALL(sync_file_range, PLAIN, SYNC, .fd = 1, .offset = 2, .size = 3, \
            .flags = 4, .waits_if = RANGE_WAITS) \
    SYSCALL(syncfs, PLAIN, SYNC, .fd = 1) \
    SYSCALL(sync, PLAIN, SYNC, .fd = 0) \
    SYSCALL(msync, MAPPED, SYNC, .address = 1, .size = 2, .flags = 3, .waits_if = MS_SYNC) \
    SYSCALL(truncate, PATH, TRUNCATE, .path = 1, .size = 2) \
    SYSCALL(ftruncate, PLAIN, TRUNCATE, .fd = 1, .size = 2) \
    SYSCALL(fallocate, PLAIN, ALLOCATE, .fd = 1, .offset = 3, .size = 4) \
    LEGACY(stat, PATH, STAT, .path = 1) \
    LEGACY(lstat, PATH, STAT, .path = 1) \
    SYSCALL(fstat, PLAIN, STAT, .fd = 1) \
    SYSCALL(newfstatat, PATH, STAT, .fd = 1, .path = 2) \
    SYSCALL(statx, PATH, STAT, .fd = 1, .path = 2) \
    LEGACY(rename, PATH, RENAME, .path = 1, .second_path = 2) \
    SYSCALL(renameat, PATH, RENAME, .fd = 1, .path = 2, .second_fd = 3, .second_path = 4) \
    SYSCALL(renameat2, PATH, RENAME, .fd = 1, .path = 2, .second_fd = 3, .second_path = 4) \
    LEGACY(unlink, PATH, UNLINK, .path = 1) \
    SYSCALL(unlinkat, PATH, UNLINK, .fd = 1, .path = 2) \
    LEGACY(rmdir, PATH, UNLINK, .path = 1) \
    SYSCALL(mmap, PLAIN, MMAP, .size = 2, .flags = 4, .fd = 5, .offset = 6) \
    SYSCALL(sendfile, COPY, READ, .second_fd = 1, .fd = 2, .offset = 3, .size = 4) \
    SYSCALL(copy_file_range, COPY, READ, .fd = 1, .offset = 2, .second_fd = 3, \
            .second_offset = 4, .size = 5) \
    SYSCALL(splice, COPY, READ, .fd = 1, .offset = 2, .second_fd = 3, \
            .second_offset = 4, .size = 5) \
    AIO(aio_pread, PREAD, PLAIN, READ) \
    AIO(aio_pwrite, PWRITE, PLAIN, WRITE) \
    AIO(aio_preadv, PREADV, PLAIN, READ, .is_vectored = true) \
    AIO(aio_pwritev, PWRITEV, PLAIN, WRITE, .is_vectored = true) \
    AIO(aio_fsync, FSYNC, PLAIN, SYNC) \
    AIO(aio_fdsync, FDSYNC, PLAIN, SYNC) \
    URING(io_uring_read, 22, PLAIN, READ) \
    URING(io_uring_readv, 1, PLAIN, READ, .is_vectored = true) \
    URING(io_uring_read_fixed, 4, PLAIN, READ) \
    URING(io_uring_readv_fixed, 60, PLAIN, READ, .is_vectored = true) \
    URING(io_uring_write, 23, PLAIN, WRITE) \
    URING(io_uring_writev, 2, PLAIN, WRITE, .is_vectored = true) \
    URING(io_uring_write_fixed, 5, PLAIN, WRITE) \
    URING(io_uring_writev_fixed, 61, PLAIN, WRITE, .is_vectored = true) \
    URING(io_uring_fsync, 3, PLAIN, SYNC) \
    URING(io_uring_sync_file_range, 8, PLAIN, SYNC, .waits_if = RANGE_WAITS) \
    URING(io_uring_fallocate, 17, PLAIN, ALLOCATE) \
    URING(io_uring_ftruncate, 55, PLAIN, TRUNCATE) \
    URING(io_uring_openat, 18, PATH, OPEN) \
    URING(io_uring_openat2, 28, PATH, OPEN) \
    URING(io_uring_close, 19, PLAIN, CLOSE) \
    URING(io_uring_statx, 21, PATH, STAT) \
    URING(io_uring_renameat, 35, PATH, RENAME) \
    URING(io_uring_unlinkat, 36, PATH, UNLINK) \
    SYSCALL(flock, PLAIN, LOCK, .fd = 1) \
    SYSCALL(fcntl, PLAIN, LOCK, .fd = 1) /* only its commands on locks */ \
    LEGACY(getdents, PLAIN, GETDENTS, .fd = 1, .size = 3) \
    SYSCALL(getdents64, PLAIN, GETDENTS, .fd = 1, .size = 3) \
    LEGACY(access, PATH, ACCESS, .path = 1) \
    SYSCALL(faccessat, PATH, ACCESS, .fd = 1, .path = 2) \
    SYSCALL(faccessat2, PATH, ACCESS, .fd = 1, .path = 2) \
    LEGACY(mkdir, PATH, MKDIR, .path = 1) \
    SYSCALL(mkdirat, PATH, MKDIR, .fd = 1, .path = 2) \
    LEGACY(mknod, PATH, MKNOD, .path = 1) \
    SYSCALL(mknodat, PATH, MKNOD, .fd = 1, .path = 2) \
    LEGACY(chmod, PATH, CHMOD, .path = 1) \
    SYSCALL(fchmod, PLAIN, CHMOD, .fd = 1) \
    SYSCALL(fchmodat, PATH, CHMOD, .fd = 1, .path = 2) \
    SYSCALL(fchmodat2, PATH, CHMOD, .fd = 1, .path = 2) \
    LEGACY(chown, PATH, CHOWN, .path = 1) \
    LEGACY(lchown, PATH, CHOWN, .path = 1) \
    SYSCALL(fchown, PLAIN, CHOWN, .fd = 1) \
    SYSCALL(fchownat, PATH, CHOWN, .fd = 1, .path = 2) \
    LEGACY(utime, PATH, UTIMENSAT, .path = 1) \
    LEGACY(utimes, PATH, UTIMENSAT, .path = 1) \
    LEGACY(futimesat, PATH, UTIMENSAT, .fd = 1, .path = 2) \
    SYSCALL(utimensat, PATH, UTIMENSAT, .fd = 1, .path = 2) \
    LEGACY(link, PATH, LINK, .path = 1, .second_path = 2) \
    SYSCALL(linkat, LINK, LINK, .fd = 1, .path = 2, .second_fd = 3, .second_path = 4) \
    LEGACY(symlink, PATH, SYMLINK, .path = 2) \
    SYSCALL(symlinkat, PATH, SYMLINK, .fd = 2, .path = 3) \
    LEGACY(readlink, PATH, READLINK, .path = 1) \
    SYSCALL(readlinkat, PATH, READLINK, .fd = 1, .path = 2) \
    SYSCALL(statfs, PATH, STATFS, .path = 1) \
    SYSCALL(fstatfs, PLAIN, STATFS, .fd = 1) \
    SYSCALL(getxattr, PATH, XATTR, .path = 1) \
    SYSCALL(lgetxattr, PATH, XATTR, .path = 1) \
    SYSCALL(fgetxattr, PLAIN, XATTR, .fd = 1) \
    SYSCALL(getxattrat, PATH, XATTR, .fd = 1, .path = 2) \
    SYSCALL(setxattr, PATH, XATTR, .path = 1) \
    SYSCALL(lsetxattr, PATH, XATTR, .path = 1) \
    SYSCALL(fsetxattr, PLAIN, XATTR, .fd = 1) \
    SYSCALL(setxattrat, PATH, XATTR, .fd = 1, .path = 2) \
    SYSCALL(listxattr, PATH, XATTR, .path = 1) \
    SYSCALL(llistxattr, PATH, XATTR, .path = 1) \
    SYSCALL(flistxattr, PLAIN, XATTR, .fd = 1) \
    SYSCALL(listxattrat, PATH, XATTR, .fd = 1, .path = 2) \
    SYSCALL(removexattr, PATH, XATTR, .path = 1) \
    SYSCALL(lremovexattr, PATH, XATTR, .path = 1) \
    SYSCALL(fremovexattr, PLAIN, XATTR, .fd = 1) \
    SYSCALL(removexattrat, PATH, XATTR, .fd = 1, .path = 2) \
    URING(io_uring_mkdirat, 37, PATH, MKDIR) \
    URING(io_uring_symlinkat, 38, PATH, SYMLINK) \
    URING(io_uring_linkat, 39, PATH, LINK) \
    URING(io_uring_fsetxattr, 41, PLAIN, XATTR) \
    URING(io_uring_setxattr, 42, PATH, XATTR) \
    URING(io_uring_fgetxattr, 43, PLAIN, XATTR) \
    URING(io_uring_getxattr, 44, PATH, XATTR)
/* clang-format on */
