#include "collect/doze.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "probe/probe.h"

struct doze {
    struct probe *probe;
    int epoll_fd, signal_fd;
};

static int watch(const struct doze *doze, int fd)
{
    return epoll_ctl(doze->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN});
}

struct doze *doze__open(struct probe *probe, const sigset_t *stop_signals, int listener)
{
    struct doze *doze = malloc(sizeof(*doze));
    sigset_t signals = *stop_signals;

    if (!doze)
        return NULL;
    sigaddset(&signals, SIGCHLD);
    *doze = (struct doze){probe, epoll_create1(EPOLL_CLOEXEC), signalfd(-1, &signals, SFD_CLOEXEC)};
    if (!watch(doze, doze->signal_fd) && (listener < 0 || !watch(doze, listener)) &&
        !probe__watch_rings(probe, doze->epoll_fd))
        return doze;
    doze__close(doze);
    return NULL;
}

void doze__close(struct doze *doze)
{
    if (!doze)
        return;
    if (doze->epoll_fd >= 0)
        close(doze->epoll_fd);
    if (doze->signal_fd >= 0)
        close(doze->signal_fd);
    free(doze);
}

bool doze__until(struct doze *doze, s64 until_ns)
{
    struct epoll_event ready[16];

    if (!doze || !probe__begin_doze(doze->probe))
        return false;
    epoll_wait(doze->epoll_fd, ready, ARRAY_SIZE(ready),
               (int)((MAX(until_ns - clock__now(), 0) + NS_PER_MS - 1) / NS_PER_MS));
    probe__end_doze(doze->probe);
    return true;
}
