#include "cpustate/record/fault_deltas.h"

#include "base/vec.h"
#include "result/records/cpu.h"
#include "result/sums.h"

struct reading {
    u64 round;
    s64 time_ns;
    u64 minor, major;
};

void fault_book__init(struct fault_book *book, struct writer *writer, s64 now_ns)
{
    *book = (struct fault_book){
        .writer = writer,
        .opened_ns = now_ns,
        .round = 1,
        .threads = IDMAP(struct reading),
        .processes = IDMAP(struct faults_record),
        .sites = IDMAP(struct fault_site_record),
    };
}

void fault_book__free(struct fault_book *book)
{
    idmap__free(&book->threads);
    idmap__free(&book->processes);
    idmap__free(&book->sites);
}

static int add_site(struct fault_book *book, const struct fault_event *event)
{
    u64 key =
        hash_add(hash_add(hash_add(event->anonymous, event->task), event->stack), event->file);
    struct fault_site_record *site = idmap__put(&book->sites, key);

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

static int add_gain(struct fault_book *book, const struct reading *last,
                    const struct fault_event *event)
{
    u64 minor = event->minor - MIN(last->minor, event->minor);
    u64 major = event->major - MIN(last->major, event->major);

    if (!minor && !major)
        return 0;
    struct faults_record *process = idmap__put(&book->processes, event->process);

    if (!process)
        return fail_memory();
    s64 begin_ns = MIN(MAX(last->time_ns, book->resumed_ns), event->time_ns);

    if (event->task && event->time_ns >= process->time_ns + (s64)process->duration_ns)
        process->task = event->task;
    span__extend(&process->time_ns, &process->duration_ns, begin_ns, event->time_ns);
    process->birth = event->process;
    process->minor += minor;
    process->major += major;
    return 0;
}

int fault_book__add(struct fault_book *book, const struct fault_event *event)
{
    struct reading *last = idmap__put(&book->threads, event->thread);

    if (!last)
        return fail_memory();
    bool counts = !book->resuming && (last->round || event->born_ns >= book->opened_ns);

    last->time_ns = MAX(last->time_ns, event->born_ns);
    int err = counts ? add_gain(book, last, event) : 0;

    *last = (struct reading){book->round, MAX(last->time_ns, event->time_ns),
                             MAX(last->minor, event->minor), MAX(last->major, event->major)};
    return err || event->cause == FAULT_NONE ? err : add_site(book, event);
}

void fault_book__write_counts(struct fault_book *book)
{
    writer__add_all(book->writer, &faults_type, &book->processes);
}

void fault_book__end_round(struct fault_book *book)
{
    const struct reading *thread;
    VEC(u64) gone = {0};

    writer__add_all(book->writer, &fault_site_type, &book->sites);
    /* One round of grace, for events that are still in a ring. */
    idmap_each(thread, &book->threads) {
        if (thread->round + 1 < book->round && vec_push(&gone, idmap__key(thread)))
            break;
    }
    vec_each(key, &gone)
        idmap__remove(&book->threads, *key);
    vec_free(&gone);
    book->round++;
}
