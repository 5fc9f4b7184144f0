#include "collect/job/host.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "collect/channel.h"
#include "collect/job/rank_processes.h"
#include "collect/targets.h"
#include "platform/processes.h"
#include "result/records/core.h"
#include "result/records/job.h"
#include "result/writer.h"

/* How long after one rank the next may come. Some ranks may not run under platio at all. */
#define EXPECTED_RANK_NS (3 * NS_PER_S)
#define UNEXPECTED_RANK_NS (300 * NS_PER_MS)
#define REFUSAL_WAIT_MS 100

enum rank_state {
    RANK_CONNECTED,
    RANK_HELD,
    RANK_RUNNING,
    RANK_LAST, /* done, and waiting for the result to be whole */
    RANK_GONE,
};

struct rank {
    int fd;
    enum rank_state state;
    pid_t member, command;
    u32 number;
};

struct job_host {
    struct job job;
    int listener;
    struct collector_env *env;
    struct rank_processes *processes;
    VEC(struct rank) ranks;
    u32 joined, running;
    s64 last_join_ns, last_exit_ns;
    bool released;
};

struct job_host *job_host__new(const struct job *job, int listener)
{
    struct job_host *host = malloc(sizeof(*host));

    if (host)
        *host = (struct job_host){*job, listener};
    return host;
}

static void dismiss(struct rank *rank, int err, const char *text)
{
    channel__reply(rank->fd, err, text);
    close(rank->fd);
    rank->state = RANK_GONE;
}

static void release(struct job_host *host, struct rank *rank)
{
    rank_processes__add(host->processes, rank->number, rank->command);
    channel__reply(rank->fd, 0, "");
    rank->state = RANK_RUNNING;
}

static int admit(struct job_host *host, struct rank *rank, const struct message *message)
{
    struct process command;

    rank->number = message->numbers[0];
    rank->command = message->numbers[1];
    if (processes__read(rank->command, &command) || command.parent != rank->member)
        return fail(-ESRCH, "the job's collection cannot see this rank's command: "
                            "ranks that share a result must share a PID namespace");
    int err = targets__add_held(host->env, rank->command);

    if (!err && !host->released)
        err = vec_push(&host->env->attached, rank->command);
    if (err)
        return err;
    rank->state = RANK_HELD;
    host->joined++;
    host->running++;
    host->last_join_ns = clock__now();
    if (host->released) {
        record__note(host->env->writer, NOTE_WARNING, "ranks",
                     "rank %u joined after recording began, so it may have no CPU samples",
                     rank->number);
        release(host, rank);
    }
    return 0;
}

static void note_exit(struct job_host *host, struct rank *rank, int status)
{
    struct rank_exit_record record = {clock__now(), rank->number, status};

    writer__add(host->env->writer, &rank_exit_type, &record);
    host->last_exit_ns = record.time_ns;
    if (status < 0)
        record__note(host->env->writer, NOTE_WARNING, "ranks", "rank %u was killed or cut off",
                     rank->number);
    else if (status)
        record__note(host->env->writer, NOTE_INFO, "ranks", "rank %u ended with status %d",
                     rank->number, status);
    if (--host->running)
        dismiss(rank, 0, "");
    else
        rank->state = RANK_LAST;
}

static void serve(struct job_host *host, struct rank *rank)
{
    struct message message;

    if (rank->state == RANK_LAST && host->running)
        dismiss(rank, 0, "");
    int got = rank->state < RANK_LAST ? channel__receive(rank->fd, &message, 0) : 0;

    if (!got)
        return;
    if (rank->state != RANK_CONNECTED) {
        note_exit(host, rank, got > 0 && message.kind == JOB_EXIT ? message.numbers[0] : -1);
        return;
    }
    int err = got > 0 && message.kind == JOB_JOIN ? admit(host, rank, &message)
                                                  : fail(-EPROTO, "a rank must join first");

    if (err)
        dismiss(rank, err, error__text());
}

static void accept_ranks(struct job_host *host)
{
    struct rank rank = {0};

    while ((rank.fd = channel__accept(host->listener, geteuid(), &rank.member)) >= 0) {
        if (vec_push(&host->ranks, rank))
            close(rank.fd);
    }
}

/* Returns whether more ranks may be on their way. */
static bool serve_all(struct job_host *host, s64 now_ns)
{
    accept_ranks(host);
    vec_each(rank, &host->ranks)
        serve(host, rank);
    if (!host->job.local_size)
        return now_ns - host->last_join_ns < UNEXPECTED_RANK_NS;
    return host->joined < host->job.local_size && now_ns - host->last_join_ns < EXPECTED_RANK_NS;
}

int job_host__gather(struct job_host *host, struct collector_env *env)
{
    int err = rank_processes__open(env, &host->processes);

    if (err)
        return err;
    host->env = env;
    host->last_join_ns = clock__now();
    while (serve_all(host, clock__now()))
        clock__sleep(2 * NS_PER_MS);
    record__text_fact(env->writer, "launcher", host->job.launcher);
    if (host->job.size)
        record__number_fact(env->writer, "ranks", host->job.size);
    return host->running ? 0 : fail(-ESRCH, "no rank of the job is left to record");
}

void job_host__release(struct job_host *host)
{
    host->released = true;
    host->last_join_ns = clock__now();
    vec_each(rank, &host->ranks) {
        if (rank->state == RANK_HELD)
            release(host, rank);
    }
}

s64 job_host__tick(struct job_host *host, s64 now_ns)
{
    bool more = serve_all(host, now_ns);

    rank_processes__tick(host->processes);
    return host->running || more ? 0 : host->last_exit_ns;
}

void job_host__stop(struct job_host *host)
{
    if (!host->processes)
        return;
    if (host->released && host->joined < host->job.local_size)
        record__note(host->env->writer, NOTE_WARNING, "ranks",
                     "only %u of the %u ranks on this host were recorded", host->joined,
                     host->job.local_size);
    rank_processes__close(host->processes);
    host->processes = NULL;
    /* Those who come later start a collection of their own, or learn that the result exists. */
    if (host->released) {
        close(host->listener);
        host->listener = -1;
    }
}

void job_host__close(struct job_host *host, int err)
{
    char text[MESSAGE_TEXT_BYTES];
    struct message unread;

    if (!host)
        return;
    snprintf(text, sizeof(text), "%s", err ? error__text() : "");
    if (host->listener >= 0) {
        accept_ranks(host);
        close(host->listener);
    }
    vec_each(rank, &host->ranks) {
        /* Closing a socket that holds an unread message would lose the reply. */
        if (rank->state == RANK_CONNECTED)
            channel__receive(rank->fd, &unread, REFUSAL_WAIT_MS);
        /* A rank that ran takes silence for the recorder's death; one that did not tries again. */
        if (rank->state != RANK_GONE && (err || rank->state >= RANK_RUNNING))
            dismiss(rank, err, text);
        else if (rank->state != RANK_GONE)
            close(rank->fd);
    }
    vec_free(&host->ranks);
    free(host);
}
