#include "dpdk/record/seccomp.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "dpdk/record/threads.h"
#include "platform/processes.h"

#define THREAD_FLAGS                                                                               \
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM |            \
     CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID)
#define READ_WRITE (PROT_READ | PROT_WRITE)

/* What platio, glibc and the library call there, with the arguments that filters look at. */
static const long needed_calls[][5] = {
    {SYS_memfd_create, 0, MFD_CLOEXEC | MFD_ALLOW_SEALING},
    {SYS_mmap, 0, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE},
    {SYS_mmap, 0, 4096, READ_WRITE, MAP_SHARED},
    {SYS_mprotect, 0, 4096, READ_WRITE},
    {SYS_munmap},
    {SYS_madvise, 0, 4096, MADV_REMOVE},
    {SYS_munlock},
    {SYS_openat, AT_FDCWD, 0, O_RDONLY | O_CLOEXEC},
    {SYS_newfstatat},
    {SYS_read},
    {SYS_close},
    {SYS_clone, THREAD_FLAGS},
    {SYS_clone3},
    {SYS_rseq},
    {SYS_set_robust_list},
    {SYS_futex},
    {SYS_rt_sigprocmask},
    {SYS_rt_sigreturn},
    {SYS_prctl, PR_SET_NAME},
    {SYS_prctl, PR_GET_NAME},
    {SYS_getpid},
    {SYS_gettid},
    {SYS_sched_getaffinity},
    {SYS_sched_setaffinity},
    {SYS_clock_nanosleep},
    {SYS_exit},
};

/*
 * In a child: tries each call under the filter. A filter of our own beneath it turns every call
 * into an error, so none runs; but the kernel lets a verdict to kill or trap outrank that.
 */
static _Noreturn void try_calls(const struct sock_fprog *theirs)
{
    struct sock_filter refuse[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_seccomp, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog ours = {ARRAY_SIZE(refuse), refuse};
    bool failed = prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
                  syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &ours) ||
                  syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, theirs);

    for (size_t i = 0; !failed && i < ARRAY_SIZE(needed_calls); i++) {
        const long *call = needed_calls[i];

        syscall(call[0], call[1], call[2], call[3], call[4], 0L, 0L);
    }
    syscall(SYS_exit_group, failed);
    __builtin_trap();
}

static int try_filter(const struct sock_fprog *filter)
{
    pid_t child = fork();
    int status;

    if (!child)
        try_calls(filter);
    if (child < 0 || waitpid(child, &status, 0) != child)
        return fail_errno("cannot try its seccomp filter");
    return status ? fail(-EPERM, "its seccomp filter would kill it for loading a library") : 0;
}

int seccomp__check(pid_t tid)
{
    struct sock_filter instructions[BPF_MAXINSNS];
    struct process_status status;
    pid_t other = threads__find_confined_otherwise(tid);

    /* Pollers make system calls too, and reading their filters would mean stopping them. */
    if (other)
        return fail(-EPERM, "its threads %d and %d have different seccomp filters", tid, other);
    int err = processes__read_status(tid, &status);

    if (err || status.seccomp_mode == SECCOMP_MODE_DISABLED)
        return err;
    for (long number = 0; !err; number++) {
        long length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, number, instructions);

        if (length < 0)
            return number && errno == ENOENT
                       ? 0
                       : fail_errno("cannot tell whether its seccomp filter allows loading");
        err = try_filter(&(struct sock_fprog){length, instructions});
    }
    return err;
}
