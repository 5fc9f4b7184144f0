#include "dpdk/record/preload.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/build.h"
#include "base/path.h"

/* A copy of platio may lie in a folder such as /tmp, where anyone could put a library beside it. */
static bool is_as_trusted_as_platio(const char *path)
{
    struct stat library, program;

    return !lstat(path, &library) && !stat("/proc/self/exe", &program) &&
           path__trusts(library.st_uid, program.st_uid) && !access(path, R_OK);
}

int library__find(char *path)
{
    ssize_t length = readlink("/proc/self/exe", path, PATH_MAX - sizeof(LIBRARY_NAME));
    char *slash = length > 0 ? memrchr(path, '/', length) : NULL;

    if (slash) {
        memcpy(slash + 1, LIBRARY_NAME, sizeof(LIBRARY_NAME));
        if (is_as_trusted_as_platio(path))
            return 0;
    }
    /* An installed library would be that of another platio. */
    if (build__is_standalone())
        return fail(-ENOENT, "the standalone platio has no " LIBRARY_NAME " beside it");
    snprintf(path, PATH_MAX, "%s/%s", PKGLIBDIR, LIBRARY_NAME);
    return access(path, R_OK) ? fail_errno("cannot read %s", path) : 0;
}

int library__copy(const char *path, int fd)
{
    int library = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t sent = -1;

    while (library >= 0 && (sent = sendfile(fd, library, NULL, 1 << 20)) > 0)
        continue;
    int err = sent < 0 ? fail_errno("cannot copy %s", path) : 0;

    if (library >= 0)
        close(library);
    return err;
}

/* Whether any user can load it, and LD_PRELOAD can spell it. */
static bool is_public(const char *library)
{
    char path[PATH_MAX];
    struct stat status;

    snprintf(path, sizeof(path), "%s", library);
    if (strpbrk(path, " :$") || stat(path, &status) || !(status.st_mode & S_IROTH))
        return false;
    for (char *slash; (slash = strrchr(path, '/')) && slash > path;) {
        *slash = '\0';
        if (stat(path, &status) || !(status.st_mode & S_IXOTH))
            return false;
    }
    return true;
}

static PRINTF_LIKE(2, 3) int add_variable(struct collector_env *env, const char *format, ...)
{
    va_list args;
    char *variable;

    if (vec_reserve(&env->launch_variables, env->launch_variables.count + 1))
        return -ENOMEM;
    va_start(args, format);
    int length = vasprintf(&variable, format, args);

    va_end(args);
    return length < 0 ? fail_memory() : vec_push(&env->launch_variables, variable);
}

/* Sealed, since the command's children may run as other users, who load the same copy. */
static int pass_copy(struct collector_env *env, const char *library, int *fd)
{
    *fd = memfd_create(LIBRARY_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    int err = *fd < 0 ? fail_errno("cannot copy %s", library) : library__copy(library, *fd);

    if (!err && fcntl(*fd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
        err = fail_errno("cannot seal a copy of %s", library);
    return err ? err : vec_push(&env->launch_fds, *fd);
}

/* A path is better than a copy, which is lost to any program in between that closes descriptors. */
int preload__arrange(struct collector_env *env, const char *library,
                     const struct region_lease *lease, int *copy_fd)
{
    const char *theirs = getenv("LD_PRELOAD") ?: "";
    bool by_path = is_public(library);
    struct stat region;
    char copy[32];

    if (fstat(region_lease__fd(lease), &region))
        return fail_errno("cannot examine shared memory");
    int err = by_path ? 0 : pass_copy(env, library, copy_fd);

    snprintf(copy, sizeof(copy), "/proc/self/fd/%d", *copy_fd);
    if (!err)
        err = vec_push(&env->launch_fds, region_lease__fd(lease));
    if (!err)
        err = add_variable(env, REGION_VARIABLE "=%d:%d:%llu", region_lease__fd(lease), getpid(),
                           (u64)region.st_ino);
    /* Theirs go first: a sanitizer's runtime insists on that. */
    if (!err)
        err = add_variable(env, "LD_PRELOAD=%s%s%s", theirs, *theirs ? ":" : "",
                           by_path ? library : copy);
    return err;
}
