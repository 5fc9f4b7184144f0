#include "collect/job/rank_processes.h"

#include <bpf/libbpf.h>

#include "base/clock.h"
#include "base/idmap.h"
#include "collect/job/forks.h"
#include "probe/probe.h"
#include "result/records/core.h"
#include "result/records/job.h"
#include "result/writer.h"

#include "collect/job/forks.skel.h"

struct rank_processes {
    struct collector_env *env;
    struct forks_bpf *program;
    struct ring_buffer *ring;
    struct idmap ranks; /* by pid */
};

static void assign(struct rank_processes *processes, const struct rank_process_record *record)
{
    u32 *rank = idmap__put(&processes->ranks, record->pid);

    if (rank)
        *rank = record->rank;
    writer__add(processes->env->writer, &rank_process_type, record);
}

static int take_fork(void *context, void *data, UNUSED size_t size)
{
    struct rank_processes *processes = context;
    const struct fork_event *event = data;
    const u32 *rank = idmap__find(&processes->ranks, event->parent);

    if (rank)
        assign(processes, &(struct rank_process_record){event->time_ns, *rank, event->child});
    else
        idmap__remove(&processes->ranks, event->child);
    return 0;
}

static int follow_forks(struct rank_processes *processes, struct probe *probe)
{
    if (!probe)
        return fail(-ENOTSUP, "following them needs BPF");
    processes->program = forks_bpf__open_fitted();
    if (!processes->program)
        return fail_errno("cannot open the BPF object that follows ranks");
    int err = probe__load(probe, processes->program->obj);

    if (err)
        return err;
    processes->ring =
        ring_buffer__new(bpf_map__fd(processes->program->maps.forks), take_fork, processes, NULL);
    if (!processes->ring)
        return fail_errno("cannot map the ring of forks");
    return probe__attach(probe, processes->program->obj, "rank");
}

int rank_processes__open(struct collector_env *env, struct rank_processes **result)
{
    struct rank_processes *processes = malloc(sizeof(*processes));

    if (!processes)
        return fail_memory();
    *processes = (struct rank_processes){.env = env, .ranks = IDMAP(u32)};
    if (follow_forks(processes, env->probe))
        record__note(env->writer, NOTE_UNAVAILABLE, "children of ranks", "%s", error__text());
    *result = processes;
    return 0;
}

void rank_processes__add(struct rank_processes *processes, u32 rank, pid_t pid)
{
    /* With -a the command's own fork is reported, and must not undo this. */
    rank_processes__tick(processes);
    assign(processes, &(struct rank_process_record){clock__now(), rank, pid});
}

void rank_processes__tick(struct rank_processes *processes)
{
    if (processes->ring)
        ring_buffer__consume(processes->ring);
}

void rank_processes__close(struct rank_processes *processes)
{
    if (!processes)
        return;
    rank_processes__tick(processes);
    if (processes->ring)
        record__tally(processes->env->writer, "lost_rank_forks",
                      processes->program->bss->lost_forks);
    if (processes->program)
        probe__detach(processes->env->probe, processes->program->obj);
    ring_buffer__free(processes->ring);
    forks_bpf__destroy(processes->program);
    idmap__free(&processes->ranks);
    free(processes);
}
