#include "collect/job/member.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "collect/channel.h"
#include "collect/job/host.h"
#include "collect/launch.h"

#define JOIN_TRIES 20
#define RETRY_NS (20 * NS_PER_MS)
#define POLL_MS 100

struct member {
    const struct job *job;
    job_recorder record;
    void *context;
    struct inherited inherited;
    struct launch command;
    int fd;
};

/* The launcher watches a rank's descriptors, and signals its process group, and binds it to cores.
 */
static int leave_rank(int listener)
{
    int null = open("/dev/null", O_RDWR), kept = STDERR_FILENO + 1;
    cpu_set_t all;

    setsid();
    dup2(null, STDIN_FILENO);
    dup2(null, STDOUT_FILENO);
    if (listener != kept)
        dup3(listener, kept, O_CLOEXEC);
    closefrom(kept + 1);
    CPU_ZERO(&all);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        CPU_SET(cpu, &all);
    sched_setaffinity(0, sizeof(all), &all);
    return kept;
}

static _Noreturn void become_host(struct member *member, int listener)
{
    listener = leave_rank(listener);
    sigprocmask(SIG_SETMASK, &member->inherited.mask, NULL);
    struct job_host *host = job_host__new(member->job, listener);

    if (host)
        member->record(member->context, host);
    _exit(0);
}

/* Only one process can listen on a name, which settles who starts the host. */
static int start_host_if_first(struct member *member)
{
    int listener = channel__listen(member->job->channel);

    if (listener < 0)
        return listener == -EADDRINUSE ? 0 : listener;
    pid_t pid = fork();

    if (!pid)
        become_host(member, listener);
    int err = pid < 0 ? fail_errno("cannot start the job's collection") : 0;

    close(listener);
    return err;
}

/* Returns the host's answer, or -EPIPE if it is gone, or -EINTR. */
static int ask(struct member *member, struct message *message)
{
    int got = channel__send(member->fd, message);

    while (!got) {
        if (inherited__next_signal(&member->inherited, 0).number)
            return fail(-EINTR, "interrupted while waiting for the job's collection");
        got = channel__receive(member->fd, message, POLL_MS);
    }
    /* A host that ended early has left its answer behind. */
    if (got < 0 && channel__receive(member->fd, message, 0) <= 0)
        return got;
    return message->numbers[0] < 0 ? fail(-ECANCELED, "%s", message->text) : 0;
}

static int try_to_join(struct member *member)
{
    struct message message = {JOB_JOIN, {(s32)member->job->rank, member->command.pid}};
    int err = start_host_if_first(member);

    if (member->fd >= 0)
        close(member->fd);
    member->fd = err ? err : channel__connect(member->job->channel, geteuid());
    return member->fd < 0 ? member->fd : ask(member, &message);
}

/* A host may be just beginning to listen, or just ending. */
static int join(struct member *member)
{
    int err = try_to_join(member);

    for (int tries = 1; tries < JOIN_TRIES && (err == -ECONNREFUSED || err == -EPIPE); tries++) {
        clock__sleep(RETRY_NS);
        err = try_to_join(member);
    }
    return err ? fail_within(err, "rank %u", member->job->rank) : 0;
}

/* Launchers signal a rank's whole process group, so each signal is the command's to act on. */
static int run_command(struct member *member)
{
    launch__release(&member->command);
    while (!launch__poll(&member->command))
        inherited__next_signal(&member->inherited, NS_PER_S);
    if (launch__await_exec(&member->command, 0) < 0)
        log__error("%s", error__text());
    /* The last rank is answered once the result is whole, which keeps the job alive until then. */
    struct message message = {JOB_EXIT, {member->command.status}};
    int err = ask(member, &message);

    if (!err || err == -EINTR)
        return member->command.status;
    if (err == -EPIPE)
        return fail(err, "rank %u: the recording process died, so the result is not whole",
                    member->job->rank);
    return fail_within(err, "rank %u: the recording failed", member->job->rank);
}

int member__run(const struct job *job, const struct collect_options *options, job_recorder record,
                void *context)
{
    struct member member = {job, record, context, .fd = -1};
    struct launch_plan plan = {
        .argv = options->command, .user = options->user, .working_dir = options->working_dir};
    int status = inherited__take(&member.inherited);

    if (!status)
        status = launch__hold(&member.command, &plan, &member.inherited);
    if (!status)
        status = join(&member);
    if (!status)
        status = run_command(&member);
    if (member.fd >= 0)
        close(member.fd);
    launch__close(&member.command);
    inherited__free(&member.inherited);
    return status;
}
