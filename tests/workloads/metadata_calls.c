/*
 * metadata_calls SCENARIO DIRECTORY
 * Makes every call on metadata that this architecture has. For each that must count, it prints the
 * exact call, its kind, its file, its new name or "-", and its result.
 */
#include <sys/file.h>
#include <sys/stat.h>

#include "file_calls.h"

#ifndef SYS_fchmodat2
#define SYS_fchmodat2 452
#endif
#ifndef SYS_setxattrat
#define SYS_setxattrat 463
#define SYS_getxattrat 464
#define SYS_listxattrat 465
#define SYS_removexattrat 466
#endif

#define NAME "user.colour"
#define LINKS(name, kind, file, new_file, ...)                                                     \
    tell(#name, kind, file, new_file, syscall(SYS_##name, __VA_ARGS__))
#define CALL(name, kind, file, ...) LINKS(name, kind, file, "-", __VA_ARGS__)
#define ADDRESS(pointer) ((unsigned long)(pointer))

static void tell(const char *name, const char *kind, const char *file, const char *new_file,
                 long result)
{
    printf("%s %s %s %s %ld\n", name, kind, file, new_file, result < 0 ? -errno : result);
}

/* `file` is "d/file", or a name in "d" that does not exist. */
static void by_path(int folder, const char *file)
{
    const char *name = file + strlen("d/");
    struct {
        unsigned long value;
        unsigned size, flags;
    } value = {ADDRESS(buffer), 4, 0};

#ifdef SYS_access
    CALL(access, "access", file, file, R_OK);
    CALL(chmod, "chmod", file, file, 0600);
    CALL(chown, "chown", file, file, -1, -1);
    CALL(lchown, "chown", file, file, -1, -1);
    CALL(utime, "utimensat", file, file, NULL);
    CALL(utimes, "utimensat", file, file, NULL);
    CALL(futimesat, "utimensat", file, folder, name, NULL);
#endif
    CALL(faccessat, "access", file, folder, name, R_OK);
    CALL(faccessat2, "access", file, folder, name, R_OK, AT_EACCESS);
    CALL(fchmodat, "chmod", file, folder, name, 0640);
    CALL(fchmodat2, "chmod", file, folder, name, 0644, 0);
    CALL(fchownat, "chown", file, folder, name, -1, -1, 0);
    CALL(utimensat, "utimensat", file, folder, name, NULL, 0);
    CALL(statfs, "statfs", file, file, buffer);
    CALL(setxattr, "xattr", file, file, NAME, "red", 3, 0);
    CALL(getxattr, "xattr", file, file, NAME, buffer, PAGE);
    CALL(listxattr, "xattr", file, file, buffer, PAGE);
    CALL(removexattr, "xattr", file, file, NAME);
    CALL(lsetxattr, "xattr", file, file, NAME, "green", 5, 0);
    CALL(lgetxattr, "xattr", file, file, NAME, buffer, PAGE);
    CALL(llistxattr, "xattr", file, file, buffer, PAGE);
    CALL(lremovexattr, "xattr", file, file, NAME);
    CALL(setxattrat, "xattr", file, folder, name, 0, NAME, &value, sizeof(value));
    CALL(getxattrat, "xattr", file, folder, name, 0, NAME, &value, sizeof(value));
    CALL(listxattrat, "xattr", file, folder, name, 0, buffer, PAGE);
    CALL(removexattrat, "xattr", file, folder, name, 0, NAME);
}

static void by_descriptor(int folder, int fd)
{
    static const int commands[] = {F_SETLK,     F_SETLKW,     F_GETLK,
                                   F_OFD_SETLK, F_OFD_SETLKW, F_OFD_GETLK};

#ifdef SYS_getdents
    CALL(getdents, "getdents", "d", folder, buffer, 32);
#endif
    CALL(getdents64, "getdents", "d", folder, buffer, PAGE);
    CALL(getdents64, "getdents", "d/file", fd, buffer, PAGE);
    CALL(fchmod, "chmod", "d/file", fd, 0600);
    CALL(fchown, "chown", "d/file", fd, -1, -1);
    CALL(fchownat, "chown", "d/file", fd, "", -1, -1, AT_EMPTY_PATH);
    CALL(utimensat, "utimensat", "d/file", fd, NULL, NULL, 0);
    CALL(faccessat2, "access", "d/file", fd, "", X_OK, AT_EMPTY_PATH);
    CALL(fstatfs, "statfs", "d/file", fd, buffer);
    CALL(fsetxattr, "xattr", "d/file", fd, NAME, "blue", 4, 0);
    CALL(fgetxattr, "xattr", "d/file", fd, NAME, buffer, PAGE);
    CALL(flistxattr, "xattr", "d/file", fd, buffer, PAGE);
    CALL(fremovexattr, "xattr", "d/file", fd, NAME);
    CALL(flock, "lock", "d/file", fd, LOCK_SH);
    for (size_t i = 0; i < sizeof(commands) / sizeof(*commands); i++)
        CALL(fcntl, "lock", "d/file", fd, commands[i], &(struct flock){.l_type = F_RDLCK});
    must(fcntl(fd, F_SETFL, must(fcntl(fd, F_GETFL))));
    must(fcntl(fd, F_DUPFD_CLOEXEC, 0));
}

static void new_names(int folder)
{
#ifdef SYS_mkdir
    CALL(mkdir, "mkdir", "d", "d", 0755);
    CALL(mknod, "mknod", "d/pipe1", "d/pipe1", S_IFIFO | 0600, 0);
    LINKS(link, "link", "d/file", "hard1", "d/file", "hard1");
    CALL(symlink, "symlink", "soft1", "d/file", "soft1");
    CALL(readlink, "readlink", "soft1", "soft1", buffer, PAGE);
#endif
    CALL(mkdirat, "mkdir", "d/inner", folder, "inner", 0755);
    CALL(unlinkat, "unlink", "d/inner", folder, "inner", AT_REMOVEDIR);
    CALL(mknodat, "mknod", "d/pipe2", folder, "pipe2", S_IFIFO | 0600, 0);
    LINKS(linkat, "link", "d/file", "hard2", folder, "file", AT_FDCWD, "hard2", 0);
    LINKS(linkat, "link", "hard2", "d/file", AT_FDCWD, "hard2", folder, "file", 0);
    CALL(symlinkat, "symlink", "d/soft2", "file", folder, "soft2");
    CALL(readlinkat, "readlink", "d/soft2", folder, "soft2", buffer, PAGE);
    CALL(readlinkat, "readlink", "d/file", folder, "file", buffer, PAGE);
}

static void by_ring(int folder, int fd)
{
    tell("io_uring_mkdirat", "mkdir", "d/ringed", "-",
         OPERATE(MKDIRAT, .fd = folder, .addr = ADDRESS("ringed"), .len = 0755));
    tell("io_uring_symlinkat", "symlink", "d/soft3", "-",
         OPERATE(SYMLINKAT, .fd = folder, .addr = ADDRESS("file"), .addr2 = ADDRESS("soft3")));
    tell("io_uring_linkat", "link", "d/file", "hard3",
         OPERATE(LINKAT, .fd = folder, .addr = ADDRESS("file"), .len = AT_FDCWD,
                 .addr2 = ADDRESS("hard3")));
    tell("io_uring_setxattr", "xattr", "hard3", "-",
         OPERATE(SETXATTR, .addr = ADDRESS(NAME), .addr2 = ADDRESS("red"), .len = 3,
                 .addr3 = ADDRESS("hard3")));
    tell("io_uring_getxattr", "xattr", "d/missing", "-",
         OPERATE(GETXATTR, .addr = ADDRESS(NAME), .addr2 = ADDRESS(buffer), .len = PAGE,
                 .addr3 = ADDRESS("d/missing")));
    tell("io_uring_fsetxattr", "xattr", "d/file", "-",
         OPERATE(FSETXATTR, .fd = fd, .addr = ADDRESS(NAME), .addr2 = ADDRESS("blue"), .len = 4));
    tell(
        "io_uring_fgetxattr", "xattr", "d/file", "-",
        OPERATE(FGETXATTR, .fd = fd, .addr = ADDRESS(NAME), .addr2 = ADDRESS(buffer), .len = PAGE));
}

static void every_call(void)
{
    int pipes[2];

    CALL(mkdirat, "mkdir", "d", AT_FDCWD, "d", 0755);
    int folder = (int)must(open("d", O_RDONLY)), fd = create("d/file", 0);

    by_path(folder, "d/file");
    by_path(folder, "d/missing");
    by_descriptor(folder, fd);
    new_names(folder);
    if (open_ring())
        by_ring(folder, fd);
    must(pipe(pipes));
    must(fchmod(pipes[0], 0600));
    must(futimens(pipes[0], NULL));
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"every-call", every_call}};

    return run_scenario(scenarios, 1, argc, argv);
}
