#include "collect/job/lineage.h"

#include <bpf/libbpf.h>

#include "base/clock.h"
#include "base/idmap.h"
#include "collect/job/forks.h"
#include "probe/probe.h"
#include "result/records/core.h"
#include "result/records/job.h"
#include "result/writer.h"

#include "collect/job/forks.skel.h"

struct lineage {
    struct collector_env *env;
    struct forks_bpf *program;
    struct ring_buffer *ring;
    struct idmap ranks; /* by pid */
};

static void assign(struct lineage *lineage, const struct rank_process_record *record)
{
    u32 *rank = idmap__put(&lineage->ranks, record->pid);

    if (rank)
        *rank = record->rank;
    writer__add(lineage->env->writer, &rank_process_type, record);
}

static int take_fork(void *context, void *data, UNUSED size_t size)
{
    struct lineage *lineage = context;
    const struct fork_event *event = data;
    const u32 *rank = idmap__find(&lineage->ranks, event->parent);

    if (rank)
        assign(lineage, &(struct rank_process_record){event->time_ns, *rank, event->child});
    else
        idmap__remove(&lineage->ranks, event->child);
    return 0;
}

static int follow_forks(struct lineage *lineage, struct probe *probe)
{
    if (!probe)
        return fail(-ENOTSUP, "following them needs BPF");
    lineage->program = forks_bpf__open_fitted();
    if (!lineage->program)
        return fail_errno("cannot open the BPF object that follows ranks");
    int err = probe__load(probe, lineage->program->obj);

    if (err)
        return err;
    lineage->ring =
        ring_buffer__new(bpf_map__fd(lineage->program->maps.forks), take_fork, lineage, NULL);
    if (!lineage->ring)
        return fail_errno("cannot map the ring of forks");
    return probe__attach(probe, lineage->program->obj, "rank");
}

int lineage__open(struct collector_env *env, struct lineage **result)
{
    struct lineage *lineage = malloc(sizeof(*lineage));

    if (!lineage)
        return fail_memory();
    *lineage = (struct lineage){.env = env, .ranks = IDMAP(u32)};
    if (follow_forks(lineage, env->probe))
        record__note(env->writer, NOTE_UNAVAILABLE, "children of ranks", "%s", error__text());
    *result = lineage;
    return 0;
}

void lineage__add(struct lineage *lineage, u32 rank, pid_t pid)
{
    /* With -a the command's own fork is reported, and must not undo this. */
    lineage__tick(lineage);
    assign(lineage, &(struct rank_process_record){clock__now(), rank, pid});
}

void lineage__tick(struct lineage *lineage)
{
    if (lineage->ring)
        ring_buffer__consume(lineage->ring);
}

void lineage__close(struct lineage *lineage)
{
    if (!lineage)
        return;
    lineage__tick(lineage);
    if (lineage->ring)
        record__tally(lineage->env->writer, "lost_rank_forks", lineage->program->bss->lost_forks);
    if (lineage->program)
        probe__detach(lineage->env->probe, lineage->program->obj);
    ring_buffer__free(lineage->ring);
    forks_bpf__destroy(lineage->program);
    idmap__free(&lineage->ranks);
    free(lineage);
}
