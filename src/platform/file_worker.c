#include "platform/file_worker.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

#define MAX_FILE_WORKERS 16
#define MAX_DATA_BYTES 8192
#define MAX_GROUPS 256
#define POLL_MS 100
#define PATIENCE_NS (2 * NS_PER_S)
#define SYNC_PATIENCE_NS (30 * NS_PER_S)
#define HURRIED_POLLS 30        /* for all reads together */
#define REST_NS (10 * NS_PER_S) /* before a silent server is tried again */
#define WORKER_SOCKET 3

struct credentials {
    uid_t uid;
    gid_t gid, groups[MAX_GROUPS];
    int group_count;
    struct __user_cap_data_struct capabilities[2];
};

/* It goes to the worker, and comes back with its result. */
struct job {
    file_work work;
    struct credentials credentials;
    int result;
};

/* A process that runs one job after another, until its socket is closed. */
struct worker {
    pid_t pid; /* 0 if there is none */
    int socket;
    bool busy;
    u32 silent_mount; /* not 0 once it was killed while it waited for that */
    s64 killed_ns;
    s64 counted_ns; /* of its CPU time */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of all workers that are not busy */
static struct worker workers[MAX_FILE_WORKERS];
static atomic_bool hurried;
static atomic_int hurried_polls;
static _Atomic s64 cpu_ns; /* of all workers, up to the end of their last jobs */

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

/* The last job may have left the worker with fewer rights than it takes to change them. */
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

static int send_job(int socket, struct job *job, void *data, size_t size, int fd)
{
    struct iovec parts[] = {{job, sizeof(*job)}, {data, size}};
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
static ssize_t receive_job(int socket, struct job *job, void *data, size_t size, int *fd)
{
    struct iovec parts[] = {{job, sizeof(*job)}, {data, size}};
    union descriptor_message control;
    struct msghdr message = {.msg_iov = parts,
                             .msg_iovlen = ARRAY_SIZE(parts),
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};
    ssize_t length = recvmsg(socket, &message, MSG_CMSG_CLOEXEC) - (ssize_t)sizeof(*job);

    *fd = -EMFILE;
    if (length >= 0 && message.msg_controllen >= CMSG_LEN(sizeof(*fd)))
        memcpy(fd, CMSG_DATA(&control.header), sizeof(*fd));
    return length < 0 ? -EIO : length;
}

/* It may outlive platio, so it keeps no probe attached, no stream open and no folder busy. */
static _Noreturn void run_jobs(int socket)
{
    u64 data[MAX_DATA_BYTES / sizeof(u64)];
    struct job job;
    int lent;

    if (dup2(socket, WORKER_SOCKET) < 0 || syscall(SYS_close_range, WORKER_SOCKET + 1, ~0U, 0) ||
        chdir("/"))
        _exit(1);
    for (int fd = 0; fd < WORKER_SOCKET; fd++) {
        close(fd);
        (void)open("/dev/null", O_RDWR);
    }
    setsid();
    for (ssize_t size; (size = receive_job(WORKER_SOCKET, &job, data, sizeof(data), &lent)) >= 0;) {
        job.result = take_credentials(&job.credentials) ?: job.work(lent, data);
        if (lent >= 0)
            close(lent);
        send_job(WORKER_SOCKET, &job, data, size, job.result ?: -1);
        if (job.result > 0)
            close(job.result);
    }
    _exit(0);
}

/* By the name that it is born with, the probe knows it for a part of platio. */
static int start_worker(struct worker *worker)
{
    char own_name[16] = "";
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return -errno;
    prctl(PR_GET_NAME, own_name);
    prctl(PR_SET_NAME, FILE_WORKER_NAME);
    pid_t pid = fork();
    int err = pid < 0 ? -errno : 0;

    if (!pid)
        run_jobs(ends[1]);
    prctl(PR_SET_NAME, own_name);
    close(ends[1]);
    if (err)
        close(ends[0]);
    else
        *worker = (struct worker){pid, ends[0]};
    return err;
}

static int take_worker(u32 mount, struct worker **taken)
{
    struct worker *idle = NULL, *unused = NULL;
    int err = 0;

    pthread_mutex_lock(&lock);
    for (struct worker *worker = workers; worker < workers + MAX_FILE_WORKERS; worker++) {
        if (worker->busy)
            continue;
        if (worker->killed_ns && clock__now() - worker->killed_ns > REST_NS &&
            waitpid(worker->pid, NULL, WNOHANG))
            *worker = (struct worker){0};
        if (worker->silent_mount == mount)
            err = SERVER_SILENCE;
        else if (!worker->pid)
            unused = worker;
        else if (!worker->killed_ns)
            idle = worker;
    }
    if (!err && !idle)
        err = unused ? start_worker(idle = unused) : -EAGAIN;
    if (!err)
        (*taken = idle)->busy = true;
    pthread_mutex_unlock(&lock);
    return err;
}

/* Each answer of the server wakes the worker, whose CPU time then moves. */
static int await_result(const struct worker *worker, bool syncs)
{
    s64 used_ns = 0, heard_ns = clock__now();
    clockid_t clock;

    if (clock_getcpuclockid(worker->pid, &clock))
        return -EIO;
    while (poll(&(struct pollfd){worker->socket, POLLIN}, 1, POLL_MS) <= 0) {
        s64 before_ns = used_ns;

        used_ns = clock__read(clock);
        if (used_ns != before_ns)
            heard_ns = clock__now();
        else if (clock__now() - heard_ns > (syncs && !hurried ? SYNC_PATIENCE_NS : PATIENCE_NS))
            return SERVER_SILENCE;
        if (hurried && !syncs && ++hurried_polls > HURRIED_POLLS)
            return SERVER_SILENCE;
    }
    return 0;
}

static void count_cpu_time(struct worker *worker)
{
    clockid_t clock;
    struct timespec used;

    if (clock_getcpuclockid(worker->pid, &clock) || clock_gettime(clock, &used))
        return;
    s64 used_ns = used.tv_sec * NS_PER_S + used.tv_nsec;

    cpu_ns += used_ns - worker->counted_ns;
    worker->counted_ns = used_ns;
}

static int run(u32 mount, file_work work, int fd, void *data, size_t size, bool syncs)
{
    struct job job = {work};
    struct worker *worker = NULL;
    int result = -EIO;
    int err = size > MAX_DATA_BYTES ? -E2BIG : read_credentials(&job.credentials);

    if (err || (err = take_worker(mount, &worker)))
        return err;
    err = send_job(worker->socket, &job, data, size, fd) ?: await_result(worker, syncs);
    if (!err && receive_job(worker->socket, &job, data, size, &result) < 0)
        err = -EIO;
    count_cpu_time(worker);
    pthread_mutex_lock(&lock);
    if (err) {
        kill(worker->pid, SIGKILL);
        close(worker->socket);
        worker->killed_ns = clock__now();
        worker->silent_mount = err == SERVER_SILENCE ? mount : 0;
    }
    worker->busy = false;
    pthread_mutex_unlock(&lock);
    return err ?: job.result <= 0 ? job.result : result;
}

int file_worker__run(u32 mount, file_work work, int fd, void *data, size_t size)
{
    return run(mount, work, fd, data, size, false);
}

int file_worker__sync(u32 mount, file_work work, void *data, size_t size)
{
    return run(mount, work, -1, data, size, true);
}

void file_worker__hurry(void)
{
    hurried = true;
}

s64 file_worker__cpu_ns(void)
{
    return cpu_ns;
}
