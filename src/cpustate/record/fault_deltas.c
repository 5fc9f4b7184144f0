#include "cpustate/record/fault_deltas.h"

#include "base/vec.h"
#include "result/records/cpu.h"
#include "result/sums.h"

struct fault_counters {
    u64 round;
    s64 time_ns;
    u64 minor, major;
};

void fault_deltas__init(struct fault_deltas *deltas, struct writer *writer, s64 now_ns)
{
    *deltas = (struct fault_deltas){
        .writer = writer,
        .opened_ns = now_ns,
        .round = 1,
        .threads = IDMAP(struct fault_counters),
        .processes = IDMAP(struct faults_record),
        .sites = IDMAP(struct fault_site_record),
    };
}

void fault_deltas__free(struct fault_deltas *deltas)
{
    idmap__free(&deltas->threads);
    idmap__free(&deltas->processes);
    idmap__free(&deltas->sites);
}

static int add_site(struct fault_deltas *deltas, const struct fault_event *event)
{
    u64 key =
        hash_add(hash_add(hash_add(event->anonymous, event->task), event->stack), event->file);
    struct fault_site_record *site = idmap__put(&deltas->sites, key);

    if (!site)
        return fail_memory();
    span__extend(&site->time_ns, &site->duration_ns, event->time_ns, event->time_ns);
    site->task = event->task;
    site->stack = event->stack;
    site->file = event->file;
    site->anonymous = event->anonymous;
    site->minor += event->cause == FAULT_MINOR ? MINOR_FAULT_PERIOD : 0;
    site->major += event->cause == FAULT_MAJOR;
    return 0;
}

static int add_gain(struct fault_deltas *deltas, const struct fault_counters *last,
                    const struct fault_event *event)
{
    u64 minor = event->minor - MIN(last->minor, event->minor);
    u64 major = event->major - MIN(last->major, event->major);

    if (!minor && !major)
        return 0;
    struct faults_record *process = idmap__put(&deltas->processes, event->process);

    if (!process)
        return fail_memory();
    s64 begin_ns = MIN(MAX(last->time_ns, deltas->resumed_ns), event->time_ns);

    if (event->task && event->time_ns >= process->time_ns + (s64)process->duration_ns)
        process->task = event->task;
    span__extend(&process->time_ns, &process->duration_ns, begin_ns, event->time_ns);
    process->birth = event->process;
    process->minor += minor;
    process->major += major;
    return 0;
}

int fault_deltas__add(struct fault_deltas *deltas, const struct fault_event *event)
{
    struct fault_counters *last = idmap__put(&deltas->threads, event->thread);

    if (!last)
        return fail_memory();
    bool counts = !deltas->resuming && (last->round || event->born_ns >= deltas->opened_ns);

    last->time_ns = MAX(last->time_ns, event->born_ns);
    int err = counts ? add_gain(deltas, last, event) : 0;

    *last = (struct fault_counters){deltas->round, MAX(last->time_ns, event->time_ns),
                                    MAX(last->minor, event->minor), MAX(last->major, event->major)};
    return err || event->cause == FAULT_NONE ? err : add_site(deltas, event);
}

void fault_deltas__write_counts(struct fault_deltas *deltas)
{
    writer__add_all(deltas->writer, &faults_type, &deltas->processes);
}

void fault_deltas__write_sites(struct fault_deltas *deltas)
{
    writer__add_all(deltas->writer, &fault_site_type, &deltas->sites);
}

void fault_deltas__end_round(struct fault_deltas *deltas)
{
    const struct fault_counters *thread;
    VEC(u64) gone = {0};

    fault_deltas__write_sites(deltas);
    /* One round of grace, for events that are still in a ring. */
    idmap_each(thread, &deltas->threads) {
        if (thread->round + 1 < deltas->round && vec_push(&gone, idmap__key(thread)))
            break;
    }
    vec_each(key, &gone)
        idmap__remove(&deltas->threads, *key);
    vec_free(&gone);
    deltas->round++;
}
