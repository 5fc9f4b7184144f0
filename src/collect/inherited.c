#include "collect/inherited.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

/* Without /proc, descriptors are tried one by one, up to here. */
#define MAX_TRIED_FD 4096

typedef int (*fd_visitor)(void *context, int fd);

static int visit_listed(int listing, fd_visitor visit, void *context)
{
    _Alignas(struct dirent64) char buffer[4096];
    int err = 0;

    for (ssize_t size; !err && (size = getdents64(listing, buffer, sizeof(buffer))) > 0;) {
        for (ssize_t at = 0; at < size && !err;) {
            const struct dirent64 *entry = (const void *)(buffer + at);
            int fd = 0;

            for (const char *digit = entry->d_name; *digit >= '0'; digit++)
                fd = fd * 10 + (*digit - '0');
            if (entry->d_name[0] != '.' && fd != listing)
                err = visit(context, fd);
            at += entry->d_reclen;
        }
    }
    return err;
}

/* Allocates nothing, unlike readdir. */
static int visit_fds(fd_visitor visit, void *context)
{
    int listing = open("/proc/self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC), err = 0;

    if (listing >= 0) {
        err = visit_listed(listing, visit, context);
        close(listing);
        return err;
    }
    for (int fd = 0; fd < MAX_TRIED_FD && !err; fd++)
        err = fcntl(fd, F_GETFD) < 0 ? 0 : visit(context, fd);
    return err;
}

static int remember_fd(void *context, int fd)
{
    struct inherited *inherited = context;

    return vec_push(&inherited->fds, fd);
}

static int hide_if_own(void *context, int fd)
{
    const struct inherited *inherited = context;

    vec_each(given, &inherited->fds) {
        if (*given == fd)
            return 0;
    }
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return 0;
}

void inherited__hide_own_fds(const struct inherited *inherited)
{
    visit_fds(hide_if_own, (void *)inherited);
}

/* With standard error closed, messages would go into whichever file got its number. */
static void fill_standard_fds(void)
{
    int fd;

    while ((fd = open("/dev/null", O_RDWR | O_CLOEXEC)) >= 0 && fd <= STDERR_FILENO)
        continue;
    if (fd >= 0)
        close(fd);
}

/* Signals are blocked, not caught, so that their dispositions stay as they were given. */
static void take_signals(struct inherited *inherited)
{
    /* The first two come with errors that are handled; the rest are meant for the command. */
    static const int harmless[] = {SIGPIPE, SIGXFSZ, SIGUSR1, SIGUSR2, SIGCHLD};
    struct sigaction on_hangup;

    sigemptyset(&inherited->stop_signals);
    sigaddset(&inherited->stop_signals, SIGINT);
    sigaddset(&inherited->stop_signals, SIGQUIT);
    sigaddset(&inherited->stop_signals, SIGTERM);
    if (!sigaction(SIGHUP, NULL, &on_hangup) && on_hangup.sa_handler != SIG_IGN)
        sigaddset(&inherited->stop_signals, SIGHUP);
    sigset_t blocked = inherited->stop_signals;

    for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
        sigaddset(&blocked, harmless[i]);
    sigprocmask(SIG_BLOCK, &blocked, &inherited->mask);
    /* While SIGCHLD is ignored, exit statuses are thrown away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited->on_child);
}

int inherited__take(struct inherited *inherited)
{
    *inherited = (struct inherited){.taken = true, .nice = getpriority(PRIO_PROCESS, 0)};
    int err = visit_fds(remember_fd, inherited);

    fill_standard_fds();
    take_signals(inherited);
    if (sched_getaffinity(0, sizeof(inherited->cpus), &inherited->cpus))
        CPU_ZERO(&inherited->cpus);
    getrlimit(RLIMIT_MEMLOCK, &inherited->locked_memory); /* libbpf raises it */
    getrlimit(RLIMIT_NOFILE, &inherited->files);
    setrlimit(RLIMIT_NOFILE,
              &(struct rlimit){inherited->files.rlim_max, inherited->files.rlim_max});
    return err;
}

void inherited__restore(const struct inherited *inherited)
{
    if (!inherited->taken)
        return;
    setrlimit(RLIMIT_MEMLOCK, &inherited->locked_memory);
    setrlimit(RLIMIT_NOFILE, &inherited->files);
    setpriority(PRIO_PROCESS, 0, inherited->nice);
    if (CPU_COUNT(&inherited->cpus))
        sched_setaffinity(0, sizeof(inherited->cpus), &inherited->cpus);
    sigaction(SIGCHLD, &inherited->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inherited->mask, NULL);
}

void inherited__free(struct inherited *inherited)
{
    vec_free(&inherited->fds);
}

struct stop_signal inherited__next_signal(const struct inherited *inherited, s64 wait_ns)
{
    sigset_t awaited = inherited->stop_signals;
    siginfo_t info;

    sigaddset(&awaited, SIGCHLD);
    int number =
        sigtimedwait(&awaited, &info, &(struct timespec){wait_ns / NS_PER_S, wait_ns % NS_PER_S});

    if (number < 0 || number == SIGCHLD)
        return (struct stop_signal){0};
    return (struct stop_signal){number, info.si_code == SI_KERNEL && number != SIGHUP};
}
