#include "platform/errand.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

#define MAX_RUNNERS 16
#define MAX_DATA_BYTES 8192
#define MAX_GROUPS 256
#define POLL_MS 100
#define PATIENCE_NS (2 * NS_PER_S)
#define REST_NS (10 * NS_PER_S) /* before a silent server is tried again */
#define RUNNER_SOCKET 3

struct credentials {
    uid_t uid;
    gid_t gid, groups[MAX_GROUPS];
    int group_count;
    struct __user_cap_data_struct capabilities[2];
};

/* It goes to the runner, and comes back with its result. */
struct errand {
    errand_work work;
    struct credentials credentials;
    int result;
};

/* A process that runs one errand after another, until its socket is closed. */
struct runner {
    pid_t pid; /* 0 if there is none */
    int socket;
    bool busy;
    u32 silent_mount; /* not 0 once it was killed while it waited for that */
    s64 killed_ns;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of all runners that are not busy */
static struct runner runners[MAX_RUNNERS];

static int capabilities_call(long number, struct __user_cap_data_struct sets[2])
{
    return (int)syscall(number, &(struct __user_cap_header_struct){_LINUX_CAPABILITY_VERSION_3},
                        sets);
}

static int read_credentials(struct credentials *own)
{
    *own = (struct credentials){setfsuid(-1), setfsgid(-1)};
    own->group_count = getgroups(MAX_GROUPS, own->groups); /* -1 for more than were ever set here */
    return capabilities_call(SYS_capget, own->capabilities) ? -errno : 0;
}

/* The last errand may have left the runner with fewer rights than it takes to change them. */
static int take_credentials(struct credentials *wanted)
{
    struct credentials now;

    if (read_credentials(&now))
        return -EPERM;
    for (size_t i = 0; i < ARRAY_SIZE(now.capabilities); i++)
        now.capabilities[i].effective = now.capabilities[i].permitted;
    capabilities_call(SYS_capset, now.capabilities);
    bool same_groups = now.group_count == wanted->group_count &&
                       !memcmp(now.groups, wanted->groups, sizeof(now.groups));

    if (!same_groups && syscall(SYS_setgroups, MAX(wanted->group_count, 0), wanted->groups))
        return -EPERM;
    setfsgid(wanted->gid);
    setfsuid(wanted->uid);
    if ((uid_t)setfsuid(-1) != wanted->uid || (gid_t)setfsgid(-1) != wanted->gid)
        return -EPERM;
    return capabilities_call(SYS_capset, wanted->capabilities) ? -EPERM : 0;
}

union descriptor_message {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static int send_errand(int socket, struct errand *errand, void *data, size_t size, int fd)
{
    struct iovec parts[] = {{errand, sizeof(*errand)}, {data, size}};
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts)};
    union descriptor_message control = {.bytes = {0}};

    if (fd >= 0) {
        control.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof(fd)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(&control.header), &fd, sizeof(fd));
        message.msg_control = &control;
        message.msg_controllen = sizeof(control);
    }
    return sendmsg(socket, &message, MSG_NOSIGNAL) < 0 ? -EIO : 0;
}

/* Returns the size of the data. `*fd` is -EMFILE if none came. */
static ssize_t receive_errand(int socket, struct errand *errand, void *data, size_t size, int *fd)
{
    struct iovec parts[] = {{errand, sizeof(*errand)}, {data, size}};
    union descriptor_message control;
    struct msghdr message = {.msg_iov = parts,
                             .msg_iovlen = ARRAY_SIZE(parts),
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};
    ssize_t length = recvmsg(socket, &message, MSG_CMSG_CLOEXEC) - (ssize_t)sizeof(*errand);

    *fd = -EMFILE;
    if (length >= 0 && message.msg_controllen >= CMSG_LEN(sizeof(*fd)))
        memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
    return length < 0 ? -EIO : length;
}

/* It may outlive platio, so it keeps no probe attached, no stream open and no folder busy. */
static _Noreturn void run_errands(int socket)
{
    u64 data[MAX_DATA_BYTES / sizeof(u64)];
    struct errand errand;
    int lent;

    if (dup2(socket, RUNNER_SOCKET) < 0 || syscall(SYS_close_range, RUNNER_SOCKET + 1, ~0U, 0) ||
        chdir("/"))
        _exit(1);
    for (int fd = 0; fd < RUNNER_SOCKET; fd++) {
        close(fd);
        (void)open("/dev/null", O_RDWR);
    }
    setsid();
    for (ssize_t size;
         (size = receive_errand(RUNNER_SOCKET, &errand, data, sizeof(data), &lent)) >= 0;) {
        errand.result = take_credentials(&errand.credentials) ?: errand.work(lent, data);
        if (lent >= 0)
            close(lent);
        send_errand(RUNNER_SOCKET, &errand, data, size, errand.result);
        if (errand.result >= 0)
            close(errand.result);
    }
    _exit(0);
}

/* By the name that it is born with, the probe knows it for a part of platio. */
static int start_runner(struct runner *runner)
{
    char own_name[16] = "";
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return -errno;
    prctl(PR_GET_NAME, own_name);
    prctl(PR_SET_NAME, ERRAND_PROCESS);
    pid_t pid = fork();
    int err = pid < 0 ? -errno : 0;

    if (!pid)
        run_errands(ends[1]);
    prctl(PR_SET_NAME, own_name);
    close(ends[1]);
    if (err)
        close(ends[0]);
    else
        *runner = (struct runner){pid, ends[0]};
    return err;
}

static int take_runner(u32 mount, struct runner **taken)
{
    struct runner *idle = NULL, *unused = NULL;
    int err = 0;

    pthread_mutex_lock(&lock);
    for (struct runner *runner = runners; runner < runners + MAX_RUNNERS; runner++) {
        if (runner->busy)
            continue;
        if (runner->killed_ns && clock__now() - runner->killed_ns > REST_NS &&
            waitpid(runner->pid, NULL, WNOHANG))
            *runner = (struct runner){0};
        if (runner->silent_mount == mount)
            err = ERRAND_SILENCE;
        else if (!runner->pid)
            unused = runner;
        else if (!runner->killed_ns)
            idle = runner;
    }
    if (!err && !idle)
        err = unused ? start_runner(idle = unused) : -EAGAIN;
    if (!err)
        (*taken = idle)->busy = true;
    pthread_mutex_unlock(&lock);
    return err;
}

/* Each answer of the server wakes the runner, whose CPU time then moves. */
static int await_result(const struct runner *runner)
{
    s64 used_ns = 0, heard_ns = clock__now();
    clockid_t clock;

    if (clock_getcpuclockid(runner->pid, &clock))
        return -EIO;
    while (poll(&(struct pollfd){runner->socket, POLLIN}, 1, POLL_MS) <= 0) {
        s64 before_ns = used_ns;

        used_ns = clock__read(clock);
        if (used_ns != before_ns)
            heard_ns = clock__now();
        else if (clock__now() - heard_ns > PATIENCE_NS)
            return ERRAND_SILENCE;
    }
    return 0;
}

int errand__run(u32 mount, errand_work work, int fd, void *data, size_t size)
{
    struct errand errand = {work};
    struct runner *runner = NULL;
    int result = -EIO;
    int err = size > MAX_DATA_BYTES ? -E2BIG : read_credentials(&errand.credentials);

    if (err || (err = take_runner(mount, &runner)))
        return err;
    err = send_errand(runner->socket, &errand, data, size, fd) ?: await_result(runner);
    if (!err && receive_errand(runner->socket, &errand, data, size, &result) < 0)
        err = -EIO;
    pthread_mutex_lock(&lock);
    if (err) {
        kill(runner->pid, SIGKILL);
        close(runner->socket);
        runner->killed_ns = clock__now();
        runner->silent_mount = err == ERRAND_SILENCE ? mount : 0;
    }
    runner->busy = false;
    pthread_mutex_unlock(&lock);
    return err ?: errand.result < 0 ? errand.result : result;
}
